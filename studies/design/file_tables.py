"""Checking the tables of a study file against the rows that they become."""

from collections.abc import Iterable, Mapping
from decimal import Decimal
from functools import cache
from typing import Any

from django.db import models
from pydantic import TypeAdapter, ValidationError

from language.validation_messages import unknown_name, validation_message
from studies.schema import SettingsError

_adapter = cache(TypeAdapter)


def keys_of(model: type[models.Model], names: Iterable[str]) -> dict[str, type]:
    """The Python type of each named field."""
    fields = {field.name: field for field in model._meta.fields}
    return {name: type(fields[name].to_python(1)) for name in names}


def checked_table(where: str, table: object, kinds: Mapping[str, type]) -> dict[str, Any]:
    """A table whose keys are all known and whose values are of their kinds. `where` is empty at the top of a file."""
    if not isinstance(table, dict):
        raise SettingsError({where: "Write it as a table."})
    values = {}
    for key, value in table.items():
        at = f"{where}.{key}".removeprefix(".")
        if key not in kinds:
            raise SettingsError({at: unknown_name("key", key, kinds)})
        if isinstance(value, str) and "\0" in value:
            raise SettingsError({at: "A NUL character is not allowed."})
        try:
            # TOML has no decimals, so an amount comes as a number or as text.
            values[key] = _adapter(kinds[key]).validate_python(value, strict=kinds[key] is not Decimal)
        except ValidationError as error:
            raise SettingsError({at: validation_message(error.errors()[0])}) from None
    return values
