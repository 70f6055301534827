"""A condition's form for one of its games, generated from the game's schema."""

from collections.abc import Collection
from decimal import Decimal
from typing import Any

from django import forms
from django.utils.html import format_html

from governance.endpoint_uses import NAMING_ENDPOINTS, endpoints_named
from language.errors import InputError
from portal.admin.file_previews import FilePreview, preview_of
from portal.admin.merging import MergingForm, digest
from portal.admin.uploads import KeptFileField
from portal.design.condition_changes import change_settings, game_in, problems_in
from portal.design.condition_editors import Editor, editors_in, in_words
from portal.design.condition_fields import field_for
from portal.design.condition_layout import offered_settings
from studies import personas
from studies.design import edge_lists
from studies.design.endpoint_names import with_endpoints_renamed
from studies.models import Condition, Endpoint, Study
from studies.schema import GameSettings, SettingsError, schema_of

EDGE_FILE, PERSONA_FILE = "edge_file", "persona_file"
UPLOADS = {"edges": EDGE_FILE, "personas": PERSONA_FILE}
EVERYWHERE = "everywhere"
ENDPOINT_KEY = "endpoint."
CHANGED_ELSEWHERE = (
    "Someone else changed this in another condition while you had the page open. The others have: "
    '<span class="theirs">{}</span> Save again to give them all yours.'
)


class ConditionForm(MergingForm, forms.ModelForm[Condition]):
    """`settings` is set once the form's values fit the schema and each other. `siblings` are to be saved too."""

    source: Condition  # has the settings that the form starts from
    part: str
    stored: dict[str, Any]  # the settings that the form offers
    editors: dict[str, Editor]
    endpoint_names: dict[str, str]  # by a key that holds the endpoint's id
    settings: GameSettings | None = None

    class Meta:
        model = Condition
        fields = ["name"]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name in ("study", "game", "values", "other_games"):
            setattr(self.instance, name, getattr(self.source, name))
        self.initial.update(self.stored)
        self.siblings: list[Condition] = []
        self.file_previews: list[FilePreview] = []

    @property
    def study(self) -> Study:
        return self.source.study

    def is_valid(self) -> bool:
        """A file that has just been chosen is shown as it was read, and is taken by the next save."""
        return super().is_valid() and not self.files.keys() & {EDGE_FILE, PERSONA_FILE}

    def _others(self) -> dict[Condition, dict[str, Any]]:
        """Return the study's other conditions of this game, each with its values for the part."""
        others = self.study.conditions.filter(game=self.source.game).exclude(id=self.instance.id)
        return {each: game_in(each, self.part).values for each in others.prefetch_related("study__parts")}

    def watched(self) -> dict[str, object]:
        others = self._others().values()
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
        if edges := self.cleaned_data.get(EDGE_FILE):
            changes |= {"edges": edges, "network": "edge-list"}
        if rows := self.cleaned_data.get(PERSONA_FILE):
            changes["personas"] = rows
        try:
            change_settings(self.instance, {self.part: changes})
            self.settings = game_in(self.instance, self.part).settings
        except SettingsError as error:
            for problem in problems_in(self.instance, error):
                is_here = problem.part in ("", self.part) and problem.name in self.stored
                self.add_error(problem.name if is_here else None, problem.text if is_here else str(problem))
        if self.settings and self.cleaned_data[EVERYWHERE]:
            self._change_siblings(changes)
        return self.cleaned_data

    def _change_siblings(self, changes: dict[str, Any]) -> None:
        edited = {each.name for each in self.editable if each.is_edited and each.name in self.stored}
        own, others, watched = game_in(self.instance, self.part).values, self._others(), self.watched()
        changes = {name: own[name] for name in edited | changes.keys()}
        for name, value in changes.items():
            differing = {each: values.get(name) for each, values in others.items() if values.get(name) != value}
            if differing and self.has_moved(key := f"{EVERYWHERE}.{name}", watched.get(key)):
                theirs = "\n".join(f"{each}: {in_words(self.editors[name], has)}" for each, has in differing.items())
                self.add_error(name, format_html(CHANGED_ELSEWHERE, theirs))
        self.siblings = list(others)
        for each in self.siblings:
            try:
                change_settings(each, {self.part: changes})
            except SettingsError as error:
                problems = " ".join(map(str, problems_in(each, error)))
                raise forms.ValidationError(f"That does not fit {each.name!r}. {problems}") from None


def condition_form(source: Condition, part: str = "", without: Collection[str] = ()) -> type[ConditionForm]:
    """The form that starts from this condition's settings for a part, and from the game's defaults for the rest."""
    game = game_in(source, part)
    schema = schema_of(game.game)
    settings = schema.model_validate(game.values)
    values, editors = settings.model_dump(mode="json"), editors_in(source.study, game.game, settings)
    stored = {name: values[name] for name in offered_settings(game) if name not in without}
    fields = {name: field_for(schema.model_fields[name], editors[name], value) for name, value in stored.items()}
    stored |= {name: Decimal(stored[name]) for name in stored if editors[name].get("is_decimal") and stored[name]}
    if "edges" in stored:
        fields[EDGE_FILE] = KeptFileField(
            label="Edge list from a file",
            required=False,
            help_text="CSV, xlsx or plain text with two seat numbers a row. It becomes the network.",
        )
    if "personas" in stored:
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
    named = {f"{ENDPOINT_KEY}{pk}": name for pk, name in Endpoint.objects.order_by("name").values_list("id", "name")}
    known = {"source": source, "part": game.part, "stored": stored, "editors": editors, "endpoint_names": named}
    return type("ConditionForm", (ConditionForm,), fields | known)
