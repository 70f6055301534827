"""The types of what `plan --json` prints."""

from typing import Literal, NotRequired, TypedDict

from analysis.coding.results import LabelNeeds


class TestNeeds(TypedDict):
    name: str
    outcome: str
    weights: list[float]
    blocked: bool
    effect: float
    spread: float
    spread_upper: float | None
    pilot_sessions: int
    sessions_per_condition: int
    sessions_at_upper_limit: int | None
    power_as_designed: float | None
    descriptive: NotRequired[bool]  # for a model-labelled outcome
    labels: NotRequired[LabelNeeds]  # for a code's corrected value


class Sizing(TypedDict):
    sessions_per_condition: int
    sessions_at_upper_limit: int | None
    sessions_as_designed: int
    power: float
    alpha: float
    tests: list[TestNeeds]


Money = dict[Literal["pay", "fees", "models"], float | None]


class Needs(Sizing):
    conditions: list[str]
    sessions_costed: int
    sessions: int
    seats_for_people: int
    people: int
    model_calls: int
    prompt_tokens: int
    reply_tokens: int
    cost: float | None
    currency: str
    money: Money
    hourly_rate: list[float]
    minutes: list[float]
    hours: dict[Literal["live", "unattended"], float]
    assumptions: dict[str, object]  # the fields of `Assumptions`
    notes: list[str]
