"""Decisions in a conversation, and its end. Everything here runs under the session's row lock."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from sessions import signals
from sessions.engine import game_values, groups
from sessions.engine.conversation import lines, timing
from sessions.game import Move, game_of
from sessions.models import Seat, Session, Turn, Turns
from sessions.models.play import TALKING
from sessions.seating.grouping import can_play
from sessions.values import Cell
from studies.bulk import update_rows

Status = Turn.Status


def decide(session: Session, own: Turn, values: Mapping[str, Cell], seconds: float) -> bool:
    """Store the seat's decision on its own turn, which stays open. False if it has decided before, or is too late."""
    if not values:
        return False
    fields = game_values.outcome(game_of(session), own, Move("", values=values))
    fields |= {"text": "", "answered_at": timezone.now(), "seconds": round(seconds, 3)}
    if not Turn.objects.talking().filter(id=own.id, answered_at=None).update(**fields):
        return False
    vars(own).update(fields)
    _tell_watchers(session)
    review(session, own.round, own.group, seconds)
    return True


def review(session: Session, number: int, group: int | None, seconds: float) -> None:
    """Close the group's conversation if the game ends it, or if leavers have left too few to go on."""
    rows = list(session.turns.own().filter(round=number, group=group).select_related("seat"))
    seats, settings = {row.seat_id: row.seat for row in rows}, session.at(number).settings
    by_group = groups.by_group(rows, seats)
    if not (talking := Turns(row for row in by_group.get((number, group), ()) if row.is_talking)):
        return
    lines.attach(session, seats, talking)
    for turn in talking:
        groups.show_closed_steps(turn, by_group)
    has_leavers = any(seat.left_at for seat in seats.values())
    if (has_leavers and _are_too_few(session, talking)) or game_of(session).ends(settings, talking):
        close(session, number, group, seconds)


def review_after_leaving(session: Session, now: datetime) -> None:
    """Review the open conversations of the groups that have lost someone, so that nobody waits there in vain."""
    left = set(session.turns.own().filter(seat__left_at__isnull=False).values_list("round", "group"))
    for key, turn in {(turn.round, turn.group): turn for turn in session.turns.talking()}.items():
        if key in left:
            review(session, *key, timing.elapsed(session, turn, now) if turn.deadline else 0)


def _are_too_few(session: Session, talking: Sequence[Turn]) -> bool:
    game, settings = game_of(session), session.at(talking[0].round).settings
    step = game.step_of(settings, talking[0])
    roles = {role: seats for role, seats in game.roles(settings).items() if step.includes(role)}
    # A hidden mediator counts as a seat, since a conversation that closed in spite of it would give it away.
    known = {role for role in settings.added_roles if game.speaks_at_once(settings, role)}
    held = [turn.role for turn in talking if turn.role not in known]
    return not can_play(held, roles or {"": settings.seats})


def close(session: Session, number: int, group: int | None, seconds: float) -> None:
    """Close all the own turns of a group's conversation at once. The clock then moves the session on."""
    of_group = session.turns.filter(round=number, group=group)
    if not (talking := list(of_group.talking().select_related("seat"))):
        return
    cancel_unreleased(of_group, timezone.now())
    wrote = set(of_group.messages().filter(step=talking[0].step).values_list("seat", flat=True))
    for turn in talking:
        if turn.answered_at:
            turn.status = Status.ANSWERED
        elif turn.seat_id not in wrote and _never_came(session, turn, seconds):
            turn.status, turn.seconds = Status.MISSED, 0
        else:
            turn.status, turn.seconds = Status.PASSED, round(seconds, 3)
        # The time is the same for every kind of seat, and no further hold is drawn.
        turn.held_until = min(timing.time_at(turn, seconds), timezone.now()) if turn.deadline else None
    update_rows(talking, ["status", "seconds", "held_until"])
    _tell_watchers(session)


def _never_came(session: Session, turn: Turn, seconds: float) -> bool:
    """Whether a person's page was gone from the opening to the deadline. One that ends early proves nothing."""
    if turn.seat.kind != Seat.Kind.HUMAN or not turn.opened_at or seconds < timing.length(session, turn):
        return False
    return timing.last_present(session, turn.seat) <= turn.opened_at


def close_overdue(session: Session, overdue: QuerySet[Turn]) -> None:
    for turn in {(turn.round, turn.group): turn for turn in overdue.filter(TALKING)}.values():
        close(session, turn.round, turn.group, timing.length(session, turn))


def cancel_unreleased(turns: QuerySet[Turn], now: datetime) -> None:
    """End the repeats among these turns that are still under way. Nobody ever reads what they were about to say."""
    pending = turns.filter(repeat__gt=0, settled_at=None)
    pending.update(status=Status.CANCELLED, settled_at=now, text="", values={}, held_until=None, seconds=None)


def take_out(session: Session, seat: Seat, now: datetime) -> None:
    """Note on a leaver's conversations for how long they were there, which their pay follows. A decision stands."""
    cancel_unreleased(seat.turns.all(), now)
    for own in seat.turns.own().filter(status__in=Turn.UNCLOSED):
        if own.step not in [
            step.name for step in game_of(session).steps(session.at(own.round).settings) if step.repeats
        ]:
            continue
        if own.answered_at:
            own.status, own.held_until = Status.ANSWERED, own.opened_at
        else:
            until = timing.last_present(session, seat) if seat.departure == Seat.Departure.DROPPED else now
            own.seconds = round(timing.elapsed(session, own, until), 3) if own.is_talking and own.deadline else 0
        own.save(update_fields=["status", "held_until", "seconds"])


def _tell_watchers(session: Session) -> None:
    """A message's lock raises no version, so whatever else changes under it does."""
    Session.objects.filter(id=session.id).update(version=F("version") + 1)
    transaction.on_commit(lambda: signals.session_changed.send_robust(Session, session=session))
