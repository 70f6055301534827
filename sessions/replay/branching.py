"""A branch: a simulation that plays a stored session again from its first round, with models in chosen seats."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import count

from django.db import transaction
from django.db.models import Exists, OuterRef

from language.errors import InputError
from sessions import engine
from sessions.engine import recorded, recording
from sessions.engine.conversation import timing
from sessions.game import game_of, is_playable
from sessions.models import Seat, Session, Sweep, Turn
from sessions.models.play import AS_IMPORTED
from sessions.seating import games
from sessions.seating.lifecycle import frozen_models, start_session, store_later_games
from studies.models import Condition
from studies.schema import schema_of, validate_settings
from studies.stimuli.figures import find_figure

# The source's design has these for people who wait, for its study's questionnaires or for its own models.
NOT_REPLAYED = ("pauses", "interviews", "fallback")
PLAIN_NAME = re.compile(r"(?!.*(human|person|agent|model|bot\b|\bai\b|llm|gpt))[^\W\d_]+( [^\W\d_]+)?", re.IGNORECASE)


@transaction.atomic
def branch(
    source: Session,
    condition: Condition,
    sweep: Sweep | None,
    run: int,
    taken_seats: Collection[str] = (),
    from_round: int | None = None,
    changes: Mapping[str, object] | None = None,
) -> Session:
    """Return the first game of a branch of the source's session, in its lobby. An InputError says why there is none.

    Models play the seats of those names from that round of the game `source`, and in all later games. `changes` are
    the settings that differ from the source's, such as the model or a prompt. The condition only names the branch.
    """
    require_replayable(source)
    drafts = [_draft(game, changes or {}, is_chosen=game == source) for game in source.games if _whole_rounds(game)]
    for game in drafts:
        design, played = game.design, recording.source_of(game)
        game.study, game.condition, game.sweep, game.run = condition.study, condition, sweep, run
        game.name = f"{source.name[:120]} {condition.name[:60]} {run}"
        design["condition"], design["from_round"] = condition.name, design["first_round"]
        design["taken"] = sorted(taken_seats) if played.part_number >= source.part_number else []
        if played == source and from_round is not None:
            design["from_round"] = from_round
        design["models"] = frozen_models(game.settings) if taken_seats or changes else []
    drafts[0].save()
    store_later_games([drafts])
    for game in drafts:
        seats = Seat.objects.filter(Exists(Turn.objects.filter(seat=OuterRef("id"))), session=game.source_id)
        seats = seats if game.design["own_rounds"] else seats.filter(first_round=None)
        Seat.objects.bulk_create(recorded.seat_like(game, seat) for seat in seats)
    return drafts[0]


def require_replayable(source: Session) -> None:
    """Refuse a game whose players' views could not be rebuilt."""
    try:
        if not is_playable(source):
            raise InputError(f"Its game {source.design['game']!r} is not installed.")
        if source.source_id:
            raise InputError("It is a replay itself.")
        if not source.ended_at:
            raise InputError("It has not ended.")
        if not (numbers := _whole_rounds(source)):
            raise InputError("No round of it was played to the end.")
        if source.purpose == Session.Purpose.IMPORTED:
            _require_history(source, numbers)
    except InputError as error:
        raise InputError(f"The session {source.name!r} cannot be replayed. {error}") from None


def _require_history(source: Session, numbers: Sequence[int]) -> None:
    if lacking := set(range(min(numbers[0], 1), numbers[-1])) - set(numbers):
        raise InputError(f"The transcript has no round {min(lacking)}, so what the players saw later is unknown.")
    if game_of(source).is_paired and not source.turns.exclude(partner=None).exists():
        raise InputError("The transcript names no partners, so what the players saw is unknown.")
    if game_of(source).has_steps:
        rules, game = game_of(source), Session(source=source, design=source.design)
        turns = [turn for number in numbers for turn in recording.turns_of(game, number) if not turn.repeat]
        deciding = [turn for turn in turns if turn.is_conversation and rules.decides(source.settings, turn.role)]
        if deciding and not any(turn.status == Turn.Status.ANSWERED for turn in deciding):
            raise InputError(
                f"The transcript has no decisions of the role {deciding[0].role!r}, which the players saw."
            )


def _whole_rounds(source: Session) -> list[int]:
    """Return the rounds that every group finished. The rest of a session that was cut short is not replayed."""
    unsettled = source.turns.own().filter(settled_at=None, round__lte=OuterRef("number"))
    return list(source.rounds.filter(~Exists(unsettled)).order_by("number").values_list("number", flat=True))


