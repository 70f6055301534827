"""One value for each session, gathered into the cells of a design and tested."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from statistics import fmean
from typing import NamedTuple

from numpy.typing import ArrayLike

from analysis.installed import analysis_of
from analysis.measures.contrasts import contrast, joint_test
from analysis.measures.results import Test
from analysis.measures.statistics import ALPHA, holm
from analysis.results import SessionResult, dig, games_of
from analysis.summaries.undefined import Undefined, explain

TOO_FEW = "The session is the unit of inference: a test needs two or more sessions with this measure in each group."
ONE_RUN = "Sessions of one run share their draws and count as one: a test needs two or more runs in each group."
NO_SPREAD = "The measure does not vary between the sessions of any group, and the effect is exactly 0."
PERMUTED = "The measure does not vary between the sessions of any group, so a permutation test gives only a p value."


class Value(NamedTuple):
    """A session's number, with its `run_of`. If `is_block`, that run starts from the same draws in every condition."""

    number: float
    run: str | None = None
    is_block: bool = False
    sessions: int = 1


Cell = Sequence[Value]


def value_of(session: SessionResult, number: object) -> Value | None:
    """None unless it is a number."""
    if not isinstance(number, int | float) or math.isnan(number):
        return None
    return Value(number, run_of(session), block_of(session) is not None)


def run_of(session: SessionResult) -> str | None:
    """What a result counts as one with: the run of a simulated session, or else the session of a group."""
    return _simulated_run(session) or (f"session {session['group_of']}" if "group_of" in session else None)


def _simulated_run(session: SessionResult) -> str | None:
    """People bring their own starting points, so their sessions are in no run."""
    if "run" not in session or (seats := session["seats"])["human"] > seats["scripted"]:
        return None
    return session["run"] if seats["agent"] + seats["scripted"] == seats["total"] or _shares_draws(session) else None


def _shares_draws(session: SessionResult) -> bool:
    return any(analysis_of(own["game"]).shares_draws for own in games_of(session).values())


def block_of(session: SessionResult) -> str | None:
    """The session's run, if the game's runs start from the same draws in every condition."""
    return run if (run := _simulated_run(session)) and _shares_draws(session) else None


def count_runs(sessions: Sequence[SessionResult]) -> int:
    """How many of the sessions are independent of each other."""
    return len({run_of(one) or place for place, one in enumerate(sessions)})


def cell_of(sessions: Sequence[SessionResult], outcome: str) -> list[Value]:
    return [value for one in sessions if (value := value_of(one, dig(one, outcome)))]


def per_run(cell: Cell) -> Cell:
    """Sessions of one run are not independent, so their mean is one value."""
    runs = defaultdict(list)
    for place, value in enumerate(cell):
        runs[value.run or place].append(value)
    if len(runs) == len(cell):
        return cell
    return [
        own[0]._replace(number=fmean(each.number for each in own), sessions=sum(each.sessions for each in own))
        for own in runs.values()
    ]


def numbers_of(cell: Cell) -> list[float]:
    """The cell's independent values."""
    return [value.number for value in per_run(cell)]


def _shared_runs(cells: Sequence[Cell]) -> list[str]:
    """The blocks that every cell holds, if they are two or more and hold at least half of the values."""
    if len(cells) < 2 or not all(value.is_block for cell in cells for value in cell):
        return []
    shared = set.intersection(*({value.run for value in cell} for cell in cells))
    runs = [value.run for value in cells[0] if value.run and value.run in shared]
    return runs if len(runs) > 1 and 2 * len(runs) * len(cells) >= sum(map(len, cells)) else []


def _tested(cells: Sequence[Cell], test: Callable[..., Test[float]]) -> Test[Undefined]:
    """A test of one value for each run, blocked by run where the cells allow it."""
    too_few = TOO_FEW if min(map(len, cells), default=0) < 2 else ONE_RUN
    cells = list(map(per_run, cells))
    if runs := _shared_runs(cells):
        by_run = [{value.run: value for value in cell} for cell in cells]
        cells = [[values[run] for run in runs] for values in by_run]
    blocks = [] if runs else [[value.run if value.is_block else None for value in cell] for cell in cells]
    made = test([[value.number for value in cell] for cell in cells], blocked=bool(runs), runs=blocks)
    made |= {"sessions": sum(value.sessions for cell in cells for value in cell), "blocked": bool(runs), "runs": runs}
    reason = too_few if min(map(len, cells), default=0) < 2 else NO_SPREAD if math.isnan(made["p"]) else PERMUTED
    method = made["method"] if isinstance(made["method"], str) else Undefined(reason)
    tested: Test[Undefined] = {**made, "method": method}
    return explain(tested, reason)


def weighed(
    cells: Sequence[Cell], weights: Sequence[float], alpha: float = ALPHA, pooled: tuple[float, float] | None = None
) -> Test[Undefined]:
    """`contrast` of the cells."""
    used = [cell for cell, weight in zip(cells, weights, strict=True) if weight]
    return _tested(
        used, partial(contrast, weights=[weight for weight in weights if weight], alpha=alpha, pooled=pooled)
    )


def jointly(cells: Sequence[Cell], hypothesis: ArrayLike) -> Test[Undefined]:
    """`joint_test` of the cells."""
    return _tested(cells, partial(joint_test, hypothesis=hypothesis))


def with_holm(tests: Sequence[Test[Undefined]], family: int) -> list[Test[Undefined]]:
    """The tests with `p_holm`, in a family of this size. Those of its members that have no p count as 1."""
    made = [p for test in tests if not isinstance(p := test["p"], Undefined)]
    adjusted = iter(holm([*made, *[1.0] * (family - len(made))]))
    return [test | {"p_holm": test["p"] if isinstance(test["p"], Undefined) else next(adjusted)} for test in tests]
