"""What a seat is shown. People and agents get the same view, built from earlier turns alone."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace

from language.errors import InputError
from sessions import signals
from sessions.engine import game_values, groups, nearby, recorded, recording
from sessions.engine.conversation import lines
from sessions.game import Game, Move, Past, Prompt, Seats, View, game_of
from sessions.game_packages import GameError
from sessions.models import Seat, Session, Turn
from sessions.pictures import pictures_in, source_of
from studies import personas
from studies.placeholders import also_filling, answers_in, fill, without_sentences
from studies.schema import GameSettings


def views_of(session: Session, turns: Sequence[Turn], seats: Seats | None = None) -> list[View]:
    """The view of each turn of one session, in a few queries. It also rebuilds the view of a past turn."""
    if not turns:
        return []
    if session.purpose == Session.Purpose.IMPORTED:
        return list(signals.ask(signals.imported_views_needed, Session, session=session, turns=turns))
    seats = nearby.seats_for(session, turns) if seats is None else seats
    try:
        return (_of_own_rounds if session.design.get("own_rounds") else _views)(session, turns, seats)
    except (LookupError, ValueError) as error:
        if not (session.source_id and recording.is_imported(session)):
            raise
        raise InputError(
            f"The turns of {recording.source_of(session).name!r} do not fit the settings that they are replayed with, "
            "so what its players saw is unknown. Give the settings that it was played with."
        ) from error


def _of_own_rounds(session: Session, turns: Sequence[Turn], seats: Seats) -> list[View]:
    game = game_of(session)
    counted = recording.of_own_rounds(session, turns, game.memory(session.settings))
    return [
        game.view(session, seats, _seated(own, seats, turn.round), _past(_seated(row, seats) for row in rows))
        for turn, (own, rows) in zip(turns, counted, strict=True)
    ]


def _seated(turn: Turn, seats: Seats, number: int | None = None) -> Turn:
    """Give a branch's turn the seat that the game is shown. With a round, the seats get their kinds of that round."""
    if number is not None:
        recorded.show_kinds(seats.values(), number)
    turn.seat = seats[turn.seat_id]
    return turn


def _views(session: Session, turns: Sequence[Turn], seats: Seats) -> list[View]:
    game = game_of(session)
    then = {turn.round: session.at(turn.round) for turn in turns}
    since = {number: number - game.memory(each.settings) for number, each in then.items()}
    rows = nearby.turns_shown(session, turns, seats, min(since.values()), max(since) - (not game.has_steps))
    seats = nearby.with_members(seats, rows) if game.has_steps else seats
    if session.source_id:
        rows = [_seated(row, seats) for row in rows]
    past = _past(groups.scored(rows) if game.has_steps else rows)
    by_group, views = groups.by_group(rows, seats) if game.has_steps else {}, []
    talks = any(game.has_conversation(phase.settings) for phase in session.phases)
    reader = lines.Reader(session, seats, turns, rows) if talks else None
    for turn in turns:
        groups.show_closed_steps(turn, by_group)
        said = reader.additions(turn, since[turn.round]) if reader else {}
        shown = {number: past[number] for number in range(since[turn.round], turn.round) if number in past}
        own = _as_own(turn, by_group)
        own = _seated(copy(own), seats, turn.round) if session.source_id else own
        view = said | game.view(then[turn.round], seats, own, shown)
        views.append(view | {"step": turn.step, "role": turn.role} if game.has_steps else view)
    return views


def _as_own(turn: Turn, by_group: groups.Groups) -> Turn:
    """Return the turn that the game builds a view for. For a repeat that is its own turn, with what it had read."""
    if not turn.repeat:
        return turn
    own = copy(by_group[turn.round, turn.group].where(step=turn.step, seat=turn.seat_id)[0])
    own.members, own.group_turns, own.messages = turn.members, turn.group_turns, turn.messages
    return own


def _past(turns: Iterable[Turn]) -> Past:
    past: dict[int, dict[int, Turn]] = defaultdict(dict)
    for turn in sorted(turns, key=lambda turn: turn.step_number):
        past[turn.round][turn.seat_id] = turn
    return past


def read_form(turn: Turn, form: Mapping[str, object]) -> Move:
    """Have the game read a person's answer. The view is built only if the game asks for it, or has steps."""
    session, game = turn.session, game_of(turn.session)
    turn.build_view = lambda: views_of(session, [turn])[0]
    if game.has_steps:
        turn.view = turn.build_view()  # It also sets `group_turns` and `members`.
    before, move = game_values.snapshot(turn), game.read_form(session.at(turn.round).settings, turn, form)
    if changed := game_values.changes(game, "read_form", turn, before):
        raise GameError(f"In `read_form`, the game {game.name!r} sets turn.{min(changed)}. Return it in the Move.")
    return game_values.check_move(game, move)


def turn_before_play(seat: Seat, number: int) -> Turn:
    """Return a turn whose view is what the seat knows as that round begins, as context for an agent's questionnaire."""
    if not game_of(seat.session).has_steps:
        return seat.turns.filter(round=number).first() or Turn(seat=seat, round=number)
    latest = seat.turns.own().filter(round__lte=number).exclude(group=None).order_by("-round", "step_number")
    step, role = latest.values_list("step", "role").first() or ("", "")
    return Turn(seat=seat, round=number, step=step, role=role)


def prompts_of(session: Session, turns: Sequence[Turn]) -> list[Prompt]:
    views = zip(turns, views_of(session, turns), strict=True)
    game, answers, prompts = game_of(session), quoted_answers(session, turns), []
    for turn, view in views:
        with also_filling(answers.get(turn.seat_id, {})):
            prompts.append(prompt_for(game, session.at(turn.round).settings, view, turn.seat.persona))
    return prompts


def quoted_answers(session: Session, turns: Sequence[Turn]) -> dict[int, dict[str, str]]:
    """Return the agents' own earlier answers that the prompts quote, by seat."""
    phases = [phase.settings for phase in session.phases] if session.part else []
    names = {name for each in phases for key in each.prompt_settings() for name in answers_in(getattr(each, key))}
    if not names:
        return {}
    if session.source:  # A replayed agent keeps its answers. A person's are never put into a prompt.
        sources = {t.seat.source: t.seat_id for t in turns if t.seat.source and t.seat.source_kind == Seat.Kind.AGENT}
        given = signals.ask(signals.answers_quoted, Session, session=session.source, seats=sources, names=names)
        return {seat_id: given[source.id] for source, seat_id in sources.items()}
    return signals.ask(signals.answers_quoted, Session, session=session, seats={t.seat for t in turns}, names=names)


def prompt_for(game: Game[GameSettings], settings: GameSettings, view: View, persona: str = "") -> Prompt:
    """The game's prompt for an agent of that persona. Without one, as for a person, what personas fill is left out."""
    words = personas.words_of(settings, persona)
    if words and not persona:
        plain = {name: without_sentences(getattr(settings, name), words) for name in settings.prompt_settings()}
        settings = settings.model_copy(update=plain)
    with also_filling(words):
        prompt = game.prompt(settings, view)
        clause = fill(settings.language_prompt, {})
    pictures = tuple(source_of(game.lineage, settings, name) for name in pictures_in(view))
    return replace(prompt, user=f"{prompt.user}\n\n{clause}" if clause else prompt.user, pictures=pictures)
