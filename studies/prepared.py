"""Queries that are written and planned once. Either takes several times as long as running a small query."""

import inspect
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar, cast

from django.db import DEFAULT_DB_ALIAS, connections, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import Field, Model, QuerySet
from django.db.models.sql.compiler import SQLCompiler

Arguments = ParamSpec("Arguments")
Row = TypeVar("Row")

_STAND_IN = 2_000_000_000  # which fits every integer column, and is no constant of any query


def _as_sent(connection: BaseDatabaseWrapper, values: Sequence[object]) -> list[object]:
    return [connection.ops.adapt_datetimefield_value(each) if isinstance(each, datetime) else each for each in values]


def _like(original: Row, **changes: object) -> Row:
    twin = object.__new__(type(original))
    vars(twin).update(vars(original), **changes)
    return twin


def _may_keep_plans(connection: BaseDatabaseWrapper) -> bool:
    """Only PostgreSQL has a pool. Without ours there may be a pooler, which hands each transaction another server."""
    return bool(getattr(connection, "pool", None))


@contextmanager
def _keeping_the_plan(connection: BaseDatabaseWrapper) -> Iterator[None]:
    """Django sends each query with its values written in, and so has it planned each time."""
    if not _may_keep_plans(connection):
        yield
        return
    from psycopg import Cursor

    connection.ensure_connection()
    raw = connection.connection
    before = raw.cursor_factory, raw.prepare_threshold
    raw.cursor_factory, raw.prepare_threshold = Cursor, 0
    try:
        yield
    finally:
        raw.cursor_factory, raw.prepare_threshold = before


def prepared(build: Callable[Arguments, QuerySet[Any, Row]]) -> Callable[Arguments, list[Row]]:
    """Makes a function that builds a query return its rows instead.

    Its arguments are annotated `int`, `str` or `datetime`, are given by position, and reach filters as they are.
    """
    kinds = [each.annotation for each in inspect.signature(build).parameters.values()]
    stand_ins = [
        datetime.fromtimestamp(place, UTC) if kind is datetime else kind(_STAND_IN + place)
        for place, kind in enumerate(kinds)
    ]

    @cache
    def written(vendor: str) -> tuple[QuerySet[Any, Row], SQLCompiler, str, Sequence[object], list[object]]:
        rows: QuerySet[Any, Row] = build(*stand_ins)  # type: ignore[call-arg, arg-type]
        compiler = rows.query.get_compiler(DEFAULT_DB_ALIAS)
        sql, parameters = compiler.as_sql()
        sent = _as_sent(compiler.connection, stand_ins)
        if not all(each in parameters for each in sent):
            raise TypeError(f"{build.__name__} does not put each of its arguments into the query as it is.")
        converters = compiler.get_converters([column[0] for column in compiler.select])
        vars(compiler)["get_converters"] = lambda columns: converters
        return rows, compiler, sql, parameters, sent

    @wraps(build)
    def run(*arguments: Arguments.args, **_: Arguments.kwargs) -> list[Row]:
        connection = connections[DEFAULT_DB_ALIAS]
        rows, compiler, sql, parameters, sent = written(connection.vendor)
        given = dict(zip(sent, _as_sent(connection, arguments), strict=True))
        parameters = [given.get(each, each) for each in parameters]
        compiler = _like(compiler, connection=connection, as_sql=lambda: (sql, parameters))
        with _keeping_the_plan(connection):
            return list(_like(rows, _query=_like(rows.query, get_compiler=lambda *_, **__: compiler)))

    return run


def write_fields(rows: Collection[Model], names: Collection[str], **still: str | None) -> int:
    """Store these fields of saved rows of one model, where the columns in `still` hold those values. Returns how many.

    `bulk_update` would build a CASE for each field and row, and `update` compiles a query for each row.
    """
    if not rows:
        return 0
    connection, meta = connections[DEFAULT_DB_ALIAS], next(iter(rows))._meta
    quoted, fields = connection.ops.quote_name, [cast("Field[Any, Any]", meta.get_field(name)) for name in names]
    changes = ", ".join(f"{quoted(str(field.column))} = %s" for field in fields)
    tests = "".join(f" AND {quoted(name)} {'IS NULL' if held is None else '= %s'}" for name, held in still.items())
    sql, held = f"UPDATE {quoted(meta.db_table)} SET {changes} WHERE id = %s{tests}", still.values()
    values = [
        [field.get_db_prep_save(getattr(row, field.attname), connection) for field in fields]
        + [row.pk, *(each for each in held if each is not None)]
        for row in rows
    ]
    with transaction.mark_for_rollback_on_error(), _keeping_the_plan(connection), connection.cursor() as cursor:
        if len(values) == 1:
            cursor.execute(sql, values[0])
        else:
            cursor.executemany(sql, values)
        return int(cursor.rowcount)
