"""Rows as JSON and as exact CSV."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import IO

from governance.package.columns import FOR_CSV, Column, Row


def as_json(columns: Sequence[Column], row: Row) -> Row:
    return {column.name: column.for_json(row[column.name]) for column in columns}


def write_csv(file: IO[bytes], columns: Sequence[Column], rows: Iterable[Row]) -> int:
    """Write UTF-8 with every text exactly as it is stored, and say how many rows there were."""
    names = [column.name for column in columns]
    converted = [(place, FOR_CSV[column.type]) for place, column in enumerate(columns) if column.type in FOR_CSV]
    text = io.TextIOWrapper(file, encoding="utf-8", errors="backslashreplace", newline="")
    writer, written = csv.writer(text), 0
    writer.writerow(names)
    for row in rows:
        cells = [row[name] for name in names]
        for place, convert in converted:
            if cells[place] is not None:
                cells[place] = convert(cells[place])
        writer.writerow(cells)
        written += 1
    text.detach()
    return written
