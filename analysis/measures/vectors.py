"""Arithmetic on embeddings that may be missing."""

from collections.abc import Callable
from functools import wraps
from inspect import signature
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Indices = NDArray[np.int64]

# Two embeddings of one text differ by rounding, which must not pass for a direction.
TINY = 1e-6
BLOCK_TURNS = 4096


def in_blocks(measure: Callable[..., Floats]) -> Callable[..., Floats]:
    """Compute a measure for a few rounds at a time, so that it makes no copy of all a large session's embeddings.

    Its arguments are [player, round, ...], and the rounds are its result's last axis. It may look one round back.
    """
    parameters = signature(measure)

    @wraps(measure)
    def blocked(*given: NDArray[Any], **named: NDArray[Any]) -> Floats:
        e, *others = parameters.bind(*given, **named).args
        step = max(2, BLOCK_TURNS // max(1, len(e)))
        if e.ndim < 3 or e.shape[1] <= step:
            return measure(e, *others)
        blocks = []
        for start in range(0, e.shape[1], step):
            before = min(1, start)
            blocks.append(measure(*(each[:, start - before : start + step] for each in (e, *others)))[..., before:])
        return np.concatenate(blocks, axis=-1)

    return blocked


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


@in_blocks
def cosine_with_others(e: Floats) -> Floats:
    """Each player's mean cosine with every other player who has a text. The first axis is the players."""
    others = np.nansum(e, axis=0) - e
    return np.clip(divide(dot(e, others), count(e[..., 0], axis=0) - 1), -1, 1)


def centroid(e: Floats) -> Floats:
    """The mean along the first axis of the vectors that are present, or NaN. It copies none of them."""
    there = ~np.isnan(e[..., :1])
    centre: Floats = divide(e.sum(axis=0, where=there, dtype=float), there.sum(axis=0))
    return centre


def mean_pairwise_cosine(e: Floats) -> Any:
    """The mean cosine over distinct pairs along the first axis. NaN with fewer than two texts."""
    return mean(cosine_with_others(e), axis=0)
