"""The types of a replay's result, and the interval that both modes give a difference."""

from collections.abc import Sequence
from typing import Generic, Literal, NotRequired

from typing_extensions import TypedDict

from analysis.measures.results import Estimate, U
from analysis.measures.statistics import PILED_UP, estimate, is_piled_up
from analysis.summaries.undefined import Undefined, explain


class About(TypedDict):
    """What was asked. `seats` has the names of the chosen seats, by session."""

    variants: list[str]
    seats: dict[str, list[str]]
    from_round: int | None
    runs: int
    notes: list[str]


class Scores(TypedDict, Generic[U]):
    """Mean closeness on the turns that count. `model` is that of the first variant."""

    model: float | U
    turns: int
    repeat_own: float | U
    copy_partner: float | U


class VariantScore(TypedDict, Generic[U]):
    model: float | U
    asked: int
    answered: int


class Predicted(TypedDict, Generic[U]):
    """A session that has several games or kinds of move has them all under `scales`, and the first at its top."""

    prediction: Scores[U]
    variants: dict[str, VariantScore[U]]
    scales: NotRequired[dict[str, "Predicted[U]"]]


class Difference(Estimate[U]):
    """A variant's closeness minus that of a baseline, or of another variant."""

    variant: str
    against: str
    is_baseline: bool
    descriptive: bool


class Comparison(TypedDict, Generic[U]):
    """Differences over players are descriptive, as the players of one session are not independent."""

    scale: str
    turns: int
    over: Literal["sessions", "players"]
    descriptive: bool
    differences: list[Difference[U]]
    by_round: list[dict[str, str | float]]


class PredictionResult(TypedDict):
    mode: Literal["predict"]
    replay: About
    sessions: dict[str, Predicted[None]]
    comparisons: list[Comparison[None]]
    undefined: dict[str, str]


class Spread(TypedDict, Generic[U]):
    """One outcome of a session, and of its reruns by one variant."""

    source: float | U
    mean: float | U
    spread: float | U
    values: list[float]


class Rerun(TypedDict, Generic[U]):
    rerun: dict[str, dict[str, Spread[U]]]  # by variant and outcome
    recorded_seats: int


class Departure(Estimate[U]):
    """The reruns' mean minus the source's value, over the sessions. Too few reruns cannot tell whether it differs."""

    variant: str
    outcome: str
    differs: bool
    can_tell: bool
    on_one_side: bool


class RerunResult(TypedDict):
    mode: Literal["rerun"]
    replay: About
    sessions: dict[str, Rerun[None]]
    outcomes: dict[str, str]  # their titles
    departures: list[Departure[None]]
    curves: dict[str, list[dict[str, str | float | None]]]  # by title
    undefined: dict[str, str]


def mean_difference(differences: Sequence[float], unit: str) -> Estimate[Undefined]:
    """Return the mean with its 95% t interval, which is left out where it would be too short."""
    mean: Estimate[Undefined] = estimate(differences)
    if is_piled_up(differences):
        mean["low"] = mean["high"] = Undefined(PILED_UP.replace("sessions", unit))
    return explain(mean, f"An interval needs two {unit}.")
