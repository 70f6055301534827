"""Opening a session, and seating its players."""

from collections.abc import Iterable, Sequence
from copy import copy
from itertools import count, cycle, filterfalse
from random import Random

from django.db import transaction
from django.db.models import Max
from django.utils import timezone

from language.errors import InputError
from sessions import signals
from sessions.engine import game_values, outages, rounds
from sessions.game import COMMITTED, draw_label, game_of
from sessions.models import Seat, Session, Sweep
from sessions.seating import personas
from sessions.seating.networks import draw_network, placement_order
from studies import audit
from studies.access import Right, require
from studies.endpoints import find_endpoint
from studies.locks import lock
from studies.models import Condition, Participant, Study, User
from studies.schema import GameSettings
from studies.stimuli.figures import find_figure
from studies.version import VERSION

Purpose = Session.Purpose
FROZEN_FIELDS = ("design", "figure", "seed")


@transaction.atomic
def open_session(
    actor: User | None,
    condition: Condition,
    purpose: Purpose = Purpose.LIVE,
    *,
    run: int | None = None,
    sweep: Sweep | None = None,
) -> Session:
    """A session in its lobby, with its own frozen copy of the condition."""
    study = condition.study
    require(actor, Right.RUN, study)
    lock(study)  # one opening at a time, so that names and runs differ
    if run is None:
        run = (condition.sessions.filter(purpose=purpose).aggregate(last=Max("run"))["last"] or 0) + 1
    [session] = draft_sessions(condition, purpose, [run])
    store_sessions(study, [session], sweep)
    if sweep is None:
        audit.record(actor, "session opened", study, session=session.name, purpose=str(purpose))
    return session


def draft_sessions(condition: Condition, purpose: Purpose, runs: Iterable[int]) -> list[Session]:
    """A session for each run, checked, but with no name and not yet stored."""
    if condition.study.origin == Study.Origin.IMPORTED:
        raise InputError("An imported study holds a transcript, and no session can be played in it.")
    is_rehearsal = purpose == Purpose.REHEARSAL or (purpose == Purpose.SIMULATION and condition.settings.humans > 0)
    session = Session(study=condition.study, condition=condition, purpose=purpose, is_rehearsal=is_rehearsal)
    copy_design(session, condition)
    signals.session_opening.send(Session, session=session)
    drafts = []
    for run in runs:
        drafts.append(draft := copy(session))
        draft.run, draft.seed = run, _seed(condition, purpose, run)
    return drafts


def copy_design(session: Session, condition: Condition) -> None:
    """Set the session's `FROZEN_FIELDS` from the condition as it is now."""
    study, settings = condition.study, condition.settings
    session.seed = _seed(condition, session.purpose, session.run)
    session.figure = find_figure(study, settings.shown_figure[0]) if settings.shown_figure else None
    session.design = {
        "game": condition.game,
        "condition": condition.name,
        "settings": settings.model_dump(mode="json"),
        "models": _models(settings),
        **_fallback(settings),
        "embedder": settings.embedder,
        "study_seed": study.seed,
        "version": VERSION,
    }


def _seed(condition: Condition, purpose: str, run: int) -> int:
    return Random(repr((condition.study.seed, condition.name, str(purpose), run))).getrandbits(48)


def store_sessions(study: Study, drafts: Sequence[Session], sweep: Sweep | None) -> None:
    """Store each draft under the next free name. The caller has locked the study."""
    taken = set(study.sessions.order_by().values_list("name", flat=True))
    names = (f"{study.slug}-{number:03}" for number in count(len(taken) + 1))
    for draft, name in zip(drafts, filterfalse(taken.__contains__, names), strict=False):
        draft.name, draft.sweep = name, sweep
    Session.objects.bulk_create(drafts)


def _models(settings: GameSettings) -> list[dict[str, int | str]]:
    if not settings.uses_models:
        return []
    found = [(find_endpoint(name), model) for name, model in settings.models]
    return [{"endpoint_id": at.id, "endpoint": at.name, "model": model or at.model} for at, model in found]


