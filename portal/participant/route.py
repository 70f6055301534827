"""Which step a participant is at. Steps that a study does not use are passed over here, and nowhere else."""

from collections.abc import Sequence

from questionnaires import probes
from questionnaires.earlier import has_questions_for
from questionnaires.lookup import questionnaires_of
from questionnaires.models import Questionnaire, Rating, Screening
from questionnaires.own_rounds import ratings_for
from questionnaires.screening import screening_of
from sessions.models import Seat
from sessions.seating import departures, itinerary, lobby, schedule
from studies.languages import language_of
from studies.models import Part, Participant, Recruitment, Study
from studies.participants import booking, consent, earlier_studies, steps
from studies.participants.recruitment import recruitment_of
from studies.participants.steps import BEFORE_GAME, BETWEEN_GAMES, Step
from studies.parts import AFTER, BEFORE, parts_of
from studies.request_cache import once_per_design
from studies.schema import DEFAULT_GAME, SCHEMAS, GameSettings


def questionnaire_of(participant: Participant, stage: str) -> Questionnaire | None:
    return next(iter(questionnaires_of(participant.study_id, stage)), None)


def part_at(participant: Participant) -> Part | None:
    """Return the part that they are at, unless an edit has removed it."""
    return next((part for part in parts_of(participant.study) if part.name == participant.part), None)


def questionnaire_at(participant: Participant) -> Questionnaire | None:
    if participant.part in (BEFORE, AFTER):
        return questionnaire_of(participant, participant.part)
    part = participant.part and part_at(participant)
    of_parts = questionnaires_of(participant.study_id, Questionnaire.Stage.PART) if part else []
    return next((each for each in of_parts if part and each.part_id == part.id), None)


def seat_at(participant: Participant, seats: Sequence[Seat]) -> Seat | None:
    """Return their seat in the game that they are at, or else in the latest that has begun."""
    is_at_part = participant.step in itinerary.STEPS_OF_A_GAME
    own = (seat for seat in seats if is_at_part and seat.session.part == participant.part)
    return next(own, itinerary.latest_begun(seats))


def catch_up(participant: Participant, posted_at: str = "") -> Sequence[Seat]:
    """Bring them to the first stop that still asks something of them, and return their seats.

    A page that posts at its own place keeps them there for this request, although a game has begun or been called off.
    """
    seats = itinerary.seats_of(participant)
    while True:
        is_sending, latest = posted_at == participant.place, itinerary.latest_begun(seats)
        if latest and (participant.step in BEFORE_GAME or (not is_sending and _is_left_behind(participant, latest))):
            step, part = itinerary.stop_reached(latest)
            has_moved = steps.move(participant, step, part=part)
        elif seats and participant.step == Step.EXIT and not participant.debriefed_at:
            has_moved = steps.move(participant, Step.DEBRIEF)  # they were erased in the middle of a game
        elif participant.step == Step.INSTRUCTIONS and not consent.is_covered(participant):
            has_moved = steps.move(participant, Step.CONSENT)
        elif participant.step in (Step.BEFORE, Step.INSTRUCTIONS) and _has_missed_slot(participant):
            has_moved = steps.move(participant, Step.BOOKING)
        elif not _applies(participant, seats) or (not is_sending and _is_called_off(participant, seats)):
            has_moved = itinerary.move_on(participant, seats)
        else:
            return seats
        seats = seats if has_moved else itinerary.seats_of(participant)


def _is_left_behind(participant: Participant, seat: Seat) -> bool:
    return bool(seat.session.part) and participant.step in BETWEEN_GAMES and departures.is_playing(seat)


def _is_called_off(participant: Participant, seats: Sequence[Seat]) -> bool:
    """Once a game is called off, the parts around it make no sense. Whoever played gets the last questionnaire."""
    if participant.step != Step.AFTER or any(seat.session.part == participant.part for seat in seats):
        return False
    if participant.part == AFTER:
        return all(seat.session.ended_at and not seat.session.started_at for seat in seats) and bool(seats)
    return any(seat.session.ended_at and not seat.session.started_at for seat in seats)


def _has_missed_slot(participant: Participant) -> bool:
    """Someone late is still let on to a session that is open."""
    study = participant.study
    is_missed = booking.is_missed(participant.slot) and recruitment_of(study).booking
    return is_missed and not lobby.open_sessions(study).exists()


def _was_sent_back(participant: Participant) -> bool:
    """Someone who had to agree or to book again is still at the part that follows the lobby."""
    return participant.part == itinerary.after_lobby(participant.study).name


def _applies(participant: Participant, seats: Sequence[Seat]) -> bool:
    seat = seat_at(participant, seats)
    own = seat if seat and seat.session.part == participant.part else None
    match participant.step:
        case Step.INVITED:  # Someone whom the study keeps out gets no further.
            link = getattr(participant, "recruitment_id", None)
            return earlier_studies.took_part(recruitment_of(participant.study), link)
        case Step.SCREENING:
            is_marked = bool(screening_of(participant).verdict)
            return recruitment_of(participant.study).screening != Recruitment.Screening.NONE and not is_marked
        case Step.REVIEW:
            return screening_of(participant).verdict == Screening.Verdict.PENDING
        case Step.BOOKING:
            is_on_time = booking.is_due(participant.slot) and not booking.is_missed(participant.slot)
            return recruitment_of(participant.study).booking and not participant.is_rehearsal and not is_on_time
        case Step.AFTER if own:
            return bool(probes.due(own)[1])
        case Step.BEFORE if participant.part not in ("", BEFORE) and _was_sent_back(participant):
            return False
        case Step.BEFORE | Step.AFTER:
            if questionnaire := questionnaire_at(participant):
                return has_questions_for(participant, questionnaire)
            part = participant.part not in ("", BEFORE, AFTER) and part_at(participant)
            return bool(part and part.kind == Part.Kind.PAGE)
        case Step.BRIEFING | Step.WAITING:
            return own is not None and departures.is_ahead(own)
        case Step.GAME:
            return own is not None and departures.is_playing(own)
        case Step.RATINGS:
            return bool(ratings_of(participant, seats))
    return True


def ratings_of(participant: Participant, seats: Sequence[Seat]) -> list[Rating]:
    """Return the rounds that they are to rate, which are those of their last game that has any."""
    questionnaire = questionnaire_of(participant, AFTER)
    played = reversed(seats) if questionnaire and questionnaire.rates_rounds else ()
    return next(filter(None, map(ratings_for, played)), [])


def language_for(participant: Participant, seat: Seat | None) -> str:
    """The study's own language up to the instructions, and from there that of the game ahead."""
    if seat or participant.step in (Step.INSTRUCTIONS, Step.LOBBY):
        return game_ahead(participant, seat)[1].language
    return language_of(participant.study)


def game_ahead(participant: Participant, seat: Seat | None) -> tuple[str, GameSettings]:
    """The game and settings that the pages describe: their own session's, or else those of the next to start."""
    if seat:
        return seat.session.design["game"], seat.session.settings
    condition = participant.rehearsed_condition
    return (condition.game, condition.settings) if condition else _next_game(participant.study)


@once_per_design
def _next_game(study: Study) -> tuple[str, GameSettings]:
    if session := lobby.open_sessions(study).only("study", "design").first():
        return session.design["game"], session.settings
    entry = study.schedule.filter(schedule.FREE).first()
    condition = entry.condition if entry else next(iter(schedule.conditions_with_people(study)), None)
    return (condition.game, condition.settings) if condition else (DEFAULT_GAME, SCHEMAS[DEFAULT_GAME]())
