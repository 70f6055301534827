"""The study's roles, applied to the admin. Django's own model permissions play no part."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from django import forms
from django.contrib import admin, messages
from django.contrib.admin.models import ADDITION, CHANGE, DELETION, LogEntry
from django.contrib.admin.options import BaseModelAdmin, get_content_type_for_model
from django.contrib.admin.utils import flatten_fieldsets, get_fields_from_path
from django.contrib.admin.widgets import RelatedFieldWidgetWrapper
from django.core.exceptions import BadRequest, PermissionDenied, ValidationError
from django.db import models, transaction
from django.db.models import Field, Model, QuerySet
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect, QueryDict

from governance import deleting
from language.errors import InputError
from portal.admin.merging import MergingFormSet, merging
from portal.admin.own_pages import Context, user_of
from portal.admin.saving import Row, SavingAdmin
from sessions.models import Round, Seat, Session, Turn
from studies import audit
from studies.access import Right, may, refusal, studies_for
from studies.design import freeze
from studies.models import Amendment, Study
from studies.ownership import study_of, study_path, with_replays, within

if TYPE_CHECKING:
    from django.contrib.admin.options import _ListFilterT

REASON = "amendment_reason"
ChangeMessage = list[dict[str, dict[str, str | list[str]]]]  # as Django's `construct_change_message` gives it
DeletedObjects = tuple[list[str], dict[str, int], set[str], list[str]]  # names, counts, missing rights, protected rows


def scoped_or_404(
    request: HttpRequest, right: Right, rows: type[Row] | QuerySet[Row], *, in_replays: bool = False, **lookup: object
) -> Row:
    """One row of a model or queryset. To an outsider it does not exist; a member without the right is refused."""
    rows = rows if isinstance(rows, QuerySet) else rows._default_manager.all()
    studies = studies_for(request.user, Right.VIEW)
    try:
        row = within(rows, with_replays(studies) if in_replays else studies).filter(**lookup).first()
    except (ValueError, ValidationError, OverflowError):
        row = None
    if row is None:
        raise Http404
    _require(request, right, study_of(row))
    return row


def log_identifier_view(request: HttpRequest, study: Study, page: str) -> None:
    """Log that a page shows identifiers, once however often the request asks."""
    logged = vars(request).setdefault("logged_identifier_views", set())
    if study.id not in logged:
        logged.add(study.id)
        audit.record(user_of(request), audit.IDENTIFIERS_VIEWED, study, page=page)


def asked_study(request: HttpRequest) -> str | None:
    """The id of the study that an add page was opened for, directly or from that study's list."""
    listed = QueryDict(request.GET.get("_changelist_filters"))
    return request.GET.get("study") or listed.get("study") or listed.get("study__id__exact")


def study_in_address(request: HttpRequest, lookup: str = "study") -> Study | None:
    """The study that a page was opened for, if this person may see it."""
    wanted = request.GET.get(lookup) or request.GET.get(f"{lookup}__id__exact") or asked_study(request) or ""
    is_key = wanted.isdecimal() and len(wanted) < 19
    return studies_for(request.user, Right.VIEW).filter(id=wanted).first() if is_key else None


def explaining(
    view: Callable[..., HttpResponse], request: HttpRequest, *args: object, **kwargs: object
) -> HttpResponse:
    """Call an admin view. A refusal becomes a message, and values that no page of ours sends get status 400."""
    has_nul = any("\0" in value for _, values in request.GET.lists() for value in values)  # PostgreSQL refuses it
    if has_nul or not all(map(str.isdecimal, request.POST.getlist("_selected_action"))):
        raise BadRequest
    try:
        return view(request, *args, **kwargs)
    except OverflowError:
        raise BadRequest from None
    except InputError as error:
        if request.method != "POST":
            raise
        messages.error(request, str(error))
        return HttpResponseRedirect(request.get_full_path())


def _allowed(request: HttpRequest, right: Right | None, study: Study | None) -> bool:
    """Whether the user has the right in the study or, without one, in any. It is cached for the request."""
    if right is None:
        return False
    known = vars(request).setdefault("known_rights", {})
    key = (right, study and study.id)
    if key not in known:
        user = request.user
        if study and study.id:
            known[key] = may(user, right, study)
        else:
            known[key] = (user.is_active and user.is_superuser) or studies_for(user, right).exists()
    return known[key]


