"""Having the local model loaded before a turn or a check is timed, and kept for as long as people need it."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from django.core.cache import cache
from django.db.models import Q
from django.dispatch import receiver
from django.utils import timezone

from language import local_model
from sessions.models import Seat, Session
from sessions.signals import clock_ticked
from studies import jobs
from studies.models import Endpoint, Participant, Study

LOAD_SECONDS = 300
LOOK_SECONDS = 3
LATELY = timedelta(minutes=2)
BEFORE_A_GAME = (Participant.Step.BEFORE, Participant.Step.INSTRUCTIONS, Participant.Step.LOBBY)

_loader = ThreadPoolExecutor(1, "preload")


def await_model(endpoint: Endpoint) -> None:
    if endpoint.origin == Endpoint.Origin.LOCAL:
        local_model.wake(endpoint.url, LOAD_SECONDS)


def is_needed(local: Endpoint) -> bool:
    """Whether the local model's agents are playing, or somebody is on the way to a game that may have them."""
    seated = Seat.objects.filter(session__status__in=(Session.Status.WAITING, Session.Status.RUNNING), endpoint=local)
    if seated.exclude(session__status=Session.Status.WAITING, session__sweep__isnull=False).exists():
        return True
    since = timezone.now() - LATELY
    coming = Participant.objects.filter(Q(seen_at__gt=since) | Q(consented_at__gt=since), step__in=BEFORE_A_GAME)
    names = {local.name, *([""] if local.is_default else [])}
    used: set[str] = set()

    def look_at(study: Study) -> None:
        settings = [game for each in study.conditions.all() for game in each.all_settings]
        used.update(name for each in settings if each.most_agents for name, _ in each.models)

    jobs.for_each("Looking which models are needed", Study.objects.filter(id__in=coming.values("study")), look_at)
    return not names.isdisjoint(used)


@receiver(clock_ticked)
def wake_ahead(**_: object) -> None:
    if cache.add("local-model-looked-at", True, LOOK_SECONDS):
        local = Endpoint.objects.filter(origin=Endpoint.Origin.LOCAL).first()
        if local and is_needed(local):
            _loader.submit(local_model.wake, local.url, 1)
