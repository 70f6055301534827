"""A table's cells as text, numbers and labels, with messages that name the row."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from analysis.limits import file_limits
from language.errors import InputError
from language.tables import LIMITS, MISSING, Source, header_key, parse_number, read_table, tidy

MAX_TEXT_LENGTH = 20_000
TRUTHS = {"true": 1.0, "false": 0.0}

Value = TypeVar("Value")


def read_frame(
    source: Source,
    name: str | None,
    required: Sequence[str],
    optional: Sequence[str],
    mapping: Mapping[str, str] | None,
) -> pd.DataFrame:
    """A file as a DataFrame of text, indexed by row number. Its `attrs` hold its name, headings and notes."""
    limits = LIMITS if isinstance(source, bytes) else file_limits()  # Bytes come from an upload.
    table = read_table(source, name, required, optional, mapping, limits=limits)
    frame = pd.DataFrame(table.columns, index=table.row_numbers, dtype=object)
    frame.attrs.update(name=table.name, notes=table.notes, header=table.header, headings=table.headings)
    return frame


def records(table: pd.DataFrame | None) -> list[dict[str, Any]]:
    """A clean table's rows for a JSON field, with None for NaN."""
    return [] if table is None else table.astype(object).where(table.notna(), None).to_dict("records")


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return tidy(value)
    if isinstance(value, list | tuple | np.ndarray):
        return json.dumps([as_text(item) for item in value])
    if pd.isna(value):
        return ""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


class Cells:
    """The named columns of any DataFrame as lists of text, without its blank rows."""

    def __init__(self, frame: pd.DataFrame, name: str, required: Sequence[str], optional: Sequence[str]) -> None:
        self.name = frame.attrs.get("name", name)
        self.notes = list(frame.attrs.get("notes", []))
        self.rescaled = list(frame.attrs.get("rescaled", []))
        self.preparation = list(frame.attrs.get("preparation", []))
        self.problems = list(frame.attrs.get("problems", []))
        self.is_from_site = False
        keys = [header_key(column) for column in frame.columns]
        counts = Counter(keys)
        columns = {}
        for column in [*required, *optional]:
            if counts[header_key(column)] > 1:
                raise InputError(f"{self.name}: the column {column!r} appears twice.")
            if header_key(column) in counts:
                columns[column] = [as_text(value) for value in frame.iloc[:, keys.index(header_key(column))].tolist()]
            elif column in required:
                present = ", ".join(map(str, frame.columns)) or "none"
                raise InputError(f"{self.name} is missing the column {column!r}. Its columns are: {present}.")
        kept = [row for row, cells in enumerate(zip(*columns.values(), strict=True)) if any(cells)]
        labels = frame.index.tolist()
        self.row_labels = [labels[row] for row in kept]
        self.columns = {column: [cells[row] for row in kept] for column, cells in columns.items()}

    def __len__(self) -> int:
        return len(self.row_labels)

    def only(self, rows: Sequence[int]) -> "Cells":
        part = copy(self)
        part.row_labels = [self.row_labels[row] for row in rows]
        part.columns = {column: [cells[row] for row in rows] for column, cells in self.columns.items()}
        return part

    def players_by_session(self) -> dict[str, set[str]]:
        members = defaultdict(set)
        for session, player in zip(self.columns["session"], self.columns["player"], strict=True):
            members[session].add(player)
        return members

    def has(self, column: str) -> bool:
        """Whether the column is there and holds anything."""
        return any(self.columns.get(column, ()))

    def error(self, row: int, cause: str) -> InputError:
        return InputError(f"{self.name}, row {self.row_labels[row]}: {cause}")

    @contextmanager
    def noting_problems(self) -> Iterator[None]:
        """A refusal in the block waits for `raise_problems`, so that all of a file's faults are told at once."""
        try:
            yield
        except InputError as error:
            self.problems.append(str(error))

    def raise_problems(self) -> None:
        if self.problems:
            raise InputError("\n".join(dict.fromkeys(self.problems)))

    def texts(self, column: str) -> list[str]:
        for row, cell in enumerate(self.columns[column]):
            if len(cell) > MAX_TEXT_LENGTH:
                raise self.error(row, f"the {column} has {len(cell):,} characters; the limit is {MAX_TEXT_LENGTH:,}.")
        return self.columns[column]

    def names(self, column: str) -> list[str]:
        """A column that every row must fill."""
        if "" in self.columns[column]:
            raise self.error(self.columns[column].index(""), f"the {column} is empty.")
        return self.texts(column)

    def parsed(self, column: str, parse: Callable[[str], Value | None], expected: str) -> list[Value | None]:
        """Each cell through `parse`, which gives None for what it cannot read. A missing cell is None."""
        known: dict[str, Value | None] = {}
        for row, cell in enumerate(self.columns[column]):
            if cell not in known:
                known[cell] = parse(cell.casefold())
                if known[cell] is None and cell.casefold() not in MISSING:
                    raise self.error(row, f"the {column} is {cell[:60]!r}, but must be {expected}.")
        return [known[cell] for cell in self.columns[column]]

    def numbers(self, column: str, low: float, high: float, advice: str = "") -> list[float | None]:
        def parse(cell: str) -> float | None:
            number = TRUTHS.get(cell, parse_number(cell))
            return number if number is not None and low <= number <= high else None

        bounded = math.isfinite(low) or math.isfinite(high)
        return self.parsed(column, parse, "a number" + (f" from {low:g} to {high:g}" if bounded else "") + advice)

    def rounds(self) -> list[int]:
        self.names("round")
        rounds = self.parsed("round", lambda cell: whole_number(cell, 0, 10**6), "a whole number from 0 to 1,000,000")
        if None in rounds:
            row = rounds.index(None)
            raise self.error(row, f"the round is {self.columns['round'][row]!r}, but must be a whole number.")
        return [number for number in rounds if number is not None]

    def frame(self, columns: Mapping[str, Sequence[Any]], order: Sequence[str], **types: type) -> pd.DataFrame:
        """The checked columns, sorted so that the order of the source's rows cannot matter."""
        frame = pd.DataFrame(
            {name: pd.Series(values, dtype=types.get(name, object)) for name, values in columns.items()}
        )
        frame = frame.sort_values([column for column in order if column in frame], kind="stable", ignore_index=True)
        frame.attrs.update(notes=self.notes, rescaled=self.rescaled, preparation=self.preparation)
        return frame


def whole_number(cell: str, low: int, high: int) -> int | None:
    number = parse_number(cell)
    return int(number) if number is not None and number.is_integer() and low <= number <= high else None
