"""Query strings and JSON bodies. A table's filters and the schema of its rows follow from its columns."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from drf_spectacular.utils import inline_serializer
from rest_framework import serializers
from rest_framework.request import Request

from governance.package.columns import LEVELS, Column, Level, Type
from governance.package.table import Filter, Lookup, Table
from language.errors import InputError
from language.validation_messages import unknown_name

PAGE_ROWS = 1000
MAX_PAGE_ROWS = 10_000
MAX_BODY_BYTES = 200_000
LARGEST = 2**63 - 1

FIELDS: dict[Type, Any] = {
    Type.STRING: serializers.CharField,
    Type.INTEGER: serializers.IntegerField,
    Type.NUMBER: serializers.FloatField,
    Type.BOOLEAN: serializers.BooleanField,
    Type.DATETIME: serializers.DateTimeField,
    Type.DATE: serializers.DateField,
    Type.JSON: serializers.JSONField,
}


class FormatQuery(serializers.Serializer[Any]):
    format = serializers.ChoiceField(["json", "csv"], required=False, help_text="A CSV holds all rows, with no pages.")


class LevelQuery(serializers.Serializer[Any]):
    level = serializers.ChoiceField(
        [str(level) for level in LEVELS], default=str(Level.PSEUDONYMISED), help_text=" ".join(LEVELS.values())
    )


class PageQuery(FormatQuery, LevelQuery):
    limit = serializers.IntegerField(default=PAGE_ROWS, min_value=1, max_value=MAX_PAGE_ROWS, help_text="Rows a page.")
    cursor = serializers.IntegerField(default=0, min_value=0, max_value=LARGEST, help_text="As given in `next`.")


def read_query(request: Request, schema: type[serializers.Serializer[Any]]) -> dict[str, Any]:
    for name, values in request.query_params.lists():
        if len(values) > 1:
            raise InputError(f"{name[:60]}: Give it only once.")
    return validated(request.query_params.dict(), schema)


def read_body(request: Request, schema: type[serializers.Serializer[Any]]) -> dict[str, Any]:
    if int(request.headers.get("Content-Length") or 0) > MAX_BODY_BYTES:
        raise InputError(f"The body may have {MAX_BODY_BYTES:,} bytes at most.")
    try:
        given = json.loads(request.body or "{}")
    except (ValueError, RecursionError):
        given = None
    if not isinstance(given, dict):
        raise InputError("The body must be a JSON object, or empty.")
    return validated(given, schema)


def read_form_or_body(request: Request, schema: type[serializers.Serializer[Any]]) -> dict[str, Any]:
    """Some clients send even an empty POST as a form, and curl calls JSON one unless it is told otherwise."""
    form = request._request.POST
    is_form = "form" in request.content_type and not any(name.lstrip().startswith("{") for name in form)
    return validated(form.dict(), schema) if is_form else read_body(request, schema)


def validated(given: dict[str, Any], schema: type[serializers.Serializer[Any]]) -> dict[str, Any]:
    """An unknown name is refused: a mistyped filter would quietly give every row, and a mistyped cap set none."""
    values = schema(data=given)
    for name in given.keys() - values.fields.keys():
        raise InputError(f"{name[:60]}: {unknown_name('parameter', name[:60], values.fields)}")
    values.is_valid(raise_exception=True)
    return dict(values.validated_data)


def wants_csv(request: Request) -> bool:
    by_header = "csv" if request.headers.get("Accept", "").startswith("text/csv") else "json"
    return request.query_params.get("format", by_header) == "csv"


def _filters(table: Table) -> Iterator[tuple[str, Column, Lookup, str]]:
    """(parameter, column, lookup, description)."""
    for column in table.filterable:
        if column.type is Type.DATETIME:
            yield f"{column.name}_after", column, "gte", "At or after this time (ISO 8601)."
            yield f"{column.name}_before", column, "lt", "Before this time (ISO 8601)."
        elif column.type in (Type.STRING, Type.INTEGER, Type.BOOLEAN):
            yield column.name, column, "exact", column.label
        if column.name == "round":
            yield "round_min", column, "gte", "From this round on."
            yield "round_max", column, "lte", "Up to and with this round."


def _field(column: Column, about: str) -> Any:
    if column.categories:
        return serializers.ChoiceField(list(column.categories), required=False, help_text=about)
    limits = {"min_value": -LARGEST, "max_value": LARGEST} if column.type is Type.INTEGER else {}
    return FIELDS[column.type](required=False, help_text=about, **limits)


class TableQuery:
    def __init__(self, table: Table) -> None:
        self.known = list(_filters(table))
        self.schema = type("Query", (PageQuery,), {name: _field(of, about) for name, of, _, about in self.known})

    def filters(self, query: Mapping[str, Any]) -> list[Filter]:
        return [Filter(column.name, lookup, query[name]) for name, column, lookup, _ in self.known if name in query]


def page_schema(table: Table) -> Any:
    name = table.name.title().replace("_", "")
    row = {
        column.name: FIELDS[column.type](required=False, allow_null=True, help_text=column.label)
        for column in table.columns
    }
    return inline_serializer(
        f"{name}Page",
        {
            "count": serializers.IntegerField(help_text="The rows on all pages together."),
            "next": serializers.URLField(allow_null=True),
            "results": inline_serializer(f"{name}Row", row, many=True),
        },
    )
