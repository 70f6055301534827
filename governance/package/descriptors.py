"""What describes a package's tables: the codebook, datapackage.json (Frictionless) and Psych-DS's description."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from governance.package.columns import LEVELS, Column, Level, Row, Type
from governance.package.table import Table
from studies.models import Study

CODEBOOK = [
    Column(name, name, None) for name in ("table", "column", "type", "label", "scale", "values", "sensitivity")
]
# A column with one of these names refers to the table that has it as its key.
REFERENCES = {"session": "sessions", "participant": "participants"}


@dataclass(frozen=True)
class Resource:
    """A table as it was written."""

    table: Table
    columns: Sequence[Column]
    rows: int
    sha256: str


def path_of(table: Table) -> str:
    """Psych-DS asks for data/KEYWORD-VALUE_data.csv, with only letters and digits in the value."""
    return f"data/table-{table.name.replace('_', '')}_data.csv"


def codebook(resources: Sequence[Resource]) -> Iterator[Row]:
    for resource in resources:
        for column in resource.columns:
            marks = {"identifier": column.identifying, "free text": column.free_text, "clock time": column.is_clock}
            yield {
                "table": resource.table.name,
                "column": column.name,
                "type": str(column.type),
                "label": column.label,
                "scale": "UTC" if column.type is Type.DATETIME else column.scale,
                "values": "; ".join(f"{value} = {label}" for value, label in column.categories.items()),
                "sensitivity": next((mark for mark, applies in marks.items() if applies), ""),
            }


def datapackage(study: Study, level: Level, resources: Sequence[Resource]) -> dict[str, Any]:
    names = {resource.table.name for resource in resources}
    return {
        "name": study.slug.lower(),
        "title": study.name,
        "description": LEVELS[level],
        "resources": [
            {
                "name": resource.table.name,
                "description": resource.table.description,
                "type": "table",
                "path": path_of(resource.table),
                "format": "csv",
                "mediatype": "text/csv",
                "encoding": "utf-8",
                "hash": f"sha256:{resource.sha256}",
                "rows": resource.rows,
                "dialect": {"delimiter": ",", "quoteChar": '"', "doubleQuote": True, "skipInitialSpace": False},
                "schema": _schema(resource, names - {resource.table.name}),
            }
            for resource in resources
        ],
    }


def _schema(resource: Resource, others: set[str]) -> dict[str, Any]:
    schema: dict[str, Any] = {"fields": [_field(column) for column in resource.columns], "missingValues": [""]}
    if resource.table.key:
        schema["primaryKey"] = list(resource.table.key)
    if references := [column.name for column in resource.columns if REFERENCES.get(column.name) in others]:
        schema["foreignKeys"] = [
            {"fields": [name], "reference": {"resource": REFERENCES[name], "fields": [name]}} for name in references
        ]
    return schema


def _field(column: Column) -> dict[str, Any]:
    field: dict[str, Any] = {
        "name": column.name,
        "type": str(Type.STRING if column.type is Type.JSON else column.type),
        "description": column.label,
    }
    if column.categories:
        field["categories"] = [{"value": value, "label": label} for value, label in column.categories.items()]
        field["constraints"] = {"enum": list(column.categories)}
    return field


def dataset_description(study: Study, level: Level, resources: Sequence[Resource]) -> dict[str, Any]:
    """Psych-DS has one list of variables for all tables, so a name that several use is described for each."""
    meanings: dict[str, dict[str, list[str]]] = {}
    for resource in resources:
        for column in resource.columns:
            meanings.setdefault(column.name, {}).setdefault(column.label, []).append(resource.table.name)
    return {
        "@context": "https://schema.org/",
        "@type": "Dataset",
        "name": study.name,
        "description": f"Data of a group experiment run on Commonground. {LEVELS[level]}",
        "schemaVersion": "Psych-DS 0.4.0",
        "variableMeasured": [
            {
                "@type": "PropertyValue",
                "name": name,
                "description": " ".join(f"In {', '.join(tables)}: {label}" for label, tables in labels.items()),
            }
            for name, labels in meanings.items()
        ],
    }
