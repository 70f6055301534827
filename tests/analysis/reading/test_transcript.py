import pandas as pd
import pytest

from analysis.reading.transcript import clean_transcript, read_transcript
from language.errors import InputError

HEADER = "session,condition,round,player,kind,partner,text\n"
TURNS = ["s,c,1,001,human,NA,n/a\n", "s,c,1,NA,agent,001,NA\n", "s,c,2,001,human,NA,\n", "s,c,2,NA,agent,001,a cat\n"]
CLEAN = (HEADER + "".join(TURNS)).encode()


def test_names_and_texts_that_look_missing_stay_text():
    turns = read_transcript(CLEAN)
    assert turns["player"].tolist() == ["001", "NA", "001", "NA"]
    assert turns["partner"].tolist() == ["NA", "001", "NA", "001"]
    assert turns["text"].tolist() == ["n/a", "NA", "", "a cat"]


def test_row_order_case_and_decimal_commas_change_nothing():
    untidy = (
        (HEADER.upper() + "".join(reversed(TURNS))).replace(",", ";").replace(";1;", ";1,0;").replace("human", "Human")
    )
    assert read_transcript(untidy.encode("utf-16")).equals(read_transcript(CLEAN))


def test_a_dataframe_with_numbers_and_gaps_is_cleaned_once_and_for_all():
    frame = pd.DataFrame(
        {"Round": [1.0, 1.0, 1.0], "player": [1, 2, 3], "partner": [2, 1, None], "text": ["a", None, "c"]}
    )
    turns = clean_transcript(frame)
    assert turns.to_dict("list") == {
        "session": ["session"] * 3,
        "condition": ["all"] * 3,
        "round": [1, 1, 1],
        "player": ["1", "2", "3"],
        "text": ["a", "", "c"],
        "partner": ["2", "1", None],
    }
    assert clean_transcript(turns).equals(turns)


def test_opinion_columns_take_words_signs_and_any_list_of_neighbours():
    turns = read_transcript(
        b"round,player,text,stance,role,neighbors\n0,a,x,+2,Committed,b; c\n"
        b'0,b,y,Strongly disagree,adaptive,"[""a""]"\n'
        b"0,c,z,NA,adaptive,\n1,c,z,0,,[]\n"
    )
    assert turns["stance"].tolist() == [2, -2, None, 0]
    assert turns["role"].tolist() == ["committed", "adaptive", "adaptive", "adaptive"]
    assert turns["neighbours"].tolist() == [("b", "c"), ("a",), None, ()]
    assert clean_transcript(turns).equals(turns)


def test_a_mapped_column_must_exist():
    data = b"trial,who,text\n1,a,hi\n"
    assert read_transcript(data, mapping={"round": "trial", "player": "who"})["player"].tolist() == ["a"]
    with pytest.raises(InputError, match=r"'group' \(for session\)"):
        read_transcript(data, mapping={"round": "trial", "player": "who", "session": "group"})


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("s,c,1,001,human,NA,again", "a duplicate turn.* round 1 of session 's', in row 2"),
        ("s,c,3,001,human,ghost,x", "the partner 'ghost' does not exist"),
        ("s,c,3,001,human,001,x", "player '001' is given as their own partner"),
        ("s,c,1.5,001,human,,x", "the round is '1.5'"),
        ("s,c,NA,001,human,,x", "the round is 'NA'"),
        ("s,c,3,,human,,x", "the player is empty"),
        ("s,c,3,001,robot,,x", "the kind is 'robot'"),
        ("s,c,3,001,agent,,x", "the kind of player '001' is 'agent' here, but 'human' in row 2"),
        ("s,d,3,001,human,,x", "the condition of session 's' is 'd'"),
        ("s,c,3,001,human,," + "x" * 20_001, "the text has 20,001 characters"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_turn_is_refused_with_its_row_and_cause(row, message):
    with pytest.raises(InputError, match=f"turns.csv, row 7: {message}"):
        read_transcript(CLEAN + b"\n" + row.encode(), "turns.csv")


@pytest.mark.parametrize(("cells", "message"), [("3,", "the stance is '3'"), ("1,ghost", "the neighbour 'ghost'")])
def test_a_bad_opinion_turn_is_refused(cells, message):
    with pytest.raises(InputError, match=f"row 2: {message}"):
        read_transcript(f"round,player,text,stance,neighbours\n0,a,x,{cells}\n".encode())
