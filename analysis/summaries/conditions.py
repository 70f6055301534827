"""Means over the sessions of each condition, and the tests between conditions."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations, product
from statistics import fmean
from typing import TypeVar

from analysis.inference.cells import Cell, Value, cell_of, numbers_of, value_of
from analysis.installed import analysis_of, by_part
from analysis.labels import is_model_labelled
from analysis.measures import statistics
from analysis.measures.contrasts import contrast
from analysis.measures.results import Curve, Estimate, PairTest, Sides
from analysis.measures.statistics import PILED_UP, estimate, is_piled_up
from analysis.options import Options
from analysis.part_paths import joined
from analysis.results import Comparisons, ConditionSummary, SessionResult, curve_at, games_of, number_at
from analysis.summaries.groups import groups_of
from analysis.summaries.session import in_order
from analysis.summaries.undefined import Undefined, explain

MAX_PAIRS = 1000
FEW_SESSIONS = "An interval needs two sessions with this measure, from different runs."

S = TypeVar("S", bound=SessionResult)
Groups = Mapping[str, Sequence[SessionResult]]


def by_condition(results: Sequence[S]) -> dict[str, list[S]]:
    groups = defaultdict(list)
    for result in results:
        groups[result["condition"]].append(result)
    return {name: groups[name] for name in in_order(groups)}


def values_of(results: Sequence[SessionResult], path: str) -> list[float]:
    return [math.nan if (value := number_at(result, path)) is None else value for result in results]


def over_sessions(results: Sequence[SessionResult], path: str) -> Estimate[Undefined]:
    return explain(_mean_of(cell_of(results, path)), _why_absent(results, path))


def _mean_of(cell: Cell) -> Estimate[Undefined]:
    numbers = numbers_of(cell)
    mean: Estimate[Undefined] = estimate(numbers)
    if len(numbers) == 1 or is_piled_up(numbers):
        mean["low"] = mean["high"] = Undefined(FEW_SESSIONS if len(numbers) == 1 else PILED_UP)
    return mean | {"n": len(cell)}


def _why_absent(results: Sequence[SessionResult], path: str) -> str:
    """The first reason that a session gives for having no value at this path."""
    within = [path[: step.start()] for step in re.finditer(r"\.|$", path)]
    given = (result.get("undefined", {}).get(key) for result in results for key in within)
    return next(filter(None, given), "No session has this measure.")


def rounds_of(results: Sequence[SessionResult]) -> list[int]:
    return sorted({number for result in results for number in result["rounds"]})


def curve_over_sessions(results: Sequence[SessionResult], path: str, rounds: Sequence[int] = ()) -> Curve[Undefined]:
    """The mean and interval in each of `rounds`, which by default are `rounds_of(results)`."""
    columns: dict[int, list[Value]] = {number: [] for number in rounds or rounds_of(results)}
    for result in results:
        if curve := curve_at(result, path):
            for number, point in zip(result["rounds"], curve, strict=True):
                if value := value_of(result, point):
                    columns[number].append(value)
    points = explain([_mean_of(cell) for cell in columns.values()], _why_absent(results, path))
    mean, low, high = ([point[key] for point in points] for key in ("mean", "low", "high"))
    return {"mean": mean, "low": low, "high": high, "n": [point["n"] for point in points]}


def compared(results: Sequence[SessionResult]) -> dict[str, str]:
    """The title of each number that these sessions' conditions are summed up by, as evidence or not."""
    titles: dict[str, str] = {}
    for part in by_part(results):
        titles |= part.titles({**part.game.outcomes, **part.game.descriptive})
    for result in results:
        titles |= result.get("last_rounds", {}) | result.get("answer_outcomes", {}) | result.get("part_contrasts", {})
        titles |= result.get("code_outcomes", {})
    return titles


def outcomes(results: Sequence[SessionResult]) -> dict[str, str]:
    """The titles of `compared`, without the numbers that are only descriptive."""
    descriptive = {joined(part, path) for part, game, _ in by_part(results) for path in game.descriptive}
    return {path: title for path, title in compared(results).items() if path not in descriptive}


