"""What makes a study's analysis run."""

import time
from datetime import datetime, timedelta

from django.core.cache import cache
from django.db import connection
from django.db.models import BigIntegerField, F, Q, QuerySet
from django.dispatch import receiver
from django.utils import timezone

from analysis.models import Analysis, TranscriptUpload
from analysis.site import runs
from sessions.models import Session
from sessions.seating import capacity
from sessions.signals import clock_ticked, session_ended, time_skipped
from studies.models import Study
from studies.prepared import Parameter, prepared
from studies.signals import data_changed, design_saved

HINT_AGAIN = timedelta(seconds=30)
LONGEST_WAIT_SECONDS = 1800  # the longest that an analysis waits for a crowd to leave
KEEP_UPLOADS = timedelta(hours=1)


@receiver(session_ended)
def _session_ended(session: Session, **_: object) -> None:
    """A session counts once its last game has ended, and the analysis leaves out one that is still playing."""
    unended = [Session.Status.WAITING, Session.Status.RUNNING]
    if not (session.part and session.games.filter(status__in=unended).exists()):
        runs.request(session.study_id)


@prepared
def _awaited() -> QuerySet[Analysis, tuple[int]]:
    study = Parameter("study", BigIntegerField())
    return Analysis.objects.filter(study=study, wanted__gt=F("reached"), leased_until=None).values_list("id")


@receiver(data_changed)
def _data_changed(study: Study, **_: object) -> None:
    """A change that is already committed needs no mark if a run is wanted and has yet to begin."""
    if connection.in_atomic_block or not _awaited().exists(study=study.id):
        runs.request(study.id)


@receiver(design_saved)
def _design_saved(study: Study, **_: object) -> None:
    if Analysis.objects.filter(study=study).exists():
        runs.request(study.id)


@receiver(clock_ticked)
def _send_hints(**_: object) -> None:
    """Only the clock talks to the broker, so that a slow one cannot delay the answer that ends a session."""
    from analysis.tasks import analyse_study

    now = timezone.now()
    unhinted = runs.due().filter(Q(hinted_at=None) | Q(hinted_at__lt=now - HINT_AGAIN)).values_list("study", flat=True)
    if unhinted and not _waits_for_crowd():
        for study_id in unhinted:
            Analysis.objects.filter(study=study_id).update(hinted_at=now)
            analyse_study.apply_async([study_id], retry=False)


def _waits_for_crowd() -> bool:
    """A crowd needs the processors, and would make each result stale before it is stored."""
    if not capacity.is_crowded():
        cache.delete("crowded-since")
        return False
    cache.add("crowded-since", now := time.monotonic(), 2 * LONGEST_WAIT_SECONDS)
    return bool(now - cache.get("crowded-since", now) < LONGEST_WAIT_SECONDS)


@receiver(clock_ticked)
def _drop_old_uploads(**_: object) -> None:
    old = TranscriptUpload.objects.filter(created_at__lt=timezone.now() - KEEP_UPLOADS).only("id")
    if old.exists():
        old.delete()


@receiver(time_skipped)
def follow_clock_back(start: datetime, end: datetime, **_: object) -> None:
    if end < start:
        moved = {name: F(name) + (end - start) for name in ("leased_until", "hinted_at")}
        Analysis.objects.filter(Q(leased_until__gt=end) | Q(hinted_at__gt=end)).update(**moved)
