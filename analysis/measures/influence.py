"""Who pulled whom (Chen, Liu, Hu and Li 2026)."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean
from typing import NamedTuple

import networkx as nx
import numpy as np

from analysis.measures.vectors import Floats, Indices, dot, unit

DAMPING = 0.85
TIE = 1e-9


class Edge(NamedTuple):
    source: int
    target: int
    weight: float
    n: int = 1


def pull(e: Floats, source: Indices, target: Indices, column: int) -> Floats:
    """The cosine between the target's step into a round and the line from its last text to the source's.

    Undefined where the target did not move, the two texts were the same, or a text is missing.
    """
    before = e[target, column - 1]
    return dot(unit(e[target, column] - before), unit(e[source, column - 1] - before))


def influence_edges(e: Floats, partners: Indices, *, current: bool = False) -> list[Edge]:
    """The stronger pull of each pair, at least 0, averaged per ordered pair. A tie goes to the earlier row.

    The pairs are those of the round before, who saw each other's text, or with `current` those of the round itself,
    as in the paper. A pair with neither pull defined leaves no record; one undefined pull counts as 0.
    """
    records = defaultdict(list)
    for column in range(1, e.shape[1]):
        listed = enumerate(partners[:, column if current else column - 1].tolist())
        pairs = sorted({(min(pair), max(pair)) for pair in listed if pair[1] >= 0})
        first, second = np.array(pairs, dtype=np.int64).reshape(-1, 2).T
        pulls = np.column_stack([pull(e, first, second, column), pull(e, second, first, column)])
        for (a, b), both in zip(pairs, pulls, strict=True):
            if not np.isnan(both).all():
                forward, backward = np.nan_to_num(both)
                records[(a, b) if forward >= backward - TIE else (b, a)].append(max(forward, backward, 0.0))
    return [Edge(*pair, fmean(weights), len(weights)) for pair, weights in sorted(records.items())]


def reverse_pagerank(players: int, edges: Iterable[Edge]) -> Floats:
    """Weighted PageRank with each edge turned to point at the influencer. Undefined with no edge."""
    graph = nx.empty_graph(players, create_using=nx.DiGraph)
    graph.add_weighted_edges_from((edge.target, edge.source, edge.weight) for edge in edges)
    if not graph.number_of_edges():
        return np.full(players, np.nan)
    ranks = nx.pagerank(graph, alpha=DAMPING, tol=1e-12, max_iter=1000)
    return np.array([ranks[player] for player in range(players)])
