"""The form that asks which of a transcript's columns is which, and what their values mean."""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import get_args, get_origin

from django import forms
from django.http import QueryDict
from pydantic import ValidationError

from analysis.models import TranscriptUpload
from analysis.reading.layout import SECOND, Layout
from language.tables import MISSING, header_key
from language.validation_messages import validation_message

FIRST = ("player", "text", "round", "session", "condition", "kind", "partner")
OF_CONVERSATIONS = ("message", "seconds", "group")
OF_PAIRS = ("player", "text", "kind")
# The columns that hold one of a few labels, to which a file's own values can be matched.
LABELS = {"kind": ("human", "agent", "scripted"), "role": ("adaptive", "committed")}
MAX_VALUES = 150  # Twice as many questions still fit into one request.


class ValueField(forms.ChoiceField):
    """Asks what one of the file's values means, while one of the `headings` that hold it is chosen for the column."""

    def __init__(self, column: str, value: str, headings: list[str], labels: Sequence[str]) -> None:
        choices = [("", "Choose…"), *((each, each.capitalize()) for each in labels), ("NA", "Not known")]
        widget = forms.Select({"data-asked-for": column, "data-headings": json.dumps(headings)})
        super().__init__(choices=choices, widget=widget, required=False, label=f"{column.capitalize()} “{value}” means")
        self.column, self.headings = column, headings


class MatchingForm(forms.Form):
    def __init__(self, upload: TranscriptUpload, header: Sequence[str], data: QueryDict | None = None) -> None:
        from analysis.installed import analyses
        from analysis.site import importing, upload_checks

        super().__init__(data)
        self.upload = upload
        self.theirs = {header_key(name): name for name in header}
        self.spellings = {ours: name for game in analyses().values() for ours, name in game.spellings.items()}
        of_games = [column for game in analyses().values() for column in game.columns]
        roles = [*LABELS["role"], *(role for game in analyses().values() for role in game.roles)]
        self.labels = {**LABELS, "role": tuple(dict.fromkeys(roles))}
        recognised = [column for column in upload_checks.readable_columns() if self._heading(column)]
        self.seconds = [SECOND + column for column in dict.fromkeys([*OF_PAIRS, *of_games])]
        self.columns = [
            name
            for name in dict.fromkeys([*FIRST, *OF_CONVERSATIONS, *of_games, *recognised])
            if name not in self.seconds
        ]
        self.columns = [name for name in self.columns if name not in Layout.model_fields]
        choices = [("", "Not in the file"), *((name, name) for name in self.theirs.values())]
        taken = {header_key(name) for name in upload.mapping.values()}
        for column in (*self.columns, *self.seconds):
            own = "" if header_key(self._heading(column)) in taken else self._heading(column)
            found = self.theirs.get(header_key(upload.mapping.get(column, own)), "")
            label = column.replace(SECOND, "second player's ").replace("'s player", "").replace("_", " ").capitalize()
            self.fields[column] = forms.ChoiceField(choices=choices, label=label, initial=found, required=False)
        self.fields["message"].label, self.fields["seconds"].label = "Message number", "Seconds since the start"
        self._ask_about_layout(self._ask_about_values(importing.few_values(upload, header)))

    def _heading(self, column: str) -> str:
        """The heading under which the column is read unless another is chosen."""
        keys = map(header_key, (column, self.spellings.get(column, column)))
        return next((self.theirs[key] for key in keys if key in self.theirs), "")

    def _ask_about_values(self, few_values: dict[str, list[str]]) -> list[str]:
        """Adds a question for each value of a column with few, and returns the recodings that none stands for."""
        chosen = {self[column].value() for column in LABELS}
        headings = defaultdict(list)
        for heading in sorted(few_values, key=lambda heading: heading not in chosen):
            for value in few_values[heading]:
                headings[value].append(heading)
        for column, labels in self.labels.items():
            for value in list(headings)[:MAX_VALUES]:
                if value.casefold() not in (*labels, *MISSING):
                    self.fields[f"{column}:{value}"] = ValueField(column, value, headings[value], labels)
        others = []
        for rule in self.upload.layout.get("recode", ()):
            name, _, label = rule.rpartition("=")
            if isinstance(field := self.fields.get(name), ValueField) and field.valid_value(label):
                field.initial = label
            else:
                others.append(rule)
        return others

    def _ask_about_layout(self, recodings: list[str]) -> None:
        for name, about in Layout.model_fields.items():
            initial = recodings if name == "recode" else self.upload.layout.get(name, about.default)
            field: forms.Field
            if get_origin(about.annotation) is tuple:
                field, initial = forms.CharField(widget=forms.Textarea({"rows": 2})), "\n".join(initial)
            elif options := get_args(about.annotation):
                field = forms.ChoiceField(choices=[(each, each.replace("-", " ").capitalize()) for each in options])
            else:
                field = forms.CharField(max_length=40)
            field.label, field.help_text, field.required = about.title, about.description or "", False
            field.initial, self.fields[name] = initial, field

    def _is_asked(self, name: str) -> bool:
        field = self.fields[name]
        return not isinstance(field, ValueField) or self[field.column].value() in field.headings

    def groups(self) -> list[tuple[str, list[tuple[forms.BoundField, bool]], bool]]:
        """Each group's title, its fields with whether to show them, and whether it is open."""
        named = {
            "Which column holds what": FIRST,
            "How the file is laid out": list(Layout.model_fields),
            "If each row is a message of a conversation": OF_CONVERSATIONS,
            "A game's own columns, and others that were recognised": self.columns[len(FIRST + OF_CONVERSATIONS) :],
            "If each row holds both players of a pair": self.seconds,
        }
        of_values = [(name, field.column) for name, field in self.fields.items() if isinstance(field, ValueField)]
        groups = []
        for title, columns in named.items():
            names = [name for column in columns for name in (column, *(n for n, of in of_values if of == column))]
            is_open = columns is not self.seconds or any(self[column].value() for column in columns)
            groups.append((title, [(self[name], self._is_asked(name)) for name in names], is_open))
        return groups

    def clean(self) -> None:
        given = {name: value for name, value in self.cleaned_data.items() if value and self._is_asked(name)}
        layout = {name: given[name] for name in Layout.model_fields if name in given}
        for name, about in Layout.model_fields.items():
            if get_origin(about.annotation) is tuple:
                layout[name] = list(filter(str.strip, layout.get(name, "").splitlines()))
        layout["recode"] += [f"{name}={given[name]}" for name in given if isinstance(self.fields[name], ValueField)]
        try:
            self.upload.layout = Layout(**layout).model_dump(mode="json")
        except ValidationError as error:
            for each in error.errors():
                self.add_error(str(each["loc"][0]), validation_message(each))
        asked = [*self.columns, *self.seconds]
        kept = {ours: name for ours, name in self.upload.mapping.items() if ours not in asked}
        # "Not in the file" has to be recorded where a heading would otherwise be read as that column.
        unread = {column: "" for column in asked if self.data.get(column) == "" and self._heading(column)}
        self.upload.mapping = kept | unread | {column: given[column] for column in asked if column in given}
