"""A transcript with parts and fixed groups, from files."""

from random import Random
from statistics import fmean

import pandas as pd
import pytest
from scipy import stats

from analysis import notebook
from analysis.files import Files, analyse_files
from analysis.options import Options
from analysis.reading.transcript import clean_transcript
from analysis.report.page import render_report
from analysis.site.design_files import read_design
from analysis.summaries.groups import OF_ONE_GROUP, Averager
from language.errors import InputError

STUDY = """
name = "Two games"
counterbalance = ["first", "second"]

[[parts]]
name = "start"
questions = [{key = "support", kind = "number", text = "How much?"}]

[[parts]]
name = "first"
title = "Warm-up"
game = "naming"
rounds = 6

[[parts]]
name = "second"
title = "Rematch"
game = "naming"
rounds = 6

[[parts]]
name = "later"
title = "A week on"
after_days = 7
questions = [{key = "support", kind = "number", text = "How much?"}]

[[conditions]]
name = "short"
seats = 4
memory = 2

[[conditions]]
name = "long"
seats = 4
memory = 5

[analysis]
outcomes = ["parts.first.naming.final_success", "changes.learning.mean", "changes.drift.mean"]

[analysis.changes]
learning = ["parts.first.naming.final_success", "parts.second.naming.final_success"]
drift = ["support", "support"]
"""
PARTNERS = {"a": "b", "b": "a", "c": "d", "d": "c"}
STRUCTURE = ["part", "part_number", "group"]


def naming(session: str, part: str, number: int, condition: str = "short") -> list[dict[str, object]]:
    draw = Random(session + part)
    return [
        {"session": session, "condition": condition, "part": part, "part_number": number, "game": "naming"}
        | {"group": 1 + (player > "b"), "round": at, "player": player, "partner": partner, "kind": "human"}
        | {"text": draw.choice("QQM")}
        for at in range(1, 7)
        for player, partner in PARTNERS.items()
    ]


def talk(session: str, number: int, words: dict[str, int]) -> list[dict[str, object]]:
    """Each player writes one message, whose text has been erased if it has no words."""
    return [
        {"session": session, "condition": "short", "part": "talk", "part_number": number, "game": "discussion"}
        | {"group": 1 + (player > "b"), "player": player, "kind": "human", "message": at, "text": "yes " * length}
        | {"erased": "" if length else "author"}
        for at, (player, length) in enumerate(words.items(), 1)
    ]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parts")
    sessions = [(f"{condition} {run}", condition, run % 2) for condition in ("short", "long") for run in range(4)]
    turns = [
        row
        for name, condition, turned in sessions
        for row in naming(name, "first", 2 + turned, condition) + naming(name, "second", 3 - turned, condition)
    ]
    answers = [
        {"session": name, "player": player, "question": "support", "stage": stage, "answer": answer}
        for place, (name, condition, _) in enumerate(sessions)
        for player in PARTNERS
        for stage, answer in (("later", 10 + place), ("start", 3))
        if stage == "start" or condition == "long" or player < "c"
    ]
    pd.DataFrame(turns).to_csv(folder / "turns.csv", index=False)
    pd.DataFrame(answers).to_csv(folder / "answers.csv", index=False)
    (folder / "study.toml").write_text(STUDY)
    files = Files(folder / "turns.csv", design=read_design(folder / "study.toml"), answers=[folder / "answers.csv"])
    return analyse_files(files, Options(permutations=100))


def test_a_games_measures_are_the_mean_of_its_groups_each_measured_alone():
    turns = pd.DataFrame(naming("s", "names", 1) + talk("s", 2, {"a": 1, "b": 3, "c": 4, "d": 4}))
    session = notebook.analyse(turns)["sessions"]["s"]
    names = turns[turns["part"] == "names"]
    alone = [notebook.analyse(rows.drop(columns=STRUCTURE))["sessions"]["s"] for _, rows in names.groupby("group")]
    measured = session["parts"]["names"]
    assert measured.keys() >= alone[0].keys() - {"fingerprint"}
    assert [own["naming"] for own in measured["groups"].values()] == [one["naming"] for one in alone]
    curves = [one["naming"]["success_by_round"] for one in alone]
    assert curves[0] != curves[1]
    assert measured["naming"]["success_by_round"] == list(map(fmean, zip(*curves, strict=True)))
    assert [session["parts"]["talk"]["discussion"][key] for key in ("words", "inequality")] == [6, 0.25]
    assert (session["seats"]["total"], session["turns"]["answered"]) == (4, 28)


