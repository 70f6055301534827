"""Codes as outcomes: each rule of the estimates, on labels that are made up for the test."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from analysis import pipeline
from analysis.coding.codebook import Code
from analysis.design import AnalysisPlan, DesignCondition, StudyDesign
from analysis.game import Analysed
from analysis.inference.findings import findings
from analysis.options import Options
from analysis.planning.assumptions import Assumptions
from analysis.planning.pilot import pilot_spreads
from analysis.planning.sizing import size
from analysis.reading.exclusions import Tables, without_excluded
from analysis.reading.labels import clean_labels
from analysis.reading.plan import read_plan
from analysis.reading.transcript import clean_transcript
from analysis.report import codes as report
from analysis.report import planned
from analysis.report.page import render_report
from analysis.report.parts import Findings
from analysis.report.summary import summary
from analysis.summaries.codes import CodeMeasures
from analysis.summaries.undefined import reason_at
from benchmarks import null_codes
from language.errors import InputError
from tests.needs import shared_data

ASKS = Code(key="asks", question="Does it <b>ask</b>?", options=["No", "Yes"])
WARMTH = Code(key="warmth", question="How warm?", scale=[1, 5])
YES = "codes.asks.Yes"
CONDITIONS = [DesignCondition(name=name, game="opinion") for name in "ab"]


def talk(session, texts=4, **columns):
    """An agent writes every second message."""
    rows = {
        "message": range(1, texts + 1),
        "player": ["p", "q"] * (texts // 2),
        "kind": ["human", "agent"] * (texts // 2),
    }
    about = {"game": "discussion", "session": session, "condition": session[0], "text": "Why?"}
    return pd.DataFrame(rows).assign(**about | columns)


def said(coder, labels, chance=None, session="a1", code="asks"):
    """One character for each message: Y, N or a score, ? for one that is drawn and waits, and . for no row."""
    words = {"Y": "Yes", "N": "No", "?": ""}
    about = {"session": session, "code": code, "coder": coder, "chance": chance}
    return [about | {"message": at, "label": words.get(c, c)} for at, c in enumerate(labels, 1) if c != "."]


def analyse(talks, rows, codes=(ASKS,), plan=None):
    turns = clean_transcript(pd.concat(talks, ignore_index=True))
    labels = clean_labels(pd.DataFrame(rows), turns, codes)
    names = list(dict.fromkeys(turns["condition"]))
    conditions = [DesignCondition(name=name, game="discussion") for name in names]
    design = StudyDesign(name="Talk", conditions=conditions, codes=list(codes), plan=plan)
    return pipeline.analyse(without_excluded(Tables(turns)).turns, design=design, labels=labels)


def estimates(rows, turns=None, code=ASKS):
    """The values of one session's last option, and the reason for each that is null."""
    turns = clean_transcript(talk("a1") if turns is None else turns)
    labels = clean_labels(pd.DataFrame(rows), turns, [code])
    coded = CodeMeasures.of([code], labels, without_excluded(Tables(turns)).turns, None)
    session = coded.added_to({"name": "a1"})
    option, found = list(session["codes"][code.key].items())[-1]
    path = f"codes.{code.key}.{option}"
    return [reason_at(session["undefined"], f"{path}.{end}") if own is None else own for end, own in found.items()]


MODEL = said("model:m", "YNNN")


@pytest.mark.parametrize(
    ("rows", "model", "corrected"),
    [
        (MODEL + said("Ann", "YY", 0.5), 0.25, 0.75),
        (MODEL + said("Ann", "YY", 0.5) + said("Bo", ".N", 0.5), 0.25, 0.5),
        (MODEL + said("Ann", "N", 0.25), 0.25, -0.75),
        (MODEL + said("Ann", ".Y", 0.8) + said("Ann", "..Y", 0.4), 0.25, 1.1875),
        (said("model:m", "Y..N") + said("Ann", "YY", 0.5), 0.25, 0.75),
        (MODEL + said("Ann", "YY", 0.5) + said("Bo", "NNYY"), 0.25, 0.75),
        (MODEL + said("model:other", "YYYY") + said("Ann", "YN", 0.5), 0.25, 0.25),
        (said("Ann", "YN", 0.5), "No model", 0.5),
        (MODEL, 0.25, "no sampled text"),
        (MODEL + said("Ann", "YYYY"), 0.25, "no chance"),
        (MODEL + said("Ann", "Y?", 0.5), 0.25, "not finished"),
    ],
)
def test_a_sessions_shares(rows, model, corrected):
    for found, expected in zip(estimates(rows), (model, corrected), strict=True):
        assert expected in found if isinstance(expected, str) else found == pytest.approx(expected)


