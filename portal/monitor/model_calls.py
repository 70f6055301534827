"""The record of a study's model calls, each with its prompt."""

from itertools import islice
from urllib.parse import urlencode

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.urls import URLPattern, reverse

from calls.models import ModelCall, UsedFor
from governance.package.tables.prompts import label_prompt_rows
from portal.admin.hub import admin_url, session_page, study_page, url_of
from portal.admin.long_lists import LongListAdmin
from portal.admin.own_pages import SignedIn, page, route
from portal.admin.scoping import scoped_or_404
from questionnaires.models import Interview
from sessions.agents.sent_prompts import in_studies, seat_of, sent_prompts
from sessions.models import Session
from studies.access import Right, studies_for
from studies.models import Study
from studies.ownership import with_replays

LOOKUPS = {"turn__session", "turn__session__sweep", "interview__seat__session"}
LABELS_SHOWN = 50


def label_prompts_view(request: SignedIn, pk: int) -> HttpResponse:
    """A coding call keeps nothing of its text, so its prompt is found by the label that it gave."""
    study, after = scoped_or_404(request, Right.DATA, Study, pk=pk), request.GET.get("after", "")[:9]
    start = int(after) if after.isdecimal() else 0
    rows = list(islice(label_prompt_rows(study), start, start + LABELS_SHOWN + 1))
    shown = {"rows": rows[:LABELS_SHOWN], "following": len(rows) > LABELS_SHOWN and start + LABELS_SHOWN}
    return page(request, "admin/agents/label_prompts.html", "Prompts of the model's labels", study, **shown)


@admin.register(ModelCall)
class ModelCallAdmin(LongListAdmin[ModelCall]):
    view_right = Right.DATA
    list_display = ["id", "place", "attempt", "purpose", "model", "outcome", "detail", "prompt_tokens", "seconds"]
    list_filter = ["outcome", "purpose", "is_truncated"]
    ordering = ["-id"]
    readonly_fields = ["place", "server", "problem", "cost", "prompt"]
    fieldsets = [
        (None, {"fields": ["place", "prompt", "reply", "outcome", "problem"]}),
        ("The request", {"fields": ["server", "model", "provider", "attempt", "purpose", "parameters", "adjustments"]}),
        ("Use", {"fields": ["prompt_tokens", "completion_tokens", "cached_tokens", "cache_write_tokens", "cost"]}),
        ("Record", {"fields": ["started_at", "seconds", "finish_reason", "prompt_hash"]}),
    ]

    def get_urls(self) -> list[URLPattern]:
        return [route("labels/<int:pk>/", label_prompts_view, "label_prompts"), *super().get_urls()]

    def get_queryset(self, request: HttpRequest) -> QuerySet[ModelCall]:
        """A replay's calls have pages, but are listed only for that replay."""
        studies, match = studies_for(request.user, self.view_right), request.resolver_match
        if (match and "object_id" in match.kwargs) or LOOKUPS & request.GET.keys():
            studies = with_replays(studies)
        calls = ModelCall.objects.filter(in_studies(studies)).order_by(*self.ordering)
        return calls.prefetch_related("turn__seat__session", "interview__seat__session", "interview__questionnaire")

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest) -> bool:
        return lookup in LOOKUPS or super().lookup_allowed(lookup, value, request)

    @admin.display(description="Asked for")
    def place(self, call: ModelCall) -> str:
        seat = seat_of(call)
        asked = f"“{call.interview.questionnaire}”" if call.interview else f"round {call.turn and call.turn.round}"
        is_prediction = call.turn and call.used_for != UsedFor.TURN
        who = f"a prediction of {seat.name}" if is_prediction else seat.name
        return ", ".join(filter(None, (seat.session.name, seat.session.part, asked, who)))

    @admin.display(description="Endpoint")
    def server(self, call: ModelCall) -> str:
        return f"{call.endpoint or seat_of(call).endpoint}{', as the fallback' * call.is_fallback}"

    def problem(self, call: ModelCall) -> str:
        cut = "The server counted far too few prompt tokens, so it may have cut the prompt." * call.is_truncated
        return f"{call.detail} {cut}".strip() or "None"

    @admin.display(description="Cost, at present prices")
    def cost(self, call: ModelCall) -> str:
        endpoint = call.endpoint or seat_of(call).endpoint
        if endpoint is None or call.prompt_tokens is None or call.completion_tokens is None:
            return "Unknown: the server counted no tokens"
        cached = call.cached_tokens or 0, call.cache_write_tokens or 0
        cost = endpoint.cost(call.prompt_tokens, call.completion_tokens, *cached)
        return "Unknown: no prices are set" if cost is None else f"{cost:,.10f}".rstrip("0").rstrip(".")

    def prompt(self, call: ModelCall) -> str:
        return render_to_string("admin/agents/sent_prompt.html", {"sent": sent_prompts([call])[call.id]})


def _turns_url(session: Session) -> str | None:
    return admin_url("play_modelcall_changelist", turn__session=session.id) if session.design.get("models") else None


def _questions_url(session: Session) -> str | None:
    is_asked = Interview.objects.filter(seat__session=session).exists()
    return admin_url("play_modelcall_changelist", interview__seat__session=session.id) if is_asked else None


def _prompts_url(session: Session) -> str | None:
    address = reverse("api:prompts", args=[session.study.slug])
    return f"{address}?{urlencode({'format': 'csv', 'session': session.name})}" if _turns_url(session) else None


session_page.link("Results", "Model calls", Right.DATA, _turns_url, "Every attempt, with its prompt and raw reply")
session_page.link("Results", "Calls for questions", Right.DATA, _questions_url, "The agents' probes and questionnaires")
session_page.link("Results", "Download the prompts (CSV)", Right.DATA, _prompts_url, "Each as it was sent")
study_page.link(
    "Results", "Prompts of labels", Right.DATA, url_of("label_prompts", when=lambda study: study.coding_runs.exists())
)
