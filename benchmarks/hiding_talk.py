"""Whether a classifier can tell an agent from real people in a discussion by their times, counts and lengths.

Each game of the file (see `pace_fit`) is played as one session of the discussion game, on a clock that jumps. Its
people write when and as much as they did, and one of our agents sits among them, with a pace that was fitted to the
other games. Each game is judged by classifiers that were fitted to the others. The model is simulated:

  following  replies in about 2 s, passes 30% of the time, and writes about 1.3 times the words that it is asked for
  slow       the same, in about 8 s
  verbose    ignores the asked length, and writes as much as the file's own model did
  control    answers at once, with no pace, but writes as much as the file's people
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from random import Random
from unittest import mock

import numpy as np
import pandas as pd
from pydantic import JsonValue
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import LeaveOneGroupOut
from sklearn.preprocessing import QuantileTransformer

from benchmarks.pace_fit import Discussion, fit, read_discussions
from benchmarks.site import empty_home
from benchmarks.stepped import Stepped, stepped
from sessions import engine, talk
from sessions.engine import controls
from sessions.engine.conversation import messages, pace, timing
from sessions.game import GAMES, Move
from sessions.models import Seat, Turn

AGENT, PASSED, OVERSHOOT = "agent", 0.3, 1.3
MODELS = ("following", "slow", "verbose", "control")
LABELS = ["game", "seed", "discussion", "speaker", "is_agent"]

Line = tuple[float, str, int]  # seconds, speaker and characters
Case = dict[str, object]


@dataclass
class Model:
    name: str
    random: Random
    rows: pd.DataFrame  # the file's

    def seconds(self) -> float:
        return (8 if self.name == "slow" else 2) * self.random.lognormvariate(0, 0.4)

    def reply(self, asked_length: int | None) -> str:
        if self.random.random() < PASSED:
            return ""
        if asked_length and self.name != "verbose":
            asked = max(1, round(asked_length / talk.CHARACTERS_PER_WORD))
            off = (self.rows["words"] - asked * OVERSHOOT * self.random.lognormvariate(0, 0.3)).abs()
            like = off == off.min()  # It writes as many characters as some message with that many words.
        else:
            like = (self.rows["kind"] == "human") == (self.name == "control")
        return "x" * self.random.choice(self.rows["characters"][like].tolist())


def play(discussions: Sequence[Discussion], model: Model, seed: int) -> Iterator[list[Line]]:
    """Yield the messages of each discussion of one game. A person who was voted out is removed."""
    names = list(discussions[0].people)
    values: dict[str, JsonValue] = {"seats": len(names) + 1, "agents": 1, "rounds": len(discussions)}
    with stepped("discussion", values | {"minutes": discussions[0].seconds / 60}, seed) as game:
        seats = dict(zip(names, game.session.seats.filter(kind=Seat.Kind.HUMAN), strict=True))
        speakers = {seat.id: name for name, seat in seats.items()}
        for number, discussion in enumerate(discussions, 1):
            for name in [name for name in seats if name not in discussion.people]:
                controls.remove_player(None, seats.pop(name))
            script = [
                (sent.seconds, seats[name].id, int(sent.keys)) for name in seats for sent in discussion.people[name]
            ]
            _talk(game, number, sorted(script), model)
            said = game.session.turns.messages().filter(round=number).order_by("message")
            yield [(turn.seconds or 0, speakers.get(turn.seat_id, AGENT), len(turn.text)) for turn in said]


def _talk(game: Stepped, number: int, script: list[tuple[float, int, int]], model: Model) -> None:
    turns = game.session.turns.filter(round=number, seat__kind=Seat.Kind.AGENT)
    own, replies = turns.get(repeat=0), dict[int, datetime]()
    while game.clock.now < (end := timing.time_at(own, timing.length(game.session, own))):
        engine.advance(game.session.id)
        ask = turns.filter(repeat__gt=0, settled_at=None).first()
        due = (ask and ask.held_until) or end
        if ask and ask.status == Turn.Status.OPEN:
            due = replies.setdefault(ask.id, game.clock.now + timedelta(seconds=model.seconds()))
        written = timing.time_at(own, script[0][0]) if script else end
        game.clock.now = min(due, written, end)
        if script and game.clock.now == written:
            _, seat_id, characters = script.pop(0)
            messages.send(seat_id, number, own.step, "x" * characters, f"{number}-{len(script)}", 0)
        elif ask and ask.status == Turn.Status.OPEN and game.clock.now == due:
            engine.record(ask, Move(model.reply(ask.asked_length)))
    engine.advance(game.session.id)


def _summary(name: str, values: np.ndarray) -> dict[str, float]:
    known = values if len(values) else np.array([np.nan])
    found = {
        "mean": known.mean(),
        "median": np.median(known),
        "min": known.min(),
        "max": known.max(),
        "sd": known.std(),
    }
    return {f"{name}_{key}": float(value) for key, value in found.items()}


def features(lines: Sequence[Line], seconds: float) -> Iterator[Case]:
    """Yield a case for each speaker. Times are cut to whole seconds, as the file's are."""
    times, speakers, lengths = (np.array(column) for column in zip(*lines, strict=True))
    times = np.floor(times)
    for speaker in map(str, np.unique(speakers)):
        is_own = speakers == speaker
        own, others, sizes = times[is_own], np.r_[0, times[~is_own], seconds], lengths[is_own]
        before, gaps = np.cumsum(~is_own)[is_own], np.diff(np.r_[0, own])
        yield {
            "speaker": speaker,
            "count": len(own),
            "per_minute": 60 * len(own) / seconds,
            "share": is_own.mean() * len(set(speakers)),
            "group_per_minute": 60 * len(times) / seconds,
            "first": own[0],
            "first_rank": np.argmax(is_own) / len(times),
            "last": seconds - own[-1],
            "centre": own.mean() / seconds,
            "in_a_row": (is_own[1:] & is_own[:-1]).sum() / len(own),
            "bursts": (gaps[1:] <= 5).sum() / len(own),
            **_summary("gap", gaps[1:]),
            **_summary("after_other", own - others[before]),
            **_summary("before_other", others[before + 1] - own),
            **_summary("length", sizes),
            **_summary("length_per_second", sizes / np.maximum(gaps, 1)),
            "length_first": sizes[0],
            "length_over_group": np.log(sizes).mean() - np.log(lengths).mean(),
            "length_share": sizes.sum() / lengths.sum() * len(set(speakers)),
        }


