"""A study's design as the analysis knows it: its conditions, their factors, and the tests that were planned."""

import json
from collections.abc import Mapping, Sequence
from itertools import combinations
from math import prod
from typing import Annotated, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, JsonValue, model_validator

from analysis.measures.vectors import Floats
from analysis.questions import AskedQuestion, is_difference
from analysis.results import Level
from language.errors import InputError

Positive = Annotated[float, Field(ge=1e-9, le=1e9)]
Weight = Annotated[float, Field(ge=-1e6, le=1e6)]
Pair = Annotated[list[str], Field(min_length=2, max_length=2)]
LONGEST_LEVEL = 80
MAX_TESTS, MAX_CHANGES = 500, 50
AGAINST_ZERO = "after against before"
NO_PLAN = (
    "The study has no analysis plan. Give it an [analysis] section with `outcomes`, `control` or `contrasts`, "
    "`effect` (the smallest difference worth finding) and `spread` (the standard deviation between sessions)."
)


class Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class ExclusionRules(Part):
    """Who and what is left out before anything is measured. A rule that is not set leaves out nothing."""

    player_missed_share: float | None = Field(default=None, ge=0, lt=1)
    session_missed_share: float | None = Field(default=None, ge=0, lt=1)
    session_min_rounds: int | None = Field(default=None, ge=1)
    session_min_people: int | None = Field(default=None, ge=1)

    def sentences(self) -> list[str]:
        said = {
            "player_missed_share": "A person who leaves more than {share} of their turns unanswered is left out.",
            "session_missed_share": "A session with more than {share} of its turns unanswered is left out.",
            "session_min_rounds": "A session that ends before round {number} is left out.",
            "session_min_people": "A session with people is left out if fewer than {number} answer in its last round.",
        }
        rules = self.model_dump(exclude_none=True)
        return [said[rule].format(share=f"{100 * value:g}%", number=value) for rule, value in rules.items()]


class AnalysisPlan(Part):
    """The `[analysis]` section. A contrast is a weight for each condition in order, or weights by condition's name."""

    outcomes: list[str] = Field(min_length=1, max_length=50)
    control: str | None = None
    effect: Positive | dict[str, Positive] | None = None
    spread: Positive | dict[str, Positive] | None = None
    power: float = Field(default=0.8, ge=0.5, le=0.999)
    alpha: float = Field(default=0.05, ge=1e-6, le=0.25)
    contrasts: dict[str, list[Weight] | dict[str, Weight]] = Field(default={}, max_length=1000)
    changes: dict[str, Pair] = Field(default={}, max_length=MAX_CHANGES)
    exclude: ExclusionRules = ExclusionRules()

    def effect_of(self, outcome: str) -> float | None:
        return self.effect.get(outcome) if isinstance(self.effect, dict) else self.effect

    def spread_of(self, outcome: str) -> float | None:
        return self.spread.get(outcome) if isinstance(self.spread, dict) else self.spread


class DesignCondition(Part):
    name: str
    game: str
    settings: dict[str, JsonValue] = {}
    prompts: list[str] = []  # the names of those settings that are prompts
    unused: list[str] = []  # the names of the settings that only a model would meet, if none plays


class PlayedSession(Part):
    """What a session froze. Sessions of one condition with the same `version` played the same design."""

    condition: DesignCondition  # with the condition's present name
    version: int
    models: list[str]
    is_present_design: bool
    is_live: bool
    is_rehearsal: bool
    is_finished: bool


class StudyDesign(Part):
    """`factors` holds each condition's level, in their order. If it is not given, the settings that differ give it.

    `played` holds the sessions by name, oldest first, for `analysis.played.as_played`. That fills `other_versions`
    with the designs that it reports apart from their conditions.
    """

    name: str
    conditions: list[DesignCondition]
    factors: dict[str, list[Level]] = {}
    frozen_hash: str | None = None
    first_hash: str | None = None  # of the design as it froze, before any amendment
    plan: AnalysisPlan | None = None
    questions: list[AskedQuestion] = []
    played: dict[str, PlayedSession] = {}
    other_versions: list[DesignCondition] = []

    @model_validator(mode="after")
    def _find_factors(self) -> Self:
        if "factors" not in self.model_fields_set:
            self.factors.update(factors_of([{"game": each.game} | each.settings for each in self.conditions]))
        return self

    @property
    def names(self) -> list[str]:
        return [each.name for each in self.conditions]

    def planned_tests(self) -> dict[str, list[float]]:
        """Weights over the conditions: the listed contrasts, or else the control's, or else those of the factors.

        Each is tested on each of the plan's outcomes, and all of those tests are one family.
        """
        plan, names = self.plan, self.names
        if plan is None:
            return {}
        if plan.contrasts:
            return {
                test: [weights.get(name, 0.0) for name in names] if isinstance(weights, dict) else list(weights)
                for test, weights in plan.contrasts.items()
            }
        control = names[0] if plan.control is None and len(names) == 2 else plan.control
        if control is None:
            return factor_tests(self.factors)
        return {
            f"{other} against {control}": [float((name == other) - (name == control)) for name in names]
            for other in names
            if other != control
        }

    def planned_family(self) -> list[tuple[str, str, list[float]]]:
        """The outcome, the name and the weights of every planned test. One condition tests a change against zero."""
        outcomes = self.plan.outcomes if self.plan else []
        if len(self.conditions) == 1:
            return [(outcome, AGAINST_ZERO, [1.0]) for outcome in outcomes if is_difference(outcome)]
        contrasts = self.planned_tests()
        return [(outcome, name, weights) for outcome in outcomes for name, weights in contrasts.items()]


