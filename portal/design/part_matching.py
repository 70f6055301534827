"""The fields with which a game's groups are matched on an earlier answer."""

from collections.abc import Mapping
from typing import Any

from django import forms

from language.errors import InputError
from portal.admin.labelled_fields import LabelledFields
from questionnaires.models import Question, Questionnaire
from studies.matching import read_match
from studies.models import Part, Study
from studies.parts import always_before, parts_of

MAX_SIDES = 12
Kind = Question.Kind
FALLBACKS = [
    ("nearest", "Start with the nearest mix once the wait is over, and record that"),
    ("wait", "Start no session without the mix"),
]


def earlier_questions(study: Study, game: Part) -> dict[str, Question]:
    """Return, by key, the questions with one number or option that are asked before the game in every order."""
    parts = parts_of(study)
    asked = Question.objects.filter(
        questionnaire__study=study, kind__in=(Kind.LIKERT, Kind.CHOICE, Kind.SLIDER, Kind.NUMBER)
    ).exclude(questionnaire__stage=Questionnaire.Stage.PROBE)
    found = {}
    for question in asked.select_related("questionnaire__part").order_by("questionnaire", "position"):
        form = question.questionnaire
        if always_before(parts, form.part.name if form.part else form.stage, game.name):
            found[question.key] = question
    return found


class MatchChoices:
    """The page has a row for every possible side, and its script shows those in use."""

    def __init__(self, study: Study, game: Part) -> None:
        self.questions, self.match = earlier_questions(study, game), read_match(game.match)
        self.initial: dict[str, object] = {"fallback": "nearest"}
        if self.match:
            self.initial = {"question": self.match.question, "fallback": self.match.fallback}
            for place, side in enumerate(self.match.sides):
                limits = [limit if limit is None or limit % 1 else int(limit) for limit in (side.lowest, side.highest)]
                self.initial[f"side_{place}"] = [side.name, side.seats, *limits, side.options]

    @property
    def options(self) -> dict[str, list[str]]:
        """The labels that a side can name, by question. A slider's are only those of its two ends."""
        return {key: each.option_list * (each.kind != Kind.SLIDER) for key, each in self.questions.items()}

    def fields(self) -> dict[str, forms.Field]:
        if not self.questions:
            return {}
        labels = dict.fromkeys(label for options in self.options.values() for label in options)
        questions = [(key, f"{each.questionnaire}: {each.text}") for key, each in self.questions.items()]
        question = forms.ChoiceField(
            label="Match groups on an earlier answer", required=False, choices=[("", "No, draw them"), *questions]
        )
        sides = {f"side_{place}": _side(place, list(labels)) for place in range(MAX_SIDES)}
        fallback = forms.ChoiceField(
            label="If the lobby cannot supply that mix", choices=FALLBACKS, widget=forms.RadioSelect, required=False
        )
        return {"question": question, **sides, "fallback": fallback}

    def chosen(self, given: Mapping[str, Any]) -> dict[str, object]:
        """Return the part's `match`, or raise an InputError."""
        if not given.get("question"):
            return {}
        sides, known = [], self.options[given["question"]]
        for name, seats, lowest, highest, ticked in filter(None, (given[f"side_{at}"] for at in range(MAX_SIDES))):
            options = [label for label in known if label in ticked]
            rule = {"options": options} if options else {"from": lowest, "to": highest}
            sides.append({"name": name, "seats": seats, **rule})
        if not sides:
            raise InputError("Describe at least one side: its name, its seats in a group, and its answers.")
        match = read_match({"question": given["question"], "sides": sides, "fallback": given["fallback"] or "nearest"})
        return match.stored() if match else {}


def _side(place: int, labels: list[str]) -> LabelledFields:
    options = forms.MultipleChoiceField(
        label="Answers", required=False, choices=zip(labels, labels, strict=True), widget=forms.CheckboxSelectMultiple
    )
    example = forms.TextInput({"placeholder": ("in favour", "against", "")[min(place, 2)]})
    return LabelledFields(
        f"Side {place + 1}",
        forms.CharField(label="Name", max_length=200, widget=example),
        forms.IntegerField(label="Seats in a group", min_value=1),
        forms.FloatField(label="Answers from", required=False),
        forms.FloatField(label="up to", required=False),
        options,
    )
