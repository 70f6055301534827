import pytest

from analysis.reading.answers import clean_ratings, read_ratings, read_reflections
from analysis.reading.judge_scores import read_judge_scores
from analysis.reading.transcript import read_transcript
from language.errors import InputError

TURNS = read_transcript(b"session,round,player,text\ns,1,a,x\n")
RATINGS = b"session;round;own_text;partner_text;judged;willingness\ns;1;NA;b;Not sure;4,0\ns;2;a;b;AI;\n"


def test_ratings_take_words_decimal_commas_and_blanks():
    ratings = read_ratings(RATINGS, turns=TURNS)
    assert ratings["judged"].tolist() == ["unsure", "ai"]
    assert ratings["own_text"].tolist() == ["NA", "a"]
    assert ratings["willingness"].fillna(-1).tolist() == [4, -1]
    assert clean_ratings(ratings).equals(ratings)


@pytest.mark.parametrize(
    ("row", "message"), [(b"s;3;a;b;ai;99", "from 1 to 5"), (b"s;3;a;b;cat;1", "human, ai or unsure")]
)
def test_a_bad_rating_is_refused(row, message):
    with pytest.raises(InputError, match=f"row 4: .*{message}"):
        read_ratings(RATINGS + row)


def test_rows_of_other_sessions_are_left_out_with_a_note_unless_none_remains():
    ratings = read_ratings(RATINGS + b"other;1;a;b;ai;1", turns=TURNS)
    assert len(ratings) == 2
    assert "row 4: the session 'other' is not in the transcript" in ratings.attrs["notes"][0]
    with pytest.raises(InputError, match="not in the transcript"):
        read_reflections(b"session,agreement\nother,3\n", turns=TURNS)


def test_the_answers_of_a_single_session_need_not_name_it():
    assert read_reflections(b"Agreement\n3\n", turns=TURNS)["session"].tolist() == ["s"]
    with pytest.raises(InputError, match="missing the column 'session'"):
        read_reflections(b"agreement\n3\n")


def test_judge_scores_may_repeat_but_not_disagree():
    scores = b"text;analogical\na cat;0,85\na cat;0,85\n"
    assert read_judge_scores(scores)["analogical"].tolist() == [0.85]
    with pytest.raises(InputError, match="row 4: this text has other scores in row 2"):
        read_judge_scores(scores + b"a cat;0,1\n")
