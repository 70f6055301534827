"""What the clock does for the queue of model calls: it feeds sweeps, and sends hints to the workers."""

from collections.abc import Collection, Iterable
from functools import partial

from django.core.cache import cache
from django.db.models import Max
from django.dispatch import receiver

from calls import leases
from calls.figures import measure_figures
from calls.tasks import HINT_SECONDS, hint_workers
from sessions.engine import isolation
from sessions.models import Sweep
from sessions.signals import clock_stepped_back, clock_ticked, sweeps_have_room
from sessions.sweeps import feeding, sweeps
from studies import jobs
from studies.models import Figure, FigureImport
from studies.tasks import import_figures

FEEDING = "Starting the sweep's sessions"

clock_stepped_back.connect(leases.follow_clock_back)


def _feed(active: Iterable[Sweep]) -> None:
    for sweep in active:
        isolation.attempt_scheduled(FEEDING, sweep.id, partial(feeding.feed, sweep), Sweep.halt, Sweep.objects.all())


@receiver(sweeps_have_room)
def fill_up(sweep_ids: Collection[int], **_: object) -> None:
    _feed(Sweep.active().filter(id__in=sweep_ids))


@receiver(clock_ticked)
def find_work(**_: object) -> None:
    _feed(Sweep.active())
    jobs.forget_ended([FEEDING], Sweep.objects.filter(status__in=sweeps.UNENDED))
    hint_workers()


@receiver(clock_ticked)
def find_waiting_figures(**_: object) -> None:
    """Their task is lost if the worker stops, or if the broker was down when they were queued."""
    for study_id, since in Figure.objects.exclude(queued_at=None).values_list("study").annotate(Max("queued_at")):
        if cache.add(f"figures-hinted:{study_id}:{since.timestamp()}", True, HINT_SECONDS):
            measure_figures.apply_async([study_id], retry=False, expires=HINT_SECONDS)
    for import_id in FigureImport.objects.exclude(queued_at=None).values_list("id", flat=True):
        if cache.add(f"import-hinted:{import_id}", True, HINT_SECONDS):
            import_figures.apply_async([import_id], retry=False, expires=HINT_SECONDS)
