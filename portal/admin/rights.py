"""Participants' rights, and exclusions."""

from functools import partial
from typing import Any

from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path
from django.utils.http import content_disposition_header

from governance import erasure, exclusions
from governance.personal_copy import personal_copy
from language.errors import InputError
from portal.admin.scoping import ScopedAdmin, scoped_or_404
from portal.hub import admin_url
from sessions.models import Seat, Session
from studies.access import Right
from studies.models import Participant, Withdrawal


@admin.register(Withdrawal)
class WithdrawalAdmin(ScopedAdmin):
    view_right = Right.OVERSIGHT
    list_display = fields = ["pseudonym", "source", "at", "purged_at"]
    list_filter = ["participant__study", "source"]
    list_select_related = ["participant"]

    def pseudonym(self, withdrawal: Withdrawal) -> str:
        return withdrawal.participant.pseudonym

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return ["pseudonym"]

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view
        return [
            path("copy/<int:pk>/", view(self.copy), name="participant_copy"),
            path("erase/<int:pk>/", view(self.erase), name="participant_erase"),
            path("exclude-session/<int:pk>/", view(partial(self.exclude_row, model=Session)), name="exclude_session"),
            path("exclude-seat/<int:pk>/", view(partial(self.exclude_row, model=Seat)), name="exclude_seat"),
            *super().get_urls(),
        ]

    def copy(self, request: Any, pk: int) -> HttpResponse:
        person = scoped_or_404(request, Right.MANAGE, Participant, pk=pk)
        response = JsonResponse(
            personal_copy(request.user, person), json_dumps_params={"indent": 2, "ensure_ascii": False}
        )
        response["Content-Disposition"] = str(content_disposition_header(True, f"{person.pseudonym}.json"))
        return response

    def erase(self, request: Any, pk: int) -> HttpResponse:
        person = scoped_or_404(request, Right.MANAGE, Participant, pk=pk)
        if request.method == "POST" and request.POST.get("pseudonym", "").strip() == person.pseudonym:
            erasure.erase(request.user, person)
            messages.success(request, f"{person} is erased. The study's analysis will be computed again.")
            return redirect(admin_url("studies_withdrawal_changelist", participant__study__id__exact=person.study_id))
        if request.method == "POST":
            messages.error(request, "That is not this participant's pseudonym. Nothing was erased.")
        return self._page(request, "erase", title=f"Erase {person}", person=person, study=person.study)

    def exclude_row(self, request: Any, pk: int, model: type[Session | Seat]) -> HttpResponse:
        row = scoped_or_404(request, Right.RUN, model, pk=pk)
        session = row if model is Session else row.session
        name = session.name if model is Session else f"{row} of {session.name}"
        if request.method == "POST":
            try:
                if "lift" in request.POST:
                    exclusions.include(request.user, row)
                else:
                    exclusions.exclude(request.user, row, request.POST.get("reason", ""))
            except InputError as error:
                messages.error(request, str(error))
            else:
                messages.success(request, f"{name} is {'excluded' if row.excluded_at else 'included again'}.")
                return redirect(admin_url("play_session_change", session.pk))
        return self._page(request, "exclude", title=f"Exclusion of {name}", row=row, study=session.study)

    def _page(self, request: HttpRequest, name: str, **context: Any) -> HttpResponse:
        return TemplateResponse(
            request, f"admin/governance/{name}.html", self.admin_site.each_context(request) | context
        )
