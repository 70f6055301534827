"""The keys that the opinion game adds to a result."""

from collections.abc import Sequence
from typing import Generic, Literal, NotRequired

from typing_extensions import TypedDict

from analysis.measures.results import Curve, Estimate, U
from analysis.report.parts import Findings
from analysis.results import SessionResult, StudyResult

Correlation = dict[Literal["r", "p", "n", "descriptive"], float | U]
TurnShares = dict[
    Literal["total", "failed", "missed", "failed_share", "flagged", "clamped", "clamped_share"], float | U
]


class Alignment(TypedDict, Generic[U]):
    alignment: float | U
    alignment_by_round: list[float | U] | U
    lagged_alignment_by_round: list[float | U] | U
    alignment_predicts_step: Correlation[U] | U


class Camp(Alignment[U]):
    anchor: float | U
    committed: int
    shift_toward: float | U
    distance: float | U
    baseline_distance: float | U
    baseline_current_distance: float | U


class Baseline(TypedDict, Generic[U]):
    shift: float | U
    distance: float | U
    mean_by_round: list[float | U]


class Flow(TypedDict):
    stances: Sequence[int]
    steps: list[list[int]]
    first_to_last: list[list[int]]
    by_round: list[list[int]]


class Opinion(Alignment[U]):
    statement: str
    committed: int
    adaptive: int
    mean_by_round: list[float | U]
    n_by_round: list[int]
    shift: float | U
    net_shift: NotRequired[float | U]  # added across sessions
    n: int
    anchor: float | U
    distance: float | U
    cohesion: float | U
    cohesion_by_round: list[float | U]
    baseline: Baseline[U]
    baseline_current: Baseline[U]
    camps: list[Camp[U]]
    flow: Flow
    turns: TurnShares[U]
    aligned: bool


class OpinionSession(SessionResult):
    opinion: Opinion


class AgainstCamp(TypedDict, Generic[U]):
    """The means over sessions that both a cell and each of its camps have."""

    distance: Estimate[U]
    baseline_distance: Estimate[U]
    baseline_current_distance: Estimate[U]
    alignment: Estimate[U]
    alignment_predicts_step: Estimate[U]
    alignment_by_round: Curve[U]
    lagged_alignment_by_round: Curve[U]


class CampSummary(AgainstCamp[U]):
    anchor: float | U
    shift_toward: Estimate[U]


class CellTurns(TypedDict, Generic[U]):
    total: int | U
    failed: int | U
    missed: int | U
    clamped: int | U
    flagged_sessions: list[str]


class CellMeans(AgainstCamp[U]):
    sessions: list[str]
    rounds: list[int]
    mean_by_round: Curve[U]
    baseline_by_round: Curve[U]
    baseline_current_by_round: Curve[U]
    cohesion_by_round: Curve[U]
    shift: Estimate[U]
    cohesion: Estimate[U]
    baseline_shift: Estimate[U]
    baseline_current_shift: Estimate[U]
    camps: list[CampSummary[U]]
    flow: Flow
    turns: CellTurns[U]


class CellSummary(CellMeans[U]):
    condition: str
    statement: str
    committed: int
    series: str
    control: str | U
    net_shift: Estimate[U]


class Sweep(TypedDict, Generic[U]):
    cells: list[CellSummary[U]]
    alignment_sessions: list[str]
    alignment_against_distance: Correlation[U]


class OpinionResult(StudyResult):
    opinion: Sweep


Found = Findings[OpinionSession, OpinionResult]
