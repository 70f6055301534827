"""A column of an exported table: its type, label and scale, and the levels of export that hold it."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from decimal import Decimal
from enum import StrEnum
from typing import Any

from django.db.models.expressions import Combinable

Row = dict[str, Any]


class Level(StrEnum):
    IDENTIFIED = "identified"
    PSEUDONYMISED = "pseudonymised"
    DEIDENTIFIED = "deidentified"


LEVELS = {
    Level.PSEUDONYMISED: "Pseudonymised: no identifiers, but all free text, in which people may have named themselves.",
    Level.DEIDENTIFIED: "De-identified: no identifiers, no free text and no clock times.",
    Level.IDENTIFIED: "Identified: everything, with the identifiers of participants.",
}


class Type(StrEnum):
    """Named as in a Frictionless table schema, apart from JSON, which a CSV holds as a string."""

    STRING = "string"
    INTEGER = "integer"
    NUMBER = "number"
    BOOLEAN = "boolean"
    DATETIME = "datetime"
    DATE = "date"
    JSON = "json"


def _number(value: Any) -> Any:
    if isinstance(value, timedelta):
        return value.total_seconds()
    return float(value) if isinstance(value, Decimal) else value


_FOR_JSON: dict[Type, Callable[[Any], Any]] = {
    Type.NUMBER: _number,
    Type.DATETIME: lambda value: value.isoformat(timespec="microseconds").replace("+00:00", "Z"),
    Type.DATE: lambda value: value.isoformat(),
}
FOR_CSV = _FOR_JSON | {
    Type.BOOLEAN: lambda value: "true" if value else "false",
    Type.JSON: lambda value: json.dumps(value, ensure_ascii=False),
}


@dataclass(frozen=True)
class Column:
    """`source` is a field's path or an expression; by default the column's name, and None if no query gives it.

    The table takes the type, the choices and whether it is an identifier from the source's model field.
    """

    name: str
    label: str
    source: str | Combinable | None = ""
    type: Type = Type.STRING
    categories: Mapping[Any, str] = field(default_factory=dict)
    scale: str = ""
    free_text: bool = False
    identifying: bool = False
    of_researcher: bool = False  # A researcher's name is no participant's identifier, and an auditor needs it.
    needs_parts: bool = False  # A study without parts lacks the column.
    categories_without_parts: Mapping[Any, str] = field(default_factory=dict)

    @property
    def is_clock(self) -> bool:
        return self.type in (Type.DATETIME, Type.DATE)

    def is_in(self, level: Level) -> bool:
        if self.identifying:
            return level is Level.IDENTIFIED
        return level is not Level.DEIDENTIFIED or not (self.free_text or self.is_clock)

    def for_json(self, value: Any) -> Any:
        if value is None or (value == "" and self.categories):
            return None
        return _FOR_JSON[self.type](value) if self.type in _FOR_JSON else value

    def for_csv(self, value: Any) -> Any:
        return FOR_CSV[self.type](value) if value is not None and self.type in FOR_CSV else value
