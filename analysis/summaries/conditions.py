"""Means over the sessions of each condition, and the tests between conditions."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, product

import numpy as np

from analysis.measures import statistics
from analysis.measures.statistics import estimate, present
from analysis.options import Options
from analysis.summaries.session import KINDS, in_order
from analysis.summaries.undefined import Tree, Undefined, explain, lookup

MEASURES = {
    "description": (
        "consensus.final",
        *(f"initial_similarity.{kind}" for kind in KINDS),
        *(f"movement.{form}.{kind}" for form, kind in product(("projection", "cosine_gain"), KINDS)),
        *map(".".join, product(("adoption", "persistence"), KINDS, ("early", "late"))),
        *(f"contribution.{name}" for name in ("lexical", "conceptual", "clr")),
        *(f"content.{name}" for name in ("concreteness", "idea_density", "analogical", "holistic", "event")),
    ),
    "opinion": tuple(f"opinion.{name}" for name in ("shift", "distance", "alignment", "cohesion")),
}
MAX_PAIRS = 1000
FEW_SESSIONS = "An interval needs two sessions with this measure."

Groups = Mapping[str, Sequence[Tree]]


def by_condition(results: Sequence[Tree]) -> dict[str, list[Tree]]:
    groups = defaultdict(list)
    for result in results:
        groups[result["condition"]].append(result)
    return {name: groups[name] for name in in_order(groups)}


def values_of(results: Sequence[Tree], path: str) -> list[float]:
    return [lookup(result, path) for result in results]


def over_sessions(results: Sequence[Tree], path: str) -> Tree:
    return _explained(estimate(values_of(results, path)), results, path)


def _explained(pooled: Tree, results: Sequence[Tree], path: str) -> Tree:
    """Where no session has a value, the sessions' own reason is passed on."""
    within = [path[: step.start()] for step in re.finditer(r"\.|$", path)]
    given = (result.get("undefined", {}).get(key) for result in results for key in within)
    absent = next(filter(None, given), "No session has this measure.")
    interval = FEW_SESSIONS if 1 in np.ravel(pooled["n"]) else absent
    return explain(pooled | {"mean": explain(pooled["mean"], absent)}, interval)


def rounds_of(results: Sequence[Tree]) -> list[int]:
    return sorted({number for result in results for number in result["rounds"]})


def curve_over_sessions(results: Sequence[Tree], path: str) -> Tree:
    """The mean and interval in each of `rounds_of(results)`."""
    columns: dict[int, list[float]] = {number: [] for number in rounds_of(results)}
    for result in results:
        if isinstance(curve := lookup(result, path), list):
            for number, value in zip(result["rounds"], curve, strict=True):
                columns[number].append(value)
    estimates = [estimate(values) for values in columns.values()]
    return _explained({key: [point[key] for point in estimates] for key in ("mean", "low", "high", "n")}, results, path)


def _measures(results: Sequence[Tree]) -> list[str]:
    games = {result["game"] for result in results}
    return [path for game, paths in MEASURES.items() if game in games for path in paths]


def condition_summary(results: Sequence[Tree]) -> Tree:
    summary: Tree = {
        "sessions": [result["name"] for result in results],
        "measures": {path: over_sessions(results, path) for path in _measures(results)},
    }
    if described := [result for result in results if result["game"] == "description"]:
        summary["rounds"] = rounds_of(described)
        summary["consensus_by_round"] = curve_over_sessions(described, "consensus.by_round")
    return summary


def late_minus_early(results: Sequence[Tree]) -> Tree:
    """The change between phases over the players of all sessions, as the paper gives it. Descriptive only."""

    def changes(measure: str, kind: str) -> list[float]:
        return sorted(
            phases["late"] - phases["early"]
            for result in results
            for player, phases in result[measure]["by_player"].items()
            if result["players"][player] == kind and None not in phases.values()
        )

    summary = {name: {kind: estimate(changes(name, kind)) for kind in KINDS} for name in ("adoption", "persistence")}
    return explain(summary, "Too few players of this kind have a value in both phases.")


def comparisons(groups: Groups, scales: Mapping[str, Tree], options: Options) -> Tree:
    """`scales` holds each condition's answers on each of the questionnaire's scales."""
    pairs = compared_pairs(groups)
    paths = _measures([result for results in groups.values() for result in results])
    tests = [test for path in paths for test in _tests(groups, pairs, path, options)]
    needed = statistics.sessions_for_power(options.power_difference, options.power_spread)
    untestable = "The session is the unit of inference: a test needs two conditions with two or more sessions each."
    return {
        "tests": explain(tests, "The measure does not vary within either condition.") or Undefined(untestable),
        "single_session": [name for name, results in groups.items() if len(results) == 1],
        "power": {
            "difference": options.power_difference,
            "spread": options.power_spread,
            "power": statistics.POWER,
            "alpha": statistics.ALPHA,
            "sessions_per_condition": explain(needed, "It would take over a million sessions."),
        },
        "descriptive": explain(list(_descriptive(groups, scales, pairs)), "The values are too few, or all the same."),
    }


def compared_pairs(groups: Groups) -> list[tuple[str, str]]:
    """Every pair, but in a grid only those that share a topic or a level. With too many, each against the first."""

    def comparable(a: str, b: str) -> bool:
        first, second = groups[a][0], groups[b][0]
        if "opinion" in first and "opinion" in second:
            return any(first["opinion"][key] == second["opinion"][key] for key in ("statement", "committed"))
        return first["game"] == second["game"]

    names = list(groups)
    pairs = product(names[:1], names[1:]) if has_too_many_pairs(groups) else combinations(names, 2)
    return [pair for pair in pairs if comparable(*pair)]


def has_too_many_pairs(groups: Groups) -> bool:
    return math.comb(len(groups), 2) > MAX_PAIRS


def _tests(groups: Groups, pairs: Sequence[tuple[str, str]], path: str, options: Options) -> list[Tree]:
    values = {name: present(values_of(results, path)) for name, results in groups.items()}
    tests: list[Tree] = []
    for a, b in pairs:
        x, y = values[a], values[b]
        if min(len(x), len(y)) > 1:
            welch = statistics.welch(x, y)
            p_welch = welch.pop("p")
            p, exact = statistics.permutation_test(x, y, options.permutations, options.seed)
            sides = {"a": a, "b": b, "n_a": len(x), "n_b": len(y), "mean_a": x.mean(), "mean_b": y.mean()}
            tests.append({"measure": path, **sides, **welch, "p_welch": p_welch, "p_permutation": p, "exact": exact})
    for key in ("p_welch", "p_permutation"):
        for test, adjusted in zip(tests, statistics.holm([test[key] for test in tests]), strict=True):
            test[f"{key}_holm"] = adjusted
    return tests


def _descriptive(groups: Groups, scales: Mapping[str, Tree], pairs: Sequence[tuple[str, str]]) -> Iterator[Tree]:
    centred = {
        name: [y for result in results for y in result.get("consensus", {}).get("centred_final", {}).values()]
        for name, results in groups.items()
    }
    for measure, values in {"consensus.final": centred, **scales}.items():
        name, test = ("mann_whitney", statistics.mann_whitney) if measure in scales else ("z", statistics.z_test)
        for a, b in pairs:
            x, y = (np.sort(present(values.get(side, []))) for side in (a, b))
            if len(x) and len(y):
                statistic, p = test(x, y)
                sides = {"a": a, "b": b, "n_a": len(x), "n_b": len(y)}
                yield {"measure": measure, **sides, "test": name, "statistic": statistic, "p": p}
