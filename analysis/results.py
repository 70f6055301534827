"""The types of a result. They are plain dictionaries, and a game's own keys are declared in its folder."""

from collections.abc import Mapping
from typing import Generic, Literal, NotRequired

from typing_extensions import ReadOnly, TypedDict

from analysis.coding.results import (
    CodeEstimates,
    CodeSummary,
    SessionCoding,
)
from analysis.measures.results import Curve, Estimate, Level, PairTest, Test, U

Kind = Literal["human", "agent"]
TurnCounts = dict[Literal["total", "answered", "missed", "failed", "erased", "erased_copies"], int]
PhaseStart = dict[Literal["phase", "round", "seats", "entered", "left"], int]


class Split(TypedDict):
    level: str
    turns: int
    means: dict[str, float]


class ReplyCounts(TypedDict):
    model: str
    turns: int
    read: int
    unreadable: int
    empty: int
    refused: int
    repaired: int
    redrawn: int


class Labels(TypedDict, total=False):
    run: str
    language: str


class AnswerSummary(TypedDict, total=False):
    """A branch of `answers` or `changes`. It also holds itself by kind, and by occasion and row where it has those."""

    n: int
    mean: float | None
    spread: float | None
    shares: dict[str, float] | None
    before: float | None
    after: float | None
    spread_before: float | None
    spread_after: float | None
    switched: float | None


class Asked(TypedDict):
    items: dict[str, str]  # the label of each
    changes: dict[str, dict[Literal["before", "after", "label"], str]]


class SessionResult(Labels):
    """What every session has. A game's analysis adds its measures."""

    name: str
    game: str
    condition: str
    rounds: list[int]
    phase_starts: list[PhaseStart]
    seats: dict[Literal["total", Kind, "scripted", "people", "dropped_out"], int]
    turns: TurnCounts
    agent_turns: int
    texts: dict[Literal["used", "missing", "distinct"], int]
    replies: list[ReplyCounts]
    agent_models: list[str]
    rehearsal: bool
    splits: dict[str, list[Split]]
    embedder: str
    unread_texts: bool
    notes: NotRequired[list[str]]
    fingerprint: NotRequired[str]
    last_rounds: NotRequired[dict[str, str]]
    answers: NotRequired[dict[str, AnswerSummary] | None]
    changes: NotRequired[dict[str, AnswerSummary] | None]
    answers_of: NotRequired[Literal[Kind, "pooled"]]
    answer_outcomes: NotRequired[dict[str, str]]  # the titles of those on which conditions are compared
    codes: NotRequired[dict[str, CodeEstimates] | None]
    coding: NotRequired[dict[str, SessionCoding]]
    code_outcomes: NotRequired[dict[str, str]]  # their titles
    parts: NotRequired[dict[str, "SessionResult | None"]]  # With parts, `game` is "" and there are no `rounds`.
    order: NotRequired[str]
    part_contrasts: NotRequired[dict[str, str]]  # the titles of the `changes` between parts
    title: NotRequired[str]  # of a part
    part_number: NotRequired[int]
    groups: NotRequired[dict[str, "SessionResult"]]
    matched_groups: NotRequired[dict[Literal["total", "with_their_mix"], int]]
    group_of: NotRequired[str]  # the name of a group's session
    members: NotRequired[list[str]]  # of a group
    undefined: NotRequired[dict[str, str]]  # moved to the whole result when sessions are combined


class ConditionSummary(TypedDict, Generic[U]):
    sessions: list[str]
    measures: dict[str, Estimate[U]]
    curves: dict[str, Curve[U]]


class Comparisons(TypedDict, Generic[U]):
    tests: list[PairTest[U]] | U
    single_session: list[str]
    power: dict[Literal["difference", "spread", "power", "alpha", "tests", "sessions_per_condition"], float | U]


class LeftOut(TypedDict):
    session: str
    condition: str
    player: NotRequired[str | None]
    rule: str
    reason: str


