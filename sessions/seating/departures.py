"""What becomes of a participant when their game ends, or when they leave."""

from contextlib import suppress

from django.dispatch import receiver
from django.utils import timezone

from language.errors import InputError
from sessions import signals
from sessions.engine import controls
from sessions.models import Seat, Session
from sessions.seating import missed_games
from studies.models import Participant
from studies.participants import steps
from studies.participants.steps import BEFORE_GAME, Outcome, Step

UNTIL_GAME = [*BEFORE_GAME, Step.GAME]


def seat_of(participant: Participant) -> Seat | None:
    return Seat.objects.select_related("session").filter(participant=participant).first()


def has_turn_left(seat: Seat) -> bool:
    return seat.turns.own().filter(settled_at=None).exists()


def is_playing(seat: Seat) -> bool:
    """Whether the seat has a turn left. In flow a player can be done before the session is."""
    return not (seat.left_at or seat.session.ended_at) and has_turn_left(seat)


def ending_of(session: Session, seat: Seat, has_turn_left: bool) -> str:
    """Return the seat's departure, "aborted" or "finished". The reason for an abort may count people, and is secret."""
    is_unfinished = has_turn_left or session.round != session.settings.rounds
    return seat.departure or ("aborted" if session.status == Session.Status.ABORTED and is_unfinished else "finished")


@receiver(signals.seat_left)
def debrief_leaver(seat: Seat, **_: object) -> None:
    leaver = Participant.objects.filter(seat=seat, step__in=UNTIL_GAME)
    withdrawn_at = seat.left_at if seat.departure == Seat.Departure.WITHDRAWN else None
    leaver.update(step=Step.DEBRIEF, outcome=seat.departure, withdrawn_at=withdrawn_at)


@receiver(signals.session_ended)
def release_players(session: Session, **_: object) -> None:
    Participant.objects.filter(seat__session=session, step__in=UNTIL_GAME).update(step=Step.AFTER)


def stop(participant: Participant) -> None:
    """Leave at their own wish, from any step. Whoever played is debriefed first."""
    missed_games.stop_waiting(participant)
    while (seat := seat_of(participant)) is None:  # again if they were moved on, or seated, meanwhile
        if participant.outcome or steps.leave(participant, Outcome.WITHDRAWN):
            return
    if is_playing(seat):
        with suppress(InputError):  # the game ended in this very moment
            controls.remove_player(None, seat, Seat.Departure.WITHDRAWN)
    # Whoever has no outcome by now has played to the end, and keeps a finisher's code.
    Participant.objects.filter(id=participant.id, outcome="").update(
        step=Step.DEBRIEF, outcome=Outcome.WITHDRAWN, code_outcome=Outcome.FINISHED, withdrawn_at=timezone.now()
    )


def finish(participant: Participant) -> None:
    """Move the participant from the debrief to the last page."""
    steps.move(
        participant,
        Step.EXIT,
        outcome=participant.outcome or Outcome.FINISHED,
        debriefed_at=participant.debriefed_at or timezone.now(),
    )
