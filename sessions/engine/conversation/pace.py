"""Seeded draws that make an agent keep a person's pace in a conversation. Nothing here reads the database.

A player waits, types and sends. The chance of starting to type in the next moment (the hazard) depends on the player's
state: how long ago they last wrote, and how long ago somebody else did. The hazards come from `Parameters`, corrected
by the people of earlier conversations, and by how lively the people of this one are. Times are seconds since the
conversation opened.
"""

import json
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from math import exp, inf, log, sqrt
from pathlib import Path
from random import Random
from statistics import NormalDist, fmean, median
from typing import NamedTuple

# The states' lower edges, in seconds: since the opening for a player who has not written, else since their last
# message, and since the latest message of another that they have not answered.
OPENING_EDGES, OWN_EDGES, OTHER_EDGES = (0, 4, 10, 20, 40, 80), (0, 1, 3, 6, 12, 25, 50), (0, 3, 8, 20)
STATE_WEIGHT, LENGTH_WEIGHT, SPEED_WEIGHT = 4, 12, 12  # The parameters count as this many observed messages.
SENDING_SECONDS, USUAL_KEYS, TYPING_SPREAD = 0.5, 20, 0.5
READING_SECONDS, LATENCY_MARGIN = 2, 1.5
QUICK_SHARE = 0.9  # Nobody sees when a person starts to type. The quickest tenth of gaps show the typing speed.
SLOWEST, FASTEST = 2, 10  # keys a second
AFTER_PASS = 4  # An agent that has passed is asked again this many times as soon as a person would write.
MOST_OVERSHOOT = 3  # An agent is asked for no less than a third of what people write.
MODEL_SCATTER = 0.35  # the share of the variance of lengths that is left to the model, which never counts exactly
CATCH_UP_MESSAGES, CATCH_UP_POWER = 3, 1.5  # how late and how hard an agent's count is steered
NEEDED_SHARES = (0.3, 1)  # of a lull: the range in which a seat that the others wait for is asked at the latest

State = tuple[int, int]


@dataclass(frozen=True)
class Parameters:
    """How people chat, as `benchmarks.pace_fit` estimates it. A state's hazard is the product of its two parts."""

    own_hazards: Sequence[float]
    other_factors: Sequence[float]
    group_variance: float  # of the factor by which a group is livelier than the average
    seat_variance: float  # of the factor by which a player is livelier than their group
    keys_per_second: float
    lengths: Sequence[float]  # in keys, at evenly spaced quantiles
    # What is added to a length's normal score: for a player's first message, for a later one, and per log seat factor.
    length_shifts: Sequence[float]
    length_correlation: float  # between two messages of one player


FITTED = Parameters(**json.loads(Path(__file__).with_name("pace_parameters.json").read_text())["parameters"])


class Sent(NamedTuple):
    """A message, or a decision, which has no keys."""

    seconds: float
    keys: float


@dataclass(frozen=True)
class Record:
    """What one player sent in one conversation, when the others wrote, and until when the player could write."""

    own: Sequence[Sent]
    others: Sequence[float]
    until: float

    def speeds(self) -> list[float]:
        """Return the keys a second that each message needed, had its author typed ever since their previous one."""
        pairs = pairwise([Sent(0, 0), *self.own])
        return [sent.keys / max(sent.seconds - last.seconds, 1) for last, sent in pairs if sent.keys]


@dataclass
class Tally:
    """How often people started to type in each state, and how many seconds they spent in it."""

    starts: Counter[State] = field(default_factory=Counter)
    seconds: dict[State, float] = field(default_factory=dict)

    def add(self, record: Record, speed: float) -> "Tally":
        last: float | None = None
        for sent in record.own:
            start = max(sent.seconds - typing_seconds(sent.keys, speed), last or 0)
            self.starts[self._wait(last, record.others, start)] += 1
            last = sent.seconds
        # A message that was begun in the last seconds has not been seen.
        self._wait(last, record.others, record.until - typing_seconds(USUAL_KEYS, speed))
        return self

    def _wait(self, last: float | None, others: Sequence[float], until: float) -> State:
        for state, start, end in _states(last, others, last or 0):
            self.seconds[state] = self.seconds.get(state, 0) + max(min(end, until) - start, 0)
            if end > until:
                break
        return state

    def expected(self, hazard: Callable[[State], float]) -> float:
        return sum(hazard(state) * seconds for state, seconds in self.seconds.items())