class Attrition(TypedDict, Generic[U]):
    condition: str
    people: int
    dropped_out: int
    excluded: int
    lost_share: float | U
    sessions: int
    sessions_excluded: int
    excluded_share: float


class WaveReturn(TypedDict, Generic[U]):
    wave: str
    title: str
    condition: str
    asked: int
    came_back: int
    can_still_come: int
    share: float | U


class ConditionSize(TypedDict):
    name: str
    sessions: int


class FactorSizes(TypedDict):
    name: str
    levels: list[Level]
    sessions: list[int]


class SettingValue(TypedDict):
    value: Level
    conditions: list[str]


class DesignSummary(TypedDict):
    name: str
    frozen_hash: str
    conditions: list[ConditionSize]
    factors: list[FactorSizes]
    crossed: bool
    control: str
    alpha: float
    plan: dict[str, object]  # the fields of an `AnalysisPlan`
    levels: dict[str, dict[str, Level]]
    settings: dict[str, list[SettingValue]]
    prompts: list[str]


class StudyFindings(TypedDict, Generic[U]):
    design: DesignSummary
    left_out: list[LeftOut]
    attrition: list[Attrition[U]]
    waves: NotRequired[list[WaveReturn[U]]]
    planned: list[Test[U]]
    exploratory: list[Test[U]]


class Models(TypedDict):
    embedding: str
    embedding_revision: str
    syntax: str
    norms: str
    judges: list[str]
    judge_hashes: list[str]


class CodingSource(TypedDict):
    codes: list[dict[str, object]]
    models: list[str]
    labels_hash: str


class Provenance(TypedDict):
    options: dict[str, object]  # the fields of `Options`
    seed: int
    models: Models
    packages: dict[str, str]
    code: str
    input_hash: NotRequired[str]
    coding: NotRequired[CodingSource]


class StudyResult(TypedDict):
    """What `analyse --json` prints. Wherever it holds null, `undefined` gives the reason under the dotted path."""

    sessions: dict[str, SessionResult]
    conditions: ReadOnly[Mapping[str, ConditionSummary]]
    comparisons: ReadOnly[Comparisons]
    findings: StudyFindings
    notes: list[str]
    undefined: dict[str, str]
    preparation: list[str]
    provenance: Provenance
    questions: NotRequired[Asked]
    codes: NotRequired[dict[str, CodeSummary]]
    parts: NotRequired[dict[str, dict[str, object]]]  # each game's `title`, and what crosses its sessions


def games_of(session: SessionResult) -> dict[str, SessionResult]:
    """Return the result of each game that a session played, by part. Without parts, that is its own, under ""."""
    return {name: own for name, own in session["parts"].items() if own} if "parts" in session else {"": session}


def fixed_groups(session: SessionResult) -> dict[str, SessionResult]:
    """Return the result of each fixed group. A game played without them may have a measure of its own by that name."""
    groups = session.get("groups")
    is_split = isinstance(groups, dict) and all(isinstance(own, dict) and "group_of" in own for own in groups.values())
    return groups if groups and is_split else {}


def order_of(session: SessionResult) -> str | None:
    """Return the order of the session's parts, if the sessions differ in it."""
    return session.get("order") if "parts" in session else None


def dig(node: object, path: str) -> object:
    """The value at a dotted path that a game or a plan names, or None where any step of it is null or absent.

    A key may itself hold dots, as the label of an option can.
    """
    steps = path.split(".")
    while steps and isinstance(node, dict):
        end = next((end for end in range(len(steps), 1, -1) if ".".join(steps[:end]) in node), 1)
        node, steps = node.get(".".join(steps[:end])), steps[end:]
    return None if steps else node


def number_at(node: object, path: str) -> float | None:
    return value if isinstance(value := dig(node, path), int | float) else None


def curve_at(node: object, path: str) -> list[float | None]:
    return value if isinstance(value := dig(node, path), list) else []