def _require(request: HttpRequest, right: Right | None, study: Study | None) -> None:
    if right is None:
        raise PermissionDenied("Your role does not allow you to change this.")
    if not _allowed(request, right, study):
        raise refusal(user_of(request), right, study)


def _is_locked(row: Model | None) -> bool:
    """A session that has ended is a record. Exclusion, hiding a text and erasure have functions of their own."""
    session = getattr(row, "session", None) if isinstance(row, Seat | Round | Turn) else row
    return isinstance(session, Session) and session.ended_at is not None


class OwnValuesFilter(admin.AllValuesFieldListFilter):
    """Offers only values of the listed rows, where Django's would read a related table whole."""

    def __init__(
        self,
        field: Field,
        request: HttpRequest,
        params: dict[str, list[str]],
        model: type[Row],
        model_admin: admin.ModelAdmin[Row],
        field_path: str,
    ) -> None:
        super().__init__(field, request, params, model, model_admin, field_path)
        rows = model_admin.get_queryset(request)
        self.lookup_choices = rows.order_by(field_path).values_list(field_path, flat=True).distinct()


class OwnRowsFilter(admin.RelatedOnlyFieldListFilter):
    def has_output(self) -> bool:
        """Django ignores a filter that has one choice, so one study's empty list would show another study's rows."""
        return bool(self.used_parameters) or super().has_output()


class Scoped(BaseModelAdmin[Row]):
    view_right: Right = Right.VIEW
    change_right: Right | None = None  # None makes the pages read-only
    shows_shared = False  # also show, read-only, the rows that belong to no study

    def get_queryset(self, request: HttpRequest) -> QuerySet[Row]:
        studies = studies_for(request.user, self.view_right)
        return within(super().get_queryset(request), studies, or_shared=self.shows_shared)

    def has_module_permission(self, request: HttpRequest) -> bool:
        return self.has_view_permission(request)

    def has_view_permission(self, request: HttpRequest, obj: Row | None = None) -> bool:
        return _allowed(request, self.view_right, study_of(obj) if obj else None)

    def has_change_permission(self, request: HttpRequest, obj: Row | None = None) -> bool:
        return self._may_change(request, obj)

    def has_delete_permission(self, request: HttpRequest, obj: Row | None = None) -> bool:
        return self._may_change(request, obj)

    def _may_change(self, request: HttpRequest, obj: Row | None) -> bool:
        study = study_of(obj) if obj else None
        is_shared = obj is not None and obj.pk is not None and study is None
        return not is_shared and not _is_locked(obj) and _allowed(request, self.change_right, study)

    def formfield_for_dbfield(self, db_field: Field, request: HttpRequest, **kwargs: Any) -> forms.Field | None:
        field = super().formfield_for_dbfield(db_field, request, **kwargs)
        if isinstance(field, forms.ModelChoiceField) and field.queryset is not None:
            studies = studies_for(request.user, self.change_right or self.view_right)
            field.queryset = within(field.queryset, studies, or_shared=True)
            if isinstance(field.widget, RelatedFieldWidgetWrapper):
                field.widget = field.widget.widget  # without Django's pop-ups, which the study's page does not suit
        return field


def reason_field(required: bool) -> forms.CharField:
    return forms.CharField(
        label="Reason for the amendment",
        help_text="A design is frozen once a participant has consented. The reason goes into the ethics report.",
        max_length=Amendment.MAX_REASON,
        required=required,
        widget=forms.Textarea({"rows": 2, "cols": 80}),
    )


def _checked(base: type[forms.ModelForm[Row]], is_design: bool) -> type[forms.ModelForm[Row]]:
    """Extend the form to refuse links between two studies, and a change to a frozen design without a reason."""

    class Form(base):  # type: ignore[valid-type,misc]
        def clean(self) -> dict[str, object]:
            cleaned = super().clean() or self.cleaned_data
            studies = {study for row in (self.instance, *_rows(cleaned)) if (study := study_of(row)) and study.id}
            if len(studies) > 1:
                raise ValidationError("These choices belong to different studies.")
            if is_design and not self.data.get(REASON, "").strip() and any(map(freeze.is_frozen, studies)):
                self.add_error(REASON if REASON in self.fields else None, freeze.NEEDS_REASON)
            return cleaned

    if is_design:
        Form.base_fields[REASON] = Form.declared_fields[REASON] = reason_field(required=False)
    return Form


def _rows(cleaned: dict[str, object]) -> Iterator[Model]:
    for value in cleaned.values():
        if isinstance(value, Model | QuerySet):
            yield from [value] if isinstance(value, Model) else value


