"""What makes a participant willing to use a partner's text (Chen, Liu, Hu and Li 2026)."""

import math
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.regression.linear_model import OLS

SCALED = ("self_peer_similarity", "peer_length", "peer_centroid_similarity")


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


def regress(outcome: pd.Series, predictors: pd.DataFrame, clusters: pd.Series | None = None) -> dict[str, Any]:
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


def _independent_columns(predictors: pd.DataFrame) -> tuple[list[str], Any]:
    """Columns that span the design, and which coefficients do not depend on that choice."""
    gram = (predictors.T @ predictors).to_numpy()
    kept: list[int] = []
    for column in range(len(gram)):
        trial = [*kept, column]
        if np.linalg.matrix_rank(gram[np.ix_(trial, trial)], rtol=1e-10, hermitian=True) == len(trial):
            kept = trial
    identified = np.diag(np.linalg.pinv(gram, rtol=1e-10, hermitian=True) @ gram) > 1 - 1e-6
    return list(predictors.columns[kept]), identified
