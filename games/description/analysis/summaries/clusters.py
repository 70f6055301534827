"""The clusters of a session's texts. Their cost grows with the square of the texts, so a large session is sampled."""

from functools import cached_property
from itertools import product

import numpy as np

from analysis.measures.clustering import NOISE, Clusterer, Clustering
from analysis.measures.contribution import StableItems, cluster_uses, stable_items
from analysis.measures.soft_spice import soft_spice
from analysis.measures.vectors import Flags, Indices
from analysis.summaries.session import KINDS, SessionTurns

DEFAULT_SETTING = (1, "leaf")
# A min_samples of None follows the cluster size.
SETTINGS = list(product((1, 3, None), ("leaf", "eom")))

Clusterings = dict[tuple[int | None, str], Clustering | None]


class ClusteredSeats:
    """The seats whose texts are clustered: all, or a random sample whose distinct texts fit the clustering limit.

    Whole seats are drawn, since a contribution follows the use of a cluster from its first round to the last.
    """

    def __init__(self, session: SessionTurns) -> None:
        self.session, options = session, session.options
        self.seats: Flags = np.zeros(len(session.players), dtype=bool)
        texts: set[str] = set()
        for seat in np.random.default_rng(options.seed).permutation(len(self.seats)):
            new = set(session.texts[seat]) - texts - {""}
            if len(texts) + len(new) > options.clustering_limit:
                break
            texts |= new
            self.seats[seat] = True
        self.is_sample = not self.seats.all()

    @cached_property
    def rows(self) -> Indices:
        """The place in `session.distinct` of each text that is clustered."""
        rows = np.unique(self.session.text_rows[self.seats])
        return rows[rows >= 0]

    def why_declined(self) -> str:
        """Say why the sample cannot stand for the session, or return "" if it can."""
        misses_kind = any(own.any() and not own[self.seats].any() for own in self.session.is_kind.values())
        if not self.is_sample or (self.seats.sum() > 1 and not misses_kind):
            return ""
        limit, texts = self.session.options.clustering_limit, len(self.session.distinct)
        return (
            f"Clustering is declined past {limit:,} distinct texts; the session has {texts:,}, and a sample within "
            "that limit has under two seats or lacks one kind."
        )

    def search(self) -> Clusterings:
        session, options = self.session, self.session.options
        distances = soft_spice([session.parses[session.distinct[row]].graph for row in self.rows], session.embed)
        # In place, since the matrix may be large. Rounding puts texts with the same graph at exactly 0.
        np.subtract(1, distances, out=distances).round(9, out=distances).clip(0, 1, out=distances)
        clusterer = Clusterer(distances)
        ranged = options.clustering_range and not session.lacks_kind(*KINDS)
        return {
            setting: clusterer.search(options.clustering_trials, options.seed, *setting)
            for setting in (SETTINGS if ranged else [DEFAULT_SETTING])
        }

    def stable(self, clustering: Clustering | None) -> StableItems:
        """Return the stable clusters. A seat outside the sample uses none."""
        labels = np.full(len(self.session.distinct) + 1, NOISE)
        if clustering:
            labels[self.rows] = clustering.labels
        used = np.where(self.seats[:, None], labels[self.session.text_rows], NOISE)
        return stable_items(list(map(cluster_uses, used.tolist())), self.session.options.final_rounds)
