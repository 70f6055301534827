"""Arithmetic on embeddings that may be missing."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Indices = NDArray[np.int64]

# Two embeddings of one text differ by rounding, which must not pass for a direction.
TINY = 1e-6


def divide(top: ArrayLike, bottom: ArrayLike) -> Any:
    """NaN where the bottom is 0."""
    return np.asarray(top) / np.where(np.asarray(bottom) == 0, np.nan, bottom)


def count(values: ArrayLike, axis: int | None = None) -> Any:
    """How many values are present."""
    return (~np.isnan(values)).sum(axis=axis)


def mean(values: ArrayLike, axis: int | None = None) -> Any:
    """The mean of the values that are present, or NaN."""
    return divide(np.nansum(np.asarray(values, dtype=float), axis=axis), count(values, axis))


def dot(a: Floats, b: Floats) -> Floats:
    return np.einsum("...d,...d->...", a, b)


def unit(vectors: ArrayLike) -> Floats:
    """The direction of each vector, or NaN for one too short to have any."""
    values = np.asarray(vectors, dtype=float)
    length = np.linalg.norm(values, axis=-1, keepdims=True)
    return values / np.where(length < TINY, np.nan, length)


def cosine_with_others(e: Floats) -> Floats:
    """Each player's mean cosine with every other player who has a text. The first axis is the players."""
    others = np.nansum(e, axis=0) - e
    return np.clip(divide(dot(e, others), count(e[..., 0], axis=0) - 1), -1, 1)


def mean_pairwise_cosine(e: Floats) -> Any:
    """The mean cosine over distinct pairs along the first axis. NaN with fewer than two texts."""
    return mean(cosine_with_others(e), axis=0)
