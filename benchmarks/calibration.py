"""How often each test fires when nothing differs, and whether a planted effect is found at the predicted power.

docs/reference/calibration.md has the method.
"""

import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import product
from random import Random
from unittest.mock import patch

import numpy as np

from analysis import pipeline
from analysis.design import AnalysisPlan, DesignCondition, StudyDesign
from analysis.game import Analysed
from analysis.inference.factors import all_factors
from analysis.inference.findings import findings
from analysis.installed import analysis_of
from analysis.measures.power import pooled_spread, power_of, sessions_needed
from analysis.measures.statistics import ALPHA, present
from analysis.options import Options
from analysis.results import SessionResult, StudyFindings, dig
from analysis.summaries import conditions
from analysis.summaries.last_rounds import with_last_rounds
from analysis.summaries.undefined import Tree, Undefined
from benchmarks.alike_sessions import GAMES, USUAL, Room, Rule
from benchmarks.evidence import EVIDENCE
from benchmarks.null_codes import DELIBERATION
from benchmarks.null_studies import FAMILIES, Study
from language.embedder import Vectors, embed
from language.errors import InputError
from language.syntax import Parse, parse

LIMIT = 0.075
POWER_MARGIN = 0.1
# The studies that judge a test again, for each of the first.
AGAIN = 5
# Studies of drawn numbers are cheap, so there are this many for each study of a game.
DRAWN = 2
# No method can meet the limit here. The permutation test is of any difference, which unequal spreads are, and an
# interval of a mean cannot allow for a tail that a few sessions never showed.
EXEMPT = {("pair of conditions, permuted", "unequal spreads"), ("mean over sessions", "skewed")}
OPTIONS = Options(shuffles=200, clustering_trials=1, clustering_range=False)
CELLS = {f"{agents} agents, event {event}": (agents, event) for event, agents in product((False, True), (2, 6, 9))}
PRIMARY = {
    "description": "consensus.by_round_last_5",
    "opinion": "opinion.shift",
    "naming": "naming.final_success",
    "discussion": "discussion.inequality",
    "reference": "reference.accuracy_change",
}
PLANTED = {"description": Rule(0.25, 0.3), "opinion": Rule(0.1, 0.6), "naming": Rule(0.2, 0.4)}
PLANTED_TEST = "event (true against false)"
# DeliData's labels are not in this repository.
AVAILABLE = tuple(name for name in (*FAMILIES, *GAMES) if name != "deliberation" or DELIBERATION.is_file())

Run = list[SessionResult]
"""The results of one session of each condition."""
Key = tuple[str, str]
"""An outcome, and the name of a test of it."""


def run(
    games: tuple[str, ...] = AVAILABLE, studies: int = 200, sessions: int = 3, reuse: int = 10, seed: int = 0
) -> Tree:
    """`games` also names the families of `benchmarks.null_studies`, and `sessions` is per condition of a game.

    A game's first studies share no session; in the others, one serves `reuse` on average.
    """
    if unknown := set(games) - {*GAMES, *FAMILIES}:
        raise InputError(
            f"There is no rule to simulate {min(unknown)!r}. Choose from: {', '.join([*GAMES, *FAMILIES])}."
        )
    if min(studies, reuse, sessions - 1) < 1:
        raise InputError("Give at least 1 for --studies and --reuse, and 2 for --sessions.")
    began = time.process_time()
    with _models_run_once():
        results = {
            game: _calibrate(Simulation(game, sessions, reuse, seed), studies)
            if game in GAMES
            else _calibrate_family(FAMILIES[game], DRAWN * studies, seed)
            for game in games
        }
    return {
        "passed": all(result["passed"] for result in results.values()),
        **{"studies": studies, "sessions_per_condition": sessions, "reuse": reuse, "seed": seed},
        "cpu_seconds": round(time.process_time() - began),
        **results,
    }


@contextmanager
def _models_run_once() -> Iterator[None]:
    """The real embedder and parser, which see each distinct text once."""
    vectors: dict[str, Vectors] = {}
    parses: dict[str, Parse] = {}

    def embedded(texts: Sequence[str], model: str) -> Vectors:
        if new := [text for text in texts if text not in vectors]:
            vectors.update(zip(new, embed(new, model), strict=True))
        return np.array([vectors[text] for text in texts])

    def parsed(texts: Sequence[str]) -> list[Parse]:
        if new := [text for text in texts if text not in parses]:
            parses.update(zip(new, parse(new), strict=True))
        return [parses[text] for text in texts]

    with patch.multiple("analysis.summaries.session", embed=embedded, parse=parsed):
        yield


