"""How long an answer is held back, so that its timing does not say whether a person or a machine gave it.

A machine takes a time drawn from people's recent ones. It is drawn only once people have shown how long they take,
so the first round rests on no guess. Only times of the same step and role count. In flow a person's answer is also
held for as long as a model lately took.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from math import exp, log, sqrt
from statistics import NormalDist, fmean
from typing import NamedTuple

from django.db.models import Case, DateTimeField, F, Q, QuerySet, When
from django.db.models.functions import Least

from sessions.game import game_of
from sessions.models import Seat, Session, Turn
from sessions.stand_ins import STAND_IN

Status = Turn.Status

RECENT_TIMES, WANTED_PEOPLE = 96, 24
# The variances of log times between and within people. They weigh as much as two observations.
TYPICAL_BETWEEN, TYPICAL_WITHIN, TYPICAL_WEIGHT = 0.3**2, 0.5**2, 2
TYPICAL_SHARE = 0.2  # of the advised time: the median for a step and role that no person has played
LATEST_SHARES = (0.7, 0.97)  # of a step's time: the range in which an answer comes that would have been later
FEWEST_FOR_MISSES = 6  # among fewer people, one missed turn would keep most machines to the deadline
FAR_TOO_LATE = timedelta(seconds=10)  # for an answer, unless the system clock stepped forward before it
QUICKEST_SECONDS = 0.2  # No person can react faster. If nobody took this long, there are only scripts to imitate.
# The machines' answers that have yet to get their time. Where holding applies, they are held until they do.
_OF_MACHINES = (Q(status=Status.ANSWERED) | STAND_IN) & Q(repeat=0) & ~Q(seat__kind=Seat.Kind.HUMAN)
UNTIMED = _OF_MACHINES & Q(held_until=None, deadline__isnull=False)


def applies(session: Session) -> bool:
    settings = session.settings
    has_machines = session.is_rehearsal or settings.replace_dropouts
    for phase in session.phases:
        has_machines |= phase.settings.seats > phase.settings.humans or bool(getattr(phase.settings, "added_roles", ()))
    return session.is_attended and settings.identity != "truth" and has_machines


@dataclass(frozen=True, order=True)
class Time:
    """A person's turn. If it is still open, it takes at least this long."""

    seconds: float
    is_open: bool
    seat_id: int


_COLUMNS = ("seat", "round", "status", "opened_at", "answered_at", "deadline", "paused_for")


class _Timing(NamedTuple):
    seat_id: int
    round: int
    status: str
    start: datetime
    end: datetime | None
    deadline: datetime
    paused_for: timedelta

    def taken(self, now: datetime) -> timedelta:
        """Return the time that the turn took, without any pause that it lasted through."""
        return min(self.end or now, self.deadline) - self.start - self.paused_for

    @property
    def is_sound(self) -> bool:
        """Whether the time is known. A step of the system clock can put an answer where none can have come."""
        return not self.end or self.start + self.paused_for <= self.end <= self.deadline + FAR_TOO_LATE


def draw(session: Session, turn_ids: Collection[int], now: datetime) -> bool:
    """Give these answers their times, as far as people's are known. True if any got one."""
    turns = Turn.objects.filter(id__in=turn_ids).select_related("seat")
    paces: dict[tuple[int, str, str], Pace] = {}
    drawn: dict[int, Least | F] = {}
    for turn in turns.only("round", "step", "step_number", "role", "deadline", "seat"):
        if (key := (turn.round, turn.step, turn.role)) not in paces:
            paces[key] = Pace(_recent_times(session, turn, now))
        # From the stored times, which may move meanwhile if the system clock steps.
        if (seconds := paces[key].seconds(session, turn)) is not None:
            if turn.step:  # Whoever waits for this step sees when it ends, and no person answers at the very deadline.
                share = session.random("latest", *turn.topic, turn.seat.position).uniform(*LATEST_SHARES)
                seconds = min(seconds, share * _length(session, turn))
            begun = F("opened_at") + session.pause_of(turn) + F("paused_for")
            drawn[turn.id] = Least(begun + _span(seconds), "deadline")
        elif turn.deadline and turn.deadline <= now:
            drawn[turn.id] = F("deadline")
    times = Case(*(When(id=turn_id, then=time) for turn_id, time in drawn.items()), output_field=DateTimeField())
    Turn.objects.filter(id__in=drawn, held_until=None).update(held_until=times)
    return bool(drawn)


def follow_extension(turns: QuerySet[Turn], more: timedelta) -> None:
    """Make failed turns wait for the deadline that is about to be set, and redraw the times that the old one cut."""
    turns.filter(_OF_MACHINES, held_until=F("deadline")).update(held_until=None)
    turns.filter(status=Status.FAILED, text="").update(held_until=F("deadline") + more)


