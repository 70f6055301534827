"""A study's analysis plan, what it needs, and the draft of its preregistration."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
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
from portal.design.plan_form import PlanForm
from studies.access import Right, may, studies_for
from studies.models import Study


class AssumptionsForm(forms.Form):
    def __init__(self, request: SignedIn, *, has_codes: bool) -> None:
        super().__init__(request.GET, label_suffix="")
        self.fields["pilot"] = forms.ModelChoiceField(
            studies_for(request.user, Right.DATA),
            required=False,
            empty_label="None: use the stated spread",
            help_text="This study's finished sessions, another's, or an imported transcript.",
        )
        for name, each in Assumptions.model_fields.items():
            if name in ("label_error", "texts") and not has_codes:
                continue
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
    from analysis.offered_outcomes import planned_titles
    from analysis.planning import preregistration, wording
    from analysis.site.materials import read_materials
    from analysis.site.needs import needs_of, stored_spreads

    study = scoped_or_404(request, Right.VIEW, Study, pk=pk)
    design = plans.design_of(study)
    form = AssumptionsForm(request, has_codes=bool(design.codes))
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
        titles = planned_titles(design) | answer_titles(design.questions, plan_of(design).changes)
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
