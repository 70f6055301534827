"""The clock: it moves on whatever is overdue, and whatever a killed process left half done."""

import logging
import time
from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from functools import partial
from random import shuffle

from django.db import connection
from django.db.models import DateTimeField, Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from sessions import declarations, engine, signals
from sessions.engine import embedders, isolation, recorded, scripted
from sessions.engine.conversation import speakers
from sessions.models import Session, Turn
from sessions.models.play import TALKING
from studies import jobs
from studies.locks import OUTAGE
from studies.prepared import NOW, Parameter, prepared

log = logging.getLogger(__name__)

TICK_SECONDS = 0.1
SHORTEST_REST = 0.01  # while people play, so that the clock never keeps the write lock from them
JOBS_SECONDS = 1.0
ADVANCING, SCRIPTING = "Moving the session on", "Playing scripted seats"
# While people play, simulations get only this share of a tick, so that an answer seldom waits for the write lock.
SHARE_BESIDE_PEOPLE = 0.25
MOST_ANSWERS = 500  # of scripted seats in one transaction

SIMULATION = Session.Purpose.SIMULATION
RUNNING = Session.objects.filter(status=Session.Status.RUNNING).order_by()
LIVE = Session.objects.live()


@prepared
def _live() -> QuerySet[Session, int]:
    return LIVE.values_list("id", flat=True)


@prepared
def _due() -> QuerySet[Turn, int]:
    is_released = Q(held_until__gte=Parameter("just_now", DateTimeField()), held_until__lte=NOW)
    unsettled = Turn.objects.own().filter(session__in=LIVE, settled_at=None)
    due = unsettled.filter(Q(status=Turn.Status.OPEN, deadline__lte=NOW) | is_released)
    speaking = speakers.due(NOW).filter(session__in=LIVE)
    return due.values_list("session", flat=True).union(speaking.values_list("session", flat=True))


@prepared
def _ready() -> QuerySet[Session, tuple[int, str]]:
    """Return the sessions in which scripted seats have to answer, and the branches that wait for no model."""
    asking = RUNNING.filter(Exists(scripted.awaited().filter(session=OuterRef("id"))), is_rehearsal=True)
    return asking.values_list("id", "purpose").union(recorded.ready_to_play().order_by().values_list("id", "purpose"))


def _all_due(just_now: datetime) -> set[int]:
    return {session_id for (session_id,) in _due().rows(just_now=just_now)}


def tick() -> bool:
    """Move on the sessions whose time has come, and let scripted and recorded seats play. True if people play."""
    began, now, is_live = time.monotonic(), timezone.now(), _live().exists()
    if is_live:
        for session_id in _all_due(now - timedelta(seconds=JOBS_SECONDS)):
            advance(session_id)
        for session in _sessions(key for key, purpose in _ready().rows() if purpose != SIMULATION):
            play_scripted(session)
    until = began + TICK_SECONDS * (SHARE_BESIDE_PEOPLE if is_live else 1)
    while _play_simulations(now, until, is_live):
        pass
    return is_live


def _sessions(ids: Iterable[int]) -> list[Session]:
    return list(Session.objects.in_bulk(list(ids)).values())


def _play_simulations(began: datetime, until: float, is_live: bool) -> bool:
    """Play a step of each simulation that waits for no model. False once that time has come, or a session is due."""
    ready = _sessions(key for key, purpose in _ready().rows() if purpose == SIMULATION)
    embedders.load_for(ready)  # Loading takes seconds, so a session waits for its embedder and the clock does not.
    ready = [each for each in ready if not embedders.is_loading(each.design["embedder"])]
    if is_live:  # One round of these would take longer than a deadline can wait.
        ready = [each for each in ready if not each.is_large]
    if not ready:
        return False
    shuffle(ready)  # A tick may be too short for all, and none must always come last.
    for session in ready:
        if session.source_id:
            advance(session.id)
        else:
            play_scripted(session)
        if not (has_time := time.monotonic() < until and not _all_due(began)):
            break
    ended = Session.objects.filter(id__in=[each.id for each in ready], ended_at__isnull=False)
    if sweep_ids := set(ended.values_list("sweep", flat=True)):
        signals.sweeps_have_room.send(Session, sweep_ids=sweep_ids)
    return has_time


def play_scripted(session: Session) -> None:
    """Let scripted seats answer, and talk on for as long as they are asked, but for no more than a tick."""

    def play() -> None:
        until = time.monotonic() + TICK_SECONDS
        scripted.play_scripted(session, MOST_ANSWERS)
        while time.monotonic() < until and scripted.is_asked(session):
            scripted.play_scripted(session, MOST_ANSWERS)

    isolation.attempt_scheduled(SCRIPTING, session.id, play)


def advance(session_id: int) -> None:
    """`engine.advance`, for a loop that has other sessions to serve."""
    isolation.attempt_scheduled(ADVANCING, session_id, partial(engine.advance, session_id))


def run_periodic_jobs() -> None:
    """Look at every session that may have been left half done, and let the other apps look for their own lost work."""
    jobs.attempt("Loading embedders ahead", None, embedders.load_ahead)
    answering = Turn.objects.filter(status=Turn.Status.OPEN).exclude(TALKING, deadline=None).values("session")
    running = RUNNING.filter(source=None).values_list("id", flat=True)  # Each tick looks at the branches.
    for session_id in running.exclude(design__settings__pacing="lockstep", id__in=answering):
        advance(session_id)
    jobs.forget_ended([ADVANCING, SCRIPTING], Session.objects.filter(ended_at=None))
    ran = signals.clock_ticked.send_robust(Session)
    jobs.record_outcomes({f"The clock's task {task.__module__}.{task.__name__}": outcome for task, outcome in ran})


def _attempt(step: Callable[[], object]) -> object:
    """Nothing stops the clock."""
    try:
        return step()
    except OUTAGE as error:
        log.error("The clock cannot use the database: %s", type(error).__name__)
        connection.close()
        time.sleep(JOBS_SECONDS)
    except Exception:
        log.exception("The clock failed")
    return None


def run() -> None:
    _attempt(declarations.store_all)
    last_run = 0.0
    while True:
        began = time.monotonic()
        is_live = _attempt(tick)
        if time.monotonic() - last_run >= JOBS_SECONDS:
            last_run = time.monotonic()
            _attempt(run_periodic_jobs)
        time.sleep(max(began + TICK_SECONDS - time.monotonic(), SHORTEST_REST if is_live else 0))
