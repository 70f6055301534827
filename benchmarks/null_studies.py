"""Studies in which nothing differs, made of drawn numbers: with few sessions, unequal groups, ceilings and shared runs.

Each goes through the product's own code for what crosses sessions, and says which of its claims were false.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import special

from analysis.design import AnalysisPlan, DesignCondition, StudyDesign
from analysis.game import Analysed
from analysis.inference.factors import all_factors
from analysis.inference.findings import findings
from analysis.measures.vectors import Floats
from analysis.measures.willingness import SCALED
from analysis.options import Options
from analysis.questions import AskedQuestion
from analysis.reading.answer_file import Answer, Answers
from analysis.summaries import conditions
from analysis.summaries.answers import AnswerMeasures
from analysis.summaries.undefined import Tree
from benchmarks.evidence import claims, is_false
from benchmarks.null_codes import REAL, SCORES, SHARES, codes
from benchmarks.null_parts import parts
from games.description.analysis.summaries.questionnaire import ratings_table, willingness_summary
from games.naming.analysis import sweep as naming
from games.opinion.analysis.sweep import net_shift

Partial = Any
"""A session's result with only the keys that the tests under study read."""
OPTIONS = Options(permutations=1000)
OUTCOME = "opinion.shift"
# The correlation between the sessions of one run.
SHARED = 0.8
SIMULATED = {"total": 1, "agent": 1, "human": 0, "scripted": 0, "people": 0, "dropped_out": 0}

Verdicts = Iterator[tuple[str, str, bool]]
"""The kind and the name of each claim that a study could make, and whether it made it falsely."""


class Shape(NamedTuple):
    """How a standard normal draw becomes a value, and those values' true mean."""

    values: Callable[[Floats], Floats]
    mean: float
    first_spread: float = 1


def _ceiling(share: float) -> Shape:
    """That share of the values is 1, and the rest lie evenly between 0 and 1."""
    return Shape(lambda z: np.minimum(1, special.ndtr(z) / (1 - share)), (1 + share) / 2)


SHAPES = {
    "normal": Shape(lambda z: z, 0),
    "unequal spreads": Shape(lambda z: z, 0, first_spread=2),
    "40% at a ceiling": _ceiling(0.4),
    "70% at a ceiling": _ceiling(0.7),
    "90% at a ceiling": _ceiling(0.9),
    "0 or 1": Shape(lambda z: (z > 0).astype(float), 0.5),
    "skewed": Shape(lambda z: -special.log_ndtr(z), 1),
}


class Layout(NamedTuple):
    """The sessions of each condition. With `copies`, runs share their draws and each is there so many times."""

    sizes: Sequence[int]
    is_grid: bool = False
    copies: int = 0

    def design(self) -> StudyDesign:
        """A grid is 2 x 3. The plan sets the first condition against the rest, and against the last."""
        count = len(self.sizes)
        grid = [{"told": told, "share": share} for told, share in product(("no", "yes"), (0, 1, 3))]
        settings = grid if self.is_grid else [{"group": f"c{place}"} for place in range(count)]
        contrasts = {"rest": [1] + [1 / (1 - count)] * (count - 1), "last": [1] + [0] * (count - 2) + [-1]}
        return StudyDesign(
            name="Null",
            conditions=[
                DesignCondition(name=f"c{at}", game="opinion", settings=own) for at, own in enumerate(settings)
            ],
            plan=AnalysisPlan(outcomes=[OUTCOME], contrasts=contrasts),
        )


LAYOUTS = {
    "2 x 2 sessions": Layout([2, 2]),
    "2 against 10 sessions": Layout([2, 10]),
    "10 against 30 sessions": Layout([10, 30]),
    "4 x 3 sessions": Layout([3] * 4),
    "4 x 6 sessions": Layout([6] * 4),
    "7 x 4 sessions": Layout([4] * 7),
    "a grid of 2 to 6 sessions": Layout([2, 6, 6, 4, 6, 3], is_grid=True),
    "5 x 6 runs": Layout([6] * 5, copies=1),
    "a grid of 3 runs, each twice": Layout([3] * 6, is_grid=True, copies=2),
}


def _sessions(draw: Generator, layout: Layout, shape: Shape) -> Iterator[Partial]:
    """Each has an outcome, a curve of two rounds with an event between them, and a mean for each of five labels."""
    of_run, shared = draw.normal(size=(max(layout.sizes), 8)), SHARED if layout.copies else 0
    for (place, size), copy in product(enumerate(layout.sizes), range(max(1, layout.copies))):
        z = shared**0.5 * of_run[:size] + (1 - shared) ** 0.5 * draw.normal(size=(size, 8))
        for run, values in enumerate(shape.values(z * (1 if place else shape.first_spread)).tolist()):
            yield {
                **{"name": f"c{place} {run} {copy}", "condition": f"c{place}", "game": "opinion", "seats": SIMULATED},
                **({"run": str(run)} if layout.copies else {}),
                **{"rounds": [1, 2], "phase_starts": [{"round": 1}, {"round": 2}]},
                "opinion": {"shift": values[0], "mean_by_round": values[1:3], "statement": "", "committed": 0},
                "splits": {
                    "told": [{"level": str(at), "means": {"step": value}} for at, value in enumerate(values[3:])],
                    "model": [{"level": str(run % 2), "means": {}}],
                    "persona": [{"level": str(place == 0), "means": {}}],
                },
            }


