import pytest

from sessions.closeness import by_kind
from sessions.game import Move, Value

VALUES = [Value("score", int, "", data="neither"), Value("gift", int, ""), Value("side", str, "")]


@pytest.mark.parametrize(
    ("guess", "real", "title", "expected"),
    [
        (Move("7"), Move("10"), "Minus the distance", -3),
        (Move("", values={"gift": 2}), Move("", values={"gift": 6, "score": 1}), "Minus the distance", -4),
        (Move("Give 2", values={"gift": 2}), Move("Give 3", values={"gift": 3}), "Minus the distance", -1),
        (Move("Defect"), Move("defect", values={"gift": 3}), "Share of matches", 1),
        (Move("", values={"side": "left"}), Move("", values={"side": "right"}), "Share of matches", 0),
    ],
)
def test_the_default_suits_the_kind_of_move(guess, real, title, expected):
    closeness = by_kind([guess, real], VALUES, "unused", has_free_text=False)
    assert (closeness.title, closeness.measure([(guess, real), (Move(""), real)])) == (title, [expected, None])
