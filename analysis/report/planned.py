"""The planned tests: a sentence each, one figure, and tables for a paper."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from statistics import fmean, stdev

from analysis.figures.forest import forest
from analysis.labels import level_label
from analysis.measures.results import Test
from analysis.report.answers import changes_in
from analysis.report.parts import Exhibit, Findings, Row, count, number, spelled, weighed
from analysis.report.terminal import text_table
from analysis.results import dig, number_at
from analysis.summaries.conditions import outcomes

PAIRED = (
    "A test with paired runs is blocked by run: it compares the conditions within each run, as the sessions of a run "
    "start from the same draws."
)


def confidence(found: Findings) -> str:
    return f"{100 * (1 - found.design['alpha']):g}%"


def is_against_zero(found: Findings) -> bool:
    """Whether the planned tests are those of one condition's changes."""
    return any(len(test["weights"]) == 1 for test in found.planned)


def is_of_zero(test: Test) -> bool:
    """Whether the test sets a mean against zero, where any other compares conditions."""
    return min(test["weights"]) > 0


def _is_significant(found: Findings, test: Test) -> bool:
    return not test.get("descriptive") and test["p_holm"] is not None and test["p_holm"] <= found.design["alpha"]


def _p(value: float, alpha: float) -> str:
    """A p value, with enough digits that it does not round to the level that it is judged by."""
    if value < 0.001:
        return "p < 0.001" if alpha >= 0.001 else f"p = {value:.2g}"
    return f"p = {value:.{5 if round(value, 3) == alpha else 3}f}"


def sentences(found: Findings) -> list[Row]:
    """Each test's name, its effect in words, and what the test made of it."""
    names, said = [each["name"] for each in found.design["conditions"]], []
    for place, test in enumerate(found.planned):
        estimate, p_holm = test["estimate"], test["p_holm"]
        if estimate is None or p_holm is None:
            effect, verdict = f"{test['title']} was not tested.", " ".join(found.reasons(f"findings.planned.{place}.p"))
        else:
            span = f"({confidence(found)} CI {number(test['low'])} to {number(test['high'])})"
            if test["low"] is None:
                span = "(with no spread between sessions, so by a permutation test and with no interval)"
            signed = "+" * (estimate > 0) + number(estimate)
            effect = f"{test['title']} shows an effect of {signed} {span}."
            if is_of_zero(test):
                effect = f"{test['title']} is {signed} {span}, over {count(test['sessions'], 'session')}."
            elif sorted(filter(None, test["weights"])) == [-1, 1]:
                one, other = (names[test["weights"].index(weight)] for weight in (1, -1))
                effect = f"{test['title']} in {one} minus that in {other} is {signed} {span}."
            verdict = "Differs from zero" if _is_significant(found, test) else "Not shown to differ from zero"
            if test.get("descriptive"):
                verdict = "Descriptive, and no evidence, as it rests on a model’s labels alone"
            verdict += f": Holm {_p(p_holm, found.design['alpha'])}{', paired by run' * test['blocked']}."
        name = test["name"].capitalize() if is_of_zero(test) else found.test_name(test["name"])
        said.append({"name": name, "effect": effect, "verdict": verdict, "significant": _is_significant(found, test)})
    return said


def plan_outcomes(found: Findings) -> dict[str, str]:
    """The title of each of the plan's outcomes, whether or not it is tested."""
    titles = {test["outcome"]: test["title"] for test in found.planned} | outcomes(found.sessions)
    return {path: titles.get(path, spelled(path)) for path in (found.plan.outcomes if found.plan else ())}


def why_untested(found: Findings) -> str:
    """The start of a sentence, for a report with no planned test."""
    if len(found.design["conditions"]) == 1:
        return "No change was planned" if changes_in(found) else "With one condition nothing can be compared"
    return "The plan names outcomes but no contrast" if found.plan else "No test was planned"


def lone_values(found: Findings) -> list[str]:
    """The plan's outcomes that have no test, in a study of one condition."""
    lines, tested = [], {test["outcome"] for test in found.planned if test["p"] is not None}
    # The sentences on each change already give its mean.
    tested |= {f"changes.{name}.mean" for name in changes_in(found)}
    for path, title in plan_outcomes(found).items() if len(found.design["conditions"]) == 1 else ():
        if path in tested:
            continue
        if values := [float(value) for one in found.sessions if (value := number_at(one, path)) is not None]:
            over = "in 1 session" if len(values) == 1 else f"the mean of {count(len(values), 'session')}"
            lines.append(f"{title}: {number(fmean(values))} ({over}).")
        else:
            lines.append(" ".join([f"{title} is undefined.", *found.session_reasons(path)]))
    return lines


def explanation(found: Findings) -> str:
    """What the effects are, where the plan took them from the factors."""
    names = "" if found.plan and found.plan.contrasts else " ".join(test["name"] for test in found.planned)
    meanings = {
        "(linear trend)": "A linear trend is the fitted change from the lowest level to the highest.",
        "(quadratic trend)": "A quadratic one is positive for a U.",
        ") by ": "“A by B” is how much B’s effect changes with A.",
    }
    return " ".join(meaning for mark, meaning in meanings.items() if mark in names)


