"""How a lab's own transcript is laid out. It needs no pandas, so that flags and forms can be made from it."""

import re
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from language.tables import parse_number, tidy

SECOND = "second_"  # before the name of a column of the second player, in a file with one row per pair
RANGE = re.compile(r"\s*(-?\d+(?:\.\d+)?)\s*(?:to|\.\.|,|:|-|\u2013)\s*(-?\d+(?:\.\d+)?)\s*")
KEEP = re.compile(r"([^=]+)=(.*)")
MISSING_CODE = re.compile(r"(?:([^=]+)=)?([^=]+)")
RECODE = re.compile(r"([^:]+):(.*)=([^=]*)")
MAX_RULES = 100


class Layout(BaseModel):
    """How a file differs from our form. Each field is a flag of `analyse`, and a question on the import page."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    as_game: str = Field(
        "",
        title="The file's game",
        description="The name of the game of all sessions, if the file has no game column.",
        examples=["GAME"],
    )
    messages: Literal["one", "join", "first", "last"] = Field(
        "one",
        title="Several messages in a turn",
        description="Join a player's messages of one round in the file's order, or keep the first or the last.",
    )
    rounds: Literal["shared", "per-player"] = Field(
        "shared",
        title="How rounds are counted",
        description="Per player if each counts their own turns, or if there is no round column and rows are in order.",
    )
    stance_scale: str = Field(
        "",
        title="Scale of the stances",
        description="From the most opposed to the most in favour, such as 1..10. It is stretched evenly onto ours.",
        examples=["A..B"],
    )
    keep: tuple[str, ...] = Field(
        (),
        max_length=MAX_RULES,
        title="Rows to keep",
        description="Keep only the rows with this value in this column, as in type=MESSAGE.",
        examples=["COLUMN=VALUE"],
    )
    missing: tuple[str, ...] = Field(
        (),
        max_length=MAX_RULES,
        title="Codes for a missing value",
        description="A code that stands for no stance, such as 0. For another column, name it, as in payoff=-99.",
        examples=["[COLUMN=]CODE"],
    )
    recode: tuple[str, ...] = Field(
        (),
        max_length=MAX_RULES,
        title="Values to rename",
        description="Read one of a column's values as another, as in kind:yes=agent.",
        examples=["COLUMN:THEIRS=OURS"],
    )

    @field_validator("keep")
    @classmethod
    def _name_a_value(cls, rules: tuple[str, ...]) -> tuple[str, ...]:
        return _checked(rules, KEEP, "a column, = and a value, as in type=MESSAGE")

    @field_validator("missing")
    @classmethod
    def _name_a_code(cls, rules: tuple[str, ...]) -> tuple[str, ...]:
        return _checked(rules, MISSING_CODE, "a code, with or without its column, as in 0 or payoff=-99")

    @field_validator("recode")
    @classmethod
    def _name_two_values(cls, rules: tuple[str, ...]) -> tuple[str, ...]:
        return _checked(rules, RECODE, "a column, a colon, its value, = and ours, as in kind:yes=agent")

    @field_validator("stance_scale")
    @classmethod
    def _is_range(cls, scale: str) -> str:
        if scale and _ends(scale) is None:
            raise ValueError("give two different numbers, as in 1..10")
        return scale

    @property
    def scale_ends(self) -> tuple[float, float] | None:
        return _ends(self.stance_scale)

    @property
    def kept_values(self) -> list[tuple[str, ...]]:
        """Each rule's column and value."""
        return _parts(self.keep, KEEP)

    @property
    def missing_codes(self) -> list[tuple[str, ...]]:
        """Each rule's column, which is empty for the columns on a game's scale, and its code."""
        return _parts(self.missing, MISSING_CODE)

    @property
    def recodings(self) -> list[tuple[str, ...]]:
        """Each rule's column, the file's value and ours."""
        return _parts(self.recode, RECODE)


AS_OURS = Layout()


def _parts(rules: tuple[str, ...], pattern: re.Pattern[str]) -> list[tuple[str, ...]]:
    return [tuple(tidy(part) for part in found.groups("")) for found in map(pattern.fullmatch, rules) if found]


def _checked(rules: tuple[str, ...], pattern: re.Pattern[str], form: str) -> tuple[str, ...]:
    if wrong := [rule for rule in rules if not pattern.fullmatch(rule)]:
        raise ValueError(f"{wrong[0][:60]!r} should be {form}")
    return rules


def _ends(scale: str) -> tuple[float, float] | None:
    low, high = map(parse_number, found.groups()) if (found := RANGE.fullmatch(scale)) else (None, None)
    return None if low is None or high is None or low == high else (low, high)
