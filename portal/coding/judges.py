"""Choosing the judges of a game's built-in scores: models, or a file of scores."""

from django import forms
from django.http import HttpResponse
from django.shortcuts import redirect

from analysis.models import Analysis
from analysis.options import Options
from analysis.site import runs
from language.errors import InputError
from portal.admin.labelled_fields import LabelledFields
from portal.admin.merging import MergingForm
from portal.admin.own_pages import SignedIn, page
from portal.admin.scoping import scoped_or_404
from portal.results.analysis_forms import table_field
from studies.access import Right, may
from studies.models import Endpoint, Study

MAX_JUDGES = 5


class JudgesForm(MergingForm, forms.Form):
    judge_scores = table_field("Columns text, analogical, holistic and event. With a judge too, the two are compared.")

    def __init__(self, request: SignedIn, study: Study, analysis: Analysis) -> None:
        initial = {f"judge_{place}": list(judge) for place, judge in enumerate(analysis.judges)}
        super().__init__(*(request.POST, request.FILES) if request.method == "POST" else (), initial=initial)
        if stored := analysis.judge_scores:
            self.fields["drop_judge_scores"] = forms.BooleanField(
                required=False, label="Remove the uploaded scores", help_text=f"{len(stored):,} rows are in use."
            )
        if may(request.user, Right.DESIGN, study):
            self._add_judges(analysis.judges)

    def _add_judges(self, stored: list[list[str]]) -> None:
        """There is a row for each judge, and an empty one."""
        names = dict.fromkeys([*Endpoint.objects.values_list("name", flat=True), *(name for name, _ in stored)])
        for place in range(min(len(stored) + 1, MAX_JUDGES)):
            self.fields[f"judge_{place}"] = LabelledFields(
                "Judge" if place < len(stored) else "Add a judge",
                forms.ChoiceField(label="Endpoint", choices=[("", "None"), *zip(names, names, strict=True)]),
                forms.CharField(label="Model, if not the endpoint's own", required=False, max_length=200),
                help_text="Each judge gets the final texts, and the first gives the scores." * (place == 0),
            )
        self.order_fields([f"judge_{place}" for place in range(MAX_JUDGES)])

    def save(self, request: SignedIn, study: Study, analysis: Analysis) -> None:
        from analysis.reading.cells import records
        from analysis.reading.judge_scores import read_judge_scores

        given, file = self.cleaned_data, self.cleaned_data["judge_scores"]
        judges = [tuple(judge) for place in range(MAX_JUDGES) if (judge := given.get(f"judge_{place}"))]
        no_scores: list[dict[str, object]] | None = [] if given.get("drop_judge_scores") else None
        runs.set_options(
            request.user,
            study,
            Options(**analysis.options),
            include_rehearsals=analysis.include_rehearsals,
            include_excluded=analysis.include_excluded,
            judges=judges if "judge_0" in self.fields else None,
            judge_scores=records(read_judge_scores(file.read(), file.name)) if file else no_scores,
        )


def edit(request: SignedIn, pk: int) -> HttpResponse:
    study = scoped_or_404(request, Right.DATA, Study, pk=pk)
    analysis = Analysis.objects.filter(study=study).first() or Analysis()
    form = JudgesForm(request, study, analysis)
    if form.is_valid():
        try:
            form.save(request, study, analysis)
            return redirect("admin:coding", pk)
        except InputError as error:
            form.add_error(None, str(error))
    return page(request, "admin/own_form.html", "Judges", study, form=form, verb="Save and analyse")
