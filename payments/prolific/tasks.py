"""The scheduled work with Prolific. The clock only queues these tasks, and so never waits for Prolific."""

import threading

from celery import shared_task
from django.core.cache import cache
from django.db.models import Q, QuerySet
from django.dispatch import receiver

from payments.account import OPEN
from payments.prolific import recruiting
from payments.prolific.sync import read
from payments.prolific.tokens import connect
from sessions.signals import clock_ticked
from studies import jobs
from studies.models import Participant, RecruitmentId, Study, WaveVisit

READING_JOB = "Reading submissions from Prolific"
READ_SECONDS = 3600
LOOK_SECONDS = 3

_following = threading.Lock()


@shared_task
def follow_lobbies() -> None:
    if _following.acquire(blocking=False):
        try:
            recruiting.follow_lobbies()
        finally:
            _following.release()


def _with_open_submissions() -> QuerySet[Study]:
    still_open = RecruitmentId.objects.filter(submission_status__in=OPEN, participant__ledger__isnull=False)
    of_waves = WaveVisit.objects.filter(submission_status__in=OPEN).values("wave__study")
    return Study.objects.filter(Q(id__in=still_open.values("study")) | Q(id__in=of_waves), prolific_token__isnull=False)


@shared_task
def read_submissions() -> None:
    """Prolific approves submissions and times them out without telling the site."""
    nobody = Participant.objects.none()
    jobs.for_each(READING_JOB, _with_open_submissions(), lambda study: read(None, study, connect(None, study), nobody))


@receiver(clock_ticked)
def queue_due_tasks(**_: object) -> None:
    if cache.add("recruiting-looked-at", True, LOOK_SECONDS) and (
        recruiting.due() or jobs.failing_items(recruiting.JOB)
    ):
        follow_lobbies.apply_async(retry=False, expires=LOOK_SECONDS)
    if cache.add("prolific-submissions-read", True, READ_SECONDS) and (
        _with_open_submissions().exists() or jobs.failing_items(READING_JOB)
    ):
        read_submissions.apply_async(retry=False, expires=READ_SECONDS)
