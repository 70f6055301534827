"""Which settings a condition's form offers, which of them it opens with, and how it folds the rest."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from django import forms

from sessions.game import GAMES
from studies.models import Condition
from studies.schema import GameSettings, group_of, schema_of

SEATS = ("seats", "agents")
OWN_MAIN_SETTINGS = 3  # of a game that declares none
NETWORK = ("network", "degree", "rewiring", "edges", "placement")
OF_PARTS = ("remember_parts",)
SUBJECTS = (
    "Game",
    "Conversation",
    "Roles",
    "Group",
    "Network",
    "Agents",
    "Personas",
    "Prompts",
    "Events",
    "Timing",
    "Pay",
)
HEADINGS = {"Game": "Rules", "Group": "Session"}
NETWORKS_USING = {
    "degree": "ring small-world scale-free",
    "rewiring": "small-world two-communities",
    "edges": "edge-list",
}


@dataclass(frozen=True)
class Section:
    """`changed` has the labels of the settings that do not have the game's default."""

    title: str
    fields: list[tuple[forms.BoundField, str]]  # each with the networks that use it, if only some do
    changed: list[str]

    @property
    def errors(self) -> int:
        return sum(bool(field.errors) for field, _ in self.fields)

    @property
    def is_edited(self) -> bool:
        return any(field.form.is_bound and field.name in field.form.changed_data for field, _ in self.fields)


def _changed(game: Condition) -> set[str]:
    schema = schema_of(game.game)
    own = schema.model_validate(game.values)
    usual = schema.model_validate({**schema.when_new, "language": own.language})
    return {name for name, value in own if value != getattr(usual, name) or (name == "language" and value != "en")}


def offered_settings(game: Condition) -> list[str]:
    """A setting that the game or the study does not use is offered only while it has been changed."""
    schema = schema_of(game.game)
    unused = {*schema.unused_settings, *(NETWORK if GAMES[game.game].has_steps else ())}
    unused |= set() if game.part else set(OF_PARTS)
    unused -= _changed(game) - {"advised_seconds"}  # That one follows a short turn by itself.
    return [name for name in schema.model_fields if name not in unused]


def main_settings(schema: type[GameSettings]) -> list[str]:
    own = [name for name, field in schema.model_fields.items() if group_of(field) == "Game"]
    return [*SEATS, *(schema.main_settings or ("rounds", *own[:OWN_MAIN_SETTINGS]))]


def by_subject(schema: type[GameSettings], names: Iterable[str]) -> dict[str, list[str]]:
    """Return the names under each heading, the most used headings first."""
    found: dict[str, list[str]] = {subject: [] for subject in SUBJECTS}
    for name in names:
        found.setdefault("Personas" if name == "personas" else group_of(schema.model_fields[name]), []).append(name)
    return {HEADINGS.get(subject, subject): names for subject, names in found.items() if names}


def sections(
    form: forms.BaseForm, game: Condition, varied: Collection[str], uploads: Mapping[str, str]
) -> list[Section]:
    """Return the open section and then the folds. `uploads` names the file field that follows a setting."""
    schema, changed = schema_of(game.game), _changed(game)
    offered = [name for name in schema.model_fields if name in form.fields]
    main = [name for name in dict.fromkeys([*main_settings(schema), *varied]) if name in offered]
    found = []
    for title, names in {"": main, **by_subject(schema, (name for name in offered if name not in main))}.items():
        shown = [each for name in names for each in (name, uploads.get(name)) if each]
        fields = [(form[name], "" if form.initial.get("edges") else NETWORKS_USING.get(name, "")) for name in shown]
        found.append(Section(title, fields, [str(form[name].label) for name in names if name in changed]))
    return found
