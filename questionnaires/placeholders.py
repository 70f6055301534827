"""A condition's settings, such as {rounds}, in the words of a question."""

import difflib
import re
from collections.abc import Iterable
from copy import copy
from typing import ClassVar, Protocol, TypeVar

from studies.models import Study
from studies.placeholders import PLACEHOLDER, in_words
from studies.schema import GameSettings, group_of

GROUPS = ("Game", "Timing", "Pay")
TYPO_LIKENESS = 0.8


class Worded(Protocol):
    WORDED: ClassVar[tuple[str, ...]]  # the fields that can hold placeholders


Row = TypeVar("Row", bound=Worded)


def values_of(settings: GameSettings) -> dict[str, str]:
    """The settings that players may be told: none from which it would follow that there are agents, or how many."""
    return {
        name: " ".join(str(in_words(getattr(settings, name), settings.currency)).splitlines())
        for name, field in type(settings).model_fields.items()
        if (name == "rounds" or group_of(field) in GROUPS) and name not in settings.untold
    }


def filled(row: Row, settings: GameSettings | None) -> Row:
    """The row with its placeholders filled, as a copy if it has any. Braces around anything else stay."""
    if not any(PLACEHOLDER.search(getattr(row, name)) for name in row.WORDED):
        return row
    values, shown = values_of(settings) if settings else {}, copy(row)
    for name in row.WORDED:
        setattr(shown, name, PLACEHOLDER.sub(lambda match: values.get(match[1], match[0]), getattr(row, name)))
    return shown


def as_asked(text: str, played: Iterable[GameSettings]) -> str:
    """The text as players read it under all of these settings. A placeholder on which they differ stays."""
    if not PLACEHOLDER.search(text):
        return text
    told = [values_of(settings) for settings in played]

    def shared(match: re.Match[str]) -> str:
        values = {each.get(match[1], match[0]) for each in told}
        return values.pop() if len(values) == 1 else match[0]

    return PLACEHOLDER.sub(shared, text)


def problems(row: Worded, study: Study | None, is_early: bool) -> dict[str, str]:
    """For each field, why a placeholder in it cannot be filled for every condition of the study."""
    used = [(field, name) for field in row.WORDED for name in PLACEHOLDER.findall(getattr(row, field))]
    if not used or study is None:
        return {}
    conditions = {each.name: each.settings for each in study.conditions.all()}
    return {field: problem for field, name in used if (problem := _problem(name, conditions, is_early))}


def _problem(name: str, conditions: dict[str, GameSettings], is_early: bool) -> str:
    told = {condition: values_of(settings) for condition, settings in conditions.items()}
    allowed = sorted({each for values in told.values() for each in values})
    if name in allowed:
        if lacking := [condition for condition, values in told.items() if name not in values]:
            return f"The condition {lacking[0]!r} has no setting to fill {{{name}}}."
        if is_early and len({values[name] for values in told.values()}) > 1:
            return f"The conditions differ in {{{name}}}, and before the game nobody has a condition yet."
    elif any(name in type(settings).model_fields for settings in conditions.values()):
        usable = ", ".join(f"{{{each}}}" for each in allowed)
        return f"Players cannot be told {{{name}}}, as it could give the agents away. A question can use: {usable}."
    elif nearest := difflib.get_close_matches(name.lower(), allowed, 1, TYPO_LIKENESS):
        return f"Unknown placeholder {{{name}}}. Did you mean {{{nearest[0]}}}?"
    return ""
