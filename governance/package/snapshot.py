"""Reading many tables as they were at one moment, while a live session goes on writing."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from django.db import connection, transaction


@contextmanager
def snapshot() -> Iterator[None]:
    """A transaction for reading only. It sees no later commit and makes no writer wait."""
    with ExitStack() as stack:
        if connection.in_atomic_block:
            pass  # The caller's own transaction decides what it sees.
        elif connection.vendor == "postgresql":
            stack.enter_context(transaction.atomic())
            with connection.cursor() as cursor:
                cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
        else:
            # The site's transactions take SQLite's one write lock as they begin. This one must not.
            connection.ensure_connection()
            sqlite: Any = connection
            usual, sqlite.transaction_mode = sqlite.transaction_mode, "DEFERRED"
            try:
                stack.enter_context(transaction.atomic())
            finally:
                sqlite.transaction_mode = usual
        yield
