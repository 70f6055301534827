"""Measures of conversations: how much is said, how evenly, and how alike."""

import math
import unicodedata
from collections.abc import Iterable
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike

from analysis.measures.vectors import Floats, Indices, mean

UNSPACED_LANGUAGES = {"zh", "yue", "ja", "th", "lo", "km", "my", "bo", "dz"}
UNSPACED_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN")


def lacks_spaces(language: str, texts: Iterable[str]) -> bool:
    """Whether the language, or the script of most of the texts, puts no spaces between words."""
    if language.partition("-")[0] in UNSPACED_LANGUAGES:
        return True
    worded = [text for text in texts if any(map(str.isalpha, text))]
    return 2 * sum(map(_is_unspaced, worded)) > len(worded)


def _is_unspaced(text: str) -> bool:
    return not text.isascii() and any(unicodedata.name(letter, "").startswith(UNSPACED_SCRIPTS) for letter in text)


def word_count(text: str, *, by_characters: bool = False) -> int:
    """Count the runs between white space, or the characters that are not white space."""
    return sum(map(len, text.split())) if by_characters else len(text.split())


def inequality(amounts: ArrayLike) -> float:
    """The Gini coefficient of n amounts, times n / (n - 1): 0 if all are equal, and 1 if one holds everything.

    It is the sum of |a - b| over all pairs, divided by (n - 1) times the total. NaN if n < 2 or the total is 0.
    """
    ordered = np.sort(np.asarray(amounts, dtype=float))
    n, total = len(ordered), ordered.sum()
    if n < 2 or total == 0:
        return math.nan
    return float((2 * np.arange(n) - n + 1) @ ordered / ((n - 1) * total))


def similarity_between_authors(e: Floats, authors: Indices) -> float:
    """The mean cosine of one author's texts with another's, averaged over pairs of authors. NaN with one author.

    `e` has a unit vector for each text. The mean does not rise with the number of texts, as a centroid's cosine does.
    """
    centres = [e[authors == author].mean(axis=0) for author in np.unique(authors)]
    return float(mean([first @ second for first, second in combinations(centres, 2)]))
