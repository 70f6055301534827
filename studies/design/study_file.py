"""Study files: a study's design as TOML."""

import json
import tomllib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from uuid import uuid4

import tomli_w
from django.db import transaction

from language.codes import ENGLISH
from language.errors import InputError
from language.toml_text import read_toml
from language.validation_messages import unknown_name
from studies.access import Right, require
from studies.design import part_tables
from studies.design.creating import add_conditions, creating, save_valid, slug_from
from studies.design.file_conditions import SHARED_TABLES, read_conditions, settings_in
from studies.design.file_tables import checked_table, keys_of
from studies.design.game_settings import GameValues, agreed
from studies.design.part_rules import check_matches, order_warnings
from studies.models import Part, Study, User
from studies.schema import SCHEMAS, SettingsError

MAX_BYTES = 20_000_000
EXAMPLES = {path.stem: path for path in sorted((Path(__file__).parents[1] / "examples").glob("*.toml"))}
STUDY_KEYS = keys_of(Study, ["name", "slug", "seed", "sessions_per_condition"])


@dataclass(frozen=True)
class FileSection:
    """A further top-level key, which another app stores. `dump` returns None when there is nothing to write.

    `complete` adds to what an earlier version dumped the keys that have come since, with their defaults.
    `complete_in` does so where those depend on the study's language.
    """

    load: Callable[[User | None, Study, Any], None]
    dump: Callable[[Study], Any]
    needs_conditions: bool = False
    complete: Callable[[Any], Any] = lambda content: content
    complete_in: Callable[[Any, str], Any] = lambda content, language: content


SECTIONS: dict[str, FileSection] = {}


@dataclass
class StudyFile:
    study: dict[str, Any]
    conditions: list[dict[str, Any]]
    sections: dict[str, Any] = field(default_factory=dict)
    listed: list[Part] = field(default_factory=list)  # its [[parts]], unsaved

    def games_of(self, condition: Mapping[str, Any]) -> list[GameValues]:
        """What one of its conditions gives each game, as listed."""
        first = next((part.name for part in self.listed if part.is_game), "")
        if not first:
            return [GameValues("", condition["game"], settings_in(condition))]
        tables = {first: condition} | condition.get("parts", {})
        return agreed([GameValues(part, each["game"], settings_in(each, "parts")) for part, each in tables.items()])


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
    data = read_toml(content, "The study file")
    known = [*STUDY_KEYS, "defaults", "conditions", "grid", "parts", "counterbalance", *SHARED_TABLES, *SECTIONS]
    for key in data:
        if key not in known:
            misplaced = key == "game" or any(key in schema.model_fields for schema in SCHEMAS.values())
            raise SettingsError({key: "It belongs under [defaults]." if misplaced else unknown_name("key", key, known)})
    study = checked_table("", {key: data[key] for key in STUDY_KEYS if key in data}, STUDY_KEYS)
    if "name" not in data:
        raise SettingsError({"name": "A study needs a name."})
    study = {"slug": slug_from(data["name"])} | study
    listed = part_tables.read_parts(data)
    games = [GameValues(part.name, part.game, rest) for part, rest in listed if part.is_game]
    sections = part_tables.with_questionnaires({key: data[key] for key in SECTIONS if key in data}, listed)
    sections = {key: sections[key] for key in SECTIONS if key in sections}
    return StudyFile(study, read_conditions(data, games), sections, [each.part for each in listed])


def warnings_of(file: StudyFile) -> list[str]:
    """What can be played but may not be meant, each once."""
    games = (game for condition in file.conditions for game in file.games_of(condition))
    found = (f"{g.part}: {warning}" if g.part else warning for g in games for _, warning in g.settings.warnings())
    return [*dict.fromkeys(found), *order_warnings(file.listed, Study(**file.study).sessions_per_condition)]


def load_study(actor: User | None, file: StudyFile) -> Study:
    """Create the whole study, or nothing."""
    if Study.objects.filter(slug=file.study["slug"]).exists():
        raise SettingsError({"slug": f"The slug {file.study['slug']!r} is taken; choose another."})
    with creating(study := Study(**file.study)) as reveal:
        _fill(actor, study, file)
        return reveal(actor)


def copy_study(actor: User | None, study: Study, name: str, slug: str = "") -> Study:
    """Create a study of the same design. The data, team, protocol and completion codes stay behind."""
    require(actor, Right.VIEW, study)
    file = parse_study_file(dump_study(study, codes=False))
    file.study |= {"name": name, "slug": slug or slug_from(name)}
    return load_study(actor, file)


@contextmanager
def rolled_back() -> Iterator[None]:
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


