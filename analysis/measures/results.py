"""The types of estimates and tests, as they stand in a result."""

from typing import Generic, Literal, NotRequired

from typing_extensions import TypedDict, TypeVar

U = TypeVar("U", default=None)
"""What stands for a value that is undefined: `Undefined` while a result is computed, and None once it is settled."""

Level = float | int | str
ChanceLevel = dict[Literal["mean", "low", "high", "inside"], float | U]


class Interval(TypedDict, Generic[U]):
    low: float | U
    high: float | U


class Estimate(Interval[U]):
    mean: float | U
    n: int


class Curve(TypedDict, Generic[U]):
    rounds: NotRequired[list[int]]
    mean: list[float | U]
    low: list[float | U]
    high: list[float | U]
    n: list[int]


class Test(TypedDict, Generic[U], total=False):
    """A planned or exploratory test. A contrast has `estimate`, its interval and `t`; a joint test has `f`."""

    name: str
    kind: str
    outcome: str
    title: str
    weights: list[float]
    factors: list[str]
    levels: list[list[Level]]
    cells: int
    cells_left_out: int
    window: int
    within: str
    estimate: float | U
    low: float | U
    high: float | U
    t: float | U
    f: float | U
    df_between: float | U
    df: float | U
    p: float | U
    p_holm: float | U
    method: str | U
    sessions: int
    blocked: bool
    runs: list[str]
    descriptive: bool  # It is there only for an outcome that rests on a model's labels alone.


class Sides(TypedDict):
    measure: str
    a: str
    b: str
    n_a: int
    n_b: int


class PairTest(Sides, Interval[U], total=False):
    mean_a: float
    mean_b: float
    difference: float
    t: float | U
    df: float | U
    p_welch: float | U
    p_welch_holm: float | U
    p_permutation: float
    p_permutation_holm: float
    least_p_permutation: float
    least_p_permutation_holm: float
    exact: bool
    descriptive: bool
