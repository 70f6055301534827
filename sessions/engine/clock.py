"""The clock: it moves on whatever is overdue, and whatever a killed process left half done."""

import logging
import time
from collections import deque
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial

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


def _due(just_now: datetime, now: datetime) -> QuerySet[Turn, int]:
    unsettled = Turn.objects.filter(session__in=Session.objects.filter(status=Session.Status.RUNNING), settled_at=None)
    due = unsettled.own().filter(Q(status=Turn.Status.OPEN, deadline__lte=now) | Q(held_until__range=(just_now, now)))
    return due.values_list("session", flat=True)


def _all_due(just_now: datetime, now: datetime) -> set[int]:
    return {*_due(just_now, now), *speakers.due(now).values_list("session", flat=True)}


def _rehearsals() -> QuerySet[Session, tuple[int, str]]:
    running = Session.objects.filter(status=Session.Status.RUNNING, is_rehearsal=True)
    return running.filter(Exists(scripted.awaited().filter(session=OuterRef("id")))).values_list("id", "purpose")


def tick() -> None:
    """Move on the sessions whose time has come, and let scripted seats play."""
    now = timezone.now()
    for session_id in _all_due(now - timedelta(seconds=JOBS_SECONDS), now):
        advance(session_id)
    # People come first, and simulations take one turn per tick so that they cannot hold up a deadline.
    rehearsals = _rehearsals()
    simulated = [each for each, purpose in rehearsals if purpose == Session.Purpose.SIMULATION]
    for session_id in [each for each, _ in rehearsals if each not in simulated] + simulated[:1]:
        for session in Session.objects.filter(id=session_id):
            play_scripted(session)
    _play_branches(now)


def _play_branches(began: datetime) -> None:
    """Fill the rest of a tick with recorded rounds, and stop after the one during which another session fell due."""
    until, ready = time.monotonic() + TICK_SECONDS, list(recorded.ready_to_play().values_list("id", "design__embedder"))
    if ready:
        embedders.load_ahead()  # Loading takes seconds, so a branch waits for its embedder and the clock does not.
    waiting = deque(key for key, model in ready if not embedders.is_loading(model))
    while waiting and time.monotonic() < until:
        advance(session_id := waiting.popleft())
        if _all_due(began, timezone.now()):
            return
        waiting.extend(recorded.ready_to_play().filter(id=session_id).values_list("id", flat=True))


def play_scripted(session: Session) -> None:
    """Let scripted seats answer, and talk on for as long as they are asked, but for no more than a tick."""

    def play() -> None:
        until = time.monotonic() + TICK_SECONDS
        scripted.play_scripted(session)
        while time.monotonic() < until and scripted.is_asked(session):
            scripted.play_scripted(session)

    isolation.attempt_scheduled(SCRIPTING, session.id, play)


def advance(session_id: int) -> None:
    """`engine.advance`, for a loop that has other sessions to serve."""
    isolation.attempt_scheduled(ADVANCING, session_id, partial(engine.advance, session_id))


def run_periodic_jobs() -> None:
    """Look at every session that may have been left half done, and let the other apps look for their own lost work."""
    jobs.attempt("Loading embedders ahead", None, embedders.load_ahead)
    answering = Turn.objects.filter(status=Turn.Status.OPEN).exclude(TALKING, deadline=None).values("session")
    running = Session.objects.filter(status=Session.Status.RUNNING, source=None)  # Each tick looks at the branches.
    for session_id in running.exclude(design__settings__pacing="lockstep", id__in=answering).values_list(
        "id", flat=True
    ):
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
