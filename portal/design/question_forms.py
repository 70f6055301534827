"""The forms of the questionnaire editor, and the lists from which its page lets a researcher pick."""

from itertools import count
from typing import Any

from django import forms

from portal.admin.merging import MergingFormSet
from questionnaires import building, placeholders
from questionnaires.keys import key_for
from questionnaires.models import Question, Questionnaire
from questionnaires.references import Outline
from studies.languages import language_of
from studies.models import Part, Study
from studies.placeholders import ANSWER
from studies.translation import translated

Kind, Stage = Question.Kind, Questionnaire.Stage
DRAFT = "draft_row_"  # A new row's key begins so until it is saved, so that another row can depend on it.
KINDS = {
    Kind.CHOICE: "Choice",
    Kind.LIKERT: "Rating",
    Kind.SLIDER: "Slider",
    Kind.NUMBER: "Number",
    Kind.TEXT: "Free text",
    Kind.MATRIX: "Table of ratings",
}
# The kinds that have each of these fields. The page hides a field from the others, and the form empties it.
KINDS_WITH = {
    "options": [*Question.WITH_OPTIONS, Kind.SLIDER],
    "shuffle_options": Question.WITH_OPTIONS,
    **dict.fromkeys(("rows", "shuffle_rows"), (Kind.MATRIX,)),
    **dict.fromkeys(("minimum", "maximum"), (Kind.SLIDER, Kind.NUMBER)),
    "is_quiz": [kind for kind in Kind if kind != Kind.MATRIX],
}
SCALES = {
    "Agreement": ["Strongly disagree", "Disagree", "Neither agree nor disagree", "Agree", "Strongly agree"],
    "Amount": ["Not at all", "A little", "Somewhat", "Much", "Very much"],
    "Frequency": ["Never", "Rarely", "Sometimes", "Often", "Always"],
    "1 to 7": [str(point) for point in range(1, 8)],
}


class RoundsField(forms.Field):
    def prepare_value(self, value: object) -> object:
        return ", ".join(map(str, value)) if isinstance(value, list) else value

    def to_python(self, value: str | None) -> list[int]:
        try:
            return [int(each) for each in (value or "").replace(",", " ").split()]
        except ValueError:
            raise forms.ValidationError("Write whole numbers, such as: 1, 5, 10.") from None


class HeadingForm(forms.ModelForm[Questionnaire]):
    class Meta:
        field_classes = {"rounds": lambda **_: RoundsField(required=False, help_text="Such as: 1, 5, 10.")}
        widgets = {"introduction": forms.Textarea({"rows": 2})}
        labels = {"stage": "When", "part": "In which game", "rates_rounds": "People also rate their own rounds"}
        help_texts = {"part": ""}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name in self.fields.keys() & {"tries", "on_failure"}:
            self.fields[name].required = False
        if isinstance(stage := self.fields.get("stage"), forms.ChoiceField):
            stage.choices = [each for each in Stage.choices if each[0] != Stage.PART]
        if isinstance(part := self.fields.get("part"), forms.ModelChoiceField):
            part.queryset, part.empty_label = (
                Part.objects.filter(study=self.chosen_study, kind=Part.Kind.GAME),
                "Every game",
            )

    @property
    def chosen_study(self) -> Study | None:
        """The study of a new questionnaire is the one that was sent, or that the page was opened for."""
        if self.instance.pk:
            return self.instance.study
        try:
            return self.fields["study"].clean(self["study"].value())
        except forms.ValidationError:
            return None

    def clean(self) -> dict[str, Any]:
        super().clean()
        cleaned = self.cleaned_data
        for name in cleaned.keys() & {"tries", "on_failure"}:
            if cleaned[name] in (None, ""):
                cleaned[name] = getattr(self.instance, name)
        if cleaned.get("stage") in (Stage.BEFORE, Stage.AFTER):
            cleaned["part"] = None
        return cleaned


