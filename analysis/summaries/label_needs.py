"""How many texts of each session people must label for a planned test to have its power.

A corrected value varies as the sessions' true values do, plus the variance that sampling the texts adds.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from statistics import fmean
from typing import NamedTuple

from analysis.coding.results import LabelNeeds
from analysis.measures.coding import sampling_variance
from analysis.measures.power import pooled_spread
from analysis.report.parts import count
from analysis.results import SessionResult, number_at
from analysis.summaries.conditions import by_condition

MOST_LABELS = 10_000


class LabelNoise(NamedTuple):
    """For each session that is known, the variance of y - f among its texts, and the number of those texts."""

    sessions: Sequence[tuple[float, float]]

    def spread(self, between: float, labels: int) -> float:
        """Return the standard deviation of the corrected values, if that of the true ones is `between`."""
        added = fmean(sampling_variance(variance, labels, texts) for variance, texts in self.sessions)
        return max(math.sqrt(between**2 + added), 1e-9)


def observed_noise(sessions: Iterable[SessionResult], outcome: str) -> tuple[LabelNoise, float]:
    """Return the noise in these sessions, and the sampling variance that their corrected values hold on average."""
    _, key, option = outcome.removesuffix(".corrected").split(".", 2)
    known = [one["coding"][key] for one in sessions if number_at(one, outcome) is not None]
    own = [((each["residual_variance"] or {})[option], each["sampled"], each["texts"]) for each in known]
    held = fmean(sampling_variance(*each) for each in own) if own else math.nan
    return LabelNoise([(variance, texts) for variance, _, texts in own]), held


def true_spread(spread: float, sampling: float) -> float:
    """Return the spread of the sessions' true values, from that of their corrected ones."""
    return math.sqrt(max(spread**2 - sampling, 0))


def observed_spread(sessions: Sequence[SessionResult], outcome: str) -> float:
    values = [[number_at(one, outcome) for one in own] for own in by_condition(sessions).values()]
    spread = pooled_spread([[value for value in own if value is not None] for own in values])[0]
    return true_spread(spread, observed_noise(sessions, outcome)[1])


def label_needs(
    noise: LabelNoise, between: float, sample: int, sessions: int, power: float, power_at: Callable[[float], float]
) -> LabelNeeds:
    """`power_at` gives the test's power at a spread, with that many `sessions` in each condition.

    `labels_per_session` is None if labelling every text would not be enough.
    """
    most = int(min(max(texts for _, texts in noise.sessions), MOST_LABELS))
    needed = bisect_left(range(most + 1), True, lo=1, key=lambda n: power_at(noise.spread(between, n)) >= power)
    return {
        "sessions_per_condition": sessions,
        "spread": between,
        "sample": sample,
        "spread_with_sample": noise.spread(between, sample),
        "labels_per_session": needed if needed <= most else None,
    }


def in_words(tests: Iterable[LabelNeeds], power: float) -> str:
    """Return a sentence on the test that needs the most labels."""
    needs = max(tests, key=lambda each: each["labels_per_session"] or math.inf)
    sessions, labels = count(needs["sessions_per_condition"], "session"), needs["labels_per_session"]
    if labels is None:
        return (
            f"With {sessions} per condition, no number of labels gives {100 * power:g}% power: it takes more sessions."
        )
    return (
        f"With {sessions} per condition, {100 * power:g}% power needs people to label {labels:,} of each session's "
        f"texts, and the sample has {needs['sample']:,}."
    )
