"""When agents and scripted seats are asked to speak, and when their replies reach the group.

Each such seat has exactly one pending ask, and everything here is worked out from the stored rows. Times are seconds
on the conversation's clock, so the same rules serve real and simulated time. The caller has the session's row lock.
"""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from itertools import groupby, takewhile
from math import inf

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from sessions.engine import holds, outages
from sessions.engine.conversation import asks, closing, messages, timing
from sessions.engine.conversation.pace import Pace, lead_for
from sessions.engine.conversation.pace_times import pace_of
from sessions.game import game_of
from sessions.models import Seat, Session, Turn
from studies.prepared import Parameter

Status = Turn.Status

MOST_RECONSIDERED = 2
SOONEST = 0.01  # An ask comes this long after the event before it, so that the two have an order.
LATE_SECONDS = 0.5  # The clock may come to an event this much after its time.
AT_ONCE_SECONDS = 0.5  # A visible model waits this long after a message, so that one call covers a burst.
# While people say nothing, machines stop after this many messages in all, or this many for each if that is more.
LONGEST_RUN, RUN_OF_EACH = 6, 4
LATEST_DECISION = 0.8  # of the time that was left when the seat was asked


def due(now: datetime | Parameter) -> QuerySet[Turn]:
    """Return the own turns of machines, in conversations with a real clock, whose next event is due or unplanned."""
    is_planned = Q(status=Status.WAITING, seen=OuterRef("session__last_message"))
    in_hand = (
        Q(status=Status.OPEN)
        | (is_planned & (Q(held_until=None) | Q(held_until__gt=now)))
        | Q(status=Status.ANSWERED, held_until__gt=now)
    )
    pending = Turn.objects.filter(in_hand, session=OuterRef("session"), settled_at=None, repeat__gt=0)
    running = Turn.objects.talking().filter(session__status=Session.Status.RUNNING, deadline__gt=now)
    return running.exclude(seat__kind=Seat.Kind.HUMAN).filter(~Exists(pending.filter(seat=OuterRef("seat"))))


def move_on(session_id: int) -> bool:
    """Carry out what is due in a session that people attend. True if a conversation ended."""
    if not due(timezone.now()).filter(session=session_id).exists():
        return False
    with messages.locked(session_id) as session:
        if session.status != Session.Status.RUNNING:
            return False
        waiting, has_ended = set(due(timezone.now()).filter(session=session).values_list("round", "group")), False
        for talk in conversations(session):
            now = timing.elapsed(session, talk.first, outages.counted_now())
            if (talk.first.round, talk.first.group) in waiting and now < talk.length:
                while (ask := talk.next_event(now)) and (ask.seconds or 0) <= now + SOONEST / 10:
                    talk.carry_out(ask, now)
                has_ended |= talk.has_ended
    return has_ended


def conversations(session: Session, most: int | None = None) -> Iterator["Conversation"]:
    """Yield the open conversations in order, or only the first few."""
    talking = session.turns.talking().select_related("seat").order_by("round", "group", "seat__position")
    if most and (first := list(talking.order_by("round", "group").values_list("round", "group").distinct()[:most])):
        number, group = first[-1]
        talking = talking.filter(Q(round__lt=number) | Q(round=number, group__lte=group))
    for _, members in groupby(talking, key=lambda turn: (turn.round, turn.group)):
        yield Conversation(session, list(members))


