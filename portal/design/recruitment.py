"""Recruitment: its settings, the study's links, invitations, time slots, the schedule, and rehearsing."""

from typing import Any

from django.contrib import admin
from django.db.models import Count, Q, QuerySet
from django.forms import ModelForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern
from django_stubs_ext import FieldsetSpec

from language.errors import InputError
from portal.admin.hub import admin_url, is_played, study_page, url_of
from portal.admin.own_pages import SignedIn, explained, page, route
from portal.admin.scoping import ScopedAdmin, scoped_or_404
from portal.admin.study_parts import BackToStudy
from portal.design.participant_invitations import invite_participants
from portal.design.recruitment_form import RecruitmentForm
from sessions.agents.checks import check_condition
from sessions.models import Draw
from sessions.seating import schedule
from studies.access import Right
from studies.models import Condition, Participant, Recruitment, Study, TimeSlot
from studies.models.recruitment import CONNECT_URLS
from studies.participants import booking, recruitment

CODES = [f"code_{outcome}" for outcome in Participant.Outcome.values]


@admin.register(Recruitment)
class RecruitmentAdmin(BackToStudy[Recruitment]):
    change_right, is_design = Right.DESIGN, True
    form = RecruitmentForm
    list_display = ["study", "is_open", "admits", "screening", "booking"]
    fieldsets = [
        ("Who can join", {"fields": ["study", "admits", "excluded_studies", "link_parameters", "sona_credit_url"]}),
        ("Screening and booking", {"fields": ["screening", "sentence_words", "descriptions", "booking"]}),
        ("Lobby", {"fields": ["wait_minutes", "short_start", "over_recruitment", "gather_seconds"]}),
        ("Pay for those who do not finish", {"fields": ["waiting_pay", "screening_pay", "prorates_base_fee"]}),
        (
            "Completion codes",
            {"fields": [*CODES], "description": "An empty code is made for you: see the study's page."},
        ),
        (
            "CloudResearch Connect",
            {
                "fields": [*CONNECT_URLS],
                "description": "Give the other ways out the redirects of your project's partial completions. "
                "Without one, the last page links to Connect's home page.",
            },
        ),
    ]

    def get_fieldsets(self, request: HttpRequest, obj: Recruitment | None = None) -> FieldsetSpec:
        """A platform's URL rewards whoever has it, so those who only read the page do not get it."""
        if obj is None or self.has_change_permission(request, obj):
            return self.fieldsets
        return [("Who can join", {"fields": ["study", "admits"]}), *self.fieldsets[1:-1]]

    def get_form(self, request: HttpRequest, *arguments: Any, **named: Any) -> "type[ModelForm[Recruitment]]":
        return type("RecruitmentForm", (super().get_form(request, *arguments, **named),), {"user": request.user})

    def get_urls(self) -> list[URLPattern]:
        return [
            route("study/<int:pk>/door/", self.door_view, "recruitment_door", "POST"),
            route("study/<int:pk>/rehearse/", self.rehearse_view, "rehearse", "POST"),
            route("study/<int:pk>/invitations/", invite_participants, "invitations", "GET HEAD POST"),
            route("study/<int:pk>/schedule/", self.schedule_view, "schedule"),
            *super().get_urls(),
        ]

    def door_view(self, request: SignedIn, pk: int) -> HttpResponse:
        study = scoped_or_404(request, Right.RUN, Study, pk=pk)
        recruitment.set_open(request.user, study, is_open="open" in request.POST)
        return redirect(admin_url("studies_study_change", pk))

    def rehearse_view(self, request: SignedIn, pk: int) -> HttpResponse:
        study = scoped_or_404(request, Right.RUN, Study, pk=pk)
        with explained(request):
            if not request.POST.get("condition"):
                raise InputError("Choose a condition to rehearse.")
            condition = scoped_or_404(request, Right.RUN, Condition, pk=request.POST["condition"], study=study)
            check_condition(request.user, condition)  # or its agents would miss every turn, with no word why
            return redirect(recruitment.rehearse(request.user, condition).path)
        return redirect(admin_url("studies_study_change", pk))

    def schedule_view(self, request: SignedIn, pk: int) -> HttpResponse:
        study = scoped_or_404(request, Right.RUN, Study, pk=pk)
        schedule.draw_schedule(study)
        entries = study.schedule.select_related("condition", "session")
        draws = Draw.objects.filter(session__study=study).exclude(drawn_at=None).select_related("session")
        return page(request, "admin/path/schedule.html", "Schedule and draws", study, entries=entries, draws=draws)


@admin.register(TimeSlot)
class TimeSlotAdmin(ScopedAdmin[TimeSlot]):
    change_right = Right.RUN
    list_display = ["__str__", "study", "minutes", "booked"]
    list_select_related = ()
    list_filter = ["study"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[TimeSlot]:
        booked = Count("participants", filter=Q(participants__outcome=""))
        return super().get_queryset(request).annotate(booked=booked).prefetch_related("study").order_by("starts_at")

    def booked(self, slot: TimeSlot) -> str:
        cached = vars(slot.study)  # The slots of a study share one instance of it.
        if slot.places is None and "default_places" not in cached:
            cached["default_places"] = booking.default_places(slot.study)
        return f"{vars(slot)['booked']} of {cached['default_places'] if slot.places is None else slot.places}"

    def get_readonly_fields(self, request: HttpRequest, obj: TimeSlot | None = None) -> list[str]:
        """The time is in people's calendars once they have booked it."""
        return [*super().get_readonly_fields(request, obj), *(["starts_at"] if obj and vars(obj)["booked"] else [])]


def seats_people(study: Study) -> bool:
    return is_played(study) and bool(schedule.conditions_with_people(study))


def recruitment_url(study: Study) -> str | None:
    if not is_played(study):
        return None
    if saved := recruitment.recruitment_of(study).pk:
        return admin_url("studies_recruitment_change", saved)
    return admin_url("studies_recruitment_add", study=study.id)


study_page.link(
    "Run",
    "Open a session",
    Right.RUN,
    url_of("play_session_add", by="study", when=seats_people),
    "It starts once its people are in the lobby.",
)
study_page.link("Recruit", "Recruitment", Right.DESIGN, recruitment_url, "Screening, the lobby, waiting pay and codes.")
study_page.link(
    "Recruit",
    "Invitations",
    Right.IDENTIFIERS,
    url_of("invitations", when=seats_people),
    "A personal link for each person that you name.",
)
study_page.link(
    "Recruit",
    "Screening",
    Right.RUN,
    url_of("questionnaires_screening_changelist", by="participant__study", when=seats_people),
    "What each person wrote, and whether they passed.",
)
study_page.link(
    "Run",
    "Support chat",
    Right.RUN,
    url_of("support_inbox", when=seats_people),
    "Participants' messages, from every step.",
)
study_page.link(
    "Recruit",
    "Time slots",
    Right.RUN,
    url_of("studies_timeslot_changelist", by="study", when=lambda study: recruitment.recruitment_of(study).booking),
    "The times that participants can book.",
)
study_page.link(
    "Run",
    "Schedule and draws",
    Right.RUN,
    url_of("schedule", when=is_played),
    "The random order of conditions, and who got a seat.",
)
