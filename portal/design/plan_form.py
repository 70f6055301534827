"""The form of a study's analysis plan."""

from collections.abc import Iterator

from django import forms
from django.http import HttpRequest

from analysis.site import plans
from language.errors import InputError
from portal.design.consent import DesignForm
from portal.design.planned_answers import AnswerChoices
from portal.design.planned_contrasts import WeightsField, WeightsTable, columns_of, usual_contrasts
from portal.design.planned_outcomes import AMOUNTS, NOT_A_NUMBER, OutcomeChoices
from studies.models import Study

RULES = ("player_missed_share", "session_missed_share", "session_min_rounds", "session_min_people")


class PlanForm(DesignForm):
    effect = forms.FloatField(
        label=AMOUNTS["effect"], required=False, help_text="In the outcome's unit.", error_messages=NOT_A_NUMBER
    )
    spread = forms.FloatField(
        label=AMOUNTS["spread"],
        required=False,
        help_text="The outcome's standard deviation between sessions. A pilot can give it.",
        error_messages=NOT_A_NUMBER,
    )
    power = forms.FloatField(required=False)
    alpha = forms.FloatField(required=False, label="Significance level")
    player_missed_share = forms.FloatField(required=False, label="Leave out a person who misses more than this share")
    session_missed_share = forms.FloatField(
        required=False, label="Leave out a session that misses more than this share"
    )
    session_min_rounds = forms.IntegerField(required=False, label="Leave out a session that ends before this round")
    session_min_people = forms.IntegerField(required=False, label="Leave out a session that ends with fewer people")

    def __init__(self, request: HttpRequest, study: Study) -> None:
        self.names = {str(pk): name for pk, name in study.conditions.values_list("id", "name")}
        stored: plans.Section = plans.section_of(study) or {"outcomes": [], "power": 0.8, "alpha": 0.05}
        design, self.order = plans.design_of(study), stored["outcomes"]
        self.games, self.usual = OutcomeChoices(design, stored), usual_contrasts(design)
        self.answers = AnswerChoices(design.questions, self.games.offered, stored)
        shown = {
            **self.games.initial,
            **self.answers.initial,
            "control": next((pk for pk, name in self.names.items() if name == stored.get("control")), ""),
            "contrasts": columns_of(stored.get("contrasts", {}), self.names),
        }
        super().__init__(request, study, **stored | stored.get("exclude", {}) | shown)
        self.label_suffix = ""
        added = {
            "Outcomes": self.games.fields(),
            "Answers and changes": self.answers.fields(),
            "Contrasts between conditions": self._contrast_fields(stored),
            "Effect and power": {name: self.fields[name] for name in (*AMOUNTS, "power", "alpha")},
            "Effect and spread of single outcomes": self.games.amount_fields(self.games.titles | self.answers.titles),
            "Exclusion rules": {name: self.fields[name] for name in RULES},
        }
        self.headings = {heading: list(fields) for heading, fields in added.items() if fields}
        self.fields |= {name: field for fields in added.values() for name, field in fields.items()}

    def _contrast_fields(self, stored: plans.Section) -> dict[str, forms.Field]:
        if len(self.names) < 2 and not stored.get("control"):
            return {}
        unlisted = [(name, name) for name in self.usual if name not in stored.get("contrasts", {})]
        picked = forms.MultipleChoiceField(
            label="Pick contrasts",
            required=False,
            choices=unlisted,
            widget=forms.CheckboxSelectMultiple,
            help_text="Saving puts them into the table of weights.",
        )
        table = WeightsField(
            label="Table of weights",
            required=False,
            widget=WeightsTable(self.names, self.initial["contrasts"]),
            help_text="A column is a contrast, and its weights add up to 0. To remove one, empty its column.",
        )
        control = forms.ChoiceField(
            required=False,
            choices=[("", "None"), *self.names.items()],
            help_text="Without contrasts, each other condition is compared with this one. With neither, the settings "
            "that differ give main effects, trends and interactions.",
        )
        return ({"picked": picked} if unlisted else {}) | {"contrasts": table, "control": control}

    def sections(self) -> Iterator[tuple[str, bool, list[forms.BoundField]]]:
        """Give each heading with its fields. The last two are folded unless they hold a value or an error."""
        for heading, names in self.headings.items():
            fields = [self[name] for name in names]
            values = [field.value() if isinstance(field.value(), list) else [field.value()] for field in fields]
            is_used = any(each not in (None, "") for own in values for each in own) or any(f.errors for f in fields)
            yield heading, is_used or not names[0].startswith(("amounts_", *RULES)), fields

    def watched(self) -> dict[str, object]:
        return {"condition_names": list(self.names.values())}

    def section(self) -> plans.Section | None:
        given = self.cleaned_data
        contrasts = given.get("contrasts", {}) | {name: self.usual[name] for name in given.get("picked", ())}
        if contrasts and self.has_moved("condition_names", self.watched()["condition_names"]):
            raise InputError("The conditions changed while you had the page open. Check the weights, and save again.")
        changes, of_answers = self.answers.chosen(given)
        outcomes = list(dict.fromkeys([*self.games.chosen(given), *of_answers]))
        outcomes.sort(key=lambda each: [*self.order, each].index(each))
        parts = {
            "changes": changes,
            "control": self.names.get(given.get("control", "")),
            "contrasts": contrasts,
            "exclude": {rule: given[rule] for rule in RULES if given[rule] is not None},
        }
        section = self.games.amounts(given, outcomes) | {key: value for key, value in parts.items() if value}
        levels = {key: given[key] for key in ("power", "alpha") if given[key] is not None}
        return {"outcomes": outcomes, **section, **levels} if outcomes or section else None