@contextmanager
def loaded_on_trial(file: StudyFile) -> Iterator[Study]:
    """The study that loading the file would make, under another short name. Nothing of it is kept."""
    with rolled_back():
        save_valid(study := Study(**file.study | {"slug": uuid4().hex}))
        _fill(None, study, file)
        yield study


def _fill(actor: User | None, study: Study, file: StudyFile) -> None:
    for key, content in file.sections.items():
        if not SECTIONS[key].needs_conditions:
            SECTIONS[key].load(actor, study, content)
    for part in map(copy, file.listed):
        part.study = study
        part.save()
    add_conditions(study, ((each["name"], file.games_of(each)) for each in file.conditions))
    for key, content in file.sections.items():
        if SECTIONS[key].needs_conditions:
            SECTIONS[key].load(actor, study, content)
    check_matches(study)


def dump_study(study: Study, *, codes: bool = True) -> str:
    """The study as a file that loads again. Every setting and text is written out, so it outlives new defaults."""
    conditions = {
        each.name: [GameValues(g.part, g.game, g.values) for g in each.games] for each in study.conditions.all()
    }
    sections = {key: content for key in sorted(SECTIONS) if (content := SECTIONS[key].dump(study)) is not None}
    data = _whole({key: getattr(study, key) for key in STUDY_KEYS}, conditions, list(study.parts.all()), sections)
    return as_toml(data if codes else _without_codes(data))


def as_toml(data: dict[str, Any]) -> str:
    return tomli_w.dumps(data, multiline_strings=True)


def _whole(
    study: dict[str, Any],
    conditions: Mapping[str, Sequence[GameValues]],
    parts: Sequence[Part],
    sections: dict[str, Any],
) -> dict[str, Any]:
    """A file's tables. What all conditions share is written once, in an order that no database decides."""
    ordered = {name: list(map(_in_order, games)) for name, games in conditions.items()}
    if not parts:
        tables = [{"name": name, "game": only.game, **only.values} for name, (only,) in ordered.items()]
        return study | _factored(tables) | sections
    tables, shared = part_tables.factored(ordered)
    return part_tables.with_parts(study | _factored(tables) | {"parts": []} | sections, parts, shared)


def _factored(conditions: list[dict[str, Any]]) -> dict[str, Any]:
    if not conditions:
        return {}
    shared = {k: v for k, v in conditions[0].items() if k != "name" and all(c.get(k) == v for c in conditions)}
    return {"defaults": shared, "conditions": [{k: v for k, v in c.items() if k not in shared} for c in conditions]}


def _in_order(game: GameValues) -> GameValues:
    first = [key for key in _defaults_of(game.game) if key in game.values]
    return game._replace(values=dict.fromkeys(first) | json.loads(json.dumps(game.values, sort_keys=True)))


def _defaults_of(game: str) -> dict[str, Any]:
    defaults = SCHEMAS[game].model_construct().model_dump(mode="json") if game in SCHEMAS else {}
    return {name: value for name, value in defaults.items() if value is not None}


def _without_codes(data: dict[str, Any]) -> dict[str, Any]:
    return data | {"recruitment": {k: v for k, v in data["recruitment"].items() if not k.startswith("code_")}}


def without_codes(dumped: str) -> str:
    """A dumped file with no completion codes. One that has none comes back as it is."""
    data = tomllib.loads(dumped)
    return dumped if (public := _without_codes(data)) == data else as_toml(public)


def in_full(dumped: str) -> dict[str, Any]:
    """The design in a file that any version dumped, as this version would state it. Equal designs are equal here."""
    data = _without_codes(tomllib.loads(dumped))
    conditions, listed = [data["defaults"] | each for each in data.get("conditions", [])], part_tables.as_dumped(data)
    languages = (each.get("language", ENGLISH) for each in conditions)
    language = next((each for each in languages if each not in data.get("translations", {})), ENGLISH)
    given = part_tables.with_questionnaires(data, listed)
    sections = {
        key: each.complete_in(each.complete(given.get(key)), language) for key, each in sorted(SECTIONS.items())
    }
    return _whole(
        {key: data[key] for key in STUDY_KEYS if key in data},
        {each["name"]: _games_in_full(each, listed) for each in conditions},
        [each.part for each in listed],
        {key: content for key, content in sections.items() if content},
    )


def _games_in_full(condition: dict[str, Any], listed: Sequence[part_tables.ListedPart]) -> list[GameValues]:
    if not listed:
        return [GameValues("", condition["game"], _defaults_of(condition["game"]) | settings_in(condition))]
    shared, own = settings_in(condition, "parts"), condition.get("parts", {})
    return [
        GameValues(part.name, part.game, _defaults_of(part.game) | shared | rest | own.get(part.name, {}))
        for part, rest in listed
        if part.is_game
    ]
