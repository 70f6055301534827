"""A study's sweeps, from the estimate to the end."""

from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern

from analysis.site.run_size import sized_estimate
from language.errors import InputError
from portal.admin.hub import admin_url, study_page
from portal.admin.own_pages import Context, SignedIn, cleaned, explained, page, route
from portal.admin.scoping import ScopedAdmin, scoped_or_404
from sessions.agents.estimates import require_fit
from sessions.models import Sweep
from sessions.sweeps import progress, sweeps
from studies.access import Right, may
from studies.models import Study


class BudgetForm(forms.Form):
    max_calls = forms.IntegerField(label="Cap on calls", required=False, min_value=1, max_value=sweeps.MAX_CAP)
    max_tokens = forms.IntegerField(label="Cap on tokens", required=False, min_value=1, max_value=sweeps.MAX_CAP)
    max_cost = forms.FloatField(label="Cap on cost", required=False, min_value=0, max_value=sweeps.MAX_CAP)


def budget_of(request: HttpRequest) -> sweeps.Budget:
    return sweeps.Budget(**cleaned(BudgetForm(request.POST)))


def sweep_context(request: HttpRequest, sweep: Sweep) -> Context:
    return {
        "sweep": sweep,
        "progress": progress.progress(sweep),
        # These read every turn and call, which a page that reloads itself should not.
        "outcomes": {} if sweep.is_active else progress.outcomes(sweep),
        "notices": progress.alerts(sweep) if sweep.is_active else progress.notices(sweep),
        "form": BudgetForm(initial=vars(sweep)),
        "may_control": sweep.status in sweeps.UNENDED and may(request.user, Right.RUN, sweep.study),
    }


@admin.register(Sweep)
class SweepAdmin(ScopedAdmin):
    view_right = Right.DATA
    list_display = ["__str__", "study", "status", "done_turns", "planned_turns", "calls", "tokens", "created_at"]
    list_filter = ["study", "status"]

    def get_urls(self) -> list[URLPattern]:
        return [
            route("of/<int:pk>/", self.start_view, "play_sweep_start", "GET HEAD POST"),
            route("<int:pk>/control/", self.control_view, "play_sweep_control", "POST"),
            *super().get_urls(),
        ]

    def start_view(self, request: SignedIn, pk: int) -> HttpResponse:
        study = scoped_or_404(request, Right.RUN, Study, pk=pk)
        planned = None
        with explained(request):
            planned = sized_estimate(study)
            for use in planned.uses:
                require_fit(use)
            if request.method == "POST":
                return redirect(
                    admin_url("play_sweep_change", sweeps.start(request.user, study, budget_of(request)).id)
                )
        form = BudgetForm(request.POST or None)
        return page(request, "admin/agents/start.html", "Simulate the study", study, planned=planned, form=form)

    def change_view(self, request: Any, object_id: str, form_url: str = "", extra_context: Any = None) -> HttpResponse:
        sweep = scoped_or_404(request, Right.DATA, Sweep, pk=object_id)
        if request.method == "POST":
            return super().change_view(request, object_id)
        return page(request, "admin/agents/sweep.html", str(sweep), sweep.study, **sweep_context(request, sweep))

    def control_view(self, request: SignedIn, pk: int) -> HttpResponse:
        sweep = scoped_or_404(request, Right.RUN, Sweep, in_replays=True, pk=pk)
        with explained(request):
            match request.POST.get("do"):
                case "pause":
                    sweeps.pause(request.user, sweep)
                case "resume":
                    sweeps.resume(
                        request.user, sweep, budget_of(request), allows_failures="allows_failures" in request.POST
                    )
                case "cancel":
                    sweeps.cancel(request.user, sweep)
                case _:
                    raise InputError("That button is not known. Reload the page.")
        if sweep.study.source_id:
            return redirect(admin_url("replay", sweep.study.replay.id))
        return redirect(admin_url("play_sweep_change", pk))


def _start_url(study: Study) -> str | None:
    return None if study.origin == Study.Origin.IMPORTED else admin_url("play_sweep_start", study.id)


study_page.link("Run", "Simulate", Right.RUN, _start_url, "Play every condition unattended, after an estimate")
study_page.link(
    "Run",
    "Sweeps",
    Right.DATA,
    lambda study: admin_url("play_sweep_changelist", study=study.id) if study.sweeps.exists() else None,
    "Progress, pause and resume",
)
