"""An exported table: which rows, who may read them, and how they are read and written."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import IO, Any

from django.db import models
from django.db.models import F, Q, QuerySet

from governance.package.columns import FOR_CSV, Column, Level, Row, Type
from studies.access import Right
from studies.models import Study

# A subclass comes before its base.
TYPES: dict[Any, Type] = {
    models.BooleanField: Type.BOOLEAN,
    models.IntegerField: Type.INTEGER,
    models.FloatField: Type.NUMBER,
    models.DecimalField: Type.NUMBER,
    models.DateTimeField: Type.DATETIME,
    models.DateField: Type.DATE,
    models.JSONField: Type.JSON,
}
ROWS_AT_ONCE = 500


@dataclass
class Table:
    """The one declaration behind a table's JSON, CSV, sheet, filters, codebook and schemas."""

    name: str
    description: str
    base: QuerySet[Any]
    study_path: str
    right: Right
    columns: Sequence[Column]
    key: Sequence[str] = ()

    def __post_init__(self) -> None:
        self.columns = [self._completed(column) for column in self.columns]

    def _completed(self, column: Column) -> Column:
        if column.source is None:
            return column
        source = F(column.source or column.name) if isinstance(column.source, str) else column.source
        field = self.base.annotate(_value=source).query.annotations["_value"].output_field
        return replace(
            column,
            source=source,
            type=next((kind for base, kind in TYPES.items() if isinstance(field, base)), Type.STRING),
            categories=column.categories or {value: str(label) for value, label in field.flatchoices if value != ""},
        )

    def columns_in(self, study: Study, level: Level) -> list[Column]:
        return [column for column in self.columns if column.is_in(level)]

    def select(self, study: Study, where: Q | None = None) -> QuerySet[Any]:
        """The study's records. `where` knows a column by its name after an underscore."""
        aliases = {f"_{column.name}": column.source for column in self.columns if column.source is not None}
        return self.base.filter(**{self.study_path: study.pk}).alias(**aliases).filter(where or Q()).order_by("pk")

    def rows(self, records: QuerySet[Any], columns: Sequence[Column]) -> Iterator[Row]:
        """Each record's values by column, read in pieces."""
        names = [column.name for column in columns]
        for values in records.values_list(*(F(f"_{name}") for name in names)).iterator(ROWS_AT_ONCE):
            yield dict(zip(names, values, strict=True))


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
