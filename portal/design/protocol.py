"""The protocol, the frozen design and its amendments."""

from collections.abc import Mapping
from typing import Any, cast
from urllib.parse import urlsplit

from django import forms
from django.contrib import admin
from django.db.models import Field
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.urls import URLPattern, reverse
from django.utils.html import format_html
from django_stubs_ext import FieldsetSpec

from governance import retention
from portal.admin.own_pages import attachment, route, user_of
from portal.admin.scoping import ScopedAdmin, scoped_or_404
from portal.admin.study_parts import BackToStudy
from portal.design.amendment_changes import changes_between
from studies import audit
from studies.access import Right, studies_for
from studies.design.study_file import without_codes
from studies.models import Amendment, Endpoint, FrozenDesign, Protocol, Study

PERIODS = ["keep_identifiers_days", "keep_responses_days"]
Proposal = tuple[Study, tuple[int | None, ...]]  # a study, and its periods


def _due(proposal: Proposal) -> retention.Due:
    study, days = proposal
    return retention.due_in(study, Protocol(**dict(zip(PERIODS, days, strict=True))))


class EndpointsField(forms.ModelMultipleChoiceField[Endpoint]):
    widget = forms.CheckboxSelectMultiple

    def label_from_instance(self, obj: Endpoint) -> str:
        return f"{obj.name} ({urlsplit(obj.url).hostname})"


class ProtocolForm(forms.ModelForm[Protocol]):
    """A mistyped period would erase a study's data within the minute, so one that reaches anybody asks first."""

    erases_now = forms.BooleanField(required=False, label="Erase what these periods make due at once")
    known: Mapping[Proposal, retention.Due] = {}

    def clean(self) -> None:
        given = super().clean() or {}
        if self.errors or given["erases_now"] or not set(PERIODS) & set(self.changed_data):
            return
        proposal = (given.get("study") or self.instance.study, tuple(given[name] for name in PERIODS))
        if due := self.known[proposal] if proposal in self.known else _due(proposal):
            self.add_error("erases_now", f"Saving erases data for good ({due}). Tick this box if you mean that.")


@admin.register(Protocol)
class ProtocolAdmin(BackToStudy[Protocol]):
    form = ProtocolForm
    view_right, change_right = Right.VIEW, Right.MANAGE
    list_display = ["approval_number", "study", "investigator", "approved_on", "expires_on", "current"]
    list_filter = ["study"]

    def get_fieldsets(self, request: HttpRequest, obj: Protocol | None = None) -> FieldsetSpec:
        approval = ("study", "approval_number", "board", "investigator", "approved_on", "expires_on")
        periods = (*PERIODS, "erases_now") if request.method == "POST" else tuple(PERIODS)
        counted = "Counted for each participant from their last activity, and for a transcript from its import."
        covered = "Incomplete disclosure also covers a game's own deceptions, such as a hidden mediator."
        return [
            ("Approval", {"fields": approval}),
            ("What is approved", {"fields": ["incomplete_disclosure", "endpoints"], "description": covered}),
            ("Access", {"fields": ["requires_two_factor"]}),
            ("Retention", {"fields": periods, "description": f"{counted} What is erased cannot be brought back."}),
        ]

    def changeform_view(
        self, request: HttpRequest, object_id: str | None = None, *args: Any, **kwargs: Any
    ) -> HttpResponse:
        """Finding what is due reads every participant's account, so it is done before the save's transaction."""
        periods = forms.modelform_factory(Protocol, fields=PERIODS)(request.POST)
        if "erases_now" not in request.POST and periods.is_valid() and any(periods.cleaned_data.values()):
            key, pk = ("protocol", object_id) if object_id else ("id", request.POST.get("study", ""))
            if pk.isdecimal() and (study := studies_for(request.user, Right.MANAGE).filter(**{key: pk[:18]}).first()):
                proposal = (study, tuple(periods.cleaned_data[name] for name in PERIODS))
                vars(request)["due"] = {proposal: _due(proposal)}
        return super().changeform_view(request, object_id, *args, **kwargs)

    def get_form(
        self, request: HttpRequest, obj: Protocol | None = None, change: bool = False, **kwargs: Any
    ) -> type[forms.ModelForm[Protocol]]:
        form = super().get_form(request, obj, change, **kwargs)
        form.known = vars(request).get("due", {})  # type: ignore[attr-defined]
        return form

    def formfield_for_manytomany(self, db_field: Field, request: HttpRequest, **kwargs: Any) -> EndpointsField:
        return cast(EndpointsField, db_field.formfield(form_class=EndpointsField))

    @admin.display(boolean=True)
    def current(self, protocol: Protocol) -> bool:
        return protocol.is_current

    def has_delete_permission(self, request: HttpRequest, obj: Protocol | None = None) -> bool:
        """A protocol is deleted only with its study, so that a retention period cannot vanish."""
        return False

    def record_change(self, request: HttpRequest, row: Protocol, verb: str, fields: list[str]) -> None:
        values = {
            field.name: getattr(row, field.name) for field in self.opts.fields if field.name not in ("id", "study")
        }
        endpoints = [endpoint.name for endpoint in row.endpoints.all()]
        audit.record(user_of(request), f"protocol {verb}", row.study, **values, endpoints=endpoints)


class DesignVersionAdmin(ScopedAdmin[Amendment | FrozenDesign]):
    list_filter = ["study"]

    def get_urls(self) -> list[URLPattern]:
        name = f"studies_{self.opts.model_name}_file"
        return [route("<int:pk>/file/", self.download, name), *super().get_urls()]

    def download(self, request: HttpRequest, pk: int) -> HttpResponse:
        version = cast(Amendment | FrozenDesign, scoped_or_404(request, self.view_right, self.model, pk=pk))
        design = version.design if request.GET.get("codes") == "1" else without_codes(version.design)
        name = f"{version.study.slug}-{version.sha256[:12]}{'' if design == version.design else '-without-codes'}"
        return attachment(f"{name}.toml", "application/toml", design)

    @admin.display(description="Study file")
    def file(self, version: Amendment | FrozenDesign) -> str:
        url = reverse(f"admin:studies_{self.opts.model_name}_file", args=[version.pk])
        if without_codes(version.design) == version.design:
            return format_html('<a href="{}">Download the file that has this hash</a>', url)
        return format_html(
            '<a href="{0}">Download it without its completion codes</a>, to share, or '
            '<a href="{0}?codes=1">with them</a>, which is the file that has this hash',
            url,
        )


@admin.register(FrozenDesign)
class FrozenDesignAdmin(DesignVersionAdmin):
    list_display = ["study", "at", "sha256"]
    fields = ["study", "at", "sha256", "file"]


@admin.register(Amendment)
class AmendmentAdmin(DesignVersionAdmin):
    list_display = ["__str__", "study", "at", "actor", "change", "reason"]
    fields = ["study", "number", "at", "actor", "change", "reason", "sha256", "file", "difference"]

    def difference(self, amendment: Amendment) -> str:
        before = amendment.study.amendments.filter(number__lt=amendment.number).last() or amendment.study.frozen_design
        changes = changes_between(before.design, amendment.design)
        return render_to_string("admin/design/changes.html", {"changes": changes})
