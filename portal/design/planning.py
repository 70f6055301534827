"""A study's analysis plan, what it needs, and the draft of its preregistration."""

from typing import Any

import tomli_w
from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from analysis.planning.assumptions import Assumptions, read_assumptions
from analysis.questions import answer_titles
from analysis.report.parts import weighed
from analysis.site import plans
from language.errors import InputError
from portal.admin.hub import admin_url, study_page
from portal.admin.own_pages import SignedIn, attachment, cleaned, page, route
from portal.admin.refusals import worded
from portal.admin.saving import row_locks, saving
from portal.admin.scoping import scoped_or_404
from portal.design.consent import DesignForm
from portal.design.planned_answers import AnswerChoices
from studies.access import Right, may, studies_for
from studies.design.toml_text import read_toml
from studies.models import Study

RULES = ("player_missed_share", "session_missed_share", "session_min_rounds", "session_min_people")


def _written(amount: float | dict[str, float] | None) -> str:
    if isinstance(amount, dict):
        return ", ".join(f'"{outcome}" = {value!r}' for outcome, value in amount.items())
    return "" if amount is None else repr(amount)


class AmountField(forms.CharField):
    """One number, or one for each outcome."""

    def clean(self, value: object) -> Any:
        text = super().clean(value)
        try:
            return read_toml(f"each = {{{text}}}", "It")["each"] if "=" in text else float(text) if text else None
        except (ValueError, InputError):
            raise forms.ValidationError('Write a number, or "OUTCOME" = NUMBER for each outcome.') from None


class PlanForm(DesignForm):
    outcomes = forms.MultipleChoiceField(
        label="Primary outcomes",
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="Every contrast is tested on each. With none, the study has no plan.",
    )
    last_rounds = forms.CharField(
        label="Further outcomes",
        required=False,
        help_text="By name, with commas between them, such as a curve's name followed by _last_5, or "
        "changes.NAME.agent.mean for the agents' change.",
    )
    control = forms.ChoiceField(
        required=False,
        help_text="Each other condition is compared with it, unless contrasts are listed. With neither, the settings "
        "that differ give main effects, trends and interactions.",
    )
    contrasts = forms.CharField(
        required=False,
        max_length=200_000,
        widget=forms.Textarea({"rows": 9, "cols": 80}),
        help_text='One a line, as trend = [-1, 0, 1], or by condition, as gap = {"A" = -1, "B" = 1}.',
    )
    effect = AmountField(
        label="Smallest effect of interest",
        required=False,
        help_text='In the units of the outcome. For several, write "OUTCOME" = 0.1, "OTHER" = 2.',
    )
    spread = AmountField(required=False, help_text="The standard deviation between sessions. A pilot can give it.")
    power = forms.FloatField(required=False)
    alpha = forms.FloatField(required=False, label="Significance level")
    player_missed_share = forms.FloatField(required=False, label="Leave out a person who misses more than this share")
    session_missed_share = forms.FloatField(
        required=False, label="Leave out a session that misses more than this share"
    )
    session_min_rounds = forms.IntegerField(required=False, label="Leave out a session that ends before this round")
    session_min_people = forms.IntegerField(required=False, label="Leave out a session that ends with fewer people")

    def __init__(self, request: HttpRequest, study: Study) -> None:
        from analysis.reading.plan import outcomes_of

        self.conditions = {str(each.id): each for each in study.conditions.all()}
        self.names = [each.name for each in self.conditions.values()]
        stored: plans.Section = plans.section_of(study) or {"outcomes": [], "power": 0.8, "alpha": 0.05}
        self.answers = AnswerChoices(plans.questions_of(study), stored)
        of_games = outcomes_of(each.game for each in self.conditions.values())
        offered = of_games | self.answers.offered
        shown = {
            "outcomes": [each for each in stored["outcomes"] if each in of_games],
            **self.answers.initial,
            "last_rounds": ", ".join(each for each in stored["outcomes"] if each not in offered),
            "control": next((pk for pk, each in self.conditions.items() if each.name == stored.get("control")), ""),
            "contrasts": "\n".join(_line(*each) for each in stored.get("contrasts", {}).items()),
            **{key: _written(stored.get(key)) for key in ("effect", "spread")},
        }
        super().__init__(request, study, **stored | stored.get("exclude", {}) | shown)
        self.order = stored["outcomes"]
        self.fields["outcomes"].choices = of_games.items()  # type: ignore[attr-defined]
        self.fields.update(added := self.answers.fields())
        self.order_fields(["outcomes", *added])
        self.fields["control"].choices = [("", "None"), *self.conditions.items()]  # type: ignore[attr-defined]

    def watched(self) -> dict[str, object]:
        return {"condition_names": self.names}

    def section(self) -> dict[str, Any] | None:
        given = self.cleaned_data
        if given["contrasts"] and self.has_moved("condition_names", self.names):
            raise InputError("The conditions changed while you had the page open. Check the weights, and save again.")
        changes, of_answers = self.answers.chosen(given)
        further = filter(None, map(str.strip, given["last_rounds"].split(",")))
        outcomes = list(dict.fromkeys([*given["outcomes"], *of_answers, *further]))
        outcomes.sort(key=lambda each: [*self.order, each].index(each))
        section = {key: given[key] for key in ("effect", "spread") if given[key] is not None}
        if changes:
            section["changes"] = changes
        if given["control"]:
            section["control"] = self.conditions[given["control"]].name
        if given["contrasts"]:
            section["contrasts"] = read_toml(given["contrasts"], "The list of contrasts")
        if rules := {rule: given[rule] for rule in RULES if given[rule] is not None}:
            section["exclude"] = rules
        levels = {key: given[key] for key in ("power", "alpha") if given[key] is not None}
        return {"outcomes": outcomes, **section, **levels} if outcomes or section else None


