"""The part of the plan's form in which contrasts are picked from a list, or entered as a table of weights."""

from collections.abc import Mapping
from fractions import Fraction
from itertools import count, takewhile
from typing import Any, NamedTuple

from django import forms
from django.forms.renderers import BaseRenderer
from django.template.loader import render_to_string
from django.utils.safestring import SafeString

from analysis.design import StudyDesign, factor_tests
from analysis.labels import in_words

Contrasts = dict[str, dict[str, float]]  # by name, then by condition
SPARE_COLUMNS = 2
MOST_PAIRED = 6  # With more conditions, the list of all pairs would be too long to read.


class Column(NamedTuple):
    """A contrast as it is typed: its name, and its weight for each condition."""

    name: str
    weights: list[str]


class WeightsTable(forms.Widget):
    """Its value is a list of columns. A form that merges two edits passes the stored ones back in words."""

    use_fieldset = True

    def __init__(self, conditions: Mapping[str, str], stored: list[Column]) -> None:
        super().__init__()
        self.conditions, self.stored = conditions, stored  # The conditions' names are given by id.

    def columns(self, value: list[Column] | str | None) -> list[Column]:
        return self.stored if isinstance(value, str) else value or []

    def value_from_datadict(self, data: Mapping[str, Any], files: object, name: str) -> list[Column]:
        sent = takewhile(lambda key: key in data, (f"{name}_{place}" for place in count()))
        columns = (Column(data[key], [data.get(f"{key}_{pk}", "").strip() for pk in self.conditions]) for key in sent)
        return [column for column in columns if column.name.strip() or any(column.weights)]

    def format_value(self, value: list[Column] | str | None) -> str:
        return "\n".join(
            f"{name}: {', '.join(filter(None, map(_weighed, self.conditions.values(), weights)))}"
            for name, weights in self.columns(value)
        )

    def render(self, name: str, value: Any, attrs: object = None, renderer: BaseRenderer | None = None) -> SafeString:
        columns = [*self.columns(value), *[Column("", [""] * len(self.conditions))] * SPARE_COLUMNS]
        rows = [
            (pk, condition, [column.weights[place] for column in columns])
            for place, (pk, condition) in enumerate(self.conditions.items())
        ]
        return render_to_string("admin/planning/weights.html", {"name": name, "columns": columns, "rows": rows})


def _weighed(condition: str, weight: str) -> str:
    return weight and f"{weight} for {condition}"


def written(number: float) -> str:
    """Return the shortest text that reads back as exactly this number."""
    return repr(float(number)).removesuffix(".0")


def _read(weight: str) -> float:
    above, is_fraction, below = weight.replace("−", "-").partition("/")
    return float(Fraction(int(above), int(below))) if is_fraction else float(above)


class WeightsField(forms.Field):
    widget: WeightsTable

    def to_python(self, value: list[Column] | str | None) -> Contrasts:
        found: Contrasts = {}
        for name, weights in self.widget.columns(value):
            if not name.strip() or name in found:
                raise forms.ValidationError("Give each contrast a name of its own.")
            try:
                pairs = zip(self.widget.conditions.values(), weights, strict=True)
                found[name] = {condition: _read(weight) for condition, weight in pairs if weight}
            except (ValueError, ArithmeticError):
                raise forms.ValidationError(f"In “{name}”, write each weight as a number, such as -1 or 1/3.") from None
        return found


def columns_of(contrasts: Contrasts, conditions: Mapping[str, str]) -> list[Column]:
    return [
        Column(test, [written(weights[name]) if weights.get(name) else "" for name in conditions.values()])
        for test, weights in contrasts.items()
    ]


def usual_contrasts(design: StudyDesign) -> Contrasts:
    """Return the main effects, trends and interactions of a full grid, and each condition against each other."""
    names = design.names
    found = {
        in_words(test, design.labels): dict(zip(names, weights, strict=True))
        for test, weights in factor_tests(design.factors).items()
    }
    for place, first in enumerate(names if len(names) <= MOST_PAIRED else ()):
        found |= {f"{second} against {first}": {first: -1.0, second: 1.0} for second in names[place + 1 :]}
    return found
