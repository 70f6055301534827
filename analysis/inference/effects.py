"""Main effects, interactions and trends, in a linear model with one mean for each combination of levels."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from itertools import combinations, product
from math import prod
from typing import NamedTuple

import numpy as np

from analysis.factor_weights import factor_tests
from analysis.inference.cells import Cell, Value, jointly, per_run, weighed
from analysis.inference.factors import Factors
from analysis.measures.results import Level, Test
from analysis.measures.vectors import Floats
from analysis.summaries.undefined import Undefined

HIGHEST_ORDER = 3
CONFOUNDED = "No sessions with this measure differ in this factor alone, so its effect cannot be told from another's."

Combination = tuple[Level, ...]


class Grid(NamedTuple):
    """A term's levels, and its cells: all their combinations, once for each combination of the other factors."""

    levels: list[list[Level]]
    cells: list[Cell]

    @property
    def repeats(self) -> int:
        return len(self.cells) // prod(map(len, self.levels))


def effects(
    values: Mapping[str, Value], factors: Factors, alpha: float, *, by_level: bool = True
) -> Iterator[Test[Undefined]]:
    """The tests of one outcome, whose `values` are by session. Each cell counts the same, whatever its size."""
    cells = defaultdict(list)
    for session, value in values.items():
        if all(session in levels for levels in factors.values()):
            cells[tuple(levels[session] for levels in factors.values())].append(value)
    held = [{combination[at] for combination in cells} for at in range(len(factors))]
    ordered = [_ordered(levels, own) for levels, own in zip(factors.values(), held, strict=True)]
    repeated = {combination: cell for combination, cell in cells.items() if len(per_run(cell)) > 1}
    varied = [at for at, levels in enumerate(ordered) if len(levels) > 1]
    for term in (term for order in range(HIGHEST_ORDER) for term in combinations(varied, order + 1)):
        names, levels = [list(factors)[at] for at in term], [ordered[at] for at in term]
        kind = "interaction" if term[1:] else "main effect"
        about: Test[Undefined] = {"kind": kind, "name": " by ".join(names), "factors": names}
        if grid := _grid(repeated, term, levels) or _grid(cells, term, levels):
            about |= {"levels": grid.levels, "cells": len(grid.cells), "cells_left_out": len(cells) - len(grid.cells)}
            yield from (about | test for test in _tests(names, grid, alpha, by_level))
        elif len(term) == 1:
            yield about | {"p": Undefined(CONFOUNDED)}


def _ordered(levels: Mapping[str, Level], held: set[Level]) -> list[Level]:
    return [level for level in dict.fromkeys(levels.values()) if level in held] if _is_text(held) else sorted(held)


def _is_text(levels: set[Level] | Sequence[Level]) -> bool:
    return any(isinstance(level, str) for level in levels)


def _grid(cells: Mapping[Combination, Cell], term: Sequence[int], levels: Sequence[list[Level]]) -> Grid | None:
    """The strata that hold every combination of the term's levels. While there is none, the rarest level goes."""
    strata: dict[Combination, dict[Combination, Cell]] = defaultdict(dict)
    for combination, cell in cells.items():
        others = tuple(level for at, level in enumerate(combination) if at not in term)
        strata[others][tuple(combination[at] for at in term)] = cell
    large = [stratum for stratum in strata.values() if len(stratum) >= 2 ** len(term)]
    uses = Counter(place for stratum in large for combination in stratum for place in enumerate(combination))
    kept = [[level for level in own if uses[at, level]] for at, own in enumerate(levels)]
    while min(map(len, kept)) > 1:
        if whole := [stratum for stratum in large if all(each in stratum for each in product(*kept))]:
            return Grid(kept, [stratum[each] for stratum in whole for each in product(*kept)])
        spare = [(at, level) for at, own in enumerate(kept) if len(own) > 2 for level in own]
        if not spare:
            break
        at, rarest = min(spare, key=lambda place: uses[place] * len(kept[place[0]]))
        kept[at].remove(rarest)
    return None


def _crossed(parts: Sequence[Floats]) -> Floats:
    return reduce(lambda first, second: np.kron(first, second).astype(float), parts)


def _tests(names: Sequence[str], grid: Grid, alpha: float, by_level: bool) -> Iterator[Test[Undefined]]:
    sizes = [len(levels) for levels in grid.levels]
    if max(sizes) > 2:
        centring = _crossed([np.eye(size) - 1 / size for size in sizes])
        yield jointly(grid.cells, np.tile(centring, grid.repeats))
        is_many_named = any(len(levels) > 2 and _is_text(levels) for levels in grid.levels)
        if len(names) > 2 or (is_many_named and (len(names) > 1 or not by_level)):
            return
    parts = [factor_tests({name: levels}).items() for name, levels in zip(names, grid.levels, strict=True)]
    for chosen in product(*parts):
        weights = np.tile(_crossed([np.array(own) for _, own in chosen]), grid.repeats) / grid.repeats
        kind: Test[Undefined] = {} if max(sizes) == 2 else {"kind": "level" if is_many_named else "trend"}
        yield kind | {"name": " by ".join(name for name, _ in chosen), **weighed(grid.cells, weights.tolist(), alpha)}
