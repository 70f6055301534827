"""Intervals and tests. Missing values are left out, and every test is two-sided."""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike
from scipy import special, stats

from analysis.measures.power import sessions_needed
from analysis.measures.results import Estimate, U
from analysis.measures.vectors import Flags, Floats

ALPHA = 0.05
POWER = 0.8
# Differences and spreads this small are rounding.
SLACK = 1e-12
PILED_UP = "Half or more of the sessions have one value, as at a ceiling, and a t interval would then be too short."


def present(values: ArrayLike) -> Floats:
    array = np.asarray(values, dtype=float).ravel()
    return array[~np.isnan(array)]


def _critical(df: float) -> float:
    return special.stdtrit(df, 1 - ALPHA / 2)


def estimate(values: ArrayLike) -> Estimate[U]:
    """The mean with its 95% t interval. The interval is undefined with fewer than two values."""
    x = present(values)
    centre = x.mean() if len(x) else math.nan
    margin = _critical(len(x) - 1) * x.std(ddof=1) / math.sqrt(len(x)) if len(x) > 1 else math.nan
    return {"mean": centre, "low": centre - margin, "high": centre + margin, "n": len(x)}


def is_piled_up(values: ArrayLike) -> bool:
    """Whether a t interval of these values is too short, as half or more of them are tied at one end.

    Ten other values are enough to show the spread, however many are tied.
    """
    x = present(values)
    if len(x) < 2:
        return False
    tied = max(int((np.abs(x - end) <= SLACK).sum()) for end in (x.min(), x.max()))
    return tied > 1 and len(x) - tied <= min(tied, 9)


def welch(first: ArrayLike, second: ArrayLike) -> dict[str, float]:
    """The first mean minus the second, with Welch's t and its 95% interval.

    The test is undefined with fewer than two values on a side, or when neither side varies.
    """
    a, b = present(first), present(second)
    difference = a.mean() - b.mean() if len(a) and len(b) else math.nan
    error = df = math.nan
    if min(len(a), len(b)) > 1 and max(np.ptp(a), np.ptp(b)) > SLACK:
        va, vb = a.var(ddof=1) / len(a), b.var(ddof=1) / len(b)
        error, df = math.sqrt(va + vb), (va + vb) ** 2 / (va**2 / (len(a) - 1) + vb**2 / (len(b) - 1))
    t, margin = difference / error, _critical(df) * error
    p = 2 * special.stdtr(df, -abs(t))
    return {"difference": difference, "low": difference - margin, "high": difference + margin, "t": t, "df": df, "p": p}


@lru_cache(maxsize=4)
def _splits(total: int, size: int, permutations: int, seed: int) -> Flags:
    """[split, value]: who is on the first side, in every split if there are few enough, else in a random sample."""
    if math.comb(total, size) > permutations:
        drawn = np.tile(np.arange(total) < size, (permutations, 1))
        return np.random.default_rng(seed).permuted(drawn, axis=1, out=drawn)
    chosen = np.array(list(combinations(range(total), size)))
    splits = np.zeros((len(chosen), total), dtype=bool)
    np.put_along_axis(splits, chosen, True, axis=1)
    return splits


def permutation_test(first: ArrayLike, second: ArrayLike, permutations: int, seed: int) -> tuple[float, bool]:
    """The share of splits whose absolute difference of means is at least the observed one, and whether it is exact.

    The observed split always counts, so p is never 0. Undefined with fewer than two values on a side.
    """
    a, b = np.sort(present(first)), np.sort(present(second))
    if min(len(a), len(b)) < 2:
        return math.nan, False
    pooled = np.r_[a, b]
    # Unlike a matrix product, einsum makes no copy of the splits as floats.
    sums = np.einsum("sv,v->s", _splits(len(pooled), len(a), permutations, seed), pooled)
    extreme = np.abs(sums / len(a) - (pooled.sum() - sums) / len(b)) >= abs(a.mean() - b.mean()) - SLACK
    exact = math.comb(len(pooled), len(a)) <= permutations
    return (extreme.mean() if exact else (extreme.sum() + 1) / (permutations + 1)), exact


def holm(p_values: Sequence[float]) -> Floats:
    """Holm's step-down correction over the p values that are defined."""
    p = np.asarray(p_values, dtype=float)
    order = np.argsort(p, kind="stable")[: len(present(p))]
    adjusted = p.copy()
    adjusted[order] = np.minimum(np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)), 1)
    return adjusted


@lru_cache(maxsize=16)
def sessions_for_power(difference: float, spread: float, tests: int = 1) -> float:
    """The sessions per condition at which Welch's test, as one of `tests`, has 80% power. Undefined past a million."""
    return sessions_needed((-1, 1), difference, spread, max(tests, 1), POWER, ALPHA)


def z_test(first: ArrayLike, second: ArrayLike) -> tuple[float, float]:
    """The paper's player-level z and its p, which are descriptive only. Undefined where Welch's t is."""
    z = welch(first, second)["t"]
    return z, 2 * special.ndtr(-abs(z))


def mann_whitney(first: ArrayLike, second: ArrayLike) -> tuple[float, float]:
    """The first side's U and its p. Undefined when a side is empty or every value is the same."""
    a, b = present(first).round(9), present(second).round(9)
    if not len(a) or not len(b) or np.ptp(np.r_[a, b]) == 0:
        return math.nan, math.nan
    u, p = stats.mannwhitneyu(a, b)
    return u, p


def correlation(first: ArrayLike, second: ArrayLike, *, ranks: bool = False) -> dict[str, float]:
    """Pearson's r, or Spearman's with `ranks`. Undefined with fewer than three pairs, or a side that does not vary."""
    pairs = np.array([np.ravel(first), np.ravel(second)], dtype=float)
    pairs = pairs[:, ~np.isnan(pairs).any(axis=0)]
    r = p = math.nan
    if pairs.shape[1] > 2 and np.ptp(pairs, axis=1).min() > 1e-9:
        r, p = (stats.spearmanr if ranks else stats.pearsonr)(*pairs)
    return {"r": r, "p": p, "n": pairs.shape[1]}
