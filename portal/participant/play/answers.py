"""Taking a person's answer or message, whether it comes up the socket or as a request."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeGuard

from django.utils import timezone
from django.utils.translation import gettext

from language.errors import InputError
from portal.participant.play.number_fields import with_plain_numbers
from portal.participant.play.state import state_of
from sessions import engine
from sessions.engine.conversation import messages
from sessions.engine.views import read_form
from sessions.models import Session, Turn
from sessions.steps import NAME
from studies.translation import speaking

MAX_ROUND = 10**6
MESSAGE_FIELDS = {"step": str, "text": str, "key": str, "seen": int}


@dataclass(frozen=True)
class Receipt:
    """What to tell the browser. With a `turn` the answer is stored, and `engine.follow_up` comes next."""

    status: int
    body: dict[str, Any]
    turn: Turn | None = None


def take_answer(seat_id: int, form: object, arrived_at: datetime | None = None) -> Receipt:
    """The first answer to an open turn stands. Any other changes nothing, and gets the current state to catch up."""
    if not _has_round(form):
        return _unreadable(seat_id)
    open_turn = Turn.objects.own().filter(seat=seat_id, round=form["round"], status=Turn.Status.OPEN)
    for turn in open_turn.select_related("session"):
        is_early = turn.session.pause_of(turn) and turn.opened_at and turn.opened_at > timezone.now()
        if is_early or (turn.step and form.get("step") != turn.step):
            continue
        with speaking(turn.session.settings.language):
            try:
                answer = read_form(turn, with_plain_numbers(form))
            except InputError as error:
                return Receipt(400, {"error": gettext(str(error))})
        if engine.record(turn, answer, arrived_at):
            step = {"step": turn.step} if turn.step else {}
            return Receipt(200, {"round": turn.round, "answer": answer.text} | step, turn)
    return Receipt(409, state_of(seat_id))


def take_message(seat_id: int, form: object, arrived_at: datetime | None = None) -> Receipt:
    """The receipt has the message's `number`, or an `error`. With neither, the page sends the message again later."""
    if not (_has_round(form) and all(type(form.get(key)) is kind for key, kind in MESSAGE_FIELDS.items())):
        return _unreadable(seat_id)
    if not NAME.fullmatch(form["step"]):
        return _unreadable(seat_id)
    try:
        turn = messages.send(seat_id, form["round"], form["step"], form["text"], form["key"], form["seen"], arrived_at)
    except messages.Paused:
        return Receipt(409, {})
    except InputError as error:
        return Receipt(400, {"error": str(error)})
    return Receipt(200, {"number": turn.message})


def _has_round(form: object) -> TypeGuard[dict[str, Any]]:
    return isinstance(form, dict) and type(form.get("round")) is int and 0 <= form["round"] < MAX_ROUND


def _unreadable(seat_id: int) -> Receipt:
    with speaking(Session.objects.get(seats=seat_id).settings.language):
        return Receipt(400, {"error": gettext("The answer could not be read. Please reload the page.")})
