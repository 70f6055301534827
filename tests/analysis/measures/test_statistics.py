"""The statistics against scipy's and statsmodels' own."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.formula.api import ols
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.power import TTestIndPower

from analysis.measures import statistics
from analysis.measures.willingness import SCALED, design, regress

A, B = np.random.default_rng(1).normal([[0], [0.6]], 1, (2, 15))


def test_intervals_leave_out_missing_values():
    estimate, welch = statistics.estimate([*A, None]), statistics.welch([*A, math.nan], B)
    assert estimate["n"] == 15
    assert (estimate["low"], estimate["high"]) == pytest.approx(stats.ttest_1samp(A, 0).confidence_interval())
    assert (welch["low"], welch["high"]) == pytest.approx(stats.ttest_ind(A, B, equal_var=False).confidence_interval())


@pytest.mark.parametrize(("a", "b"), [([1], [2, 3]), ([], [2, 3]), ([0.1] * 3, [0.3] * 3)])
def test_no_t_without_spread(a, b):
    assert math.isnan(statistics.welch(a, b)["p"])


def test_a_sampled_permutation_test_is_seeded_near_the_t_test_and_never_zero():
    p, exact = statistics.permutation_test(A, B, 10_000, seed=0)
    assert not exact
    assert p == pytest.approx(stats.ttest_ind(A, B).pvalue, abs=0.02)
    assert statistics.permutation_test(A[::-1], B, 10_000, seed=0)[0] == p
    assert statistics.permutation_test(A, B + 100, 999, seed=0)[0] == 0.001


def test_holm_counts_only_the_tests_that_were_made():
    p = [0.04, 0.001, 0.03, 0.9, 0.6]
    assert statistics.holm([math.nan, *p]) == pytest.approx(
        [math.nan, *multipletests(p, method="holm")[1]], nan_ok=True
    )


@pytest.mark.parametrize("effect", [0.2, 0.8, 2])
def test_sessions_for_power(effect):
    assert statistics.sessions_for_power(effect, 1) == math.ceil(TTestIndPower().solve_power(effect, None, 0.05, 0.8))


def test_power_at_the_extremes():
    assert statistics.sessions_for_power(1e6, 1e-6) == 2
    assert math.isnan(statistics.sessions_for_power(1e-6, 1))


@pytest.fixture
def ratings():
    draw = np.random.default_rng(2)
    rows = pd.DataFrame(draw.normal(size=(60, 3)), columns=SCALED)
    return rows.assign(condition=["a", "b"] * 30, judged_ai=draw.integers(0, 2, 60), y=draw.integers(1, 6, 60))


def test_the_crossed_and_clustered_model_is_the_formula(ratings):
    people = ratings.index.to_series() // 5
    formula = "y ~ judged_ai * condition + " + " + ".join(SCALED)
    expected = ols(formula, ratings).fit(cov_type="cluster", cov_kwds={"groups": people}, use_t=True).conf_int()
    fit = regress(ratings["y"], design(ratings, ["a", "b"], crossed=True), people)["coefficients"]
    crossed = fit["judged_ai:condition[b]"]
    assert [crossed["low"], crossed["high"]] == pytest.approx(expected.loc["judged_ai:condition[T.b]"].tolist())


@pytest.mark.parametrize("judged_ai", [0, 1, [0, 1] * 30], ids=["never", "always", "the same as the condition"])
def test_a_predictor_that_cannot_be_told_apart_has_no_coefficient(ratings, judged_ai):
    fit = regress(ratings["y"], design(ratings.assign(judged_ai=judged_ai), ["a", "b"]))["coefficients"]
    assert math.isnan(fit["judged_ai"]["estimate"])
    assert fit["peer_length"]["low"] < fit["peer_length"]["high"]


def test_too_few_ratings_give_no_coefficient(ratings):
    fit = regress(ratings["y"][:4], design(ratings[:4], ["a", "b"]))["coefficients"]
    assert all(math.isnan(row["estimate"]) for row in fit.values())
