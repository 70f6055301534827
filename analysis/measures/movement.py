"""How far each player moved toward where the other kind began (Chen, Liu, Hu and Li 2026)."""

import numpy as np

from analysis.measures.vectors import Flags, Floats, dot, mean, unit


def _targets(e: Floats, human: Flags, agent: Flags) -> Floats:
    targets = np.full_like(e[:, 0], np.nan)
    if e.shape[1] > 1:
        targets[human] = unit(mean(e[agent, 0], axis=0))
        targets[agent] = unit(mean(e[human, 0], axis=0))
    return targets


def projection(e: Floats, human: Flags, agent: Flags) -> Floats:
    """`(e[i,T] - e[i,1]) . unit(c - e[i,1])` per player, where c is the unit mean of the other kind's first texts.

    The form of the published figures. Undefined with one round or one kind, without the player's first or last text,
    and for a player who began at c.
    """
    return dot(e[:, -1] - e[:, 0], unit(_targets(e, human, agent) - e[:, 0]))


def cosine_gain(e: Floats, human: Flags, agent: Flags) -> Floats:
    """`cos(e[i,T], c) - cos(e[i,1], c)` per player, with c as in `projection`.

    The paper's equation 3. Undefined with one round or one kind, and without the player's first or last text.
    """
    return dot(e[:, -1] - e[:, 0], _targets(e, human, agent))
