"""Study files: a study's design as TOML."""

import itertools
import math
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tomli_w
from django.db import transaction
from django.utils.text import slugify

from language.encodings import decode
from language.errors import InputError
from studies.design import add_condition, create_study
from studies.models import Study, User
from studies.schema import SCHEMAS, SettingsError, unknown_name, validate_settings

MAX_BYTES = 20_000_000
MAX_CONDITIONS = 1000
EXAMPLES = {path.stem: path for path in sorted((Path(__file__).parent / "examples").glob("*.toml"))}
STUDY_KEYS = {"name": str, "slug": str, "seed": int, "sessions_per_condition": int}


@dataclass(frozen=True)
class Section:
    """A further top-level key, which another app stores. `dump` returns None when there is nothing to write."""

    load: Callable[[User | None, Study, Any], None]
    dump: Callable[[Study], Any]
    needs_conditions: bool = False


SECTIONS: dict[str, Section] = {}


@dataclass
class StudyFile:
    study: dict[str, Any]
    conditions: list[dict[str, Any]]
    sections: dict[str, Any] = field(default_factory=dict)


def read_study_file(path: Path) -> StudyFile:
    try:
        with path.open("rb") as file:
            return parse_study_file(file.read(MAX_BYTES + 1))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def parse_study_file(content: bytes | str) -> StudyFile:
    """Check a study file without touching the database. Each condition comes back with its `name` and `game`."""
    if len(content) > MAX_BYTES:
        raise InputError(f"A study file may have {MAX_BYTES // 10**6} MB at most.")
    try:
        data = tomllib.loads(_decoded(content))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"The study file is not valid TOML: {error}.") from None
    known = [*STUDY_KEYS, "defaults", "conditions", "grid", *SECTIONS]
    for key, value in data.items():
        if key not in known:
            misplaced = key == "game" or any(key in schema.model_fields for schema in SCHEMAS.values())
            raise SettingsError({key: "It belongs under [defaults]." if misplaced else unknown_name("key", key, known)})
        if key in STUDY_KEYS and type(value) is not STUDY_KEYS[key]:
            raise SettingsError({key: f"It must be {'text' if STUDY_KEYS[key] is str else 'a whole number'}."})
    if "name" not in data:
        raise SettingsError({"name": "A study needs a name."})
    study = {"slug": slugify(data["name"])[:60]} | {key: data[key] for key in STUDY_KEYS if key in data}
    return StudyFile(study, _conditions(data), {key: data[key] for key in SECTIONS if key in data})


def _decoded(content: bytes | str) -> str:
    if isinstance(content, bytes):
        content = decode(content, "The study file")[0]
    if "\0" in content:
        raise InputError("The study file is not text. Save it as UTF-8.")
    return content.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _conditions(data: dict[str, Any]) -> list[dict[str, Any]]:
    defaults, listed, grid = data.get("defaults", {}), data.get("conditions", [{}]), data.get("grid", {})
    if not isinstance(defaults, dict):
        raise SettingsError({"defaults": "Write it as a table: [defaults]."})
    if not isinstance(listed, list) or not listed or not all(isinstance(each, dict) for each in listed):
        raise SettingsError({"conditions": "Write each condition as a table: [[conditions]]."})
    if not isinstance(grid, dict):
        raise SettingsError({"grid": "Write it as a table: [grid]."})
    for key, levels in grid.items():
        if not isinstance(levels, list) or not levels:
            raise SettingsError({f"grid.{key}": "It must be a list of at least one value."})
        if any(key in each for each in listed):
            raise SettingsError({f"grid.{key}": "A condition sets it too; keep one of the two."})
    if (count := len(listed) * math.prod(map(len, grid.values()))) > MAX_CONDITIONS:
        raise InputError(f"The file has {count:,} conditions; the limit is {MAX_CONDITIONS:,}.")

    conditions: dict[str, dict[str, Any]] = {}
    for (number, own), cell in itertools.product(
        enumerate(listed, 1), itertools.product(*map(enumerate, grid.values()))
    ):
        levels = {key: level for key, (_, level) in zip(grid, cell, strict=True)}
        parts = [_level_name(key, *level) for key, level in zip(grid, cell, strict=True)]
        if "name" in own or len(listed) > 1 or not grid:
            parts.insert(0, str(own.get("name", f"Condition {number}")).strip())
        name = ", ".join(parts)
        values = {"game": "description"} | defaults | own | levels | {"name": name}
        if name in conditions:
            raise SettingsError({"name": f"Two conditions are named {name!r}."})
        try:
            validate_settings(values["game"], _settings_of(values))
        except SettingsError as error:
            raise InputError(f"Condition {name!r}: {error}") from None
        conditions[name] = values
    return list(conditions.values())


def _level_name(key: str, index: int, level: object) -> str:
    return f"{key} {level}" if len(str(level)) <= 32 else f"{key} #{index + 1}"


def _settings_of(condition: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in condition.items() if key not in ("name", "game")}


@transaction.atomic
def load_study(actor: User | None, file: StudyFile) -> Study:
    """Create the whole study, or nothing."""
    if Study.objects.filter(slug=file.study["slug"]).exists():
        raise SettingsError({"slug": f"The slug {file.study['slug']!r} is taken; choose another."})
    study = create_study(actor, Study(**file.study))
    for key, content in file.sections.items():
        if not SECTIONS[key].needs_conditions:
            SECTIONS[key].load(actor, study, content)
    for condition in file.conditions:
        try:
            add_condition(study, condition["name"], condition["game"], _settings_of(condition))
        except SettingsError as error:
            raise InputError(f"Condition {condition['name']!r}: {error}") from None
    for key, content in file.sections.items():
        if SECTIONS[key].needs_conditions:
            SECTIONS[key].load(actor, study, content)
    return study


def dump_study(study: Study) -> str:
    """The study as a file that loads again. Every setting is written out, so the file outlives a change of defaults."""
    conditions = [{"name": each.name, "game": each.game} | each.values for each in study.conditions.all()]
    data: dict[str, Any] = {key: getattr(study, key) for key in STUDY_KEYS}
    if conditions:
        shared = {k: v for k, v in conditions[0].items() if k != "name" and all(c.get(k) == v for c in conditions)}
        data["defaults"] = shared
        data["conditions"] = [{k: v for k, v in each.items() if k not in shared} for each in conditions]
    data |= {key: content for key, section in SECTIONS.items() if (content := section.dump(study)) is not None}
    return tomli_w.dumps(data, multiline_strings=True)