class Simulation:
    """Studies of one game on a grid of the number of agents by whether there is an event."""

    def __init__(self, game: str, sessions: int, reuse: int, seed: int) -> None:
        self.game, self.sessions, self.reuse, self.seed = analysis_of(game), sessions, reuse, seed
        self.against_chance = list(self.game.descriptive)
        self.plan = AnalysisPlan(outcomes=[PRIMARY[game]])
        cells = [
            DesignCondition(name=name, game=game, settings={"agents": agents, "event": event})
            for name, (agents, event) in CELLS.items()
        ]
        self.design = StudyDesign(name=game, conditions=cells, plan=self.plan)

    def _played(self, run: str, condition: str, rule: Rule = USUAL) -> SessionResult:
        name = f"{self.game.name}, {run}, {condition}, {tuple(rule)}"
        shared = run if self.game.shares_draws else ""
        turns = Room(self.game.name).session(name, condition, *CELLS[condition], rule, shared)
        return with_last_rounds(pipeline.analyse_session(turns, options=OPTIONS), self.plan.outcomes)

    def runs(self, batch: str, count: int) -> dict[str, Run]:
        names = [f"seed {self.seed}, {batch} {number}" for number in range(count)]
        return {name: [self._played(name, condition) for condition in CELLS] for name in names}

    def planted(self, name: str, run: Run) -> Run:
        """The run, with the conditions that have the event played anew under another rule."""
        rule = PLANTED[self.game.name]
        return [self._played(name, one["condition"], rule) if CELLS[one["condition"]][1] else one for one in run]

    def needs(self, studies: int, reuse: int) -> int:
        return max(self.sessions, studies * self.sessions // reuse)

    def dealt(self, runs: Sequence[Run], studies: int, size: int) -> Iterator[list[SessionResult]]:
        """Each study's sessions: runs of its own if there are enough, and else a random draw."""
        draw = Random(self.seed)
        for start in range(0, studies * size, size):
            own = runs[start : start + size] if len(runs) >= studies * size else draw.sample(runs, size)
            yield [one for run in own for one in run]

    def findings(self, sessions: Sequence[SessionResult]) -> StudyFindings[Undefined]:
        groups = conditions.by_condition(sessions)
        return findings(
            Analysed(sessions, groups, [], None, OPTIONS, all_factors(groups, self.design, {})), self.design, []
        )

    def p_values(self, sessions: Sequence[SessionResult]) -> Iterator[tuple[Key, object]]:
        found = self.findings(sessions)
        for test in found["exploratory"]:
            yield (test["outcome"], f"{test['kind']}: {test['name']}"), test["p"]
        for test in found["planned"]:
            yield (test["outcome"], f"planned: {test['name']}"), test["p"]
        made = [test["p_holm"] for test in found["planned"] if isinstance(test["p_holm"], float)]
        yield (self.plan.outcomes[0], "planned: any, after Holm"), min(made, default=None)
        # Pairs are compared with the share of agents as the condition, which doubles the sessions on each side.
        shares = [one | {"condition": f"{CELLS[one['condition']][0]} agents"} for one in sessions]
        groups = conditions.by_condition(shares)
        pairs = conditions.compared_pairs(groups)
        tests = conditions.comparisons(groups, pairs, OPTIONS)["tests"]
        for pair, form in product(tests if isinstance(tests, list) else (), ("welch", "permutation")):
            yield (pair["measure"], f"{form}: {pair['a']} against {pair['b']}"), dig(pair, f"p_{form}")
        for (name, own), path in product(groups.items(), self.against_chance):
            if isinstance(inside := dig(own[0], f"{path}_chance.inside"), bool):
                yield (f"{path}_chance", f"outside the range: one session of {name}"), float(inside)
        if self.game.name == "naming":
            across: Tree = dict(self.game.across(shares, Analysed(shares, groups, pairs, None, OPTIONS)))
            for name, bias in across["naming"]["bias"].items():
                yield ("naming.bias", f"equal chances: {name}"), bias["p"]

    @contextmanager
    def testing(self, paths: Collection[str]) -> Iterator[None]:
        """Test these measures alone, and in every way, even those that are only descriptive."""
        titles = {
            path: title for path, title in {**self.game.outcomes, **self.game.descriptive}.items() if path in paths
        }
        curves = {path: title for path, title in self.game.curves.items() if f"{path}@1" in paths}
        with patch.multiple(self.game, outcomes=titles, descriptive={}, curves=curves):
            yield

    def rates(self, runs: Sequence[Run], studies: int, paths: Collection[str]) -> dict[Key, Tree]:
        """For each test, the studies in which it could be made, and the share of those in which it fired."""
        fired = defaultdict(list)
        with self.testing(paths):
            for sessions in self.dealt(runs, studies, self.sessions):
                for key, p in self.p_values(sessions):
                    if isinstance(p, float):
                        fired[key].append(p < ALPHA)
        return {key: {"studies": len(own), "rate": float(np.mean(own))} for key, own in fired.items()}


def _false_claims(study: Study, studies: int, seed: Sequence[int]) -> dict[Key, float]:
    """For each kind and name of a claim, the share of the studies that made it falsely."""
    draw, counts = np.random.default_rng(seed), defaultdict[Key, int](int)
    for _ in range(studies):
        for kind, name, is_false in study(draw):
            counts[kind, name] += is_false
    return {key: count / studies for key, count in counts.items()}


def _calibrate_family(family: Mapping[tuple[str, str], Study], studies: int, seed: int) -> Tree:
    tests = []
    for (layout, shape), study in family.items():
        own_seed = [seed, *f"{layout}, {shape}".encode()]
        first = _false_claims(study, studies, own_seed)
        judged = {key for key in first if key[0] in EVIDENCE and (key[0], shape) not in EXEMPT}
        over = {key for key in judged if first[key] > LIMIT}
        again = _false_claims(study, AGAIN * studies, [*own_seed, 1]) if over else {}
        for key, rate in first.items():
            second = {"studies": AGAIN * studies, "rate": again.get(key, 0)} if key in over else None
            about = {"kind": key[0], "test": key[1], "layout": layout, "shape": shape, "judged": key in judged}
            passed = (again.get(key, 0) if key in over else rate) <= LIMIT
            tests.append(about | {"studies": studies, "rate": rate, "again": second, "passed": passed})
    failed = [
        ", ".join(str(test[key]) for key in ("layout", "shape", "kind", "test"))
        for test in tests
        if test["judged"] and not test["passed"]
    ]
    return {"passed": not failed, "failed": failed, "tests": tests}


def _calibrate(simulation: Simulation, studies: int) -> Tree:
    game = simulation.game
    runs = simulation.runs("first", simulation.needs(studies, 1))
    first = simulation.rates(
        list(runs.values()), studies, {*game.outcomes, *game.descriptive, *(f"{path}@1" for path in game.curves)}
    )
    over = {key for key, judged in first.items() if judged["rate"] > LIMIT}
    fresh = simulation.runs("again", simulation.needs(AGAIN * studies, simulation.reuse)) if over else {}
    again = simulation.rates(list(fresh.values()), AGAIN * studies, {path for path, _ in over}) if over else {}
    tests = []
    for key, judged in sorted(first.items()):
        second = again.get(key) if key in over else None
        # A measure of two agents has more spread than one of nine, which the permutation test of a pair can detect.
        is_descriptive = key[0].removesuffix("_chance") in game.descriptive or key[1].startswith("permutation:")
        about = {"outcome": key[0], "test": key[1], "descriptive": is_descriptive}
        tests.append(about | judged | {"again": second, "passed": (second or judged)["rate"] <= LIMIT})
    power = _power(simulation, runs, studies)
    failed = [f"{test['outcome']}, {test['test']}" for test in tests if not test["passed"] and not test["descriptive"]]
    return {"passed": not failed and power["passed"], "failed": failed, "power": power, "tests": tests}


def _power(simulation: Simulation, runs: dict[str, Run], studies: int) -> Tree:
    """The effect and the spread are taken from all the sessions, and the study is as large as `plan` advises."""
    kept = list(runs)[: simulation.needs(AGAIN * studies, simulation.reuse)]
    planted = [simulation.planted(name, runs[name]) for name in kept]
    outcome, planned = simulation.plan.outcomes[0], simulation.design.planned_tests()
    cells = [present(conditions.values_of(own, outcome)) for own in zip(*planted, strict=True)]
    effect = float(np.dot(planned[PLANTED_TEST], [cell.mean() for cell in cells]))
    spread = pooled_spread([cell.tolist() for cell in cells])[0]
    stated, blocked = (planned[PLANTED_TEST], effect, spread), simulation.game.shares_draws
    size = int(np.fmin(sessions_needed(*stated, len(planned), blocked=blocked), len(planted)))
    predicted = power_of(*stated, size, len(planned), blocked=blocked)
    with simulation.testing(()):
        p_values = [
            test["p_holm"]
            for sessions in simulation.dealt(planted, AGAIN * studies, size)
            for test in simulation.findings(sessions)["planned"]
            if test["name"] == PLANTED_TEST
        ]
    found = float(np.mean([isinstance(p, float) and p < ALPHA for p in p_values]))
    figures = {
        "effect": effect,
        "spread": spread,
        "sessions_per_condition": size,
        "predicted": predicted,
        "found": found,
    }
    return {"outcome": outcome, "studies": len(p_values), **figures, "passed": abs(found - predicted) <= POWER_MARGIN}
