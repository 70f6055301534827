"""Writing many rows in plain SQL, where building the query would take Django longer than running it."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, cast

from django.db import connection, connections, transaction
from django.db.models import Field, Model


def update_rows(rows: Collection[Model], names: Sequence[str]) -> None:
    """Store these fields of saved rows of one model, in plain SQL.

    Django's `bulk_update` builds a CASE for each field and row, which takes longer than all the rest of a round.
    """
    if not rows:
        return
    meta, quoted = next(iter(rows))._meta, connection.ops.quote_name
    by_name = {field.name: field for field in meta.concrete_fields}
    fields = [by_name[name] for name in names]
    changes = ", ".join(f"{quoted(str(field.column))} = %s" for field in fields)
    with transaction.mark_for_rollback_on_error(), connection.cursor() as cursor:
        values = [
            [*(field.get_db_prep_save(getattr(row, field.attname), cursor.db) for field in fields), row.pk]
            for row in rows
        ]
        cursor.executemany(f"UPDATE {quoted(meta.db_table)} SET {changes} WHERE id = %s", values)


def update_if(model: type[Model], changes: Mapping[str, object], **where: object) -> bool:
    """Make a conditional update, as `filter(**where).update(**changes)` does. True if a row had those values."""
    database, meta = connections["default"], model._meta
    cells = [(cast("Field[Any, Any]", meta.get_field(name)), cell) for name, cell in (*changes.items(), *where.items())]
    equal = [f"{database.ops.quote_name(str(field.column))} = %s" for field, _ in cells]
    setting, condition = ", ".join(equal[: len(changes)]), " AND ".join(equal[len(changes) :])
    with transaction.mark_for_rollback_on_error(), database.cursor() as cursor:
        values = [field.get_db_prep_save(cell, database) for field, cell in cells]
        cursor.execute(f"UPDATE {database.ops.quote_name(meta.db_table)} SET {setting} WHERE {condition}", values)
        return bool(cursor.rowcount)


def append_rows(rows: Sequence[Model], unique: Sequence[str] = (), replaced: Sequence[str] = ()) -> None:
    """Insert new rows of one model whose fields all have their values. The objects do not get their ids.

    Where a stored row has the same `unique` columns, its `replaced` columns are updated instead.
    """
    if not rows:
        return
    meta, quoted = rows[0]._meta, connection.ops.quote_name
    fields = [field for field in meta.concrete_fields if not field.primary_key]
    columns, places = ", ".join(quoted(str(field.column)) for field in fields), ", ".join(["%s"] * len(fields))
    changes = ", ".join(f"{quoted(column)} = EXCLUDED.{quoted(column)}" for column in replaced)
    conflict = f" ON CONFLICT ({', '.join(map(quoted, unique))}) DO UPDATE SET {changes}" if unique else ""
    with transaction.mark_for_rollback_on_error(), connection.cursor() as cursor:
        values = [[field.get_db_prep_save(getattr(row, field.attname), cursor.db) for field in fields] for row in rows]
        cursor.executemany(f"INSERT INTO {quoted(meta.db_table)} ({columns}) VALUES ({places}){conflict}", values)