class Conversation:
    """One group's open conversation. `members` are the own turns of those who are still in it."""

    def __init__(self, session: Session, members: list[Turn]) -> None:
        self.session, self.first, self.game = session, members[0], game_of(session)
        self.settings, self.length = asks.settings_of(session, self.first), timing.length(session, self.first)
        self.machines = {
            own.seat_id: own
            for own in members
            if own.seat.kind != Seat.Kind.HUMAN and not own.seat.is_recorded(own.round)
        }
        self.has_people = len(self.machines) < len(members)
        self.has_ended = False
        self.rows: list[Turn] = []  # all the repeats
        self.said: list[Turn] = []  # the messages among them, in order
        self._stored = session.turns.filter(round=self.first.round, step=self.first.step, group=self.first.group)

    def latest(self) -> float:
        """Return the time of the last thing that happened, which is the present where time is simulated."""
        rows = self._stored.values_list("asked", "seconds", "settled_at")
        return max(max(asked or 0, (seconds or 0) if has_ended else 0) for asked, seconds, has_ended in rows)

    def look_again(self) -> None:
        """Take note of who is still talking, after something that a recorded seat did."""
        talking = set(self._stored.talking().values_list("seat", flat=True))
        self.machines = {key: own for key, own in self.machines.items() if key in talking}
        self.has_ended = not talking

    def next_event(self, now: float) -> Turn | None:
        """Bring each machine's pending ask up to date, and return the one whose event comes first."""
        if self.has_ended:
            return None
        self.rows = list(self._stored.filter(repeat__gt=0).order_by("repeat"))
        self.said = sorted((row for row in self.rows if row.message), key=lambda row: row.message or 0)
        pending = [self._planned(own, now) for own in self.machines.values()]
        timed = [ask for ask in pending if ask.status != Status.OPEN and ask.seconds is not None]
        return min(timed, key=lambda ask: ask.seconds or 0, default=None)

    def carry_out(self, ask: Turn, now: float) -> bool:
        """Open a waiting ask, or send what a seat has typed unless it reconsiders. True if the seat is now asked."""
        own = self.machines[ask.seat_id]
        ask.paused_for = own.paused_for
        if ask.status == Status.WAITING:
            self._open(own, ask, now)
        elif self._reconsiders(own, ask, now):
            closing.cancel_unreleased(self._stored.filter(id=ask.id), timezone.now())
            self._open(own, messages.repeat_of(own, ask.repeat + 1), now, ask.asked_length)
        elif self._lead(own, ask) and (typed := self._release_time(own, ask)) > now + SOONEST:
            self._schedule(own, ask, typed)
            return False
        else:
            self._send(own, ask, now)
            return False
        return True

    def _planned(self, own: Turn, now: float) -> Turn:
        rows = self._rows_of(own)
        ask = rows[-1] if rows and not rows[-1].settled_at else messages.repeat_of(own, len(rows) + 1)
        if ask.status == Status.ANSWERED and ask.seconds is None:
            self._schedule(own, ask, max(self._release_time(own, ask) - self._lead(own, ask), now))
        elif ask.status == Status.WAITING and ask.seen != self.session.last_message:
            # Another group's message is no news, and one that comes when the ask is already due does not put it off.
            is_news = bool(self.said) and (self.said[-1].message or 0) > (ask.seen or 0)
            is_due = ask.seconds is not None and ask.seconds <= now
            at = max(self._ask_time(own, ask), now + SOONEST) if not ask.pk or (is_news and not is_due) else ask.seconds
            ask.seen = self.session.last_message
            self._schedule(own, ask, inf if at is None else at)
        return ask

    def _schedule(self, own: Turn, ask: Turn, seconds: float) -> None:
        """An ask that has no time waits until somebody writes."""
        ask.seconds = round(seconds, 3) if seconds < inf else None
        ask.held_until = timing.time_at(own, ask.seconds) if own.deadline and ask.seconds is not None else None
        ask.save(update_fields=["seen", "seconds", "held_until"] if ask.pk else None)

    def _ask_time(self, own: Turn, ask: Turn) -> float:
        if ask.repeat > self.settings.max_calls:
            return inf
        last_asked = max((row.asked for row in self._rows_of(own) if row.asked is not None), default=None)
        if not self._is_undecided(own):
            is_silenced = self._written(own) >= self.settings.max_messages or self._waits_for_people()
            return inf if is_silenced else self._wake_time(own, ask, last_asked)
        wake = inf if self._waits_for_people() else self._wake_time(own, ask, last_asked)
        return wake if self._is_near_end(last_asked or 0) else min(wake, self._last_chance(own))

    def _wake_time(self, own: Turn, ask: Turn, last_asked: float | None) -> float:
        if last_asked is None:
            return AT_ONCE_SECONDS if self._speaks_at_once(own) else self._pace(own).next_ask()
        read = max(row.seen or 0 for row in self._rows_of(own) if row.asked is not None)
        unread = [row.seconds or 0 for row in self.said if row.seat_id != own.seat_id and (row.message or 0) > read]
        # The second half of its calls is spread over the whole time, so that they are not used up early.
        half = self.settings.max_calls / 2
        spread = self.length * (ask.repeat - half) / (half + 1)
        if not self._speaks_at_once(own):  # It answers others at a person's pace in any case.
            return max(self._pace(own).next_ask(), 0 if unread else spread)
        lull = max([last_asked, *(row.seconds or 0 for row in self.said)]) + self.settings.lull_seconds
        return max(unread[0] + AT_ONCE_SECONDS if unread else lull, spread)

    def _release_time(self, own: Turn, ask: Turn) -> float:
        asked = ask.asked or 0
        if self._speaks_at_once(own):
            return asked
        # A seat that reconsiders has been typing since it was first asked.
        began = min(row.asked or 0 for row in (ask, *self._overtaken(own, ask)))
        typed = self._pace(own).release_at(began, self._text(own, ask))
        if not self._is_undecided(own):
            return typed
        # Long typing must not cost the seat its decision.
        is_last = ask.values or self._is_near_end(asked)
        return min(typed, asked + LATEST_DECISION * (self.length - asked) if is_last else self._last_chance(own))

    def _reconsiders(self, own: Turn, ask: Turn, now: float) -> bool:
        is_overtaken = bool(self.said) and (self.said[-1].message or 0) > (ask.seen or 0)
        has_calls = ask.repeat < self.settings.max_calls and len(self._overtaken(own, ask)) < MOST_RECONSIDERED
        if not (is_overtaken and has_calls) or (ask.values and self._is_near_end(now)):
            return False
        lead = self._lead(own, ask)
        return not lead or self._release_time(own, ask) - now >= lead - LATE_SECONDS

    def _lead(self, own: Turn, ask: Turn) -> float:
        """Return how long before its release a reply is last reconsidered. A decision is never too late to correct."""
        if ask.values or not ask.answered_at or self._speaks_at_once(own) or not holds.applies(self.session):
            return 0
        return lead_for(timing.elapsed(self.session, own, ask.answered_at) - (ask.asked or 0))

    def _open(self, own: Turn, ask: Turn, now: float, length: int | None = None) -> None:
        ask.asked_length = None if self._speaks_at_once(own) else length or self._pace(own).length()
        ask.status, ask.seen, ask.held_until = Status.OPEN, self.session.last_message, None
        ask.asked = ask.seconds = round(now, 3)
        ask.save()

    def _send(self, own: Turn, ask: Turn, now: float) -> None:
        """The message goes first, since a decision may end the conversation."""
        decision, ask.values, ask.text, ask.held_until = ask.values, {}, self._text(own, ask), None
        if ask.text:
            messages.release(self.session, ask, now)
        else:
            ask.status, ask.seconds, ask.settled_at = Status.PASSED, round(now, 3), timezone.now()
            ask.save()
        closing.decide(self.session, own, decision, now)
        self.has_ended = not self._stored.talking().exists()

    def _rows_of(self, own: Turn) -> list[Turn]:
        return [row for row in self.rows if row.seat_id == own.seat_id]

    def _overtaken(self, own: Turn, ask: Turn) -> list[Turn]:
        """Return the asks that were dropped just before this one, which takes their place."""
        earlier = reversed(self._rows_of(own)[: ask.repeat - 1])
        return list(takewhile(lambda row: row.status == Status.CANCELLED and row.asked is not None, earlier))

    def _written(self, own: Turn) -> int:
        return sum(row.seat_id == own.seat_id for row in self.said)

    def _text(self, own: Turn, ask: Turn) -> str:
        """A seat that has written all that it may is still asked for its decision."""
        return ask.text if self._written(own) < self.settings.max_messages else ""

    def _waits_for_people(self) -> bool:
        run = sum(1 for _ in takewhile(lambda row: row.seat_id in self.machines, reversed(self.said)))
        return self.has_people and run >= max(LONGEST_RUN, RUN_OF_EACH * len(self.machines))

    def _speaks_at_once(self, own: Turn) -> bool:
        return self.game.speaks_at_once(self.settings, own.role)

    def _is_undecided(self, own: Turn) -> bool:
        return not own.answered_at and self.game.decides(self.settings, own.role)

    def _is_near_end(self, seconds: float) -> bool:
        return self.length - seconds <= asks.last_seconds(self.length)

    def _last_chance(self, own: Turn) -> float:
        share = self.session.random("last chance", *own.topic, own.seat.position).uniform(0.6, 0.95)
        return self.length - share * asks.last_seconds(self.length)

    def _pace(self, own: Turn) -> Pace:
        """A hidden seat sits out a lull as people would. Any other is asked within `lull_seconds`."""
        pace = pace_of(self.session, own)
        if holds.applies(self.session):
            return pace
        return replace(pace, longest_wait=min(pace.longest_wait, self.settings.lull_seconds))
