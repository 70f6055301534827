"""The Friedkin-Johnsen model: what averaging alone would do to a group's stances."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def friedkin_johnsen(
    start: ArrayLike,
    committed: ArrayLike,
    steps: int,
    hears: ArrayLike | None = None,
    stubbornness: float = 0.5,
    *,
    anchor_on_current: bool = False,
) -> NDArray[np.float64]:
    """Real-valued stances as [seat, round], from round 0.

    `x[i,k+1] = L x[i,0] + (1 - L) mean of the neighbours' x[.,k]` (Friedkin and Johnsen 1990, as used by Berjawi,
    Fenza and Khatoun), with L = `stubbornness` for an adaptive seat and 1 for a `committed` one. `anchor_on_current`
    puts `x[i,k]` in the place of `x[i,0]`. `hears[i,j]` says that j is a neighbour of i; the default is everyone else.
    A seat that hears nobody keeps its stance. A seat with no starting stance is NaN throughout, and nobody hears it.
    """
    first = np.asarray(start, dtype=float)
    known = ~np.isnan(first)
    links = ~np.eye(len(first), dtype=bool) & known
    if hears is not None:
        links &= np.asarray(hears, dtype=bool)
    degree = links.sum(axis=1)
    weights = links / np.maximum(degree, 1)[:, None]
    own = np.where(np.asarray(committed, dtype=bool) | (degree == 0), 1.0, stubbornness)
    path = [np.where(known, first, 0.0)]
    for _ in range(steps):
        path.append(own * path[-1 if anchor_on_current else 0] + (1 - own) * (weights @ path[-1]))
    return np.where(known[:, None], np.column_stack(path), np.nan)
