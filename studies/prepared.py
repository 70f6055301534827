"""Queries that a loop repeats, compiled to SQL once. Django takes ten times as long to build one as to run it."""

from collections.abc import Callable, Hashable
from contextvars import ContextVar
from functools import lru_cache
from typing import Any, ParamSpec

from django.db import connection, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import DateTimeField, Expression, Field, QuerySet
from django.db.models.sql.compiler import SQLCompiler
from django.utils import timezone

P = ParamSpec("P")

_is_compiling = ContextVar("is_compiling", default=False)


class Parameter(Expression):
    """Stands in a prepared query for a value that is given each time it runs."""

    def __init__(self, name: str, output_field: "Field[Any, Any]") -> None:
        super().__init__(output_field)
        self.name = name

    def as_sql(self, compiler: SQLCompiler, connection: BaseDatabaseWrapper) -> tuple[str, tuple[Any, ...]]:
        return "%s", (self if _is_compiling.get() else self.value_in({}, connection),)

    def value_in(self, given: dict[str, object], database: BaseDatabaseWrapper) -> Any:
        return self.output_field.get_db_prep_value(({"now": timezone.now()} | given)[self.name], database)


# The time at which the query runs, unless it is given as `now`. It also serves in queries that are not prepared.
NOW = Parameter("now", DateTimeField())


class Prepared:
    """A `values_list` query. Its cells come as the driver gives them: JSON is text, and a time may have no zone."""

    def __init__(self, rows: QuerySet[Any, Any]) -> None:
        before = _is_compiling.set(True)
        try:
            self.sql, self.parameters = rows.query.sql_with_params()
        finally:
            _is_compiling.reset(before)

    def rows(self, limit: int | None = None, **given: object) -> list[tuple[Any, ...]]:
        database = connections["default"]
        values = [each.value_in(given, database) if isinstance(each, Parameter) else each for each in self.parameters]
        with database.cursor() as cursor:
            cursor.execute(self.sql if limit is None else f"{self.sql} LIMIT {limit:d}", values)
            return list(cursor.fetchall())

    def exists(self, **given: object) -> bool:
        return bool(self.rows(1, **given))


def prepared(build: Callable[P, QuerySet[Any, Any]]) -> Callable[P, Prepared]:
    """Keep a function's query for each set of arguments. It may depend only on them, and on `NOW` for the time."""

    @lru_cache(maxsize=256)
    def compiled(_vendor: str, *arguments: Hashable, **named: Hashable) -> Prepared:
        return Prepared(build(*arguments, **named))  # type: ignore[arg-type]

    return lambda *arguments, **named: compiled(connection.vendor, *arguments, **named)