class ScopedInline(Scoped[Any]):
    """Mix in before TabularInline or StackedInline. The parent page logs the change and asks for any reason."""

    formset: type[forms.BaseInlineFormSet] = MergingFormSet

    def has_add_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return self._may_change(request, obj)

    def get_formset(
        self, request: HttpRequest, obj: Model | None = None, **kwargs: Any
    ) -> type[forms.BaseInlineFormSet]:
        if self.view_right is Right.IDENTIFIERS and obj and (study := study_of(obj)):
            log_identifier_view(request, study, str(self.opts.verbose_name_plural))
        formset = super().get_formset(request, obj, **kwargs)  # type: ignore[misc]
        formset.form = _checked(merging(formset.form), is_design=False)
        return formset


class ScopedAdmin(Scoped[Row], SavingAdmin[Row]):
    """The base of every admin class whose rows belong to a study. It logs each change in the same transaction."""

    is_design = False  # changes fall under the freeze
    delete_confirmation_template = "admin/scoped_delete_confirmation.html"

    def has_add_permission(self, request: HttpRequest) -> bool:
        return self._may_change(request, None)

    def get_object(self, request: HttpRequest, object_id: str, from_field: str | None = None) -> Row:
        row = None if "\0" in str(object_id) else super().get_object(request, object_id, from_field)
        if row is None:
            scoped_or_404(request, self.view_right, self.model, pk=object_id)
            raise Http404
        return row

    def rows_to_lock(self, row: Row) -> list[Model]:
        """A change of design may reach the study's other rows."""
        study = study_of(row)
        return [study, row] if self.is_design and study else [row]

    def get_list_filter(self, request: HttpRequest) -> list["_ListFilterT"]:
        return [self._own_filter(each) if isinstance(each, str) else each for each in super().get_list_filter(request)]

    def _own_filter(self, path: str) -> str | tuple[str, type[admin.FieldListFilter]]:
        field = get_fields_from_path(self.model, path)[-1]
        if field.is_relation:
            return path, OwnRowsFilter
        has_fixed_choices = field.choices or isinstance(field, models.BooleanField | models.DateField)
        return path if has_fixed_choices else (path, OwnValuesFilter)

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest) -> bool:
        """Allow only keys and the listed filters, or `?token__startswith=` could spell out a secret."""
        listed = {each[0] if isinstance(each, tuple | list) else each for each in self.list_filter}
        keys = {field.name for field in self.opts.concrete_fields if field.is_relation or field.primary_key}
        named = {getattr(each, "parameter_name", None) for each in self.list_filter}
        path = lookup.split("__")
        while len(path) > 1 and path[-1] in ("id", "exact", "in", "isnull", "gte", "lt"):
            path.pop()
        return "__".join(path) in {*listed, *keys, *named, study_path(self.model)}

    def get_readonly_fields(self, request: HttpRequest, obj: Row | None = None) -> list[str]:
        """A row never moves to another study."""
        parent = str(study_path(self.model)).split("__")[0]
        fields = list(super().get_readonly_fields(request, obj))
        return [*fields, parent] if obj and parent not in ("pk", *fields) else fields

    def get_form(
        self, request: HttpRequest, obj: Row | None = None, change: bool = False, **kwargs: Any
    ) -> type[forms.ModelForm[Row]]:
        if "fields" not in kwargs:
            kwargs["fields"] = flatten_fieldsets(self.get_fieldsets(request, obj))
        if kwargs["fields"]:
            kwargs["fields"] = [name for name in kwargs["fields"] if name != REASON]
        return _checked(super().get_form(request, obj, change, **kwargs), self._asks_reason(request, obj))

    def get_fields(self, request: HttpRequest, obj: Row | None = None) -> list[str | list[str] | tuple[str, ...]]:
        return [name for name in super().get_fields(request, obj) if name != REASON]

    def _asks_reason(self, request: HttpRequest, obj: Row | None) -> bool:
        if not self.is_design or not self._may_change(request, obj):
            return False
        if obj is None:
            return (
                self.model is not Study and studies_for(request.user, Right.DESIGN).exclude(frozen_design=None).exists()
            )
        return (study := study_of(obj)) is not None and freeze.is_frozen(study)

    def render_change_form(self, request: HttpRequest, context: Context, *args: Any, **kwargs: Any) -> HttpResponse:
        page, row = context["adminform"], context["original"]
        if self.view_right is Right.IDENTIFIERS and row and (study := study_of(row)):
            log_identifier_view(request, study, str(self.opts.verbose_name))
        if REASON in page.form.fields:
            page.fieldsets = [*page.fieldsets, ("Amendment", {"fields": [REASON]})]
        return super().render_change_form(request, context, *args, **kwargs)

    def render_delete_form(self, request: HttpRequest, context: Context) -> HttpResponse:
        return super().render_delete_form(
            request, context | {"asks_reason": self._asks_reason(request, context["object"])}
        )

    def get_actions(self, request: HttpRequest) -> dict[str, tuple[Callable, str, str]]:
        return {name: action for name, action in super().get_actions(request).items() if name != "delete_selected"}

    def response_action(
        self, request: HttpRequest, queryset: QuerySet[Row], *more: Any, **named: Any
    ) -> HttpResponse | None:
        """An action declared with `permissions=["change"]` gets only the rows that this person may change."""
        chosen = [
            action for name, action in self.get_actions(request).items() if name in request.POST.getlist("action")
        ]
        if self.change_right and any("change" in getattr(action[0], "allowed_permissions", ()) for action in chosen):
            queryset = within(queryset, studies_for(request.user, self.change_right))
        return super().response_action(request, queryset, *more, **named)

    def changelist_view(self, request: HttpRequest, extra_context: Context | None = None) -> HttpResponse:
        response = explaining(super().changelist_view, request, extra_context)
        if self.view_right is Right.IDENTIFIERS and (page := (getattr(response, "context_data", None) or {}).get("cl")):
            for study in Study.objects.filter(id__in=page.queryset.values(str(study_path(self.model)))):
                log_identifier_view(request, study, str(self.opts.verbose_name_plural))
        return response

    def changeform_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        return explaining(super().changeform_view, request, *args, **kwargs)

    def delete_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        response = explaining(super().delete_view, request, *args, **kwargs)
        if request.method == "POST":
            deleting.finish()
        return response

    def get_changeform_initial_data(self, request: HttpRequest) -> Context:
        return {"study": study} if (study := asked_study(request)) else {}

    def log_addition(self, request: HttpRequest, obj: Row, message: ChangeMessage) -> LogEntry:
        if not isinstance(obj, Study):  # create_study logs itself
            self.record_change(request, obj, "added", [])
        return self._history(request, obj, ADDITION, "Added.")

    def log_change(self, request: HttpRequest, obj: Row, message: ChangeMessage) -> LogEntry:
        parts = [part for entry in message if isinstance(entry, dict) for part in entry.values()]
        names = sorted({str(name) for part in parts for name in part.get("fields") or [str(part.get("name"))]})
        names = [name for name in names if name != "Reason for the amendment"]
        if names:
            self.record_change(request, obj, "changed", names)
        return self._history(request, obj, CHANGE, f"Changed {', '.join(names) or 'nothing'}.")

    def log_deletions(self, request: HttpRequest, queryset: QuerySet[Row]) -> list[LogEntry]:
        return [self._history(request, row, DELETION, "Deleted.") for row in queryset]

    @transaction.atomic
    def delete_model(self, request: HttpRequest, obj: Row) -> None:
        type(obj)._default_manager.get(pk=obj.pk).delete()
        self.record_change(request, obj, "deleted", [])

    def record_change(self, request: HttpRequest, row: Row, verb: str, fields: list[str]) -> None:
        """Runs after the row and its inlines are saved. A refusal here rolls them back."""
        study, kind = study_of(row), self.opts.verbose_name
        _require(request, self.change_right, study)
        if self.is_design and study:
            change = f"{kind} “{str(row)[:80]}” {verb}" + (f": {', '.join(fields)}" if fields else "")
            freeze.design_changed(user_of(request), study, change, request.POST.get(REASON, ""))
        else:
            audit.record(user_of(request), f"{kind} {verb}", study, row=row.pk, fields=fields)

    def _history(self, request: HttpRequest, row: Row, flag: int, message: str) -> LogEntry:
        """Django's log outlives roles and erasures, so it gets a row's kind and number and never its text."""
        return LogEntry.objects.create(
            user=user_of(request),
            content_type=get_content_type_for_model(row),
            object_id=str(row.pk),
            object_repr=f"{self.opts.verbose_name} {row.pk}".capitalize(),
            action_flag=flag,
            change_message=message,
        )