@pytest.mark.parametrize("column", ["erased", "excluded"])
def test_an_erased_or_excluded_text_leaves_the_count_and_the_sample(column):
    marks = (
        {"erased": [None, "author"] * 2, "text": ["Why?", ""] * 2}
        if column == "erased"
        else {column: [False, True] * 2}
    )
    assert estimates(MODEL + said("Ann", "Y?Y", 0.75), talk("a1", **marks)) == pytest.approx([1 / 2, (1 + 4 / 3) / 2])


def test_a_scale_has_a_mean_in_which_a_missing_score_is_no_zero():
    rows = said("model:m", "24.3", code="warmth") + said("Ann", ".52", 0.5, code="warmth")
    assert estimates(rows, code=WARMTH) == pytest.approx([3, (9 + 2 * (1 + 2)) / 4])


def test_a_code_covers_all_parts_and_groups_of_a_session():
    first = talk("a1", part="first", part_number=1, group=list("xxyy"), player=list("pqrs"))
    second = talk("a1", 2, part="second", part_number=2, group="x")
    rows = [row | {"part": "first"} for row in MODEL] + [row | {"part": "second"} for row in said("model:m", "YY")]
    rows += [row | {"part": "second"} for row in said("Ann", "N", 1 / 6)]
    assert estimates(rows, pd.concat([first, second], ignore_index=True)) == pytest.approx([3 / 6, -3 / 6])


def test_agreement_and_errors_weigh_a_text_by_its_chance_and_need_no_finished_sample():
    rows = said("model:m", "YYNN") + said("Ann", "YN?", 0.25) + said("Bo", "YY", 0.25) + said("model:other", "YY")
    rows += said("model:m", "YNNN", session="b1") + said("Ann", "YNNY", session="b1")
    result = analyse([talk("a1"), talk("b1")], rows)
    found = result["codes"]["asks"]
    # In weights, the people and the model say: Yes and Yes 4 + 2 + 1, No and Yes 2, No and No 2, Yes and No 1.
    assert found["agreement"]["confusions"]["No"] == pytest.approx({"No": 2 / 12, "Yes": 2 / 12})
    by_chance = (8 * 9 + 4 * 3) / 144
    assert found["agreement"]["kappa"] == pytest.approx((9 / 12 - by_chance) / (1 - by_chance))
    assert found["agreement"]["alpha"] == pytest.approx(0)
    errors = {name: own["error"] for by in ("by_condition", "by_kind") for name, own in found["errors"][by].items()}
    assert errors == pytest.approx({"a": 2 / 8, "b": 1 / 4, "human": 0, "agent": 3 / 6})
    assert found["other_models"]["other"]["agreement"]["texts"] == 2
    assert "two checked sessions" in result["undefined"]["codes.asks.errors.between_conditions"]
    assert "Asks: People have not finished the sample, so there is no corrected value yet in: a1." in result["notes"]


@pytest.fixture(scope="module")
def biased():
    """People say the same in both conditions, and the model marks far more texts in the second."""
    talks, rows = [], []
    for condition, marked in (("a", 1), ("b", 6)):
        for number in range(4):
            name = f"{condition}{number}"
            talks.append(talk(name, 10))
            rows += said("model:<i>m", ("Y" * (marked + number % 2)).ljust(10, "N"), session=name)
            rows += said("Ann", "YN.N.N.N.." if number < 2 else "Y.Y.N.N.N.", 0.5, session=name)
    return analyse(talks, rows, plan=AnalysisPlan(outcomes=[f"{YES}.corrected", f"{YES}.model"], effect=0.9))


def test_only_the_corrected_share_is_evidence(biased):
    corrected, alone = biased["findings"]["planned"]
    values = [[biased["sessions"][f"{c}{n}"]["codes"]["asks"]["Yes"]["corrected"] for n in range(4)] for c in "ba"]
    assert corrected["p"] == pytest.approx(stats.ttest_ind(*values, equal_var=False).pvalue)
    assert alone["p_holm"] < 0.001 < 0.05 < corrected["p_holm"]
    for test in (corrected, alone, *biased["findings"]["exploratory"], *biased["comparisons"]["tests"]):
        if (path := test.get("outcome") or test["measure"]).startswith("codes."):
            assert test.get("descriptive", False) == path.endswith(".model")
    sentence = planned.sentences(Findings(biased))[1]
    assert not sentence["significant"] and sentence["verdict"].startswith("Descriptive")
    printed = summary(biased)
    assert "80 are model-labelled" in printed and "error differs between the conditions" in printed
    assert "80% power needs people to label" in printed
    assert "descriptive" in " ".join(report.methods(Findings(biased)))


