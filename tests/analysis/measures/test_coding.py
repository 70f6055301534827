import math

import numpy as np
import pytest

from analysis.measures.coding import alpha, kappa

# The worked example of Krippendorff's "Computing Krippendorff's alpha-reliability", without its unit of one value.
UNITS = ["111", "2232", "3333", "3333", "2222", "1234", "4444", "1121", "2222", "555", "11"]
SCORES = [np.array([[float(each)] for each in unit]) for unit in UNITS]
OPTIONS = [np.eye(5)[unit[:, 0].astype(int) - 1] for unit in SCORES]


@pytest.mark.parametrize(("texts", "published"), [(OPTIONS, 0.743), (SCORES, 0.849)])
def test_alpha_is_krippendorffs_whatever_the_common_chance(texts, published):
    assert alpha(texts, np.full(len(texts), 6.0)) == pytest.approx(published, abs=5e-4)


def test_a_text_with_a_small_chance_counts_as_several_in_alpha():
    weights = np.tile([1, 1, 1, 1, 1, 4, 1, 1, 1, 1, 1], 30)
    repeated = [text for text, times in zip(OPTIONS * 30, weights, strict=True) for _ in range(times)]
    assert alpha(OPTIONS * 30, weights) == pytest.approx(alpha(repeated, np.ones(len(repeated))), abs=1e-3)


def test_kappa_on_a_scale_takes_the_distances_between_the_values():
    people, model, weights = np.array([1, 2, 7, 7.0]), np.array([2, 2, 7, 1.0]), np.array([1, 2, 3, 1]) / 7
    by_chance = weights @ np.square(people[:, None] - model) @ weights
    assert kappa(people[:, None], model[:, None], weights) == pytest.approx(
        1 - weights @ np.square(people - model) / by_chance
    )


def test_labels_that_are_all_the_same_show_no_agreement():
    same = np.eye(2)[[0, 0, 0]]
    assert math.isnan(kappa(same, same, np.ones(3))) and math.isnan(alpha([same, same], np.ones(2)))
