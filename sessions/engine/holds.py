"""How long an answer is held back, so that its timing does not say whether a person or a machine gave it.

A machine takes a time drawn from people's recent ones. It is drawn only once people have shown how long they take,
so the first round rests on no guess. In flow a person's answer is also held for as long as a model lately took.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from math import exp, log, sqrt
from statistics import NormalDist, fmean

from django.db.models import Case, DateTimeField, F, Q, When
from django.db.models.functions import Least

from sessions.models import Seat, Session, Turn

Status = Turn.Status

RECENT_TIMES, WANTED_PEOPLE = 96, 24
# The variances of log times between and within people. They weigh as much as two observations.
TYPICAL_BETWEEN, TYPICAL_WITHIN, TYPICAL_WEIGHT = 0.3**2, 0.5**2, 2
FEWEST_FOR_MISSES = 6  # among fewer people, one missed turn would keep most machines to the deadline
FAR_TOO_LATE = timedelta(seconds=10)  # for an answer, unless the system clock stepped forward before it
QUICKEST_SECONDS = 1.0  # if nobody took this long, the people are scripts, and there is nothing to imitate
# The machines' answers that have yet to get their time. Where holding applies, they are held until they do.
UNTIMED = Q(status=Status.ANSWERED, held_until=None, deadline__isnull=False) & ~Q(seat__kind=Seat.Kind.HUMAN)


def applies(session: Session) -> bool:
    settings = session.settings
    has_machines = session.is_rehearsal or settings.replace_dropouts
    has_machines |= any(phase.settings.seats > phase.settings.humans for phase in session.phases)
    return session.is_attended and settings.identity != "truth" and has_machines


@dataclass(frozen=True, order=True)
class Time:
    """A person's turn. If it is still open, it takes at least this long."""

    seconds: float
    is_open: bool
    seat_id: int


def draw(session: Session, turn_ids: Collection[int], now: datetime) -> bool:
    """Give these answers their times, as far as people's are known. True if any got one."""
    turns = Turn.objects.filter(id__in=turn_ids).select_related("seat")
    paces: dict[int, Pace] = {}
    drawn: dict[int, Least | F] = {}
    for turn in turns.only("round", "deadline", "seat"):
        if turn.round not in paces:
            paces[turn.round] = Pace(_recent_times(session, turn.round, now))
        # From the stored times, which may move meanwhile if the system clock steps.
        if (seconds := paces[turn.round].seconds(session, turn)) is not None:
            drawn[turn.id] = Least(F("opened_at") + (session.pause_before(turn.round) + _span(seconds)), "deadline")
        elif turn.deadline and turn.deadline <= now:
            drawn[turn.id] = F("deadline")
    times = Case(*(When(id=turn_id, then=time) for turn_id, time in drawn.items()), output_field=DateTimeField())
    Turn.objects.filter(id__in=drawn, held_until=None).update(held_until=times)
    return bool(drawn)


def of_person(session: Session, turn: Turn) -> datetime | None:
    """In flow a partner sees how long an answer took, and one that came sooner than a model can would be a person's."""
    if session.settings.pacing != "flow" or not applies(session) or turn.seat.kind != Seat.Kind.HUMAN:
        return None
    machines = session.turns.filter(status=Status.ANSWERED, round__range=(turn.round - 3, turn.round))
    recent = machines.exclude(seat__kind=Seat.Kind.HUMAN).order_by("-round", "id")[:RECENT_TIMES]
    times = [
        end - _begun(session, number, start)
        for number, start, end, deadline in recent.values_list("round", "opened_at", "answered_at", "deadline")
        if start and end and _is_undisturbed(session, _begun(session, number, start), end, deadline)
    ]
    if not (times and turn.opened_at and turn.deadline):
        return None
    time = session.random("waiting", turn.round, turn.seat.position).choice(times)
    return min(turn.opened_at + time, turn.deadline) if time >= _span(QUICKEST_SECONDS) else None


