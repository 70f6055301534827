"""The Friedkin-Johnsen model: what averaging alone would do to a group's stances."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse


def hearing_matrix(neighbours: Sequence[Sequence[int] | None]) -> sparse.sparray | None:
    """Return `hears` from the rows that each seat hears. None means everyone, both for a seat and as the result."""
    if all(own is None for own in neighbours):
        return None
    size = len(neighbours)
    rows = [np.arange(size) if own is None else np.array(own, dtype=np.int64) for own in neighbours]
    ends = np.cumsum([0, *map(len, rows)])
    return sparse.csr_array((np.ones(ends[-1], dtype=bool), np.concatenate(rows), ends), shape=(size, size))


def friedkin_johnsen(
    start: ArrayLike,
    committed: ArrayLike,
    steps: int,
    hears: ArrayLike | sparse.sparray | None = None,
    stubbornness: float = 0.5,
    *,
    anchor_on_current: bool = False,
) -> NDArray[np.float64]:
    """Real-valued stances as [seat, round], from round 0.

    `x[i,k+1] = L x[i,0] + (1 - L) mean of the neighbours' x[.,k]` (Friedkin and Johnsen 1990, as used by Berjawi,
    Fenza and Khatoun), with L = `stubbornness` for an adaptive seat and 1 for a `committed` one. `anchor_on_current`
    puts `x[i,k]` in the place of `x[i,0]`. `hears[i,j]` says that j is a neighbour of i; the default is everyone else.
    The matrix may be sparse. A seat that hears nobody keeps its stance. A seat with no starting stance is NaN
    throughout, and nobody hears it.
    """
    first = np.asarray(start, dtype=float)
    known = ~np.isnan(first)
    if hears is not None and not sparse.issparse(hears):
        hears = np.broadcast_to(np.asarray(hears, dtype=bool), (len(first), len(first)))
    links = None if hears is None else sparse.csr_array(hears, dtype=bool)
    if links is not None:
        links = sparse.triu(links, 1) + sparse.tril(links, -1)

    def sum_heard(values: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.asarray(values.sum() - values if links is None else links @ values)

    degree = sum_heard(known.astype(float))
    own = np.where(np.asarray(committed, dtype=bool) | (degree == 0), 1.0, stubbornness)
    path = [np.where(known, first, 0.0)]
    for _ in range(steps):
        around = sum_heard(path[-1] * known) / np.maximum(degree, 1)
        path.append(own * path[-1 if anchor_on_current else 0] + (1 - own) * around)
    return np.where(known[:, None], np.column_stack(path), np.nan)
