"""A condition's form, generated from its game's schema."""

import json
import re
import tomllib
from collections.abc import Callable
from decimal import Decimal
from typing import Any, Literal, get_args, get_origin

import tomli_w
from django import forms
from django.db.models import QuerySet
from django.utils.html import format_html, format_html_join
from pydantic.fields import FieldInfo

from governance.endpoint_uses import NAMING_ENDPOINTS, endpoints_named
from language.errors import InputError
from portal.admin.file_previews import FilePreview, preview_of
from portal.admin.merging import MergingForm, digest
from portal.admin.refusals import mark, worded
from portal.admin.uploads import KeptFileField
from studies import personas
from studies.design import checked_settings, edge_lists
from studies.design.endpoint_names import with_endpoints_renamed
from studies.design.toml_text import read_toml
from studies.long_text import MAX_LONG_TEXT, LongText
from studies.models import Condition, Endpoint, Study
from studies.schema import GameSettings, SettingsError, group_of, placeholders_in, schema_of
from studies.stimuli.figures import TANGRAMS

EDGE_FILE, PERSONA_FILE = "edge_file", "persona_file"
EVERYWHERE = "everywhere"
ENDPOINT_KEY = "endpoint."
CHANGED_ELSEWHERE = (
    "Someone else changed this in another condition while you had the page open. The others have: "
    '<span class="theirs">{}</span> Save again to give them all yours.'
)
MAIN_GROUPS = ("Group", "Game", "Agents", "Timing", "Pay", "Prompts")
NUMBERS: dict[Any, Callable[..., forms.Field]] = {
    int: forms.IntegerField,
    float: forms.FloatField,
    Decimal: forms.DecimalField,
}


class TextField(forms.CharField):
    def to_python(self, value: Any) -> Any:
        return (super().to_python(value) or "").replace("\r\n", "\n")

    def has_changed(self, initial: Any, data: Any) -> bool:
        return super().has_changed(self.to_python(initial), data)


class LinesField(forms.CharField):
    """A list, typed as one item a line."""

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def to_python(self, value: Any) -> Any:
        return [line.strip() for line in (value or "").splitlines() if line.strip()]


class TextsField(TextField):
    """A list of texts that may have several lines, typed with a line of three hyphens between them."""

    def prepare_value(self, value: Any) -> Any:
        return "\n---\n".join(value) if isinstance(value, list) else value

    def to_python(self, value: Any) -> Any:
        texts = re.split(r"(?m)^ *--- *$", super().to_python(self.prepare_value(value)))
        return [text.strip() for text in texts if text.strip()]


class EdgesField(forms.CharField):
    def prepare_value(self, value: Any) -> Any:
        return "\n".join(f"{a}, {b}" for a, b in value) if isinstance(value, list) else value

    def to_python(self, value: Any) -> Any:
        try:
            return [list(edge) for edge in edge_lists.read_edges(value)] if value and value.strip() else []
        except InputError as error:
            raise forms.ValidationError(str(error)) from None


class TableField(forms.CharField):
    """A table, typed as in a study file."""

    def prepare_value(self, value: Any) -> Any:
        return tomli_w.dumps(json.loads(json.dumps(value, sort_keys=True))) if isinstance(value, dict) else value

    def to_python(self, value: Any) -> Any:
        try:
            return read_toml(value or "", "This")
        except InputError as error:
            raise forms.ValidationError(
                f'{error} Write one on each line, as in: top_k = 40, or user = "lab".'
            ) from None


class OptionalNumberField(forms.FloatField):
    def has_changed(self, initial: Any, data: Any) -> bool:
        return super().has_changed(None if initial == "" else initial, data)


class EventsField(forms.CharField):
    """Events, typed one a line as in a study file: `round = 21, agents = 0`."""

    first, example = "round", "round = 21, agents = 0"

    def prepare_value(self, value: Any) -> Any:
        if not isinstance(value, list):
            return value
        rows = (sorted(row.items(), key=lambda item: (item[0] != self.first, item[0])) for row in value)
        return "\n".join(", ".join(_assignment(*cell) for cell in row) for row in rows)

    def to_python(self, value: Any) -> Any:
        events = []
        for line in filter(None, map(str.strip, (value or "").split("\n"))):
            try:
                events.append(tomllib.loads(f"event = {{{line}}}")["event"])
            except (ValueError, RecursionError):
                raise forms.ValidationError(
                    f"{line[:60]!r} cannot be read. Write it as: {self.example}. Put any text in quotes."
                ) from None
        return events


class PersonasField(EventsField):
    first, example = "name", 'name = "nurse", age = 34'


TABLE_FIELDS = {"events": EventsField, "personas": PersonasField}


def _assignment(name: str, cell: object) -> str:
    key = name if re.fullmatch(r"\w+", name, re.ASCII) else json.dumps(name, ensure_ascii=False)
    return f"{key} = {json.dumps(cell, ensure_ascii=False)}"


