"""The field in which a participant types a number."""

from typing import Any

from django import forms

from language.errors import InputError
from questionnaires.models import Question
from questionnaires.numbers import read_number, write_number


class NumberField(forms.FloatField):
    """A number typed as text, because a browser's number field drops marks that it does not expect: 1,5 gives 15."""

    widget = forms.TextInput

    def __init__(self, question: Question, **options: Any) -> None:
        self.is_whole, self.limits = question.kind == Question.Kind.SLIDER, (question.minimum, question.maximum)
        super().__init__(min_value=question.minimum, max_value=question.maximum, **options)
        self.widget.attrs["class"] = "number"
        if question.minimum is not None and question.minimum >= 0:  # A phone's number pad has no minus sign.
            self.widget.attrs["inputmode"] = "numeric" if self.is_whole else "decimal"
        if self.is_whole:
            self.widget.attrs["role"] = "spinbutton"

    def prepare_value(self, value: object) -> object:
        return write_number(value) if isinstance(value, float) else value

    def to_python(self, value: object) -> float | None:  # type: ignore[override]
        if not (typed := str(value or "").strip()):
            return None
        try:
            number = read_number(typed, *self.limits)
        except InputError as question:
            raise forms.ValidationError(str(question), "ambiguous") from question
        if number is None or (self.is_whole and not number.is_integer()):
            raise forms.ValidationError(self.error_messages["invalid"], "invalid")
        return number
