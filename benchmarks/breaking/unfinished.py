"""What is left when the site does not get on: the rows from which to tell what everyone is waiting for."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from benchmarks.breaking.people import Person
from calls.models import Lease, Throttle
from sessions.models import AnswerWatermark, Draw, Heartbeat, Session, Turn
from studies.models import Participant

TURN = ("session", "seat", "seat__kind", "round", "step", "repeat", "status")
TURN_TIMES = ("opened_at", "answered_at", "held_until", "deadline", "paused_for")


def _shown(value: object, now: datetime) -> str:
    if isinstance(value, datetime):
        return f"{(value - now).total_seconds():+.1f}s"
    return f"{value.total_seconds():.1f}s" if isinstance(value, timedelta) else str(value)


def describe(people: Sequence[Person], now: datetime) -> Iterator[str]:
    """Yield a line for each row. Times are in seconds from `now`, which is the site's."""
    left = [person for person in people if person.is_alive()]
    yield f"Of {len(people)} people {len(left)} are left, and {sum(not each.token for each in left)} never got in."
    participants = Participant.objects.filter(token__in=[person.token for person in left])
    sessions = Session.objects.filter(ended_at=None)
    # People's settled turns are there too, as agents' holds are drawn from them.
    turns = Turn.objects.filter(session__in=sessions).order_by("session", "round", "id")
    turns = turns.filter(settled_at=None) | turns.own().exclude(seat__participant=None)
    for rows in (
        Heartbeat.objects.values("at"),
        AnswerWatermark.objects.values("stored_until", "seen_at"),
        participants.values("study__slug", "step", "seat", "seat__session", "seat__left_at", "ready_at", "seen_at"),
        sessions.values("id", "condition__name", "purpose", "status", "alert", "started_at", "paused_at", "resumed_at"),
        Draw.objects.filter(drawn_at=None).values("session", "called_at"),
        turns.values("id", *TURN, *TURN_TIMES, "settled_at"),
        Lease.objects.values("used_for", "key", "holder", "is_granted", "expires_at"),
        Throttle.objects.values("allowed", "backoff_until", "live_backoff_until"),
    ):
        for row in rows:
            values = (f"{name}={_shown(value, now)}" for name, value in row.items() if value not in (None, ""))
            yield " ".join([rows.model.__name__, *values])
