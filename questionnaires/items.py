"""A question as it is put to one player: its words, the order of its options and rows, and whether it is shown."""

import json
from dataclasses import dataclass, field
from random import Random

from django import forms

from questionnaires.models import Attempt, Question
from studies.placeholders import answers_in


@dataclass
class Item:
    listed: Question
    question: Question  # with its placeholders filled
    seed: str
    source: "Item | None" = None  # the question of the same page on which it depends
    is_shown: bool = True
    fields: list[forms.BoundField] = field(default_factory=list)
    last_try: Attempt | None = None

    def __post_init__(self) -> None:
        question = self.question
        # Each order holds the listed positions, from 1, as they are shown.
        self.option_order = self._order("options", len(question.option_list), question.shuffle_options)
        self.row_order = self._order("rows", len(question.row_list), question.shuffle_rows)

    def _order(self, what: str, count: int, is_shuffled: bool) -> list[int]:
        order = list(range(1, count + 1))
        if is_shuffled:
            Random(f"{self.seed} {self.listed.key} {what}").shuffle(order)
        return order

    @property
    def options(self) -> list[str]:
        """The labels as shown. A browser sends a place among these, so that the page gives away no listed order."""
        labels = self.question.option_list
        return [labels[position - 1] for position in self.option_order]

    @property
    def right_answer(self) -> str:
        labels = dict(zip(self.listed.option_list, self.question.option_list, strict=False))
        return " / ".join(labels.get(each, each) for each in self.listed.correct_list)

    def stored(self, value: str | float) -> dict[str, object]:
        """Return the columns of the answer that a field's valid value stands for."""
        blank: dict[str, object] = {"number": None, "position": None, "text": ""}
        if self.listed.kind not in Question.WITH_OPTIONS:
            return blank | {"text" if self.listed.kind == Question.Kind.TEXT else "number": value}
        position = self.option_order[int(value) - 1]
        code = self.listed.codes[position - 1]  # as in the codebook, whatever fills a placeholder
        listed = self.listed.option_list[position - 1]
        # Labels are exported at every level, so one that quotes the player's own words is stored without them.
        label = listed if answers_in(listed) else self.question.option_list[position - 1]
        return {"number": code, "position": None if code == position else position, "text": label}

    def meaning(self, value: str | float) -> tuple[float | None, str]:
        """Return the number of a field's valid value, and its option as listed or else its text."""
        if self.listed.kind in Question.WITH_OPTIONS:
            position = self.option_order[int(value) - 1]
            return self.listed.codes[position - 1], self.listed.option_list[position - 1]
        return (None, value) if isinstance(value, str) else (value, "")

    def reveals(self, other: "Item", value: str | float | None) -> bool:
        """Whether this value of its field shows another question that depends on it."""
        dependency = other.listed.dependency
        return bool(dependency and value is not None and value != "" and dependency.is_met_by(*self.meaning(value)))

    def follow_source(self) -> None:
        """Show the question if the answer in the form, whether just sent or saved before, meets its dependency."""
        if self.source:
            bound = self.source.fields[0]
            try:
                value = bound.field.clean(bound.value())
            except forms.ValidationError:
                value = None
            self.is_shown = self.source.is_shown and self.source.reveals(self, value)

    @property
    def revealing_places(self) -> list[int]:
        """The places of the source's options that show this question."""
        source = self.source
        if not (source and source.listed.kind in Question.WITH_OPTIONS):
            return []
        return [place for place in range(1, len(source.option_order) + 1) if source.reveals(self, str(place))]

    @property
    def rule(self) -> str:
        """The dependency as show_if.js reads it."""
        if not (self.source and (dependency := self.listed.dependency)):
            return ""
        limits = {"lowest": dependency.lowest, "highest": dependency.highest}
        return json.dumps({"name": self.source.fields[0].name, "places": self.revealing_places} | limits)

    @property
    def display(self) -> dict[str, object] | None:
        """The columns of its `Display`, or None for a question that everyone gets alike."""
        listed = self.listed
        if not (listed.show_if or listed.shuffle_options or listed.shuffle_rows):
            return None
        return {
            "is_shown": self.is_shown,
            "option_order": " ".join(map(str, self.option_order)) if listed.shuffle_options and self.is_shown else "",
            "row_order": " ".join(map(str, self.row_order)) if listed.shuffle_rows and self.is_shown else "",
        }
