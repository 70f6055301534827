"""The reference game's measures, from our transcripts and from published logs."""

import io

import pytest

from analysis.installed import game_of
from analysis.pipeline import analyse
from analysis.reading.exclusions import Tables, without_excluded
from analysis.reading.layout import Layout
from analysis.reading.transcript import read_transcript
from analysis.report.page import render_report
from language.errors import InputError
from sessions import transcript
from sessions.game import Move
from tests.fixtures.conversation import say
from tests.fixtures.play import submit

pytestmark = pytest.mark.usefixtures("by_first_letter")

# Nobody writes in round 4.
LOG = """round,repetition,role,target,correct,text
1,0,director,A,FALSE,a man who kneels
1,0,matcher,A,FALSE,facing left?
1,0,director,A,FALSE,yes
2,0,director,B,TRUE,bird with wings
3,1,director,B,1,bird
4,1,director,A,0.5,
5,2,director,A,1,a kneeler
6,2,director,B,1,crow
"""
# Two groups have the same target, and their numbers are swapped in the second repetition.
GROUPS = """game,round,repetition,group,player,role,target,correct,text,erased,excluded
reference,1,1,1,a,director,A,1,ghost with arms,,
reference,1,1,2,c,director,A,0,zombie,,
reference,1,1,2,d,matcher,A,0,which?,,
reference,1,1,2,e,matcher,A,0,no idea,,
reference,2,2,2,a,director,A,1,ghost,,
reference,2,2,1,c,director,A,0.5,zombie again,,
"""


def analysed(text, **more):
    result = analyse(*without_excluded(Tables(read_transcript(text.encode(), **more))))
    return result, next(iter(result["sessions"].values()))["reference"]


def test_a_log_with_only_the_games_columns_gives_the_lists_by_repetition():
    result, game = analysed(LOG)
    assert game["accuracy_by_repetition"] == [0.5, 0.75, 1] and game["words_by_repetition"] == [4, 0.5, 1.5]
    assert game["matcher_spoke_by_repetition"] == [0.5, 0, 0] and game["stability_by_repetition"] == [None, 1, 0]
    assert (game["accuracy"], game["accuracy_change"], game["final_words"], game["words_change"]) == (
        0.75,
        0.5,
        1.5,
        -2.5,
    )
    assert result["sessions"]["session"]["turns"]["missed"] == result["findings"]["attrition"][0]["dropped_out"] == 0
    assert result["reference"]["all"]["words_by_repetition"]["mean"] == [4, 0.5, 1.5]


def test_a_published_layout_is_read_by_naming_its_columns():
    rows = LOG.splitlines()[1:]
    lines = [f"{pair},{row}" for pair in ("p1", "p2") for row in rows]
    text = "\n".join(["gameid,trialNum,repetitionNum,role,intendedName,correct,contents", *lines])
    names = {"session": "gameid", "round": "trialNum", "repetition": "repetitionNum", "target": "intendedName"}
    result, game = analysed(text, mapping=names | {"text": "contents"})
    assert list(result["sessions"]) == ["p1", "p2"] and game == analysed(LOG)[1]


def test_each_groups_round_counts_once_and_is_compared_with_its_directors_own():
    _, game = analysed(GROUPS)
    assert game["accuracy_by_repetition"] == [0.5, 0.75] and game["words_by_repetition"] == [2, 1.5]
    assert game["matcher_spoke_by_repetition"] == [0.5, 0] and game["stability_by_repetition"] == [None, 1]


def test_erased_and_excluded_texts_are_not_taken_for_silence():
    _, game = analysed(GROUPS.replace("ghost with arms,,", ",author,"))
    assert game["words_by_repetition"] == [None, 1.5] and game["final_stability"] is None
    _, game = analysed(GROUPS.replace("zombie,,", "zombie,,1").replace("again,,", "again,,1"))
    assert game["words_by_repetition"][0] is None and game["accuracy_by_repetition"][0] == 0.5


def test_a_log_whose_messages_are_joined_into_turns_is_read_as_turns():
    turns = read_transcript(LOG.encode(), mapping={"player": "role", "role": "role"}, layout=Layout(messages="join"))
    assert game_of(turns) == "description" and turns["text"][0] == "a man who kneels yes"


def test_a_round_with_two_outcomes_is_refused():
    with pytest.raises(InputError, match="row 3: the correct is 1.0 here, but 0.0 in row 2 of the same round"):
        read_transcript(LOG.replace("matcher,A,FALSE", "matcher,A,TRUE").encode())


@pytest.mark.slow
def test_the_report_shows_accuracy_and_words_by_repetition():
    page = render_report(analysed(LOG)[0], "Log")
    assert "Accuracy by repetition" in page and "words by repetition" in page and "Stability by repetition" in page


@pytest.mark.slow
def test_a_played_game_counts_silent_picks_and_a_round_in_which_nobody_wrote(make_session):
    session = make_session(game="reference", seats=3, matchers=2, repetitions=1)
    for words, right in (("a tall one", 1), ("", 2)):
        turns = list(session.turns.talking())
        [director] = [turn for turn in turns if turn.role == "director"]
        if words:
            say(director.seat, words)
        target = director.values["target_number"]
        for place, turn in enumerate(turn for turn in turns if turn is not director):
            submit(turn, Move("", values={"pick": target if place < right else target % 12 + 1}))
    transcript.write_csv([session], file := io.StringIO())
    result, game = analysed(file.getvalue())
    assert (game["rounds_by_repetition"], game["accuracy"], game["words"], game["matcher_spoke"]) == ([2], 0.75, 1.5, 0)
    assert result["findings"]["attrition"][0]["dropped_out"] == 0


@pytest.mark.parametrize("role", ["", "director"])
@pytest.mark.parametrize("has_players", [True, False])
def test_the_row_of_a_round_in_which_nobody_wrote_needs_no_player(role, has_players):
    rows = ["round,repetition,role,target,correct,text,player", "1,1,matcher,A,1,which?,b"]
    rows += ["1,1,director,A,1,a big dog,a", f"2,1,{role},B,0,,", "3,3,director,A,0.5,a dog,a"]
    result, game = analysed("\n".join(row if has_players else row.rpartition(",")[0] for row in rows))
    assert game["accuracy_by_repetition"] == [0.5, None, 0.5] and game["words_by_repetition"] == [1.5, None, 2]
    assert game["matcher_spoke_by_repetition"] == [0.5, None, 0] and game["stability_by_repetition"] == [None] * 3
    assert result["sessions"]["session"]["seats"]["total"] == 2
