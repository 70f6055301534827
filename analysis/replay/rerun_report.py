"""What the report says of a rerun."""

from collections.abc import Iterator, Sequence
from functools import partial

from analysis.figures.curves import curves
from analysis.figures.dots import dots
from analysis.replay.rerun import REAL
from analysis.replay.results import Departure, RerunResult
from analysis.report.parts import SESSIONS_IN_PANELS, Exhibit, Row, count, slug, some

NAMED, IN_OPENING = 3, 6
METHODS = (
    "Each session was played again by the game's own rules, with its pairs, groups, network and earlier history. "
    "Models took the chosen seats, and all others played their recorded moves. Every outcome was measured over the "
    "whole session, in the source and in each rerun alike, and a seat counts as the kind that it had in the source. "
    "With several sessions, an outcome is said to differ if the 95% t interval of the sessions' differences leaves out "
    "0. Where there is no interval, it is said to differ if every rerun lies on the same side of its source, and "
    "chance would give that in at most 5% of cases. For one session that takes 39 reruns. "
    "No correction is made for the number of outcomes."
)


def _named(result: RerunResult, departures: Sequence[Departure]) -> str:
    sides = {each["outcome"]: "higher" if (each["mean"] or 0) > 0 else "lower" for each in departures}
    return some([f"{result['outcomes'][path]} ({side})" for path, side in sides.items()], NAMED)


def sentences(result: RerunResult) -> Iterator[str]:
    is_alone = len(result["sessions"]) == 1
    real = "the real group" if is_alone else "the real groups"
    basis = "one session, so descriptive" if is_alone else f"{count(len(result['sessions']), 'session')}; exploratory"
    for variant in result["replay"]["variants"]:
        own = [each for each in result["departures"] if each["variant"] == variant]
        tested = count(sum(each["can_tell"] for each in own), "outcome")
        if differing := [each for each in own if each["differs"]]:
            where = f"differ from {real} in {len(differing):,} of {tested} ({basis}): {_named(result, differing)}"
        elif any(each["can_tell"] for each in own):
            where = f"could not be told from {real} on {tested} ({basis})"
        elif own:
            where = f"are too few to show whether they differ from {real}"
        else:
            where = f"cannot be set beside {real}, as no outcome could be measured in both"
        if leaning := [each for each in own if each["on_one_side"] and not each["can_tell"]]:
            share = f"{len(leaning):,} of {count(len(own), 'outcome')}"
            where += f". They lie on one side of the real value in {share}, which may be chance: "
            where += _named(result, leaning)
        yield f"The reruns with {variant} {where}."


def cautions(result: RerunResult) -> Iterator[str]:
    if recorded := sum(each["recorded_seats"] for each in result["sessions"].values()):
        yield (
            f"Recorded seats cannot react: {count(recorded, 'seat')} played the moves of the source, whatever the "
            "models did. The reruns do not show how those players would have answered."
        )
    if untested := {each["outcome"] for each in result["departures"] if not each["can_tell"]}:
        yield (
            f"There are too few sessions and reruns to show a difference in {count(len(untested), 'outcome')}. "
            "That takes 39 reruns of one session, 6 of each of two, or 1 of each of six."
        )


def _n(result: RerunResult) -> str:
    return f"{count(len(result['sessions']), 'session')}, {count(result['replay']['runs'], 'rerun')} of each per model"


def _beside(result: RerunResult, paths: Sequence[str]) -> Exhibit:
    rows: list[Row] = []
    for path in paths:
        for source, session in result["sessions"].items():
            spreads = {variant: own[path] for variant, own in session["rerun"].items()}
            values = {REAL: [next(iter(spreads.values()))["source"]]} | {v: s["values"] for v, s in spreads.items()}
            place = {"outcome": result["outcomes"][path], "session": source}
            rows += [place | {"group": group, "value": value} for group, own in values.items() for value in own]
    row = "session" if 1 < len(result["sessions"]) <= SESSIONS_IN_PANELS else "group"
    return Exhibit(
        "beside",
        "The reruns beside the real outcomes",
        "Each panel has its own scale. Small dots are single sessions or reruns, and a large dot is their mean.",
        _n(result),
        rows,
        partial(dots, row=row, series="group", panel="outcome", axis="", share_scale=False, columns=3),
    )


def exhibits(result: RerunResult) -> Iterator[Exhibit]:
    """The first is the opening figure."""
    ranked = sorted(result["departures"], key=lambda each: (not each["differs"], not each["on_one_side"]))
    paths = list(dict.fromkeys(each["outcome"] for each in ranked))
    yield _beside(result, paths[:IN_OPENING])
    yield Exhibit(
        "outcomes",
        "Every outcome",
        "The real value, and the mean, standard deviation and range of the reruns.",
        _n(result),
        [
            {"Session": name, "Outcome": result["outcomes"][path], "Model": variant, REAL: own["source"]}
            | {"Reruns": own["mean"], "SD": own["spread"]}
            | {"Least": min(own["values"], default=None), "Most": max(own["values"], default=None)}
            for name, session in result["sessions"].items()
            for path in result["outcomes"]
            for variant, own in ((variant, spreads[path]) for variant, spreads in session["rerun"].items())
        ],
        reasons=list(dict.fromkeys(why for at, why in result["undefined"].items() if at.startswith("sessions."))),
        fold_by="Session",
    )
    if len(result["sessions"]) > 1:
        yield Exhibit(
            "differences",
            "Differences over the sessions",
            "The reruns' mean minus the real value, with a 95% interval. Among many outcomes some differ by chance.",
            _n(result),
            [
                {"Outcome": result["outcomes"][each["outcome"]], "Model": each["variant"], "Difference": each["mean"]}
                | {"Difference low": each["low"], "Difference high": each["high"], "Sessions": each["n"]}
                for each in result["departures"]
            ],
            reasons=list(dict.fromkeys(why for at, why in result["undefined"].items() if at.startswith("departures."))),
        )
    drawn = list(result["sessions"])[:SESSIONS_IN_PANELS]
    for title, points in result["curves"].items():
        yield Exhibit(
            slug("by round", title),
            f"{title} by round",
            "The real group, and the mean of the reruns in a band from the least to the most."
            + f" The first {len(drawn)} sessions are drawn." * (len(drawn) < len(result["sessions"])),
            _n(result),
            [
                {key: point[key] for key in ("session", "group", "round", "value")}
                | {"low": point["least"], "high": point["most"]}
                for point in points
                if point["session"] in drawn
            ],
            partial(curves, axis=title, series="group", panel="session" if len(drawn) > 1 else None),
        )
