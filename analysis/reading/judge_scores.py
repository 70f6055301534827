"""A judge's scores from a file: one row per text."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from analysis.installed import built_in_codebook
from analysis.reading.cells import Cells, read_frame
from language.errors import InputError
from language.tables import Source


def read_judge_scores(
    source: Source, name: str | None = None, mapping: Mapping[str, str] | None = None
) -> pd.DataFrame:
    return clean_judge_scores(read_frame(source, name, ("text",), list(built_in_codebook().scales), mapping))


def clean_judge_scores(frame: pd.DataFrame) -> pd.DataFrame:
    """One row per distinct `text`, with a score or NaN for each code of the built-in codebook."""
    scales = built_in_codebook().scales
    cells = Cells(frame, "The judge scores", ("text",), list(scales))
    if not any(map(cells.has, scales)):
        *others, last = map(repr, scales)
        raise InputError(f"{cells.name} has no scores: it needs a column {', '.join(others)} or {last}.")
    columns: dict[str, Sequence[Any]] = {"text": cells.texts("text")}
    for dimension, (low, high) in scales.items():
        columns[dimension] = cells.numbers(dimension, low, high) if cells.has(dimension) else [None] * len(cells)
    first: dict[str, int] = {}
    for row, text in enumerate(columns["text"]):
        earlier = first.setdefault(text, row)
        if any(columns[dimension][row] != columns[dimension][earlier] for dimension in scales):
            raise cells.error(row, f"this text has other scores in row {cells.row_labels[earlier]}.")
    scores = cells.frame(columns, ["text"], **dict.fromkeys(scales, float))
    return scores[scores["text"] != ""].drop_duplicates("text", ignore_index=True)
