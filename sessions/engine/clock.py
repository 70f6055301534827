"""The clock: it moves on whatever is overdue, and whatever a killed process left half done."""

import logging
import time
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial
from random import shuffle

from django.db import connection
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from sessions import declarations, engine, signals
from sessions.engine import embedders, isolation, recorded, scripted
from sessions.engine.conversation import speakers
from sessions.models import Session, Turn
from sessions.models.play import TALKING
from studies import jobs
from studies.locks import OUTAGE

log = logging.getLogger(__name__)

TICK_SECONDS, SHORTEST_REST = 0.1, 0.01
JOBS_SECONDS = 1.0
ADVANCING, SCRIPTING = "Moving the session on", "Playing scripted seats"
# While people play, simulations get only this share of a tick, so that an answer seldom waits for the write lock.
SHARE_BESIDE_PEOPLE = 0.25
MOST_ANSWERS = 500  # of scripted seats in one transaction

SIMULATION = Session.Purpose.SIMULATION
# Building a query takes longer than running it, so those of every tick are built once.
RUNNING = Session.objects.filter(status=Session.Status.RUNNING).order_by()
PURPOSES = RUNNING.values_list("purpose", "is_rehearsal", "source")
LIVE = RUNNING.exclude(purpose=SIMULATION).values_list("id", flat=True)


def _all_due(just_now: datetime, now: datetime) -> set[int]:
    """Return the sessions whose time has come. A simulation has no deadlines, and holds no answer."""
    if not (live := list(LIVE.all())):
        return set()
    unsettled = Turn.objects.filter(session__in=live, settled_at=None)
    due = unsettled.own().filter(Q(status=Turn.Status.OPEN, deadline__lte=now) | Q(held_until__range=(just_now, now)))
    speaking = speakers.due(now).values_list("session", flat=True) if unsettled.talking().exists() else ()
    return {*due.values_list("session", flat=True), *speaking}


def tick() -> None:
    """Move on the sessions whose time has come, and let scripted and recorded seats play. People come first."""
    began, now, running = time.monotonic(), timezone.now(), list(PURPOSES.all())
    live = [is_rehearsal for purpose, is_rehearsal, _ in running if purpose != SIMULATION]
    for session_id in _all_due(now - timedelta(seconds=JOBS_SECONDS), now) if live else ():
        advance(session_id)
    for session in _scripted().exclude(purpose=SIMULATION) if any(live) else ():
        play_scripted(session)
    if any(purpose == SIMULATION and (is_rehearsal or source) for purpose, is_rehearsal, source in running):
        has_branches = any(source for *_, source in running)
        _play_simulations(now, began + TICK_SECONDS * (SHARE_BESIDE_PEOPLE if live else 1), has_branches)


def _scripted() -> QuerySet[Session]:
    return RUNNING.filter(Exists(scripted.awaited().filter(session=OuterRef("id"))), is_rehearsal=True)


def _play_simulations(began: datetime, until: float, has_branches: bool) -> None:
    """Play a step of each simulation that waits for no model, again and again until that time or another falls due."""
    queries = [_scripted().filter(purpose=SIMULATION), *[recorded.ready_to_play()] * has_branches]
    must_stop = False
    while not must_stop and (ready := [session for query in queries for session in query.all()]):
        embedders.load_for(ready)  # Loading takes seconds, so a session waits for its embedder and the clock does not.
        if not (ready := [each for each in ready if not embedders.is_loading(each.design["embedder"])]):
            return
        shuffle(ready)  # A tick may be too short for all, and none must always come last.
        for session in ready:
            if session.source_id:
                advance(session.id)
            else:
                play_scripted(session)
            if must_stop := time.monotonic() >= until or bool(_all_due(began, timezone.now())):
                break
        ended = Session.objects.filter(id__in=[each.id for each in ready], ended_at__isnull=False)
        if sweep_ids := set(ended.values_list("sweep", flat=True)):
            signals.sweeps_have_room.send(Session, sweep_ids=sweep_ids)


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


def _attempt(step: Callable[[], object]) -> None:
    """Nothing stops the clock."""
    try:
        step()
    except OUTAGE as error:
        log.error("The clock cannot use the database: %s", type(error).__name__)
        connection.close()
        time.sleep(JOBS_SECONDS)
    except Exception:
        log.exception("The clock failed")


def run() -> None:
    _attempt(declarations.store_all)
    last_run = 0.0
    while True:
        began = time.monotonic()
        _attempt(tick)
        if time.monotonic() - last_run >= JOBS_SECONDS:
            last_run = time.monotonic()
            _attempt(run_periodic_jobs)
        time.sleep(max(began + TICK_SECONDS - time.monotonic(), SHORTEST_REST))
