"""What becomes of a participant when their game ends, or when they leave."""

from contextlib import suppress

from django.db.models import Q
from django.dispatch import receiver
from django.utils import timezone

from language.errors import InputError
from sessions import signals
from sessions.engine import controls
from sessions.models import Seat, Session
from sessions.seating import itinerary, missed_games
from studies.models import Participant
from studies.participants import steps
from studies.participants.steps import BEFORE_GAME, BETWEEN_GAMES, Outcome, Step

UNTIL_GAME = [*BEFORE_GAME, Step.GAME]


def seat_of(participant: Participant) -> Seat | None:
    return itinerary.latest_begun(itinerary.seats_of(participant))


def seat_in_play(participant: Participant) -> Seat | None:
    """Return their seat in the game that they are playing or heading for, if any is left."""
    return next((seat for seat in itinerary.seats_of(participant) if is_ahead(seat) or is_playing(seat)), None)


def is_ahead(seat: Seat) -> bool:
    return seat.session.status == Session.Status.WAITING and not seat.left_at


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
def debrief_leaver(session: Session, seat: Seat, **_: object) -> None:
    leaver = Participant.objects.filter(seat=seat, step__in=[*UNTIL_GAME, *(BETWEEN_GAMES if session.part else ())])
    withdrawn_at = seat.left_at if seat.departure == Seat.Departure.WITHDRAWN else None
    leaver.update(step=Step.DEBRIEF, outcome=seat.departure, withdrawn_at=withdrawn_at)


@receiver(signals.session_ended)
def release_players(session: Session, **_: object) -> None:
    """Playing gives no sign of life, so a player's absence before the next game counts from now."""
    if session.purpose == Session.Purpose.SIMULATION:
        return
    is_at_game = Q(step__in=BEFORE_GAME) | Q(step__in=[Step.BRIEFING, Step.WAITING, Step.GAME], part=session.part)
    seen = {"seen_at": session.ended_at} if session.part else {}
    Participant.objects.filter(is_at_game, seat__session=session).update(step=Step.AFTER, part=session.part, **seen)


def stop(participant: Participant) -> None:
    """Leave at their own wish, from any step. Whoever played is debriefed first."""
    missed_games.stop_waiting(participant)
    while seat_of(participant) is None:  # again if they were moved on, or seated, meanwhile
        if participant.outcome or steps.leave(participant, Outcome.WITHDRAWN):
            return
    for _ in range(2):  # If one game ends in this very moment, another may be ahead.
        if seat := seat_in_play(participant):
            with suppress(InputError):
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