def plan_of(design: StudyDesign) -> AnalysisPlan:
    """The plan, if it holds a test."""
    if design.plan is None:
        raise InputError(NO_PLAN)
    tests = len(design.planned_family())
    if not tests and len(design.conditions) < 2:
        raise InputError(
            "A planned test compares conditions, and the study has fewer than two. With one, plan a change between "
            "two questions, which is tested against zero."
        )
    if not tests:
        raise InputError("The conditions are not a full grid, so name the `control` or list `contrasts` in [analysis].")
    if tests > MAX_TESTS:
        raise InputError(f"The plan has {tests:,} tests; the limit is {MAX_TESTS}. List `contrasts` in [analysis].")
    return design.plan


def factors_of(settings: Sequence[Mapping[str, JsonValue]]) -> dict[str, list[Level]]:
    """The settings that differ, slowest first as in a grid. Of those that always change together, the first."""
    found: dict[tuple[int, ...], tuple[str, list[Level]]] = {}
    for key in dict.fromkeys(key for each in settings for key in each):
        values = [each.get(key) for each in settings]
        if all(key in each for each in settings) and len(distinct := _distinct(values)) > 1:
            places = tuple(distinct.index(value) for value in values)
            numbers: list[Level] = [v for v in values if isinstance(v, int | float) and not isinstance(v, bool)]
            levels = numbers if len(numbers) == len(values) else list(map(_label, values, places))
            found.setdefault(places, (key, levels))
    return dict(found[places] for places in sorted(found))


def _distinct(values: Sequence[JsonValue]) -> list[JsonValue]:
    return [value for place, value in enumerate(values) if values.index(value) == place]


def _label(value: JsonValue, place: int) -> Level:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return "none" if value in (None, "", []) else text if len(text) <= LONGEST_LEVEL else f"#{place + 1}"


def factor_tests(factors: Mapping[str, Sequence[Level]]) -> dict[str, list[float]]:
    """Main effects and two-way interactions, where each combination of levels is exactly one condition."""
    cells = list(zip(*factors.values(), strict=True))
    if not len(cells) == len(set(cells)) == prod(len(set(levels)) for levels in factors.values()):
        return {}
    mains = {name: _main_effects(name, levels) for name, levels in factors.items()}
    sizes = {name: len(set(levels)) for name, levels in factors.items()}
    tests = {test: weights * sizes[name] for name, own in mains.items() for test, weights in own.items()}
    for a, b in combinations(mains, 2):
        tests |= {
            f"{first} by {second}": x * y * sizes[a] * sizes[b]
            for first, x in mains[a].items()
            for second, y in mains[b].items()
        }
    return {test: ((weights / len(cells)).round(12) + 0.0).tolist() for test, weights in tests.items()}


def _main_effects(name: str, levels: Sequence[Level]) -> dict[str, Floats]:
    """Each condition's weight by its level, scaled so that the sum over the levels is a difference of means.

    A linear trend is the fitted change from the lowest level to the highest; a quadratic one is positive for a U.
    """
    numeric = not any(isinstance(level, str) for level in levels)
    distinct = sorted(set(levels)) if numeric else list(dict.fromkeys(levels))
    count = len(distinct)
    if count == 2:
        tests = {f"{name} ({distinct[1]} against {distinct[0]})": np.array([-1.0, 1.0])}
    elif numeric:
        x = np.array(distinct, dtype=float)
        x = (x - x.mean()) / np.ptp(x)
        bend = x**2 - np.polyval(np.polyfit(x, x**2, 1), x)
        tests = {f"{name} (linear trend)": x / (x @ x), f"{name} (quadratic trend)": bend / bend[bend > 0].sum()}
    else:
        rest = (np.eye(count) * count - 1) / (count - 1)
        tests = {f"{name} ({level} against the rest)": row for level, row in zip(distinct, rest, strict=True)}
    return {test: weights[[distinct.index(level) for level in levels]] for test, weights in tests.items()}