@dataclass(frozen=True)
class Habits:
    """What the people of earlier conversations did."""

    tally: Tally = field(default_factory=Tally)
    lengths: Sequence[float] = ()
    speeds: Sequence[float] = ()

    @classmethod
    def of(cls, records: Sequence[Record], parameters: Parameters = FITTED) -> "Habits":
        speeds, tally = [speed for record in records for speed in record.speeds()], Tally()
        speed = _speed(speeds, parameters)
        for record in records:
            tally.add(record, speed)
        return cls(tally, [sent.keys for record in records for sent in record.own if sent.keys], speeds)


@dataclass(frozen=True)
class Replies:
    """How agents have lately answered when they were asked."""

    spoken: int = 0
    passed: int = 0
    latencies: Sequence[float] = ()
    written: int = 0  # characters in all, in the messages for which a length was asked
    asked: int = 0  # and the sum of those lengths


@dataclass(frozen=True)
class Pace:
    """One agent's pace, as its conversation stands."""

    seat_random: Callable[..., Random]  # The same topic gives the same draws through the session.
    topic: tuple[object, ...]  # names the conversation
    own: Sequence[Sent] = ()
    others: Sequence[float] = ()
    passes: Sequence[float] = ()
    people: Sequence[Record] = ()  # in this conversation
    habits: Habits = field(default_factory=Habits)
    replies: Replies = Replies()
    keys_per_character: float = 1
    longest_wait: float = inf  # for a seat without which the others cannot go on
    asks_length: bool = True
    parameters: Parameters = FITTED

    def next_ask(self) -> float:
        """Return when the agent starts to type. Each message or pass gives a new draw, as a hazard has no memory."""
        last = self.own[-1].seconds if self.own else None
        begin = latest = max([last or 0, *self.others[-1:], *self.passes[-1:]])
        if last is not None:
            # A model that is slower than the typing sent its last message late, and makes that up from the next wait.
            late = max(median(self.replies.latencies or [0]) - typing_seconds(self.own[-1].keys, self._speed), 0)
            begin, last = (last - late if latest == last else latest), last - late
        random = self._random("wait", len(self.others))
        limit = latest + self.longest_wait * random.uniform(*NEEDED_SHARES)
        left = random.expovariate(self._liveliness())
        for state, start, end in _states(last, self.others, begin):
            if (at := start + left / self._hazard(state)) <= end:
                break
            left -= (end - start) * self._hazard(state)
        return min(max(at, latest), limit)

    def length(self) -> int | None:
        """Return how many characters to ask for: fewer than people write, if the model writes more than it is asked."""
        if not self.asks_length:
            return None
        shared = self.parameters.length_correlation
        rank = sqrt(shared) * self.seat_random("length").gauss()
        rank += sqrt(1 - shared - MODEL_SCATTER) * self._random("length").gauss()
        first, later, lively = self.parameters.length_shifts
        share = NormalDist().cdf(rank + (later if self.own else first) + lively * log(self._seat_factor))
        seen = [*self.habits.lengths, *(sent.keys for record in self.people for sent in record.own if sent.keys)]
        keys = _blend(_quantile(self.parameters.lengths, share), LENGTH_WEIGHT, seen, share)
        overshoot = (self.replies.written + 2 * USUAL_KEYS) / (self.replies.asked + 2 * USUAL_KEYS)
        return max(round(keys / self.keys_per_character / min(max(overshoot, 1), MOST_OVERSHOOT)), 1)

    def release_at(self, asked: float, text: str) -> float:
        """Return when a person who began at `asked` would have typed the text. A decision alone has no text."""
        noise = self.seat_random("typing", *self.topic, len(self.own)).lognormvariate(0, TYPING_SPREAD)
        return asked + typing_seconds(len(text) * self.keys_per_character, self._speed) * noise

    def _random(self, *topic: object) -> Random:
        return self.seat_random(*topic, *self.topic, len(self.own), len(self.passes))

    @cached_property
    def _speed(self) -> float:
        speeds = [*self.habits.speeds, *(speed for record in self.people for speed in record.speeds())]
        return _speed(speeds, self.parameters)

    def _fitted(self, state: State) -> float:
        return self.parameters.own_hazards[state[0]] * self.parameters.other_factors[state[1]]

    @cached_property
    def _study_level(self) -> float:
        tally, weight = self.habits.tally, 1 / self.parameters.group_variance
        return (weight + tally.starts.total()) / (weight + tally.expected(self._fitted))

    def _hazard(self, state: State) -> float:
        """Return the posterior mean of the state's hazard, under a gamma prior at the study's level."""
        tally, prior = self.habits.tally, self._fitted(state) * self._study_level
        return (STATE_WEIGHT + tally.starts[state]) / (STATE_WEIGHT / prior + tally.seconds.get(state, 0))

    def _liveliness(self) -> float:
        """Return the factor on all hazards: the group's so far, times the seat's own, made up for the passes."""
        variance = self.parameters.seat_variance
        starts = expected = 1 / self.parameters.group_variance
        for record in self.people:
            usual = Tally().add(record, self._speed).expected(self._hazard)
            weight = 1 / (1 + usual * variance)  # One talkative person says little about the next.
            starts, expected = starts + weight * len(record.own), expected + weight * usual
        has_passed = bool(self.passes) and self.passes[-1] >= (self.own[-1].seconds if self.own else 0)
        made_up = 1 + self.replies.passed / (self.replies.spoken + 1) / AFTER_PASS  # for the waits after passes
        level = starts / expected * self._seat_factor * (AFTER_PASS if has_passed else min(made_up, AFTER_PASS))
        return level * self._catch_up()

    def _catch_up(self) -> float:
        """Return a factor that steers the agent's count towards its due, as it learns the group's level only late."""
        if not self.people:
            return 1
        due = self._seat_factor * fmean(len(record.own) for record in self.people)
        return ((due + CATCH_UP_MESSAGES) / (len(self.own) + CATCH_UP_MESSAGES)) ** CATCH_UP_POWER

    @cached_property
    def _seat_factor(self) -> float:
        return self.seat_random("liveliness").lognormvariate(0, sqrt(log(1 + self.parameters.seat_variance)))


