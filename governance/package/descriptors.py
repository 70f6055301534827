"""What describes a package's tables: the codebook, datapackage.json (Frictionless) and Psych-DS's description."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from governance.package.columns import LEVELS, Column, Level, Row, Type
from governance.package.table import OF_A_GAME, Table
from questionnaires.models import Question
from questionnaires.placeholders import fill, values_in_study
from studies.models import Study

CODEBOOK = [Column(name, name, None) for name in ("table", "column", "type", "label", "scale", "values", "sensitivity")]
# A column with one of these names refers to the table that has it as its key.
REFERENCES = {"session": "sessions", "participant": "participants"}
# A descriptor that names no profile counts as version 1, which has no `categories`.
PROFILES = "https://datapackage.org/profiles/2.0"


@dataclass(frozen=True)
class Resource:
    """A table as it was written."""

    table: Table
    columns: Sequence[Column]
    rows: int
    sha256: str

    @property
    def is_by_game(self) -> bool:
        """Whether each row belongs to one of the games of a study with parts."""
        return any(column.label == OF_A_GAME for column in self.columns)

    @property
    def description(self) -> str:
        return self.table.description + " Each game has rows of its own, which `part` names." * self.is_by_game


def path_of(table: Table) -> str:
    """Psych-DS asks for data/KEYWORD-VALUE_data.csv, with only letters and digits in the value."""
    return f"data/table-{table.name.replace('_', '')}_data.csv"


def codebook(study: Study, resources: Sequence[Resource]) -> Iterator[Row]:
    """A row for each column, and then one for each question, since all questions share the table of answers."""
    for resource in resources:
        for column in resource.columns:
            marks = {"identifier": column.identifying, "free text": column.free_text, "clock time": column.is_clock}
            yield {
                "table": resource.table.name,
                "column": column.name,
                "type": str(column.type),
                "label": column.label,
                "scale": "UTC" if column.type is Type.DATETIME else column.scale,
                "values": _coded(column.categories.items()),
                "sensitivity": next((mark for mark, applies in marks.items() if applies), ""),
            }
    questions = Question.objects.filter(questionnaire__study=study).select_related("questionnaire__part")
    values = values_in_study(study, questions := questions.order_by("questionnaire", "position", "id"))
    for question in questions:
        for row in _question_rows(question):
            yield row | {name: fill(row[name], values) for name in ("label", "values")}


def _coded(categories: Iterable[tuple[Any, str]]) -> str:
    return "; ".join(f"{value} = {label}" for value, label in categories)


def _question_rows(question: Question) -> Iterator[Row]:
    is_text, options = question.kind == Question.Kind.TEXT, question.option_list
    has_options = question.kind in Question.WITH_OPTIONS
    coded = {code: option for code, option in zip(question.codes, options, strict=True) if code is not None}
    low, high = (min(coded), max(coded)) if has_options and coded else (question.minimum, question.maximum)
    stage = "" if question.questionnaire.stage == "probe" else f"stage = {question.questionnaire.name}, "
    where = f"{'text' if is_text else 'number'} where {stage}question = {question.key}"
    for number, row in enumerate(question.row_list or [""], 1):
        yield {
            "table": "probes" if question.questionnaire.stage == "probe" else "answers",
            "column": f"{where}, row = {number}" if row else where,
            "type": str(Type.STRING if is_text else Type.NUMBER),
            "label": f"{question.text} {row}".strip(),
            "scale": " ".join(f"{word} {end}" for word, end in (("from", low), ("up to", high)) if end is not None),
            "values": _coded(coded.items() if has_options else zip((low, high), options, strict=False)),
            "sensitivity": "free text" if is_text else "",
        }


def datapackage(study: Study, level: Level, resources: Sequence[Resource]) -> dict[str, Any]:
    return {
        "$schema": f"{PROFILES}/datapackage.json",
        "name": study.slug.lower(),
        "title": study.name,
        "description": LEVELS[level],
        "resources": [
            {
                "$schema": f"{PROFILES}/dataresource.json",
                "name": resource.table.name,
                "description": resource.description,
                "type": "table",
                "path": path_of(resource.table),
                "format": "csv",
                "mediatype": "text/csv",
                "encoding": "utf-8",
                "hash": f"sha256:{resource.sha256}",
                "rows": resource.rows,
                "dialect": {"delimiter": ",", "quoteChar": '"', "doubleQuote": True, "skipInitialSpace": False},
                "schema": _schema(resource, {each.table.name: each for each in resources if each is not resource}),
            }
            for resource in resources
        ],
    }


def _schema(resource: Resource, others: Mapping[str, Resource]) -> dict[str, Any]:
    schema: dict[str, Any] = {"fields": [_field(column) for column in resource.columns], "missingValues": [""]}
    if resource.table.key:
        schema["primaryKey"] = [name for name in resource.table.key if any(c.name == name for c in resource.columns)]
    if references := list(_references(resource, others)):
        schema["foreignKeys"] = [
            {"fields": fields, "reference": {"resource": table, "fields": fields}} for table, fields in references
        ]
    return schema


def _references(resource: Resource, others: Mapping[str, Resource]) -> Iterator[tuple[str, list[str]]]:
    """With parts, a session's name alone is no key of the table of sessions."""
    for column in resource.columns:
        if other := others.get(REFERENCES.get(column.name, "")):
            if not other.is_by_game:
                yield other.table.name, [column.name]
            elif resource.is_by_game:
                yield other.table.name, [column.name, "part"]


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