def means(layout: Layout, shape: Shape, draw: Generator) -> Verdicts:
    """All that compares or averages one value for each session."""
    sessions, design = list(_sessions(draw, layout, shape)), layout.design()
    groups = conditions.by_condition(sessions)
    first, *_, last = groups
    analysed = Analysed(sessions, groups, [], None, OPTIONS, all_factors(groups, design, {}), last)
    result = {
        "findings": findings(analysed, design, []),
        "comparisons": conditions.comparisons(groups, [(first, last)], OPTIONS),
        "conditions": {
            name: {"measures": {OUTCOME: conditions.over_sessions(groups[name], OUTCOME)}} for name in (first, last)
        },
        "opinion": {"cells": [{"net_shift": net_shift(groups[first], groups[last])}]},
    }
    for claim in claims(result):
        name = f"{claim.test['outcome']}, {claim.test['name']}" if "name" in claim.test else claim.path
        yield claim.kind, name, is_false(claim, shape.mean if claim.kind == "mean over sessions" else 0)


def shares(layout: Layout, lowest: float | None, draw: Generator) -> Verdicts:
    """The naming game's shares. Q has an equal chance, or else one that is drawn evenly from `lowest` to 1."""
    chance = 0.5 if lowest is None else draw.uniform(lowest, 1)
    sessions: list[Partial] = []
    for run in range(layout.sizes[0]):
        first, won = int(draw.binomial(12, chance)), bool(draw.random() < chance)
        turns = [{"name": "Q", "count": first}, {"name": "M", "count": 12 - first}]
        played = {"before_commitment": {"winner": "MQ"[won], "first_turns": turns}, "flipped": won, "pool": ["Q", "M"]}
        played |= {"committed": 2, "seats": 12, "players": "Agents", "blocks": {"names": []}}
        session = {"condition": "c", "game": "naming", "run": str(run), "seats": SIMULATED, "naming": played}
        sessions += [session | {"name": f"{run} {copy}"} for copy in range(layout.copies)]
    result: Tree = naming.sweep_summary(sessions, {})
    names = result["naming"]["bias"]["c"]["names"]
    names[:] = [each for each in names if each["name"] == "Q"]
    for claim in claims(result):
        if (claim.kind == "equal chances") == (lowest is None):
            yield claim.kind, claim.path, is_false(claim, chance)


def ratings(layout: Layout, shape: Shape, within: float, clustered: float, draw: Generator) -> Verdicts:
    """The willingness regression, on 12 ratings a session, or 6 to 24 if the predictors are `clustered` too.

    Willingness has the correlation `within` a session, and each predictor has the correlation `clustered`.
    """
    correlations, sessions = np.array([within, *[clustered] * 4]), list[Partial]()
    for place, size in enumerate(layout.sizes):
        for number in range(size):
            own = draw.normal(size=(draw.integers(6, 25) if clustered else 12, 5))
            z = correlations**0.5 * draw.normal(size=5) + (1 - correlations) ** 0.5 * own
            rows = [
                {"player": str(at % 4), "willingness": value, "judged": "ai" if judged > 0 else "human"}
                | dict(zip(SCALED, scaled, strict=True))
                for at, (value, (_, judged, *scaled)) in enumerate(zip(shape.values(z[:, 0]), z, strict=True))
            ]
            sessions.append({"name": f"{place} {number}", "condition": f"c{place}", "ratings": rows})
    for claim in claims({"willingness": willingness_summary(ratings_table(sessions))}):
        if claim.path.endswith("/intercept"):
            claim = claim._replace(test={end: claim.test[end] for end in ("low", "high")})
        yield claim.kind, claim.path, is_false(claim, shape.mean)


class Raters(NamedTuple):
    """How a normal draw becomes an answer. Afterwards, the share `pull` of its variance is the group's."""

    answer: Callable[[Floats], Floats]
    pull: float = 0.2
    skipped: float = 0


RATERS = {
    "seven points": Raters(lambda z: np.clip(np.round(4 + 1.5 * z), 1, 7)),
    "groups converge": Raters(lambda z: np.clip(np.round(4 + 1.5 * z), 1, 7), pull=0.8),
    "70% at a ceiling": Raters(lambda z: np.clip(np.round(8 + 3 * z), 1, 7)),
    "yes or no, 30% skipped": Raters(lambda z: (z > 0).astype(float), skipped=0.3),
}
ASKED = [
    AskedQuestion(key="rating", text="", occasion=when, options={str(code): code for code in range(8)})
    for when in ("before", "after")
]


