"""Time in which nobody could answer is given back to the players, and no deadline overtakes an answer.

A system clock that steps forward looks like an outage. One that steps back takes the deadlines with it.
"""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import partial

from django.db import transaction
from django.db.models import F, Min, Q, QuerySet, Value
from django.db.models.functions import Least
from django.utils import timezone

from sessions import signals
from sessions.engine import isolation, rounds
from sessions.models import AnswerWatermark, Heartbeat, Seat, Session, Turn
from studies.bulk import update_rows
from studies.locks import locking, without_fsync

HEARTBEAT_SECONDS = 0.5
OUTAGE = timedelta(seconds=3)
GONE = timedelta(seconds=10)  # A web process that is silent for this long has ended, and its answers with it.
PROCESS = uuid.uuid4().hex


def last_served(now: datetime) -> datetime:
    """The time up to which every web process has stored its answers. A turn with a later deadline stays open."""
    slowest = AnswerWatermark.objects.aggregate(until=Min("stored_until"))["until"]
    return min(now, Heartbeat.objects.values_list("at", flat=True).first() or now, slowest or now)


def steady_now() -> datetime:
    """The time to count a deadline from. After a step back it stands still, until a heartbeat moves all deadlines."""
    now = timezone.now()
    return next((at for at in Heartbeat.objects.values_list("at", flat=True) if at - now > OUTAGE), now)


def start_of_gap() -> datetime | None:
    """The time of the last heartbeat, while there is a gap either way that the next one will make up for."""
    now = timezone.now()
    return next((at for at in Heartbeat.objects.values_list("at", flat=True) if abs(at - now) > OUTAGE), None)


def counted_now() -> datetime:
    """The time to measure a turn by. It leaves out a gap that has yet to be made up for."""
    now = timezone.now()
    return start_of_gap() or now


@contextmanager
def between_heartbeats() -> Iterator[None]:
    """A transaction during which no heartbeat moves a stored time. For a session's times, its row lock does that."""
    with transaction.atomic():
        list(locking(Heartbeat.objects.all()))
        yield


@without_fsync()
def report_watermark(stored_until: datetime, process: str = PROCESS) -> None:
    """Record that this web process has stored every answer that it received before that time."""
    watermark = AnswerWatermark(process=process, stored_until=stored_until, seen_at=timezone.now())
    AnswerWatermark.objects.bulk_create(
        [watermark], update_conflicts=True, unique_fields=["process"], update_fields=["stored_until", "seen_at"]
    )


@without_fsync()
@transaction.atomic
def heartbeat() -> None:
    """Record that a web process is up. A long gap since the last heartbeat is an outage, or a step of the clock."""
    last, _ = locking(Heartbeat.objects.all()).get_or_create(id=1, defaults={"at": timezone.now()})
    now = timezone.now()
    if abs(now - last.at) > OUTAGE:
        if now < last.at:
            signals.clock_stepped_back.send(Heartbeat, start=last.at, end=now)
        # A session in the lobby may be starting in this very moment.
        unended = Session.objects.filter(status__in=Session.UNENDED)
        for session_id in unended.exclude(purpose=Session.Purpose.SIMULATION).values_list("id", flat=True):
            isolation.attempt("Giving back lost time", session_id, partial(_make_up, session_id, last.at, now))
        signals.time_skipped.send(Heartbeat, start=last.at, end=now)
    Heartbeat.objects.filter(id=1).update(at=now)
    AnswerWatermark.objects.filter(Q(seen_at__lt=now - GONE) | Q(seen_at__gt=now + GONE)).delete()


def _make_up(session_id: int, start: datetime, end: datetime) -> None:
    with rounds.locked(session_id) as session:
        if session.status == Session.Status.WAITING:  # Everyone keeps the wait that they had left.
            waiting = session.seats.filter(ready_at__isnull=False, waited=None)
            waiting.update(ready_at=Least("ready_at", start) + (end - start))
            if since := list(filter(None, [session.resumed_at, *session.games.values_list("ended_at", flat=True)])):
                Session.objects.filter(id=session_id).update(resumed_at=min(max(since), start) + (end - start))
        elif end < start:
            _step_back(session, start, end)
        elif session.status == Session.Status.RUNNING:
            _step_forward(session, start, end)


def _step_forward(session: Session, start: datetime, end: datetime) -> None:
    """Give back the gap. Answers can come in before it is noticed, and it is no part of the times that are imitated."""
    people = Q(seat__kind=Seat.Kind.HUMAN)
    answered = session.turns.filter(people | Q(settled_at__isnull=False), seen=None, answered_at__range=(start, end))
    # These holds were set during the gap, perhaps from a model's time that includes it, and so they do not move.
    held = list(answered.filter(settled_at=None, held_until__isnull=False).only("held_until"))
    give_back(session, start, end)
    update_rows(held, ["held_until"])
    waited = F("answered_at") - Value(start)
    answered.filter(opened_at__lte=start).update(paused_for=F("paused_for") + waited)
    # These may have opened before or after a step. A pause longer than the turn marks its time as unknown.
    answered.filter(opened_at__gt=start).update(paused_for=F("paused_for") + (end - start))


def _step_back(session: Session, start: datetime, end: datetime) -> None:
    step = end - start
    timed = session.turns.filter(settled_at=None, deadline__isnull=False)
    # An answer that seems older than its turn came after the step.
    timed.filter(answered_at__gte=F("opened_at")).update(answered_at=F("answered_at") + step)
    timed.update(**{name: F(name) + step for name in ("opened_at", "deadline", "held_until")})
    Session.objects.filter(id=session.id).update(paused_at=F("paused_at") + step, resumed_at=end)
    session.seats.filter(seen_at__gt=end).update(seen_at=end)


def give_back(session: Session, start: datetime, end: datetime) -> None:
    """Move deadlines and holds on by as much of the span as fell inside each turn. Absence is counted afresh."""
    Session.objects.filter(id=session.id).update(resumed_at=end)
    timed = session.turns.filter(settled_at=None, deadline__isnull=False)
    later = list(timed.filter(opened_at__gt=start).select_related("seat"))
    _stop_clock(timed.filter(opened_at__lte=start), end - start)
    for turn in later:
        pause = session.pause_before(turn.round) if turn.status == Turn.Status.WAITING else session.pause_of(turn)
        own, opened_at = timed.filter(id=turn.id), turn.opened_at
        # It was people's time for private questions, before which a conversation opens for nobody.
        if pause and opened_at and (turn.seat.kind == Seat.Kind.HUMAN or turn.is_conversation):
            lost = min(end - start, end + pause - opened_at)
            own.update(**{name: F(name) + lost for name in ("opened_at", "deadline", "held_until")})
        elif opened_at:
            _stop_clock(own, max(end - opened_at, timedelta()))


def _stop_clock(turns: QuerySet[Turn], span: timedelta) -> None:
    """A person who has answered did not wait for the span, so it is not taken off their time."""
    turns.update(deadline=F("deadline") + span, held_until=F("held_until") + span)
    turns.exclude(seat__kind=Seat.Kind.HUMAN, status=Turn.Status.ANSWERED).update(paused_for=F("paused_for") + span)
