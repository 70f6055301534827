"""Opening a session, with a frozen row for each of its games, and starting it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from itertools import count, filterfalse, islice
from random import Random

from django.db import transaction
from django.db.models import Max

from language.errors import InputError
from sessions import signals
from sessions.agents.memory import page_text
from sessions.engine import rounds
from sessions.models import Session, Sweep
from sessions.seating import games
from studies import audit
from studies.access import Right, require
from studies.endpoints import find_endpoint
from studies.locks import lock
from studies.models import Condition, Part, Participant, Study, User
from studies.parts import order_of
from studies.schema import MAX_SEATS, GameSettings
from studies.stimuli.figures import find_figure
from studies.version import VERSION

Purpose = Session.Purpose
Draft = list[Session]  # the unsaved rows of one session, in the order played

FROZEN_FIELDS = ("design", "figure", "seed", "part", "part_number")
OF_PART = ("regroup", "match", "wait_minutes")


@transaction.atomic
def open_session(
    actor: User | None,
    condition: Condition,
    purpose: Purpose = Purpose.LIVE,
    *,
    run: int | None = None,
    sweep: Sweep | None = None,
) -> Session:
    """Return the first game of a new session, in its lobby. Each game has its own frozen copy of the condition."""
    study, order = condition.study, run
    require(actor, Right.RUN, study)
    lock(study)  # one opening at a time, so that names and runs differ
    if run is None:
        run = (condition.sessions.filter(purpose=purpose).aggregate(last=Max("run"))["last"] or 0) + 1
        order = _next_order(condition, purpose, run)
    draft = in_order(checked_games(condition, purpose), run, order)
    store_sessions(study, [draft], sweep, numbers_after(study))
    if sweep is None:
        audit.record(actor, "session opened", study, session=draft[0].name, purpose=str(purpose))
    return draft[0]


def _next_order(condition: Condition, purpose: Purpose, run: int) -> int:
    """Orders are taken in turn. A cancelled session gives its order back, so the least used one comes next."""
    kept = condition.sessions.firsts().filter(purpose=purpose).exclude(status=Session.Status.CANCELLED)
    if not (used := Counter(map(tuple, kept.exclude(part="").values_list("design__parts", flat=True)))):
        return run
    turns = range(run, run + len(used) + 1)
    return min(turns, key=lambda turn: used[tuple(part.name for part in order_of(condition.study, turn))])


def draft_sessions(condition: Condition, purpose: Purpose, runs: Iterable[int]) -> list[Draft]:
    """A session for each run, checked, but with no name and not yet stored."""
    frozen = checked_games(condition, purpose)
    return [in_order(frozen, run) for run in runs]


def checked_games(condition: Condition, purpose: Purpose) -> list[Session]:
    if condition.study.origin == Study.Origin.IMPORTED:
        raise InputError("An imported study holds a transcript, and no session can be played in it.")
    frozen = frozen_games(condition, purpose)
    for game in frozen:
        if game.is_large and purpose != Purpose.SIMULATION:
            raise InputError(f"The condition {condition.name!r} has over {MAX_SEATS} seats. Only a simulation can.")
        signals.session_opening.send(Session, session=game)
    return frozen


def frozen_games(condition: Condition, purpose: str) -> list[Session]:
    """Return an unsaved row for each game as the condition has it now, in the order listed."""
    study, rows = condition.study, []
    is_rehearsal = purpose == Purpose.REHEARSAL or (purpose == Purpose.SIMULATION and condition.settings.humans > 0)
    for game in condition.games:
        settings = game.settings
        if settings.humans != condition.settings.humans:
            raise InputError(f"The games of the condition {condition.name!r} have seats for unequal numbers of people.")
        row = Session(study=study, condition=condition, purpose=purpose, is_rehearsal=is_rehearsal, part=game.part)
        row.figure = find_figure(study, settings.shown_figure[0]) if settings.shown_figure else None
        row.design = {
            "game": game.game,
            "condition": condition.name,
            "settings": settings.model_dump(mode="json"),
            "models": frozen_models(settings) if settings.uses_models else [],
            **_fallback(settings),
            "embedder": settings.embedder,
            "study_seed": study.seed,
            "version": VERSION,
        }
        rows.append(row)
    return rows


def in_order(frozen: Sequence[Session], run: int, order: int | None = None) -> Draft:
    """Return copies of the games for one run, in the order of parts that `order_of` gives that number."""
    draft, order = [copy(game) for game in frozen], order or run
    for game in draft:
        topic = (game.study.seed, game.condition.name, str(game.purpose), run, *filter(None, [game.part]))
        game.run, game.seed = run, Random(repr(topic)).getrandbits(48)
    if draft[0].part:
        places = places_of(draft[0].study, order)
        for game in draft:
            game.design = game.design | places[game.part]
            game.part_number = game.design["parts"].index(game.part) + 1
    return sorted(draft, key=lambda game: game.part_number)


def places_of(study: Study, order: int) -> dict[str, dict[str, object]]:
    """Return, by name, what each game of a study with parts freezes of its place in the sequence."""
    parts = order_of(study, order)
    pages = {str(number): page_text(part) for number, part in enumerate(parts, 1) if part.kind == Part.Kind.PAGE}
    shared = {"parts": [part.name for part in parts], "order": order, "pages": pages}
    return {part.name: shared | {key: getattr(part, key) for key in OF_PART} for part in parts if part.is_game}


def numbers_after(study: Study) -> Iterator[int]:
    """Return the numbers from which the study's next sessions take their names."""
    return count(study.sessions.firsts().count() + 1)


