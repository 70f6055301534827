"""Personas: a table with one row for each kind of agent.

A row has a `name`, and may have a `model` and the starting values of its game. Any other column fills a placeholder.
"""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Protocol

from pydantic import TypeAdapter, ValidationError

from language.errors import InputError
from language.tables import MISSING, Limits, NotedRows, parse_number, read_table
from language.validation_messages import validation_message
from studies.placeholders import PLACEHOLDER

Persona = Mapping[str, Any]

MAX_PERSONAS, MAX_COLUMNS, MAX_BYTES = 1000, 100, 5_000_000
MAX_NAME, MAX_CELL = 200, 5000
COLUMN = re.compile(r"\w{1,60}")
SUMMARY = re.compile(r"(grand |sub)?(totals?|sum|mean|average|count):?", re.IGNORECASE)


class WithPersonas(Protocol):
    """What personas need of a game's settings."""

    starting_values: ClassVar[Mapping[str, Any]]
    left_to_personas: ClassVar[tuple[str, ...]]

    @property
    def personas(self) -> Sequence[Persona]: ...
    def prompt_settings(self) -> dict[str, list[str]]: ...


def _text(cell: object) -> str:
    return str(cell).lower() if isinstance(cell, bool) else str(cell).strip()


def by_name(settings: WithPersonas) -> dict[str, Persona]:
    """A row without a name goes by its number."""
    return {_text(row.get("name", "")) or f"persona {number}": row for number, row in enumerate(settings.personas, 1)}


def model_of(persona: Persona) -> str:
    """MODEL, ENDPOINT | MODEL, or nothing for the condition's own."""
    return _text(persona.get("model", ""))


def placeholders(settings: WithPersonas) -> list[str]:
    """The columns that a prompt can use."""
    return sorted({column for row in settings.personas for column in row} - {"model", *settings.starting_values})


def words_of(settings: WithPersonas, name: str) -> dict[str, str]:
    """What fills the placeholders for a persona, and blanks for a seat that has none."""
    row = by_name(settings).get(name, {})
    return {column: _text(row.get(column, "")) for column in placeholders(settings)}


def starting_values(settings: WithPersonas, persona: Persona) -> dict[str, Any]:
    """Return the seat's values that the row sets, in their declared types. For a number, NA sets nothing."""
    values = {}
    for column, kind in settings.starting_values.items():
        if text := _text(persona.get(column, "")):
            adapter = TypeAdapter(kind)
            is_number = adapter.json_schema().get("type") in ("integer", "number")
            if is_number and text.casefold() in MISSING:
                continue
            number = parse_number(text) if is_number else None
            try:
                values[column] = adapter.validate_python(text if number is None else number)
            except ValidationError as error:
                raise InputError(f"{column}: {validation_message(error.errors()[0])}") from None
    return values


def _used(phases: Iterable[WithPersonas]) -> set[str]:
    prompts = (getattr(settings, name) for settings in phases for name in settings.prompt_settings())
    return {name for prompt in prompts for name in PLACEHOLDER.findall(prompt)}


def _row_problems(settings: WithPersonas, row: Persona) -> Iterator[str]:
    taken = {name for known in settings.prompt_settings().values() for name in known}
    for column, cell in row.items():
        limit = MAX_NAME if column in ("name", "model") else MAX_CELL
        if not COLUMN.fullmatch(column):
            yield f"the column {column[:60]!r} needs a name of letters, digits and underscores."
        elif column in taken - {"name", "model", *settings.starting_values, *settings.left_to_personas}:
            yield f"the game fills {{{column}}} itself, so give that column another name."
        elif not isinstance(cell, str | int | float) or (isinstance(cell, float) and not math.isfinite(cell)):
            yield f"{column} must be a text or a number."
        elif "\0" in str(cell) or len(str(cell)) > limit:
            yield f"{column} must be plain text of {limit:,} characters at most."
    try:
        starting_values(settings, row)
    except InputError as error:
        yield str(error)


def problems(settings: WithPersonas) -> Iterator[str]:
    if len(placeholders(settings)) > MAX_COLUMNS:
        yield f"The table may have {MAX_COLUMNS} columns at most."
        return
    names: set[str] = set()
    needed = _used([settings]).intersection(placeholders(settings))
    for number, row in enumerate(settings.personas, 1):
        yield from (f"Row {number}: {problem}" for problem in _row_problems(settings, row))
        if lacking := sorted(needed - row.keys()):
            yield f"Row {number} has no {lacking[0]}, which a prompt uses. For none, give it an empty text."
        if (name := _text(row.get("name", "")) or f"persona {number}") in names:
            yield f"Two personas are named {name!r}."
        names.add(name)


def warnings(settings: WithPersonas, phases: Iterable[WithPersonas]) -> Iterator[str]:
    used = _used(phases)
    for column in placeholders(settings):
        if column not in used and column != "name":
            yield f"No prompt holds {{{column}}}, so agents are not told that column of the personas."
        elif column in used and (blank := [n for n, row in by_name(settings).items() if row.get(column) == ""]):
            yield f"The persona {blank[0]!r} has an empty {column}, which leaves a gap in its prompt."


def read_persona_file(content: bytes, name: str) -> NotedRows[dict[str, str]]:
    """A table with a row for each persona. The header `Political view` gives the placeholder {political_view}."""
    table = read_table(content, name, likely=["name"], limits=Limits(MAX_BYTES, MAX_PERSONAS, MAX_COLUMNS))
    if not table.row_numbers:
        raise InputError(f"{name} has headings and no persona under them.")
    columns = {header: "_".join(re.findall(r"\w+", header.lower())) for header in table.columns}
    personas = NotedRows[dict[str, str]](notes=table.notes)
    for number, row in table.rows():
        personas.append(persona := {columns[header]: cell for header, cell in row.items()})
        if "model" in persona and persona["model"].casefold() in MISSING:
            persona["model"] = ""
        if SUMMARY.fullmatch(first := persona.get("name", next(iter(row.values())))):
            personas.notes.append(
                f"{name}, row {number}: {first!r} is read as a persona. If the row sums up the others, delete it."
            )
    for header, cells in table.columns.items():
        odd = [place for place, cell in enumerate(cells) if cell and parse_number(cell) is None]
        if odd and 2 * len(odd) < sum(map(bool, cells)):
            personas.notes.append(
                f"{name}, row {table.row_numbers[odd[0]]}: the {header} is {cells[odd[0]][:60]!r}, "
                "though the column mostly holds numbers."
            )
    return personas
