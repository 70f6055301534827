"""A study's design as the analysis knows it: its conditions, their factors, and the tests that were planned."""

from collections.abc import Callable
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, model_validator

from analysis.coding.codebook import Code
from analysis.factor_weights import factor_tests, factors_of
from analysis.labels import setting_label
from analysis.measures.results import Level
from analysis.part_paths import CODES, split
from analysis.questions import FAMILIES, AskedQuestion, between_parts, is_difference
from language.errors import InputError

Positive = Annotated[float, Field(ge=1e-9, le=1e9)]
Weight = Annotated[float, Field(ge=-1e6, le=1e6)]
Pair = Annotated[list[str], Field(min_length=2, max_length=2)]
MAX_TESTS, MAX_CHANGES = 500, 50
AGAINST_ZERO = "after against before"
BETWEEN_PARTS = "between the parts"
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

    @property
    def part_contrasts(self) -> dict[str, list[str]]:
        """The changes from one part's outcome to another's. All others are between two questions."""
        return between_parts(self.changes)

    @property
    def answer_changes(self) -> dict[str, list[str]]:
        return {name: pair for name, pair in self.changes.items() if name not in self.part_contrasts}

    @property
    def answer_outcomes(self) -> list[str]:
        return [each for each in self.outcomes if each.startswith(FAMILIES) and not self.is_between_parts(each)]

    @property
    def code_outcomes(self) -> list[str]:
        return [each for each in self.outcomes if each.startswith(CODES)]

    @property
    def named_paths(self) -> list[str]:
        """The outcomes, and the sides of the contrasts between parts."""
        return [*self.outcomes, *(side for pair in self.part_contrasts.values() for side in pair)]

    def is_between_parts(self, outcome: str) -> bool:
        return any(outcome == f"changes.{name}.mean" for name in self.part_contrasts)

    def renamed(self, new_name: Callable[[str], str]) -> Self:
        """Return the plan with each game's outcome under its new name."""

        def new(outcome: str) -> str:
            return outcome if outcome.startswith(FAMILIES) else new_name(outcome)

        tables = {"effect": self.effect, "spread": self.spread}
        update = {key: {new(at): own[at] for at in own} for key, own in tables.items() if isinstance(own, dict)}
        return self.model_copy(update={**update, "outcomes": list(map(new, self.outcomes))})

    def effect_of(self, outcome: str) -> float | None:
        return self.effect.get(outcome) if isinstance(self.effect, dict) else self.effect

    def spread_of(self, outcome: str) -> float | None:
        return self.spread.get(outcome) if isinstance(self.spread, dict) else self.spread


class DesignPart(Part):
    name: str
    title: str
    game: str = ""  # empty for a questionnaire or a page
    wave: str = ""  # the name of the first part of its later wave
    is_counterbalanced: bool = False


class DesignCondition(Part):
    """With parts, `game` is the first, and a setting that is not the whole session's is named `parts.NAME.KEY`."""

    name: str
    game: str
    settings: dict[str, JsonValue] = {}
    prompts: list[str] = []  # the names of those settings that are prompts
    unused: list[str] = []  # the names of the settings that only a model would meet, if none plays
    parts: dict[str, str] = {}  # the game of each part that is one

    @property
    def games(self) -> dict[str, str]:
        return self.parts or {"": self.game}

    def settings_of(self, part: str) -> dict[str, JsonValue]:
        return {split(key)[1]: value for key, value in self.settings.items() if split(key)[0] in ("", part)}


class PlayedSession(Part):
    """What a session froze. Sessions of one condition with the same `version` played the same design."""

    condition: DesignCondition  # with the condition's present name
    version: int
    models: list[str]
    is_present_design: bool
    is_live: bool
    is_rehearsal: bool
    is_finished: bool
    order: list[str] = []  # the names of its parts, as played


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
    codes: list[Code] = []
    played: dict[str, PlayedSession] = {}
    other_versions: list[DesignCondition] = []
    parts: list[DesignPart] = []

    @model_validator(mode="after")
    def _find_factors(self) -> Self:
        if "factors" not in self.model_fields_set:
            self.factors.update(factors_of([{"game": each.game} | each.settings for each in self.conditions]))
        return self

    @property
    def names(self) -> list[str]:
        return [each.name for each in self.conditions]

    @property
    def titles(self) -> dict[str, str]:
        return {part.name: part.title for part in self.parts}

    @property
    def games(self) -> dict[str, list[str]]:
        """The games that the conditions play, by part."""
        played = dict.fromkeys(item for each in self.conditions for item in each.games.items())
        return {part: [game for name, game in played if name == part] for part, _ in played}

    @property
    def labels(self) -> dict[str, str]:
        """The factors in words."""
        return {key: setting_label(key, self.games, self.titles) for key in self.factors}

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
        """The outcome, the name and the weights of every planned test. One condition tests a change against zero.

        A contrast between parts is tested against zero in any study, as the mean over its conditions.
        """
        if (plan := self.plan) is None:
            return []
        count, family = len(self.conditions), []
        contrasts = self.planned_tests() if count != 1 else {}
        for outcome in plan.outcomes:
            if count and plan.is_between_parts(outcome):
                family.append((outcome, BETWEEN_PARTS, [1 / count] * count))
            elif count == 1 and is_difference(outcome):
                family.append((outcome, AGAINST_ZERO, [1.0]))
            family += [(outcome, name, weights) for name, weights in contrasts.items()]
        return family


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
