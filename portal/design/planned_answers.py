"""The part of the plan's form in which questions, and changes between two questions or parts, are chosen by wording."""

from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any

from django import forms
from django.utils.text import capfirst, slugify

from analysis import part_paths
from analysis.questions import (
    CHANGE_NAME,
    AskedQuestion,
    Change,
    change_of,
    changes_of,
    items_of,
    outcome_titles,
)
from analysis.site.plans import Section
from language.errors import InputError
from portal.admin.labelled_fields import LabelledFields


class ChangeField(LabelledFields):
    """A change's name, its two sides, and whether it is a primary outcome."""

    def __init__(self, label: str, groups: Mapping[str, Mapping[str, str]], help_text: str) -> None:
        choices = [("", "Choose one"), *((group, list(own.items())) for group, own in groups.items() if own)]
        super().__init__(
            label,
            forms.CharField(label="Name (optional)", required=False, max_length=40),
            forms.ChoiceField(label="From", required=False, choices=choices),
            forms.ChoiceField(label="To", required=False, choices=choices),
            forms.BooleanField(label="Primary outcome", required=False, initial=True),
            help_text=help_text,
        )

    def compress(self, data_list: list[Any]) -> list[Any] | None:
        if not any(data_list[1:3]):
            return None
        if not all(data_list[1:3]):
            raise forms.ValidationError("Choose both questions or outcomes, or neither.")
        return data_list


class AnswerChoices:
    """There is a row for each stored change, and an empty one. Outcomes by kind are listed once they are planned."""

    def __init__(self, questions: Sequence[AskedQuestion], of_games: Mapping[str, str], stored: Section) -> None:
        from analysis.part_contrasts import contrast_titles

        self.items, self.stored = items_of(questions), stored.get("changes", {})
        has_two_games = len({part_paths.split(path)[0] for path in of_games}) > 1
        self.of_parts = of_games if has_two_games else {}
        of_questions = {name: pair for name, pair in self.stored.items() if not part_paths.split(pair[0])[0]}
        changes, planned = changes_of(of_questions, self.items), stored["outcomes"]
        plain, every = (outcome_titles(self.items, changes, by_kind=by_kind) for by_kind in (False, True))
        self.titles = every | contrast_titles(self.stored, of_games)
        mains = {name: changes[name].outcome(name) if name in changes else _mean(name) for name in self.stored}
        further = {path: title for path, title in every.items() if path not in mains.values()}
        self.listed = {path: title for path, title in further.items() if path in plain or path in planned}
        self.by_kind = {path: title for path, title in further.items() if path not in self.listed}
        self.initial: dict[str, object] = {"of_answers": [path for path in planned if path in self.listed]}
        for place, (name, pair) in enumerate(self.stored.items()):
            sides = _names(changes[name]) if name in changes else pair
            self.initial[f"change_{place}"] = [name, *sides, mains[name] in planned]

    def fields(self) -> dict[str, forms.Field]:
        single = {
            name: f"{capfirst(item.question.when)}: {item.wording}"
            for name, item in self.items.items()
            if len(item.occasions) == 1
        }
        groups = {"Answers": single, "Outcomes of the games": self.of_parts}
        between = "two answers or two parts" if self.of_parts else "two answers"
        fields: dict[str, forms.Field] = {}
        for place in range(len(self.stored) + 1) if len(single) > 1 or self.of_parts else ():
            is_new = place == len(self.stored)
            about = (
                "The second minus the first, within each player or session. With one condition it is tested against 0."
            )
            label = f"{'Add a' if is_new else 'A'} change between {between}"
            fields[f"change_{place}"] = ChangeField(label, groups, about * is_new)
        if self.listed:
            fields["of_answers"] = forms.MultipleChoiceField(
                label="Answers as primary outcomes",
                required=False,
                choices=sorted(self.listed.items(), key=lambda each: not each[0].endswith(".mean")),
                widget=forms.CheckboxSelectMultiple,
                help_text="They are the people's answers, or the agents' in a session with no person. "
                "A mean or a spread is on the question's own scale, and a share runs from 0 to 1.",
            )
        if self.by_kind:
            label = "Add an outcome of the people's or the agents' answers alone, or of both pooled"
            choices = [("", "None"), *self.by_kind.items()]
            fields["by_kind"] = forms.ChoiceField(label=label, required=False, choices=choices)
        return fields

    def chosen(self, given: Mapping[str, Any]) -> tuple[dict[str, list[str]], list[str]]:
        """The plan's `changes`, and its outcomes of answers."""
        rows = list(filter(None, (given.get(f"change_{place}") for place in range(len(self.stored) + 1))))
        free = (name for name in (f"change_{n}" for n in count(1)) if name not in {row[0] for row in rows})
        changes, outcomes = dict[str, list[str]](), list[str]()
        for typed, before, after, is_primary in rows:
            if (name := _as_name(typed) or next(free)) in changes:
                raise InputError(f"Two changes are named {name!r}.")
            changes[name] = [before, after]
            if (before in self.of_parts) != (after in self.of_parts):
                raise InputError("A change lies between two answers or between two games' outcomes, not one of each.")
            if before in self.of_parts:
                outcomes += [_mean(name)] * is_primary
                continue
            change, stored = change_of(name, [before, after], self.items), self.stored.get(name)
            # An untouched change keeps its spelling, so that saving a frozen plan as it is amends nothing.
            if stored and stored[0] not in self.of_parts and change_of(name, stored, self.items) == change:
                changes[name] = stored
            outcomes += [change.outcome(name)] * is_primary
        return changes, [*outcomes, *given.get("of_answers", ()), *filter(None, [given.get("by_kind")])]


def _as_name(typed: str) -> str:
    """Return what was typed as a name that the data can hold."""
    return typed if CHANGE_NAME.fullmatch(typed) else slugify(typed).replace("-", "_").lstrip("0123456789_")


def _mean(change: str) -> str:
    return f"changes.{change}.mean"


def _names(change: Change) -> list[str]:
    return [".".join(item.path) for item in change]
