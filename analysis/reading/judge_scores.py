"""A judge's scores from a file: one row per text."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from analysis.reading.cells import Cells, read_frame
from language.errors import InputError
from language.tables import Source

DIMENSIONS = ("analogical", "holistic", "event")


def read_judge_scores(
    source: Source, name: str | None = None, mapping: Mapping[str, str] | None = None
) -> pd.DataFrame:
    return clean_judge_scores(read_frame(source, name, ("text",), DIMENSIONS, mapping))


def clean_judge_scores(frame: pd.DataFrame) -> pd.DataFrame:
    """One row per distinct `text`, with `analogical`, `holistic` and `event` from 0 to 1, or NaN."""
    cells = Cells(frame, "The judge scores", ("text",), DIMENSIONS)
    if not any(map(cells.has, DIMENSIONS)):
        raise InputError(f"{cells.name} has no scores: it needs a column 'analogical', 'holistic' or 'event'.")
    columns: dict[str, Sequence[Any]] = {"text": cells.texts("text")}
    for dimension in DIMENSIONS:
        columns[dimension] = cells.numbers(dimension, 0, 1) if cells.has(dimension) else [None] * len(cells)
    first: dict[str, int] = {}
    for row, text in enumerate(columns["text"]):
        earlier = first.setdefault(text, row)
        if any(columns[dimension][row] != columns[dimension][earlier] for dimension in DIMENSIONS):
            raise cells.error(row, f"this text has other scores in row {cells.row_labels[earlier]}.")
    scores = cells.frame(columns, ["text"], **dict.fromkeys(DIMENSIONS, float))
    return scores[scores["text"] != ""].drop_duplicates("text", ignore_index=True)
