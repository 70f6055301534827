"""The pure measures of conversations."""

import math

import numpy as np
import pytest

from analysis.measures.conversation import inequality, lacks_spaces, similarity_between_authors


@pytest.mark.parametrize(("words", "expected"), [([5, 5, 5], 0), ([0, 9, 0, 0], 1), ([1, 3], 0.5), ([6, 0, 2], 0.75)])
def test_inequality_runs_from_equal_shares_to_one_speaker(words, expected):
    assert inequality(words) == pytest.approx(expected)


@pytest.mark.parametrize("words", [[], [4], [0, 0], [1, math.nan]])
def test_inequality_needs_two_known_amounts_and_a_word(words):
    assert math.isnan(inequality(words))


def test_the_language_or_the_script_shows_a_lack_of_spaces():
    assert lacks_spaces("zh-hans", []) and lacks_spaces("", ["我同意", "这个 plan 很好", "ok", "7"])
    assert not lacks_spaces("", ["I agree", "好", "größer"]) and not lacks_spaces("ko", ["저는 동의합니다"])


def test_similarity_does_not_rise_with_the_number_of_texts():
    e, authors = np.eye(2)[[0, 1, 0]], np.array([0, 0, 1])
    assert similarity_between_authors(e, authors) == similarity_between_authors(np.tile(e, (3, 1)), np.tile(authors, 3))
    assert similarity_between_authors(e, authors) == 0.5
