"""The stops of a visit from its first part to its last, and moving a participant from one to the next."""

from collections.abc import Sequence
from itertools import dropwhile, takewhile
from typing import NamedTuple

from sessions.models import Seat, Session
from studies.models import Part, Participant, Study
from studies.participants import steps
from studies.participants.steps import Step
from studies.parts import AFTER, BEFORE, parts_of
from studies.rows import rows_with

# A game's last stop is for the probes of its last round.
STEPS_OF_A_GAME = (Step.BRIEFING, Step.WAITING, Step.GAME, Step.AFTER)


class Stop(NamedTuple):
    step: Step
    part: str = ""


def seats_of(participant: Participant) -> list[Seat]:
    """Return their seat in each game, in the order played."""
    seats = []
    for seat in rows_with(Seat, participant_id=participant.id):
        for session in rows_with(Session, id=seat.session_id):
            seat.participant, seat.session, session.study = participant, session, participant.study
            seats.append(seat)
    return sorted(seats, key=lambda seat: seat.session.part_number)


def latest_begun(seats: Sequence[Seat]) -> Seat | None:
    """Return the seat in the latest game that has begun, or else in the first."""
    return next((seat for seat in reversed(seats) if seat.session.started_at), seats[0] if seats else None)


def _needs_session(part: Part) -> bool:
    return part.is_game or part.is_counterbalanced


def after_lobby(study: Study) -> Part:
    """Return the listed part before which the lobby stands."""
    return next(part for part in parts_of(study) if _needs_session(part))


def briefs_before_lobby(study: Study) -> bool:
    """Whether every session begins with the same game, so that people can learn its rules before the lobby."""
    return not after_lobby(study).is_counterbalanced


def _stops_to_lobby(study: Study) -> list[Stop]:
    early = takewhile(lambda part: not _needs_session(part), parts_of(study))
    return [*(Stop(Step.BEFORE, part.name) for part in early), Stop(Step.INSTRUCTIONS, after_lobby(study).name)]


def _order_of(session: Session, games: Sequence[str]) -> list[str]:
    """Return the parts that a session has frozen, between the two questionnaires that any study can have."""
    order = [name for name in session.design.get("parts", ()) if name not in (BEFORE, AFTER)]
    return [*order, *(name for name in games if name not in order), AFTER]


def _stops_from_lobby(seats: Sequence[Seat]) -> list[Stop]:
    games = [seat.session.part for seat in seats]
    stops = [
        Stop(step, name)
        for name in _order_of(seats[0].session, games)
        for step in (STEPS_OF_A_GAME if name in games else [Step.AFTER])
    ]
    return [*stops, Stop(Step.RATINGS)]


def first_stop(session: Session) -> Stop:
    """Return where the people whom the lobby seats go. If that is the game itself, it begins at the draw."""
    shuffled = {part.name for part in parts_of(session.study) if part.is_counterbalanced} if session.part else set()
    name = next(dropwhile(lambda name: name not in {session.part, *shuffled}, _order_of(session, [session.part])))
    if name != session.part:
        return Stop(Step.AFTER, name)
    return Stop(Step.BRIEFING if name in shuffled else Step.GAME, name)


def stop_reached(seat: Seat) -> Stop:
    """Return the seat's game if that has begun, and else the first stop of its session."""
    if seat.session.started_at:
        return Stop(Step.GAME, seat.session.part)
    step, part = first_stop(seat.session)
    return Stop(Step.BRIEFING if step == Step.GAME else step, part)


def games_passed(participant: Participant, seats: Sequence[Seat]) -> int:
    """Return how many of their games lie behind the stop that they are at."""
    stops, here = _stops_from_lobby(seats), (participant.step, participant.part)
    return sum(stop.step == Step.GAME for stop in takewhile(lambda stop: stop != here, stops))


def _next_stop(participant: Participant, seats: Sequence[Seat]) -> Stop:
    """An edit can take away the stop that they are at. They then go on from the last one that they surely reached."""
    here = (participant.step, participant.part)
    stops = _stops_from_lobby(seats) if seats else _stops_to_lobby(participant.study)
    for stop, following in zip(stops, stops[1:], strict=False):
        if stop == here:
            return following
    if seat := latest_begun(seats):
        return stop_reached(seat)
    # Someone who had to agree or to book again has been through the early parts.
    return stops[-1] if participant.part and participant.part == stops[-1].part else stops[0]


def move_on(participant: Participant, seats: Sequence[Seat] | None = None) -> bool:
    """Move them to their next stop. False if they had already moved on."""
    if participant.step not in (Step.BEFORE, *STEPS_OF_A_GAME):
        return steps.move_to_next(participant)
    if seats is None:
        seats = [] if participant.step == Step.BEFORE else seats_of(participant)
    if not seats and participant.step != Step.BEFORE:  # Their session has been deleted.
        is_done = participant.part == AFTER
        return steps.move(participant, Step.RATINGS if is_done else Step.AFTER, part="" if is_done else AFTER)
    step, part = _next_stop(participant, seats)
    is_new_game = step == Step.BRIEFING and participant.practised_at
    return steps.move(participant, step, part=part, **({"practised_at": None} if is_new_game else {}))
