"""What a measure of humans against agents would be if the kinds made no difference."""

import math

import numpy as np

from analysis.measures.results import ChanceLevel, U
from analysis.measures.statistics import present
from analysis.measures.vectors import Flags, Floats, Indices

# A shuffle that deals the true labels gives the value itself, but for rounding.
ROUNDING = 1e-9


def shuffled_kinds(
    human: Flags, agent: Flags, shuffles: int, seed: int, groups: Indices | None = None
) -> tuple[Flags, Flags]:
    """The humans and the agents as [shuffle, player], with the labels dealt at random within each of the `groups`.

    A player of neither kind stays so.
    """
    labelled, draw = human | agent, np.random.default_rng(seed)
    groups = np.zeros(len(agent), dtype=np.int64) if groups is None else groups
    agents = np.zeros((shuffles, len(agent)), dtype=bool)
    for group in np.unique(groups):
        seats = np.flatnonzero(labelled & (groups == group))
        agents[:, seats] = draw.permuted(np.tile(agent[seats], (shuffles, 1)), axis=1)
    return labelled & ~agents, agents


def chance_level(value: float, shuffled: Floats) -> ChanceLevel[U]:
    """The mean and central 95% range of the shuffled values that are defined, and whether the value is `inside` it."""
    draws = present(shuffled)
    if not len(draws):
        return {"mean": math.nan, "low": math.nan, "high": math.nan, "inside": math.nan}
    low, high = np.quantile(draws, [0.025, 0.975]).tolist()
    inside = bool(low - ROUNDING <= value <= high + ROUNDING)
    return {"mean": draws.mean(), "low": low, "high": high, "inside": inside}
