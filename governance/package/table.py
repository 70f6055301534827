"""An exported table: which rows it has, who may read them, and how they are read."""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from django.db import models
from django.db.models import F, QuerySet
from django.db.models.expressions import Col
from django.db.models.fields.json import KeyTransform

from governance.field_classes import FieldClass, class_of, is_free_text
from governance.package.columns import Column, Level, Row, Type
from studies.access import Right
from studies.models import Study
from studies.parts import has_parts

# A subclass comes before its base.
TYPES: dict[Any, Type] = {
    models.BooleanField: Type.BOOLEAN,
    models.IntegerField: Type.INTEGER,
    models.FloatField: Type.NUMBER,
    models.DecimalField: Type.NUMBER,
    models.DurationField: Type.NUMBER,
    models.DateTimeField: Type.DATETIME,
    models.DateField: Type.DATE,
    models.JSONField: Type.JSON,
}
ROWS_AT_ONCE = 500
OF_A_GAME = "The part that is the game. A session has one row in `sessions` for each of its games."

Lookup = Literal["exact", "gte", "lte", "lt"]
COMPARE = {"exact": operator.eq, "gte": operator.ge, "lte": operator.le, "lt": operator.lt}


class Filter(NamedTuple):
    column: str
    lookup: Lookup
    value: Any

    def passes(self, row: Row) -> bool:
        return row[self.column] is not None and COMPARE[self.lookup](row[self.column], self.value)


class Page(NamedTuple):
    """`cursor` is where the next page starts, and None on the last page."""

    total: int
    rows: list[Row]
    cursor: int | None


@dataclass
class Table:
    """The one declaration behind a table's JSON, CSV, sheet, filters, codebook and schemas.

    Where a study's rows are stored inside JSON and not as records, `listed` gives them; otherwise it gives None.
    """

    name: str
    description: str
    base: QuerySet[Any]
    study_path: str
    right: Right
    columns: Sequence[Column]
    key: Sequence[str] = ()
    listed: Callable[[Study], Iterable[Row] | None] = lambda study: None

    def __post_init__(self) -> None:
        self.columns = self.completed(self.columns)

    def completed(self, columns: Iterable[Column]) -> list[Column]:
        return [self._completed(column) for column in columns]

    def _completed(self, column: Column) -> Column:
        if column.source is None:
            return column
        source: Any = F(column.source or column.name) if isinstance(column.source, str) else column.source
        resolved: Any = self.base.annotate(_value=source).query.annotations["_value"]
        field = resolved.output_field
        read = [part.target for part in resolved.flatten() if isinstance(part, Col)]
        stored = next((kind for base, kind in TYPES.items() if isinstance(field, base)), Type.STRING)
        return replace(
            column,
            source=source,
            identifying=FieldClass.IDENTIFYING in map(class_of, read) and not column.of_researcher,
            free_text=column.free_text or (isinstance(resolved, Col) and is_free_text(resolved.target)),
            type=column.type if type(resolved) is KeyTransform else stored,
            categories=column.categories or {value: str(label) for value, label in field.flatchoices if value != ""},
        )

    @property
    def filterable(self) -> list[Column]:
        """An identifier is no filter, as it would end up in addresses and their logs."""
        return [column for column in self.columns if not (column.free_text or column.identifying)]

    def declared_in(self, study: Study) -> list[Column]:
        """The declared columns, as a study with parts or one without them has them."""
        if has_parts(study):
            return list(self.columns)
        plain = (column for column in self.columns if not column.needs_parts)
        return [replace(column, categories=column.categories_without_parts or column.categories) for column in plain]

    def columns_in(self, study: Study, level: Level) -> list[Column]:
        return [column for column in self.declared_in(study) if column.is_in(level)]

    def rows(self, study: Study, columns: Sequence[Column], filters: Sequence[Filter] = ()) -> Iterable[Row]:
        """The study's rows, read in pieces."""
        listed = self._listed(study, filters)
        return self._read(self._records(study, filters), columns) if listed is None else listed

    def page(self, study: Study, columns: Sequence[Column], filters: Sequence[Filter], cursor: int, size: int) -> Page:
        """Records are cut by id, so a row that arrives meanwhile neither repeats another nor pushes it out."""
        if (listed := self._listed(study, filters)) is not None:
            rows, end = list(listed), cursor + size
            return Page(len(rows), rows[cursor:end], end if end < len(rows) else None)
        records = self._records(study, filters)
        ids = list(records.filter(pk__gt=cursor).values_list("pk", flat=True)[: size + 1])
        rows = list(self._read(records.filter(pk__gt=cursor, pk__lte=max(ids[:size], default=0)), columns))
        return Page(records.count(), rows, ids[size - 1] if len(ids) > size else None)

    def _listed(self, study: Study, filters: Sequence[Filter]) -> Iterator[Row] | None:
        if (listed := self.listed(study)) is None:
            return None
        rows = ({column.name: row.get(column.name) for column in self.columns} for row in listed)
        return (row for row in rows if all(each.passes(row) for each in filters))

    def _records(self, study: Study, filters: Sequence[Filter]) -> QuerySet[Any]:
        sources: dict[str, Any] = {column.name: column.source for column in self.columns}
        records = self.base.filter(**{self.study_path: study.pk})
        records = records.alias(**{f"_{each.column}": sources[each.column] for each in filters})
        return records.filter(**{f"_{each.column}__{each.lookup}": each.value for each in filters}).order_by("pk")

    def _read(self, records: QuerySet[Any], columns: Sequence[Column]) -> Iterator[Row]:
        names = [column.name for column in columns]
        sources: list[Any] = [column.source for column in columns]
        for values in records.values_list(*sources).iterator(ROWS_AT_ONCE):
            yield dict(zip(names, values, strict=True))
