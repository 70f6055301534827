"""Reading a study's design once for many participants' requests, and a person's own rows once in each request."""

import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import ParamSpec, TypeVar, cast

from django.db import connection

from studies.models import AuditHead

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Results = dict[Hashable, object]

LONGEST_SECONDS = 2  # for what changes with no entry in the log, such as the date on which an approval expires

_of_request: ContextVar[Results | None] = ContextVar("request cache", default=None)
_of_design: ContextVar[Results | None] = ContextVar("design cache", default=None)


class DesignCache:
    """What a web process has read of the designs, for as long as the audit log has no new entry.

    Every edit, erasure and start of a session is logged in its own transaction, so the next request sees it.
    """

    def __init__(self) -> None:
        self._latest: tuple[Hashable, Results] = None, {}

    def results(self) -> Results:
        with connection.cursor() as cursor:
            cursor.execute(f"SELECT hash FROM {AuditHead._meta.db_table}")
            version = cursor.fetchone(), time.monotonic() // LONGEST_SECONDS
        if (latest := self._latest)[0] != version:
            latest = self._latest = version, {}
        return latest[1]


@contextmanager
def request_cache(designs: DesignCache | None = None) -> Iterator[None]:
    """Enter this before reading any row. Without `designs`, all that was read is forgotten at the end."""
    design, request = _of_design.set(designs.results() if designs else {}), _of_request.set({})
    try:
        yield
    finally:
        _of_design.reset(design)
        _of_request.reset(request)


def _cached(read: Callable[Arguments, Result], store: ContextVar[Results | None]) -> Callable[Arguments, Result]:
    """Outside `request_cache` the function runs every time. So it does in a transaction, which needs current rows."""

    @wraps(read)
    def cached(*arguments: Arguments.args, **named: Arguments.kwargs) -> Result:
        results = store.get()
        if results is None or connection.in_atomic_block:
            return read(*arguments, **named)
        if (key := (read, arguments, *named.items())) not in results:
            results[key] = read(*arguments, **named)
        return cast(Result, results[key])

    return cached


def once_per_request(read: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    return _cached(read, _of_request)


def once_per_design(read: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Many people's requests share the result, so it must hold nothing of a person, and nobody may change it."""
    return _cached(read, _of_design)
