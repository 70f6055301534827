"""What a researcher can do to a session while it runs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from language.errors import InputError
from sessions import engine
from sessions.engine import groups, hiding, holds, outages, rounds
from sessions.engine.conversation import closing, timing
from sessions.game import clean_text
from sessions.models import Seat, Session, Turn
from sessions.seating import games
from studies import audit
from studies.access import Right, require
from studies.models import User

Status = Session.Status
MAX_EXTENSION = 3600


@contextmanager
def _control(
    actor: User | None, session: Session, action: str, states: Sequence[Status] = Session.PLAYING, **details: object
) -> Iterator[Session]:
    require(actor, Right.RUN, session.study)
    with rounds.locked(session.id) as current:
        _require_status(current.status, states)
        yield current
        audit.record(actor, action, session.study, session=session.name, **details)


def _require_status(status: str, states: Sequence[Status]) -> None:
    if status not in states:
        raise InputError(f"That is not possible while the session is {Status(status).label.lower()}.")


@contextmanager
def _control_all(
    actor: User | None, session: Session, action: str, states: Sequence[Status], **details: object
) -> Iterator[list[Session]]:
    """Act on the games that are left of a session. The first of them is the one at hand, and must be in `states`."""
    require(actor, Right.RUN, session.study)
    with transaction.atomic():
        left = games.lock_unended(session) or [session.current]
        _require_status(left[0].shown_status, states)
        yield left
        audit.record(actor, action, session.study, session=session.name, **details)


def pause(actor: User | None, session: Session) -> None:
    """Stop the clock. Answers are still taken, but nothing is settled and no further game begins."""
    with _control_all(actor, session, "session paused", [Status.RUNNING, Status.WAITING]) as left:
        for game in left:
            game.status = Status.PAUSED if game.status == Status.RUNNING else game.status
            game.paused_at = outages.counted_now()
            game.save(update_fields=["status", "paused_at"])


def resume(actor: User | None, session: Session) -> None:
    with _control_all(actor, session, "session resumed", [Status.PAUSED]) as left:
        now = outages.counted_now()
        for game in left:
            if game.status == Status.PAUSED:
                outages.give_back(game, game.paused_at or now, now)
                game.status = Status.RUNNING
            game.paused_at, game.resumed_at, game.alert = None, now, ""
            game.save(update_fields=["status", "paused_at", "resumed_at", "alert"])
    engine.advance(left[0].id)


def extend(actor: User | None, session: Session, seconds: int) -> None:
    """Give the turns that are open now more time."""
    if not 1 <= seconds <= MAX_EXTENSION:
        raise InputError(f"A round can be extended by 1 to {MAX_EXTENSION} seconds.")
    with _control(actor, session.current, "round extended", seconds=seconds) as current:
        turns, more = groups.under_way(current), timedelta(seconds=seconds)
        holds.follow_extension(turns.filter(seen=None), more)
        turns.update(deadline=F("deadline") + more)


def remove_player(actor: User | None, seat: Seat, departure: Seat.Departure = Seat.Departure.REMOVED) -> None:
    """Take a player out of the game at hand and all later ones. They keep what they earned."""
    seat, states = games.seat_at_hand(seat), [Status.WAITING, *Session.PLAYING]
    with _control(actor, seat.session, f"player {departure}", states, seat=seat.name) as current:
        seat = current.seats.get(id=seat.id)
        if seat.left_at:
            raise InputError(f"{seat.name} has already left.")
        is_last = not current.seats.filter(left_at=None).exclude(id=seat.id).exists()
        rounds.leave(current, seat, departure, timezone.now())
        if is_last:
            rounds.end(current, Status.ABORTED, "Everyone left.", timezone.now())
        elif not rounds.end_if_deserted(current, timezone.now()):
            closing.review_after_leaving(current, outages.counted_now())
    engine.advance(seat.session_id)


def hide_text(actor: User | None, turn: Turn, is_hidden: bool = True) -> None:
    """Keep a text from the other players, people and agents, or show it again. It stays in the data, with its score."""
    states = [*Session.PLAYING, Status.FINISHED, Status.ABORTED]
    which = {"seat": turn.seat.name, "round": turn.round} | ({"message": turn.message} if turn.message else {})
    with _control(actor, turn.session, "text hidden" if is_hidden else "text shown again", states, **which) as current:
        hiding.hide(current, turn, is_hidden)


def broadcast(actor: User | None, session: Session, message: str) -> None:
    """Show a message to every player, in place of the last one. An empty message clears it."""
    message = message.strip() and clean_text(message, 1000)
    with _control_all(actor, session, "message broadcast", Session.UNENDED, length=len(message)):
        session.games.filter(ended_at=None).update(notice=message)


def announce(actor: User | None, session: Session, group: int | None, text: str) -> None:
    """Write into the open conversation of a group, or of every group, for people and agents alike."""
    text = clean_text(text, 1000)
    with _control(actor, session.current, "announcement made", group=group, length=len(text)) as current:
        talking = {(t.round, t.group): t for t in current.turns.talking() if t.group and group in (None, t.group)}
        if not talking:
            raise InputError("That group is not in a conversation now." if group else "No conversation is open now.")
        if not current.is_attended:
            raise InputError("The time of this session is simulated, so nobody can write into it.")
        now = outages.counted_now()
        for (number, each), turn in talking.items():
            seconds = round(timing.elapsed(current, turn, now), 3)
            current.announcements.create(
                round=number, group=each, after=current.last_message, seconds=seconds, text=text
            )


def abort(actor: User | None, session: Session, reason: str) -> None:
    """End all that is left of a session. One that has not started is cancelled."""
    if not reason.strip():
        raise InputError("Give a reason for ending the session.")
    with _control_all(actor, session, "session aborted", Session.UNENDED) as left:
        games.end_all(left, clean_text(reason, 300), timezone.now())
