"""Whether a classifier can tell agents from people by all that a browser receives, except the texts.

A case is one round of one person, and asks whether most of those whom they were shown are agents. Sessions of both
pacings have 1 to 6 people in 6 seats. Each study's people have their own median time, from 5 to 40 s, and miss 2% of
their turns. A quick endpoint replies in about 2 s, and a slow one in about 8 s. A failing one fails 5% of its turns and
the whole of one round; a hanging one leaves those turns unanswered until the deadline. The game `trust` is the one with
steps that `new_game --steps` writes. Each session is judged by a classifier that was fitted to others.
The control plays with nothing held back, and shows how much the classifier finds there.
"""

import runpy
from collections.abc import Iterator, Sequence
from itertools import cycle, islice, product
from math import exp, log
from random import Random
from unittest import mock

import pandas as pd
from pydantic import JsonValue
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import StratifiedGroupKFold, cross_val_predict

from benchmarks.flow import typing_seconds
from benchmarks.site import empty_home
from benchmarks.stepped import Stepped, stepped
from commonground.new_game import SCAFFOLD
from portal.participant.play.state import State
from sessions.engine import holds
from sessions.engine.views import views_of
from sessions.game import Move, game_of
from sessions.models import Seat, Turn

SEATS, ROUNDS, MISSED, FAILED = 6, 5, 0.02, 0.05
GAMES, ENDPOINTS = ("description", "naming", "opinion"), ("quick", "slow", "failing")
SETTINGS: dict[str, dict[str, JsonValue]] = {"opinion": {"max_neighbours": 3}}
PEOPLE = (1, 6, 1, 2, 1, 3, 4)
REPLY_SECONDS = {"quick": 2, "slow": 8, "failing": 2, "hanging": 2}
TEXTS = ("A fox.", "A tall dancer.", "Two boats.")
STRATA = ["game", "pacing", "endpoint"]
TIMES = ["before", "own", "wait", "whole", "since_start"]

Case = dict[str, object]


def cases_of(seed: int, name: str, pacing: str, endpoint: str, people: int, stand_in: bool = True) -> Iterator[Case]:
    random = Random(seed)
    median, outage = exp(random.uniform(log(5), log(40))), random.randint(1, ROUNDS)

    def behave(turn: Turn) -> tuple[float, Move | None]:
        move = Move(random.choice(TEXTS), random.randint(-1, 1))
        if turn.step:
            move = game_of(turn.session).scripted(turn.session.settings, views_of(turn.session, [turn])[0], random)
        if turn.seat.kind == Seat.Kind.HUMAN:
            return typing_seconds(seed, turn, median), None if random.random() < MISSED else move
        fails = endpoint in ("failing", "hanging") and (turn.round == outage or random.random() < FAILED)
        if fails and endpoint == "hanging":
            return 10**6, None
        return REPLY_SECONDS[endpoint] * random.lognormvariate(0, 0.4), None if fails else move

    values: dict[str, JsonValue] = {"seats": SEATS, "agents": SEATS - people, "rounds": ROUNDS, "pacing": pacing}
    values |= {} if name == "trust" else {"stand_in": stand_in}
    with stepped("my_game" if name == "trust" else name, SETTINGS.get(name, {}) | values, seed) as game:
        game.play(behave, game.watch().push)
        for case in _cases(game):
            yield case | {"session": seed, "game": name, "pacing": pacing, "endpoint": endpoint}


def _cases(game: Stepped) -> Iterator[Case]:
    seats, hears = game.session.seats.in_bulk(), game_of(game.session).hears
    for turn in game.session.turns.filter(seat__in=game.received, status=Turn.Status.ANSWERED):
        states, heard = game.received[turn.seat_id], hears(turn, seats)
        if turn.group:
            group = game.session.turns.filter(round=turn.round, group=turn.group).exclude(seat=turn.seat_id)
            heard = list(group.values_list("seat", flat=True))
        during = [state for state in states if state["round"] == turn.round and state["phase"] != "over"]
        if not (heard and turn.answered_at):
            continue
        news = states[states.index(during[-1]) + 1]
        opened, answered = during[0]["now"], turn.answered_at.timestamp()
        asked = next(state for state in during if state["phase"] == "answer")
        yield {
            "is_agent": sum(seats[other].kind == Seat.Kind.AGENT for other in heard) * 2 > len(heard),
            "seat": turn.seat_id,
            "before": asked["now"] - opened,
            "own": answered - asked["now"],
            "wait": news["now"] - answered,
            "whole": news["now"] - opened,
            "since_start": opened - states[0]["now"],
            "limit": asked["deadline"] - asked["now"],
            "pushes": len(during),
            **dict(_numbers("state", _untimed(news))),
        }


