"""A study's page, from which everything about it is reached, and its file."""

from collections.abc import Iterable, Sequence
from typing import Any

from django import forms
from django.contrib import admin
from django.db import models
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import URLPattern

from governance import deleting
from portal.admin.hub import admin_url, study_page, url_of
from portal.admin.own_pages import Context, SignedIn, attachment, route, user_of
from portal.admin.scoping import DeletedObjects, ScopedAdmin, scoped_or_404
from portal.admin.short_names import ShortNameField
from portal.design import part_pages, part_previews, timeline
from portal.design.loading import load_view
from portal.guide import panel
from studies.access import Right, may
from studies.design import create_study, freeze, study_file
from studies.models import Participant, Study
from studies.participants.recruitment import recruitment_of


@admin.register(Study)
class StudyAdmin(ScopedAdmin[Study]):
    view_right, change_right, is_design = Right.VIEW, Right.DESIGN, True
    list_display = ["name", "slug", "origin", "created_at"]
    search_fields = ["name", "slug"]
    fields = ["name", "slug", "sessions_per_condition", "seed"]
    formfield_overrides = {models.SlugField: {"form_class": ShortNameField}}

    def get_prepopulated_fields(self, request: HttpRequest, obj: Study | None = None) -> dict[str, Sequence[str]]:
        return {} if obj else {"slug": ["name"]}

    def has_module_permission(self, request: HttpRequest) -> bool:
        return request.user.is_staff

    def has_add_permission(self, request: HttpRequest) -> bool:
        return request.user.is_staff

    def has_view_permission(self, request: HttpRequest, obj: Study | None = None) -> bool:
        return super().has_view_permission(request, obj) if obj else request.user.is_staff

    def has_delete_permission(self, request: HttpRequest, obj: Study | None = None) -> bool:
        return obj is not None and may(request.user, Right.MANAGE, obj) and deleting.can_delete(obj)

    def get_deleted_objects(self, objs: Iterable[Study], request: HttpRequest) -> DeletedObjects:
        """A study's parts go with it, even those that cannot be deleted alone. They are counted, not listed."""
        [study] = objs
        return [study.name], {"conditions": study.conditions.count(), "sessions": study.sessions.count()}, set(), []

    def delete_model(self, request: HttpRequest, obj: Study) -> None:
        deleting.delete_study(user_of(request), obj)

    def save_model(self, request: HttpRequest, obj: Study, form: forms.ModelForm[Study], change: bool) -> None:
        if change:
            obj.save()
        else:
            create_study(user_of(request), obj)

    def response_post_save_add(self, request: HttpRequest, obj: Study) -> HttpResponseRedirect:
        return HttpResponseRedirect(timeline.timeline_url(obj))

    def response_post_save_change(self, request: HttpRequest, obj: Study) -> HttpResponseRedirect:
        return HttpResponseRedirect(admin_url("studies_study_change", obj.id))

    def render_change_form(self, request: HttpRequest, context: Context, *args: Any, **kwargs: Any) -> HttpResponse:
        context |= {"show_save_and_add_another": False, "show_save_and_continue": False}
        if context["original"]:
            study = Study.objects.get(id=context["original"].id)  # without the form's unsaved changes
            context |= panel.shown(request, study) | {"title": study.name, "subtitle": None}
        return super().render_change_form(request, context, *args, **kwargs)

    def get_urls(self) -> list[URLPattern]:
        return [
            route("load/", load_view, "studies_study_load", "GET HEAD POST"),
            route("<int:pk>/file/", self.download_view, "studies_study_file"),
            *panel.ROUTES,
            *timeline.ROUTES,
            *part_pages.ROUTES,
            *part_previews.ROUTES,
            *super().get_urls(),
        ]

    def download_view(self, request: SignedIn, pk: int) -> HttpResponse:
        study = scoped_or_404(request, Right.VIEW, Study, pk=pk)
        if request.GET.get("codes") == "1":
            return attachment(f"{study.slug}-with-codes.toml", "application/toml", study_file.dump_study(study))
        design = study_file.without_codes(freeze.current_design(study)[0])
        return attachment(f"{study.slug}.toml", "application/toml", design)


def _file_with_codes(study: Study) -> str | None:
    rules = recruitment_of(study)
    has_codes = any(getattr(rules, f"code_{outcome}") for outcome in Participant.Outcome)
    return admin_url("studies_study_file", study.id, codes=1) if has_codes else None


study_page.link(
    "Design",
    "Download the study file",
    Right.VIEW,
    url_of("studies_study_file"),
    "The whole design, to share or to load again.",
)
study_page.link(
    "Design",
    "Download it with the completion codes",
    Right.RUN,
    _file_with_codes,
    "To load on another site. Do not publish it while you recruit.",
)
