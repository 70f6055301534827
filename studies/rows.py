"""Reading by plain SQL, for the rows that every request of a participant needs. Django builds a query slowly."""

from typing import TypeVar

from django.db import connections
from django.db.models import Model

Row = TypeVar("Row", bound=Model)


def _from_where(model: type[Model], values: dict[str, int | str]) -> str:
    quoted = connections["default"].ops.quote_name
    return f"FROM {quoted(model._meta.db_table)} WHERE " + " AND ".join(f"{quoted(name)} = %s" for name in values)


def rows_with(model: type[Row], **values: int | str) -> list[Row]:
    """Return the whole rows whose columns have these values, in no order."""
    return list(model._base_manager.raw(f"SELECT * {_from_where(model, values)}", list(values.values())))


def lock_with(model: type[Model], **values: int | str) -> bool:
    """Take the row lock of `locks.locking` on the row whose columns have these values. False if there is none."""
    database = connections["default"]
    clause = "FOR NO KEY UPDATE" if database.features.has_select_for_update else ""
    with database.cursor() as cursor:
        cursor.execute(f"SELECT 1 {_from_where(model, values)} {clause}", list(values.values()))
        return cursor.fetchone() is not None
