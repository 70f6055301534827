"""The keys that the naming game adds to a result."""

from typing import Generic, Literal

from typing_extensions import TypedDict

from analysis.measures.results import Interval, U
from analysis.report.parts import Findings
from analysis.results import SessionResult, StudyResult


class NameCount(TypedDict):
    name: str
    count: int


class Convention(TypedDict, Generic[U]):
    final_success: float | U
    converged: bool | U
    winner: str | U
    winner_share: float | U
    window: dict[Literal["first_round", "pairs", "turns"], int] | U


class Minority(TypedDict, Generic[U]):
    committed: int
    seats: int
    committed_name: str | U
    flipped: bool | U


class NameShares(TypedDict, Generic[U]):
    name: str
    share: list[float | U]


class Blocks(TypedDict, Generic[U]):
    last_round: list[int]
    pairs: list[int]
    turns: list[int]
    success: list[float | U]
    names: list[NameShares[U]]


class BeforeCommitment(TypedDict, Generic[U]):
    first_turns: list[NameCount]
    converged: bool | U
    winner: str | U


class Naming(Convention[U], Minority[U]):
    first_converged: int | U
    success_by_round: list[float | U]
    blocks: Blocks[U]
    before_commitment: BeforeCommitment[U] | U
    players: str
    pool: list[str] | U
    names_used: int


class NamingSession(SessionResult):
    naming: Naming


class Share(Interval[U]):
    count: int
    n: int
    share: float | U


class NameBias(TypedDict, Generic[U]):
    name: str
    individual: Share[U]
    collective: Share[U]


class Bias(TypedDict, Generic[U]):
    names: list[NameBias[U]]
    p: float | U
    pool_is_known: bool


class CommittedShare(TypedDict):
    committed_share: float
    committed: int
    seats: int


class TippingPoint(CommittedShare, Generic[U]):
    conditions: list[str]
    flipped: Share[U]


class TippingCurve(TypedDict, Generic[U]):
    series: str
    points: list[TippingPoint[U]]
    critical_mass: CommittedShare | U


class Sweep(TypedDict, Generic[U]):
    bias: dict[str, Bias[U] | U]
    tipping: list[TippingCurve[U]] | U


class NamingResult(StudyResult):
    naming: Sweep


Found = Findings[NamingSession, NamingResult]
