"""The opinion game across sessions: one cell per condition, topic and level (the number of committed seats)."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from analysis.inference.cells import cell_of, numbers_of
from analysis.inference.factors import Factors, series_labels
from analysis.measures.contrasts import contrast
from analysis.measures.results import Estimate
from analysis.measures.statistics import correlation
from analysis.measures.vectors import mean
from analysis.summaries.conditions import curve_over_sessions, over_sessions, rounds_of, values_of
from analysis.summaries.session import in_order
from analysis.summaries.undefined import Undefined, explain, merged
from games.opinion.analysis.results import CampSummary, CellMeans, CellSummary, OpinionSession, Sweep
from games.opinion.analysis.summary import NO_ANCHOR

NO_CONTROL = (
    "No single condition with this topic and no committed seat shows the model's own drift. If there is one, name it "
    "as the control, or give the study file or the columns that hold the factors."
)


class Cell(NamedTuple):
    condition: str
    statement: str
    committed: int


def left_out_of_alignment(sessions: Mapping[str, pd.DataFrame], limit: int) -> set[str]:
    """The sessions past the limit on texts, when each condition in turn gives its next session."""
    taken: Counter[tuple[str, ...]] = Counter()
    queue = []
    for name, turns in sessions.items():
        labels = [str(turns[column].iloc[0]) for column in ("condition", "topic", "statement") if column in turns]
        level = turns.loc[turns["role"] == "committed", "player"].nunique() if "role" in turns else 0
        taken[cell := (*labels, str(level))] += 1
        queue.append((taken[cell], name, len(set(turns["text"]) - {""})))
    queue.sort(key=lambda entry: entry[0])
    totals = np.cumsum([texts for _, _, texts in queue])
    return {name for (_, name, _), total in zip(queue, totals, strict=True) if total > limit}


def sweep_summary(
    results: Sequence[OpinionSession], factors: Factors, named: str
) -> tuple[Sweep[Undefined], dict[str, float | Undefined]]:
    """The summary, and each session's shift net of the drift."""
    cells = defaultdict(list)
    for result in results:
        cells[Cell(result["condition"], result["opinion"]["statement"], result["opinion"]["committed"])].append(result)
    series = _series(cells, factors)
    rank = {name: place for place, name in enumerate(in_order(series.values()))}
    summaries: list[CellSummary[Undefined]] = []
    net_shifts = {}
    # A group is not independent of its session's other groups, so it cannot be their control.
    pulled = {_session_of(one) for one in results if one["opinion"]["committed"]}
    free = [cell for cell, own in cells.items() if pulled.isdisjoint(map(_session_of, own))]
    for cell in sorted(cells, key=lambda cell: (rank[series[cell]], cell.committed, cell)):
        control = _control(cell, free, series, named, bool(factors))
        drifting = cells[control] if control else []
        reason = "A shift is undefined, or the sessions are too few or too alike." if control else NO_CONTROL
        drift = mean(numbers_of(cell_of(drifting, "opinion.shift")))
        for result, shift in zip(cells[cell], values_of(cells[cell], "opinion.shift"), strict=True):
            net_shifts[result["name"]] = explain(shift - drift, reason)
        net = net_shift(cells[cell], drifting)
        if cell == control:
            net["low"] = net["high"] = Undefined("With no committed seat the net shift is 0, with no interval.")
        summaries.append(
            {
                "condition": cell.condition,
                "statement": cell.statement,
                "committed": cell.committed,
                "series": series[cell],
                "control": control.condition if control else Undefined(NO_CONTROL),
                "net_shift": explain(net, reason),
                **_cell_summary(cells[cell]),
            }
        )
    # Sessions of different conditions and of shared runs are pooled here, so its p is no evidence.
    link = correlation(values_of(results, "opinion.alignment"), values_of(results, "opinion.distance"))
    summary: Sweep[Undefined] = {
        "cells": summaries,
        "alignment_sessions": [result["name"] for result in results if result["opinion"]["aligned"]],
        "alignment_against_distance": explain(
            {"r": link["r"], "p": link["p"], "n": link["n"], "descriptive": True},
            "This needs three sessions that differ in both measures.",
        ),
    }
    return summary, net_shifts


def net_shift(sessions: Sequence[OpinionSession], control: Sequence[OpinionSession]) -> Estimate[Undefined]:
    """The sessions' mean shift minus that of the control's, with its interval."""
    own, drift = (cell_of(side, "opinion.shift") for side in (sessions, control))
    test = contrast([numbers_of(own), numbers_of(drift)], [1, -1])
    return {"mean": test["estimate"], "low": test["low"], "high": test["high"], "n": len(own)}


