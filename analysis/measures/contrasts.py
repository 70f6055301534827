"""Tests on the means of groups of sessions, which allow each group its own spread. Missing values are left out.

With `blocked`, the groups are of one length, the values in one place belong to one run, and only complete runs count.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache
from math import nan

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from analysis.measures.power import is_unbalanced, satterthwaite
from analysis.measures.results import Test
from analysis.measures.statistics import ALPHA, SLACK, present
from analysis.measures.vectors import Floats

# Values that agree to this many decimal places are tied, and an effect that rounds to 0 there is none.
DECIMALS = 9

Runs = Sequence[Sequence[str | None]]
"""For groups that are not blocked and have no missing value: each value's run, or None where it shares none."""


def contrast(
    groups: Sequence[ArrayLike],
    weights: Sequence[float],
    alpha: float = ALPHA,
    *,
    blocked: bool = False,
    pooled: tuple[float, float] | None = None,
    runs: Runs = (),
) -> Test[float]:
    """The weighted sum of the groups' means, its two-sided test and its interval at 1 - alpha. `method` names the test.

    - `t`: the variance is the sum of `w**2 * s**2 / n`, with Welch and Satterthwaite's degrees of freedom. Blocked, it
      is a one-sample t test of each run's weighted sum.
    - `pooled t`: an unbalanced contrast rests on the spread of a few sessions, which is often too small by luck, and 0
      at a ceiling. It is also tested with the pooled variance, and gets the larger p and the wider interval. A
      caller who knows more groups than these gives that variance and its degrees of freedom as `pooled`.
    - `clustered t`: if groups whose weights have one sign share `runs`, their errors add up. The contrast is then also
      tested with errors clustered by run, on the smallest group's degrees of freedom.
    - `permutation`: if no group varies there is no t and no interval, and the test is exact.

    A group with no weight plays no part. The estimate is undefined if a group is empty, and the test if one has a
    single value, or if none varies and the estimate is 0.
    """
    used = [(weight, group) for weight, group in zip(weights, groups, strict=True) if weight]
    w, samples = np.array([weight for weight, _ in used]), _samples([group for _, group in used], blocked)
    n = np.array([len(sample) for sample in samples])
    estimate = w @ [sample.mean() for sample in samples] if used and n.min() > 0 else nan
    test: Test[float] = {"estimate": estimate, "low": nan, "high": nan, "t": nan, "df": nan, "p": nan, "method": nan}
    test["sessions"] = int(n.sum())
    if not used or n.min() < 2:
        return test
    tested = [w @ np.array(samples)] if blocked else samples
    if max(map(np.ptp, tested)) <= SLACK:
        return test | _permutation_test(tested) if round(estimate, DECIMALS) else test
    parts = np.array([sample.var(ddof=1) / len(sample) for sample in tested]) * (1 if blocked else w**2)
    errors = {"t": (math.sqrt(parts.sum()), satterthwaite(parts, n[: len(tested)]))}
    if pooled or is_unbalanced(w**2 / n, n):
        variance, df = pooled or _pooled_variance(samples, blocked)
        errors["pooled t"] = (math.sqrt(variance * (w**2 / n).sum()), df)
    sides = [[own for own, weight in zip(runs, weights, strict=False) if weight * sign > 0] for sign in (1, -1)]
    if any(map(_overlap, sides)):
        labels = [own for own, weight in zip(runs, weights, strict=True) if weight]
        errors["clustered t"] = (max(float(np.linalg.norm(_by_run(samples, labels) @ w)), SLACK), float(n.min() - 1))
    p = {method: 2 * special.stdtr(df, -abs(estimate) / error) for method, (error, df) in errors.items()}
    margin = max(special.stdtrit(df, 1 - alpha / 2) * error for error, df in errors.values())
    method = max(p, key=lambda name: p[name])
    error, df = errors[method]
    interval: Test[float] = {"low": estimate - margin, "high": estimate + margin}
    return test | interval | {"t": estimate / error, "df": df, "p": p[method], "method": method}


