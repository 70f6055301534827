"""A study's sweeps, from the estimate to the end, and the record of model calls."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern

from calls.attempts import next_request, prompt_hash
from calls.models import ModelCall
from language import prompt_size
from language.errors import InputError
from portal.admin.hub import admin_url, session_page, study_page
from portal.admin.long_lists import LongListAdmin
from portal.admin.own_pages import SignedIn, cleaned, explained, page, route
from portal.admin.scoping import ScopedAdmin, scoped_or_404
from sessions.agents.estimates import estimate, require_fit
from sessions.agents.turns import TURNS, TurnJob
from sessions.models import Sweep, Turn
from sessions.sweeps import progress, sweeps
from studies.access import Right, may
from studies.models import Study


class BudgetForm(forms.Form):
    max_calls = forms.IntegerField(label="Cap on calls", required=False, min_value=1, max_value=sweeps.MAX_CAP)
    max_tokens = forms.IntegerField(label="Cap on tokens", required=False, min_value=1, max_value=sweeps.MAX_CAP)
    max_cost = forms.FloatField(label="Cap on cost", required=False, min_value=0, max_value=sweeps.MAX_CAP)


def _budget(request: HttpRequest) -> sweeps.Budget:
    return sweeps.Budget(**cleaned(BudgetForm(request.POST)))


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
            planned = estimate(study)
            for use in planned.uses:
                require_fit(use)
            if request.method == "POST":
                return redirect(admin_url("play_sweep_change", sweeps.start(request.user, study, _budget(request)).id))
        form = BudgetForm(request.POST or None)
        return page(request, "admin/agents/start.html", "Simulate the study", study, planned=planned, form=form)

    def change_view(self, request: Any, object_id: str, form_url: str = "", extra_context: Any = None) -> HttpResponse:
        sweep = scoped_or_404(request, Right.DATA, Sweep, pk=object_id)
        if request.method == "POST":
            return super().change_view(request, object_id)
        return page(
            request,
            "admin/agents/sweep.html",
            str(sweep),
            sweep.study,
            sweep=sweep,
            progress=progress.progress(sweep),
            # These read every turn and call, which a page that reloads itself should not.
            outcomes={} if sweep.is_active else progress.outcomes(sweep),
            notices=progress.alerts(sweep) if sweep.is_active else progress.notices(sweep),
            form=BudgetForm(initial=vars(sweep)),
            may_control=sweep.status in sweeps.UNENDED and may(request.user, Right.RUN, sweep.study),
        )

    def control_view(self, request: SignedIn, pk: int) -> HttpResponse:
        sweep = scoped_or_404(request, Right.RUN, Sweep, pk=pk)
        with explained(request):
            match request.POST.get("do"):
                case "pause":
                    sweeps.pause(request.user, sweep)
                case "resume":
                    sweeps.resume(
                        request.user, sweep, _budget(request), allows_failures="allows_failures" in request.POST
                    )
                case "cancel":
                    sweeps.cancel(request.user, sweep)
                case _:
                    raise InputError("That button is not known. Reload the page.")
        return redirect(admin_url("play_sweep_change", pk))


def _turn_of(call: ModelCall) -> Turn:
    assert call.turn, "The list is scoped to studies through the calls' turns."
    return call.turn


@admin.register(ModelCall)
class ModelCallAdmin(LongListAdmin):
    view_right = Right.DATA
    list_display = ["id", "place", "attempt", "purpose", "model", "outcome", "detail", "prompt_tokens", "seconds"]
    list_filter = ["outcome", "purpose", "is_truncated"]
    exclude = ["used_for", "turn", "interview", "endpoint", "is_fallback", "is_truncated", "fault", "detail"]
    readonly_fields = ["place", "server", "problem", "cost", "prompt"]
    ordering = ["-id"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[ModelCall]:
        return super().get_queryset(request).prefetch_related("turn__session", "turn__seat")

    def lookup_allowed(self, lookup: str, value: str, request: Any = None) -> bool:
        return lookup in ("turn__session", "turn__session__sweep") or super().lookup_allowed(lookup, value, request)

    @admin.display(description="Turn")
    def place(self, call: ModelCall) -> str:
        turn = _turn_of(call)
        return ", ".join(filter(None, (turn.session.name, turn.session.part, f"round {turn.round}", turn.seat.name)))

    @admin.display(description="Endpoint")
    def server(self, call: ModelCall) -> str:
        return f"{call.endpoint or _turn_of(call).seat.endpoint}{', as the fallback' * call.is_fallback}"

    def problem(self, call: ModelCall) -> str:
        cut = "The server counted far too few prompt tokens, so it may have cut the prompt." * call.is_truncated
        return f"{call.detail} {cut}".strip() or "None"

    @admin.display(description="Cost, at present prices")
    def cost(self, call: ModelCall) -> str:
        endpoint = call.endpoint or _turn_of(call).seat.endpoint
        if endpoint is None or call.prompt_tokens is None or call.completion_tokens is None:
            return "Unknown: the server counted no tokens"
        cached = call.cached_tokens or 0, call.cache_write_tokens or 0
        cost = endpoint.cost(call.prompt_tokens, call.completion_tokens, *cached)
        return "Unknown: no prices are set" if cost is None else f"{cost:,.10f}".rstrip("0").rstrip(".")

    @admin.display(description="Prompt, rebuilt")
    def prompt(self, call: ModelCall) -> str:
        job = TurnJob(_turn_of(call))
        TURNS.prepare([job])
        job.earlier = list(job.turn.calls.filter(attempt__lt=call.attempt).order_by("attempt"))
        request, _ = next_request(job)
        changed = "[Not as it was sent: a text has since been hidden or erased, or the product has changed.]\n\n"
        return ("" if prompt_hash(request) == call.prompt_hash else changed) + prompt_size.text_of(request.messages)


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
session_page.link(
    "Results",
    "Model calls",
    Right.DATA,
    lambda session: (
        admin_url("play_modelcall_changelist", turn__session=session.id) if session.design.get("models") else None
    ),
    "Every attempt, with its prompt and raw reply",
)
