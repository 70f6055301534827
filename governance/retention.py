"""Applying each protocol's retention periods."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from governance.erasure import ID_KEPT_FOR_PAY, erase_rows
from governance.purge import clear_free_space, purge
from sessions.models import Session
from studies import audit
from studies.models import Participant, Protocol, RecruitmentId, Study, Withdrawal

ACTIVITY = ("created_at", "consented_at", "seen_at", "completed_at", "slot__starts_at", "seat__session__ended_at")


@dataclass(frozen=True)
class Due:
    """Whom retention would erase whole, and whose recruitment id it would delete besides."""

    study: Study
    erasures: list[int]
    identifiers: list[int]


def due_in(study: Study) -> Due:
    protocol = Protocol.objects.filter(study=study).first() or Protocol()
    expired = _idle(study, protocol.keep_responses_days).filter(withdrawal=None)
    paid = Q(withdrawal__isnull=False, payment__batch__paid_at__isnull=False)
    settled = paid | Q(withdrawal__at__lte=timezone.now() - ID_KEPT_FOR_PAY)
    unnamed = study.participants.filter(Q(id__in=_idle(study, protocol.keep_identifiers_days)) | settled)
    unnamed = unnamed.exclude(recruitment_id=None).exclude(id__in=expired)
    return Due(study, list(expired.values_list("id", flat=True)), list(unnamed.values_list("id", flat=True)))


def _idle(study: Study, days: int | None) -> QuerySet[Participant]:
    """Those who have done nothing for that long, and are neither playing nor booked."""
    if days is None:
        return Participant.objects.none()
    people = study.participants.exclude(seat__session__status__in=Session.PLAYING)
    for moment in ACTIVITY:
        people = people.filter(Q(**{moment: None}) | Q(**{f"{moment}__lte": timezone.now() - timedelta(days=days)}))
    return people


def due() -> Iterator[Due]:
    has_period = Q(protocol__keep_identifiers_days__isnull=False) | Q(protocol__keep_responses_days__isnull=False)
    holds_ids = RecruitmentId.objects.exclude(participant__withdrawal=None).values("study")
    for study in Study.objects.filter(has_period | Q(id__in=holds_ids)):
        if (found := due_in(study)).erasures or found.identifiers:
            yield found


def apply_retention() -> list[Due]:
    """Erase what is due, one person to a transaction, and finish any erasure that was cut short."""
    applied = list(due())
    for each in applied:
        for person in Participant.objects.filter(id__in=each.erasures, withdrawal=None):
            erase_rows(None, person, Withdrawal.Source.RETENTION)
        with transaction.atomic():
            if count := RecruitmentId.objects.filter(participant__in=each.identifiers).delete()[0]:
                audit.record(None, "identifiers deleted", each.study, count=count)
    if applied and not Withdrawal.objects.filter(purged_at=None).exists():
        clear_free_space()
    purge()
    return applied
