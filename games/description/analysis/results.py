"""The keys that the description game adds to a result."""

from typing import Generic, Literal, NotRequired

from typing_extensions import ReadOnly, TypedDict

from analysis import results
from analysis.measures.results import ChanceLevel, Curve, Estimate, Interval, Sides, U
from analysis.measures.willingness import Fit, Regression
from analysis.report.parts import Findings
from analysis.results import Kind, SessionResult, StudyResult

Phase = Literal["early", "late"]
Form = Literal["projection", "cosine_gain"]
Unit = Literal["lexical", "conceptual"]
Score = Literal["concreteness", "idea_density", "analogical", "holistic", "event"]
Gap = dict[Literal["judged_ai", "judged_human", "gap", "low", "high", "n_ai", "n_human"], float | U]
ClusteringFit = dict[
    Literal["texts", "clusters", "noise", "silhouette", "min_cluster_size", "epsilon", "sampled_seats"], float
]


class Pull(TypedDict):
    source: str
    target: str
    weight: float
    n: int


class Consensus(TypedDict, Generic[U]):
    final: float | U
    by_round: list[float | U]
    final_se: float | U
    se_by_round: list[float | U]
    centred_final: dict[str, float | U]
    n_by_round: list[int]
    final_by_pair: dict[str, float | U]
    by_round_by_pair: dict[str, list[float | U]]
    descriptive: NotRequired[list[str]]  # added across sessions


class ByKind(TypedDict, Generic[U], total=False):
    human: float | U
    agent: float | U
    n: dict[Kind, int]
    human_excess: float | U
    human_chance: ChanceLevel[U]
    agent_excess: float | U
    agent_chance: ChanceLevel[U]


class Movement(ByKind[U]):
    by_player: dict[str, float | U]
    test: dict[Literal["u", "p"], float | U]


class PhaseMeans(TypedDict, Generic[U]):
    early: float | U
    late: float | U
    change: float | U
    n: dict[str, int]
    by_round: list[float | U]


class Habit(TypedDict, Generic[U]):
    """Adoption, one of its controls, or persistence."""

    human: PhaseMeans[U]
    agent: PhaseMeans[U]
    all: PhaseMeans[U]
    by_player: dict[str, dict[Phase, float | U]]


class StableItem(TypedDict, Generic[U], total=False):
    word: str
    cluster: int
    size: int
    score: float | U
    weight: int
    first_round: int
    agent_uses: int
    human_uses: int
    introduced_by: list[str]
    examples: list[str]


class Setting(TypedDict, Generic[U]):
    min_samples: str
    selection: str
    conceptual: float | U


class Range(Interval[U]):
    settings: list[Setting[U]]


class Contribution(TypedDict, Generic[U]):
    lexical: float | U
    conceptual: float | U
    clr: float | U
    lexical_excess: float | U
    lexical_chance: ChanceLevel[U]
    conceptual_excess: float | U
    conceptual_chance: ChanceLevel[U]
    clr_excess: float | U
    clr_chance: ChanceLevel[U]
    windows: dict[Unit, dict[str, float | U]]
    shuffled: dict[Unit, Interval[U]]
    words: list[StableItem[U]]
    clusters: list[StableItem[U]]
    clustering: ClusteringFit | U
    range: Range[U] | U


class Scores(TypedDict, Generic[U], total=False):
    """Mean scores of the final texts. A judge has only its own three, and its `scores` by text."""

    concreteness: float | U
    idea_density: float | U
    analogical: float | U
    holistic: float | U
    event: float | U
    n: dict[Score, int]
    scores: dict[str, dict[str, float | U]]


class Content(Scores[U]):
    rounds: list[int]
    by_kind: dict[Kind, Scores[U]]
    vocabulary: dict[str, int] | U
    representative_text: str | U
    judges: dict[str, Scores[U]]


class Influence(TypedDict, Generic[U]):
    pagerank: dict[str, float | U] | U
    by_kind: ByKind[U]
    edges: list[Pull]


class Description(TypedDict, Generic[U]):
    players: dict[str, str]
    phases: dict[str, list[int]]
    consensus: Consensus[U]
    initial_similarity: ByKind[U]
    movement: dict[Form, Movement[U]]
    adoption: Habit[U]
    adoption_same_round: Habit[U]
    adoption_placebo: Habit[U]
    adoption_minus_placebo: Habit[U]
    persistence: Habit[U]
    contribution: Contribution[U]
    content: Content[U]
    influence: Influence[U]
    ratings: list[dict[str, str | float]]  # rows of `ratings_table`


class DescriptionSession(SessionResult, Description[None]):
    pass


class Willingness(TypedDict, Generic[U], total=False):
    n: int
    left_out: int
    r_squared: float | U
    reference: str | U
    coefficients: dict[str, Fit[U]] | U
    clustered_by_person: Regression[U] | U
    clustered_by_session: Regression[U] | U
    interaction: Regression[U] | U


class Answers(TypedDict, Generic[U]):
    conditions: list[str]
    willingness: Gap[U]
    centroid_similarity: Gap[U]
    agreement: Estimate[U]
    ai_leadership: Estimate[U]
    accuracy: dict[Literal["share", "n", "unsure"], float | U]
    descriptive: bool


class PlayerTest(Sides, Generic[U]):
    test: str
    statistic: float | U
    p: float | U
    descriptive: NotRequired[bool]


class JudgeAgreement(TypedDict, Generic[U]):
    a: str
    b: str
    measure: str
    n: int
    pearson: float | U
    spearman: float | U
    mean_absolute_difference: float | U


class DescriptionComparisons(results.Comparisons[None]):
    descriptive: list[PlayerTest]


class DescriptionCondition(results.ConditionSummary[None], total=False):
    rounds: list[int]
    consensus_by_round: Curve


class DescriptionResult(StudyResult):
    conditions: ReadOnly[dict[str, DescriptionCondition]]
    comparisons: ReadOnly[DescriptionComparisons]
    willingness: Willingness
    questionnaire: dict[str, Answers] | None
    judge_agreement: list[JudgeAgreement] | None
    late_minus_early: NotRequired[dict[Literal["adoption", "persistence"], dict[Kind, Estimate]]]


Found = Findings[DescriptionSession, DescriptionResult]
