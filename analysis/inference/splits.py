"""Splits by model, by persona and by what players were told, with the session as the unit."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from statistics import fmean

import numpy as np

from analysis.game import GameAnalysis
from analysis.inference.cells import Cell, Value, numbers_of, value_of, weighed
from analysis.inference.factors import Factors, same_groups
from analysis.installed import by_part
from analysis.measures.power import pooled_spread
from analysis.measures.results import Test
from analysis.measures.statistics import present
from analysis.reading.columns import SPLITS
from analysis.report.parts import spelled
from analysis.results import SessionResult, Split
from analysis.summaries.session import SessionTurns, in_order
from analysis.summaries.undefined import Undefined

MOST_LEVELS = 50


def session_splits(session: SessionTurns, game: GameAnalysis) -> dict[str, list[Split]]:
    """Each level of the `SPLITS` columns, with the means of the game's `turn_values` in their turns."""
    places: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for column in SPLITS:
        for place, level in enumerate(session.column(column).flat):
            if level is not None:
                places[column][level].append(place)
    if not places:
        return {}
    values, due = game.turn_values(session), session.due()

    def summary(level: str, turns: list[int]) -> Split:
        means = {name: own.mean() for name, numbers in values.items() if len(own := present(numbers.flat[turns]))}
        return {"level": level, "turns": due.flat[turns].sum(), "means": means}

    return {column: [summary(level, own[level]) for level in in_order(own)] for column, own in places.items()}


def _sides(column: str, levels: Sequence[str]) -> dict[str, str]:
    """The name of each level's test. Of two levels, only the second has one."""
    if len(levels) == 2:
        return {levels[1]: f"{column} ({levels[1]} against {levels[0]})"}
    return {level: f"{column} ({level} against the rest)" for level in levels if 2 < len(levels) <= MOST_LEVELS}


def within_sessions(sessions: Sequence[SessionResult], alpha: float) -> Iterator[Test[Undefined]]:
    """A level's mean minus the mean of the session's other levels, over the sessions that hold both."""
    for part in by_part(sessions):
        own = part.sessions
        means: dict[tuple[str, str], dict[str, dict[str, float]]] = defaultdict(lambda: defaultdict(dict))
        named = {one["name"]: one for one in own}
        for one in own:
            for column, entries in one["splits"].items():
                for entry in entries:
                    for measure, number in entry["means"].items():
                        means[measure, column][one["name"]][entry["level"]] = number
        for (measure, column), by_session in means.items():
            mixed = {session: held for session, held in by_session.items() if len(held) > 1}
            [(outcome, title)] = part.titles(
                {f"{part.game.name}.turns.{measure}": f"{spelled(measure)}, by turn"}
            ).items()
            sides = _sides(column, in_order(level for held in mixed.values() for level in held))
            gaps = {
                level: [
                    gap
                    for session, held in mixed.items()
                    if level in held and (gap := value_of(named[session], _gap(held, level)))
                ]
                for level in sides
            }
            pooled = _pooled_variance(gaps.values())
            for level, name in sides.items():
                test = weighed([gaps[level]], [1], alpha, pooled)
                yield {"kind": "split", "name": name, "within": "session", "outcome": outcome, "title": title, **test}


def _gap(means: Mapping[str, float], level: str) -> float:
    return means[level] - fmean(mean for other, mean in means.items() if other != level)


def _pooled_variance(gaps: Collection[Cell]) -> tuple[float, float] | None:
    """One level against the rest is an unbalanced test, for which this is the variance of all levels' gaps.

    A session's gaps add up to 0, which costs it one degree of freedom.
    """
    if len(gaps) < 3:
        return None
    spread, _, df = pooled_spread(list(map(numbers_of, gaps)))
    return (spread**2, df * (len(gaps) - 1) / len(gaps)) if df else None


def of_whole_sessions(sessions: Sequence[SessionResult], factors: Factors) -> dict[str, dict[str, str]]:
    """By column, the level of each session that has just one, unless a factor already groups the sessions so."""
    found = {
        column: {one["name"]: own[0]["level"] for one in sessions if len(own := one["splits"].get(column, [])) == 1}
        for column in SPLITS
    }
    return {
        column: levels
        for column, levels in found.items()
        if not any(same_groups(levels, {name: other.get(name) for name in levels}) for other in factors.values())
    }


def between_sessions(
    values: Mapping[str, Value], conditions: Mapping[str, str], splits: Mapping[str, Mapping[str, str]], alpha: float
) -> Iterator[Test[Undefined]]:
    """A level against the others in the conditions that hold both, or across all conditions if none does."""
    for column, levels in splits.items():
        cells = defaultdict(list)
        for session, level in levels.items():
            if session in values:
                cells[conditions[session], level].append(values[session])
        for level, name in _sides(column, in_order(level for _, level in cells)).items():
            shared = [{c for c, own in cells if (own == level) == side} for side in (True, False)]
            strata = [{condition} for condition in in_order(shared[0] & shared[1])]
            weights = np.zeros(len(cells))
            is_level = np.array([own == level for _, own in cells])
            for stratum in strata or [shared[0] | shared[1]]:
                inside = np.array([condition in stratum for condition, _ in cells])
                weights += (inside & is_level) / (inside & is_level).sum()
                weights -= (inside & ~is_level) / (inside & ~is_level).sum()
            test = weighed(list(cells.values()), (weights / max(1, len(strata))).tolist(), alpha)
            yield {"kind": "split", "name": name, "within": "condition" if strata else "study", **test}