def test_equal_chance_ranges_of_the_groups_are_not_that_of_their_mean():
    chance = {"mean": 0.5, "low": 0.0, "high": 1.0, "inside": True}
    mean = Averager({"1": {}, "2": {}}, [1]).mean({"1": chance, "2": chance}, "lexical_chance")
    assert mean == {"mean": 0.5} | dict.fromkeys(("low", "high", "inside"), OF_ONE_GROUP)


def test_a_group_without_a_committed_seat_is_no_control_for_the_other_group_of_its_session():
    moves = {"none": {"a": 0, "c": 0}, "one": {"a": 2, "c": 1}}
    rows = [
        {"session": f"{condition} {run}", "condition": condition, "game": "opinion", "group_size": 2, "round": at}
        | {"group": 1 + (player > "b"), "player": player, "role": "committed" if is_committed else "adaptive"}
        | {"stance": 2 if is_committed else at * moved["a" if player < "c" else "c"]}
        for condition, moved in moves.items()
        for run in range(2)
        for at in range(2)
        for player in PARTNERS
        for is_committed in [(condition, player) == ("one", "b")]
    ]
    result = notebook.analyse(pd.DataFrame(rows), control="none")
    cells = {(cell["condition"], cell["committed"]): cell for cell in result["opinion"]["cells"]}
    assert (cells["one", 1]["control"], cells["one", 1]["net_shift"]["mean"]) == ("none", 2)
    assert result["sessions"]["one 0"]["opinion"]["net_shift"] == 1.5


def test_the_naming_games_own_column_matched_says_nothing_of_a_groups_mix():
    turns = pd.DataFrame(naming("s", "names", 1)).assign(matched=False)
    assert "matched_groups" not in notebook.analyse(turns)["sessions"]["s"]["parts"]["names"]
    measured = notebook.analyse(turns.assign(group_matched=turns["group"] == 1))["sessions"]["s"]["parts"]["names"]
    assert measured["matched_groups"] == {"total": 2, "with_their_mix": 1}


def test_what_one_group_lacks_the_session_lacks_and_an_unplayed_game_has_a_reason():
    rows = naming("s", "names", 1) + talk("s", 2, {"a": 1, "b": 3, "c": 4, "d": 0}) + naming("t", "names", 1)
    result = notebook.analyse(pd.DataFrame(rows))
    assert result["sessions"]["s"]["parts"]["talk"]["discussion"]["words"] is None
    assert result["undefined"]["sessions.s.parts.talk.discussion.words"].startswith("Group 2 has no value. This needs")
    assert result["sessions"]["t"]["parts"]["talk"] is None
    assert result["undefined"]["sessions.t.parts.talk"] == "The session did not play this game."


def test_pairs_that_are_redrawn_are_no_groups_and_a_leaver_between_games_has_dropped_out():
    first = [row | {"group": row["round"] + (row["player"] > "b")} for row in naming("s", "first", 1)]
    second = [row for row in naming("s", "second", 2) if row["player"] < "c"]
    session = notebook.analyse(pd.DataFrame(first + second))["sessions"]["s"]
    assert "groups" not in session["parts"]["first"]
    assert (session["seats"]["people"], session["seats"]["dropped_out"]) == (4, 2)


def test_a_silent_member_of_an_unknown_group_leaves_absent_only_what_depends_on_it():
    answers = pd.DataFrame([{"session": "s", "player": name, "question": "q", "answer": 1} for name in "abcde"])
    result = notebook.analyse(pd.DataFrame(talk("s", 1, {"a": 1, "b": 3, "c": 4, "d": 4})), answers=answers)
    measured = result["sessions"]["s"]["parts"]["talk"]["discussion"]
    assert (measured["words"], measured["inequality"]) == (6, None)
    assert "silent member's group" in result["undefined"]["sessions.s.parts.talk.discussion.inequality"]


