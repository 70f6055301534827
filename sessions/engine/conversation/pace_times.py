"""Reads from the database what an agent's pace follows: its own conversation, and the condition's earlier ones."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import lru_cache, partial
from math import inf
from typing import NamedTuple

from django.db.models import F, Q, QuerySet
from django.db.models.functions import Abs, Length

from sessions.engine import holds
from sessions.engine.conversation import pace
from sessions.engine.conversation.pace import Habits, Pace, Record, Replies, Sent
from sessions.game import game_of
from sessions.models import Seat, Session, Turn

Status = Turn.Status

RECENT_SEATS, RECENT_RECORDS, RECENT_ASKS = 48, 32, 48
KEYS_PER_CHARACTER = {"zh": 3, "ja": 2, "ko": 2}  # An input method takes several keys for a character.


class _Row(NamedTuple):
    seat_id: int
    kind: str
    role: str
    repeat: int
    status: str
    message: int | None
    seconds: float | None
    characters: int
    asked_length: int | None
    asked: float | None
    opened_at: datetime | None
    paused_for: timedelta
    answered_at: datetime | None

    def latency(self) -> float | None:
        """Return how long the model took to reply. An ask has its conversation's `opened_at`."""
        if self.asked is None or not (self.opened_at and self.answered_at):
            return None
        return (self.answered_at - self.opened_at - self.paused_for).total_seconds() - self.asked


_COLUMNS = ("seat", "seat__kind", *_Row._fields[2:])


def pace_of(session: Session, own: Turn) -> Pace:
    """Return the pace of the seat whose own turn this is. With no person present, only its conversation counts."""
    settings = session.at(own.round).settings
    keys = KEYS_PER_CHARACTER.get(settings.language[:2], 1)
    rows = _rows(session.turns.filter(round=own.round, step=own.step, group=own.group))
    members = [row for row in rows if not row.repeat]
    # No person has an added role, so a hidden mediator imitates whoever is there.
    role = None if own.role in getattr(settings, "added_roles", ()) else own.role
    peers = [row for row in members if role in (None, row.role)]
    latest = max((row.seconds or 0 for row in rows if row.message), default=0)
    people = [row for row in peers if row.kind == Seat.Kind.HUMAN and row.status != Status.MISSED]
    habits, asks = Habits(), [row for row in rows if row.seat_id == own.seat_id]
    if session.is_attended:
        habits, earlier_asks = _earlier(session, own, own.opened_at, role, keys)
        asks = [*earlier_asks, *(row for row in rows if row.kind == Seat.Kind.AGENT)]
    record = _record(rows, own.seat_id, latest, keys)
    seconds = game_of(session).seconds_for(settings, own.step, own.role)
    longest_wait = min(getattr(settings, "lull_seconds", inf), max(seconds - latest, 2) / 2)
    return Pace(
        partial(session.random, "pace", own.seat.position),
        own.topic,
        record.own,
        record.others,
        sorted(row.seconds or 0 for row in rows if row.seat_id == own.seat_id and _is_pass(row)),
        [_record(rows, row.seat_id, latest, keys) for row in people],
        habits,
        _replies(asks, session.is_attended),
        keys,
        longest_wait if len(peers) == 1 or len(members) == 2 else inf,
        # How much a model writes is a result, so it is steered only where that could give it away.
        asks_length=holds.applies(session) and (len(peers) > 1 or bool(habits.lengths)),
        parameters=pace.FITTED,
    )


def _rows(turns: QuerySet[Turn]) -> list[_Row]:
    return [_Row(*row) for row in turns.annotate(characters=Length("text")).order_by("id").values_list(*_COLUMNS)]


def _record(rows: Sequence[_Row], seat_id: int, until: float, keys: float) -> Record:
    """Return a seat's part in a conversation. A decision counts as something sent, and is not seen by the others."""
    own, others = [], []
    for row in rows:
        if row.seconds is None:
            continue
        if row.seat_id != seat_id:
            others += [row.seconds] if row.message else []
        elif row.message:
            own.append(Sent(row.seconds, row.characters * keys))
        elif not row.repeat:
            until = row.seconds
            own += [Sent(row.seconds, 0)] if row.status == Status.ANSWERED else []
    return Record(sorted(own), sorted(others), until)


def _is_pass(row: _Row) -> bool:
    return bool(row.repeat) and row.status in (Status.PASSED, Status.FAILED)


def _replies(asks: Sequence[_Row], is_timed: bool) -> Replies:
    spoken = [row for row in asks if row.message]
    return Replies(
        len(spoken),
        sum(map(_is_pass, asks)),
        [seconds for row in spoken if is_timed and (seconds := row.latency()) is not None],
        sum(row.characters for row in spoken if row.asked_length),
        sum(row.asked_length or 0 for row in spoken if row.characters),
    )


@lru_cache(maxsize=1024)
def _earlier(
    session: Session, own: Turn, opened_at: datetime | None, role: str | None, keys: float
) -> tuple[Habits, list[_Row]]:
    """Return people's habits in closed conversations of the nearest rounds, and the latest asks of agents.

    They are read once for each conversation. `opened_at` tells apart turns that had the same id before a restore.
    """
    live = Q(session__condition=session.condition_id, session__part=session.part, session__purpose=Session.Purpose.LIVE)
    seats = Seat.objects.filter(Q(session=session) | live).order_by("-id").values_list("id", flat=True)
    people = [*seats.filter(kind=Seat.Kind.HUMAN, session=session), *seats.filter(kind=Seat.Kind.HUMAN)[:RECENT_SEATS]]
    turns = Turn.objects.filter(step=own.step, **({} if role is None else {"role": role}))
    closed = turns.own().filter(seat__in=people, status__in=(Status.ANSWERED, Status.PASSED), seconds__isnull=False)
    closed = closed.exclude(session=session, round=own.round, group=own.group)
    nearest = closed.order_by(Abs(F("round") - own.round), "-id").values_list("session", "round", "group", "seat")
    groups: dict[tuple[int, int, int | None], list[int]] = defaultdict(list)
    for session_id, number, group, seat_id in nearest[:RECENT_RECORDS]:
        groups[session_id, number, group].append(seat_id)
    records = []
    for (session_id, number, group), seat_ids in groups.items():
        rows = _rows(Turn.objects.filter(session=session_id, round=number, step=own.step, group=group))
        records += [_record(rows, seat_id, 0, keys) for seat_id in seat_ids]
    asks = turns.filter(seat__in=list(seats.filter(kind=Seat.Kind.AGENT)[:RECENT_SEATS]), repeat__gt=0)
    latest = asks.exclude(session=session, round=own.round).order_by("-id").values_list("id", flat=True)[:RECENT_ASKS]
    return Habits.of(records, pace.FITTED), _rows(Turn.objects.filter(id__in=list(latest)))
