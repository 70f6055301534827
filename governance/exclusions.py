"""An exclusion is a mark with a reason. The rows stay, in the database and in every export."""

from datetime import datetime

from django.db import transaction
from django.utils import timezone

from governance.models import LiftedExclusion
from language.errors import InputError
from sessions.models import Seat, Session
from sessions.replay.replays import replays_of
from studies import audit
from studies.access import Right, require
from studies.locks import locking
from studies.models import Study, User
from studies.signals import data_changed

MAX_REASON = 300
EXCLUDED, LIFTED = "excluded", "exclusion lifted"


def exclude(actor: User | None, row: Session | Seat, reason: str) -> None:
    """Leave a session or a player out of the results, in all of the session's games."""
    reason = reason.strip()
    if not reason or len(reason) > MAX_REASON or "\0" in reason:
        raise InputError(f"Give a reason for the exclusion, in at most {MAX_REASON} characters.")
    _mark(actor, row, timezone.now(), reason)


def include(actor: User | None, row: Session | Seat) -> None:
    """Lift an exclusion. The log keeps both steps."""
    _mark(actor, row, None, "")


@transaction.atomic
def _mark(actor: User | None, row: Session | Seat, at: datetime | None, reason: str) -> None:
    session = row if isinstance(row, Session) else row.session
    require(actor, Right.RUN, session.study)
    whole = session.games if row is session else Seat.objects.filter(session__in=session.games, name=row.name)
    unmarked = whole.filter(excluded_at__isnull=at is not None)
    former = locking(unmarked).values_list("exclusion_reason", flat=True).first()
    if not unmarked.update(excluded_at=at, exclusion_reason=reason):
        raise InputError(f"{row} is {'already' if at else 'not'} excluded.")
    row.excluded_at, row.exclusion_reason = at, reason
    replays = replays_of(session.study).filter(study__sessions__source__in=session.games).distinct()
    for study in (session.study, *(replay.study for replay in replays)):
        data_changed.send(Study, study=study)
    # The reason may quote a participant, so it stays out of the log.
    details: dict[str, object] = {"seat": row.name} if isinstance(row, Seat) else {}
    if at is None:
        details["record"] = LiftedExclusion.objects.create(session=session, reason=former or "").id
    audit.record(actor, EXCLUDED if at else LIFTED, session.study, session=session.name, **details)
