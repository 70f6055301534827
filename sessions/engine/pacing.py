"""Which turns can be settled or opened. In flow this is asked after every answer, so it reads no whole rows."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

from django.db.models import BigIntegerField, Case, Q, QuerySet, Value, When

from sessions.engine import holds
from sessions.game import Seats, game_of
from sessions.models import Session, Turn
from sessions.models.play import TALKING
from sessions.seat_index import SeatIndex
from studies.prepared import NOW, Parameter, prepared

Status = Turn.Status
OVERDUE, UNDRAWN, HELD = "overdue", "undrawn", "held"


class Unsettled(NamedTuple):
    """`state` is the turn's status, or one of the three that depend on the time."""

    round: int
    seat_id: int
    id: int
    state: str
    step_number: int
    group: int | None

    @property
    def is_busy(self) -> bool:
        return self.state in (Status.WAITING, Status.OPEN, OVERDUE, UNDRAWN, HELD)


def awaits_answers(session: Session) -> bool:
    """Whether any turn or ask is open. Turns are answered roughly in order, so the search begins with the last."""
    asked = session.turns.filter(status=Status.OPEN, settled_at=None).exclude(TALKING)
    return asked.values("id").last() is not None


@prepared
def _unsettled() -> QuerySet[Turn, tuple[int, int, int, str, int, int | None]]:
    is_in_probe = Q(status__in=(Status.WAITING, Status.SKIPPED), opened_at__gt=NOW, deadline__isnull=False)
    state = Case(
        When(Q(status=Status.OPEN, deadline__lte=NOW), then=Value(OVERDUE)),
        When(holds.UNTIMED, then=Value(UNDRAWN)),
        When(Q(held_until__gt=NOW) | is_in_probe, then=Value(HELD)),
        default="status",
    )
    unsettled = Turn.objects.own().filter(session=Parameter("session", BigIntegerField()), settled_at=None)
    return unsettled.values_list("round", "seat", "id", state, "step_number", "group")


def unsettled_turns(session: Session, now: datetime) -> list[Unsettled]:
    turns = sorted(map(Unsettled._make, _unsettled().rows(session=session.id, now=now)))
    if holds.applies(session):
        return turns
    return [turn._replace(state=Status.ANSWERED) if turn.state == UNDRAWN else turn for turn in turns]


def to_be_timed(session: Session, unsettled: Sequence[Unsettled]) -> list[int]:
    """Return the machines' answers whose time matters now. In lockstep that is once the whole step has closed."""
    if session.settings.pacing == "lockstep" and any(turn.state in (Status.OPEN, OVERDUE) for turn in unsettled):
        return []
    return [turn.id for turn in unsettled if turn.state == UNDRAWN]


def ready_turns(session: Session, unsettled: Sequence[Unsettled]) -> list[int]:
    """Return the turns that can be settled. In lockstep they wait for the round, and in flow for what they hear."""
    busy, closed = _busy(unsettled), [turn for turn in unsettled if not turn.is_busy]
    if session.settings.pacing == "lockstep":
        return [turn.id for turn in closed if not busy[turn.round]]
    if game_of(session).has_steps:  # Whoever sits out waits for the round, or they would race through the game.
        done = [turns for turns in _moving_together(session, unsettled) if not any(turn.is_busy for turn in turns)]
        return [turn.id for turns in done for turn in turns if turn.group or not busy[turn.round]]
    if not any(busy.values()):
        return [turn.id for turn in closed]
    plans = _plans(session, closed)
    return [turn.id for turn in closed if busy[turn.round].isdisjoint(plans[turn.round].heard[turn.seat_id])]


def confirmed(session: Session, unsettled: Sequence[Unsettled], ready: Sequence[Turn], seats: Seats) -> list[Turn]:
    """Leave out each turn whose own answer has made it hear someone who is still busy, and the rest of its group."""
    busy, hears = _busy(unsettled), game_of(session).hears
    waiting = {
        (turn.round, turn.group or -turn.seat_id)
        for turn in ready
        if busy[turn.round] and not busy[turn.round].isdisjoint(hears(turn, seats))
    }
    return [turn for turn in ready if (turn.round, turn.group or -turn.seat_id) not in waiting]


def _busy(unsettled: Sequence[Unsettled]) -> dict[int, set[int]]:
    busy = defaultdict(set)
    for turn in unsettled:
        if turn.is_busy:
            busy[turn.round].add(turn.seat_id)
    return busy


def can_open(session: Session, unsettled: Sequence[Unsettled]) -> list[int]:
    """Return the waiting turns that nothing holds up any more."""
    earliest = {turn.seat_id: turn for turn in reversed(unsettled)}
    if game_of(session).has_steps:
        return [turn.id for turns in _moving_together(session, unsettled) for turn in _next_step(turns, earliest)]
    waiting = [turn for turn in earliest.values() if turn.state == Status.WAITING]
    if len({turn.round for turn in earliest.values()}) == 1:  # Nobody is in an earlier round.
        return [turn.id for turn in waiting]
    plans = _plans(session, waiting)

    def is_ahead(turn: Unsettled) -> bool:
        """A newcomer waits for the round before from those that it hears."""
        heard = plans[turn.round].heard[turn.seat_id] if turn.seat_id in plans[turn.round].newcomers else ()
        return any(other in earliest and earliest[other].round < turn.round for other in heard)

    return [turn.id for turn in waiting if not is_ahead(turn)]


def _moving_together(session: Session, unsettled: Sequence[Unsettled]) -> Iterable[list[Unsettled]]:
    """Split the turns of a game with steps: by round in lockstep, and by group too in flow."""
    together, is_flow = defaultdict(list), session.settings.pacing == "flow"
    for turn in unsettled:
        together[turn.round, is_flow and (turn.group or -turn.seat_id)].append(turn)
    return together.values()


def _next_step(turns: Sequence[Unsettled], earliest: Mapping[int, Unsettled]) -> list[Unsettled]:
    """A step opens once the one before it has closed, holds included, and nobody is still in an earlier round."""
    busy = [turn for turn in turns if turn.is_busy]
    if any(turn.state != Status.WAITING or earliest[turn.seat_id].round < turn.round for turn in busy):
        return []
    first = min((turn.step_number for turn in busy), default=0)
    return [turn for turn in busy if turn.step_number == first]


class Plan(NamedTuple):
    heard: dict[int, tuple[int, ...]]
    newcomers: set[int]


def _plans(session: Session, turns: Sequence[Unsettled]) -> dict[int, Plan]:
    numbers = {turn.round for turn in turns}
    rounds = session.rounds.filter(number__in=numbers).values_list("number", "opened_at") if numbers else ()
    return {number: _plan(session, number, opened_at) for number, opened_at in rounds}


@lru_cache(maxsize=256)
def _plan(session: Session, number: int, opened_at: datetime | None) -> Plan:
    """`opened_at` tells the round from an earlier plan of it that was rolled back."""
    game, seats = game_of(session), SeatIndex(session.seats.in_bulk())
    return Plan(
        {turn.seat_id: tuple(game.hears(turn, seats)) for turn in session.turns.filter(round=number)},
        {seat.id for seat in seats.values() if seat.first_round == number},
    )
