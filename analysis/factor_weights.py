"""The factors in which conditions differ, and the weights that test them."""

import json
from collections.abc import Mapping, Sequence
from itertools import combinations
from math import prod

import numpy as np
from pydantic import JsonValue

from analysis.measures.results import Level
from analysis.measures.vectors import Floats
from analysis.part_paths import split

LONGEST_LEVEL = 80


def factors_of(settings: Sequence[Mapping[str, JsonValue]]) -> dict[str, list[Level]]:
    """The settings that differ, slowest first as in a grid. Of those that always change together, the first."""
    found: dict[tuple[int, ...], tuple[str, list[Level]]] = {}
    for key in dict.fromkeys(key for each in settings for key in each):
        values = [each.get(key) for each in settings]
        if all(key in each for each in settings) and len(distinct := _distinct(values)) > 1:
            places = tuple(distinct.index(value) for value in values)
            numbers: list[Level] = [v for v in values if isinstance(v, int | float) and not isinstance(v, bool)]
            levels = numbers if len(numbers) == len(values) else list(map(_label, values, places))
            found.setdefault(places, (_factor_name(key, settings), levels))
    return dict(found[places] for places in sorted(found))


def _factor_name(key: str, settings: Sequence[Mapping[str, JsonValue]]) -> str:
    """A setting that is the same in all the games that know it needs no part in its name."""
    bare = split(key)[1]
    is_shared = all(value == each[key] for each in settings for name, value in each.items() if split(name)[1] == bare)
    return bare if is_shared else key


def _distinct(values: Sequence[JsonValue]) -> list[JsonValue]:
    return [value for place, value in enumerate(values) if values.index(value) == place]


def _label(value: JsonValue, place: int) -> Level:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return "none" if value in (None, "", []) else text if len(text) <= LONGEST_LEVEL else f"#{place + 1}"


def factor_tests(factors: Mapping[str, Sequence[Level]]) -> dict[str, list[float]]:
    """Main effects and two-way interactions, where each combination of levels is exactly one condition."""
    cells = list(zip(*factors.values(), strict=True))
    if not len(cells) == len(set(cells)) == prod(len(set(levels)) for levels in factors.values()):
        return {}
    mains = {name: _main_effects(name, levels) for name, levels in factors.items()}
    sizes = {name: len(set(levels)) for name, levels in factors.items()}
    tests = {test: weights * sizes[name] for name, own in mains.items() for test, weights in own.items()}
    for a, b in combinations(mains, 2):
        tests |= {
            f"{first} by {second}": x * y * sizes[a] * sizes[b]
            for first, x in mains[a].items()
            for second, y in mains[b].items()
        }
    return {test: ((weights / len(cells)).round(12) + 0.0).tolist() for test, weights in tests.items()}


def _main_effects(name: str, levels: Sequence[Level]) -> dict[str, Floats]:
    """Each condition's weight by its level, scaled so that the sum over the levels is a difference of means.

    A linear trend is the fitted change from the lowest level to the highest; a quadratic one is positive for a U.
    """
    numeric = not any(isinstance(level, str) for level in levels)
    distinct = sorted(set(levels)) if numeric else list(dict.fromkeys(levels))
    count = len(distinct)
    if count == 2:
        tests = {f"{name} ({distinct[1]} against {distinct[0]})": np.array([-1.0, 1.0])}
    elif numeric:
        x = np.array(distinct, dtype=float)
        x = (x - x.mean()) / np.ptp(x)
        bend = x**2 - np.polyval(np.polyfit(x, x**2, 1), x)
        tests = {f"{name} (linear trend)": x / (x @ x), f"{name} (quadratic trend)": bend / bend[bend > 0].sum()}
    else:
        rest = (np.eye(count) * count - 1) / (count - 1)
        tests = {f"{name} ({level} against the rest)": row for level, row in zip(distinct, rest, strict=True)}
    return {test: weights[[distinct.index(level) for level in levels]] for test, weights in tests.items()}
