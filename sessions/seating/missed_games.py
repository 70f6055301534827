"""The session that someone in the lobby was waiting for, if it was cancelled or began without them."""

from datetime import datetime, timedelta

from django.db.models.functions import Coalesce
from django.utils import timezone

from sessions.models import Draw, Session
from studies.models import Participant, Recruitment, Study
from studies.participants import booking, steps
from studies.participants.recruitment import recruitment_of
from studies.participants.steps import Outcome, Step

AWAY, CANCELLED = "away", "cancelled"


def latest(study: Study, until: datetime | None = None) -> Session | None:
    """The live session whose lobby closed last. While another is open nobody has missed anything, so there is none."""
    live = study.sessions.filter(purpose=Session.Purpose.LIVE, first=None).defer("design")
    live = live.annotate(seated_at=Coalesce("draw__drawn_at", "started_at"))
    live = live.annotate(closed_at=Coalesce("seated_at", "ended_at"))
    if until:
        live = live.filter(closed_at__lte=until)
    elif live.filter(status=Session.Status.LOBBY).exists():
        return None
    return live.order_by("-closed_at").first()


def reason(participant: Participant, session: Session | None, recruitment: Recruitment) -> str:
    """What became of that session, if it was theirs to wait for: that of their slot, or of about when they came."""
    closed_at, ready_at = getattr(session, "closed_at", None), participant.ready_at
    was_seated = getattr(session, "seated_at", None)
    if not (session and closed_at and ready_at) or recruitment.plays_at_once:
        return ""
    if participant.slot:
        since = participant.slot.starts_at - (timedelta() if was_seated else booking.EARLY)
    else:
        since = max(participant.consented_at or ready_at, ready_at - timedelta(minutes=recruitment.wait_minutes))
    if closed_at < since:
        return ""
    return AWAY if was_seated else CANCELLED


def reason_now(participant: Participant) -> str:
    return reason(participant, latest(participant.study), recruitment_of(participant.study))


def reason_at_exit(participant: Participant) -> str:
    """Return why someone got no seat, for their last page. Whoever was there and lost the draw was not away."""
    if participant.outcome not in (Outcome.LOBBY_TIMEOUT, Outcome.SURPLUS) or not participant.ready_at:
        return ""
    recruitment = recruitment_of(participant.study)
    end = participant.ready_at + timedelta(minutes=recruitment.wait_minutes)
    session = latest(participant.study, min(end, participant.completed_at or end))
    present = Draw.objects.filter(session=session).values_list("present", flat=True).first() if session else None
    found = reason(participant, session, recruitment)
    return "" if found == AWAY and participant.pseudonym in (present or []) else found


def paid_way_out(participant: Participant) -> Outcome | None:
    """The outcome that earns someone in the lobby the waiting pay, if their session is gone or their wait is over."""
    if participant.step != Step.LOBBY or not participant.ready_at:
        return None
    if found := reason_now(participant):
        return Outcome.SURPLUS if found == AWAY else Outcome.LOBBY_TIMEOUT
    wait = timedelta(minutes=recruitment_of(participant.study).wait_minutes)
    return Outcome.LOBBY_TIMEOUT if participant.ready_at + wait <= timezone.now() else None


def stop_waiting(participant: Participant) -> None:
    """Leave with the waiting pay, if they have earned it."""
    if outcome := paid_way_out(participant):
        steps.leave(participant, outcome)


def book_again(participant: Participant) -> None:
    if participant.slot and reason_now(participant):
        steps.move(participant, Step.BOOKING, slot=None, ready_at=None)
