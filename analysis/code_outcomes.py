"""The outcomes that a codebook offers: `codes.KEY.OPTION.corrected` and `.model`. A scale has `mean` for its option."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from analysis.coding.codebook import Code
from analysis.labels import as_model_labelled
from analysis.part_paths import CODES, title_of
from language.validation_messages import unknown_name

MEAN = "mean"
HOW_CORRECTED = (
    "A session's corrected value is the model's sum over all its texts, plus the people's label minus the model's for "
    "each sampled text divided by that text's chance of being drawn, all over the number of texts (Egami, Hinck, "
    "Stewart and Wei 2023). It is unbiased whatever the model's errors, and is not clipped."
)
ONLY_DESCRIPTIVE = (
    "A test on model-labelled values alone is descriptive, since a model that errs more in one condition makes it fire."
)


class CodeOutcome(NamedTuple):
    """One option of a code, or the mean of its scale."""

    code: Code
    option: str

    @property
    def model(self) -> str:
        return f"{CODES}{self.code.key}.{self.option}.model"

    @property
    def corrected(self) -> str:
        return f"{CODES}{self.code.key}.{self.option}.corrected"

    @property
    def titles(self) -> dict[str, str]:
        title = measure_title(self.code.key, self.option, is_scale=bool(self.code.scale))
        return {self.corrected: f"{title} (corrected)", self.model: as_model_labelled(title)}


def measure_title(key: str, option: str, *, is_scale: bool) -> str:
    return f"{title_of(key)}, {'mean' if is_scale else f'share of “{option}”'}"


def options_of(code: Code) -> list[str]:
    return [MEAN] if code.scale else list(code.options)


def code_outcomes(codes: Iterable[Code]) -> list[CodeOutcome]:
    return [CodeOutcome(code, option) for code in codes for option in options_of(code)]


def code_titles(codes: Iterable[Code]) -> dict[str, str]:
    """Return the title of every outcome of these codes, by its path in a session's result."""
    return {path: title for outcome in code_outcomes(codes) for path, title in outcome.titles.items()}


def is_corrected(outcome: str) -> bool:
    return outcome.startswith(CODES) and outcome.endswith(".corrected")


def not_coded(outcome: str, titles: Mapping[str, str]) -> str:
    """Return why a plan cannot name this outcome."""
    if not titles:
        return f"There is no outcome {outcome!r}, since the study has no codebook."
    return f"{unknown_name(f'outcome {outcome!r}', outcome, titles)} A code gives codes.KEY.OPTION.corrected."
