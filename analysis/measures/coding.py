"""Estimates from labelled texts. A label is a row of numbers: a 1 for its option among 0s, or its value on a scale."""

import math

import numpy as np

from analysis.measures.statistics import SLACK
from analysis.measures.vectors import Floats


def corrected_mean(model: Floats, residuals: Floats, chances: Floats) -> Floats:
    """`(sum of f + sum over the sample of (y - f) / chance) / N`, after Egami, Hinck, Stewart and Wei (2023).

    `model` is f for each of the N texts, and `residuals` is y - f for each sampled one.
    """
    corrected: Floats = (model.sum(axis=0) + (1 / chances) @ residuals) / len(model)
    return corrected


def residual_variance(residuals: Floats) -> Floats:
    """The variance of y - f among a session's texts. A single text gives its square, which errs high."""
    variance: Floats = residuals.var(axis=0, ddof=1) if len(residuals) > 1 else np.square(residuals[0])
    return variance


def sampling_variance(variance: float, labels: int, texts: float) -> float:
    """The variance that a simple random sample of `labels` among `texts` adds to a session's corrected value."""
    return variance * max(0, 1 / labels - 1 / texts)


def kappa(people: Floats, model: Floats, weights: Floats) -> float:
    """Cohen's kappa of weighted pairs of labels, with quadratic weights on a scale. Undefined if all labels are one."""
    if np.ptp(np.r_[people, model], axis=0).max() <= SLACK:
        return math.nan
    if people.shape[1] > 1:
        from sklearn.metrics import cohen_kappa_score  # It is slow to import, and few studies need it.

        return float(cohen_kappa_score(people.argmax(axis=1), model.argmax(axis=1), sample_weight=weights))
    # scikit-learn takes the distances between the ranks of the labels, where a scale needs those between their values.
    covariance = np.cov(people[:, 0], model[:, 0], aweights=weights, ddof=0)
    gap = np.average(people[:, 0] - model[:, 0], weights=weights)
    return float(2 * covariance[0, 1] / (np.trace(covariance) + gap**2))


def alpha(texts: list[Floats], weights: Floats) -> float:
    """Krippendorff's alpha, nominal for options and interval for a scale. Each text has two or more labels.

    It is 1 minus the variance of the labels within a text over that of all labels, and undefined if all are the same.
    No installed library lets the texts have weights.
    """
    labels, sizes = np.concatenate(texts), np.array([len(own) for own in texts])
    if np.ptp(labels, axis=0).max() <= SLACK:
        return math.nan
    within = np.average([own.var(axis=0, ddof=1).sum() for own in texts], weights=weights * sizes)
    overall = np.trace(np.atleast_2d(np.cov(labels.T, aweights=np.repeat(weights, sizes), ddof=0)))
    return float(1 - within / (overall * len(labels) / (len(labels) - 1)))
