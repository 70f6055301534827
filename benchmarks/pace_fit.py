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
from statistics import median_low

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax
from scipy.stats import gamma, nbinom, norm, rankdata

from sessions.engine.conversation import pace
from sessions.engine.conversation.pace import Parameters, Record, Sent, Tally

SOURCE = (
    "Fitted to the people in the Mafia games of Eckhaus, Berger and Stanovsky, 'Time to Talk' (2025), "
    "github.com/niveck/LLMafia, MIT licence, copyright 2025 Niv Eckhaus."
)
QUANTILES = 100

Array = np.ndarray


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


def read_discussions(path: Path, seed: int = 0) -> list[Discussion]:
    """Read the people's messages, each at a drawn moment of its whole second.

    A row that is repeated exactly is read once: one game's log has every message up to four times. A game's
    discussions last as long as its median one, to the next half minute. The few later messages are left out.
    """
    rows, random = pd.read_csv(path), Random(seed)
    discussions = []
    for game, played in rows.drop_duplicates().groupby("session"):
        people = played[played["kind"] == "human"]
        seconds = 30 * ceil(median_low(people.groupby("round")["seconds"].max()) / 30)
        people = people[people["seconds"] < seconds]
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
    variances = np.array([0.3, 0.3])
    for _ in range(12):
        own = (starts.sum((0, 2)) + 0.5) / (np.einsum("pij,p,j->i", seconds, factors, other) + 1)
        other = (starts.sum((0, 1)) + 0.5) / (np.einsum("pij,p,i->j", seconds, factors, own) + 0.5)
        given = (counts, np.einsum("pij,i,j->p", seconds, own, other), groups)
        found = minimize(lambda *each: -_factors(*each)[0], variances, given, bounds=[(0.02, 3)] * 2, tol=1e-4)
        variances, factors = found.x, _factors(found.x, *given)[1]
    lengths = [sent.keys for record in records for sent in record.own]
    return Parameters(
        own.round(5).tolist(),
        other.round(3).tolist(),
        round(float(variances[0]), 3),
        round(float(variances[1]), 3),
        round(speed, 2),
        np.quantile(lengths, (np.arange(QUANTILES) + 0.5) / QUANTILES).round(1).tolist(),
        *_length_model(records, factors / (np.bincount(groups, factors) / np.bincount(groups))[groups]),
    )


def _factors(variances: Array, counts: Array, expected: Array, groups: Array) -> tuple[float, Array]:
    """Return the log likelihood of the counts, and each player's posterior factor. A group's is summed over a grid."""
    (of_groups, of_seats), grid = variances, (np.arange(40) + 0.5) / 40
    levels = gamma.ppf(grid, 1 / of_groups, scale=of_groups)
    usual = expected[:, None] * levels
    by_group = np.zeros((groups.max() + 1, len(grid)))
    np.add.at(by_group, groups, nbinom.logpmf(counts[:, None], 1 / of_seats, 1 / (1 + of_seats * usual)))
    factors = levels * (1 / of_seats + counts[:, None]) / (1 / of_seats + usual)
    return float(logsumexp(by_group, axis=1).sum()), (softmax(by_group, axis=1)[groups] * factors).sum(axis=1)


def _length_model(records: Sequence[Record], factors: Array) -> tuple[list[float], float]:
    """Regress a length's normal score on being a first message and on its author's factor, and split what is left."""
    rows = [
        (player, index > 0, sent.keys) for player, each in enumerate(records) for index, sent in enumerate(each.own)
    ]
    players, is_later, keys = (np.array(column) for column in zip(*rows, strict=True))
    scores = norm.ppf((rankdata(keys) - 0.5) / len(keys))
    known = np.c_[~is_later, is_later, np.log(factors[players])]
    shifts = np.linalg.lstsq(known, scores)[0]
    rest, counts = scores - known @ shifts, np.bincount(players)
    shared = ((np.bincount(players, rest) ** 2).sum() - (rest**2).sum()) / (counts * (counts - 1)).sum()
    return shifts.round(3).tolist(), round(max(float(shared), 0), 3)


def run(data: str = "messages.csv", out: str = "") -> dict[str, object]:
    """With `out`, also write the file that the engine reads."""
    result: dict[str, object] = {"source": SOURCE, "parameters": asdict(fit(read_discussions(Path(data))))}
    if out:
        Path(out).write_text(json.dumps(result) + "\n")
    return result
