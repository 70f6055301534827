"""What makes a participant willing to use a partner's text (Chen, Liu, Hu and Li 2026)."""

import math
import warnings
from collections.abc import Sequence
from typing import Generic, Literal

import numpy as np
import pandas as pd
from scipy import special
from statsmodels.regression.linear_model import OLS
from typing_extensions import TypedDict

from analysis.measures.results import U
from analysis.measures.statistics import ALPHA
from analysis.measures.vectors import Flags, Floats

SCALED = ("self_peer_similarity", "peer_length", "peer_centroid_similarity")


Fit = dict[Literal["estimate", "se", "low", "high", "p", "df", "descriptive", "between_sessions"], float | U]


class Regression(TypedDict, Generic[U]):
    n: int
    r_squared: float | U
    coefficients: dict[str, Fit[U]]


def design(rows: pd.DataFrame, conditions: Sequence[str], *, crossed: bool = False) -> pd.DataFrame:
    """The predictors: each condition against the first, `judged_ai`, and the three `SCALED` columns as z scores.

    `crossed` adds `judged_ai` times each condition.
    """
    dummies = {f"condition[{name}]": rows["condition"] == name for name in conditions[1:]}
    columns = {"intercept": 1.0, **dummies, "judged_ai": rows["judged_ai"]}
    for name in SCALED:
        spread = rows[name].std()
        columns[name] = (rows[name] - rows[name].mean()) / spread if spread > 1e-6 else 0.0
    if crossed:
        columns |= {f"judged_ai:{name}": dummy * rows["judged_ai"] for name, dummy in dummies.items()}
    return pd.DataFrame(columns, index=rows.index, dtype=float)


def regress(outcome: pd.Series, predictors: pd.DataFrame, clusters: pd.Series | None = None) -> Regression[U]:
    """Least squares with HC3 errors, or with errors clustered by `clusters` and t intervals.

    A coefficient is undefined when its predictor is constant or a combination of others, and all are when the outcome
    is constant or there are no more rows than predictors. Errors are undefined when the fit is perfect, and HC3
    errors when it passes exactly through a row.
    """
    table = pd.DataFrame(math.nan, index=predictors.columns, columns=["estimate", "se", "low", "high", "p"])
    kept, estimable = _independent_columns(predictors)
    r_squared = math.nan
    if len(outcome) > len(kept) and outcome.nunique() > 1:
        model = OLS(outcome.astype(float), predictors[kept])
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            if clusters is None:
                fit = model.fit(cov_type="HC3")
            else:
                fit = model.fit(cov_type="cluster", cov_kwds={"groups": pd.factorize(clusters)[0]}, use_t=True)
            table.loc[kept] = np.column_stack([fit.params, fit.bse, fit.conf_int(), fit.pvalues])
        r_squared = fit.rsquared
        leverage = np.square(np.linalg.qr(model.exog)[0]).sum(axis=1)
        if r_squared > 1 - 1e-12 or (clusters is None and leverage.max() > 1 - 1e-9):
            table[["se", "low", "high", "p"]] = math.nan
        table.loc[~estimable] = math.nan
    return {"n": len(outcome), "r_squared": r_squared, "coefficients": table.to_dict("index")}


def regress_between(outcome: pd.Series, predictors: pd.DataFrame, clusters: pd.Series) -> Regression[U]:
    """As `regress`, with errors that hold for few clusters: CR2, on Satterthwaite's degrees of freedom `df`.

    The method is that of Bell and McCaffrey (2002). An error is also undefined if its coefficient could not be
    estimated without some one cluster, as when a condition has one session.
    """
    table = pd.DataFrame(math.nan, index=predictors.columns, columns=["estimate", "se", "low", "high", "p", "df"])
    kept, estimable = _independent_columns(predictors)
    y, r_squared = outcome.to_numpy(float), math.nan
    if len(y) > len(kept) and np.ptp(y) > 0:
        q, r = np.linalg.qr(predictors[kept].to_numpy())
        estimates, residuals = np.linalg.solve(r, q.T @ y), y - q @ (q.T @ y)
        r_squared = 1 - residuals.var() / y.var()
        members = clusters.groupby(clusters.to_numpy()).indices.values()
        error, df = _cr2(np.linalg.inv(r), [(q[rows], residuals[rows]) for rows in members])
        error[(error < 1e-9 * y.std()) | (r_squared > 1 - 1e-12)] = math.nan
        margin, p = special.stdtrit(df, 1 - ALPHA / 2) * error, 2 * special.stdtr(df, -np.abs(estimates / error))
        table.loc[kept] = np.column_stack([estimates, error, estimates - margin, estimates + margin, p, df])
        table.loc[~estimable] = math.nan
    return {"n": len(y), "r_squared": r_squared, "coefficients": table.to_dict("index")}


def _cr2(inverse_r: Floats, clusters: Sequence[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
    """Each coefficient's error and degrees of freedom, from each cluster's rows of Q in X = QR and its residuals.

    CR2 scales a cluster's residuals by `(I - QQ')^-1/2`. As `(I - QQ')^-1/2 Q = Q (I - Q'Q)^-1/2`, no matrix here is
    larger than the number of predictors.
    """
    grams, scores = np.array([q.T @ q for q, _ in clusters]), np.array([q.T @ residuals for q, residuals in clusters])
    rest, axes = np.linalg.eigh(np.eye(len(inverse_r)) - grams)
    scales = np.where(rest > 1e-9, rest, np.inf) ** -0.5
    # [cluster, column of Q, coefficient]
    weights = (axes * scales[:, None, :]) @ axes.transpose(0, 2, 1) @ inverse_r.T
    variance = np.square(np.einsum("gk,gkj->gj", scores, weights)).sum(axis=0)
    # That variance is a quadratic form in the errors, with the eigenvalues of diag(own) - shared shared'.
    shared = grams @ weights
    own, lengths = (weights * shared).sum(axis=1), np.square(shared).sum(axis=1)
    expected = (own - lengths).sum(axis=0)
    squares = (own**2 - 2 * own * lengths).sum(axis=0)
    squares += np.square(np.einsum("gkj,glj->jkl", shared, shared)).sum(axis=(1, 2))
    is_unbiased = expected > (1 - 1e-6) * np.square(inverse_r).sum(axis=1)
    return np.where(is_unbiased, np.sqrt(variance), np.nan), expected**2 / np.where(is_unbiased, squares, np.nan)


def _independent_columns(predictors: pd.DataFrame) -> tuple[list[str], Flags]:
    """Columns that span the design, and which coefficients do not depend on that choice."""
    gram = (predictors.T @ predictors).to_numpy()
    kept: list[int] = []
    for column in range(len(gram)):
        trial = [*kept, column]
        if np.linalg.matrix_rank(gram[np.ix_(trial, trial)], rtol=1e-10, hermitian=True) == len(trial):
            kept = trial
    identified = np.diag(np.linalg.pinv(gram, rtol=1e-10, hermitian=True) @ gram) > 1 - 1e-6
    return list(predictors.columns[kept]), identified