def _fallback(settings: GameSettings) -> dict[str, dict[str, int | str]]:
    if not (settings.uses_models and settings.fallback_endpoint):
        return {}
    at = find_endpoint(settings.fallback_endpoint)
    return {"fallback": {"endpoint_id": at.id, "endpoint": at.name, "model": settings.fallback_model or at.model}}


def start_session(actor: User | None, session: Session, participants: Sequence[Participant] = ()) -> Session:
    """Seat the participants at random and open the first round.

    Human seats left over are scripted in a rehearsal or a simulation. In a live session they stay empty.
    """
    require(actor, Right.RUN, session.study)
    with rounds.locked(session.id) as session:
        if session.status != Session.Status.LOBBY:
            raise InputError(f"The session cannot start, as it is {session.status}.")
        signals.session_opening.send(Session, session=session)
        seats = draw_seats(session, participants)
        for seat in seats if game_of(session).has_steps else ():
            seat.label = draw_label(session, seat)
        with game_values.saving(game_of(session), "arrange", seats):
            game_of(session).arrange(session, seats)
        personas.deal(session, seats)
        Seat.objects.bulk_create(sorted(seats, key=lambda seat: seat.position))
        session.status = Session.Status.RUNNING
        session.started_at = outages.steady_now() if session.is_attended else timezone.now()
        session.save(update_fields=["status", "started_at"])
        rounds.begin(session, session.started_at)
        if session.sweep_id is None:
            audit.record(actor, "session started", session.study, session=session.name, people=len(participants))
    return session


def draw_seats(session: Session, participants: Sequence[Participant]) -> list[Seat]:
    """Return the unsaved seats: the committed ones, then the other agents, then people and scripted players."""
    settings = session.settings
    apart, machines = settings.seats_apart, settings.seats - settings.humans
    if len(participants) > settings.humans:
        raise InputError(f"There are {len(participants)} people for {settings.humans} seats.")
    fewest = max(settings.min_humans, 2 - machines) if session.purpose == Purpose.LIVE else 1
    if session.is_attended and len(participants) < fewest:
        raise InputError(f"The session needs at least {fewest} of its {settings.humans} people to start.")
    network = draw_network(settings, session.run_random("network"))
    # A simulation's run k has the same seating at every level. People's seats are drawn afresh for each session.
    order = placement_order(settings, network, (session.random if session.is_attended else session.run_random)("seats"))
    models = cycle(personas.shared_models(session))
    seats = [Seat(position=position, kind=Seat.Kind.AGENT, role=COMMITTED) for position in order[:apart]]
    seats += [
        Seat(position=position, kind=Seat.Kind.AGENT, endpoint_id=model["endpoint_id"], model=model["model"])
        for position, model in zip(order[apart:machines], models, strict=False)
    ]
    free = session.random("people").sample(order[machines:], settings.humans)
    seats += [Seat(position=free.pop(), kind=Seat.Kind.HUMAN, participant=each) for each in participants]
    if session.purpose != Purpose.LIVE:
        seats += [Seat(position=position, kind=Seat.Kind.SCRIPTED) for position in free]
    if added := game_of(session).added_seats(settings):
        seats += _added_seats(session, seats, added)
    taken = {seat.position for seat in seats}
    for seat in seats:
        seat.session, seat.name = session, f"P{seat.position:0{len(str(settings.seats))}}"
        if network:
            seat.neighbours = [other for other in network[seat.position] if other in taken]
    return seats


def _added_seats(session: Session, others: Sequence[Seat], roles: Iterable[str]) -> list[Seat]:
    """Return a seat for each added role, on the first model. The others make room, so that no position marks one."""
    model = personas.shared_models(session)[0]
    added = [
        Seat(kind=Seat.Kind.AGENT, role=role, endpoint_id=model["endpoint_id"], model=model["model"]) for role in roles
    ]
    positions = list(range(1, session.settings.seats + len(added) + 1))
    random = session.random("added seats")
    for seat in added:
        seat.position = positions.pop(random.randrange(len(positions)))
    for seat in others:
        seat.position = positions[seat.position - 1]
    return added
