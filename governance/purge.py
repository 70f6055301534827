"""Clearing erased bytes out of SQLite's free space and its write-ahead log."""

import logging
from functools import partial
from pathlib import Path

from django.conf import settings
from django.db import OperationalError, connection
from django.db.models import Q
from django.utils import timezone

from analysis.site.runs import forget_scores
from sessions.engine import erased
from sessions.models import Session
from sessions.seating.lobby import PRESENCE
from studies import jobs
from studies.discarding import discard_due
from studies.models import Participant, Study, Withdrawal

log = logging.getLogger(__name__)

# Rewriting the file holds up every writer. Above this size it waits until nobody is playing or in a lobby.
QUICK_BYTES = 50_000_000
WAIT_MILLISECONDS = 500


def _reminder() -> Path:
    """A file that exists while a clearing has been put off."""
    return Path(settings.HOME, "clearing-due")


def is_waiting() -> bool:
    return _reminder().exists() or Withdrawal.objects.filter(purged_at=None).exists()


def purge() -> None:
    """Finish the erasures that are waiting for it. What cannot be finished now, the scheduled job tries again."""
    due = Withdrawal.objects.filter(purged_at=None).exclude(participant__seat__in=erased.unscored().values("seat"))
    studies = dict(due.values_list("id", "participant__study"))
    failed = {
        study.id
        for study in Study.objects.filter(id__in=set(studies.values()))
        if not jobs.attempt("Erasing the scores of erased texts", study.id, partial(forget_scores, study))
    }
    waiting = [pk for pk, study_id in studies.items() if study_id not in failed]
    # An erasure sets aside the replays of the person's session, and is not finished while those are stored.
    if waiting and not jobs.attempt("Deleting the replays of erased texts", None, discard_due):
        return
    if (waiting or _reminder().exists()) and clear_free_space():
        Withdrawal.objects.filter(id__in=waiting).update(purged_at=timezone.now())


def clear_free_space() -> bool:
    """Whether nothing deleted is left in the files. PostgreSQL's own files are its administrator's to vacuum."""
    if connection.vendor != "sqlite":
        return True
    _reminder().unlink(missing_ok=True)
    if connection.in_atomic_block or not _rewrite():
        _reminder().touch()
        return False
    return True


def _rewrite() -> bool:
    is_between_games = Q(status=Session.Status.WAITING, paused_at=None, seats__isnull=False)
    running = Session.objects.filter(Q(status=Session.Status.RUNNING) | is_between_games, purpose=Session.Purpose.LIVE)
    in_lobby = Participant.objects.filter(step=Participant.Step.LOBBY, seen_at__gte=timezone.now() - PRESENCE)
    is_played = running.exists() or in_lobby.exists()
    rewrites = not is_played or _pragma("page_count") * _pragma("page_size") < QUICK_BYTES
    usual_wait = _pragma("busy_timeout")
    try:
        if rewrites:
            # secure_delete zeroes a deleted row, but not the copies that moving rows between pages left behind.
            connection.cursor().execute("VACUUM")
        # A long reader, such as an export, blocks the checkpoint, which would hold up the writers as it waits.
        _pragma(f"busy_timeout={WAIT_MILLISECONDS}")
        return _pragma("wal_checkpoint(TRUNCATE)") == 0 and rewrites
    except OperationalError as error:
        log.warning("The database's free space will be cleared later: %s", error)
        return False
    finally:
        _pragma(f"busy_timeout={usual_wait}")


def _pragma(name: str) -> int:
    with connection.cursor() as cursor:
        return int(cursor.execute(f"PRAGMA {name}").fetchone()[0])
