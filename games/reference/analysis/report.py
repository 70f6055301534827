"""The reference game's section of the report."""

from collections.abc import Mapping
from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from analysis.figures.curves import curves
from analysis.measures.statistics import PILED_UP
from analysis.report.parts import Exhibit, ReportSection, Row, curve, slug
from analysis.report.standard import line_per_condition
from analysis.results import curve_at, dig
from games.reference.analysis.results import Found

SHARES = (-0.03, 1.03)
# Each list's title, what it shows, and the ends of its axis.
FIGURES: dict[str, tuple[str, str, tuple[float, float] | None]] = {
    "accuracy": ("Accuracy", "Accuracy is the share of the matchers' picks that were right.", SHARES),
    "words": ("Director's words", "These are the words that the director wrote in a round.", None),
    "matcher_spoke": (
        "Rounds in which a matcher wrote",
        "This is the share of rounds in which a matcher wrote anything.",
        SHARES,
    ),
    "stability": (
        "Stability",
        "Stability is the cosine of the director's text with that for the same target one repetition earlier.",
        SHARES,
    ),
}


def repetitions(found: Found, outcomes: Mapping[str, str]) -> ReportSection:
    rows = [
        {"Session": one["name"], "Condition": one["condition"]}
        | {title: dig(one, at) for at, title in outcomes.items()}
        for one in found.sessions
    ]
    reading, reasons = "These are the values that the tests between conditions take.", found.session_reasons(*outcomes)
    sessions = Exhibit("reference-outcomes", "Each session", reading, found.players(), rows, None, reasons)
    exhibits = [*(_by_repetition(found, name) for name in FIGURES), _lists(found), sessions]
    return ReportSection("repetitions", "Reference over repetitions", exhibits)


def _by_repetition(found: Found, name: str) -> Exhibit:
    (title, reading, limits), key = FIGURES[name], f"{name}_by_repetition"
    axis = title.replace("words", " or ".join(sorted({one["reference"]["unit"] for one in found.sessions})))
    rows: list[Row] = []
    for condition in found.conditions:
        means = found.result["reference"][condition][key]
        rows += [
            {"condition": condition, "repetition": row.pop("round"), **row} for row in curve(means["rounds"], means)
        ]
    reading += " Each line is the mean of a condition's sessions, and a bar is the 95% t interval of that mean."
    # Stability has no value in the first repetition of any session, which needs no remark.
    reasons = found.session_reasons("reference.final_stability" if name == "stability" else f"reference.{key}")
    if any(row["n"] > 1 and row["low"] is None for row in rows):
        reasons.append(f"Some means have no bar. {PILED_UP}")
    draw = partial(_draw, found=found, axis=axis, limits=limits)
    return Exhibit(slug(key), f"{title} by repetition", reading, found.players(), rows, draw, reasons)


def _draw(figure: Figure, data: pd.DataFrame, *, found: Found, axis: str, limits: tuple[float, float] | None) -> None:
    lines = line_per_condition(found) if len(found.conditions) > 1 else curves
    lines(figure, data.assign(round=data["repetition"]), axis=axis, limits=limits, along="Repetition", bars=True)
    for axes in figure.axes:
        axes.set_ylim(bottom=min(data["value"].min(), limits[0] if limits else 0))


def _lists(found: Found) -> Exhibit:
    rows = [
        {"Session": one["name"], "Condition": one["condition"], "Repetition": number, "Rounds": rounds}
        | {title: curve_at(one, f"reference.{name}_by_repetition")[number - 1] for name, (title, *_) in FIGURES.items()}
        for one in found.sessions
        for number, rounds in enumerate(one["reference"]["rounds_by_repetition"], 1)
    ]
    reading = "Each value is a mean over the repetition's rounds, in which each group's round counts once."
    return Exhibit("by-repetition", "Each session by repetition", reading, found.players(), rows)