def _draft(source: Session, changes: Mapping[str, object], *, is_chosen: bool) -> Session:
    """Only the chosen game gets changed prompts, as another's may have the same names and other placeholders."""
    name, numbers = source.design["game"], _whole_rounds(source)
    allowed = schema_of(name).model_fields.keys() - (set() if is_chosen else set(source.settings.prompt_settings()))
    own = {key: cell for key, cell in changes.items() if key in allowed}
    values = source.design["settings"] | own | {"pacing": "lockstep"}
    settings = validate_settings(name, values)
    game = Session(source=source, purpose=Session.Purpose.SIMULATION)
    for field in ("seed", "part", "part_number", "is_rehearsal", "excluded_at"):
        setattr(game, field, getattr(source, field))
    if shown := settings.shown_figure:
        is_same = source.figure and shown == source.settings.shown_figure
        game.figure = source.figure if is_same else find_figure(source.study, shown[0])
    game.design = {key: cell for key, cell in source.design.items() if key not in NOT_REPLAYED} | {
        "settings": values,
        "embedder": settings.embedder,
        "study_seed": source.design.get("study_seed", 0),
        "source_run": source.run,
        "first_round": numbers[0],
        "last_round": numbers[-1],
    }
    is_imported = source.purpose == Session.Purpose.IMPORTED
    game.design["own_rounds"] = is_imported and game_of(source).is_paired and _meet_in_turns(source)
    if any(game_of(source).has_conversation(phase.settings) for phase in source.phases):
        game.design["lengths"] = _lengths(game, numbers)
        game.design |= _aliases(source, numbers) if is_imported else {}
    return game


def _meet_in_turns(source: Session) -> bool:
    """Whether in most rounds some player has no row, though they have one before and after it."""
    played: dict[int, set[int]] = defaultdict(set)
    for seat_id, number in source.turns.values_list("seat", "round"):
        played[seat_id].add(number)
    gaps = {number for own in played.values() for number in range(min(own), max(own)) if number not in own}
    return 2 * len(gaps) >= source.rounds.count()


def _lengths(game: Session, numbers: Sequence[int]) -> dict[str, float]:
    """Return the seconds of the conversations that were extended, or that a file has later messages of."""
    source, found = recording.source_of(game), dict[str, float]()
    for turn in (turn for number in numbers for turn in recording.turns_of(game, number) if turn.is_conversation):
        planned = game_of(game).seconds_for(game.at(turn.round).settings, turn.step, turn.role)
        longest = round(max(timing.length(source, turn), turn.seconds or 0 if turn.message else 0), 3)
        if longest > found.get(timing.key(turn), round(planned, 3)):
            found[timing.key(turn)] = longest
    return found


def _aliases(source: Session, numbers: Sequence[int]) -> dict[str, object]:
    """Return the names that a file's players talked under: its aliases, or its players if those give no kind away.

    `aliases` has each player's first name, and `later_aliases` by round those that they had changed to.
    """
    names, given = list(source.seats.values_list("name", flat=True)), defaultdict[int, dict[str, str]](dict)
    for number, name, values in source.turns.order_by("round", "message").values_list("round", "seat__name", "values"):
        if alias := values.get(AS_IMPORTED, {}).get("alias"):
            given[number].setdefault(name, alias)
    if not given:
        return {"aliases": {name: name for name in names} if all(map(PLAIN_NAME.fullmatch, names)) else {}}
    # A drawn name for a player who has none could be another player's.
    used = {alias for own in given.values() for alias in own.values()}
    spare = (alias for number in count(1) if (alias := f"Player {number}") not in used)
    first = {name: alias for own in reversed(given.values()) for name, alias in own.items()}
    first |= {name: next(spare) for name in names if name not in first}
    latest, later = dict(first), {}
    for number in numbers:
        latest |= given[number]
        if changed := {name: alias for name, alias in latest.items() if alias != first[name]}:
            later[str(number)] = changed
    return {"aliases": first, "later_aliases": later}


def play_recorded(first: Session) -> None:
    """Play a branch in this process, as far as it goes without a model. On a served site the clock does this."""
    if first.status == Session.Status.LOBBY:
        start_session(None, first)
    for game in first.games:
        games.begin_unattended(game)
        while recorded.ready_to_play().filter(id=game.id).exists():
            engine.advance(game.id)
    first.refresh_from_db()
