"""Studies of two counterbalanced games in which nothing differs: not the parts, the orders or the conditions."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

from numpy.random import Generator

from analysis.design import AnalysisPlan, DesignCondition, StudyDesign
from analysis.game import Analysed
from analysis.inference.findings import findings
from analysis.measures.statistics import ALPHA
from analysis.measures.vectors import Floats
from analysis.offered_outcomes import offered_outcomes
from analysis.options import Options
from analysis.part_contrasts import NamedOutcomes
from analysis.summaries.conditions import by_condition
from analysis.summaries.parts import orders

SIDES = ["parts.a.opinion.shift", "parts.b.opinion.shift"]
PLAN = AnalysisPlan(outcomes=["changes.gain.mean"], changes={"gain": SIDES})
AGENT = {"total": 1, "agent": 1, "human": 0, "scripted": 0, "people": 0, "dropped_out": 0}
# The correlation between a session's two games, and between the sessions of one run.
ALIKE = 0.5


class Shape(Protocol):
    @property
    def values(self) -> Callable[[Floats], Floats]: ...
    @property
    def first_spread(self) -> float: ...


def parts(sizes: Sequence[int], shares_runs: bool, shape: Shape, draw: Generator) -> Iterator[tuple[str, str, bool]]:
    """Yield the planned tests of a contrast between the parts and the tests of order, each with whether it fired."""
    games = dict.fromkeys("ab", "opinion")
    cells = [DesignCondition(name=f"c{place}", game="opinion", parts=games) for place in range(len(sizes))]
    design = StudyDesign(name="Null", conditions=cells, plan=PLAN)
    named, sessions = NamedOutcomes.of(PLAN, {}, offered_outcomes(design)), []
    of_run, shared = draw.normal(size=(max(sizes), 2)), ALIKE * shares_runs
    for place, size in enumerate(sizes):
        own = ALIKE**0.5 * draw.normal(size=(size, 1)) + (1 - ALIKE) ** 0.5 * draw.normal(size=(size, 2))
        z: Floats = shared**0.5 * of_run[:size] + (1 - shared) ** 0.5 * own
        for run, values in enumerate(shape.values(z * (1 if place else shape.first_spread)).tolist()):
            bare: Any = {"name": f"c{place} {run}", "condition": f"c{place}", "game": "opinion", "seats": AGENT}
            bare |= {"phase_starts": [], "splits": {}, **({"run": str(run)} if shares_runs else {})}
            played = {
                name: bare | {"title": name, "part_number": 1 + (at + run) % 2, "opinion": {"shift": values[at]}}
                for at, name in enumerate(games)
            }
            sessions.append(named.added_to(bare | {"game": "", "parts": played}))
    order = orders(sessions, design)
    sessions = [one | {"order": order[one["name"]]} for one in sessions]
    found = findings(Analysed(sessions, by_condition(sessions), [], None, Options()), design, [])
    of_order = [test for test in found["exploratory"] if "order" in test.get("factors", ())]
    for test in (*found["planned"], *of_order):
        fired = isinstance(p := test["p"], float) and p < ALPHA
        yield test.get("kind", "planned contrast"), f"{test['outcome']}, {test['name']}", fired