class Pace:
    """What further people would take, given these times."""

    def __init__(self, times: Sequence[Time]) -> None:
        self.times = sorted(times)
        logs: dict[int, list[float]] = defaultdict(list)
        for time in times:
            if not time.is_open:
                logs[time.seat_id].append(log(time.seconds))
        people, turns = len(logs), sum(map(len, logs.values()))
        means = {seat: fmean(each) for seat, each in logs.items()}
        squares = sum((value - means[seat]) ** 2 for seat, each in logs.items() for value in each)
        self.within = (squares + TYPICAL_WEIGHT * TYPICAL_WITHIN) / (turns - people + TYPICAL_WEIGHT)
        centre, others = fmean(means.values() or [0]), max(people - 1, 0)
        squares = sum((mean - centre) ** 2 for mean in means.values()) - self.within * others * people / max(turns, 1)
        self.between = (max(squares, 0) + TYPICAL_WEIGHT * TYPICAL_BETWEEN) / (others + TYPICAL_WEIGHT)
        self.people, self.turns = len({time.seat_id for time in times}), len(times)

    def seconds(self, session: Session, turn: Turn) -> float | None:
        """None while it depends on someone who is still typing. As among people, some seats are always slower."""
        group, seat = session.random("pace"), session.random("pace", turn.seat.position)
        own = session.random("typing", turn.round, turn.seat.position)
        rank = sqrt(self.between) * seat.gauss() + sqrt(self.within) * own.gauss()
        seconds = self._quantile(NormalDist(0, sqrt(self.between + self.within)).cdf(rank))
        if not seconds:
            return seconds
        if self.times[-1].seconds < QUICKEST_SECONDS:
            return 0
        # Few times spread less than all people's do, so each machine gets more spread. Their centre is uncertain too,
        # which moves all machines alike: a lone person must be the last of a round as often as anyone.
        of_people = sqrt(self.between / self.people) * (seat.gauss() + group.gauss())
        of_turns = sqrt(self.within / self.turns) * (own.gauss() + session.random("typing", turn.round).gauss())
        return seconds * exp(of_people + of_turns)

    def _quantile(self, share: float) -> float | None:
        """By Kaplan and Meier's estimate, since leaving out open turns would leave out the slow."""
        typing = 1.0
        for index, time in enumerate(self.times):
            if not time.is_open:
                typing *= 1 - 1 / (len(self.times) - index)
                if 1 - typing >= share:
                    return time.seconds
        return None if self.times else 0


def _recent_times(session: Session, number: int, now: datetime) -> list[Time]:
    """Up to that round. Where the session has few people, the latest of the condition's other sessions join them."""
    people = Seat.objects.filter(kind=Seat.Kind.HUMAN, left_at=None).values_list("id", flat=True)
    own = list(people.filter(session=session))
    others = people.filter(session__condition=session.condition_id, session__purpose=Session.Purpose.LIVE)
    seats = [*own, *others.exclude(session=session).order_by("-id")[: max(WANTED_PEOPLE - len(own), 0)]]
    closed = [Status.ANSWERED, *([Status.MISSED] if len(seats) >= FEWEST_FOR_MISSES else [])]
    turns = Turn.objects.filter(Q(status__in=closed) | Q(status=Status.OPEN, session=session), seat__in=seats)
    recent = turns.filter(round__range=(number - RECENT_TIMES, number)).order_by("-round", "id")
    rows = recent.values_list("seat", "status", "opened_at", "answered_at", "deadline")[
        : max(RECENT_TIMES, len(own) * 2)
    ]
    return [
        Time(max((min(end or now, deadline) - start).total_seconds(), 0.01), status == Status.OPEN, seat)
        for seat, status, start, end, deadline in rows
        if start and deadline and _is_undisturbed(session, start, end, deadline)
    ]


def _is_undisturbed(session: Session, start: datetime, end: datetime | None, deadline: datetime | None) -> bool:
    """A pause, an outage or an extension moves the deadline, and is no typing time. Nor is a step of the clock."""
    due = start + _span(session.settings.turn_seconds)
    return deadline == due and (end or due) <= due + FAR_TOO_LATE


def _begun(session: Session, number: int, opened_at: datetime) -> datetime:
    """When a person's turn would have begun. A machine's opens before the pause for private questions."""
    return opened_at + session.pause_before(number)


def _span(seconds: float) -> timedelta:
    return timedelta(seconds=seconds)