def test_without_parts_only_a_group_size_makes_groups_and_a_labs_own_part_is_ignored():
    turns = pd.DataFrame(naming("s", "main", 1)).drop(columns="part_number")
    assert {"parts", "groups"}.isdisjoint(notebook.analyse(turns)["sessions"]["s"])
    assert list(notebook.analyse(turns.assign(group_size=2))["sessions"]["s"]["groups"]) == ["1", "2"]


def test_cleaning_again_changes_nothing_and_two_parts_cannot_share_a_number():
    turns = clean_transcript(pd.DataFrame(talk("s", 2, {"a": 1, "c": 2}) + naming("s", "names", 1)))
    pd.testing.assert_frame_equal(clean_transcript(turns), turns, check_like=True)
    with pytest.raises(InputError, match="'names' and 'talk' are both part 1 of session 's'"):
        clean_transcript(turns.assign(part_number=1))


@pytest.mark.slow
def test_a_contrast_between_parts_is_taken_within_sessions_and_order_is_a_factor(study):
    gains = {"short": [], "long": []}
    for one in study["sessions"].values():
        first, second = (one["parts"][part]["naming"]["final_success"] for part in ("first", "second"))
        assert one["changes"]["learning"]["mean"] == second - first
        gains[one["condition"]].append(second - first)
    zero, between = (test for test in study["findings"]["planned"] if test["outcome"] == "changes.learning.mean")
    assert zero["estimate"] == pytest.approx(fmean(gains["short"] + gains["long"]))
    assert zero["p"] == pytest.approx(stats.ttest_ind(gains["short"], [-x for x in gains["long"]], equal_var=False)[1])
    assert between["p"] == pytest.approx(stats.ttest_ind(gains["long"], gains["short"], equal_var=False)[1])
    assert study["findings"]["design"]["factors"] == [
        {"name": "memory", "levels": [2, 5], "sessions": [4, 4]},
        {"name": "order", "levels": ["Rematch, then Warm-up", "Warm-up, then Rematch"], "sessions": [4, 4]},
    ]
    tested = {tuple(test.get("factors", ())) for test in study["findings"]["exploratory"] if test["p"] is not None}
    assert tested >= {("memory",), ("order",), ("memory", "order")}


@pytest.mark.slow
def test_a_later_waves_answers_follow_the_first_visits_and_its_returns_are_counted(study):
    assert study["sessions"]["short 1"]["changes"]["drift"]["mean"] == 8
    returned = {row["condition"]: (row["came_back"], row["asked"]) for row in study["findings"]["waves"]}
    assert returned == {"short": (8, 16), "long": (16, 16)}


@pytest.mark.slow
def test_the_report_has_a_chapter_for_each_game_and_no_inner_name(study):
    report = render_report(study, "")
    for title in ("Warm-up", "Rematch", "The whole study"):
        assert f'<h3 class="chapter">{title}</h3>' in report
    for words in ("Warm-up: Final success in long minus", "Effects of order", "24 of 32 came back for “A week on”"):
        assert words in report
    assert "8 sessions, 16 groups" in report and "16 sessions" not in report
    assert "parts.first" not in report and "changes.learning" not in report


def test_a_bare_outcome_needs_its_part_only_where_two_games_have_it(tmp_path):
    bare = STUDY.replace('outcomes = ["parts.first.', 'outcomes = ["')
    (path := tmp_path / "study.toml").write_text(bare)
    with pytest.raises(InputError, match="Several games have the outcome 'naming.final_success'"):
        read_design(path)
    other = bare.replace('Rematch"\ngame = "naming"', 'Rematch"\ngame = "opinion"')
    path.write_text(other.replace("second.naming.final_success", "second.opinion.shift"))
    assert read_design(path).plan.outcomes[0] == "parts.first.naming.final_success"