def cases_of(discussions: Sequence[Discussion], name: str, seed: int, rows: pd.DataFrame) -> Iterator[Case]:
    """Play every game once."""
    for index, game in enumerate(sorted({each.game for each in discussions})):
        own, fitted = (
            [each for each in discussions if each.game == game],
            fit([d for d in discussions if d.game != game]),
        )
        at_once = mock.patch.object(GAMES["discussion"], "speaks_at_once", lambda *_: name == "control")
        with mock.patch.object(pace, "FITTED", fitted), at_once:
            played = list(play(own, Model(name, Random(f"{seed} {game}"), rows), seed * 1000 + index))
        for discussion, lines in zip(own, played, strict=True):
            for case in features(lines, discussion.seconds):
                labels = {"game": game, "seed": seed, "discussion": discussion.number}
                yield case | labels | {"is_agent": case["speaker"] == AGENT}


def _over_games(cases: pd.DataFrame) -> pd.DataFrame:
    """Average each speaker over a game. The agent is never voted out, so it counts for as long as a drawn person."""
    random, kept = Random(0), []
    for _, game in cases.groupby(["game", "seed"]):
        last = random.choice(game[~game["is_agent"]].groupby("speaker")["discussion"].max().tolist())
        kept.append(game[~game["is_agent"] | (game["discussion"] <= last)])
    return pd.concat(kept).assign(discussion=0).groupby(LABELS, as_index=False).mean()


def judge(cases: pd.DataFrame) -> dict[str, object]:
    """Return each classifier's balanced accuracy, and the best one's with a 95% interval from resampling the games.

    In each discussion the people together weigh as much as the agent, or its size would be a clue to who is one.
    """
    place = ["game", "seed", "discussion"]
    cases = cases[cases.groupby(place)["is_agent"].transform("nunique") == 2]
    weights = 1 / cases.groupby([*place, "is_agent"])["speaker"].transform("size").to_numpy()
    known, truth, games = cases.drop(columns=LABELS), cases["is_agent"].to_numpy(), cases["game"].to_numpy()
    right = {name: np.zeros(len(cases)) for name in ("linear", "forest", "boosted")}
    for train, test in LeaveOneGroupOut().split(known, groups=games):
        ranks = QuantileTransformer(n_quantiles=min(50, len(train))).fit(known.iloc[train]).transform(known)
        ranks = np.c_[np.nan_to_num(ranks, nan=0.5), np.isnan(ranks).any(axis=1)]
        classifiers = {
            "linear": LogisticRegression(max_iter=1000),
            "forest": ExtraTreesClassifier(100, min_samples_leaf=max(len(train) // 50, 1), random_state=0),
            "boosted": HistGradientBoostingClassifier(
                max_iter=60, max_depth=3, min_samples_leaf=max(len(train) // 30, 1)
            ),
        }
        for name, classifier in classifiers.items():
            shown = np.c_[ranks, (ranks - 0.5) ** 2] if name == "linear" else ranks
            classifier.fit(shown[train], truth[train], sample_weight=weights[train])
            right[name][test] = classifier.predict(shown[test]) == truth[test]
    accuracies = {name: round(float(np.average(each, weights=weights)), 3) for name, each in right.items()}
    best = max(accuracies, key=lambda name: accuracies[name])
    sums = pd.DataFrame({"right": right[best] * weights, "all": weights}).groupby(games).sum().to_numpy()
    draws = sums[np.random.default_rng(0).integers(len(sums), size=(2000, len(sums)))].sum(axis=1)
    interval = np.quantile(draws[:, 0] / draws[:, 1], [0.025, 0.975]).round(3).tolist()
    return {"balanced_accuracy": accuracies[best], "interval": interval, "agents": int(truth.sum()), **accuracies}


def figures(cases: pd.DataFrame) -> dict[str, object]:
    counts = cases.groupby("is_agent")[["per_minute", "first", "gap_median", "length_median"]].median().round(1)
    return {
        "by_discussion": judge(cases),
        "by_game": judge(_over_games(cases)),
        "without_lengths": judge(cases.drop(columns=[name for name in cases if name.startswith("length")])),
        "medians": {"agents" if is_agent else "people": row.to_dict() for is_agent, row in counts.iterrows()},
        "agent_spoke": round(float(cases.groupby(["game", "seed", "discussion"])["is_agent"].any().mean()), 3),
    }


def run(data: str = "messages.csv", seeds: int = 10, models: Sequence[str] = MODELS) -> dict[str, object]:
    rows, result = pd.read_csv(data).drop_duplicates(), {}
    with empty_home():
        for name in models:
            played = (cases_of(read_discussions(Path(data), seed), name, seed, rows) for seed in range(seeds))
            result[name] = figures(pd.DataFrame([case for cases in played for case in cases]))
    return dict(result)