def joint_test(
    groups: Sequence[ArrayLike], hypothesis: ArrayLike, *, blocked: bool = False, runs: Runs = ()
) -> Test[float]:
    """The F test that every row of weights in `hypothesis` gives 0, in a linear model with one mean for each group.

    It is the ANOVA-type statistic of Brunner, Dette and Munk (1997), whose degrees of freedom shrink as the spreads
    differ. With groups of one size, F is that of the usual analysis of variance. Blocked, it is the repeated-measures F
    with Greenhouse and Geisser's correction. `method` is `F`, `pooled F`, `clustered F` or `permutation`, as for
    `contrast`.
    """
    samples, rows = _samples(groups, blocked), np.atleast_2d(np.asarray(hypothesis, dtype=float))
    n = np.array([len(sample) for sample in samples])
    test: Test[float] = {"f": nan, "df_between": nan, "df": nan, "p": nan, "method": nan}
    test["sessions"] = int(n.sum())
    if n.min() < 2:
        return test
    projection = np.linalg.pinv(rows) @ rows
    effects = projection @ [sample.mean() for sample in samples]
    tested = list(projection @ np.array(samples)) if blocked else samples
    if max(map(np.ptp, tested)) <= SLACK * max(1, *(np.abs(sample).max() for sample in samples)):
        return test | _permutation_test(tested[:1] if blocked else tested) if effects.round(DECIMALS).any() else test

    def f_test(method: str, covariance: Floats, given_df: float | None = None) -> Test[float]:
        errors = projection @ covariance / n
        total = np.trace(errors)
        f, between = effects @ effects / total, total**2 / np.trace(errors @ errors)
        df = given_df or (between * (n[0] - 1) if blocked else satterthwaite(np.diag(errors), n))
        return {"f": f, "df_between": between, "df": df, "p": special.fdtrc(between, df, f), "method": method}

    tests = [f_test("F", np.cov(tested) if blocked else np.diag([sample.var(ddof=1) for sample in samples]))]
    if is_unbalanced(np.diag(projection) / n, n):
        variance, df = _pooled_variance(samples, blocked)
        tests.append(f_test("pooled F", variance * np.eye(len(n)), df))
    if len(n) > 2 and _overlap(runs) and np.abs(shared := _by_run(samples, runs) @ projection).max() > SLACK:
        tests.append(f_test("clustered F", shared.T @ shared * n, float(n.min() - 1)))
    return test | max(tests, key=lambda each: each["p"])


def _samples(groups: Sequence[ArrayLike], blocked: bool) -> list[Floats]:
    if not (blocked and groups):
        return [present(group) for group in groups]
    table = np.array(groups, dtype=float)
    return list(table[:, ~np.isnan(table).any(axis=0)])


def _pooled_variance(samples: Sequence[Floats], blocked: bool) -> tuple[float, float]:
    """The residual variance of an analysis of variance by group, and by run if blocked, with its degrees of freedom."""
    residuals = [sample - sample.mean() for sample in samples]
    df = sum(len(sample) - 1 for sample in samples)
    if blocked:
        residuals, df = list(residuals - np.mean(residuals, axis=0)), df - len(samples[0]) + 1
    return float(np.square(np.concatenate(residuals)).sum() / df), float(df)


def _overlap(runs: Runs) -> bool:
    named = [run for own in runs for run in own if run]
    return len(set(named)) < len(named)


def _by_run(samples: Sequence[Floats], runs: Runs) -> Floats:
    """[run, group]: scaled residuals, whose cross products are the covariances of the groups' means."""
    rows: dict[object, Floats] = defaultdict(lambda: np.zeros(len(samples)))
    for group, (sample, own) in enumerate(zip(samples, runs, strict=True)):
        residuals = (sample - sample.mean()) / math.sqrt(len(sample) * (len(sample) - 1))
        for place, (run, residual) in enumerate(zip(own, residuals, strict=True)):
            rows[run or (group, place)][group] = residual
    return np.array(list(rows.values()))


def _permutation_test(constant: Sequence[Floats]) -> Test[float]:
    """The exact p of groups that do not vary, and so have an infinite t.

    It is the share of all the ways to deal the values to the groups in which no group varies. For a single group it
    is the share of all the ways to flip the values' signs.
    """
    sizes = sorted(map(len, constant), reverse=True)
    if len(sizes) == 1:
        return {"p": 2.0 ** (1 - sizes[0]), "method": "permutation"}
    counts = Counter(round(group[0], DECIMALS) for group in constant for _ in group).values()

    @cache
    def ways(filled: int, left: tuple[int, ...]) -> int:
        """Counts the ways to give each further group one value, with `left` sessions of each value to deal."""
        if filled == len(sizes):
            return 1
        return sum(
            ways(filled + 1, tuple(sorted((*left[:at], count - sizes[filled], *left[at + 1 :]))))
            for at, count in enumerate(left)
            if count >= sizes[filled]
        )

    orders = math.factorial(sum(sizes)) // math.prod(map(math.factorial, counts))
    return {"p": ways(0, tuple(sorted(counts))) / orders, "method": "permutation"}
