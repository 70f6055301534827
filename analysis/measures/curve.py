"""One session's consensus by round, for pages that cannot wait for a whole analysis."""

import math
from collections import defaultdict
from collections.abc import Sequence

from analysis.measures.vectors import mean_pairwise_cosine, unit
from language.embedder import DEFAULT_MODEL, embed


def consensus_curve(rounds: Sequence[int], texts: Sequence[str], model: str = DEFAULT_MODEL) -> dict[int, float | None]:
    """Consensus from the round and text of each turn. None for a round with fewer than two texts."""
    distinct = {text: row for row, text in enumerate(sorted(set(filter(str.strip, texts))))}
    vectors = unit(embed(list(distinct), model))
    rows = defaultdict(list)
    for number, text in zip(rounds, texts, strict=True):
        if text in distinct:
            rows[number].append(distinct[text])
    values = {number: float(mean_pairwise_cosine(vectors[rows[number]])) for number in sorted(set(rounds))}
    return {number: None if math.isnan(value) else value for number, value in values.items()}
