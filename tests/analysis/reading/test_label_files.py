import pytest

from analysis.coding.codebook import Code
from analysis.reading.labels import joined_labels, read_labels
from analysis.reading.transcript import read_transcript
from language.errors import InputError

CODES = [Code(key="asks", question="?", options=["None", "Some"]), Code(key="warm", question="?", scale=[1, 5])]
TALK = b"game,session,player,text,erased\ndiscussion,1,p,a,\ndiscussion,1,q,,true\ndiscussion,1,p,c,\n"
HEADER = "session,message,code,label,coder,chance\n"


@pytest.fixture(scope="module")
def read():
    turns = read_transcript(TALK)
    return lambda text: read_labels(text.encode(), turns, CODES, "labels.csv")


def test_labels_are_read_as_a_spreadsheet_saves_them(read):
    rows = (
        "1.0;1;Asks; none ;Ann;50%\n1;2;asks;Some;Ann;0,5\n1;3;asks;NA;;0,5\n1;3;warm;2,50;Model: m;1\n1;1;warm;;Ann;"
    )
    labels = read("Coded in May\n\n" + HEADER.title().replace(",", ";") + rows)
    assert labels.to_numpy().tolist() == [
        ["1", "", 1, 1, "", "p", "asks", "None", "Ann", 0.5],
        ["1", "", 3, 1, "", "p", "asks", None, "", 0.5],
        ["1", "", 3, 1, "", "p", "warm", "2.5", "model:m", None],
    ]
    assert "labels of erased or hidden texts were left out: 1" in labels.attrs["notes"][-1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "2,1,asks,Some,Ann,", "row 2: the transcript has no session '2'"),
        (HEADER + "1,9,asks,Some,Ann,", "has no text at message 9"),
        (HEADER + "1,1,tone,Some,Ann,", "no code 'tone'"),
        (HEADER + "1,1,asks,Many,Ann,", 'must be one of "None", "Some"'),
        (HEADER + "1,1,warm,6,Ann,", "a number from 1 to 5"),
        (HEADER + "1,1,asks,Some,,", "the coder is empty"),
        (HEADER + "1,1,asks,Some,Ann,0", "above 0 and at most 1"),
        (HEADER + "1,1,asks,Some,Ann,20", "above 0 and at most 1"),
        (HEADER + "1,1,asks,Some,Ann,1\n1,1,asks,Some,Bo,0.5", "row 3: this text has another chance in row 2"),
        (HEADER + "1,1,asks,Some,Ann,\n1,1,asks,None,Ann,", "row 3: a duplicate label"),
        ("session,round,player,code,label,coder\n1,1,p,asks,Some,Ann", "several texts at round 1, player p"),
        ("session,code,label,coder\n1,asks,Some,Ann", "needs the column 'message'"),
    ],
)
def test_a_label_that_does_not_fit_is_refused_with_its_row(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_two_files_may_not_repeat_a_label(read):
    with pytest.raises(InputError, match="two labels from one coder"):
        joined_labels([read(HEADER + "1,1,asks,Some,Ann,")] * 2)
