"""Answers and changes as outcomes, from files."""

import json
from io import StringIO

import pandas as pd
import pytest
from django.core.management import call_command
from scipy import stats

from analysis import notebook
from analysis.report import answers as report
from analysis.report import planned
from analysis.report.parts import Findings
from analysis.results import dig
from analysis.site.design_files import read_design
from language.errors import InputError

STUDY = """name = "Tea"
[defaults]
game = "opinion"
statement = "Tea is best."
[[questionnaires]]
stage = "before"
title = "Before"
questions = [
    {key = "like", text = "Do you like tea?", options = ["No", "-", "-", "Yes"]},
    {key = "vote", kind = "choice", text = "Which?", options = ["St. Clair tea", "None", "1.5 cups"]},
]
[[questionnaires]]
title = "After"
questions = [
    {key = "like", text = "Do you like tea?", options = ["No", "-", "-", "Yes"]},
    {key = "vote", kind = "choice", text = "Which?", options = ["St. Clair tea", "None", "1.5 cups"]},
    {key = "share", kind = "choice", text = "How much?", options = ["0%", "50%", "100%", "I cannot say"]},
    {key = "mood", kind = "matrix", text = "I feel", options = ["1", "2", "3"], rows = ["calm", "glad"]},
]
[[probes]]
rounds = [2, 10]
questions = [{key = "sure", kind = "number", text = "How sure?"}]
"""
PLAN = '[analysis]\noutcomes = ["changes.gain.mean"]\n[analysis.changes]\ngain = ["like", "like"]\n'
HEADER = "session,player,question,answer,stage,round,row"


def seat(session, player, kind="human", **more):
    return {"session": session, "player": player, "kind": kind, "round": 0, "stance": 0, "text": ""} | more


def twice(session, player, before, after, key="like"):
    return [f"{session},{player},{key},{before},before", f"{session},{player},{key},{after},after"]


@pytest.fixture
def analyse(tmp_path):
    def run(seats, answers, study=None, *flags):
        pd.DataFrame(seats).assign(game="opinion", condition="Condition 1").to_csv(tmp_path / "t.csv", index=False)
        (tmp_path / "a.csv").write_text("\n".join([HEADER, *answers]))
        (tmp_path / "s.toml").write_text(study or "")
        flags = ["--answers", tmp_path / "a.csv", *(["--study", tmp_path / "s.toml"] if study else []), *flags]
        said = call_command("analyse", tmp_path / "t.csv", "--json", *flags, stdout=StringIO(), stderr=StringIO())
        return json.loads(said)

    return run


@pytest.mark.slow
def test_one_condition_tests_a_change_against_zero_with_the_session_as_the_unit(analyse):
    moves = {"a": [(1, 4), (2, 3)], "b": [(1, 2), (1, 2), (3, 4), (2, "")], "c": [(4, 4), (2, 3)]}
    seats = [seat(name, f"p{at}") for name, own in moves.items() for at in range(len(own))]
    rows = [row for name, own in moves.items() for at, pair in enumerate(own) for row in twice(name, f"p{at}", *pair)]
    result = analyse(seats, rows, STUDY + PLAN)
    gain, like = result["sessions"]["b"]["changes"]["gain"], result["sessions"]["b"]["answers"]["like"]
    assert (gain["n"], gain["mean"], like["before"]["n"], like["before"]["mean"]) == (3, 1, 4, 1.75)
    assert gain["spread_before"] == pytest.approx(stats.tstd([1, 1, 3]))
    (test,), expected = result["findings"]["planned"], stats.ttest_1samp([2, 1, 0.5], 0)
    assert [test["p"], test["low"], test["high"]] == pytest.approx([expected.pvalue, *expected.confidence_interval()])
    assert planned.sentences(Findings(result))[0]["effect"].startswith("Change in “Do you like tea?” is +1.167 (95% CI")


def test_answers_are_the_peoples_and_the_agents_only_where_there_was_no_person(analyse):
    seats = [seat("mixed", "p"), seat("mixed", "a", "agent"), seat("mixed", "gone", excluded=True)]
    seats += [seat("agents", "a", "agent"), seat("agents", "firm", "agent", role="committed")]
    seats += [seat("lost", "p", excluded=True), seat("lost", "a", "agent")]
    moves = {"p": (1, 2), "a": (1, 4), "gone": (4, 1), "firm": (1, 1)}
    rows = [row for one in seats for row in twice(one["session"], one["player"], *moves[one["player"]])]
    result = analyse(seats, rows, STUDY + PLAN)
    means = [dig(result, f"sessions.mixed.changes.gain.{kind}mean") for kind in ("", "human.", "agent.", "pooled.")]
    assert means == [1, 1, 3, 2]
    assert dig(result, "sessions.agents.changes.gain.mean") == 3
    assert result["undefined"]["sessions.lost.changes.gain.mean"] == "No person answered both questions."
    assert any("no person (agents)" in note for note in result["notes"])