def main_groups(game: str) -> list[str]:
    """The headings that the form shows unfolded. A game's own come after the first two."""
    common = {*MAIN_GROUPS, *map(group_of, GameSettings.model_fields.values())}
    own = dict.fromkeys(group for group in map(group_of, schema_of(game).model_fields.values()) if group not in common)
    return [*MAIN_GROUPS[:2], *own, *MAIN_GROUPS[2:]]


def groups(game: str) -> dict[str, list[str]]:
    """The names of the game's settings under each heading, the most used headings first."""
    found: dict[str, list[str]] = {group: [] for group in main_groups(game)}
    for name, setting in schema_of(game).model_fields.items():
        found.setdefault(group_of(setting), []).append(name)
    return {group: names for group, names in found.items() if names}


def _field(setting: FieldInfo, choices: list[tuple[str, str]] | None) -> forms.Field:
    """Limits are left to the schema, which the study file meets too."""
    kind, placeholders = setting.annotation, placeholders_in(setting)
    help_text = format_html("{}", setting.description or "")
    common: dict[str, Any] = {"label": setting.title, "help_text": help_text, "required": False}
    if choices is not None:
        return forms.ChoiceField(choices=choices, **common)
    if get_origin(kind) is Literal:
        options = {str(option): option for option in get_args(kind)}
        choices = [(text, text) for text in options]
        common["required"] = "" not in options
        return forms.TypedChoiceField(choices=choices, coerce=options.get, **common)
    if kind is bool:
        return forms.BooleanField(**common)
    if type(None) in get_args(kind) and setting.default is None:
        return OptionalNumberField(**common)
    if get_origin(kind) is dict:
        return TableField(widget=forms.Textarea({"rows": 3, "cols": 50}), **common)
    if kind in NUMBERS:
        return NUMBERS[kind](**common | {"required": True})
    if get_origin(kind) is list and get_args(kind)[0] == LongText:
        common["help_text"] = format_html("{} Put a line with <code>---</code> between two texts.", help_text)
        return TextsField(widget=forms.Textarea({"rows": 5, "class": "vLargeTextField"}), **common)
    if get_origin(kind) is list:
        field = {str: LinesField, dict: EventsField}.get(get_origin(item := get_args(kind)[0]) or item, EdgesField)
        common["help_text"] = format_html("{} One on each line.", help_text)
        return field(widget=forms.Textarea({"rows": 3, "cols": 50}), **common)
    if placeholders is None and not any(getattr(each, "max_length", 0) >= MAX_LONG_TEXT for each in setting.metadata):
        return TextField(widget=forms.TextInput({"size": 70 if len(setting.default) > 30 else 40}), **common)
    if placeholders:
        listed = format_html_join(" ", "<code>{{{}}}</code>", ((each,) for each in placeholders))
        common["help_text"] = format_html("{} Placeholders: {}", help_text, listed)
    return TextField(widget=forms.Textarea({"rows": 5, "class": "vLargeTextField"}), **common)


