"""The [[parts]] and `counterbalance` of a study file.

A part that is a questionnaire is stored as one. So its keys are handed to the section `questionnaires` on reading,
and taken back from there on writing.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from studies.design.creating import check_row
from studies.design.file_tables import checked_table, keys_of
from studies.design.game_settings import GameValues, naming
from studies.design.part_rules import check_sequence, match_of
from studies.models import Part
from studies.parts import SESSION_SETTINGS
from studies.schema import SettingsError, schema_of

Table = dict[str, Any]

WAVE_KEYS = keys_of(Part, ["after_days", "open_days", "pay"])
SHARED_KEYS = keys_of(Part, ["name", "title"]) | WAVE_KEYS
KEYS: dict[str, dict[str, type]] = {
    Part.Kind.GAME: SHARED_KEYS | keys_of(Part, ["game", "regroup", "wait_minutes"]) | {"match": dict},
    Part.Kind.QUESTIONNAIRE: SHARED_KEYS,
    Part.Kind.PAGE: SHARED_KEYS | keys_of(Part, ["text"]),
}
MARKS = {"game": Part.Kind.GAME, "text": Part.Kind.PAGE} | dict.fromkeys(
    ("questions", "template"), Part.Kind.QUESTIONNAIRE
)


class ListedPart(NamedTuple):
    """An unsaved part, with the rest of its table: a game's settings, or a questionnaire's keys."""

    part: Part
    rest: Table


def read_parts(data: Mapping[str, Any]) -> list[ListedPart]:
    tables, moving = data.get("parts", []), data.get("counterbalance", [])
    if not isinstance(tables, list) or not all(isinstance(each, dict) for each in tables):
        raise SettingsError({"parts": "Write each part as a table: [[parts]]."})
    if not isinstance(moving, list) or not all(isinstance(each, str) for each in moving):
        raise SettingsError({"counterbalance": "It must be a list of parts' names."})
    listed = [_read(table, position, moving) for position, table in enumerate(tables)]
    for name in moving:
        if name not in [each.part.name for each in listed]:
            raise SettingsError({"counterbalance": f"No part is named {name!r}."})
        if moving.count(name) > 1:
            raise SettingsError({"counterbalance": f"It names the part {name!r} twice."})
    if listed:
        check_sequence([each.part for each in listed])
    return listed


def _read(table: Table, position: int, moving: Sequence[str]) -> ListedPart:
    if not isinstance(name := table.get("name"), str) or not name:
        raise SettingsError({f"parts[{position + 1}].name": "A part needs a name."})
    where = f"parts.{name[:60]}"
    kinds = {Part.Kind.GAME} if "game" in table and "questions" not in table else {*map(MARKS.get, table)} - {None}
    if len(kinds) != 1:
        raise SettingsError({where: "Give it exactly one of these: a game, a text, or questions or their template."})
    kind = str(kinds.pop())
    rest = {} if kind == Part.Kind.PAGE else {key: value for key, value in table.items() if key not in KEYS[kind]}
    fields = checked_table(where, {key: value for key, value in table.items() if key not in rest}, KEYS[kind])
    if not fields.get("after_days") and (stray := sorted(fields.keys() & {"open_days", "pay"})):
        raise SettingsError({f"{where}.{stray[0]}": "It belongs to a part that begins a later wave with after_days."})
    if kind == Part.Kind.QUESTIONNAIRE and (stray := sorted(rest.keys() & {"stage", "part"})):
        raise SettingsError({f"{where}.{stray[0]}": "A part is asked where it is listed, so leave this out."})
    part = Part(kind=kind, position=position, is_counterbalanced=name in moving, **fields)
    check_part(part)
    return ListedPart(part, rest)


def check_part(part: Part) -> None:
    """Check a part's own fields, and bring its match into the stored form."""
    with naming(part.name[:60]):
        check_row(part, exclude=["study"])
        if part.is_game:
            schema_of(part.game)
    part.match = match.stored() if (match := match_of(part)) else {}


def with_questionnaires(sections: Table, listed: Sequence[ListedPart]) -> Table:
    """Return the file's sections, with the questionnaires that are parts among the others."""
    others = sections.get("questionnaires", [])
    if not isinstance(others, list):
        return sections  # The section itself refuses that.
    for number, table in enumerate(others, 1):
        if isinstance(table, dict) and ("part" in table or table.get("stage") == "part"):
            raise SettingsError({f"questionnaires[{number}]": "Write a part as a table of its own: [[parts]]."})
    own = [
        {"stage": "part", "part": part.name} | ({"title": part.title} if part.title else {}) | rest
        for part, rest in listed
        if part.kind == Part.Kind.QUESTIONNAIRE
    ]
    return sections | {"questionnaires": [*others, *own]} if own else sections


def as_dumped(data: Mapping[str, Any]) -> list[ListedPart]:
    """Read the parts of a file that this site wrote. Nothing is checked, since its games may be gone."""
    listed = []
    for table in data.get("parts", []):
        kind = next(kind for mark, kind in MARKS.items() if mark in table)
        fields = {key: value for key, value in table.items() if key in KEYS[kind]}
        part = Part(kind=kind, is_counterbalanced=table["name"] in data.get("counterbalance", []), **fields)
        listed.append(ListedPart(part, {key: value for key, value in table.items() if key not in fields}))
    return listed


def factored(conditions: Mapping[str, Sequence[GameValues]]) -> tuple[list[Table], dict[str, Table]]:
    """Return each condition's session settings with what is its own in each game, and what all share in each game."""
    shared: dict[str, Table] = {}
    for games in zip(*conditions.values(), strict=True):
        shared[games[0].part] = {
            key: value
            for key, value in games[0].values.items()
            if key not in (*SESSION_SETTINGS, *KEYS[Part.Kind.GAME], *MARKS)
            and all(each.values.get(key) == value for each in games)
        }
    tables = []
    for name, played in conditions.items():
        own = {
            part: rest
            for part, _, values in played
            if (rest := {k: v for k, v in values.items() if k not in shared[part] and k not in SESSION_SETTINGS})
        }
        session = {key: value for key, value in played[0].values.items() if key in SESSION_SETTINGS}
        tables.append({"name": name} | session | ({"parts": own} if own else {}))
    return tables, shared


def with_parts(data: Table, parts: Sequence[Part], settings: Mapping[str, Table]) -> Table:
    """Return a dumped file with its parts, into which the questionnaires that are parts move."""
    questionnaires = data.get("questionnaires", [])
    asked = {
        each["part"]: {key: value for key, value in each.items() if key not in ("stage", "part")}
        for each in questionnaires
        if each.get("part")
    }
    tables = [_table(part) | settings.get(part.name, {}) | asked.get(part.name, {}) for part in parts]
    moving = [part.name for part in parts if part.is_counterbalanced]
    others = [each for each in questionnaires if not each.get("part")]
    whole = data | {"counterbalance": moving, "parts": tables, "questionnaires": others}
    return {key: content for key, content in whole.items() if content != []}


def _table(part: Part) -> Table:
    table: Table = {"name": part.name, "title": part.title}
    if part.after_days:
        table |= {"after_days": part.after_days, "open_days": part.open_days, "pay": f"{float(part.pay):.2f}"}
    if part.is_game:
        table |= {"game": part.game, "regroup": part.regroup, "wait_minutes": part.wait_minutes}
        return table | ({"match": json.loads(json.dumps(part.match, sort_keys=True))} if part.match else {})
    own: Table = {"text": part.text} if part.kind == Part.Kind.PAGE else {"questions": []}
    return table | own
