"""How far adaptive seats write like the committed ones (Berjawi, Fenza and Khatoun)."""

import numpy as np

from analysis.measures.vectors import Floats, centroid, dot, mean


def seat_alignment(adaptive: Floats, committed: Floats) -> Floats:
    """[adaptive seat, round]: the mean cosine with the committed seats' justifications."""
    return np.clip(dot(adaptive, centroid(committed)), -1, 1)


def alignment(adaptive: Floats, committed: Floats) -> Floats:
    """By round, the mean cosine over all pairs of an adaptive and a committed justification.

    Undefined in a round that lacks either, and so always with no committed seat.
    """
    return mean(seat_alignment(adaptive, committed), axis=0)


def lagged_alignment(adaptive: Floats, committed: Floats) -> Floats:
    """As `alignment`, with the committed texts of the round before, which the seats had read. Undefined at first."""
    return np.r_[np.nan, alignment(adaptive[:, 1:], committed[:, :-1])]
