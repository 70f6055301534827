"""A study's coding page: its codebook, the model's labels, the sample that people label, and the judges."""

import json

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect

from analysis.models import Analysis, Result
from analysis.site import coding, plans
from analysis.site.codes import codes_of
from analysis.site.label_import import import_labels
from analysis.site.sample import draw_sample, sample_status
from language.errors import InputError
from portal.admin.hub import study_page, url_of
from portal.admin.own_pages import SignedIn, cleaned, explained, page, route
from portal.admin.scoping import scoped_or_404
from portal.coding import codebook, judges, labelling
from portal.guide.counts import some
from portal.monitor.sweeps import BudgetForm
from portal.results.analysis_forms import table_field
from sessions.sweeps.sweeps import Budget
from studies.access import Right, may
from studies.models import Endpoint, Study
from studies.parts import games_of


class ModelChoiceForm(forms.Form):
    endpoint = forms.ChoiceField(
        choices=lambda: Endpoint.objects.order_by("-is_default", "name").values_list("name", "name")
    )
    model = forms.CharField(label="Model, if not the endpoint's own", required=False, max_length=200)


class LabelsForm(forms.Form):
    file = table_field(
        "It needs the columns session, code, label and coder, with message, or with round and player. Only labels "
        "that come with the chance of their text being drawn can correct the model's.",
        required=True,
    )


def _labels_needed(study: Study) -> str:
    """What the planned power needs: by the labels so far, or else by the plan's assumptions."""
    from analysis.code_outcomes import is_corrected
    from analysis.planning.assumptions import Assumptions
    from analysis.planning.sizing import size
    from analysis.summaries.label_needs import in_words

    design = plans.design_of(study)
    if not design.plan:
        return ""
    result = Result.objects.defer("report", "curves").filter(study=study).first()
    codes = json.loads(result.data).get("codes") if result else None
    if tests := [test for code in (codes or {}).values() for test in code["labels_needed"]]:
        return f"{in_words(tests, design.plan.power)} That goes by the model's errors so far."
    if not any(map(is_corrected, design.plan.outcomes)):
        return ""
    if study.origin == Study.Origin.IMPORTED:
        return "Once a first sample is labelled, this says how many labels the planned power needs."
    try:
        sized = size(design, assumed := Assumptions(), {}, set(), study.sessions_per_condition)
    except InputError as error:
        return f"The plan does not yet say how many labels its power needs. {error}"
    needed = in_words([test["labels"] for test in sized["tests"] if "labels" in test], design.plan.power)
    return f"{needed} That assumes that the model errs by {assumed.label_error:.0%}."


def _judges(study: Study) -> list[list[str]] | None:
    """The endpoint and model of each judge, or None where there is nothing for a judge to score."""
    from analysis.installed import analysis_of

    chosen: list[list[str]] = Analysis.objects.filter(study=study).values_list("judges", flat=True).first() or []
    return chosen if chosen or any(analysis_of(game).codebook.codes for game in games_of(study)) else None


def _act(request: SignedIn, study: Study, upload: LabelsForm) -> None:
    match request.POST.get("do"):
        case "start":
            budget = Budget(**cleaned(BudgetForm(request.POST)))
            coding.start_coding(request.user, study, **cleaned(ModelChoiceForm(request.POST)), budget=budget)
        case "stop":
            coding.stop_coding(request.user, study)
        case "draw":
            added = draw_sample(request.user, study)
            said = f"{some(added, 'text was', 'texts were')} drawn." if added else "The sample lacks no text."
            messages.success(request, said)
        case "upload":
            file = cleaned(upload)["file"]
            counts = import_labels(request.user, study, file.read(), file.name)
            messages.success(request, f"{some(counts['labels'], 'label was', 'labels were')} imported.")
            if counts["replaced"]:
                messages.warning(request, f"{some(counts['replaced'], 'label')} replaced the same coder's earlier one.")
        case _:
            raise InputError("That button is not known. Reload the page.")


def overview(request: SignedIn, pk: int) -> HttpResponse:
    is_post = request.method == "POST"
    study = scoped_or_404(request, Right.DESIGN if is_post or "endpoint" in request.GET else Right.DATA, Study, pk=pk)
    upload = LabelsForm(request.POST, request.FILES) if request.POST.get("do") == "upload" else LabelsForm()
    if is_post:
        with explained(request):
            _act(request, study, upload)
            return redirect(request.path)
    codes, status, estimate = codes_of(study), coding.coding_status(study), None
    choice = ModelChoiceForm(request.GET if "endpoint" in request.GET else None, initial=status, label_suffix="")
    if choice.is_valid():
        try:
            estimate = coding.estimate_coding(request.user, study, **choice.cleaned_data)
        except InputError as error:
            choice.add_error(None, str(error))
    shown = {
        "codes": [(code, status["set_aside"].get(code.key)) for code in codes],
        "status": status,
        "choice": choice,
        "has_endpoints": Endpoint.objects.exists(),
        "estimate": estimate,
        "budget": BudgetForm(initial=request.POST.dict(), label_suffix=""),
        "sample": sample_status(study),
        "labels_needed": _labels_needed(study) if codes and "following" not in request.GET else "",
        "upload": upload,
        "judges": _judges(study),
        "may_edit": may(request.user, Right.DESIGN, study),
        "may_invite": may(request.user, Right.MANAGE, study),
    }
    return page(request, "admin/coding/overview.html", "Coding texts", study, **shown)


ROUTES = [
    route("study/<int:pk>/coding/", overview, "coding", "GET HEAD POST"),
    route("study/<int:pk>/coding/code/", codebook.edit, "coding_code", "GET HEAD POST"),
    route("study/<int:pk>/coding/judges/", judges.edit, "coding_judges", "GET HEAD POST"),
    route("study/<int:pk>/label/", labelling.label, "coding_label", "GET HEAD POST"),
]

study_page.link("Plan", "Codebook", Right.DATA, url_of("coding"), "Questions about each text, for a model and people.")
study_page.link(
    "Results", "Coding texts", Right.DATA, url_of("coding"), "A model labels them, and people check a sample"
)
