"""A study's whole design as Markdown. It is written from the study file, so that no part of it can be left out."""

import json
import re
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from analysis.design import DesignCondition, StudyDesign
from analysis.part_paths import split

# The sections that belong to the procedure. All others, and any that come to be, follow under "Other".
PROCEDURE = ("parts", "counterbalance", "probes", "questionnaires")
LONGEST_INLINE = 40


@dataclass(frozen=True)
class Materials:
    """What a `StudyDesign` lacks: the models by condition, with the site's defaults filled in, and the file's rest."""

    models: Mapping[str, list[str]]
    sections: Mapping[str, Any]
    seed: int


def plain(name: object) -> str:
    """The name on one line, with Markdown's special characters escaped."""
    return re.sub(r"([\\`*\[\]<>&~]|(?<!\w)_|_(?!\w))", r"\\\1", " ".join(str(name).split()))


def conditions(design: StudyDesign, materials: Materials) -> Iterator[str]:
    """Paragraphs with every setting but the prompts: those that all conditions share, and then each one's own."""
    stated = {each.name: _stated(each, materials) for each in design.conditions}
    first, *others = stated.values()
    shared = {key: value for key, value in first.items() if all(other.get(key) == value for other in others)}
    listed = []
    for place, each in enumerate(design.conditions):
        shown = {key: value for key, value in each.settings.items() if split(key)[1] in ("seats", "agents", "rounds")}
        shown |= {factor: levels[place] for factor, levels in design.factors.items()}
        control = " (the control)" if design.plan and design.plan.control == each.name else ""
        settings = ", ".join(f"{key} {value}" for key, value in shown.items())
        listed.append(
            f"- {plain(each.name)}{control}: the {' and the '.join(each.games.values())} game, with {plain(settings)}"
        )
        own = {key: value for key, value in stated[each.name].items() if key not in shared}
        listed += _items({key: value for key, value in own.items() if shown.get(key) != value}, "  ")
    yield "\n".join(listed)
    yield f"All conditions share these settings. Every random draw follows from the seed {materials.seed}."
    yield "\n".join(_items(shared))
    yield from _sections({key: materials.sections[key] for key in PROCEDURE if key in materials.sections})


def materials_of(design: StudyDesign, materials: Materials) -> Iterator[str]:
    """Paragraphs with the prompts that a model can meet, and with the file's remaining sections."""
    users: dict[str, dict[str, list[str]]] = {}
    for each in design.conditions:
        for key in each.prompts:
            if key not in each.unused and (text := str(each.settings[key])).strip():
                users.setdefault(key, {}).setdefault(text, []).append(each.name)
    if users:
        yield "### Prompts"
    for key, versions in users.items():
        for text, names in versions.items():
            where = "every condition" if len(names) == len(design.conditions) else plain("; ".join(names))
            yield f"`{key}`, in {where}:"
            yield _verbatim(text)
    yield from _sections({key: content for key, content in materials.sections.items() if key not in PROCEDURE})


def _stated(condition: DesignCondition, materials: Materials) -> dict[str, Any]:
    left_out = {*condition.prompts, *condition.unused}
    settings = {key: value for key, value in condition.settings.items() if key not in left_out}
    return settings | {"models in use": "; ".join(materials.models[condition.name])}


def _sections(sections: Mapping[str, Any]) -> Iterator[str]:
    for key, content in sections.items():
        yield f"### {key.capitalize()}"
        yield "\n".join(_items(content if isinstance(content, dict) else _numbered(key, content)))


def _numbered(name: str, rows: list[Any]) -> dict[str, Any]:
    return {f"{name.removesuffix('s')} {number}": row for number, row in enumerate(rows, 1)}


def _items(table: Mapping[str, Any], indent: str = "") -> Iterator[str]:
    """The lines of a nested list. What is empty is left out."""
    for key, value in table.items():
        label = f"{indent}- {plain(key)}:"
        if value in (None, "", [], {}):
            continue
        if isinstance(value, list) and all(isinstance(row, dict) for row in value):
            value = _numbered(key, value)
        if isinstance(value, dict) and not all(map(_is_short, value.values())):
            yield label
            yield from _items(value, indent + "  ")
        elif isinstance(value, dict):
            yield f"{label} {'; '.join(f'{plain(name)} = {_value(each)}' for name, each in value.items())}"
        elif isinstance(value, str) and "\n" in value:
            yield f"{label}\n\n{_verbatim(value, indent + '  ')}\n"
        else:
            yield f"{label} {_value(value)}"


def _is_short(value: object) -> bool:
    return not isinstance(value, dict | list) and "\n" not in str(value) and len(str(value)) <= LONGEST_INLINE


def _value(value: object) -> str:
    if isinstance(value, list) and all(isinstance(each, str | int) for each in value):
        return "; ".join(map(_value, value))
    return plain(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def _verbatim(text: str, indent: str = "") -> str:
    """The text as an indented code block, which no text can end early."""
    return textwrap.indent(text.strip("\n"), indent + "    ")