def condition_summary(results: Sequence[SessionResult]) -> ConditionSummary[Undefined]:
    return {
        "sessions": [result["name"] for result in results],
        "measures": {path: over_sessions(results, path) for path in compared(results)},
        "curves": {
            joined(part, path): {"rounds": rounds_of(own), **curve_over_sessions(own, path)}
            for part, game, own in by_part(results)
            for path in game.curves_in(own)
        },
    }


def comparisons(groups: Groups, pairs: Sequence[tuple[str, str]], options: Options) -> Comparisons[Undefined]:
    sessions = [result for results in groups.values() for result in results]
    paths, evidence = compared(sessions), outcomes(sessions)
    tests = [
        test | {"descriptive": path not in evidence or is_model_labelled(title)}
        for path, title in paths.items()
        for test in _tests(groups, pairs, path, options)
    ]
    family = max(1, len(groups) - 1)
    needed = statistics.sessions_for_power(options.power_difference, options.power_spread, family)
    untestable = "The session is the unit of inference: a test needs two conditions with two or more sessions each."
    if not paths:
        untestable = "The game's analysis names no outcome on which to compare conditions."
    return {
        "tests": explain(tests, "The measure does not vary within either condition.") or Undefined(untestable),
        "single_session": [name for name, results in groups.items() if len(results) == 1],
        "power": {
            "difference": options.power_difference,
            "spread": options.power_spread,
            "power": statistics.POWER,
            "alpha": statistics.ALPHA,
            "tests": family,
            "sessions_per_condition": explain(needed, "It would take over a million sessions."),
        },
    }


def compared_pairs(groups: Groups, control: str = "") -> list[tuple[str, str]]:
    """Every pair of one game that the game finds comparable. With too many, each against the control, or the first."""

    def comparable(a: str, b: str) -> bool:
        pairs = ((games[a][part], games[b][part]) for part in games[a].keys() & games[b].keys())
        return any(x["game"] == y["game"] and analysis_of(x["game"]).comparable(x, y) for x, y in pairs)

    games = {
        name: {part: groups_of(own)[0] for one in reversed(results) for part, own in games_of(one).items()}
        for name, results in groups.items()
    }

    names = sorted(groups, key=lambda name: has_too_many_pairs(groups) and name != control)
    pairs = product(names[:1], names[1:]) if has_too_many_pairs(groups) else combinations(names, 2)
    return [pair for pair in pairs if comparable(*pair)]


def has_too_many_pairs(groups: Groups) -> bool:
    return math.comb(len(groups), 2) > MAX_PAIRS


def _tests(groups: Groups, pairs: Sequence[tuple[str, str]], path: str, options: Options) -> list[PairTest[Undefined]]:
    values = {name: numbers_of(cell_of(results, path)) for name, results in groups.items()}
    tests: list[PairTest[Undefined]] = []
    p_values, drawn = [], options.permutations
    for a, b in pairs:
        x, y = values[a], values[b]
        if min(len(x), len(y)) > 1:
            test = contrast([x, y], [1, -1])
            p, exact = statistics.permutation_test(x, y, drawn, options.seed)
            # With sides of one size, the mirror of the observed split is always as extreme.
            least = (1 + (len(x) == len(y))) / math.comb(len(x) + len(y), len(x)) if exact else 1 / (drawn + 1)
            p_welch = math.nan if math.isnan(test["t"]) else test["p"]
            p_values.append((p_welch, p, least))
            pair: PairTest[Undefined] = {
                **Sides(measure=path, a=a, b=b, n_a=len(x), n_b=len(y)),
                "mean_a": fmean(x),
                "mean_b": fmean(y),
                "difference": test["estimate"],
                "low": test["low"],
                "high": test["high"],
            }
            pair |= {"t": test["t"], "df": test["df"], "p_welch": p_welch}
            tests.append(pair | {"p_permutation": p, "exact": exact, "least_p_permutation": least})
    for pair, *adjusted in zip(tests, *map(statistics.holm, zip(*p_values, strict=True)), strict=True):
        pair["p_welch_holm"], pair["p_permutation_holm"], pair["least_p_permutation_holm"] = adjusted
    return tests
