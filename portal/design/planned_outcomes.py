"""The part of the plan's form in which the games' outcomes are chosen, with the effect and spread of single ones."""

from collections.abc import Mapping
from typing import Any

from django import forms
from django.utils.html import format_html

from analysis import part_paths
from analysis.code_outcomes import code_outcomes, code_titles
from analysis.design import StudyDesign
from analysis.site.plans import Section
from language.errors import InputError
from portal.admin.labelled_fields import LabelledFields

AMOUNTS = {"effect": "Smallest effect of interest", "spread": "Spread between sessions"}
NOT_A_NUMBER = {"invalid": "Write a number."}


class OutcomeChoices:
    def __init__(self, design: StudyDesign, stored: Section) -> None:
        from analysis.offered_outcomes import offered_outcomes

        self.design, self.planned = design, stored["outcomes"]
        self.offered = offered_outcomes(design, self.planned)
        self.titles = self.offered | code_titles(design.codes)
        self.initial: dict[str, object] = {"outcomes": [path for path in self.planned if path in self.titles]}
        own: dict[str, Section] = {key: stored[key] if isinstance(stored.get(key), dict) else {} for key in AMOUNTS}
        self.initial |= {key: None for key in AMOUNTS if own[key]}
        self.with_amounts = [path for path in self.planned if len(self.planned) > 1 or any(own.values())]
        self.initial |= {f"amounts_{path}": [own[key].get(path) for key in AMOUNTS] for path in self.with_amounts}

    def _by_game(self) -> list[tuple[str, list[tuple[str, str]]]]:
        """Each outcome stands under its part, with its meaning and unit."""
        from analysis.installed import analysis_of

        parts = {part.name: part for part in self.design.parts}
        groups: dict[str, list[tuple[str, str]]] = {}
        for path, title in self.offered.items():
            name, inner = part_paths.split(path)
            heading = parts[name].title if name else ""
            games = [parts[name].game] if name else [each.game for each in self.design.conditions]
            meanings = (each for game in dict.fromkeys(games) for each in analysis_of(game).meanings.items())
            meaning = next((text for start, text in meanings if inner.startswith(start)), "")
            label = format_html('{} <span class="hint">{}</span>', title.removeprefix(f"{heading}: "), meaning)
            groups.setdefault(heading, []).append((path, label))
        for outcome in code_outcomes(self.design.codes):
            # The model's share alone is descriptive, so it is listed only where a study file has planned it.
            own = [each for each in outcome.titles.items() if each[0] in (outcome.corrected, *self.planned)]
            groups.setdefault(f"Coded texts: {outcome.code.question}", []).extend(own)
        return list(groups.items())

    def fields(self) -> dict[str, forms.Field]:
        from analysis.offered_outcomes import offered_curves

        fields: dict[str, forms.Field] = {
            "outcomes": forms.MultipleChoiceField(
                label="Primary outcomes",
                required=False,
                choices=self._by_game(),
                widget=forms.CheckboxSelectMultiple,
                help_text="Every contrast is tested on each. With none, the study has no plan.",
            )
        }
        if curves := offered_curves(self.design):
            fields["last_rounds"] = LabelledFields(
                "Add the end of a curve as an outcome",
                forms.ChoiceField(label="Curve", choices=[("", "None"), *curves.items()]),
                forms.IntegerField(label="Mean of this many last rounds", min_value=1, max_value=100_000),
            )
        return fields

    def amount_fields(self, titles: Mapping[str, str]) -> dict[str, forms.Field]:
        return {
            f"amounts_{path}": LabelledFields(
                titles.get(path, "An outcome that is no longer offered"),
                *(
                    forms.FloatField(label=each, required=False, error_messages=NOT_A_NUMBER)
                    for each in AMOUNTS.values()
                ),
            )
            for path in self.with_amounts
        }

    def chosen(self, given: Mapping[str, Any]) -> list[str]:
        added = ["{}_last_{}".format(*given["last_rounds"])] if given.get("last_rounds") else []
        return [*given["outcomes"], *added]

    def amounts(self, given: Mapping[str, Any], outcomes: list[str]) -> Section:
        """Return `effect` and `spread`. Each is one number, or a table if some outcome has its own."""
        found: Section = {}
        for place, (key, label) in enumerate(AMOUNTS.items()):
            rows = {path: given.get(f"amounts_{path}") or [None, None] for path in outcomes}
            own = {path: row[place] for path, row in rows.items() if row[place] is not None}
            if any(amount <= 0 for amount in own.values()):
                raise InputError(f"{label}: It must be above 0.")
            if given[key] is not None:
                found[key] = dict.fromkeys(outcomes, given[key]) | own if own else given[key]
            elif own:
                found[key] = own
        return found
