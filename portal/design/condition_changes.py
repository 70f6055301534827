"""The settings of all of a condition's games: listing them, changing them, and wording what is refused."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from django.http import Http404
from pydantic import JsonValue

from portal.design.condition_editors import Editor, as_label, editors_of, label_of
from studies.design.parts import with_settings
from studies.models import Condition
from studies.parts import SESSION_SETTINGS
from studies.schema import GameSettings, SettingsError, schema_of

# How the problems of an event name a setting: "From round 5, max_tokens: ..." and "Round 5: agents must ...".
EVENT_KEY = re.compile(r"(?<=\d, )\w+(?=: )|(?<=\d: )\w+(?= must )")


@dataclass
class Setting:
    """One setting across a study's conditions. `part` is empty if it is the session's, or there are no parts."""

    part: str
    name: str
    label: str
    editor: Editor
    values: dict[Condition, JsonValue] = field(default_factory=dict)

    @property
    def key(self) -> str:
        return f"{self.part}.{self.name}" if self.part else self.name

    @property
    def differs(self) -> bool:
        first, *others = self.values.values()
        return any(each != first for each in others)


@dataclass(frozen=True)
class Problem:
    part: str
    name: str
    label: str
    text: str

    def __str__(self) -> str:
        return f"{self.label}: {self.text}"


def game_in(condition: Condition, part: str) -> Condition:
    """Return the condition as the named game has it, or as its first game does."""
    for game in condition.games:
        if part in ("", game.part):
            return game
    raise Http404


def _prefixes(condition: Condition) -> dict[str, str]:
    """Return what goes before the label of each game's setting. With one game, nothing does."""
    return {part.name: f"{part}: " for part in condition.study.parts.all()} if condition.other_games else {}


def settings_of(conditions: Sequence[Condition]) -> list[Setting]:
    """Return every setting of every game, with its value in each condition that has it."""
    found: dict[tuple[str, str], Setting] = {}
    prefixes, editors = _prefixes(conditions[0]) if conditions else {}, {}
    for condition in conditions:
        for game in condition.games if condition.other_games else [condition]:
            if game.game not in editors:
                editors[game.game] = editors_of(schema_of(game.game))
            for name, value in game.settings.model_dump(mode="json").items():
                part, editor = "" if name in SESSION_SETTINGS else game.part, editors[game.game][name]
                if (part, name) not in found:
                    found[part, name] = Setting(part, name, prefixes.get(part, "") + editor["label"], editor)
                found[part, name].values.setdefault(condition, value)
    return list(found.values())


def varied_settings(game: Condition) -> list[str]:
    """Return the names of this game's settings that differ between the study's conditions."""
    conditions = game.study.conditions.prefetch_related("study__parts")
    games = [each for condition in conditions for each in condition.games]
    values = [each.settings.model_dump() for each in games if (each.part, each.game) == (game.part, game.game)]
    return [name for name in schema_of(game.game).model_fields if any(each[name] != values[0][name] for each in values)]


def change_settings(condition: Condition, changes: Mapping[str, Mapping[str, Any]]) -> None:
    """Change settings by part, without saving. The session's settings, and those under no part, go to every game."""
    shared = {name: value for own in changes.values() for name, value in own.items() if name in SESSION_SETTINGS}
    values = {}
    for game in condition.games:
        own = {**changes.get("", {}), **changes.get(game.part, {}), **shared}
        values[game.part] = schema_of(game.game).changed(game.values, own)
    with_settings(condition, values)


def _labelled(schema: type[GameSettings], text: str) -> str:
    return EVENT_KEY.sub(lambda key: label_of(schema, key[0]), text)


def problems_in(condition: Condition, error: SettingsError) -> list[Problem]:
    """Return a refusal's problems with each setting under its label."""
    schemas = {game.part: schema_of(game.game) for game in condition.games}
    prefixes, found = _prefixes(condition), []
    for key, text in error.problems.items():
        part, _, name = key.removeprefix("parts.").rpartition(".")
        schema = schemas.get(part, schema_of(condition.game))
        label = prefixes.get(part, "") + (label_of(schema, name) if name else as_label(key))
        found.append(Problem(part, name, label, _labelled(schema, text) if name == "events" else text))
    return found


def warnings_in(settings: GameSettings) -> list[str]:
    return [f"{label_of(type(settings), name)}: {warning}" for name, warning in settings.warnings()]
