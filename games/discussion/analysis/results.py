"""The keys that the discussion adds to a result."""

from typing import Generic, Literal

from typing_extensions import TypedDict

from analysis.measures.results import U
from analysis.report.parts import Findings
from analysis.results import Kind, SessionResult


class OfKind(TypedDict, Generic[U]):
    members: int
    messages: int | U
    words: int | U
    words_per_member: float | U
    median_gap: float | U


class Speaker(TypedDict, Generic[U]):
    player: str
    kind: str
    is_mediator: bool
    messages: int
    words: int | U


class Succession(TypedDict):
    first: str
    next: str
    count: int


class Timeline(TypedDict, Generic[U]):
    player: list[str]
    round: list[int]
    seconds: list[float | U]
    words: list[int | U]


class Discussion(TypedDict, Generic[U]):
    members: int
    unit: str
    messages: int
    words: int | U
    by_kind: dict[Kind, OfKind[U]]
    inequality: float | U
    agent_share: float | U
    agent_share_of_members: float | U
    agent_share_excess: float | U
    median_gap: float | U
    similarity: dict[Literal["first_half", "second_half", "change"], float | U]
    speakers: list[Speaker[U]]
    follows: list[Succession]
    timeline: Timeline[U]


class DiscussionSession(SessionResult):
    discussion: Discussion


Found = Findings[DiscussionSession]
