"""Applying each protocol's retention periods."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial

from django.db.models import Q, QuerySet
from django.utils import timezone

from analysis.site.runs import drop_cached, forget, forget_scores
from governance import deleting
from governance.erasure import delete_ids, erase_rows, ids_no_longer_needed
from governance.purge import clear_free_space, purge
from payments.account import Account
from payments.sheet import unpaid
from sessions.models import Session
from studies import audit, jobs
from studies.locks import in_batches, short_transaction
from studies.models import Participant, Protocol, RecruitmentId, Study, SupportMessage, WaveVisit, Withdrawal
from studies.participants.waves import visits_in

JOB = "Applying retention"
IDS_AT_ONCE = 100  # Each transaction also reads all the study's notes.
ACTIVITY = ("created_at", "consented_at", "seen_at", "completed_at", "slot__starts_at", "seat__session__ended_at")
ACTIVITY_IN_WAVES = ("wave_visits__began_at", "wave_visits__finished_at")


@dataclass(frozen=True)
class Due:
    """Whom retention would erase whole, whose recruitment id it would delete besides, and which imported sessions.

    `unpaid` are those of them who would lose their id with money still to come.
    """

    study: Study
    erasures: list[int]
    identifiers: list[int]
    imports: list[int]
    unpaid: list[Account] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.erasures or self.identifiers or self.imports)

    def __str__(self) -> str:
        if self.imports:
            return f"imported sessions deleted: {len(self.imports)}"
        counts = f"participants erased whole: {len(self.erasures)}; recruitment ids alone: {len(self.identifiers)}"
        return f"{counts}; still unpaid among them: {len(self.unpaid)}" if self.unpaid else counts


def due_in(study: Study, proposed: Protocol | None = None, ahead: timedelta = timedelta()) -> Due:
    """Under the study's protocol, or under one that is not saved yet; at present, or that far ahead."""
    now = timezone.now() + ahead
    protocol = proposed or Protocol.objects.filter(study=study).first() or Protocol()
    # Someone who was erased can still use the chat, as about their pay.
    chatted = Q(id__in=SupportMessage.objects.values("participant"))
    expired = _idle(study, protocol.keep_responses_days, now).filter(Q(withdrawal=None) | chatted)
    named = study.participants.exclude(recruitment_id=None)
    settled = Q(id__in=ids_no_longer_needed(study, now))
    unnamed = named.filter(Q(id__in=_idle(study, protocol.keep_identifiers_days, now)) | settled)
    unnamed = unnamed.exclude(id__in=expired)
    imports = _old_imports(study, protocol.keep_responses_days, now)
    whole, alone, sessions = (list(rows.values_list("id", flat=True)) for rows in (expired, unnamed, imports))
    return Due(study, whole, alone, sessions, unpaid(named.filter(id__in=whole + alone)))


def _old_imports(study: Study, days: int | None, now: datetime) -> QuerySet[Session]:
    """A transcript has no dates, so its period counts from the import."""
    if days is None:
        return Session.objects.none()
    return study.sessions.filter(purpose=Session.Purpose.IMPORTED, created_at__lte=now - timedelta(days))


def _idle(study: Study, days: int | None, now: datetime) -> QuerySet[Participant]:
    """The people who have done nothing for that long, and are neither playing, booked nor expected back."""
    if days is None:
        return Participant.objects.none()
    since = now - timedelta(days)
    under_way = (*Session.PLAYING, Session.Status.WAITING)
    people = study.participants.exclude(seat__session__status__in=under_way).exclude(messages__sent_at__gt=since)
    for moment in (*ACTIVITY, *ACTIVITY_IN_WAVES):
        people = people.exclude(id__in=study.participants.filter(**{f"{moment}__gt": since}))
    return people.exclude(id__in=_expected_back(study, days, now))


def _expected_back(study: Study, days: int, now: datetime) -> list[int]:
    """Those for whom a wave is open or coming. Its opening counts as activity, like the start of a booked slot.

    Retention does not wait for a wave that opens only after the period, nor beyond the end of the approval.
    """
    if Protocol.objects.filter(study=study, expires_on__lt=now.date()).exists():
        return []
    return [
        visit.participant_id
        for visit in visits_in(study)
        if visit.status not in (WaveVisit.Status.CAME_BACK, WaveVisit.Status.MISSED)
        and visit.wave.after_days < days
        and now < min(visit.ends_at, visit.opens_at + timedelta(days))
    ]


def _studies() -> QuerySet[Study]:
    has_period = Q(protocol__keep_identifiers_days__isnull=False) | Q(protocol__keep_responses_days__isnull=False)
    keeps_ids = RecruitmentId.objects.exclude(participant__withdrawal=None).values("study")
    return Study.objects.filter(has_period | Q(id__in=keeps_ids))


def due() -> Iterator[Due]:
    """A study for which that cannot be worked out is passed over, and its failure is put on record."""
    for study in _studies():
        try:
            found = due_in(study)
        except Exception as error:
            jobs.record_failure(JOB, study.id, error)
            continue
        if found:
            yield found


def has_work() -> bool:
    return any(due()) or bool(jobs.failing_items(JOB))


def apply_retention() -> list[Due]:
    """Erase what is due, study by study and in short transactions, and finish any erasure that was cut short.

    It returns what was done in the studies in which all of it could be.
    """
    begun: list[Due] = []
    applied: list[Due] = []

    def apply_in(study: Study) -> None:
        if found := due_in(study):
            begun.append(found)
            _apply(found)
            applied.append(found)

    jobs.for_each(JOB, _studies(), apply_in)
    if begun and not Withdrawal.objects.filter(purged_at=None).exists():
        clear_free_space()
    purge()
    return applied


def _apply(found: Due) -> None:
    """One person who cannot be erased keeps nobody else's data."""
    people, ids = Participant.objects.filter(id__in=found.erasures), found.identifiers
    steps: list[Callable[[], object]] = []
    steps += [partial(erase_rows, None, person, Withdrawal.Source.RETENTION) for person in people]
    steps += [partial(_delete_ids, found.study, ids[at : at + IDS_AT_ONCE]) for at in range(0, len(ids), IDS_AT_ONCE)]
    if found.imports:
        steps.append(partial(_delete_all_imports, found))
    errors = []
    for step in steps:
        try:
            step()
        except Exception as error:
            errors.append(error)
    if errors:
        raise errors[0]


def _delete_all_imports(found: Due) -> None:
    drop_cached(found.study)
    in_batches(found.imports, partial(_delete_imports, found.study))
    deleting.finish()
    forget_scores(found.study)


@short_transaction()
def _delete_ids(study: Study, people: Sequence[int]) -> None:
    if count := delete_ids(study, people):
        audit.record(None, "identifiers deleted", study, count=count)


def _delete_imports(study: Study, ids: Sequence[int]) -> None:
    sessions = Session.objects.filter(id__in=ids)
    names = list(sessions.values_list("name", flat=True))
    deleting.set_aside(sessions)
    forget(study)
    for name in names:
        audit.record(None, "imported session deleted", study, session=name)
