"""The opinion game: where the stances went, and whether the justifications followed."""

from functools import partial
from typing import Literal

from analysis.figures.curves import curves
from analysis.figures.dots import dots
from analysis.measures.results import Estimate
from analysis.report.parts import Exhibit, ReportSection, Row, count, curve, interval, natural, number, some
from games.opinion.analysis.figures import STANCES, alignment_scatter, flows, heat_map, stance_curves
from games.opinion.analysis.results import AgainstCamp, CellSummary, Found

LINES: dict[Literal["mean_by_round", "baseline_by_round", "baseline_current_by_round"], str] = {
    "mean_by_round": "Observed",
    "baseline_by_round": "Baseline (first stance)",
    "baseline_current_by_round": "Baseline (current stance)",
}
Baseline = Literal["baseline_shift", "baseline_distance", "baseline_current_shift", "baseline_current_distance"]
BASELINES: dict[Baseline, str] = {
    "baseline_shift": "Baseline shift",
    "baseline_distance": "Baseline distance",
    "baseline_current_shift": "Current-stance baseline shift",
    "baseline_current_distance": "Current-stance baseline distance",
}
ALIGNMENT_CURVES: dict[Literal["alignment_by_round", "lagged_alignment_by_round"], tuple[str, str]] = {
    "alignment_by_round": (
        "Alignment by round",
        "A rising line means that the adaptive seats took up the committed seats' wording",
    ),
    "lagged_alignment_by_round": (
        "Alignment with the round before",
        "Here the committed texts are those that the adaptive seats had just read, and could have copied",
    ),
}


def _cells(found: Found) -> list[CellSummary]:
    return sorted(found.result["opinion"]["cells"], key=lambda cell: (natural(cell["series"]), cell["committed"]))


def _place(cell: CellSummary) -> Row:
    return {"topic": cell["series"], "committed": cell["committed"], "condition": cell["condition"]}


def _series_title(found: Found) -> str:
    """A series is a topic only where its label is its statement. It may also be a network or a condition."""
    cells = found.result["opinion"]["cells"]
    return "Topic" if all(cell["series"] == cell["statement"] for cell in cells) else "Series"


def _heading(found: Found, cell: CellSummary) -> Row:
    return {
        _series_title(found): cell["series"],
        "Committed": cell["committed"],
        f"{found.unit.title()}s": len(cell["sessions"]),
    }


def _estimate(title: str, mean: Estimate) -> Row:
    """A mean beside the ends of its interval, which the page shows in one cell."""
    return {title: mean["mean"], f"{title} low": mean["low"], f"{title} high": mean["high"]}


def _reasons(found: Found, *paths: str) -> list[str]:
    cells = range(len(found.result["opinion"]["cells"]))
    return found.reasons(*(f"opinion.cells.{cell}.{path}" for cell in cells for path in paths))


def _seats(found: Found) -> str:
    adaptive = sum(session["opinion"]["adaptive"] for session in found.sessions)
    return f"{found.counted()}, {count(adaptive, 'adaptive seat')}"


