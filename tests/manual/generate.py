"""Write the manual's reference of settings, commands and columns from the code: python -m tests.manual.generate"""

import json
import os
import tempfile
from collections import Counter
from typing import Literal, get_args, get_origin

import django
from django.core.management import BaseCommand, get_commands, load_command_class

from tests.needs import ROOT

FOLDER = ROOT / "docs" / "reference"
COMMAND = ".venv/bin/python -m tests.manual.generate"
LONGEST_DEFAULT = 60

SETTINGS = """These keys go into `[defaults]`, `[[conditions]]` or `[grid]` of a [study file](study-files.md). The \
default stands in brackets. A star marks what an [event](study-files.md#events) may change, as it may any prompt."""
COMMANDS = """Run each as `python run.py COMMAND`, or as `commonground COMMAND` where the package is installed. \
`COMMAND --help` also lists the options that Django gives every command."""
COLUMNS = """These are the tables of the data package and the API. A study's own `codebook.csv` adds each column's \
type, scale and categories, and omits the columns that the study does not use."""
SHARED = "A table that means something else by one of these names describes that column itself."


def codes(names):
    return ", ".join(f"`{name}`" for name in names)


def with_default(schema, name):
    default = schema.when_new.get(name, schema.model_fields[name].default)
    written = json.dumps(default, default=float, ensure_ascii=False)
    is_shown = default not in ("", [], {}, None) and len(written) <= LONGEST_DEFAULT and not name.endswith("_prompt")
    return f"`{name}`" + "\\*" * (name in schema.changeable) + f" (`{written}`)" * is_shown


def setting_lines(schema, names):
    from studies.schema import placeholders_in

    previous = None
    for name in names:
        field = schema.model_fields[name]
        title = f" {field.title}." * (not set(field.title.lower().split()) <= {*name.split("_")})
        line = f"- {with_default(schema, name)}:{title} {field.description}"
        if get_origin(field.annotation) is Literal:
            line += f" Options: {codes(filter(None, get_args(field.annotation)))}."
        if placeholders := placeholders_in(field):
            listed = "the same" if placeholders == previous else codes(f"{{{each}}}" for each in placeholders)
            line += f" Placeholders: {listed}."
        previous = placeholders
        yield line


def wording(field):
    return field.description, *field.json_schema_extra.get("placeholders", ())


def settings_page():
    from studies.schema import SCHEMAS, GameSettings, group_of
    from studies.talk_settings import TalkSettings

    games = {game: SCHEMAS[game] for game in sorted(SCHEMAS) if SCHEMAS[game].__module__.startswith("games.")}
    common = GameSettings.model_fields
    yield f"# Settings\n\n{SETTINGS}\n\n## Every game"
    for group in dict.fromkeys(map(group_of, common.values())):
        yield f"\n### {group}\n"
        yield from setting_lines(GameSettings, (name for name in common if group_of(common[name]) == group))
    yield "\n## Games with roles or conversations\n"
    yield from setting_lines(TalkSettings, (name for name in TalkSettings.model_fields if name not in common))
    described = {(name, wording(field)): field.default for name, field in TalkSettings.model_fields.items()}
    for game, schema in games.items():
        fields = schema.model_fields
        own = [name for name, field in fields.items() if (name, wording(field)) not in described]
        again = [
            with_default(schema, name)
            for name, field in fields.items()
            if name not in own
            and (name not in TalkSettings.model_fields or described[name, wording(field)] != field.default)
        ]
        described |= {(name, wording(fields[name])): fields[name].default for name in own}
        yield f"\n## The {game} game\n"
        yield from setting_lines(schema, own)
        if again:
            yield f"- Described above: {', '.join(again)}."
        if schema.unused_settings:
            yield f"- Not used: {codes(schema.unused_settings)}."


def parser_of(name):
    return load_command_class(get_commands()[name], name).create_parser("run.py", name)


def commands_page():
    of_django = {action.dest for action in BaseCommand().create_parser("", "")._actions} | {"database"}
    described = {}
    yield f"# Commands\n\n{COMMANDS}"
    for name in sorted(name for name, app in get_commands().items() if app == "commonground"):
        parser, lines, repeated = parser_of(name), [], {}
        for action in (each for each in parser._actions if each.dest not in of_django):
            flag = " / ".join(action.option_strings) or action.dest.upper()
            if action.option_strings and (first := described.setdefault((flag, action.help), name)) != name:
                repeated.setdefault(first, []).append(flag)
                continue
            value = "|".join(map(str, action.choices)) if action.choices else action.metavar
            value = " ".join(value) if isinstance(value, tuple) else value
            usage = f"{flag} {value}" if value not in (None, "X") and action.option_strings else flag
            lines.append(f"- `{usage}`" + (f": {action.help % vars(action)}" if action.help else ""))
        lines += [f"- As in [`{first}`](#{first}): {codes(flags)}" for first, flags in repeated.items()]
        yield f"\n## {name}\n\n{parser.description}" + "\n" * bool(lines)
        yield from lines


def columns_page():
    from governance.package.tables import TABLES

    counts = Counter((column.name, column.label) for table in TABLES for column in table.columns)
    shared = {name: label for (name, label), count in reversed(counts.most_common()) if count > 1}
    yield f"# Columns\n\n{COLUMNS}\n\n## Columns that tables share\n\n{SHARED}\n"
    yield from (f"- `{name}`: {shared[name]}" for name in sorted(shared))
    for table in TABLES:
        own = [column for column in table.columns if shared.get(column.name) != column.label]
        others = [column.name for column in table.columns if column not in own]
        yield (
            f"\n## {table.name}\n\n{table.description}"
            + f" It shares {codes(others)}." * bool(others)
            + "\n" * bool(own)
        )
        yield from (f"- `{column.name}`: {column.label}" for column in own)


PAGES = {"settings.md": settings_page, "commands.md": commands_page, "columns.md": columns_page}


def generated(name):
    return f"<!-- Generated by {COMMAND} -->\n" + "\n".join(PAGES[name]()) + "\n"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(DJANGO_SETTINGS_MODULE="commonground.settings", COMMONGROUND_HOME=home)
        django.setup()
        for page in PAGES:
            (FOLDER / page).write_text(generated(page), encoding="utf-8")
