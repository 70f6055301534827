"""The similarity of scene graphs: SPICE (Anderson et al. 2016) with elements matched by meaning."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from analysis.measures.vectors import Floats, unit

WEIGHTS = np.array([0.4, 0.3, 0.3])
# Graphs and elements per matrix product, which bound the memory beyond the two square matrices.
BLOCK = 256
BLOCK_ELEMENTS = 2048

Embed = Callable[[list[str]], ArrayLike]


def soft_spice(graphs: Sequence[Sequence[Sequence[str]]], embed: Embed) -> Floats:
    """The similarity of every pair of (objects, attributes, relations) graphs: F1 per category, weighted 0.4, 0.3, 0.3.

    Two elements match by their embedding cosine, clipped at 0, and precision and recall are mean best matches. A
    category that is empty in one graph scores 0; one that is empty in both is dropped and the weights are rescaled.
    Two graphs with no element at all have nothing in common, and score 0.
    """
    total = np.zeros((len(graphs), len(graphs)))
    for category, weight in enumerate(WEIGHTS):
        _add_f1(total, weight, [graph[category] for graph in graphs], embed)
    empty = np.array([[not elements for elements in graph] for graph in graphs]).reshape(-1, len(WEIGHTS))
    for rows in _blocks(len(graphs)):
        kept = 1 - (empty[rows] * WEIGHTS) @ empty.T
        total[rows] /= np.maximum(kept, WEIGHTS.min())
    np.fill_diagonal(total, 1)
    return total


def _blocks(length: int, step: int = BLOCK) -> Iterator[slice]:
    return (slice(start, start + step) for start in range(0, length, step))


def _add_f1(total: Floats, weight: float, element_sets: list[Sequence[str]], embed: Embed) -> None:
    vocabulary = {element: column for column, element in enumerate(sorted(set().union(*element_sets)))}
    if not vocabulary:
        return
    vectors = unit(embed(list(vocabulary)))
    sizes = np.array([len(elements) for elements in element_sets])
    columns = [vocabulary[element] for elements in element_sets for element in elements]
    averaging = sparse.csr_array((1 / np.repeat(sizes, sizes), columns, np.r_[0, sizes.cumsum()]))
    recall = np.zeros_like(total)
    for rows in _blocks(len(sizes), np.clip(BLOCK_ELEMENTS // sizes.max(), 1, BLOCK)):
        block = averaging[rows]
        filled = np.flatnonzero(sizes[rows])
        elements, occurrences = np.unique(block.indices, return_inverse=True)
        matches = np.clip(vectors[elements] @ vectors.T, 0, 1)
        best = np.maximum.reduceat(matches[occurrences], block.indptr[filled])
        recall[rows][filled] = best @ averaging.T
    for rows in _blocks(len(sizes)):
        precision = recall[:, rows].T
        total[rows] += weight * 2 * (precision * recall[rows]) / np.maximum(precision + recall[rows], 1e-300)