class ConditionForm(MergingForm, forms.ModelForm[Condition]):
    """`settings` is set once the form's values fit the schema and each other. `siblings` are to be saved too."""

    study: Study
    game: str
    stored: dict[str, Any]
    endpoint_names: dict[str, str]  # by a key that holds the endpoint's id
    settings: GameSettings | None = None

    class Meta:
        model = Condition
        fields = ["name"]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.instance.study, self.instance.game = self.study, self.game
        self.initial.update(self.stored)
        self.siblings: list[Condition] = []
        self.file_previews: list[FilePreview] = []

    def is_valid(self) -> bool:
        """A file that has just been chosen is shown as it was read, and is taken by the next save."""
        return super().is_valid() and not self.files.keys() & {EDGE_FILE, PERSONA_FILE}

    def _others(self) -> QuerySet[Condition]:
        return self.study.conditions.filter(game=self.game).exclude(id=self.instance.id)

    def watched(self) -> dict[str, object]:
        others = list(self._others().values_list("values", flat=True))
        theirs = {f"{EVERYWHERE}.{name}": [values.get(name) for values in others] for name in self.stored}
        return {**theirs, **self.endpoint_names}

    def follow_renames(self, name: str, sent: Any) -> Any:
        if name not in NAMING_ENDPOINTS:
            return sent
        try:
            values = {name: self.fields[name].to_python(sent)}
        except forms.ValidationError:
            return sent
        offered = {was: key for key, was in self.opened.items() if key.startswith(ENDPOINT_KEY)}
        keys = {old: offered[digest(old)] for old in endpoints_named(values) if digest(old) in offered}
        now = {old: self.endpoint_names.get(key, f"{old} (deleted)") for old, key in keys.items()}
        if all(old == new for old, new in now.items()):
            return sent
        return self.fields[name].prepare_value(with_endpoints_renamed(values, now)[name])

    def clean_name(self) -> str:
        name: str = self.cleaned_data["name"]
        if self.study.conditions.filter(name=name).exclude(id=self.instance.id).exists():
            raise forms.ValidationError("The study already has a condition of this name.")
        return name

    def clean_edge_file(self) -> edge_lists.Edges | None:
        if not (upload := self.cleaned_data[EDGE_FILE]):
            return None
        try:
            edges = edge_lists.read_edge_file(upload.read(edge_lists.MAX_BYTES + 1), upload.name)
        except InputError as error:
            raise forms.ValidationError(str(error)) from None
        rows = [{"Seat": one, "Linked to": other} for one, other in edges]
        self.file_previews.append(preview_of(upload.name, "link", rows, edges.notes))
        return edges

    def clean_persona_file(self) -> list[dict[str, str]] | None:
        if not (upload := self.cleaned_data[PERSONA_FILE]):
            return None
        try:
            rows = personas.read_persona_file(upload.read(personas.MAX_BYTES + 1), upload.name)
        except InputError as error:
            raise forms.ValidationError(str(error)) from None
        self.file_previews.append(preview_of(upload.name, "persona", rows, rows.notes))
        return rows

    def clean(self) -> dict[str, Any]:
        if self.errors.keys() & {*self.stored, EDGE_FILE, PERSONA_FILE}:
            return self.cleaned_data
        # What was not touched stays exactly as stored, so that saving alone never changes a design's hash.
        changes = {name: self.cleaned_data[name] for name in self.changed_data if name in self.stored}
        if edges := self.cleaned_data[EDGE_FILE]:
            changes |= {"edges": edges, "network": "edge-list"}
        if rows := self.cleaned_data[PERSONA_FILE]:
            changes["personas"] = rows
        try:
            self.settings = checked_settings(self.study, self.game, schema_of(self.game).changed(self.stored, changes))
            self.instance.values = self.settings.model_dump(mode="json")
        except SettingsError as error:
            mark(self, error)
        if self.settings and self.cleaned_data[EVERYWHERE]:
            self._change_siblings(changes)
        return self.cleaned_data

    def _change_siblings(self, changes: dict[str, Any]) -> None:
        edited = {each.name for each in self.editable if each.is_edited and each.name in self.stored}
        changes = {name: self.instance.values[name] for name in edited | changes.keys()}
        self.siblings, watched = list(self._others()), self.watched()
        for name, value in changes.items():
            differing = [each for each in self.siblings if each.values.get(name) != value]
            if differing and self.has_moved(key := f"{EVERYWHERE}.{name}", watched[key]):
                theirs = "\n".join(f"{each.name}: {each.values.get(name)}" for each in differing)
                self.add_error(name, format_html(CHANGED_ELSEWHERE, theirs))
        for each in self.siblings:
            try:
                values = schema_of(self.game).changed(each.values, changes)
                each.values = checked_settings(self.study, self.game, values).model_dump(mode="json")
            except SettingsError as error:
                problem = f"That does not fit {each.name!r}. {worded(self, error)}"
                raise forms.ValidationError({EVERYWHERE: problem}) from None


def condition_form(study: Study, game: str, values: dict[str, Any]) -> type[ConditionForm]:
    """The form of a condition that starts from these values, and from the game's defaults for the rest."""
    schema = schema_of(game)
    stored = schema.model_validate(values).model_dump(mode="json")
    figures = [*study.figures.order_by("name").values_list("name", flat=True), *TANGRAMS]
    named = {f"{ENDPOINT_KEY}{pk}": name for pk, name in Endpoint.objects.order_by("name").values_list("id", "name")}
    endpoints = named.values()
    choices = {
        "figure": [(name, name) for name in figures],
        "endpoint": [("", "The site's default"), *((name, name) for name in endpoints)],
        "fallback_endpoint": [("", "None"), *((name, name) for name in endpoints)],
    }
    for name, offered in choices.items():
        if stored.get(name) and stored[name] not in dict(offered):  # or a browser would send the first choice
            offered.append((stored[name], f"{stored[name]} (missing)"))
    fields = {name: _field(setting, choices.get(name)) for name, setting in schema.model_fields.items()}
    for name, field in fields.items():
        if isinstance(field, forms.DecimalField):
            stored[name] = Decimal(stored[name])
    fields[EDGE_FILE] = KeptFileField(
        label="Edge list from a file",
        required=False,
        help_text="CSV, xlsx or plain text with two seat numbers a row. It sets the network to edge-list.",
    )
    fields["personas"] = PersonasField(
        label=fields["personas"].label,
        help_text=fields["personas"].help_text,
        required=False,
        widget=forms.Textarea({"rows": 4, "class": "vLargeTextField"}),
    )
    fields[PERSONA_FILE] = KeptFileField(
        label="Personas from a file",
        required=False,
        help_text="CSV or xlsx with a heading for each column and a row for each persona. It replaces those above.",
    )
    fields[EVERYWHERE] = forms.BooleanField(
        label="Change the other conditions too",
        required=False,
        help_text="The settings that you change now are set in all of the study's conditions of this game.",
    )
    known = {"study": study, "game": game, "stored": stored, "endpoint_names": named}
    return type("ConditionForm", (ConditionForm,), fields | known)
