"""The types of what a result says about its codes and their labels."""

from typing import Generic, Literal

from typing_extensions import TypedDict

from analysis.measures.results import Test, U

CodeEstimates = dict[str, dict[Literal["model", "corrected"], float | None]]
"""A session's values of one code, by option."""


class LabelCounts(TypedDict):
    texts: int
    model_labelled: int
    drawn: int  # for people to label
    sampled: int  # drawn and labelled


class SessionCoding(LabelCounts):
    residual_variance: dict[str, float] | None  # of the people's label minus the model's, by option
    other_models: dict[str, CodeEstimates]


class Agreement(TypedDict, Generic[U]):
    texts: int
    kappa: float | U
    confusions: dict[str, dict[str, float]] | U
    coders: int
    texts_with_two_coders: int
    alpha: float | U


class ErrorRate(TypedDict, Generic[U]):
    error: float | U
    texts: int
    sessions: int


class ModelErrors(TypedDict, Generic[U]):
    overall: ErrorRate[U]
    by_condition: dict[str, ErrorRate[U]]
    by_kind: dict[str, ErrorRate[U]]
    between_conditions: Test[U] | U
    between_kinds: Test[U] | U


class ModelCheck(TypedDict):
    agreement: Agreement
    errors: ModelErrors


class LabelNeeds(TypedDict):
    sessions_per_condition: int
    spread: float  # between the sessions' true values
    sample: int
    spread_with_sample: float
    labels_per_session: int | None


class PlannedLabels(LabelNeeds):
    outcome: str
    test: str
    effect: float


class CodeSummary(LabelCounts, ModelCheck):
    question: str
    options: list[str]
    scale: list[float]
    model: str | None
    other_models: dict[str, ModelCheck]
    labels_needed: list[PlannedLabels]