def printed(found: Findings) -> Iterator[str]:
    """The plan's outcomes in each condition, and then the sentences that open the report."""
    if plan_outcomes(found) and len(found.design["conditions"]) > 1:
        yield text_table(
            {
                row["Condition"]: {title: cell for title, cell in row.items() if title.endswith((", mean", ", SD"))}
                for row in _conditions(found).rows
            }
        )
    tests = [f"{test['name']}. {test['effect']} {test['verdict']}" for test in sentences(found)]
    last = explanation(found) if tests else f"{why_untested(found)}, so no effect is claimed."
    yield "\n".join(filter(None, ["Planned tests", *tests, *lone_values(found), last]))


def figure(found: Findings) -> Exhibit:
    rows = [
        {"outcome": test["title"], "test": found.test_name(test["name"]), "value": test["estimate"]}
        | {key: test[key] for key in ("low", "high", "p_holm")}
        | {"significant": _is_significant(found, test)}
        for test in found.planned
    ]
    return Exhibit(
        "planned-effects",
        "The planned effects",
        f"A filled dot differs from zero at {found.design['alpha']:g} after Holm's correction. The intervals are not "
        "corrected." + " A descriptive test is never filled." * any("descriptive" in test for test in found.planned),
        count(len(found.sessions), "session"),
        rows,
        partial(forest, axis=f"Effect, with its {confidence(found)} interval"),
        needs="p_holm",
    )


def paper_tables(found: Findings) -> list[Exhibit]:
    return [*([_tests(found)] if found.planned else []), _conditions(found)]


def _tests(found: Findings) -> Exhibit:
    level, has_methods = confidence(found), any(test["method"] not in (None, "t") for test in found.planned)
    has_pairs = any(test["blocked"] for test in found.planned)
    rows = [
        {
            "Outcome": test["title"],
            "Test": found.test_name(test["name"]),
            "Sessions": test["sessions"],
            "Effect": test["estimate"],
        }
        | {f"{level} CI, lower": test["low"], f"{level} CI, upper": test["high"]}
        | {"t": test["t"], "df": test["df"], "p": test["p"], "p, Holm": test["p_holm"]}
        | ({"Paired runs": len(test["runs"])} if has_pairs else {})
        | ({"Method": test["method"]} if has_methods else {})
        for test in found.planned
    ]
    effect = "the mean change" if is_against_zero(found) else "a weighted sum of condition means"
    return Exhibit(
        "planned-tests",
        "Planned tests",
        f"An effect is {effect}, with one value for each session. Holm's correction covers "
        f"{count(len(found.planned), 'test')}." + f" {PAIRED}" * has_pairs,
        count(len(found.sessions), "session"),
        rows,
        reasons=found.reasons(*(f"findings.planned.{place}.t" for place in range(len(found.planned)))),
    )


def _conditions(found: Findings) -> Exhibit:
    titles, rows = plan_outcomes(found), []
    shared = {title for title, uses in Counter(titles.values()).items() if uses > 1}
    for name in (each["name"] for each in found.design["conditions"]):
        own = [one for one in found.sessions if one["condition"] == name]
        row: Row = {"Condition": name}
        row |= {
            found.label(factor): level_label(levels.get(name, "–")) for factor, levels in found.design["levels"].items()
        }
        row |= {"Sessions": len(own), "Seats in all": sum(one["seats"]["total"] for one in own)}
        for path, title in titles.items():
            values = [float(value) for one in own if (value := number_at(one, path)) is not None]
            heading = f"{title} ({spelled(path)})" if title in shared else title
            if any(dig(one, path) is None for one in found.sessions):
                row[f"{heading}, n"] = len(values)
            row[f"{heading}, mean"] = fmean(values) if values else None
            row[f"{heading}, SD"] = stdev(values) if len(values) > 1 else None
        rows.append(row)
    reading = "Means and standard deviations are over sessions." if titles else "What was analysed in each condition."
    return Exhibit("conditions", "Conditions", reading, count(len(found.sessions), "session"), rows)


def weights(found: Findings) -> list[Exhibit]:
    names = [each["name"] for each in found.design["conditions"]]
    # Conditions that were played under an earlier design come after the planned ones, and have no weight.
    contrasts = {
        found.test_name(test["name"]): weighed(names[: len(test["weights"])], test["weights"]).replace("; ", "\n")
        for test in found.planned
        if not is_against_zero(found)
    }
    rows = [{"Test": name, "Weights": each} for name, each in contrasts.items()]
    reading = "Each condition's mean is multiplied by its weight, and the products are added."
    return [Exhibit("weights", "The planned tests' weights", reading, count(len(rows), "contrast"), rows)] * bool(rows)
