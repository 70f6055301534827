"""How each setting is edited and put into words. `condition_editors.js` builds the controls from these descriptions."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from enum import Enum
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypedDict, Union, get_args, get_origin

from babel import Locale, localedata
from pydantic import JsonValue

from sessions.game import GAMES
from studies.long_text import MAX_LONG_TEXT, LongText
from studies.models import Endpoint, Study
from studies.schema import GameSettings, labels_in, placeholders_in
from studies.stimuli.figures import TANGRAMS

Choices = list[tuple[JsonValue, str]]
EMPTY = "(empty)"


class Editor(TypedDict, total=False):
    kind: Literal["text", "long", "number", "choice", "model", "tuple", "list", "pairs", "events", "personas", "any"]
    label: str
    choices: Choices  # of a choice, or the endpoints of a model
    is_decimal: bool  # The number is stored as text.
    is_optional: bool
    items: list["Editor"]  # a list's item, a tuple's members, the key and the value of pairs, or a persona's model
    settings: dict[str, "Editor"]  # that an event can change
    default: JsonValue
    columns: list[str]  # that mean something to the game in a table of personas
    placeholders: list[str]


YES_OR_NO: Editor = {"kind": "choice", "choices": [(False, "no"), (True, "yes")]}


def as_label(name: object) -> str:
    return str(name).replace("_", " ").replace("-", " ").capitalize() if isinstance(name, str) else str(name)


def label_of(schema: type[GameSettings], name: str) -> str:
    return (name in schema.model_fields and schema.model_fields[name].title) or as_label(name)


def _of_type(kind: object, labels: Mapping[object, str]) -> Editor:
    origin, members = get_origin(kind), get_args(kind)
    if kind == LongText:
        return {"kind": "long"}
    if origin is Annotated:
        return _of_type(members[0], labels)
    if origin in (Union, UnionType) and len(members) == 2 and members[1] is NoneType:
        return _of_type(members[0], labels) | {"is_optional": True}
    if isinstance(kind, type) and issubclass(kind, Enum):
        origin, members = Literal, tuple(each.value for each in kind)
    if origin is Literal:
        return {"kind": "choice", "choices": [(each, labels.get(each) or as_label(each)) for each in members]}
    if origin in (list, set, frozenset) or Ellipsis in members:
        return {"kind": "list", "items": [_of_type(members[0], labels)]}
    if origin in (dict, tuple):
        return {"kind": "pairs" if origin is dict else "tuple", "items": [_of_type(each, labels) for each in members]}
    if kind in (int, float, Decimal):
        return {"kind": "number", "is_decimal": kind is Decimal}
    return YES_OR_NO.copy() if kind is bool else {"kind": "text" if kind is str else "any"}


def editors_of(schema: type[GameSettings], named: Mapping[str, Editor] | None = None) -> dict[str, Editor]:
    """Return an editor for each setting. `named` has those whose choices depend on the study."""
    found: dict[str, Editor] = {}
    for name, field in schema.model_fields.items():
        editor = (named or {}).get(name) or _of_type(field.annotation, labels_in(field))
        is_long = any((getattr(each, "max_length", 0) or 0) >= MAX_LONG_TEXT for each in field.metadata)
        if editor["kind"] == "text" and (is_long or placeholders_in(field) is not None):
            editor = {"kind": "long", "placeholders": placeholders_in(field) or []}
        found[name] = editor | {"label": label_of(schema, name)}
    found["language"] |= {"kind": "choice", "choices": [*_languages()]}
    found["edges"]["items"] = [{"kind": "tuple", "items": [_number("Seat"), _number("Linked to seat")]}]
    found["request_fields"]["items"] = [{"kind": "text", "label": "Field"}, {"kind": "any", "label": "Value"}]
    columns = ["model", *schema.starting_values, *schema.left_to_personas]
    found["personas"] |= {"kind": "personas", "columns": columns, "items": found["other_models"]["items"]}
    found["events"] |= {"kind": "events", "settings": {name: found[name] for name in schema.changeable_settings()}}
    return found


@cache
def _languages() -> Choices:
    named = sorted((name, code) for code, name in Locale("en").languages.items() if localedata.exists(code))
    return [(code.lower().replace("_", "-"), name) for name, code in named]


def _number(label: str) -> Editor:
    return {"kind": "number", "label": label}


def _choice(names: Sequence[str], label: str) -> Editor:
    return {"kind": "choice", "label": label, "choices": [(name, as_label(name)) for name in names]}


def editors_in(study: Study, game: str, settings: GameSettings) -> dict[str, Editor]:
    """Return the editors with the study's figures, the site's endpoints and the game's roles and steps to choose."""
    rules, values = GAMES[game], settings.model_dump(mode="json")
    own = study.figures.order_by("name").values_list("name", flat=True)
    figure = _choice(list(TANGRAMS), "Figure")
    figure["choices"][:0] = [(name, name) for name in own]
    endpoints: Choices = [(name, name) for name in Endpoint.objects.order_by("name").values_list("name", flat=True)]
    role = _choice([*rules.roles(settings), *settings.added_roles], "Role")
    step = _choice([each.name for each in rules.steps(settings)], "Step")
    named: dict[str, Editor] = {
        "figure": figure,
        "endpoint": {"kind": "choice", "choices": [("", "The site's default"), *endpoints]},
        "fallback_endpoint": {"kind": "choice", "choices": [("", "None"), *endpoints]},
        "other_models": {"kind": "list", "items": [{"kind": "model", "choices": [("", "Same endpoint"), *endpoints]}]},
        "agent_roles": {"kind": "list", "items": [role]},
        "human_roles": {"kind": "list", "items": [role]},
        "role_seconds": {"kind": "pairs", "items": [role, _number("Seconds")]},
        "step_seconds": {"kind": "pairs", "items": [step, _number("Seconds")]},
    }
    if pictures := list(settings.picture_names):
        named |= {name: {"kind": "list", "items": [figure]} for name, value in values.items() if value == pictures}
    editors = editors_of(type(settings), named)
    for name, editor in editors["events"]["settings"].items():
        editor["default"] = values.get(name)
    return editors


def in_words(editor: Editor, value: Any) -> str:
    """Return a setting's stored value as people read it."""
    kind, inner = editor.get("kind"), editor.get("items", [])
    if kind == "choice" and (label := next((text for each, text in editor["choices"] if each == value), None)):
        return label
    if value in (None, "", [], {}):
        return EMPTY
    if kind == "events":
        return "; ".join(_event_in_words(editor["settings"], event) for event in value)
    if kind == "tuple":
        return "–".join(map(in_words, inner, value))
    if isinstance(value, list):
        item = inner[0] if kind == "list" else Editor()
        return ("; " if isinstance(value[0], dict) else ", ").join(in_words(item, each) for each in value)
    if isinstance(value, dict):
        cells = sorted(value.items(), key=lambda cell: (cell[0] != "name", cell[0]))
        return ", ".join(f"{name}: {in_words({}, cell)}" for name, cell in cells)
    if isinstance(value, bool):
        return in_words(YES_OR_NO, value)
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _event_in_words(editors: Mapping[str, Editor], event: Mapping[str, JsonValue]) -> str:
    changes = (f"{each['label']} {in_words(each, event[name])}" for name, each in editors.items() if name in event)
    return f"Round {event['round']}: {', '.join(changes)}"
