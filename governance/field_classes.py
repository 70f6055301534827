"""The class of every model field, from field_classes.toml."""

import tomllib
from enum import StrEnum
from functools import cache
from pathlib import Path
from typing import Any

from django.db.models import Field


class FieldClass(StrEnum):
    IDENTIFYING = "identifying"
    PSEUDONYMOUS = "pseudonymous"
    NEITHER = "neither"


@cache
def classes() -> dict[tuple[str, str], FieldClass]:
    """By the model's label and the field's name."""
    listed = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return {
        (label, name): FieldClass(kind)
        for label, kinds in listed.items()
        for kind, names in kinds.items()
        for name in names.split()
    }


def class_of(field: "Field[Any, Any]") -> FieldClass:
    """A field that nobody has classed yet is taken to be identifying."""
    return classes().get((field.model._meta.label, field.name), FieldClass.IDENTIFYING)
