"""Transcripts with one row for each message, in which silence is no missed turn."""

import pandas as pd
import pytest

from analysis.design import ExclusionRules
from analysis.pipeline import analyse
from analysis.reading.exclusion_rules import by_rules
from analysis.reading.exclusions import Tables
from analysis.reading.layout import Layout
from analysis.reading.transcript import clean_transcript, read_transcript
from language.errors import InputError

CHAT = "game,message,player,text\ndiscussion,10,b,NA\ndiscussion,2,a,n/a\ndiscussion,,c,\ndiscussion,11,b,=1+1\n"
# An outside game's talk and vote. In the talk c is silent, and d is absent from round 2 on.
COUNCIL = """game,round,step,message,seen,seconds,player,kind,status,text,vote,pick
council,1,talk,1,0,4,a,human,answered,one two,,1
council,1,talk,2,1,6,d,human,answered,three,,0
council,1,talk,3,2,7,d,human,answered,four,,0
council,1,talk,4,2,9,d,human,answered,five,,0
council,1,talk,,,,c,human,passed,,,1
council,1,vote,,,3,a,human,answered,,2,
council,1,vote,,,3,c,human,answered,,4,
council,2,talk,5,4,2,a,human,answered,six,,0
council,2,talk,,,,d,human,missed,,,
"""


def read(text, **more):
    return read_transcript(text.encode(), "chat.csv", **more)


def test_messages_are_in_the_order_of_their_numbers_and_stay_text():
    turns = read(CHAT)
    assert turns[["round", "message", "text"]].to_numpy().tolist() == [
        *([1, 2, "n/a"], [1, 10, "NA"], [1, 11, "=1+1"], [1, None, ""])
    ]


def test_without_numbers_they_are_in_the_files_order():
    text = "who,message\nz,first\na,\nz,second\nb,third\n"
    turns = read(
        text, mapping={"player": "who", "text": "message", "message": "message"}, layout=Layout(as_game="discussion")
    )
    assert list(turns["text"]) == ["first", "second", "third", ""] and list(turns["message"]) == [1, 2, 3, None]


def test_numbered_messages_with_no_game_and_no_round_are_a_discussion():
    turns = read("message,player,text\n1,a,x\n2,a,y\n")
    assert set(turns["game"]) == {"discussion"} and "read as the discussion game" in turns.attrs["notes"][0]


@pytest.mark.parametrize("text", [CHAT, COUNCIL, "game,message,player,text\ncouncil,1,a,x\n"])
def test_cleaning_again_changes_nothing(text):
    pd.testing.assert_frame_equal(clean_transcript(read(text)), read(text), check_like=True)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CHAT.replace(",11,", ",2,"), "row 5: session 'session' already has a message 2, in row 3"),
        (CHAT.replace(",11,", ",last,"), "row 5: the message is 'last', but must be its number"),
        (CHAT.replace(",11,", ",,"), "row 5: this message has no number"),
        ("game,player,text,seconds\ndiscussion,a,x,0:12\n", "row 2: the seconds is '0:12'"),
        ("game,message,text\ndiscussion,1,x\n", "missing the columns 'round', 'player'"),
        ("game,message,player\ndiscussion,1,a\n", "missing the column 'text'"),
        ("player,text\na,x\n", "--as-game GAME"),
        ("game,player,text\ndescription,a,x\n", "missing the column 'round'"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_a_numbered_row_with_no_text_is_a_message_only_if_it_was_answered():
    turns = read("game,message,player,text,status\ndiscussion,1,a,,answered\ndiscussion,2,b,,\n")
    assert list(turns["message"]) == [1, None] and "count as no message: 1" in turns.attrs["notes"][0]


def test_an_outside_game_may_have_a_value_called_message():
    result = analyse(read("game,round,player,message\nsignal,1,a,1\nsignal,1,b,2\nsignal,2,a,6\n"))
    assert result["sessions"]["session"]["means"]["message"]["mean"] == 3


def test_an_outside_conversation_counts_messages_and_only_absence_as_missed():
    result = analyse(read(COUNCIL))
    session = result["sessions"]["session"]
    assert (session["turns"]["answered"], session["turns"]["missed"], session["seats"]["dropped_out"]) == (7, 1, 1)
    assert session["conversation"] == {"messages": 5, "unit": "words", "words": 6, "inequality": 0.5}
    assert set(session["means"]) == {"vote", "pick"} and session["means"]["vote"]["mean"] == 3
    assert session["means"]["pick"]["by_round"] == [pytest.approx(2 / 3), None]
    assert "wrote nothing" in result["undefined"]["sessions.session.means.pick.mean"]


def test_exclusion_rules_count_a_conversation_as_one_turn():
    tables = Tables(read(COUNCIL))
    _, left_out = by_rules(tables, ExclusionRules(player_missed_share=0.4, session_min_people=2))
    assert [(each["player"], each["reason"]) for each in left_out] == [("d", "1 of 2 turns were not answered.")]
