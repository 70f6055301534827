"""Probes: private questions after chosen rounds. Nothing that builds a view or a turn's prompt reads their answers."""

from collections import Counter
from datetime import datetime, timedelta

from django.db.models import F, Q, QuerySet
from django.dispatch import receiver
from django.utils import timezone

from questionnaires.lookup import questionnaires_of, questions_of
from questionnaires.models import Interview, Questionnaire
from sessions import signals
from sessions.engine import outages
from sessions.game import game_of
from sessions.models import Seat, Session, Turn

Status = Turn.Status

AFTER_PROBES = Q(opened_at__isnull=False) & (Q(step_number=0) | Q(status=Status.WAITING))
GRACE = timedelta(seconds=3)  # for an answer that was sent as the time ran out


def is_asked_in(probe: Questionnaire, part: str) -> bool:
    """A probe that names no game is asked in all."""
    return probe.part is None or probe.part.name == part


def _probes_of(session: Session) -> list[Questionnaire]:
    probes = questionnaires_of(session.study_id, Questionnaire.Stage.PROBE)
    return [probe for probe in probes if questions_of(probe) and is_asked_in(probe, session.part)]


def probes_after(session: Session, number: int) -> list[Questionnaire]:
    return [probe for probe in _probes_of(session) if number in probe.rounds]


@receiver(signals.session_opening)
def make_time(session: Session, **_: object) -> None:
    """Tell the engine, through the session's design, before which rounds people need time for questions."""
    pauses: Counter[str] = Counter()
    asked = list(Questionnaire.objects.filter(study=session.study_id, questions__isnull=False).distinct())
    for probe in asked:
        if probe.stage == Questionnaire.Stage.PROBE and is_asked_in(probe, session.part):
            pauses.update({str(number + 1): probe.seconds for number in probe.rounds})
    planned = {"pauses": dict(pauses), "interviews": any(each.agents for each in asked)}
    design = {key: value for key, value in (session.design | planned).items() if value or key not in planned}
    if design != session.design:
        session.design = design
        Session.objects.filter(id=session.id).update(design=design)


def _next_turn(seat: Seat) -> QuerySet[Turn]:
    """Return the turns whose `opened_at` ends a time for questions. Someone who acts later in a round has one too."""
    return seat.turns.own().filter(AFTER_PROBES, status__in=(*Turn.UNCLOSED, Status.SKIPPED), settled_at=None)


def due(seat: Seat) -> tuple[int, list[Questionnaire]]:
    """The round that a person is to be asked about now, and the probes that they have not handed in."""
    session, number = seat.session, seat.session.settings.rounds
    if not _probes_of(session):
        return number, []
    if turn := _next_turn(seat).first():
        number = turn.round - 1
        now = session.paused_at or timezone.now()
        is_due = bool(session.pause_before(turn.round) and turn.opened_at and now < turn.opened_at + GRACE)
    else:
        is_due = seat.turns.own().filter(round=number).exclude(settled_at=None).exists()
    return number, _not_handed_in(seat, number) if is_due and not seat.left_at else []


def was_due(seat: Seat, moment: datetime) -> list[tuple[int, Questionnaire]]:
    """Return (round, probe) for each probe that is not handed in, and whose time had not run out at that moment."""
    begun = (
        seat.turns.own().filter(AFTER_PROBES, opened_at__gt=moment - GRACE).values_list("round", flat=True).distinct()
    )
    rounds = [number - 1 for number in begun if seat.session.pause_before(number)]
    return [(number, probe) for number in rounds for probe in _not_handed_in(seat, number)]


def _not_handed_in(seat: Seat, number: int) -> list[Questionnaire]:
    done = set(seat.interviews.filter(round=number).values_list("questionnaire", flat=True))
    return [probe for probe in probes_after(seat.session, number) if probe.id not in done]


def hand_in(seat: Seat, probe: Questionnaire, number: int) -> None:
    Interview.objects.get_or_create(
        seat=seat, questionnaire=probe, round=number, defaults={"status": Interview.Status.ANSWERED}
    )


def start_turn(seat: Seat) -> None:
    """Start the turn early once no probe is due. Not in flow or with steps, where others would see who was quick.

    Call it outside the transaction that holds the participant, since the engine locks a turn before its participant.
    """
    session, now = seat.session, outages.steady_now()
    is_own_time = session.settings.pacing == "lockstep" and not game_of(session).has_steps
    if is_own_time and session.status == Session.Status.RUNNING and not due(seat)[1]:
        for turn in _next_turn(seat).filter(opened_at__gt=now):
            early = (turn.opened_at or now) - now
            unmoved = _next_turn(seat).filter(id=turn.id, opened_at=turn.opened_at)
            unmoved.update(opened_at=now, deadline=F("deadline") - early)