def stances(found: Found) -> ReportSection:
    cells, series = _cells(found), _series_title(found)
    exhibits = [
        Exhibit(
            "mean-stance",
            "Mean stance by round",
            "The solid line is the mean stance from \u22122 (strongly disagree) to +2 (strongly agree) with its 95% t "
            "interval over sessions, beside what Friedkin-Johnsen seats anchored on their first or "
            "current stance would do.",
            _seats(found),
            [
                {**_place(cell), "series": title, **row}
                for cell in cells
                for key, title in LINES.items()
                for row in curve(cell["rounds"], cell[key])
            ],
            stance_curves,
            _reasons(found, *LINES),
        ),
        Exhibit(
            "shift-and-distance",
            "Shift and distance",
            "Shift is the final stance minus the first and distance is what then remains to the anchor, as means over "
            "sessions with 95% t intervals.",
            _seats(found),
            [
                _heading(found, cell)
                | _estimate("Shift", cell["shift"])
                | _estimate("Net shift", cell["net_shift"])
                | _estimate("Distance", cell["distance"])
                | {title: cell[key]["mean"] for key, title in BASELINES.items()}
                for cell in cells
            ],
            reasons=_reasons(found, "shift", "net_shift", "distance", *BASELINES),
            fold_by=series,
        ),
        Exhibit(
            "net-shift",
            "Shift net of the model's own drift",
            "The net shift is the shift minus that of the same topic with no committed seat, so away from the dashed "
            "line it is the minority's own pull; bars are 95% t intervals.",
            _seats(found),
            [
                {**_place(cell), "row": f"{cell['committed']} committed", "measure": title, **interval(mean)}
                for cell in sorted(cells, key=lambda cell: cell["committed"])
                for title, mean in (("Shift", cell["shift"]), ("Net shift", cell["net_shift"]))
            ],
            partial(dots, row="row", panel="topic", series="measure", reference=0, axis="Change in mean stance"),
            _reasons(found, "net_shift"),
        ),
    ]
    if camps := [
        _heading(found, cell)
        | {"Camp's anchor": camp["anchor"]}
        | _estimate("Shift toward the camp", camp["shift_toward"])
        | _estimate("Distance", camp["distance"])
        | _estimate(BASELINES["baseline_distance"], camp["baseline_distance"])
        | _estimate(BASELINES["baseline_current_distance"], camp["baseline_current_distance"])
        for cell in cells
        for camp in cell["camps"]
        if len(cell["camps"]) > 1
    ]:
        reading = "Where two committed camps oppose each other, each measure is taken against each camp in turn."
        reasons = _camp_reasons(found, "shift_toward", "distance", "baseline_distance", "baseline_current_distance")
        exhibits.append(Exhibit("camps", "Each camp", reading, _seats(found), camps, reasons=reasons, fold_by=series))
    if named := {cell["series"]: cell["statement"] for cell in cells if cell["statement"] not in cell["series"]}:
        rows = [{series: label, "Statement": statement} for label, statement in named.items()]
        reading = "What the sessions under each of the figures' labels discussed."
        n = count(len(set(named.values())), "statement")
        exhibits.append(Exhibit("statements", "The statements", reading, n, rows))
    return ReportSection("stances", "Stances", exhibits)


def _per_camp(cell: CellSummary) -> list[tuple[Row, AgainstCamp, float | None]]:
    """The place, the means and the anchor of each opposed camp. With one camp these are the cell's, and no anchor."""
    if len(cell["camps"]) < 2:
        return [(_place(cell), cell, None)]
    signed = (f"{camp['anchor']:+g}".replace("-", "\u2212") for camp in cell["camps"])
    return [
        ({**_place(cell), "topic": f"{cell['series']} (camp at {anchor})"}, camp, camp["anchor"])
        for anchor, camp in zip(signed, cell["camps"], strict=True)
    ]


def _camp_reasons(found: Found, *paths: str) -> list[str]:
    """Why these are null in whatever `_per_camp` gives."""
    return found.reasons(
        *(
            f"opinion.cells.{at}.{path}" if path.startswith("cohesion") else f"opinion.cells.{at}.camps.{camp}.{path}"
            for at, cell in enumerate(found.result["opinion"]["cells"])
            for camp in range(len(cell["camps"]))
            for path in paths
        )
    )


