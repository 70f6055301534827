import pandas as pd
import pytest

from language.errors import InputError
from language.norms import default_norms, norms_from_table


def test_the_default_norms_are_whole():
    norms = default_norms()
    assert len(norms) == 39_954
    assert norms["null"] < norms["ice cream"]


def test_the_publisher_s_layout_is_read():
    table = pd.DataFrame({" WORD": ["Ice  cream", "null", "", "x"], "Bigram": 0, "conc.m": ["4,9", 2.5, None, "NA"]})
    assert norms_from_table(table) == {"ice cream": 4.9, "null": 2.5}


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"Word": ["dog"]}, "no Conc.M column"),
        ({"Word": ["dog"], "Conc.M": ["high"]}, "row 0: 'dog' has the rating 'high'"),
        ({"Word": ["dog"], "Conc.M": [485]}, "from 1 to 5"),
        ({"Word": [], "Conc.M": []}, "no rated word"),
    ],
)
def test_unusable_norms_are_refused(columns, message):
    with pytest.raises(InputError, match=message):
        norms_from_table(pd.DataFrame(columns))
