"""Every choice that an analysis leaves to the researcher. The admin's form and the command's flags come from here."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from language.codes import language_code
from language.embedder import DEFAULT_MODEL


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    embedding_model: str = Field(
        default=DEFAULT_MODEL,
        min_length=1,
        max_length=500,
        title="Embedding model",
        description="A sentence-transformers model, by its name or its folder. A session's own embedder or its "
        "language's comes before this default.",
    )
    language: str = Field(
        default="",
        title="Language",
        description="The language of the texts, such as de or zh. Empty means each session's own.",
    )
    seed: int = Field(
        default=0,
        ge=0,
        lt=2**32,
        title="Seed",
        description="Seeds the label shuffles, the permutation tests and any sample of seats.",
    )
    final_rounds: int = Field(
        default=5,
        ge=1,
        le=1000,
        title="Final rounds",
        description="A stable word or cluster is used in each of this many last rounds. Content is measured on them.",
    )
    window: int = Field(
        default=3,
        ge=1,
        le=1000,
        title="Window",
        description="The rounds, from an item's first use, in which its uses are credited to humans or agents.",
    )
    shuffles: int = Field(
        default=1000,
        ge=100,
        le=20_000,
        title="Label shuffles",
        description="How often the human and agent labels are shuffled to find the range that chance gives.",
    )
    clustering_trials: int = Field(
        default=30,
        ge=1,
        le=500,
        title="Clustering trials",
        description="The points of the fixed grid of minimum cluster sizes and selection epsilons that is searched.",
    )
    clustering_range: bool = Field(
        default=True,
        title="Clustering range",
        description="Also cluster under five other settings, to show how far the conceptual contribution moves.",
    )
    clustering_limit: int = Field(
        default=10_000,
        ge=0,
        le=30_000,
        title="Clustering limit",
        description="A session with more distinct texts is clustered on a seeded sample of its seats that has at most "
        "this many. Memory grows with the square.",
    )
    judge_tokens: int = Field(
        default=50,
        ge=1,
        le=100_000,
        title="Judge's reply tokens",
        description="The cap on a judge's reply. Thinking counts against it, so a model that thinks needs thousands.",
    )
    influence_pairs: Literal["previous", "current"] = Field(
        default="previous",
        title="Influence pairs",
        description="previous: the pair who saw each other's text a round ago. current: this round's, as published.",
    )
    baseline_stubbornness: float = Field(
        default=0.5,
        ge=0,
        le=1,
        title="Baseline stubbornness",
        description="The weight that an adaptive seat gives its own stance in the Friedkin-Johnsen baseline.",
    )
    alignment_limit: int = Field(
        default=1_000_000_000,
        ge=0,
        title="Alignment limit",
        description="Lower this for a quick look: past so many justifications, alignment covers only the first "
        "sessions of each condition. The default leaves none out.",
    )
    permutations: int = Field(
        default=10_000,
        ge=100,
        le=100_000,
        title="Permutations",
        description="A permutation test is exact up to this many splits, and draws this many beyond.",
    )
    power_difference: float = Field(
        default=0.1,
        gt=0,
        title="Difference to detect",
        description="The difference between two conditions for which the sessions needed for 80% power are given.",
    )
    power_spread: float = Field(
        default=0.05,
        gt=0,
        title="Spread between sessions",
        description="The standard deviation that you expect between the sessions of one condition.",
    )
    factors: str = Field(
        default="",
        max_length=1000,
        title="Factors",
        description="Columns of the transcript that hold the design's factors, with commas between them.",
    )
    control: str = Field(
        default="",
        max_length=500,
        title="Control",
        description="The condition with which each other is compared, unless the study's plan names one.",
    )
    pool_designs: bool = Field(
        default=False,
        title="Pool designs",
        description="Count all sessions of a condition as that condition, even if it was edited between them.",
    )
    condition_groups: str = Field(
        default="",
        max_length=10_000,
        title="Groups of conditions",
        description="Conditions to pool for the questionnaire gaps, as in: Mixed: 33.3% | 50%; Few: 0% | 12.5%",
    )

    @field_validator("language")
    @classmethod
    def _language_is_known(cls, written: str) -> str:
        return written and language_code(written)

    @field_validator("condition_groups")
    @classmethod
    def _groups_can_be_read(cls, text: str) -> str:
        read_groups(text)
        return text


def read_groups(text: str) -> dict[str, list[str]]:
    """The conditions of each group in `Options.condition_groups`."""
    groups: dict[str, list[str]] = {}
    for entry in filter(str.strip, text.split(";")):
        name, _, members = (part.strip() for part in entry.partition(":"))
        conditions = [member.strip() for member in members.split("|") if member.strip()]
        if not name or not conditions or name in groups:
            raise ValueError(f"{entry.strip()!r} should be a new name, a colon, and conditions with | between them")
        groups[name] = conditions
    return groups