@pytest.mark.slow
def test_the_report_has_its_chapter_and_keeps_text_as_text(biased):
    page = render_report(biased, "Talk")
    for name in ("coded-shares", "code-agreement", "code-errors", "code-error-tests", "labels-needed"):
        assert f'<figure id="exhibit-{name}">' in page
    assert "<b>ask</b>" not in page and "<i>m" not in page


def test_a_pilots_spread_is_not_charged_twice_for_its_sample(biased):
    plan = AnalysisPlan(outcomes=[f"{YES}.corrected"])
    [spread] = pilot_spreads([one | {"undefined": {}} for one in biased["sessions"].values()], plan).values()
    seen = [[biased["sessions"][f"{c}{n}"]["codes"]["asks"]["Yes"]["corrected"] for n in range(4)] for c in "ab"]
    upper = np.sqrt(np.var(seen, axis=1, ddof=1).mean() * 6 / stats.chi2.ppf(0.2, 6))
    assert spread.noise.spread(spread.upper, 5) == pytest.approx(upper)


def test_a_plan_names_only_what_the_codebook_offers():
    assert read_plan({"outcomes": ["codes.warmth.mean.corrected"]}, CONDITIONS, codes=[WARMTH]).code_outcomes
    with pytest.raises(InputError, match=f"Did you mean.*{YES}.corrected"):
        read_plan({"outcomes": ["codes.asks.yes.corrected"]}, CONDITIONS, codes=[ASKS])
    with pytest.raises(InputError, match="no codebook"):
        read_plan({"outcomes": [f"{YES}.corrected"]}, CONDITIONS, codes=[])


def test_the_labels_that_planning_asks_for_give_the_power():
    """The model errs on 15% of 40 texts, in both directions alike, and the sessions' true shares differ by 0.05."""
    plan = AnalysisPlan(outcomes=[f"{YES}.corrected"], effect=0.15, spread=0.05)
    design = StudyDesign(name="", conditions=CONDITIONS, plan=plan, codes=[ASKS])
    [test] = size(design, Assumptions(texts=40), {}, set(), 10)["tests"]
    draw = np.random.default_rng(0)

    def power(labels, sessions):
        shares = np.array([0.425, 0.575])[:, None, None] + 0.05 * draw.normal(size=(2, 1500, sessions))
        y = np.arange(40) < np.round(40 * shares)[..., None]
        residuals = draw.permuted(y * 1 - (y ^ (draw.random(y.shape) < 0.15)), axis=-1)
        corrected = y.mean(axis=-1) - residuals.mean(axis=-1) + residuals[..., :labels].mean(axis=-1)
        return (stats.ttest_ind(*corrected, axis=1, equal_var=False).pvalue < 0.05).mean()

    needed = test["labels"]["labels_per_session"]
    assert power(needed - 3, 10) < 0.78 < power(needed, 10) < 0.86
    assert power(5, 10) == pytest.approx(test["power_as_designed"], abs=0.04)
    assert power(5, test["sessions_per_condition"]) == pytest.approx(0.82, abs=0.04)
    [short] = size(design, Assumptions(texts=40), {}, set(), 2)["tests"]
    assert short["labels"]["labels_per_session"] is None


@pytest.mark.slow
def test_on_real_groups_a_biased_model_fires_the_plain_test_and_not_the_corrected_one():
    shared_data("deliberation/labels.csv")
    draw = np.random.default_rng(0)
    verdicts = pd.DataFrame(
        verdict for _ in range(120) for verdict in null_codes.codes(null_codes.REAL, [10, 10], [0.03, 0.15], draw)
    )
    rates = verdicts.groupby(0)[2].mean()
    assert rates["model-labelled"] > 0.55 and rates["planned contrast"] < 0.1


def test_a_planned_test_of_a_judged_score_is_descriptive():
    conditions = [DesignCondition(name=name, game="description") for name in "ab"]
    plan = AnalysisPlan(outcomes=["content.analogical", "content.holistic", "content.event", "content.concreteness"])
    found = findings(Analysed([], {}, [], None, Options()), StudyDesign(name="", conditions=conditions, plan=plan), [])
    assert [test.get("descriptive", False) for test in found["planned"]] == [True, True, True, False]


def test_chances_that_do_not_fit_the_number_of_texts_get_a_warning():
    notes = analyse([talk("a1")], MODEL + said("Ann", "YNN", 1))["notes"]
    assert any("stand for 3 texts, but their sessions have 4" in note for note in notes)
