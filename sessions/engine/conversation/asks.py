"""An ask is one chance to speak for an agent or a scripted seat: what it is told, and how its reply is stored.

An ask is a repeat of the seat's own turn. It waits, opens, and is answered. It is then held while the seat types, and
released as a message. It can also end as passed, failed or cancelled. Until it ends, its `seconds` and `held_until`
say when its next event is due.
"""

from django.db.models import QuerySet
from django.utils import timezone

from sessions.engine import game_values
from sessions.engine.conversation import timing
from sessions.game import Move, View, game_of
from sessions.models import Session, Turn
from studies.talk_settings import TalkSettings

Status = Turn.Status

LAST_SECONDS, LAST_SHARE = 30, 1 / 3  # The shorter of the two is the end in which a seat is told to decide.


def settings_of(session: Session, turn: Turn) -> TalkSettings:
    settings = session.at(turn.round).settings
    assert isinstance(settings, TalkSettings)
    return settings


def last_seconds(length: float) -> float:
    return min(LAST_SECONDS, LAST_SHARE * length)


def time_of(repeat: Turn) -> float:
    """Return the time of a repeat's view: when a machine was asked, or else when a person sent the message."""
    return (repeat.seconds if repeat.asked is None else repeat.asked) or 0


def view_of(session: Session, ask: Turn, own: Turn) -> View:
    """Return what an ask adds to its seat's view. Later events change none of it, so the prompt can be rebuilt."""
    settings, length, asked = settings_of(session, ask), timing.length(session, ask), time_of(ask)
    has_decided = own.answered_at is not None and (own.seconds or 0) < asked
    written = len(ask.messages.where(step=ask.step, seat=ask.seat_id))
    is_last = ask.repeat >= settings.max_calls or written >= settings.max_messages
    is_due = is_last or length - asked <= last_seconds(length)
    return {
        "seconds_left": max(round(length - asked), 0),
        "length": ask.asked_length,
        "has_decided": has_decided,
        "must_decide": is_due and not has_decided and game_of(session).decides(settings, ask.role),
    }


def record(ask: Turn, move: Move) -> bool:
    """Store the reply to an open ask. It gets its time when the conversation next moves on."""
    values = dict(game_values.check_move(game_of(ask.session), move).values)
    if not (move.text or values):
        return end(ask, Status.PASSED)
    reply = {"text": move.text, "values": values, "answered_at": timezone.now()}
    return bool(_if_open(ask).update(status=Status.ANSWERED, seconds=None, held_until=None, **reply))


def end(ask: Turn, status: Turn.Status) -> bool:
    """End an open ask in silence. To the others, one that failed looks like one that passed."""
    return bool(_if_open(ask).update(status=status, settled_at=timezone.now(), held_until=None))


def _if_open(ask: Turn) -> QuerySet[Turn]:
    return Turn.objects.filter(id=ask.id, status=Status.OPEN)