def test_choices_matrices_and_probes_are_outcomes(analyse):
    rows = [*twice("s", "p", "None", "St. Clair tea", "vote"), *twice("s", "q", "1.5 cups", "1.5 CUPS", "vote")]
    rows += ["s,p,share,50%", "s,q,share,I cannot say", "s,p,mood,1,,,1", "s,p,mood,2,,,2", "s,q,mood,3,,,2"]
    rows += ["s,p,sure,10,,2", "s,p,sure,40,,10", "s,q,sure,NA,,2", "s,q,sure,7,,10"]
    flags = ["--change", "vote=vote,vote", "--change", "surer=sure,sure"]
    result = analyse([seat("s", "p"), seat("s", "q")], rows, STUDY, *flags)
    expected = {
        "changes.vote.shares.St. Clair tea": 0.5,
        "changes.vote.shares.None": -0.5,
        "changes.vote.switched": 0.5,
        "answers.vote.after.shares.1.5 cups": 0.5,
        "answers.share.mean": 50,
        "answers.share.shares.I cannot say": 0.5,
        "answers.mood.row_2.mean": 2.5,
        "answers.mood.mean": 1.5,
        "answers.sure.round_10.mean": 23.5,
        "changes.surer.mean": 30,
    }
    assert {path: dig(result["sessions"]["s"], path) for path in expected} == expected
    assert report.sentences(Findings(result))[1] == (
        "The change in “How sure?” from after round 2 to after round 10 was +30.000: people’s mean answer rose from "
        "10.000 to 40.000 (1 person in 1 session). One session only describes its group, and allows no test."
    )


@pytest.mark.parametrize(
    ("rows", "flags", "message"),
    [
        (["s,p,x,1", "s,p,x,2"], [], "row 3: 'p' of session 's' has answered 'x' differently"),
        (["s,p,x,1", "s,q,x,unsure"], [], "row 3: the answer is 'unsure', but most answers to 'x' are numbers"),
        (['s,p,x,"1,500"'], [], "may mark thousands or decimals"),
        (["s,p,x,1", "s,P,y,1"], [], "have 'P' of session 's', and the transcript 'p'"),
        (["t,p,x,1"], [], "None of those who answered is in the transcript"),
        (["s,p,pre,1", "s,p,post,2"], ["--change", "g=pre,posst"], "Did you mean 'post'"),
        (["s,p,pre,1"], ["--change", "g=pre"], "two keys"),
    ],
)
def test_bad_answers_are_refused_with_their_cause(analyse, rows, flags, message):
    with pytest.raises(InputError, match=message):
        analyse([seat("s", "p"), seat("s", "q")], rows, None, *flags)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('["like", "like"]', '["like", "liek"]', "analysis.changes.gain.*Did you mean 'like"),
        ("changes.gain.mean", "changes.gian.mean", "Did you mean 'changes.gain.mean'"),
        ("changes.gain.mean", "answers.vote.after.mean", "options are words. Name a share"),
        ('["like", "like"]', '["share", "share"]', "Both sides are 'share'"),
        ('["like", "like"]', '["like", "vote"]', "must both have numeric answers"),
        ('["like", "like"]', '"like"', "KEY_BEFORE"),
    ],
)
def test_a_plan_that_misnames_a_question_is_refused(tmp_path, old, new, message):
    (tmp_path / "s.toml").write_text(STUDY + PLAN.replace(old, new))
    with pytest.raises(InputError, match=message):
        read_design(tmp_path / "s.toml")


@pytest.mark.slow
def test_someone_with_answers_and_no_message_is_a_silent_member(tmp_path):
    (tmp_path / "t.csv").write_text("game,session,player,kind,text\ndiscussion,s,p,human,Tea is grand\n")
    seats = (("s", "p", 1), ("s", "quiet", 3), ("mute", "a", 2), ("mute", "b", 2))
    rows = [
        f"{session};{player};{key};{value}"
        for session, player, end in seats
        for key, value in (("x", "0,5"), ("y", end))
    ]
    (tmp_path / "a.csv").write_text("\n".join(["Session;Player;Question;Answer", *rows]))
    # The plan is for answers that were collected elsewhere, so it has no questions.
    (tmp_path / "s.toml").write_text(
        'name = "Talk"\n[defaults]\ngame = "discussion"\n' + PLAN.replace('"like", "like"', '"x", "y"')
    )
    flags = ["--answers", tmp_path / "a.csv", "--study", tmp_path / "s.toml", "--json"]
    result = json.loads(call_command("analyse", tmp_path / "t.csv", *flags, stdout=StringIO(), stderr=StringIO()))
    talked, mute = (result["sessions"][name] for name in ("s", "mute"))
    assert (talked["discussion"]["inequality"], talked["changes"]["gain"]["mean"]) == (1, 1.5)
    assert (mute["discussion"]["messages"], mute["changes"]["gain"]["n"]) == (0, 2)
    assert result["findings"]["planned"][0]["sessions"] == 2


@pytest.mark.slow
@pytest.mark.django_db
def test_a_pilots_answers_give_the_spread_of_a_change(tmp_path):
    turns = pd.DataFrame([seat(name, "p", game="opinion") for name in "abc"])
    rows = [row for name, after in zip("abc", (1, 2, 3), strict=True) for row in twice(name, "p", 1, after)]
    turns.to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "a.csv").write_text("\n".join([HEADER, *rows]))
    (tmp_path / "s.toml").write_text(STUDY.replace("[2, 10]", "[1, 2]") + PLAN)
    flags = [tmp_path / "s.toml", "--effect", "1", "--json", "--pilot", tmp_path / "t.csv"]
    with pytest.raises(InputError, match="--pilot-answers"):
        call_command("plan", *flags)
    needs = json.loads(call_command("plan", *flags, "--pilot-answers", tmp_path / "a.csv", stdout=StringIO()))
    assert (needs["tests"][0]["spread"], needs["sessions_per_condition"]) == (1, 10)
    result = notebook.analyse(turns, answers=pd.read_csv(tmp_path / "a.csv"), changes={"gain": ["like", "like"]})
    assert result["conditions"]["all"]["measures"]["changes.gain.mean"]["mean"] == 1
