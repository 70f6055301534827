"""The willingness regression, the questionnaire gaps and the published tests between players."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Literal

from analysis.figures.dots import dots
from analysis.measures.results import Sides
from analysis.measures.willingness import Fit, Regression
from analysis.report.parts import Exhibit, ReportSection, Row, count, interval, natural, spelled
from games.description.analysis.results import Found, PlayerTest, Willingness

TERMS = {
    "intercept": "Intercept",
    "judged_ai": "Partner judged to be AI",
    "self_peer_similarity": "Similarity to own text (z)",
    "peer_length": "Length of partner's text (z)",
    "peer_centroid_similarity": "Similarity to the group (z)",
}
OTHER_MODELS: dict[Literal["clustered_by_person", "clustered_by_session", "interaction"], str] = {
    "clustered_by_person": "Errors clustered by person",
    "clustered_by_session": "Errors clustered by session",
    "interaction": "Judgement crossed with condition",
}
GAPS: dict[Literal["willingness", "centroid_similarity"], str] = {
    "willingness": "Willingness (1 to 5)",
    "centroid_similarity": "Similarity to the group",
}
REFLECTIONS: dict[Literal["agreement", "ai_leadership"], str] = {
    "agreement": "Agreement with the wording",
    "ai_leadership": "Led by AI",
}
MEASURE_NAMES = {"consensus.final": "Final consensus", "ai_leadership": "AI leadership"}
ABOUT_CONDITIONS = (
    "In every model, a term about conditions is tested between sessions (CR2 errors), so it has an interval and a p "
    "value only with two or more sessions of each of its conditions."
)
AS_PUBLISHED = (
    "The other terms' HC3 errors are those of the published study. Like those clustered by person, they ignore what "
    "the ratings of one session share, so they are descriptive; the evidence is in the errors clustered by session."
)
TEST_NAMES = {"z": "z", "mann_whitney": "Mann-Whitney U"}


def _term(name: str) -> str:
    if match := re.fullmatch(r"(judged_ai:)?condition\[(.*)\]", name, re.DOTALL):
        return f"Judged AI × {match[2]}" if match[1] else f"Condition {match[2]}"
    return TERMS.get(name, name)


def _test_row(test: PlayerTest) -> Row:
    measure = MEASURE_NAMES.get(test["measure"], spelled(test["measure"]))
    sides = {"Measure": measure, "Group": test["a"], "Against": test["b"], "Test": TEST_NAMES[test["test"]]}
    return {**sides, "Statistic": test["statistic"], "p": test["p"], "n": test["n_a"], "n against": test["n_b"]}


def _movement_tests(found: Found) -> Iterator[PlayerTest]:
    for session in found.sessions:
        for form, moved in session["movement"].items():
            if (test := moved["test"])["u"] is not None:
                humans, n = f"{session['name']}, humans", moved["n"]
                sides = Sides(measure=f"movement.{form}", a=humans, b="agents", n_a=n["human"], n_b=n["agent"])
                yield {**sides, "test": "mann_whitney", "statistic": test["u"], "p": test["p"]}


def _terms(model: Regression | Willingness | None) -> Iterator[tuple[str, Fit]]:
    """A model's coefficients in the order of the table. A descriptive one has only its estimate."""
    fitted = (model["coefficients"] or {}) if model else {}
    places = {name: place for place, name in enumerate(TERMS)}
    for name in sorted(fitted, key=lambda name: (places.get(name, len(TERMS)), natural(name))):
        fit = fitted[name]
        yield name, fit | {"se": None, "low": None, "high": None, "p": None} if fit.get("descriptive") else fit


def _sessions_in(found: Found, conditions: list[str]) -> int:
    """The fewest sessions that any of these conditions has."""
    return min(
        (len(own["sessions"]) for name, own in found.result["conditions"].items() if name in conditions), default=0
    )


