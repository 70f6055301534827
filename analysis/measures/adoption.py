"""How a text follows the partner's and repeats the writer's own (Chen, Liu, Hu and Li 2026).

Each measure is [player, round]. It is undefined in the first round and wherever a text that it needs is missing.
"""

import numpy as np

from analysis.measures.vectors import Floats, Indices, count, divide, dot, in_blocks, mean


def _partner_texts(e: Floats, partners: Indices) -> Floats:
    return np.where((partners >= 0)[..., None], e[partners, np.arange(e.shape[1])], np.nan)


def _from_round_two(values: Floats) -> Floats:
    return np.pad(values, ((0, 0), (1, 0)), constant_values=np.nan)


@in_blocks
def adoption(e: Floats, partners: Indices) -> Floats:
    """`cos(e[i,r], x) - cos(e[i,r-1], x)`, where x is the text that i was shown after round r-1."""
    return _from_round_two(dot(np.diff(e, axis=1), _partner_texts(e, partners)[:, :-1]))


@in_blocks
def adoption_same_round(e: Floats, partners: Indices) -> Floats:
    """The paper's equation 5: as `adoption`, but x is the round-r partner's text, which i has not yet seen."""
    return _from_round_two(dot(np.diff(e, axis=1), _partner_texts(e, partners)[:, 1:]))


@in_blocks
def adoption_placebo(e: Floats, partners: Indices) -> Floats:
    """As `adoption`, averaged over the round r-1 texts that i was not shown. Undefined also where there are none."""
    unseen = divide(np.nansum(e, axis=0) - e - _partner_texts(e, partners), count(e[..., :1], axis=0) - 2)
    return _from_round_two(dot(np.diff(e, axis=1), unseen[:, :-1]))


@in_blocks
def persistence(e: Floats) -> Floats:
    """`cos(e[i,r], e[i,r-1])`."""
    return _from_round_two(np.clip(dot(e[:, 1:], e[:, :-1]), -1, 1))


def phases(rounds: int, last_early: int | None = None) -> dict[str, slice]:
    """Early is rounds 2 to T/2, rounded down, and late is the rest."""
    middle = max(1, rounds // 2 if last_early is None else last_early)
    return {"early": slice(1, middle), "late": slice(middle, rounds)}


def by_phase(values: Floats, last_early: int | None = None) -> dict[str, Floats]:
    """Each player's mean in each phase."""
    return {name: mean(values[:, span], axis=1) for name, span in phases(values.shape[1], last_early).items()}
