"""Estimates the parameters of an agent's pace from a file of people's message times, without their texts.

The file has the columns session, round, seconds, player, kind and characters, as the chat-timing data of Eckhaus,
Berger and Stanovsky (2025) has.
"""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from math import ceil
from pathlib import Path
from random import Random

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar
from scipy.stats import nbinom, norm, rankdata

from sessions.engine.conversation import pace
from sessions.engine.conversation.pace import Parameters, Record, Sent, Tally

SOURCE = (
    "Fitted to the people in the Mafia games of Eckhaus, Berger and Stanovsky, 'Time to Talk' (2025), "
    "github.com/niveck/LLMafia, MIT licence, copyright 2025 Niv Eckhaus."
)
QUANTILES = 100


@dataclass(frozen=True)
class Discussion:
    game: str
    number: int
    seconds: int
    people: dict[str, list[Sent]]  # Someone who wrote in a later discussion of the game was there, if silent.

    def records(self) -> list[Record]:
        times = [(sent.seconds, name) for name, own in self.people.items() for sent in own]
        return [
            Record(own, sorted(at for at, author in times if author != name), self.seconds)
            for name, own in self.people.items()
        ]


def read_discussions(path: Path, seed: int = 0, keep_repeated: bool = False) -> list[Discussion]:
    """Read the people's messages, each at a drawn moment of its whole second.

    A row that is repeated exactly is read once: one game's log has every message up to four times. A game's
    discussions last as long as its median one, to the next half minute. The few later messages are left out.
    """
    rows, random = pd.read_csv(path), Random(seed)
    discussions = []
    for game, played in (rows if keep_repeated else rows.drop_duplicates()).groupby("session"):
        seconds = 30 * ceil(played.groupby("round")["seconds"].max().median() / 30)
        people = played[(played["kind"] == "human") & (played["seconds"] < seconds)]
        for number in sorted(set(people["round"])):
            sent: dict[str, list[Sent]] = {name: [] for name in people["player"][people["round"] >= number]}
            for name, at, size in people[people["round"] == number][["player", "seconds", "characters"]].values:
                sent[name].append(Sent(at + random.random(), size))
            discussions.append(Discussion(str(game), number, seconds, {name: sorted(sent[name]) for name in sent}))
    return discussions


def fit(discussions: Sequence[Discussion]) -> Parameters:
    """Fit a piecewise exponential model with a gamma factor for each group and each player, by turns."""
    records = [record for each in discussions for record in each.records()]
    groups = np.array([index for index, each in enumerate(discussions) for _ in each.people])
    speed = float(np.quantile([speed for record in records for speed in record.speeds()], pace.QUICK_SHARE))
    shape = (len(records), len(pace.OPENING_EDGES) + len(pace.OWN_EDGES), len(pace.OTHER_EDGES) + 1)
    starts, seconds = np.zeros(shape), np.zeros(shape)
    for index, record in enumerate(records):
        tally = Tally().add(record, speed)
        for state, spent in tally.seconds.items():
            starts[index, *state], seconds[index, *state] = tally.starts[state], spent
    counts, factors, other = starts.sum((1, 2)), np.ones(len(records)), np.ones(shape[2])
    for _ in range(20):
        own = (starts.sum((0, 2)) + 0.5) / (np.einsum("pij,p,j->i", seconds, factors, other) + 1)
        other = (starts.sum((0, 1)) + 0.5) / (np.einsum("pij,p,i->j", seconds, factors, own) + 0.5)
        usual = np.einsum("pij,i,j->p", seconds, own, other)
        group_variance, levels = _gamma_factors(np.bincount(groups, counts), np.bincount(groups, usual))
        seat_variance, seats = _gamma_factors(counts, usual * levels[groups])
        factors = levels[groups] * seats
    lengths = [[sent.keys for sent in record.own] for record in records]
    quantiles = np.quantile(np.concatenate(lengths), (np.arange(QUANTILES) + 0.5) / QUANTILES)
    return Parameters(
        own.round(5).tolist(),
        other.round(3).tolist(),
        round(group_variance, 3),
        round(seat_variance, 3),
        round(speed, 2),
        quantiles.round(1).tolist(),
        round(_correlation(lengths), 3),
    )


def _gamma_factors(counts: np.ndarray, expected: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the likeliest variance of a factor with mean 1 on Poisson counts, and each count's posterior factor."""
    found = minimize_scalar(
        lambda variance: -nbinom.logpmf(counts, 1 / variance, 1 / (1 + variance * expected)).sum(), bounds=(0.01, 3)
    )
    return float(found.x), (1 / found.x + counts) / (1 / found.x + expected)


def _correlation(lengths: Sequence[Sequence[float]]) -> float:
    """Return the mean product of the normal scores of two messages by one player."""
    flat = np.concatenate(lengths)
    scores = np.split(norm.ppf((rankdata(flat) - 0.5) / len(flat)), np.cumsum([len(each) for each in lengths])[:-1])
    products = sum(each.sum() ** 2 - (each**2).sum() for each in scores)
    return max(float(products / sum(len(each) * (len(each) - 1) for each in scores)), 0)


def run(data: str = "messages.csv", out: str = "") -> dict[str, object]:
    """With `out`, also write the file that the engine reads."""
    result: dict[str, object] = {"source": SOURCE, "parameters": asdict(fit(read_discussions(Path(data))))}
    if out:
        Path(out).write_text(json.dumps(result) + "\n")
    return result
