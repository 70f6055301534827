"""Deleting a study or a condition that holds nothing but rehearsals. Real data leave by erasure and retention."""

from functools import partial

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from analysis.site.runs import forget
from governance.purge import clear_free_space
from language.errors import InputError
from sessions.models import Replay, Seat, Session, Sweep
from sessions.replay.replays import replays_of
from sessions.sweeps.sweeps import UNENDED
from studies import audit, jobs, journal
from studies.access import Right, require
from studies.design.freeze import is_frozen
from studies.discarding import delete_in_batches, due, hide
from studies.locks import lock, locking
from studies.models import Condition, Participant, Study, User, Withdrawal
from studies.signals import data_changed

DISCARDING = "Discarding what was deleted"
# A sweep that has not ended still needs its sessions.
REHEARSED = Q(is_rehearsal=True) & ~Q(purpose=Session.Purpose.IMPORTED) & ~Q(sweep__status__in=UNENDED)


def real_sessions(of: Study | Condition) -> QuerySet[Session]:
    return of.sessions.exclude(id__in=of.sessions.filter(REHEARSED).values("id"))


def can_delete(study: Study) -> bool:
    """Whether the study is a draft, rehearsed or not, or an imported transcript."""
    if study.origin == Study.Origin.IMPORTED:
        return True
    people = study.participants.filter(is_rehearsal=False)
    return not (real_sessions(study).exists() or people.exists() or is_frozen(study))


@transaction.atomic
def delete_study(actor: User | None, study: Study) -> None:
    """Hide the study from everyone at once. Call `finish` after the transaction to delete its rows."""
    require(actor, Right.MANAGE, study)
    if not can_delete(study := lock(study)):
        raise InputError(f"{study.name} holds more than rehearsals, so it cannot be deleted.")
    remove_study(actor, study)


@transaction.atomic
def remove_study(actor: User | None, study: Study) -> None:
    """`delete_study` without its checks, which a restore has no need to repeat."""
    journal.record(journal.STUDY_DELETED, study=journal.key_of(study))
    for each in (study, *(hide(replay.study) for replay in replays_of(study))):
        _stop(each.sessions.all())
        Sweep.objects.filter(study=each).update(status=Sweep.Status.CANCELLED)
    _forget_withdrawals(study.participants.all())
    audit.record(actor, "study deleted", study, slug=study.slug)
    hide(study)


def remove_rehearsals(condition: Condition) -> None:
    """Hide a condition's rehearsals, in the transaction that deletes it. Call `finish` afterwards."""
    ids = list(condition.sessions.filter(REHEARSED).values_list("id", flat=True))
    if ids:
        set_aside(Session.objects.filter(id__in=ids))
        data_changed.send(Study, study=condition.study)


def set_aside(sessions: QuerySet[Session]) -> None:
    """Move sessions and their rehearsers into a new hidden study. That deletes them for everyone, and is quick."""
    for study in Study.objects.filter(id__in=sessions.values("study")):
        # A deleted session's name is given out again, so its time tells it from a later one.
        rows = sessions.filter(study=study).values("name", "created_at")
        journal.record(journal.SESSIONS_DELETED, study=journal.key_of(study), sessions=list(rows))
    drop_branches(sessions)
    _hide(sessions)


def drop_branches(sources: QuerySet[Session]) -> None:
    """Set aside all that replays hold of these sessions, with their calls, and have their reports made again."""
    branches = Session.objects.filter(source__in=sources, study__discard_after=None)
    for replay in locking(Replay.objects.filter(study__in=branches.values("study"))):
        own = dict(branches.filter(study=replay.study).values_list("id", "source__name"))
        replay.erased = sorted({*replay.erased, *own.values()})
        replay.save(update_fields=["erased"])
        _hide(Session.objects.filter(id__in=own))
        forget(replay.study)


def _hide(sessions: QuerySet[Session]) -> None:
    hidden = hide(Study(name="Deleted sessions"))
    seated = Seat.objects.filter(session__in=sessions).values("participant")
    rehearsers = Participant.objects.filter(id__in=seated, is_rehearsal=True)
    _forget_withdrawals(rehearsers)
    rehearsers.update(study=hidden)
    _stop(sessions)
    sessions.update(study=hidden, condition=hidden.conditions.create(name=hidden.name), sweep=None)


def finish() -> None:
    """Delete the rows of what was deleted. The scheduled job does so if this is cut short."""
    hidden = list(due().values_list("id", flat=True))
    for study_id in hidden:
        # A hidden study has no page and no team to tell, so a failure counts as the site's.
        jobs.attempt(DISCARDING, None, partial(delete_in_batches, due().filter(id=study_id)), item=study_id)
    jobs.forget_ended([DISCARDING], due())
    if hidden:
        clear_free_space()


def _stop(sessions: QuerySet[Session]) -> None:
    sessions.filter(ended_at=None).update(status=Session.Status.CANCELLED, ended_at=timezone.now())


def _forget_withdrawals(rehearsers: QuerySet[Participant]) -> None:
    Withdrawal._base_manager.filter(participant__in=rehearsers).delete()
