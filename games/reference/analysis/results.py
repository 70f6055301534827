"""The keys that the reference game adds to a result."""

from typing import Generic

from typing_extensions import TypedDict

from analysis.measures.results import Curve, U
from analysis.report.parts import Findings
from analysis.results import SessionResult, StudyResult


class Reference(TypedDict, Generic[U]):
    unit: str
    repetitions: list[int]
    rounds_by_repetition: list[int]
    accuracy_by_repetition: list[float | U]
    words_by_repetition: list[float | U]
    matcher_spoke_by_repetition: list[float | U]
    stability_by_repetition: list[float | U]
    accuracy: float | U
    final_accuracy: float | U
    accuracy_change: float | U
    words: float | U
    final_words: float | U
    words_change: float | U
    matcher_spoke: float | U
    final_stability: float | U


class ReferenceSession(SessionResult):
    reference: Reference


class ReferenceResult(StudyResult):
    reference: dict[str, dict[str, Curve]]
    """By condition, the mean of each list by repetition. A curve's `rounds` are the repetitions."""


Found = Findings[ReferenceSession, ReferenceResult]