def _untimed(state: State) -> State:
    return {key: value for key, value in state.items() if key != "now"} | {
        "deadline": state["deadline"] and state["deadline"] - state["now"]
    }


def _numbers(path: str, value: object) -> Iterator[tuple[str, float]]:
    """Every field as a number. Of a text, only whether there is one."""
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _numbers(f"{path}.{key}", each)
    elif isinstance(value, list):
        yield path, len(value)
        for index, each in enumerate(reversed(value)):
            yield from _numbers(f"{path}.{index}", each)
    else:
        yield path, float(value) if isinstance(value, int | float) else float(bool(value))


def _judged(cases: pd.DataFrame) -> pd.DataFrame:
    """The classifier also gets the game, the pacing, and what the person saw over the whole session."""
    # Times in seconds would mostly say which session it is, and the classifier would learn the sessions by heart.
    times = cases[TIMES].div(cases.groupby("seat")["own"].transform("median"), axis=0)
    times["at_once"], times["at_deadline"] = cases["wait"] < 0.01, cases["whole"] > cases["limit"] - 0.01
    by_seat = times.astype(float).groupby(cases["seat"])
    overall = [by_seat.transform(how).add_suffix(f"_{how}") for how in ("mean", "std", "min", "max")]
    fields = cases.drop(columns=["is_agent", "seat", "session", "endpoint", *TIMES])
    known = pd.get_dummies(pd.concat([fields, times, *overall], axis=1))
    trees = HistGradientBoostingClassifier(
        learning_rate=0.05, max_iter=80, max_depth=3, min_samples_leaf=60, class_weight="balanced", early_stopping=False
    )
    guesses = cross_val_predict(trees, known, cases["is_agent"], groups=cases["session"], cv=StratifiedGroupKFold(5))
    return cases.assign(guess=guesses)


def accuracy(cases: pd.DataFrame) -> float:
    return round(float(balanced_accuracy_score(cases["is_agent"], cases["guess"])), 3)


def interval(cases: pd.DataFrame, seed: int) -> list[float]:
    """95%, from resampling whole sessions, whose cases are far from independent."""
    counts = pd.crosstab(cases["session"], [cases["is_agent"], cases["guess"] == cases["is_agent"]])
    draws = pd.DataFrame([counts.sample(frac=1, replace=True, random_state=seed + n).sum() for n in range(1000)])
    right = sum(draws.get((kind, True), 0) / draws[kind].sum(axis=1) for kind in (False, True)) / 2
    return [round(float(each), 3) for each in pd.Series(right).quantile([0.025, 0.975])]


def measure(
    sessions: int, seed: int, games: Sequence[str], endpoints: Sequence[str], stand_in: bool
) -> dict[str, object]:
    kinds = zip(cycle(product(games, ("lockstep", "flow"), endpoints)), cycle(PEOPLE))
    played = (
        cases_of(seed * 10**6 + n, *kind, people, stand_in) for n, (kind, people) in enumerate(islice(kinds, sessions))
    )
    return {"sessions": sessions} | figures(pd.DataFrame([case for session in played for case in session]), seed)


def figures(played: pd.DataFrame, seed: int) -> dict[str, object]:
    """A classifier that is fitted to one kind of endpoint alone finds more of what that kind gives away."""
    cases, alone = _judged(played), {endpoint: _judged(part) for endpoint, part in played.groupby("endpoint")}
    return {
        "cases": len(cases),
        "balanced_accuracy": accuracy(cases),
        "interval": interval(cases, seed),
        "by": {f"{by} {level}": accuracy(part) for by in STRATA for level, part in cases.groupby(by)},
        "alone": {endpoint: [accuracy(part), interval(part, seed)] for endpoint, part in alone.items()},
    }


def run(
    sessions: int = 504,
    control_sessions: int = 126,
    seed: int = 1,
    games: Sequence[str] = GAMES,
    endpoints: Sequence[str] = ENDPOINTS,
    stand_in: bool = True,
) -> dict[str, object]:
    if "trust" in games:
        runpy.run_path(str(SCAFFOLD / "trust" / "commonground_my_game" / "game.py"))
    with empty_home():
        result = measure(sessions, seed, games, endpoints, stand_in)
        with mock.patch.object(holds, "applies", return_value=False):
            return result | {
                "control": measure(control_sessions, seed, games, endpoints, False) if control_sessions else None
            }
