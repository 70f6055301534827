import pytest

from analysis.coding.codebook import Code, read_codes
from analysis.reading.codebook_file import read_codebook
from language.errors import InputError

ASKS = {"key": "asks", "question": "Does it ask?", "options": ["No", "Yes"]}


@pytest.mark.parametrize(
    ("section", "message"),
    [
        (ASKS, "under \\[\\[codes\\]\\]"),
        ([ASKS | {"scale": [1, 5]}], "but not both"),
        ([ASKS | {"options": ["Yes"]}], "two or more options"),
        ([ASKS | {"options": ["Yes", " yes"]}], "are the same"),
        ([ASKS | {"options": ["No", "Approx. yes"]}], "no full stop"),
        ([ASKS | {"options": [], "scale": [5, 1]}], "lowest number and then"),
        ([ASKS | {"key": "a.b"}], "codes\\[1\\].key: A key may hold"),
        ([ASKS | {"question": " "}], "question"),
        ([ASKS | {"context": -1}], "0 or more"),
        ([ASKS | {"contxt": 1}], "Did you mean 'context'"),
        ([ASKS, ASKS | {"key": "Asks"}], "codes\\[2\\].key: Another code"),
    ],
)
def test_a_bad_code_is_refused_with_its_cause(section, message):
    with pytest.raises(InputError, match=message):
        read_codes(section)


def test_a_file_adds_to_a_studys_codes_but_cannot_reword_them(tmp_path):
    (path := tmp_path / "study.toml").write_text('name = "S"\n[[codes]]\nkey = "warm"\nquestion = "?"\nscale = [1, 5]')
    assert [code.key for code in read_codebook(path, [Code(**ASKS)])] == ["asks", "warm"]
    with pytest.raises(InputError, match="differs from the study's own"):
        read_codebook(path, [Code(**ASKS | {"key": "warm"})])
