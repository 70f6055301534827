"""One run's lease on a study's analysis. A killed run stops renewing it, and another takes over."""

import json
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any

from django.db import Error, connection, transaction
from django.db.models import F
from django.utils import timezone

from analysis.models import Analysis, CachedValue
from analysis.site import runs

TERM = timedelta(seconds=60)
RENEW_SECONDS = 10


class LeaseLost(Exception):
    """The options changed, texts were erased, or the run was given up for dead."""


class RunLease:
    def __init__(self, study_id: int) -> None:
        self.study_id = study_id
        self._token = secrets.token_hex(16)

    def take(self) -> Analysis | None:
        """The analysis, if it is due and no other run got there first."""
        start = {"lease": self._token, "leased_until": timezone.now() + TERM, "done": 0, "total": 0, "step": "Starting"}
        runs.due().filter(study=self.study_id).update(attempts=F("attempts") + 1, hinted_at=None, **start)
        return Analysis.objects.filter(study=self.study_id, lease=self._token).first()

    def write(self, **changes: object) -> None:
        """Renew the lease and change the row. In a transaction, the lease then lasts until the commit."""
        leased = Analysis.objects.filter(study=self.study_id, lease=self._token)
        if not leased.update(**{"leased_until": timezone.now() + TERM, **changes}):
            raise LeaseLost

    def progress(self, done: int, total: int, step: str) -> None:
        self.write(done=done, total=total, step=step)

    @contextmanager
    def renewed(self) -> Iterator[None]:
        """Keep the lease through steps that take longer than its term."""
        over = threading.Event()

        def renew() -> None:
            while not over.wait(RENEW_SECONDS):
                with suppress(LeaseLost, Error):
                    self.write()
                connection.close()

        thread = threading.Thread(target=renew, daemon=True)
        thread.start()
        try:
            yield
        finally:
            over.set()
            thread.join()


class StoredCache:
    """The pipeline's cache in the database. It writes only under the lease, so nothing outlives an erasure."""

    def __init__(self, lease: RunLease, kind: CachedValue.Kind) -> None:
        self._lease = lease
        self._owner: dict[str, Any] = {"study_id": lease.study_id, "kind": kind}
        self._rows = CachedValue.objects.filter(**self._owner)
        self._used: set[str] = set()

    def get(self, key: str, /) -> Any:
        self._used.add(key)
        return json.loads(self._rows.filter(key=key).values_list("value", flat=True).first() or "null")

    def __setitem__(self, key: str, value: object, /) -> None:
        text = json.dumps(value)
        with transaction.atomic():
            self._lease.write()
            CachedValue.objects.update_or_create(**self._owner, key=key, defaults={"value": text})

    def drop_unused(self) -> None:
        for key in set(self._rows.values_list("key", flat=True)) - self._used:
            self._rows.filter(key=key).delete()