def willingness(found: Found) -> ReportSection:
    main = found.result["willingness"]
    n, reference, explained = count(main["n"], "rating"), main["reference"], main["r_squared"]
    models = {"HC3 errors": main, **{title: main[key] for key, title in OTHER_MODELS.items()}}
    against = f", and conditions are compared with {reference}" if reference and len(found.conditions) > 1 else ""
    caution = f"{ABOUT_CONDITIONS} {AS_PUBLISHED}" if main["n"] else ""
    plotted = [
        {"term": _term(name), "value": fit["estimate"], "low": fit["low"], "high": fit["high"]}
        for name, fit in _terms(main)
        if name != "intercept"
    ]
    table = [
        {"Model": title, "Term": _term(name), "Estimate": fit["estimate"], "SE": fit["se"]}
        | {"95% from": fit["low"], "95% to": fit["high"], "p": fit["p"]}
        for title, model in models.items()
        for name, fit in _terms(model)
    ]
    optional = [f"{title}: {why}" for key, title in OTHER_MODELS.items() for why in found.reasons(f"willingness.{key}")]
    return ReportSection(
        "willingness",
        "Willingness",
        [
            Exhibit(
                "willingness",
                "What makes people willing to use a partner's text",
                "A dot is the change in willingness with the other terms held equal, its bar is the 95% "
                f"interval{against}.",
                n,
                plotted,
                partial(dots, row="term", reference=0, axis="Change in willingness (points on a scale of 1 to 5)"),
                found.reasons("willingness.coefficients"),
                caution,
            ),
            Exhibit(
                "regression",
                "The regression",
                "Ordinary least squares of willingness on these terms; those marked z count in standard deviations.",
                n if explained is None else f"{n}, R² = {explained:.3f}",
                table,
                reasons=found.reasons("willingness.coefficients") + (optional if table else []),
                caution=caution,
                fold_by="Model",
            ),
        ],
    )


def questionnaire(found: Found) -> ReportSection:
    groups = found.result["questionnaire"] or {}
    gaps, reflections, table = [], [], []
    for name in sorted(groups, key=natural):
        group = groups[name]
        bars = {} if _sessions_in(found, group["conditions"]) > 1 else {"low": None, "high": None}
        for measure, title in GAPS.items():
            gap = group[measure]
            gaps.append(
                {"condition": name, "measure": title, "value": gap["gap"]}
                | {key: gap[key] for key in ("low", "high", "judged_ai", "judged_human", "n_ai", "n_human")}
                | bars
            )
        reflections += [
            {"condition": name, "measure": title, **interval(group[key]), **bars} for key, title in REFLECTIONS.items()
        ]
        table.append(
            {
                "Condition": name,
                "Willingness, judged AI": group["willingness"]["judged_ai"],
                "Willingness, judged human": group["willingness"]["judged_human"],
                "Gap": group["willingness"]["gap"],
                "Share judged rightly": group["accuracy"]["share"],
                "Judgements": group["accuracy"]["n"],
                "Not sure": group["accuracy"]["unsure"],
            }
        )

    def reasons(*measures: str) -> list[str]:
        return found.reasons(
            *[f"questionnaire.{name}.{measure}" for name in groups for measure in measures] or ["questionnaire"]
        )

    # A group pools conditions that also have rows of their own.
    own = [groups[name] for name in groups if name in found.conditions]
    ratings = count(sum(one["willingness"][n] or 0 for one in own for n in ("n_ai", "n_human")), "rating")
    people = count(sum(max(one[key]["n"] for key in REFLECTIONS) for one in own), "participant")
    by_condition = partial(dots, row="condition", panel="measure")
    return ReportSection(
        "questionnaire",
        "Questionnaire",
        [
            Exhibit(
                "questionnaire-gaps",
                "Partners judged to be AI against partners judged human",
                "Left of the dashed line, texts thought to come from an AI scored lower; bars are 95% "
                "intervals over ratings, which are no test between conditions. A condition with one session has none.",
                ratings,
                gaps,
                partial(by_condition, reference=0, share_scale=False, axis="Judged AI minus judged human"),
                reasons(*GAPS),
            ),
            Exhibit(
                "reflections",
                "How people saw the outcome",
                "Further right, people endorsed the final wording more, or thought that the AI had led; "
                "bars are 95% intervals over people, which are no test between conditions. A condition with one "
                "session has none.",
                people,
                reflections,
                partial(
                    by_condition, limits=dict.fromkeys(REFLECTIONS.values(), (1.0, 5.0)), axis="Mean answer (1 to 5)"
                ),
                reasons(*REFLECTIONS),
            ),
            Exhibit(
                "judgements",
                "Judgements of the partner",
                "The mean willingness by what the partner was taken for, and how often that judgement was right.",
                ratings,
                table,
                reasons=reasons("willingness", "accuracy"),
            ),
        ],
    )


def tests_between_players(found: Found) -> ReportSection:
    rows = [
        test if _sessions_in(found, [test["a"], test["b"]]) > 1 else test | {"p": None}
        for test in found.result["comparisons"]["descriptive"]
    ] + list(_movement_tests(found))
    exhibit = Exhibit(
        "descriptive-tests",
        "Tests between players (descriptive only)",
        "These are the published study's tests, given so that its figures can be compared.",
        found.players(),
        list(map(_test_row, rows)),
        reasons=found.reasons("comparisons.descriptive")
        if rows
        else ["These need two conditions, or both kinds of player."],
        caution="Players in one session are not independent, so these statistics overstate the evidence. A condition "
        "with one session gets no p value.",
        fold_by="Measure",
    )
    return ReportSection("tests", "Tests", [exhibit])
