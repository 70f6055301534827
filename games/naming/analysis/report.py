"""The naming game's sections of the report, and its tables for the terminal."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Literal

import pandas as pd

from analysis.figures.dots import dots
from analysis.report.parts import SESSIONS_IN_PANELS, Exhibit, ReportSection, Row, count, number, some
from games.naming.analysis import figures
from games.naming.analysis.results import Bias, Found, NamingSession, Share

LARGEST_POOL_DRAWN = 26
LEADING_NAMES = 5
Side = Literal["individual", "collective"]
BIASES: dict[Side, str] = {"individual": "Individual: first turns", "collective": "Collective: winners"}
SHOWN = "final_success converged first_converged winner winner_share committed committed_name flipped"
PATHS = [f"naming.{name}" for name in SHOWN.split()]
BLOCKS = "A point is a block of N/2 pairs, drawn at its last round."


def conventions(found: Found) -> ReportSection:
    success = [
        row for one in found.sessions for row in _by_block(one, one["naming"]["blocks"]["success"], counted="pairs")
    ]
    shares = [
        {"name": each["name"], "panel": found.name(one), **row}
        for one in found.sessions
        for each in one["naming"]["blocks"]["names"]
        for row in _by_block(one, each["share"], counted="turns")
    ]
    shown, n = _some_sessions(found), found.counted()
    exhibits = [
        Exhibit(
            "naming-success",
            "Success by round",
            f"Thin lines are sessions, and the bold line is their mean for as long as all of them last. {BLOCKS}",
            n,
            success,
            figures.success,
            found.session_reasons("naming.blocks.success"),
        ),
        Exhibit(
            "naming-shares",
            "The names' shares",
            f"How often the uncommitted seats played each name. {BLOCKS}",
            f"{len(shown)} of {count(len(found.sessions), found.unit)}; the CSV has them all",
            shares,
            partial(figures.shares, sessions=shown),
            found.session_reasons("naming.blocks.names"),
        ),
        Exhibit(
            "naming-sessions",
            "Each session's convention",
            "Taken over the fewest last rounds that hold 3N pairs. A session has converged if 95% of these match.",
            n,
            _session_rows(found),
            reasons=found.session_reasons(*PATHS),
            fold_by="Condition" if found.pooled else None,
        ),
    ]
    return ReportSection("naming-conventions", "Conventions", exhibits)


def _by_block(session: NamingSession, values: Sequence[float | None], counted: Literal["pairs", "turns"]) -> list[Row]:
    blocks, events = session["naming"]["blocks"], [phase["round"] for phase in session["phase_starts"][1:]]
    ends = blocks["last_round"]
    return [
        {"condition": session["condition"], "session": session["name"], "block": at + 1, "round": ends[at]}
        | {"value": value, "n": blocks[counted][at]}
        | {"phase_starts": any(start <= ends[at] and (not at or ends[at - 1] < start) for start in events)}
        for at, value in enumerate(values)
    ]


def _some_sessions(found: Found) -> list[str]:
    """The first of each condition, then the second, and so on."""
    taken: Counter[str] = Counter()
    ranks = {}
    for one in found.sessions:
        if one["naming"]["blocks"]["names"]:
            taken[one["condition"]] += 1
            ranks[one["name"]] = taken[one["condition"]]
    return sorted(ranks, key=ranks.__getitem__)[:SESSIONS_IN_PANELS]


def _session_rows(found: Found) -> list[Row]:
    answers = {True: "yes", False: "no", None: None}
    return [
        {"Session": one["name"], "Condition": one["condition"], "Final success": own["final_success"]}
        | {"Converged": answers[own["converged"]], "First converged": own["first_converged"]}
        | {"Winner": own["winner"], "Winner's share": own["winner_share"], "Committed": own["committed"]}
        | {"Committed name": own["committed_name"], "Flipped": answers[own["flipped"]]}
        for one in found.sessions
        for own in [one["naming"]]
    ]


def _interval(share: Share) -> Row:
    return {"value": share["share"], **{name: share[name] for name in ("low", "high", "count", "n")}}


def _of(share: Share) -> str:
    return f"{share['count']:,} of {share['n']:,}"


def _biases(found: Found) -> dict[str, Bias]:
    return {name: bias for name in found.conditions if (bias := found.result["naming"]["bias"][name])}


def _bias_rows(found: Found) -> list[Row]:
    rows = []
    for condition, bias in _biases(found).items():
        most = max((each["collective"]["count"] for each in bias["names"]), default=0)
        top = [each for each in bias["names"] if most and each["collective"]["count"] == most]
        rows.append(
            {
                "Condition": condition,
                "Commonest winner": some([each["name"] for each in top], 3) + " (tied)" * (len(top) > 1) or None,
                "Wins": _of(top[0]["collective"]) if top else None,
                "First turns": _of(top[0]["individual"]) if len(top) == 1 else None,
                "Names": len(bias["names"]),
                "p": bias["p"],
            }
        )
    return rows


def bias(found: Found) -> ReportSection:
    biases = _biases(found)
    rows = [
        {"row": each["name"] + f" in {condition}" * (len(biases) > 1), "condition": condition, "name": each["name"]}
        | {"bias": title, **_interval(each[kind])}
        for condition, bias in biases.items()
        for each in bias["names"][: LEADING_NAMES if len(bias["names"]) > LARGEST_POOL_DRAWN else None]
        for kind, title in BIASES.items()
    ]
    n = found.counted({one["name"] for one in found.sessions if one["naming"]["before_commitment"]})
    reasons = found.reasons("naming.bias")
    unlisted = "With no pool column, the pool is taken to be the names that were used."
    exhibits = [
        Exhibit(
            "naming-bias",
            "Collective against individual bias",
            "A name's share of the seats' first turns, and of the sessions' winners, both before any seat was "
            "committed, with 95% Wilson intervals. A group can favour a name that its members alone do not. "
            f"Of more than {LARGEST_POOL_DRAWN} names, the {LEADING_NAMES} leading ones are shown.",
            n,
            rows,
            partial(dots, row="row", axis="Share", series="bias"),
            reasons,
        ),
        Exhibit(
            "naming-bias-test",
            "Winners against equal chances",
            "p is the exact chance that some name would win so many sessions, if all names were equally likely. "
            "It is not corrected for the number of conditions.",
            n,
            _bias_rows(found),
            reasons=reasons,
            caution="" if all(each["pool_is_known"] for each in biases.values()) else unlisted,
        ),
    ]
    return ReportSection("naming-biases", "Collective bias", exhibits)


def _mass_rows(found: Found) -> list[Row]:
    return [
        {
            "Players": curve["series"],
            "Critical mass": (mass := curve["critical_mass"]) and f"{mass['committed']} of {mass['seats']}",
            "Share": mass and mass["committed_share"],
            "Flipped, by committed seats": "; ".join(f"{p['committed']}: {_of(p['flipped'])}" for p in curve["points"]),
        }
        for curve in found.result["naming"]["tipping"] or ()
    ]


def tipping(found: Found) -> ReportSection:
    rows: list[Row] = [
        {"series": curve["series"], **{name: point[name] for name in ("committed_share", "committed", "seats")}}
        | _interval(point["flipped"])
        | {"is_critical_mass": mass is not None and mass["committed_share"] == point["committed_share"]}
        for curve in found.result["naming"]["tipping"] or ()
        for mass in [curve["critical_mass"]]
        for point in curve["points"]
    ]
    n, reasons = count(sum(row["n"] for row in rows), found.unit), found.reasons("naming.tipping")
    exhibits = [
        Exhibit(
            "naming-tipping",
            "The tipping curve",
            "The share of sessions that converged on the committed name, with 95% Wilson intervals. A ring marks the "
            "critical mass. Scripted seats play the minimal naming game, whose curve is dashed.",
            n,
            rows,
            figures.tipping,
            reasons,
        ),
        Exhibit(
            "naming-critical-mass",
            "The critical mass",
            "The smallest committed share from which all sessions flipped. It depends on the shares that were tried, "
            "on how many sessions were run, and on how long they lasted.",
            n,
            _mass_rows(found),
            reasons=reasons,
        ),
    ]
    return ReportSection("naming-tipping-point", "Tipping point", exhibits)


def printed(found: Found) -> list[str]:
    def table(rows: list[Row]) -> str:
        cells = [{k: number(v) if v is None or isinstance(v, float) else v for k, v in row.items()} for row in rows]
        return pd.DataFrame(cells).to_string(index=False)

    tables = [table(rows) for rows in (_session_rows(found), _bias_rows(found), _mass_rows(found)) if rows]
    reasons = [*found.session_reasons(*PATHS), *found.reasons("naming")]
    return [*tables, *filter(None, ["\n".join(f"Undefined: {reason}" for reason in reasons)])]
