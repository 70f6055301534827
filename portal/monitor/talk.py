"""What the live monitor shows of conversations: a few groups' latest lines, and how each seat takes part."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Count, Max, Q

from portal.monitor.scenes import Scene, scenes_of
from sessions.models import Seat, Session, Turn
from studies.talk_settings import TalkSettings

GROUPS_AT_ONCE = 4
ROUNDS_SHOWN = 2


@dataclass(frozen=True)
class Room:
    """One group's latest conversations."""

    group: int | None
    scenes: list[Scene]


@dataclass(frozen=True)
class Rooms:
    """`batches` are the groups that can be shown together, and `batch` is the place of those that are, from 1."""

    shown: list[Room]
    batches: list[list[int]]
    batch: int


def rooms(session: Session, current: Collection[Turn], wanted: str) -> Rooms | None:
    """Return the wanted batch of the groups that are playing, or of those that played last."""
    talked = session.turns.own().exclude(seen=None).exclude(group=None)
    if current:
        talked = talked.filter(group__in={turn.group for turn in current if turn.group})
    else:
        talked = talked.filter(round=talked.aggregate(last=Max("round"))["last"])
    if not (latest := dict(talked.values_list("group").annotate(Max("round")).order_by("group"))):
        return None
    batches = [list(latest)[start : start + GROUPS_AT_ONCE] for start in range(0, len(latest), GROUPS_AT_ONCE)]
    batch = min(max(int(wanted), 1), len(batches)) if wanted.isdecimal() and len(wanted) < 10 else 1
    shown = batches[batch - 1]
    recent = (Q(group=group, round__range=(latest[group] - ROUNDS_SHOWN + 1, latest[group])) for group in shown)
    scenes = scenes_of(session, session.turns.filter(Q(*recent, _connector=Q.OR)))
    found = [Room(group, [each for each in scenes if each.group == group]) for group in shown]
    return Rooms(found, batches, batch)


def counts(session: Session, current: Collection[Turn]) -> dict[int, Counter[str]]:
    """Return each seat's messages, passes and failures in the conversation that it is in."""
    places = {(turn.seat_id, turn.round, turn.step) for turn in current if turn.is_conversation}
    found: dict[int, Counter[str]] = defaultdict(Counter)
    ended = session.turns.filter(round__in={number for _, number, _ in places}, repeat__gt=0).exclude(settled_at=None)
    for seat_id, number, step, status, turns, messages in ended.values_list("seat", "round", "step", "status").annotate(
        Count("id"), Count("message")
    ):
        if (seat_id, number, step) in places:
            found[seat_id].update({status: turns, "messages": messages})
    return found


def state(session: Session, seat: Seat, turn: Turn, counted: Counter[str], now: datetime) -> str:
    """Return how a seat takes part in its open conversation. Silence is no absence."""
    settings = session.at(turn.round).settings
    limit = timedelta(seconds=settings.absent_seconds) if isinstance(settings, TalkSettings) else timedelta.max
    since = max(filter(None, (seat.seen_at, turn.opened_at)), default=now)
    if seat.kind == Seat.Kind.HUMAN and (session.paused_at or now) - since > limit:
        return "absent"
    if turn.answered_at:
        return "decided"
    if counted["messages"]:
        return "talking"
    return "failing" if counted["failed"] and not counted["passed"] else "silent"
