"""What kind of description a text is (Chen, Liu, Hu and Li 2026)."""

import math
import re
from collections.abc import Mapping, Sequence
from statistics import fmean

import numpy as np

from analysis.measures.vectors import Floats

WORD = re.compile(r"[^\W\d_]+(?:'[^\W\d_]+)?")
PROPOSITION_TAGS = frozenset({"VERB", "ADJ", "ADV", "ADP", "CCONJ", "SCONJ"})


def concreteness(text: str, norms: Mapping[str, float]) -> float:
    """The mean rating, 1 to 5, in the norms of Brysbaert, Warriner and Kuperman (2014).

    Lower-cased words are read left to right, trying two words and then one, with no lemmas. Unknown words are skipped.
    Undefined when the norms know none of the words.
    """
    words = WORD.findall(text.lower().replace("’", "'"))
    ratings = []
    position = 0
    while position < len(words):
        phrase = words[position : position + 2]
        if " ".join(phrase) not in norms:
            phrase = phrase[:1]
        if (entry := " ".join(phrase)) in norms:
            ratings.append(norms[entry])
        position += len(phrase)
    return fmean(ratings) if ratings else math.nan


def idea_density(tags: Sequence[str]) -> float:
    """Verbs, adjectives, adverbs, adpositions and conjunctions per ten alphabetic tokens, from those tokens' tags.

    Undefined for a text with no alphabetic token.
    """
    return 10 * fmean(tag in PROPOSITION_TAGS for tag in tags) if tags else math.nan


def by_centrality(vectors: Floats, uses: Sequence[int]) -> list[int]:
    """The rows from the medoid outward: by mean cosine with all the texts, each counted as often as it was used."""
    closeness = vectors @ (np.asarray(uses) @ vectors)
    return np.argsort(-closeness.round(9), kind="stable").tolist()
