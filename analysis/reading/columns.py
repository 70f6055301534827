"""How a game's own columns of the transcript are read. A cell that cannot be read stops with its row and the cause."""

import math
import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass

from analysis.reading.cells import Cells, whole_number
from language.tables import MISSING, parse_number

OF_A_TURN = ("round", "player")
REQUIRED = (*OF_A_TURN, "text")
MARKS = ("excluded", "rehearsal")
SPLITS = ("model", "persona", "told")
OF_TEXTS = ("language", "embedder")
OPTIONAL = (
    "game",
    "session",
    "condition",
    "phase",
    "kind",
    "partner",
    "status",
    "erased",
    *MARKS,
    "run",
    *SPLITS,
)
OF_REPLIES = ("first_reply", "repairs", "redraws")
FIRST_REPLIES = ("read", "unreadable", "empty", "refused")
SHARED = [*REQUIRED, *OPTIONAL, *OF_TEXTS, *OF_REPLIES]
OF_STEPS = ("step", "group", "role", "committed")
FIXED_GROUP = "fixed_group"  # Reading adds this column where players keep their `group` for a whole game.
OF_PARTS = ("part", "part_number", FIXED_GROUP, "group_matched")
STEP_RANK = "step_rank"  # Reading adds this column to a session with steps, and to no other.
IN_CONVERSATION = "in_conversation"  # Reading adds this mark to the rows of a conversation.
LOST_PLAYERS = "lost_players"  # This marks the rows of a conversation from whose session a player was excluded.
OF_MESSAGES = ("message", "seconds", "seen", "hidden", IN_CONVERSATION)
YES = ("true", "1", "yes")
MISSING_CODE = ". If a code stands for no answer, name it (--missing CODE)"

Reader = Callable[[Cells, str], Sequence[Hashable]]
"""Gives a column's value in each row, None for a blank. The cells hold `session` and `player` too."""


@dataclass(frozen=True)
class Implied:
    """A reader that is called even if the file lacks its column, since other columns may imply the values."""

    read: Reader

    def __call__(self, cells: Cells, column: str) -> Sequence[Hashable]:
        return self.read(cells, column)


def number(low: float = -math.inf, high: float = math.inf) -> Reader:
    return lambda cells, column: cells.numbers(column, low, high)


def whole(low: int, high: int, words: Mapping[str, int] | None = None, advice: str = "") -> Reader:
    """A whole number, or one of the lower-case `words`. In a column that was rescaled it may lie between two."""

    def parse(cell: str) -> int | None:
        return (words or {}).get(cell.replace("_", " "), whole_number(cell, low, high))

    def parse_rescaled(cell: str) -> float | None:
        if (step := parse(cell)) is not None:
            return step
        return exact if (exact := parse_number(cell)) is not None and low <= exact <= high else None

    def read(cells: Cells, column: str) -> Sequence[Hashable]:
        if column in cells.rescaled:
            return cells.parsed(column, parse_rescaled, f"a number from {low} to {high}")
        return cells.parsed(column, parse, f"a whole number from {low} to {high}{advice}")

    return read


def one_of(*labels: str, **synonyms: str) -> Reader:
    """One of the lower-case labels, in any case."""
    known = {label: label for label in labels} | synonyms
    expected = " or ".join(filter(None, [", ".join(labels[:-1]), labels[-1]]))

    def read(cells: Cells, column: str) -> Sequence[Hashable]:
        advice = (
            f". Say what its values mean (--recode {column}:VALUE={labels[0]}), "
            f"or that the file has no such column (--column {column}=)"
        )
        return cells.parsed(column, known.get, expected + advice * ("text" in cells.columns))  # in a transcript

    return read


def text(cells: Cells, column: str) -> list[str | None]:
    return [cell or None for cell in cells.texts(column)]


def label(cells: Cells, column: str) -> list[str | None]:
    """A name to group by. NA and its like are blanks, and 3.0, as pandas writes it beside a blank, is 3."""
    names = {cell: re.sub(r"^(\d+)[.,]0$", r"\1", cell) for cell in set(cells.texts(column))}
    return [None if cell.casefold() in MISSING else names[cell] for cell in cells.texts(column)]


def marks(cells: Cells, column: str) -> list[bool | None]:
    return [cell.casefold() in YES or parse_number(cell) == 1 or None for cell in cells.columns[column]]


def of_session(read: Reader) -> Reader:
    """A value that belongs to a whole session: it may be given once, but may not change."""
    return _constant(read, "session")


def of_player(read: Reader) -> Reader:
    """The same for a player."""
    return _constant(read, "player")


def _constant(read: Reader, owner: str) -> Reader:
    def constant(cells: Cells, column: str) -> list[Hashable]:
        values = read(cells, column)
        owners = list(zip(cells.columns["session"], cells.columns[owner], strict=True))
        first: dict[tuple[str, str], int] = {}
        for row, (key, value) in enumerate(zip(owners, values, strict=True)):
            if value is not None and values[earlier := first.setdefault(key, row)] != value:
                raise cells.error(
                    row,
                    f"the {column} of {owner} {key[1]!r} is {value!r} here, "
                    f"but {values[earlier]!r} in row {cells.row_labels[earlier]}.",
                )
        return [values[first[key]] if key in first else None for key in owners]

    return constant


ROLE = of_player(one_of("adaptive", "committed", biased="committed"))