def store_sessions(study: Study, drafts: Sequence[Draft], sweep: Sweep | None, numbers: Iterator[int]) -> None:
    """Store each draft under the next of the numbers whose name is free. The caller has locked the study."""
    names: list[str] = []
    while tried := [f"{study.slug}-{number:03}" for number in islice(numbers, len(drafts) - len(names))]:
        taken = set(study.sessions.filter(name__in=tried).order_by().values_list("name", flat=True))
        names += filterfalse(taken.__contains__, tried)
    for draft, name in zip(drafts, names, strict=True):
        draft[0].name, draft[0].sweep = name, sweep
    Session.objects.bulk_create(draft[0] for draft in drafts)
    store_later_games(drafts)


def store_later_games(drafts: Iterable[Draft]) -> None:
    """Store the rows that follow each draft's first, which is stored already."""
    rows = []
    for first, *later in drafts:
        for game in later:
            game.first, game.name, game.sweep_id = first, first.name, first.sweep_id
            game.status, game.notice = Session.Status.WAITING, first.notice
        rows += later
    Session.objects.bulk_create(rows)


def frozen_models(settings: GameSettings) -> list[dict[str, int | str]]:
    found = [(find_endpoint(name), model) for name, model in settings.models]
    return [{"endpoint_id": at.id, "endpoint": at.name, "model": model or at.model} for at, model in found]


def _fallback(settings: GameSettings) -> dict[str, dict[str, int | str]]:
    if not (settings.uses_models and settings.fallback_endpoint):
        return {}
    at = find_endpoint(settings.fallback_endpoint)
    return {"fallback": {"endpoint_id": at.id, "endpoint": at.name, "model": settings.fallback_model or at.model}}


def start_session(
    actor: User | None, session: Session, participants: Sequence[Participant] = (), *, at_once: bool = True
) -> Session:
    """Seat the participants at random, and open the first round unless there are parts to do before it.

    The caller knows whether people have such parts. Where no person waits, the agents answer theirs first.
    """
    require(actor, Right.RUN, session.study)
    with rounds.locked(session.id) as session:
        games.seat_players(session, participants)
        if at_once and (session.is_attended or not games.agents_are_answering(session)):
            games.open_first_round(session)
        if session.sweep_id is None:
            audit.record(actor, "session started", session.study, session=session.name, people=len(participants))
    return session
