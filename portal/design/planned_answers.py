"""The part of the plan's form in which questions, and changes between two, are chosen by their wording."""

from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any

from django import forms
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString
from django.utils.text import capfirst

from analysis.questions import AskedQuestion, Change, change_of, changes_of, items_of, outcome_titles
from analysis.site.plans import Section
from language.errors import InputError

PARTS = ("Name (optional)", "Before", "After", "Primary outcome")


class ChangeWidget(forms.MultiWidget):
    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        parts = zip(self.widgets, PARTS, value if isinstance(value, list) else self.decompress(value), strict=True)
        shown = ((label, part.render(f"{name}_{at}", own)) for at, (part, label, own) in enumerate(parts))
        return format_html('<div class="change">{}</div>', format_html_join("", "<label>{} {}</label>", shown))

    def decompress(self, value: list[object] | None) -> list[object]:
        return value or [None, None, None, True]


class ChangeField(forms.MultiValueField):
    """A change's name, its two items, and whether it is a primary outcome."""

    def __init__(self, labels: Mapping[str, str], **options: Any) -> None:
        choices = [("", "Choose a question"), *labels.items()]
        fields = [
            forms.CharField(required=False, max_length=40),
            forms.ChoiceField(required=False, choices=choices),
            forms.ChoiceField(required=False, choices=choices),
            forms.BooleanField(required=False),
        ]
        widget = ChangeWidget([field.widget for field in fields])
        super().__init__(fields, required=False, require_all_fields=False, widget=widget, **options)

    def compress(self, data_list: list[Any]) -> list[Any] | None:
        if not any(data_list[1:3]):
            return None
        if not all(data_list[1:3]):
            raise forms.ValidationError("Choose both questions, or neither.")
        return data_list


class AnswerChoices:
    """There is a row for each stored change, and an empty one. Outcomes by kind are listed once they are planned."""

    def __init__(self, questions: Sequence[AskedQuestion], stored: Section) -> None:
        self.items, self.stored = items_of(questions), stored.get("changes", {})
        changes, planned = changes_of(self.stored, self.items), stored["outcomes"]
        plain, every = (outcome_titles(self.items, changes, by_kind=by_kind) for by_kind in (False, True))
        self.offered = {path: title for path, title in every.items() if path in plain or path in planned}
        mains = {name: own.outcome(name) for name, own in changes.items()}
        self.listed = {path: title for path, title in self.offered.items() if path not in mains.values()}
        self.initial: dict[str, object] = {"of_answers": [path for path in planned if path in self.listed]}
        for place, (name, own) in enumerate(changes.items()):
            self.initial[f"change_{place}"] = [name, *_names(own), mains[name] in planned]

    def fields(self) -> dict[str, forms.Field]:
        single = {
            name: f"{capfirst(item.question.when)}: {item.wording}"
            for name, item in self.items.items()
            if len(item.occasions) == 1
        }
        fields: dict[str, forms.Field] = {}
        for place in range(len(self.stored) + 1) if len(single) > 1 else ():
            is_new = place == len(self.stored)
            about = "After minus before, for each player who answers both. With one condition it is tested against 0."
            label = "Add a change between two answers" if is_new else "A change between two answers"
            fields[f"change_{place}"] = ChangeField(single, label=label, help_text=about * is_new)
        if self.listed:
            fields["of_answers"] = forms.MultipleChoiceField(
                label="Answers as primary outcomes",
                required=False,
                choices=sorted(self.listed.items(), key=lambda each: not each[0].endswith(".mean")),
                widget=forms.CheckboxSelectMultiple,
                help_text="They are the people's answers, or the agents' in a session with no person.",
            )
        return fields

    def chosen(self, given: Mapping[str, Any]) -> tuple[dict[str, list[str]], list[str]]:
        """The plan's `changes`, and its outcomes of answers."""
        rows = list(filter(None, (given.get(f"change_{place}") for place in range(len(self.stored) + 1))))
        free = (name for name in (f"change_{n}" for n in count(1)) if name not in {row[0] for row in rows})
        changes, outcomes = dict[str, list[str]](), list[str]()
        for typed, before, after, is_primary in rows:
            if (name := typed or next(free)) in changes:
                raise InputError(f"Two changes are named {name!r}.")
            change, changes[name] = change_of(name, [before, after], self.items), [before, after]
            # An untouched change keeps its spelling, so that saving a frozen plan as it is amends nothing.
            if name in self.stored and change_of(name, self.stored[name], self.items) == change:
                changes[name] = self.stored[name]
            outcomes += [change.outcome(name)] * is_primary
        return changes, [*outcomes, *given.get("of_answers", ())]


def _names(change: Change) -> list[str]:
    return [".".join(item.path) for item in change]
