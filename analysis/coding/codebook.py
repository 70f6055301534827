"""A codebook: the questions that a study asks about each of its texts."""

import re
from collections.abc import Iterator
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from language.errors import SettingsError
from language.tables import parse_number, tidy
from language.validation_messages import unknown_name, validation_message

MODEL = "model:"  # A coder whose name starts with this is a model.
MAX_CODES, MAX_OPTIONS, LONGEST_OPTION = 50, 50, 100
End = Annotated[float, Field(ge=-1e6, le=1e6)]


class Code(BaseModel):
    """One question about a text, which is answered with one of its `options` or with a number on its `scale`.

    A coder sees `context` earlier texts with it, and people label `sample` texts of each session.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, str_strip_whitespace=True)

    key: str = Field(min_length=1, max_length=100)
    question: str = Field(min_length=1, max_length=5000)
    options: list[str] = Field(default=[], max_length=MAX_OPTIONS)
    scale: Annotated[list[End], Field(min_length=2, max_length=2)] | None = None
    context: int = Field(default=0, ge=0, le=50)
    sample: int = Field(default=5, ge=1, le=10_000)

    @field_validator("key")
    @classmethod
    def _check_key(cls, key: str) -> str:
        if not re.fullmatch(r"[\w-]+", key):
            raise ValueError("a key may hold only letters, digits, _ and -")
        return key

    @field_validator("options")
    @classmethod
    def _check_options(cls, options: list[str]) -> list[str]:
        if not all(0 < len(option) <= LONGEST_OPTION and len(option.splitlines()) == 1 for option in options):
            raise ValueError(f"each option is one line of 1 to {LONGEST_OPTION} characters")
        if any("." in option for option in options):
            raise ValueError("an option becomes part of an outcome's name, so it may hold no full stop")
        if len(set(map(_comparable, options))) < len(options):
            raise ValueError("two options are the same")
        return options

    @field_validator("scale")
    @classmethod
    def _check_scale(cls, scale: list[float] | None) -> list[float] | None:
        if scale and scale[0] >= scale[1]:
            raise ValueError("give the lowest number and then the highest")
        return scale

    @model_validator(mode="after")
    def _check_answers(self) -> Self:
        if self.options if self.scale else len(self.options) < 2:
            raise ValueError("a code needs either two or more options or a scale, but not both")
        return self

    @property
    def answers(self) -> str:
        """The possible labels in words."""
        if self.scale:
            return f"a number from {self.scale[0]:.15g} to {self.scale[1]:.15g}"
        return "one of " + ", ".join(f'"{option}"' for option in self.options)

    def read_label(self, text: str) -> str | None:
        """Return the option as the codebook spells it, or the number as text, or None if the text is neither."""
        wanted = _comparable(text)
        if self.scale:
            return f"{wanted:.15g}" if isinstance(wanted, float) and self.scale[0] <= wanted <= self.scale[1] else None
        return next((option for option in self.options if _comparable(option) == wanted), None)


def _comparable(text: str) -> str | float:
    """Case and spacing make no difference to a label, and 1.0 is 1."""
    number = parse_number(text := " ".join(tidy(text).casefold().split()))
    return text if number is None else float(number)


def read_codes(section: object) -> list[Code]:
    """Return the codes of a `[[codes]]` section, or raise a SettingsError with keys such as `codes[2].options`."""
    if not isinstance(section, list) or not all(isinstance(table, dict) for table in section):
        raise SettingsError({"codes": "Write each code as a table under [[codes]]."})
    if len(section) > MAX_CODES:
        raise SettingsError({"codes": f"A codebook may have {MAX_CODES} codes at most."})
    codes, problems = list[Code](), dict[str, str]()
    for place, table in enumerate(section, 1):
        try:
            code = Code.model_validate(table, strict=True)
        except ValidationError as error:
            problems |= {f"codes[{place}]{field}": problem for field, problem in _problems(error)}
            continue
        if any(code.key.casefold() == other.key.casefold() for other in codes):
            problems[f"codes[{place}].key"] = f"Another code has the key {code.key!r}."
        codes.append(code)
    if problems:
        raise SettingsError(problems)
    return codes


def _problems(error: ValidationError) -> Iterator[tuple[str, str]]:
    for each in error.errors():
        field = str(each["loc"][0]) if each["loc"] else "options"
        if each["type"] == "extra_forbidden":
            yield f".{field}", unknown_name("key", field, Code.model_fields)
        else:  # Where the input is the whole table, quoting it would not help.
            yield f".{field}", validation_message(each | {"input": ""} if isinstance(each["input"], dict) else each)