def of_person(session: Session, turn: Turn) -> datetime | None:
    """Return until when to hold a person's answer. In flow, one that came sooner than a model can would stand out."""
    if session.settings.pacing != "flow" or not applies(session) or turn.seat.kind != Seat.Kind.HUMAN:
        return None
    machines = session.turns.filter(_like(turn, 3), status=Status.ANSWERED)
    recent = machines.exclude(seat__kind=Seat.Kind.HUMAN).order_by("-round", "id")[:RECENT_TIMES]
    timings = [
        _Timing(seat, number, status, _begun(session, turn, number, start), end, deadline, paused)
        for seat, number, status, start, end, deadline, paused in recent.values_list(*_COLUMNS)
        if start and end and deadline and not paused  # Nothing says how much of a pause a model's time includes.
    ]
    times = [timing.taken(timing.end) for timing in _telling(session, timings, turn) if timing.end]
    if not (times and turn.opened_at and turn.deadline):
        return None
    time = session.random("waiting", *turn.topic, turn.seat.position).choice(times)
    return min(turn.opened_at + turn.paused_for + time, turn.deadline) if time >= _span(QUICKEST_SECONDS) else None


class Pace:
    """A model of how long further people would take, fitted to these times."""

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
        """Draw a time, or None while it depends on someone who is still typing. Some seats are always slower."""
        group, seat = session.random("pace"), session.random("pace", turn.seat.position)
        own = session.random("typing", *turn.topic, turn.seat.position)
        rank = sqrt(self.between) * seat.gauss() + sqrt(self.within) * own.gauss()
        if turn.step and not self.times:  # With nobody to imitate, an answer at once would mark a role of agents.
            return TYPICAL_SHARE * min(session.settings.advised_seconds, _length(session, turn)) * exp(rank)
        seconds = self._quantile(NormalDist(0, sqrt(self.between + self.within)).cdf(rank))
        if not seconds:
            return seconds
        if self.times[-1].seconds < QUICKEST_SECONDS:
            return 0
        # Few times spread less than all people's do, so each machine gets more spread. Their centre is uncertain too,
        # which moves all machines alike: a lone person must be the last of a round as often as anyone.
        of_people = sqrt(self.between / self.people) * (seat.gauss() + group.gauss())
        of_turns = sqrt(self.within / self.turns) * (own.gauss() + session.random("typing", *turn.topic).gauss())
        return seconds * exp(of_people + of_turns)

    def _quantile(self, share: float) -> float | None:
        """Use the Kaplan-Meier estimate, since leaving out open turns would leave out the slow."""
        typing = 1.0
        for index, time in enumerate(self.times):
            if not time.is_open:
                typing *= 1 - 1 / (len(self.times) - index)
                if 1 - typing >= share:
                    return time.seconds
        return None if self.times else 0


def _like(turn: Turn, rounds_back: int) -> Q:
    return Q(step=turn.step, role=turn.role, round__range=(turn.round - rounds_back, turn.round))


def _length(session: Session, turn: Turn) -> float:
    return game_of(session).seconds_for(session.at(turn.round).settings, turn.step, turn.role)


def _recent_times(session: Session, turn: Turn, now: datetime) -> list[Time]:
    """Return people's times for turns like this one. A session with few people borrows from the condition's others."""
    people = Seat.objects.filter(kind=Seat.Kind.HUMAN, left_at=None).values_list("id", flat=True)
    own = list(people.filter(session=session))
    others = people.filter(session__condition=session.condition_id, session__purpose=Session.Purpose.LIVE)
    seats = [*own, *others.exclude(session=session).order_by("-id")[: max(WANTED_PEOPLE - len(own), 0)]]
    closed = [Status.ANSWERED, *([Status.MISSED] if len(seats) >= FEWEST_FOR_MISSES else [])]
    turns = Turn.objects.filter(Q(status__in=closed) | Q(status=Status.OPEN, session=session), seat__in=seats)
    recent = turns.filter(_like(turn, RECENT_TIMES)).order_by("-round", "id")
    rows = recent.values_list(*_COLUMNS)[: max(RECENT_TIMES, len(own) * 2)]
    timings = [timing for timing in map(_Timing._make, rows) if timing.start and timing.deadline]
    return [
        Time(max(timing.taken(now).total_seconds(), 0.01), timing.status == Status.OPEN, timing.seat_id)
        for timing in _telling(session, timings, turn, own)
    ]


def _telling(session: Session, timings: Sequence[_Timing], turn: Turn, own: Collection[int] = ()) -> list[_Timing]:
    """Return the timings to imitate in that turn. A step of the system clock spoils a turn's time.

    A pause, an outage or an extension makes it unusual, so it counts for its own round, or where there is no other.
    """
    length, number = _span(_length(session, turn)), turn.round
    sound = [timing for timing in timings if timing.is_sound]
    usual = [
        timing
        for timing in sound
        if timing.deadline == timing.start + length or (timing.round == number and (not own or timing.seat_id in own))
    ]
    return usual or sound


def _begun(session: Session, turn: Turn, number: int, opened_at: datetime) -> datetime:
    """Return when a person's turn would have begun. A machine's opens before the pause for private questions."""
    return opened_at if turn.step_number else opened_at + session.pause_before(number)


def _span(seconds: float) -> timedelta:
    return timedelta(seconds=seconds)
