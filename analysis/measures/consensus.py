"""How alike a group's texts are."""

from typing import NamedTuple

import numpy as np

from analysis.measures.vectors import (
    Flags,
    Floats,
    centroid,
    cosine_with_others,
    count,
    divide,
    dot,
    mean,
    mean_pairwise_cosine,
)


class Consensus(NamedTuple):
    scores: Floats
    centred: Floats
    by_round: Floats
    standard_error: Floats


def consensus(e: Floats) -> Consensus:
    """`y[i,r]` is i's mean cosine with every other player, and a round's consensus is the mean of y.

    The standard error is that of y centred as in Chen, Liu, Hu and Li (2026): minus the player's own mean over rounds,
    plus the grand mean. Undefined in a round with fewer than two texts; the error also where no player has two rounds,
    since centring then leaves no variation.
    """
    scores = cosine_with_others(e)
    centred = scores - mean(scores, axis=1)[:, None] + mean(scores)
    if count(scores, axis=1).max() < 2:
        centred = centred * float("nan")
    return Consensus(scores, centred, mean(scores, axis=0), standard_error(centred))


def by_pair(e: Floats, human: Flags, agent: Flags) -> dict[str, Floats]:
    """By round, the mean cosine over all pairs of each sort, partners or not. Undefined with no such pair of texts."""
    return {
        "human_human": mean_pairwise_cosine(e[human]),
        "agent_agent": mean_pairwise_cosine(e[agent]),
        "mixed": np.clip(dot(centroid(e[human]), centroid(e[agent])), -1, 1),
    }


def standard_error(scores: Floats) -> Floats:
    """The sample standard deviation over the root of n, along the first axis."""
    return divide(mean((scores - mean(scores, axis=0)) ** 2, axis=0), count(scores, axis=0) - 1) ** 0.5
