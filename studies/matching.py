"""Forming a game's groups from an earlier answer, such as two in favour and one against."""

from collections.abc import Mapping
from itertools import combinations
from math import inf
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from language.errors import InputError
from language.validation_messages import validation_message

STRICT = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, str_max_length=200, populate_by_name=True)


class Side(BaseModel):
    """The players whose answer is one of `options`, or a number in an inclusive range. A group has `seats` of them."""

    model_config = STRICT

    name: str = Field(min_length=1)
    seats: int = Field(ge=1)
    lowest: float | None = Field(None, alias="from")
    highest: float | None = Field(None, alias="to")
    options: list[str] = Field([], max_length=50)

    @property
    def limits(self) -> tuple[float, float]:
        return -inf if self.lowest is None else self.lowest, inf if self.highest is None else self.highest

    @model_validator(mode="after")
    def _has_one_rule(self) -> Self:
        if bool(self.options) == (self.limits != (-inf, inf)):
            raise ValueError(f"the side {self.name!r} needs either options or a range of numbers")
        if self.limits[0] > self.limits[1]:
            raise ValueError(f"the range of the side {self.name!r} ends below its start")
        return self

    def holds(self, number: float | None, label: str) -> bool:
        if self.options:
            return label in self.options
        return number is not None and self.limits[0] <= number <= self.limits[1]

    def overlaps(self, other: "Side") -> bool:
        if self.options or other.options:
            return bool(set(self.options) & set(other.options))
        return max(self.limits[0], other.limits[0]) <= min(self.limits[1], other.limits[1])


class Match(BaseModel):
    """Without the mix, a lobby starts with the `nearest` one after the part's wait, or goes on to `wait` for it."""

    model_config = STRICT

    question: str = Field(min_length=1)
    sides: list[Side] = Field(min_length=1, max_length=12)
    fallback: Literal["nearest", "wait"] = "nearest"

    @model_validator(mode="after")
    def _has_distinct_sides(self) -> Self:
        for one, other in combinations(self.sides, 2):
            if one.name == other.name:
                raise ValueError(f"two sides are called {one.name!r}")
            if one.overlaps(other):
                raise ValueError(f"one answer could belong to both {one.name!r} and {other.name!r}")
        return self

    @property
    def seats(self) -> int:
        return sum(side.seats for side in self.sides)

    def side_of(self, number: float | None, label: str) -> str | None:
        return next((side.name for side in self.sides if side.holds(number, label)), None)

    def stored(self) -> dict[str, object]:
        return self.model_dump(mode="json", by_alias=True, exclude_defaults=True) | {"fallback": self.fallback}

    def check_size(self, group_size: int) -> None:
        if self.seats > group_size:
            raise InputError(f"The sides have {self.seats} seats together, and a group has only {group_size}.")


def read_match(table: Mapping[str, object]) -> Match | None:
    """Return a part's `match`, or None if it is empty. An InputError says what is wrong with it."""
    try:
        return Match.model_validate(table) if table else None
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(str(each + 1 if isinstance(each, int) else each) for each in first["loc"])
        raise InputError(f"{where}: {validation_message(first)}" if where else validation_message(first)) from None
