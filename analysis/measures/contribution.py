"""The agents' share in bringing in what the group ended on (Chen, Liu, Hu and Li 2026).

An item is a word for the lexical contribution, and a cluster of texts for the conceptual one.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from analysis.measures.chance import shuffled_kinds
from analysis.measures.vectors import Flags, Floats, Indices, divide

SMOOTHING = 0.01


class StableItems(NamedTuple):
    items: list[Any]
    uses: NDArray[np.signedinteger]
    """[item, player, round]"""
    first: Indices
    """The column of each item's first use."""
    weight: Indices
    """Each item's uses in the final rounds."""

    def window_uses(self, window: int) -> Indices:
        """[item, player]: the uses in `window` rounds from each item's first."""
        counts = np.zeros(self.uses.shape[:2], dtype=np.int64)
        for row, first in enumerate(self.first):
            counts[row] = self.uses[row, :, : first + window].sum(axis=1)
        return counts


def cluster_uses(labels: Sequence[int]) -> list[tuple[int, ...]]:
    """One player's cluster labels as items. Noise, which is negative, is never a cluster."""
    return [(label,) if label >= 0 else () for label in labels]


def stable_items(used: Sequence[Sequence[Sequence[Any]]], final_rounds: int = 5) -> StableItems:
    """The items that someone uses in each of the final rounds. `used[player][round]` lists every occurrence.

    A session with fewer rounds than that has none.
    """
    rounds = len(used[0])
    final = [{item for player in used for item in player[column]} for column in range(rounds)[-final_rounds:]]
    items = sorted(set.intersection(*final)) if rounds >= final_rounds else []
    rows = {item: row for row, item in enumerate(items)}
    uses = np.zeros((len(items), len(used), rounds), dtype=np.int16)  # A large session has very many cells.
    for player, turns in enumerate(used):
        for column, turn in enumerate(turns):
            for item in filter(rows.__contains__, turn):
                uses[rows[item], player, column] += 1
    return StableItems(items, uses, uses.any(axis=1).argmax(axis=1), uses[:, :, -final_rounds:].sum(axis=(1, 2)))


def item_scores(
    stable: StableItems, human: Flags, agent: Flags, window: int = 3, present: Flags | None = None
) -> Floats:
    """`(uA/pA) / (uA/pA + uH/pH)` per item: the uses in its window by each kind, over that kind's share of the seats.

    0.5 is parity. Undefined unless the session has both kinds. The labels may have a leading axis of shuffles.
    Where seats come and go, `present` is [player, round], and a kind's share is that of the turns in the item's window.
    """
    uses = stable.window_uses(window).T.astype(float)
    chances = np.ones_like(uses)
    if present is not None:
        since = np.arange(present.shape[1]) - stable.first[:, None]
        chances = present.astype(float) @ ((since >= 0) & (since < window)).T
    by_human, by_agent = (divide(kind @ uses, kind @ chances) for kind in (human, agent))
    return divide(by_agent, by_agent + by_human)


def contribution(stable: StableItems, human: Flags, agent: Flags, window: int = 3, present: Flags | None = None) -> Any:
    """The mean of `item_scores`, weighted by the uses in the final rounds. Undefined also with no stable item."""
    scores = item_scores(stable, human, agent, window, present)
    return divide(np.nan_to_num(scores) @ stable.weight, ~np.isnan(scores) @ stable.weight)


def shuffled_range(stable: StableItems, human: Flags, agent: Flags, window: int, shuffles: int, seed: int) -> Floats:
    """The middle 95% of the contribution when the same labels are dealt to the players at random."""
    return np.quantile(contribution(stable, *shuffled_kinds(human, agent, shuffles, seed), window), [0.025, 0.975])


def conceptual_lexical_ratio(conceptual: float, lexical: float) -> float:
    """`(conceptual + 0.01) / (lexical + 0.01)`. Undefined when either part is."""
    return (conceptual + SMOOTHING) / (lexical + SMOOTHING)