def alignment(found: Found) -> ReportSection:
    sides = [(cell, *side) for cell in _cells(found) for side in _per_camp(cell)]
    lines = partial(curves, series="committed", panel="topic", ordered=True, cosines=True)
    aligned = set(found.result["opinion"]["alignment_sessions"])
    n = f"{len(aligned):,} of {count(len(found.sessions), found.unit)}"
    camps = {session["name"]: session["opinion"]["camps"] for session in found.sessions}
    points = [
        {**place, "session": name, "anchor": camp["anchor"], "value": camp["alignment"], "distance": camp["distance"]}
        for cell, place, _, anchor in sides
        for name in cell["sessions"]
        for camp in camps[name]
        if anchor in (None, camp["anchor"]) and None not in (camp["alignment"], camp["distance"])
    ]
    link, series = found.result["opinion"]["alignment_against_distance"], _series_title(found)
    return ReportSection(
        "alignment",
        "Alignment",
        [
            Exhibit(
                "alignment",
                "Alignment in the last round",
                "The lighter a cell, the more the adaptive seats' justifications resemble the committed seats'; a "
                "blank cell is undefined.",
                n,
                [{**place, **interval(source["alignment"])} for cell, place, source, _ in sides],
                heat_map,
                _camp_reasons(found, "alignment.mean"),
            ),
            *(
                Exhibit(
                    key.replace("_", "-"),
                    title,
                    f"{reading}; bands are 95% t intervals.",
                    n,
                    [
                        {**place, **row}
                        for cell, place, source, _ in sides
                        for row in curve(cell["rounds"], source[key])
                        if cell["committed"]
                    ],
                    partial(lines, axis="Alignment (mean cosine)"),
                    _camp_reasons(found, f"{key}.mean"),
                )
                for key, (title, reading) in ALIGNMENT_CURVES.items()
            ),
            Exhibit(
                "alignment-against-distance",
                "Alignment against distance",
                "Each mark is a session; a cloud that falls to the right means that wording and stance "
                "converged together.",
                found.counted({point["session"] for point in points})
                + ("" if link["r"] is None else f", r = {number(link['r'])}"),
                points,
                alignment_scatter,
                found.reasons("opinion.alignment_against_distance"),
            ),
            Exhibit(
                "rhetoric",
                "Alignment beside the likeness of the adaptive seats",
                "Alignment that is no higher than the likeness among adaptive seats may only show that "
                "everyone writes alike.",
                n,
                [
                    _heading(found, cell)
                    | {series: place["topic"], f"{found.unit.title()}s": len(aligned.intersection(cell["sessions"]))}
                    | _estimate("Alignment", source["alignment"])
                    | _estimate("Among adaptive seats", cell["cohesion"])
                    | _estimate("Alignment with next step (r)", source["alignment_predicts_step"])
                    for cell, place, source, _ in sides
                ],
                reasons=_camp_reasons(found, "alignment", "cohesion", "alignment_predicts_step"),
                fold_by=series,
            ),
        ],
    )


def flow(found: Found) -> ReportSection:
    cells, series = _cells(found), _series_title(found)
    ribbons: list[Row] = []
    steps: list[Row] = []
    turns: list[Row] = []
    for cell in cells:
        for first, lasts in zip(STANCES, cell["flow"]["first_to_last"], strict=True):
            ribbons += [
                {**_place(cell), "first_stance": first, "last_stance": last, "seats": seats or None}
                for last, seats in zip(STANCES, lasts, strict=True)
            ]
        for before, afters in zip(STANCES, cell["flow"]["steps"], strict=True):
            steps.append(
                {series: cell["series"], "Committed": cell["committed"], "From": STANCES[before][0]}
                | {f"To {STANCES[after][0]}": moves for after, moves in zip(STANCES, afters, strict=True)}
            )
        counts = {key.capitalize(): cell["turns"][key] for key in ("total", "failed", "missed", "clamped")}
        turns.append(_heading(found, cell) | counts | {"Flagged sessions": some(cell["turns"]["flagged_sessions"])})
    total = count(sum(row["Total"] or 0 for row in turns), "turn")
    return ReportSection(
        "flow",
        "Flow and failures",
        [
            Exhibit(
                "flow",
                "The flow between stances",
                "Ribbons carry the adaptive seats from their first stance on the left to their last on "
                "the right, and are as thick as their share.",
                _seats(found),
                [ribbon for ribbon in ribbons if ribbon["seats"]],
                flows,
                []
                if any(ribbon["seats"] for ribbon in ribbons)
                else ["No adaptive seat has both a first and a last stance."],
                needs="seats",
            ),
            Exhibit(
                "steps",
                "Steps between stances",
                "How often an adaptive seat went from one stance to another between two rounds.",
                _seats(found),
                steps,
                reasons=_reasons(found, "flow.steps"),
                fold_by=series,
            ),
            Exhibit(
                "turns",
                "Failed and clamped turns",
                "A failed turn had no readable reply, a clamped one proposed more than one step, and a "
                "session with over 5% failed turns is flagged.",
                total,
                turns,
                reasons=_reasons(found, "turns"),
                fold_by=series,
            ),
        ],
    )
