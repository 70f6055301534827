"""`analyse` on files as labs bring them."""

import io
import json

import pytest
from django.core.management import call_command

from analysis.reading.layout import Layout
from analysis.reading.transcript import read_transcript
from benchmarks.migrated import migrated_home
from language.errors import InputError
from tests.needs import CASES

CHAT = {"session": "group", "player": "speaker", "text": "message"}
ESCAPES = "\x1b]0;title\x07\x1b[2J\x9b31m\u202e"


def analysed(path, *flags):
    printed = call_command("analyse", path, *flags, "--json", stdout=io.StringIO(), stderr=io.StringIO())
    return json.loads(printed)


def read(text, mapping=None, **layout):
    return read_transcript(text.encode(), "file", mapping, layout=Layout(**layout))


def test_a_game_of_numbers_needs_no_text():
    measured = analysed(CASES / "stances-without-text.csv")["sessions"]["s1"]["opinion"]
    assert measured["shift"] == pytest.approx(2 / 3)
    with pytest.raises(InputError, match="missing the column 'text'"):
        read("round,player,message\n1,a,hello\n")


def test_the_reports_warnings_reach_the_terminal(tmp_path):
    (tmp_path / "turns.csv").write_text("round,player,stance,status\n0,a,0,answered\n1,a,0,failed\n")
    call_command("analyse", tmp_path / "turns.csv", stdout=io.StringIO(), stderr=(told := io.StringIO()))
    assert "50.0% of the turns failed" in told.getvalue()


def test_a_code_can_stand_for_a_missing_stance():
    flags = (CASES / "stance-failed-score-zero.csv", "--stance-scale", "1..10", "--alignment-limit", "0")
    with pytest.raises(InputError, match="row 4: the stance is '0'.*--missing"):
        analysed(*flags)
    result = analysed(*flags, "--missing", "0")
    measured = result["sessions"]["session"]["opinion"]
    assert (measured["shift"], measured["n"]) == (pytest.approx(4 / 9 / 2), 2)
    assert result["preparation"][0] == "The stance '0' was read as missing, in 1 of 6 rows."


def test_a_missing_code_leaves_other_columns_alone_and_hides_no_answer_of_its_turn():
    turns = read("round,player,stance\n0,0,1\n0,0,-9.0\n0,0,NA\n0,1,0\n", missing=["-9"], messages="join")
    assert turns["stance"].tolist() == [1, 0]
    assert read("round,player,stance\n0,0,1\n0,1,0\n", missing=["0"])["round"].tolist() == [0, 0]


def test_the_assumed_game_and_the_ignored_columns_are_named():
    turns = read_transcript(CASES / "free-chat-with-votes.csv", mapping=CHAT, layout=Layout(rounds="per-player"))
    notes = " ".join(turns.attrs["notes"])
    assert "read as the description game" in notes and "columns were ignored: type. " in notes
    assert read("game,round,player,text\ndescription,1,a,hello\n").attrs["notes"] == []


def test_rows_can_be_picked_by_a_column():
    def picked(*keep):
        layout = Layout(rounds="per-player", keep=keep)
        return read_transcript(CASES / "free-chat-with-votes.csv", mapping=CHAT, layout=layout)

    turns = picked("type=MESSAGE")
    assert turns[["round", "player"]].to_numpy().tolist() == [[1, "Ant"], [1, "Bee"], [1, "Cat"]]
    assert "ignored" not in " ".join(turns.attrs["notes"])
    assert picked("type=message", "Type=submit", "speaker=Bee")["text"].tolist() == ["No idea at all", "E,7"]
    with pytest.raises(InputError, match="no row in which type is 'CHAT'.*'START', 'MESSAGE', 'SUBMIT'"):
        picked("type=CHAT")


def test_joining_rows_that_differ_in_a_number_names_the_column():
    log = "round,player,text,stance\n0,a,Yes.,1\n0,a,Surely.,1.0\n0,b,No.,-2\n0,b,Or yes.,{}\n"
    assert (
        "differed in the stance in 1 of 2 turns (first at row 4)"
        in read(log.format(2), messages="join").attrs["notes"][1]
    )
    assert "differed" not in " ".join(read(log.format("NA"), messages="join").attrs["notes"])


def test_the_sites_transcript_may_name_a_seat_that_has_no_turn_yet():
    header = "round,player,stance,neighbours,partner,model,answered_by,fallback"
    turns = read(f"{header}\n0,P1,1,P2; P3,P3,,,\n0,P2,0,P3,,,,\n")
    assert turns["neighbours"].tolist() == [("P2",), ()] and "partner" not in turns


def test_two_values_can_be_swapped():
    turns = read("round,player,text,kind\n1,a,x,human\n1,b,y,agent\n", recode=["kind:human=agent", "kind:agent=human"])
    assert turns["kind"].tolist() == ["agent", "human"]


@pytest.mark.parametrize(
    ("camps", "flags", "anchor"),
    [((), (), None), ((-2,), (), -2), ((2, -2), (), None), ((2,), ("--stance-scale=-3..3",), 4 / 3)],
)
def test_a_session_has_only_an_anchor_that_its_file_shows(opinion_turns, tmp_path, camps, flags, anchor):
    sessions = [opinion_turns([[0, 1]], (), "control"), opinion_turns([[0, 1]], camps, "other")]
    (tmp_path / "turns.csv").write_text("".join(each.drop(columns="text").to_csv(index=False) for each in sessions))
    result = analysed(tmp_path / "turns.csv", *flags)
    control = result["sessions"]["control"]["opinion"]
    assert control["anchor"] == pytest.approx(anchor)
    if anchor is None:
        assert "gives no anchor" in result["undefined"]["sessions.control.opinion.distance"]
    else:
        assert control["distance"] == pytest.approx(abs(control["mean_by_round"][-1] - anchor))
        assert result["sessions"]["other"]["opinion"]["anchor"] == pytest.approx(anchor)


@pytest.mark.slow
def test_no_command_prints_a_users_control_characters(command, tmp_path):
    name = f"one{ESCAPES}"
    (tmp_path / "turns.csv").write_text(f"session,round,player,stance,text\n{name},0,a,0,\n{name},1,a,1,\n", "utf-8")
    migrated_home(tmp_path / "home")
    table, refusal = command("analyse", "turns.csv"), command("load_study", name)
    for done in (table, refusal):
        assert (done.stdout + done.stderr).replace("\n", "").isprintable()
    assert "one\\u001b]0;title\\u0007" in table.stdout and "one\\u001b" in refusal.stderr
    assert list(analysed(tmp_path / "turns.csv")["sessions"]) == [name]