def answers(sizes: Sequence[int], raters: Raters, draw: Generator) -> Verdicts:
    """Groups of 2 to 6 answer before and after. Members are alike and move together, but not on average."""
    given, members = [], {}
    for place, size in enumerate(sizes):
        for number in range(size):
            name, seats = f"c{place} {number}", int(draw.integers(2, 7))
            members[name] = dict.fromkeys(map(str, range(seats)), "human")
            (start, move), (own, noise) = draw.normal(size=2), draw.normal(size=(2, seats))
            before = 0.2**0.5 * start + 0.8**0.5 * own
            after = raters.pull**0.5 * (0.6 * start + 0.8 * move) + (1 - raters.pull) ** 0.5 * (0.8 * own + 0.6 * noise)
            given += [
                Answer(name, str(seat), "rating", when, 0, value, f"{value:.0f}")
                for when, z in (("before", before), ("after", after))
                for seat, value in enumerate(raters.answer(z).tolist())
                if draw.random() >= raters.skipped
            ]
    top = int(raters.answer(np.array([9.0]))[0])
    outcomes = [
        "changes.gain.mean",
        f"changes.gain.shares.{top}",
        "answers.rating.after.mean",
        "answers.rating.after.spread",
    ]
    plan = AnalysisPlan(outcomes=outcomes, changes={"gain": ["rating", "rating"]})
    cells = [DesignCondition(name=f"c{place}", game="opinion") for place in range(len(sizes))]
    design, asked = StudyDesign(name="Null", conditions=cells, plan=plan), AnswerMeasures(Answers(ASKED, given), plan)
    bare: Partial = {"game": "opinion", "seats": SIMULATED, "phase_starts": [], "splits": {}}
    sessions = [asked.measured(bare | {"name": name, "condition": name.split()[0]}, members[name]) for name in members]
    analysed = Analysed(sessions, conditions.by_condition(sessions), [], None, OPTIONS)
    for claim in claims({"findings": findings(analysed, design, [])}):
        yield claim.kind, f"{claim.test['outcome']}, {claim.test['name']}", is_false(claim)


Study = Callable[[Generator], Verdicts]
FAMILIES: dict[str, dict[tuple[str, str], Study]] = {
    "means": {
        (layout, shape): partial(means, LAYOUTS[layout], SHAPES[shape]) for layout in LAYOUTS for shape in SHAPES
    },
    "shares": {
        (f"{runs} runs{', each twice' * (copies - 1)}", chances): partial(shares, Layout([runs], copies=copies), lowest)
        for runs, copies in ((2, 1), (6, 1), (6, 2), (20, 1))
        for chances, lowest in (("equal chances", None), ("any share", 0), ("a share over 70%", 0.7))
    },
    "answers": {
        (layout, name): partial(answers, sizes, raters)
        for layout, sizes in (("3 sessions", [3]), ("12 sessions", [12]), ("3 against 8 sessions", [3, 8]))
        for name, raters in RATERS.items()
    },
    "parts": {
        (layout, name): partial(parts, sizes, shares_runs, SHAPES[name])
        for layout, sizes, shares_runs in (
            ("6 sessions", [6], False),
            ("2 x 4 sessions", [4, 4], False),
            ("4 against 12 sessions", [4, 12], False),
            ("3 x 6 runs", [6] * 3, True),
        )
        for name in ("normal", "unequal spreads", "70% at a ceiling", "skewed")
    },
    "codes": {
        (layout, name): partial(codes, groups, sizes, wrong[: len(sizes)])
        for layout, sizes in (("2 x 10 sessions", [10, 10]), ("3 x 4 sessions", [4] * 3), ("4 against 12", [4, 12]))
        for name, groups, wrong in (
            ("shares, equal errors", SHARES, [0.1] * 3),
            ("shares, unequal errors", SHARES, [0.03, 0.15, 0.15]),
            ("scores, equal errors", SCORES, [0.3] * 3),
            ("scores, unequal errors", SCORES, [0.1, 0.5, 0.5]),
        )
    },
    "deliberation": {
        ("2 x 10 sessions", name): partial(codes, REAL, [10, 10], wrong)
        for name, wrong in (("unequal errors", [0.03, 0.15]), ("equal errors", [0.09] * 2), ("no model", [None] * 2))
    },
    "ratings": {
        (layout, name): partial(ratings, Layout(sizes), SHAPES[shape], within, clustered)
        for layout, sizes in (("5 x 2 sessions", [2] * 5), ("2 x 2 sessions", [2, 2]), ("3 against 9 sessions", [3, 9]))
        for name, shape, within, clustered in (
            ("correlation 0.1", "normal", 0.1, 0),
            ("correlation 0.3, predictors too", "normal", 0.3, 0.3),
            ("70% at a ceiling", "70% at a ceiling", 0.1, 0),
        )
    },
}
"""By family, a way to draw a study for each layout and shape."""
