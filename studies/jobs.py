"""Running scheduled jobs so that one study's failure stops no other, and is on record until the job next succeeds.

A job's name reads as in "Applying retention". The doctor and the home page show what is on record.
"""

import logging
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial

from django.db.models import Exists, Model, OuterRef, QuerySet

from language.errors import InputError
from studies.models import JobFailure, Study

log = logging.getLogger(__name__)


def attempt(job: str, study_id: int | None, step: Callable[[], object], item: int = 0) -> bool:
    """Do a job for one study, or with None for the site, and say whether it succeeded.

    It raises only if the database cannot store the outcome.
    """
    try:
        step()
    except Exception as error:
        if record_failure(job, study_id, error, item):
            log.exception("%s failed (study %s)", job, study_id)
        return False
    record_success(job, study_id, item)
    return True


def for_each(job: str, studies: Iterable[Study], step: Callable[[Study], object]) -> None:
    """Do a job for all the studies that need it. The failure of a study that needs it no more is forgotten."""
    ids = set()
    for study in studies:
        ids.add(study.id)
        attempt(job, study.id, partial(step, study))
    _forget(JobFailure.objects.filter(job=job).exclude(study__in=ids))


def record_failure(job: str, study_id: int | None, error: BaseException, item: int = 0) -> bool:
    """Returns whether the failure is new. A job that fails in the same way each second is written, and logged, once."""
    known, cause = JobFailure.objects.filter(job=job, study=study_id, item=item), cause_of(error)
    if known.filter(cause=cause).exists():
        return False
    is_gone = study_id is not None and not Study._base_manager.filter(id=study_id).exists()
    if not known.update(cause=cause) and not is_gone:
        JobFailure.objects.create(job=job, study_id=study_id, item=item, cause=cause)
    return True


def record_success(job: str, study_id: int | None, item: int = 0) -> None:
    _forget(JobFailure.objects.filter(job=job, study=study_id, item=item))


def record_outcomes(outcomes: Mapping[str, object]) -> None:
    """Record what each of these jobs of the whole site returned or raised."""
    errors = {job: outcome for job, outcome in outcomes.items() if isinstance(outcome, Exception)}
    for job, error in errors.items():
        record_failure(job, None, error)
    _forget(JobFailure.objects.filter(job__in=outcomes.keys() - errors.keys(), study=None))


def failing_items(job: str) -> list[int]:
    """The item of each failure that the job has on record."""
    return list(JobFailure.objects.filter(job=job).values_list("item", flat=True))


def forget_item(job: str, item: int) -> None:
    """The job has succeeded for this session, or other row."""
    _forget(JobFailure.objects.filter(job=job, item=item))


def forget_ended(jobs: Collection[str], unended: QuerySet[Model]) -> None:
    """Forget the failures of these jobs for every item but the `unended` rows, as they will never run for it again."""
    _forget(JobFailure.objects.filter(job__in=jobs).exclude(Exists(unended.filter(id=OuterRef("item")))))


def _forget(failures: QuerySet[JobFailure]) -> None:
    if failures.exists():  # so that a success takes no write lock
        failures.delete()


def cause_of(error: BaseException) -> str:
    """An unexpected error's own message is left out, since it could quote a participant."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return f"It raised {type(error).__name__}, and the site's log says where."