class QuestionForm(forms.ModelForm[Question]):
    key = forms.CharField(widget=forms.HiddenInput, required=False, max_length=40)
    kind = forms.ChoiceField(choices=KINDS.items(), initial=Kind.CHOICE)
    position = forms.IntegerField(widget=forms.HiddenInput, required=False, min_value=0, max_value=10_000)
    is_quiz = forms.BooleanField(label="Has a right answer", required=False)

    class Meta:
        widgets = dict.fromkeys(("options", "rows"), forms.Textarea({"rows": 4})) | {
            "text": forms.TextInput({"placeholder": "The question", "aria-label": "The question"}),
            "correct": forms.Textarea({"rows": 1}),
            "show_if": forms.HiddenInput(),
        }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial["is_quiz"] = bool(self.instance.correct)
        if not self.instance.pk:
            self.initial.update(position=None, kind=Kind.CHOICE)

    def clean_key(self) -> str:
        return str(self.cleaned_data["key"] or self.instance.key or f"{DRAFT}{str(self.prefix).rpartition('-')[2]}")

    def clean(self) -> dict[str, Any]:
        super().clean()
        cleaned, blank = self.cleaned_data, Question()
        for name, kinds in KINDS_WITH.items():
            if cleaned.get("kind") not in (None, *kinds):
                cleaned[name] = getattr(blank, name, False)
        if not cleaned.get("is_quiz"):
            cleaned |= {"correct": "", "explanation": ""}
        elif cleaned.get("correct") == "":
            self.add_error("correct", "Say which answer is right.")
        else:
            cleaned["required"] = True
        return cleaned


class QuestionFormSet(MergingFormSet):
    def add_fields(self, form: forms.ModelForm[Question], index: int | None) -> None:
        """Django would refuse to delete a question that has answers. They are a rehearsal's, and go with the save."""
        super().add_fields(form, index)
        form.hand_clean_DELETE = lambda: None  # type: ignore[attr-defined]

    def clean(self) -> None:
        super().clean()
        shown = [form.instance.pk for form in self.initial_forms if form.instance.pk]
        unseen = set(self.get_queryset().exclude(pk__in=shown).values_list("key", flat=True))
        for form in self.forms:
            if form.cleaned_data.get("key") in unseen and not form.cleaned_data.get("DELETE"):
                form.add_error("key", "Someone else added a question with this key while you had the page open.")

    def save(self, commit: bool = True) -> list[Question]:
        """Rows are saved one by one, so a key that may pass to another question is set free first."""
        last = max((form.cleaned_data.get("position") or 0 for form in self.forms), default=0)
        places = count(max([last, *self.get_queryset().values_list("position", flat=True)]) + 1)
        for form in self.forms:
            if form.instance.position is None:
                form.instance.position = next(places)
        self._name_new_rows()
        for form in self.initial_forms:
            if {"key", "DELETE"} & set(form.changed_data):
                Question.objects.filter(pk=form.instance.pk).update(key=f"-{form.instance.pk}")
        return super().save(commit)

    def _name_new_rows(self) -> None:
        rows = [form.instance for form in self.forms if form.cleaned_data and not form.cleaned_data.get("DELETE")]
        taken, keys = {*(row.key for row in rows), *self.get_queryset().values_list("key", flat=True)}, {}
        for row in rows:
            if row.key.startswith(DRAFT):
                row.questionnaire = self.instance
                keys[row.key] = row.key = key_for(row, taken)
                taken.add(row.key)
        for row in rows:
            if row.show_if and row.show_if["question"] in keys:
                row.show_if = row.show_if | {"question": keys[row.show_if["question"]]}


def insertable(study: Study, earlier: dict[str, Question]) -> dict[str, list[tuple[str, str]]]:
    """Return the placeholders that a text can use, each with its label, by group."""
    condition, titles = study.conditions.first(), {part.name: f" in “{part}”" for part in study.parts.all()}
    games = condition.games if condition else []
    settings = [
        (f"{game.part}.{name}" if len(games) > 1 else name, f"{title}{titles[game.part] if len(games) > 1 else ''}")
        for game in games
        for name in placeholders.values_of(game.settings)
        for title in [type(game.settings).model_fields[name].title]
    ]
    answers = [(ANSWER + key, each.text) for key, each in earlier.items() if each.kind != Kind.MATRIX]
    return {"Their earlier answer to": answers, "A setting": settings}


def editor_context(study: Study | None, questionnaire: Questionnaire) -> dict[str, object]:
    earlier = Outline(study).before_questionnaire(questionnaire) if study else {}
    language = language_of(study) if study else "en"
    templates = {
        name: building.template_in(name, language) | {"label": building.template_label(name)}
        for name in building.TEMPLATES
    }
    lists = {
        "draft": DRAFT,
        "kindsWith": KINDS_WITH,
        "scales": {name: [translated(label, language) for label in labels] for name, labels in SCALES.items()},
        "templates": templates,
        "earlier": [
            {"key": key, "text": each.text, "kind": each.kind, "options": each.option_list}
            for key, each in earlier.items()
        ],
    }
    return {"lists": lists, "kinds": KINDS, "insertable": insertable(study, earlier) if study else {}}