def lead_for(latency: float) -> float:
    """Return how long before sending an agent last reads the talk, so that a new reply would still be in time.

    People often send just after somebody else. An agent that always thought again at that moment would stand out.
    """
    return READING_SECONDS + LATENCY_MARGIN * max(latency, 0)


def typing_seconds(keys: float, speed: float) -> float:
    return SENDING_SECONDS + keys / speed


def _states(last: float | None, others: Sequence[float], start: float) -> Iterator[tuple[State, float, float]]:
    """Yield the states from `start` on, each with its start and end, of a player who last wrote at `last`."""
    origin, edges, offset = (0.0, OPENING_EDGES, 0) if last is None else (last, OWN_EDGES, len(OPENING_EDGES))
    own_cuts = [*(origin + edge for edge in edges), inf]
    while start < inf:
        own, heard = bisect_right(own_cuts, start), bisect_right(others, start)
        end, other = min(own_cuts[own], others[heard] if heard < len(others) else inf), 0
        if heard and others[heard - 1] >= origin:
            cuts = [*(others[heard - 1] + edge for edge in OTHER_EDGES), inf]
            other = bisect_right(cuts, start)
            end = min(end, cuts[other])
        yield (offset + own - 1, other), start, end
        start = end


def _speed(speeds: Sequence[float], parameters: Parameters) -> float:
    seen = speeds if len(speeds) >= SPEED_WEIGHT else ()  # Fewer have no quickest tenth.
    return min(max(_blend(parameters.keys_per_second, SPEED_WEIGHT, seen, QUICK_SHARE), SLOWEST), FASTEST)


def _blend(prior: float, weight: float, seen: Sequence[float], share: float) -> float:
    """Move from the prior towards that quantile of the values seen, as they become more than its weight."""
    if not seen:
        return prior
    return exp((weight * log(prior) + len(seen) * log(_quantile(sorted(seen), share))) / (weight + len(seen)))


def _quantile(ordered: Sequence[float], share: float) -> float:
    return ordered[min(int(share * len(ordered)), len(ordered) - 1)]