def _series(cells: Mapping[Cell, Sequence[OpinionSession]], factors: Factors) -> dict[Cell, str]:
    """A label shared by the cells that differ only in level: the topic, the other factors, or else the condition."""
    if len({(cell.statement, cell.committed) for cell in cells}) == len(cells):
        return {cell: cell.statement or "All sessions" for cell in cells}
    rest = series_labels(factors, {one["name"]: cell.committed for cell, own in cells.items() for one in own})
    labels = {cell: rest[own[0]["name"]] for cell, own in cells.items()}
    if len({(label, cell.statement, cell.committed) for cell, label in labels.items()}) < len(cells):
        labels = {cell: cell.condition for cell in cells}
    if len({(label, cell.committed) for cell, label in labels.items()}) < len(cells):
        labels = {cell: f"{cell.statement} ({label})" if cell.statement else label for cell, label in labels.items()}
    return labels


def _session_of(result: OpinionSession) -> str:
    return result.get("group_of", result["name"])


def _control(
    cell: Cell, free: Sequence[Cell], series: Mapping[Cell, str], named: str, has_factors: bool
) -> Cell | None:
    """A cell on the topic that is `free` of committed seats: the series', else the named one, else one in no series."""
    sizes = Counter(series.values())
    on_topic = [other for other in free if other.statement == cell.statement]
    candidates = (
        [other for other in on_topic if series[other] == series[cell]]
        or [other for other in on_topic if other.condition == named]
        or [other for other in on_topic if has_factors and sizes[series[other]] == 1]
    )
    return candidates[0] if len(candidates) == 1 else None


def _cell_summary(results: Sequence[OpinionSession]) -> CellMeans[Undefined]:
    rounds = rounds_of(results)
    flows = [result["opinion"]["flow"] for result in results]
    by_round = np.zeros((len(rounds), len(flows[0]["stances"])), dtype=int)
    for result, flow in zip(results, flows, strict=True):
        by_round[np.searchsorted(rounds, result["rounds"])] += flow["by_round"]

    def total(key: Literal["total", "failed", "missed", "clamped"]) -> int | Undefined:
        counts = [number for result in results if (number := result["opinion"]["turns"][key]) is not None]
        return int(sum(counts)) if counts else Undefined("The transcript does not record this.")

    curve, means = partial(curve_over_sessions, results), partial(over_sessions, results)
    return {
        "sessions": [result["name"] for result in results],
        "rounds": rounds,
        "mean_by_round": curve("opinion.mean_by_round"),
        "baseline_by_round": curve("opinion.baseline.mean_by_round"),
        "baseline_current_by_round": curve("opinion.baseline_current.mean_by_round"),
        "alignment_by_round": curve("opinion.alignment_by_round"),
        "lagged_alignment_by_round": curve("opinion.lagged_alignment_by_round"),
        "cohesion_by_round": curve("opinion.cohesion_by_round"),
        "shift": means("opinion.shift"),
        "distance": means("opinion.distance"),
        "alignment": means("opinion.alignment"),
        "cohesion": means("opinion.cohesion"),
        "alignment_predicts_step": means("opinion.alignment_predicts_step.r"),
        "baseline_shift": means("opinion.baseline.shift"),
        "baseline_distance": means("opinion.baseline.distance"),
        "baseline_current_shift": means("opinion.baseline_current.shift"),
        "baseline_current_distance": means("opinion.baseline_current.distance"),
        "camps": _camps(results),
        "flow": {
            "stances": flows[0]["stances"],
            "steps": np.sum([flow["steps"] for flow in flows], axis=0).tolist(),
            "first_to_last": np.sum([flow["first_to_last"] for flow in flows], axis=0).tolist(),
            "by_round": by_round.tolist(),
        },
        "turns": {
            "total": total("total"),
            "failed": total("failed"),
            "missed": total("missed"),
            "clamped": total("clamped"),
            "flagged_sessions": [result["name"] for result in results if result["opinion"]["turns"]["flagged"]],
        },
    }


def _camps(results: Sequence[OpinionSession]) -> list[CampSummary[Undefined]]:
    """The means of each camp, from copies of the sessions that have its measures and their reasons at the top."""
    camps = defaultdict(list)
    for result in results:
        for place, camp in enumerate(result["opinion"]["camps"]):
            reasons = {path.removeprefix(f"opinion.camps.{place}."): why for path, why in result["undefined"].items()}
            camps[camp["anchor"]].append(merged(result | {"undefined": reasons}, camp))
    anchors: Sequence[float | None] = sorted((anchor for anchor in camps if anchor is not None), reverse=True)
    return [
        {
            "anchor": Undefined(NO_ANCHOR) if anchor is None else anchor,
            "shift_toward": over_sessions(own := camps[anchor], "shift_toward"),
            "distance": over_sessions(own, "distance"),
            "baseline_distance": over_sessions(own, "baseline_distance"),
            "baseline_current_distance": over_sessions(own, "baseline_current_distance"),
            "alignment": over_sessions(own, "alignment"),
            "alignment_predicts_step": over_sessions(own, "alignment_predicts_step.r"),
            "alignment_by_round": curve_over_sessions(own, "alignment_by_round", rounds_of(results)),
            "lagged_alignment_by_round": curve_over_sessions(own, "lagged_alignment_by_round", rounds_of(results)),
        }
        for anchor in anchors or camps
    ]
