"""A group's answers to one question, and their change between two. Each player counts once."""

from collections import Counter
from collections.abc import Mapping, Sequence
from math import nan
from statistics import fmean, stdev
from typing import NamedTuple


class Response(NamedTuple):
    """One player's answers to an item: several for a whole matrix, or for a question on several occasions."""

    numbers: list[float]
    options: list[str]


def mean_of(values: Sequence[float]) -> float:
    return fmean(values) if values else nan


def spread_of(values: Sequence[float]) -> float:
    """The standard deviation, with n - 1. It is undefined for fewer than two values."""
    return stdev(values) if len(values) > 1 else nan


def numbers_of(responses: Sequence[Response]) -> list[float]:
    """The mean of each player who gave a number."""
    return [fmean(each.numbers) for each in responses if each.numbers]


def shares_of(responses: Sequence[Response], options: Sequence[str]) -> dict[str, float]:
    """Each option's share of a player's answers, averaged over the players."""
    counts = [(Counter(each.options), len(each.options)) for each in responses]
    return {option: mean_of([own[option] / total for own, total in counts]) for option in options}


def paired(before: Mapping[str, Response], after: Mapping[str, Response]) -> list[tuple[Response, Response]]:
    """Both responses of each player who gave both."""
    return [(before[player], after[player]) for player in sorted(before.keys() & after.keys())]
