"""A question's `show_if`: the earlier answer without which it is not shown."""

from typing import Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from language.validation_messages import validation_message


class Dependency(BaseModel):
    """It is met by one of the `options`, by a number in the range, or with neither of these by any answer."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    question: str
    options: list[str] = []
    lowest: float | None = Field(None, alias="from")
    highest: float | None = Field(None, alias="to")

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if self.options and self.has_range:
            raise ValueError("Give options or a range of numbers, not both.")
        if self.lowest is not None and self.highest is not None and self.lowest > self.highest:
            raise ValueError("The range ends below its start.")
        return self

    @property
    def has_range(self) -> bool:
        return (self.lowest, self.highest) != (None, None)

    def is_met_by(self, number: float | None, label: str) -> bool:
        """`label` is the chosen option as the design lists it, and `number` its code or the number that was given."""
        if not self.has_range:
            return not self.options or label in self.options
        if number is None:
            return False
        return (self.lowest is None or self.lowest <= number) and (self.highest is None or number <= self.highest)


def problem_with(show_if: object) -> str:
    try:
        if show_if is not None:
            Dependency.model_validate(show_if)
    except ValidationError as error:
        first = error.errors()[0]
        return ": ".join([*map(str, first["loc"][:1]), validation_message(first)])
    return ""
