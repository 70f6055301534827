"""A study's conditions as a table: reading factors from them, and saving the table's edits. No factor is stored."""

import json
from collections import Counter
from collections.abc import Sequence
from copy import copy
from math import prod
from typing import NamedTuple
from uuid import uuid4

from pydantic import BaseModel, JsonValue

from governance import deleting
from language.errors import InputError
from portal.design.condition_changes import Setting, change_settings, problems_in
from studies.design import save_valid
from studies.models import Condition, Study
from studies.schema import SettingsError

MOST_CONDITIONS = 200  # that the table makes. A study file may bring more.
GONE = "Someone else deleted a condition of this table while you had the page open."


class Row(BaseModel):
    """A condition, or with `is_new` a copy of it. `edits` has only the cells that were changed, by `Setting.key`."""

    source: int
    is_new: bool = False
    name: str
    opened_name: str = ""
    edits: dict[str, JsonValue] = {}


class Table(BaseModel):
    rows: list[Row]
    removed: list[int] = []


class Fault(NamedTuple):
    row: int
    key: str  # of a setting, or "name"
    text: str
    in_full: str  # with the names of the condition and the setting


class RefusedCells(InputError):
    def __init__(self, faults: Sequence[Fault]) -> None:
        super().__init__(" ".join(fault.in_full for fault in faults))
        self.faults = faults


def _combinations(settings: Sequence[Setting]) -> Counter[str]:
    rows = zip(*(each.values.values() for each in settings), strict=True)
    return Counter(json.dumps(row, sort_keys=True) for row in rows)


def factors_among(settings: Sequence[Setting], conditions: int) -> list[Setting]:
    """Return the settings that are fully crossed with each other, preferring those whose levels are equally common.

    Any other setting that differs follows a factor, or is an exception in some cells.
    """
    differing = [each for each in settings if each.differs and len(each.values) == conditions]
    found: list[Setting] = []
    for setting in sorted(differing, key=lambda each: len(set(_combinations([each]).values())) > 1):
        crossed = [*found, setting]
        if len(_combinations(crossed)) == prod(len(_combinations([each])) for each in crossed):
            found = crossed
    return found


def _edited(source: Condition, row: Row) -> Condition:
    condition = copy(source)
    if row.is_new:
        condition.id, condition._state.adding = None, True
    if row.is_new or row.name != row.opened_name:
        condition.name = row.name.strip()
    changes: dict[str, dict[str, JsonValue]] = {}
    for key, value in row.edits.items():
        part, _, name = key.rpartition(".")
        changes.setdefault(part, {})[name] = value
    if changes.keys() - {"", *(game.part for game in source.games)}:
        raise InputError("Someone else removed a game of this table while you had the page open.")
    if changes:
        change_settings(condition, changes)
    return condition


def _checked(stored: dict[int, Condition], table: Table) -> list[Condition]:
    """Return each row's condition, unsaved, or refuse every cell that is wrong."""
    listed = {*table.removed, *(row.source for row in table.rows if not row.is_new)}
    names = {each.name for each in stored.values() if each.id not in listed}
    conditions, faults = [], []
    for place, row in enumerate(table.rows):
        if row.source not in stored:
            raise InputError(GONE)
        try:
            conditions.append(condition := _edited(stored[row.source], row))
        except SettingsError as error:
            for each in problems_in(stored[row.source], error):
                key = f"{each.part}.{each.name}" if each.part and stored[row.source].other_games else each.name
                faults.append(Fault(place, key, each.text, f"“{row.name}”, {each}"))
            continue
        if condition.name in names or not 0 < len(condition.name) <= 200 or "\0" in condition.name:
            text = (
                "Another condition has this name."
                if condition.name in names
                else "Give it a name of up to 200 letters."
            )
            faults.append(Fault(place, "name", text, f"Row {place + 1}, Name: {text}"))
        names.add(condition.name)
    if faults:
        raise RefusedCells(faults)
    return conditions


def save_table(study: Study, table: Table) -> tuple[list[Condition], list[Condition]]:
    """Apply the table in the caller's transaction. Return the conditions that were written, and those removed.

    A condition that the table does not mention, such as one that somebody has added meanwhile, stays.
    """
    stored = {each.id: each for each in study.conditions.prefetch_related("study__parts")}
    if not 0 < len(table.rows) <= max(MOST_CONDITIONS, len(stored)):
        raise InputError(f"The table may have 1 to {MOST_CONDITIONS} conditions, and has {len(table.rows):,}.")
    kept = [row.source for row in table.rows if not row.is_new]
    if len({*kept, *table.removed}) < len(kept) + len(table.removed):
        raise InputError("The table lists a condition twice. Reload the page.")
    removed = [stored[each] for each in table.removed if each in stored]
    if played := [each for each in removed if deleting.real_sessions(each).exists()]:
        raise InputError(f"“{played[0]}” has sessions, so it cannot be removed.")

    def content(each: Condition) -> tuple[object, ...]:
        return each.name, each.values, each.other_games

    written = [each for each in _checked(stored, table) if not each.id or content(each) != content(stored[each.id])]
    for each in removed:
        deleting.remove_rehearsals(each)
        each.delete()
    for each in written:  # Their names are set free first, since two may swap them.
        study.conditions.filter(id=each.id).update(name=uuid4().hex)
    for each in written:
        save_valid(each)
    return written, removed
