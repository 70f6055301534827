"""The Friedkin-Johnsen model: what averaging alone would do to a group's stances."""

from collections.abc import Collection, Mapping

import numpy as np
from numpy.typing import ArrayLike, NDArray


def friedkin_johnsen(
    start: ArrayLike,
    committed: ArrayLike,
    steps: int,
    hears: Mapping[int, Collection[int]] | None = None,
    stubbornness: float = 0.5,
    *,
    anchor_on_current: bool = False,
) -> NDArray[np.float64]:
    """Real-valued stances as [seat, round], from round 0.

    `x[i,k+1] = L x[i,0] + (1 - L) mean of the neighbours' x[.,k]` (Friedkin and Johnsen 1990, as used by Berjawi,
    Fenza and Khatoun), with L = `stubbornness` for an adaptive seat and 1 for a `committed` one. `anchor_on_current`
    puts `x[i,k]` in the place of `x[i,0]`. `hears[i]` lists the neighbours of i, who are by default everyone else.
    A seat that hears nobody keeps its stance. A seat with no starting stance is NaN throughout, and nobody hears it.
    """
    first = np.asarray(start, dtype=float)
    known = ~np.isnan(first)
    links = [(seat, other) for seat, others in (hears or {}).items() for other in others if other != seat]
    hearers, heard = np.array(links, dtype=np.int64).reshape(-1, 2).T
    is_listed = np.isin(np.arange(len(first)), list(hears or ()))

    def sum_heard(values: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.where(is_listed, np.bincount(hearers, values[heard], len(values)), values.sum() - values)

    degree = sum_heard(known.astype(float))
    own = np.where(np.asarray(committed, dtype=bool) | (degree == 0), 1.0, stubbornness)
    path = [np.where(known, first, 0.0)]
    for _ in range(steps):
        around = sum_heard(path[-1] * known) / np.maximum(degree, 1)
        path.append(own * path[-1 if anchor_on_current else 0] + (1 - own) * around)
    return np.where(known[:, None], np.column_stack(path), np.nan)