def _line(test: str, weights: dict[str, float]) -> str:
    pairs = ", ".join(tomli_w.dumps(weights).strip().split("\n"))
    return f"{tomli_w.dumps({test: 0}).rstrip().removesuffix('0')}{{{pairs}}}"


class AssumptionsForm(forms.Form):
    def __init__(self, request: SignedIn) -> None:
        super().__init__(request.GET, label_suffix="")
        self.fields["pilot"] = forms.ModelChoiceField(
            studies_for(request.user, Right.DATA),
            required=False,
            empty_label="None: use the stated spread",
            help_text="This study's finished sessions, another's, or an imported transcript.",
        )
        for name, each in Assumptions.model_fields.items():
            widget = forms.NumberInput({"step": "any", "placeholder": "" if each.default is None else each.default})
            self.fields[name] = forms.CharField(
                required=False, label=each.title, help_text=each.description or "", widget=widget
            )


def edit(request: SignedIn, pk: int) -> HttpResponse:
    study = scoped_or_404(request, Right.DESIGN, Study, pk=pk)
    with row_locks(request, study):
        form = PlanForm(request, study)
        if form.is_valid():
            with saving(form):
                plans.set_plan(request.user, study, form.section(), form.cleaned_data.get("reason", ""))
                messages.success(request, "The analysis plan is saved.")
                return redirect("admin:plan_needs", pk)
    return page(request, "admin/planning/edit.html", "Analysis plan", study, form=form)


def needs(request: SignedIn, pk: int) -> HttpResponse:
    from analysis.design import plan_of
    from analysis.planning import preregistration, wording
    from analysis.site.materials import read_materials
    from analysis.site.needs import needs_of, stored_spreads

    study = scoped_or_404(request, Right.VIEW, Study, pk=pk)
    form, design = AssumptionsForm(request), plans.design_of(study)
    shown: dict[str, Any] = {"form": form, "plan": design.plan, "may_edit": may(request.user, Right.DESIGN, study)}
    try:
        given = cleaned(form)
        spreads = stored_spreads(given["pilot"], plan_of(design)) if given["pilot"] else {}
        found = needs_of(study, design, read_assumptions(given), spreads)
    except InputError as error:
        shown["problem"] = worded(form, error)
    else:
        if "preregistration" in request.GET:
            played = study.sessions.filter(is_rehearsal=False).exclude(started_at=None).count()
            draft = preregistration.draft(design, found, played, materials=read_materials(study))
            return attachment(f"{study.slug}-preregistration.md", "text/markdown", draft)
        titles = answer_titles(design.questions, plan_of(design).changes)
        tests = [
            {**test, "weights": weighed(design.names, test["weights"]), "spread": wording.spread_in_words(test)}
            | {"outcome": titles.get(test["outcome"], test["outcome"])}
            for test in found["tests"]
        ]
        shown |= {"needs": found, "headline": wording.headline(found), "lines": wording.lines(found), "tests": tests}
    return page(request, "admin/planning/needs.html", "What the study needs", study, **shown)


ROUTES = [
    route("study/<int:pk>/needs/", needs, "plan_needs"),
    route("study/<int:pk>/plan/", edit, "plan_edit", "GET HEAD POST"),
]

study_page.link(
    "Plan",
    "Analysis plan",
    Right.DESIGN,
    lambda study: admin_url("plan_edit", study.id),
    "Outcomes, contrasts and exclusion rules.",
)
study_page.link(
    "Plan",
    "What the study needs",
    Right.VIEW,
    lambda study: admin_url("plan_needs", study.id) if study.origin != Study.Origin.IMPORTED else None,
    "Sessions, people, cost, and a preregistration draft.",
)
