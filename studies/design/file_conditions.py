"""The conditions of a study file, from its [defaults], [[conditions]] and [grid]."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from language.errors import InputError
from studies.design.game_settings import PREFIX, GameValues, agreed, flattened, shared_out
from studies.parts import SESSION_SETTINGS
from studies.schema import DEFAULT_GAME, SettingsError, schema_of

MAX_CONDITIONS = 1000
SHARED_TABLES = ("events", "personas")  # settings that may stand at the top, for all conditions

Table = dict[str, Any]


def read_conditions(data: Table, games: Sequence[GameValues]) -> list[Table]:
    """Return each condition's `name`, its first `game` with its settings, and under `parts` any later games.

    `games` are the file's parts that are games. The session's settings stand only beside the first.
    """
    defaults, listed, grid = _tables(data)
    if games:
        defaults, listed, grid = flattened(defaults), list(map(flattened, listed)), flattened(grid)
        _check_games(games, defaults, listed, grid)
    for key, levels in grid.items():
        if not isinstance(levels, list) or not levels:
            raise SettingsError({f"grid.{key}": "It must be a list of at least one value."})
        if any(key in each for each in listed):
            raise SettingsError({f"grid.{key}": "A condition sets it too; keep one of the two."})
    if (count := len(listed) * math.prod(map(len, grid.values()))) > MAX_CONDITIONS:
        raise InputError(f"The file has {count:,} conditions; the limit is {MAX_CONDITIONS:,}.")
    conditions: dict[str, Table] = {}
    for name, own in _cells(listed, grid):
        if name in conditions:
            raise SettingsError({"name": f"Two conditions are named {name!r}."})
        try:
            conditions[name] = _condition(name, {"game": DEFAULT_GAME} | defaults | own, games)
        except SettingsError as error:
            raise InputError(f"Condition {name!r}: {error}") from None
    return list(conditions.values())


def _tables(data: Table) -> tuple[Table, list[Table], Table]:
    defaults, listed, grid = data.get("defaults", {}), data.get("conditions", [{}]), data.get("grid", {})
    if not isinstance(defaults, dict):
        raise SettingsError({"defaults": "Write it as a table: [defaults]."})
    for key in filter(data.__contains__, SHARED_TABLES):
        if key in defaults:
            raise SettingsError({key: "They are under [defaults] too; keep one of the two."})
        defaults = defaults | {key: data[key]}
    if not isinstance(listed, list) or not listed or not all(isinstance(each, dict) for each in listed):
        raise SettingsError({"conditions": "Write each condition as a table: [[conditions]]."})
    if not isinstance(grid, dict):
        raise SettingsError({"grid": "Write it as a table: [grid]."})
    return defaults, listed, grid


def _check_games(games: Sequence[GameValues], defaults: Table, listed: Sequence[Table], grid: Table) -> None:
    """Refuse what would vary between conditions and have no effect, because the parts decide it."""
    played = [each.game for each in games]
    if "game" in grid or any(each.get("game", played[0]) not in played for each in (defaults, *listed)):
        raise SettingsError({"game": "The parts say which games are played, the same in every condition."})
    for key in dict.fromkeys([*grid, *(key for each in listed for key in each)]):
        knowing = [each for each in games if key == "game" or key in schema_of(each.game).model_fields]
        varies = key in grid or any(each.get(key) != listed[0].get(key) for each in listed)
        if varies and knowing and all(key == "game" or key in each.values for each in knowing):
            way = f"Remove it there, or write {PREFIX}{knowing[0].part}.{key}."
            beaten = f"The part {knowing[0].part!r} sets it too, so the conditions would not differ in it."
            raise SettingsError({f"grid.{key}" if key in grid else key: f"{beaten} {way}"})


def _cells(listed: Sequence[Table], grid: Table) -> Iterator[tuple[str, Table]]:
    for (number, own), cell in itertools.product(
        enumerate(listed, 1), itertools.product(*map(enumerate, grid.values()))
    ):
        words = [_level_name(key, *level) for key, level in zip(grid, cell, strict=True)]
        if "name" in own or len(listed) > 1 or not grid:
            words.insert(0, str(own.get("name", f"Condition {number}")).strip())
        yield ", ".join(words), own | {key: level for key, (_, level) in zip(grid, cell, strict=True)}


def _level_name(key: str, index: int, level: object) -> str:
    key = key.removeprefix(PREFIX).replace(".", " ")
    return f"{key} {level}" if len(str(level)) <= 32 else f"{key} #{index + 1}"


def _condition(name: str, given: Table, games: Sequence[GameValues]) -> Table:
    first, *later = agreed(shared_out(games or [GameValues("", given["game"], {})], settings_in(given)))
    own = {
        each.part: {"game": each.game} | {k: v for k, v in each.values.items() if k not in SESSION_SETTINGS}
        for each in later
    }
    return {"game": first.game, **first.values, "name": name} | ({"parts": own} if own else {})


def settings_in(table: Mapping[str, Any], *others: str) -> Table:
    return {key: value for key, value in table.items() if key not in ("name", "game", *others)}
