"""Storing messages: each once, and all of a session in one order."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from django.db import transaction
from django.db.models import Count, Max, Q
from django.utils import timezone
from django.utils.translation import gettext

from language.errors import InputError
from sessions import signals
from sessions.engine import outages
from sessions.engine.conversation import closing, timing
from sessions.game import clean_text, game_of
from sessions.models import Seat, Session, Turn
from studies.locks import locking
from studies.translation import speaking

# A person may send this many messages in this many seconds.
RATE_MESSAGES, RATE_SECONDS = 30, 30
KEY = re.compile(r"[\w-]{1,40}", re.ASCII)
COPIED = ("session_id", "seat_id", "round", "step", "step_number", "role", "group", "partner_id", "told")


class Closed(InputError):
    """The conversation is over, or has not begun."""


class Paused(Closed):
    """The researcher has paused the session. The message can be sent again later."""


class TooFast(InputError):
    """The seat has reached the limit on its rate. The message can be sent again later."""


@contextmanager
def locked(session_id: int) -> Iterator[Session]:
    """Take the session's row lock and yield it freshly read, without raising its version."""
    with transaction.atomic():
        yield locking(Session.objects.all()).get(id=session_id)


def send(
    seat_id: int, number: int, step: str, text: object, key: str, seen: int, arrived_at: datetime | None = None
) -> Turn:
    """Store and release a person's message of that round and step, or raise an InputError in their language.

    A `key` that the seat has used before returns the stored message, even after the conversation has closed.
    """
    with transaction.atomic():
        session = locking(Session.objects.all()).get(id__in=Seat.objects.filter(id=seat_id).values("session"))
        now = outages.counted_now()
        with speaking(session.settings.language):
            if not KEY.fullmatch(key):
                raise InputError(gettext("The answer could not be read. Please reload the page."))
            wanted = Q(client_key=key) | Q(round=number, step=step, repeat=0)
            found = {turn.client_key: turn for turn in session.turns.filter(wanted, seat=seat_id)}
            if key in found:
                return found[key]
            own = _open_turn(session, found.get(""), now, arrived_at or now)
            text = clean_text(text, session.at(number).settings.longest_text)
            seconds = timing.elapsed(session, own, now)
            sent = Turn.objects.filter(seat=seat_id, round=number, step=step).aggregate(
                last=Max("repeat"), lately=Count("message", filter=Q(seconds__gt=seconds - RATE_SECONDS))
            )
            if sent["lately"] >= RATE_MESSAGES:
                refusal = gettext("You can send {count} messages in {seconds} seconds. Please wait a moment.")
                raise TooFast(refusal.format(count=RATE_MESSAGES, seconds=RATE_SECONDS))
        turn = repeat_of(own, sent["last"] + 1)
        turn.text, turn.client_key, turn.answered_at = text, key, arrived_at or timezone.now()
        turn.seen = min(max(seen, 0), session.last_message)
        release(session, turn, seconds)
    return turn


def _open_turn(session: Session, own: Turn | None, now: datetime, arrived_at: datetime) -> Turn:
    """A deadline refuses nothing by itself, since a conversation closes only once all that came before is stored."""
    if not (own and own.is_talking and own.opened_at) or (session.pause_of(own) and own.opened_at > now):
        raise Closed(gettext("The conversation is not open, so your message was not sent."))
    # Agents are not asked during a pause, and would stand out by their silence.
    if session.status == Session.Status.PAUSED and arrived_at >= (session.paused_at or arrived_at):
        raise Paused(gettext("The session is paused. You can send your message when it goes on."))
    return own


def repeat_of(own: Turn, repeat: int | None = None) -> Turn:
    """Return an unsaved further turn of that own turn, by default the seat's next. It shares the own turn's clock."""
    if repeat is None:
        earlier = Turn.objects.filter(seat=own.seat_id, round=own.round, step=own.step)
        repeat = earlier.aggregate(last=Max("repeat"))["last"] + 1
    shared = {name: getattr(own, name) for name in (*COPIED, "opened_at", "deadline", "paused_for")}
    return Turn(repeat=repeat, **shared)


def release(session: Session, turn: Turn, seconds: float) -> None:
    """Give a repeat the session's next number and save it, whoever wrote it. The caller has the session's row lock."""
    said = session.turns.messages().filter(round=turn.round, step=turn.step, group=turn.group)
    # An outage is counted from the last heartbeat, which sets the clock back by a moment.
    turn.seconds = max(round(seconds, 3), said.aggregate(last=Max("seconds"))["last"] or 0)
    session.last_message += 1
    session.save(update_fields=["last_message"])
    turn.message, turn.status, turn.settled_at = session.last_message, Turn.Status.ANSWERED, timezone.now()
    turn.save()
    if game_of(session).can_end_early:
        closing.review(session, turn.round, turn.group, turn.seconds)
    transaction.on_commit(lambda: signals.session_changed.send_robust(Session, session=session))
