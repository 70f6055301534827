import html
import re

import pandas as pd
import pytest

from analysis.design import AnalysisPlan, DesignCondition, StudyDesign
from analysis.pipeline import analyse
from analysis.reading.exclusions import Tables, without_excluded
from analysis.reading.transcript import clean_transcript
from analysis.report import opening, planned
from analysis.report.methods import methods, prompts
from analysis.report.page import render_report
from analysis.report.parts import Findings
from analysis.report.summary import summary
from games.description.analysis.report.methods import final_rounds

# By session, in how many of its six rounds the two seats match.
MATCHES = {"few": [1, 2, 3], "<b>many": [4, 5, 6], "once": [3]}


def turns():
    return pd.DataFrame(
        {"session": f"{condition}-{run}", "condition": condition, "round": number, "game": "naming", "kind": "agent"}
        | {"player": f"p{seat}", "partner": f"p{1 - seat}", "text": "M" if seat and number > matches else "Q"}
        | {"model": "small", "excluded": False}
        for condition, own in MATCHES.items()
        for run, matches in enumerate(own)
        for number in range(1, 7)
        for seat in range(2)
    )


def design(models=("small",) * 3, **plan):
    settings = {"endpoint": "", "other_models": [], "personas": [], "temperature": 0.5, "turn_prompt": "Pick <one>."}
    conditions = [
        DesignCondition(name=name, game="naming", settings=settings | {"model": model}, prompts=["turn_prompt"])
        for name, model in zip(MATCHES, models, strict=True)
    ]
    plan = AnalysisPlan(outcomes=["naming.final_success"], control="few", **plan)
    return StudyDesign(name="Matching", conditions=conditions, frozen_hash="ab" * 32, plan=plan)


def found(frame, design=None):
    return Findings(analyse(*without_excluded(Tables(clean_transcript(frame))), design=design))


@pytest.mark.parametrize(
    ("alpha", "span", "verdict"),
    [(0.05, "95% CI 0.122 to 0.878", "Differs"), (0.04, "96% CI 0.092 to 0.908", "Not shown to differ")],
)
def test_a_test_is_judged_after_holm_at_the_plans_level_and_one_that_cannot_be_made_says_why(alpha, span, verdict):
    made, lacking = planned.sentences(found(turns(), design(alpha=alpha)))
    # t(4) = 3.674, whose p of 0.0213 is doubled.
    assert made["effect"] == f"Final success in <b>many minus that in few is +0.500 ({span})."
    assert made["verdict"] == f"{verdict} from zero: Holm p = 0.043."
    assert lacking["effect"] == "Final success was not tested."
    assert lacking["verdict"].endswith("two or more sessions with this measure in: once.")


def test_the_terminal_ends_with_the_planned_outcomes_and_the_sentences_that_open_the_report():
    own = found(turns(), design())
    *_, means, tests = summary(own.result).split("\n\n")
    assert "Final success, mean" in means and ["few", "0.333", "0.167"] in map(str.split, means.splitlines())
    said = [f"{test['name']}. {test['effect']} {test['verdict']}" for test in planned.sentences(own)]
    assert tests.splitlines() == ["Planned tests", *said] and len(said) == 2
    assert summary(found(turns()).result).endswith("No test was planned, so no effect is claimed.")


def test_what_was_left_out_is_named_whether_by_hand_or_by_rule():
    frame = turns().query("session != 'few-0' or round < 3")
    frame = frame.assign(excluded=(frame["session"] == "few-1") | (frame["session"] + frame["player"] == "once-0p1"))
    assert opening.left_out(found(frame, design(exclude={"session_min_rounds": 6})))[:3] == [
        "2 sessions: few-1 (marked as excluded), few-0 (it ended in round 2).",
        "1 player: p1 of once-0 (marked as excluded).",
        "Final success is undefined in 1 session: once-0.",
    ]


def test_a_change_of_model_is_a_warning_unless_it_was_designed():
    def is_warned(frame, design):
        return any("The model changed" in warning for warning in opening.warnings(found(frame, design)))

    frame = turns()
    between = frame.assign(model=frame["model"].mask(frame["condition"] == "once", "large"))
    assert is_warned(between, design())
    assert not is_warned(between, design(models=("small", "small", "large")))
    assert is_warned(frame.assign(model=frame["model"].mask(frame["session"] == "few-2", "large")), None)
    assert not is_warned(frame, design())


def test_the_methods_come_from_the_design():
    own = found(turns(), design(exclude={"session_min_rounds": 6}))
    for words in ("ab" * 32, "2 seats", "6 rounds", "small (temperature: 0.5)", "before round 6", "2 planned tests"):
        assert words in methods(own)
    assert prompts(own) == [{"title": "Turn prompt", "text": "Pick <one>."}]


@pytest.mark.slow
def test_only_a_plan_gives_a_claim_and_all_else_is_folded():
    page = render_report(found(turns(), design()).result, "turns.csv")
    assert "<h1>Matching</h1>" in page and "<b>many" not in page and "<one>" not in page
    assert "there is only one in: once." in page and " open" not in "".join(re.findall('<details class="part.*', page))
    bare = html.unescape(render_report(found(turns()).result, "turns.csv").partition('id="exploratory"')[0])
    assert "No test was planned" in bare and "Holm" not in bare and "<img" not in bare


@pytest.mark.slow
def test_one_condition_gives_its_outcome_and_says_that_nothing_is_compared():
    plan = AnalysisPlan(outcomes=["naming.final_success"])
    alone = StudyDesign(name="Pilot", conditions=design().conditions[:1], plan=plan)
    own = found(turns().query("condition == 'few'"), alone)
    page = render_report(own.result, "turns.csv")
    assert "Final success: 0.333 (the mean of 3 sessions)." in page and "Final success, mean" in page
    assert "Final success: 0.333 (the mean of 3 sessions)." in summary(own.result)
    assert page.count("With one condition nothing can be compared") == 2
    assert "No test was planned" not in page and "[analysis]" not in page


def test_the_methods_name_no_more_rounds_than_were_played():
    assert final_rounds(found(turns())) == "the last 5 rounds"
    assert final_rounds(found(turns().query("round <= 3"))) == "all rounds"
    assert final_rounds(found(turns().query("round <= 3 or condition == 'few'"))).endswith("(or all, if fewer)")
