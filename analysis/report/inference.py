"""The report's exploratory tests."""

from analysis.measures.results import PairTest, Test
from analysis.measures.statistics import ALPHA
from analysis.report.parts import Exhibit, Findings, ReportSection, Row, count, natural, some
from analysis.summaries.conditions import outcomes

TITLES = {
    "effects": "Main effects, interactions and trends",
    "changes": "Changes within sessions",
    "events": "Before and after an event",
    "splits": "By model, persona and what players were told",
    "order-effects": "Effects of order",
}
READINGS = {
    "effects": "F asks whether the levels differ at all. A linear trend is the fitted change from the lowest level to "
    "the highest, and a quadratic one is positive for a U.",
    "changes": "Each condition's change is tested against zero. A measure can drift by itself, so only a difference "
    "between conditions shows what caused a change.",
    "events": "The change is taken within each session. A measure may drift by itself, so only its difference from "
    "sessions without the event shows what the event did.",
    "splits": "A measure by turn compares the levels within each session; any other compares whole sessions.",
    "order-effects": "The orders are compared within the conditions, which takes two sessions of each order in each.",
}
WITHIN = {"study": "no condition holds both sides, so other settings differ too"}


def tests(found: Findings) -> ReportSection:
    tables: dict[str, dict[int, Test]] = {slug: {} for slug in TITLES}
    of_order = _order_tests(found)
    for place, test in enumerate(found.result["findings"]["exploratory"]):
        if place in of_order:
            continue
        other = "events" if "window" in test else "effects"
        tables[{"split": "splits", "change": "changes"}.get(test["kind"], other)][place] = test
    exhibits = [_table(found, slug, own) for slug, own in tables.items() if own]
    if not found.result["findings"]["design"]["crossed"]:
        exhibits.append(_pairs(found))
    return ReportSection("tests", "Tests", exhibits)


def _order_tests(found: Findings) -> dict[int, Test]:
    orders = {each["name"] for each in found.design["factors"] if found.is_order(each["name"])}
    tests = enumerate(found.result["findings"]["exploratory"])
    return {place: test for place, test in tests if orders.intersection(test.get("factors", ()))}


def of_order(found: Findings) -> list[Exhibit]:
    return [_table(found, "order-effects", own)] if (own := _order_tests(found)) else []


def _table(found: Findings, slug: str, tests: dict[int, Test]) -> Exhibit:
    level = 1 - found.result["findings"]["design"]["alpha"]
    rows = [
        {"Measure": test["title"], **test_row(test), "Test": found.test_name(test["name"])}
        | {"p, Holm": test["p_holm"], "Note": _note(test)}
        for test in tests.values()
        if test["p"] is not None
    ]
    filled = {column for row in rows for column, cell in row.items() if cell not in (None, "")}
    return Exhibit(
        slug,
        TITLES[slug],
        f"{READINGS[slug]} Each session gives one value; brackets are {100 * level:g}% intervals, and Holm's "
        "correction covers the exploratory tests of one measure.",
        count(len(found.sessions), "session"),
        [{column: cell for column, cell in row.items() if column in filled} for row in rows],
        reasons=found.reasons(*(f"findings.exploratory.{place}.p" for place in tests)),
        fold_by="Measure",
    )


def test_row(test: Test) -> Row:
    effect: Row = {"Effect": None}
    if "estimate" in test:
        effect = {"Effect": test["estimate"], "Effect low": test["low"], "Effect high": test["high"]}
    return {"Test": test["name"], "Sessions": test["sessions"], **effect, "Statistic": _statistic(test), "p": test["p"]}


def _statistic(test: Test) -> str:
    if test["df"] is None:
        return "permutation"
    df = f"{round(test['df'], 1):g}"
    if (between := test.get("df_between")) is not None:
        return f"F({round(between, 1):g}, {df}) = {test['f']:.2f}"
    return f"t({df}) = {test['t']:.2f}".replace("-", "\u2212")


def _note(test: Test) -> str:
    notes = [
        "blocked by run" * test["blocked"],
        "pooled variance" * str(test["method"]).startswith("pooled"),
        "errors clustered by run" * str(test["method"]).startswith("clustered"),
        f"{count(test['cells_left_out'], 'cell')} left out" if test.get("cells_left_out") else "",
        f"{count(test['window'], 'round')} on each side" if "window" in test else "",
        WITHIN.get(test.get("within", "")),
    ]
    return "; ".join(filter(None, notes))


def _pairs(found: Findings) -> Exhibit:
    comparisons = found.result["comparisons"]
    power, single, pairs = comparisons["power"], comparisons["single_session"], comparisons["tests"] or []
    cautions = []
    if any(test.get("blocked") for test in (*found.planned, *found.result["findings"]["exploratory"])):
        cautions.append(
            "These tests are not paired, so the same difference has another interval and p here than in a test that "
            "is paired (blocked by run). Where there are both, rely on the paired one."
        )
    if single:
        cautions.append(f"A condition with one session cannot be tested: {some(sorted(single, key=natural))}.")
    if short := [test for test in pairs if test["least_p_permutation_holm"] > ALPHA]:
        cautions.append(
            f"With so few sessions, {len(short):,} of the {count(len(pairs), 'permutation test')} could never reach "
            f"{ALPHA:g} after correction: their least possible p is "
            f"{min(test['least_p_permutation_holm'] for test in short):.3f} or more, whatever the data."
        )
    if needed := power["sessions_per_condition"]:
        cautions.append(
            f"To detect a difference of {power['difference']:g} with {power['power']:.0%} power, when sessions have a "
            f"standard deviation of {power['spread']:g}, takes "
            f"{count(needed, 'session')} per condition, with Holm's correction over "
            f"{count(power['tests'] or 1, 'test')}: each condition against one control."
        )
    titles = outcomes(found.sessions)
    return Exhibit(
        "tests",
        "Tests between conditions",
        "Each session gives one value; brackets are 95% intervals, and the p to rely on is Holm's. The permuted p is "
        "descriptive: unequal spreads alone can make it small, so it is no evidence that the means differ.",
        count(len(found.sessions), "session"),
        [_pair_row(test, titles[test["measure"]]) for test in pairs if test["measure"] in titles],
        reasons=found.reasons("comparisons.tests"),
        caution=" ".join(cautions),
        fold_by="Measure",
    )


def _pair_row(test: PairTest, title: str) -> Row:
    return (
        {"Measure": title, "Condition": test["a"], "Against": test["b"], "n": test["n_a"], "n against": test["n_b"]}
        | {"Difference": test["difference"], "Difference low": test["low"], "Difference high": test["high"]}
        | {"t": test["t"], "df": test["df"], "p": test["p_welch"], "p, Holm": test["p_welch_holm"]}
        | {"p, permuted": test["p_permutation"], "p, permuted, Holm": test["p_permutation_holm"]}
    )
