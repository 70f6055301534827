"""Conditions: a form for each game, with a preview of what the model will get."""

import base64
from collections.abc import Callable
from typing import Any

from django.contrib import admin, messages
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.template.loader import render_to_string
from django.urls import URLPattern
from django.utils.html import format_html_join
from django.utils.safestring import SafeString

from analysis.site import plans
from governance import deleting
from portal.admin.hub import admin_url
from portal.admin.own_pages import Context, SignedIn, page, route
from portal.admin.scoping import ScopedAdmin, scoped_or_404, study_in_address
from portal.design.condition_changes import game_in, varied_settings, warnings_in
from portal.design.condition_editors import as_label, editors_of, in_words
from portal.design.condition_form import UPLOADS, ConditionForm, condition_form
from portal.design.condition_grid import grid_view, way_back
from portal.design.condition_layout import by_subject, sections
from questionnaires.references import Outline
from sessions.agents.prompts import figure_of
from sessions.engine.views import prompt_for
from sessions.game import GAMES
from studies import personas
from studies.access import Right, studies_for
from studies.design import add_condition
from studies.design.study_file import rolled_back
from studies.models import Condition, Study
from studies.parts import SESSION_SETTINGS
from studies.placeholders import ANSWER
from studies.schema import GameSettings, schema_of

PREVIEWED_PERSONAS = 12
NAMED_SESSIONS = 20


def _preview(study: Study, game: str, settings: GameSettings) -> SafeString:
    views = GAMES[game].sample_views(settings)
    names = list(personas.by_name(settings))
    (first, prompts), *others = (
        (name, {title: prompt_for(GAMES[game], settings, view, name) for title, view in views.items()})
        for name in names[:PREVIEWED_PERSONAS] or [""]
    )
    context: dict[str, Any] = {"prompts": prompts, "persona": first, "others": others}
    context["unshown"] = len(names[PREVIEWED_PERSONAS:])
    if png := figure_of(study, settings):
        context["figure"] = base64.b64encode(png).decode()
    context["warnings"] = warnings_in(settings)
    return render_to_string("admin/studies/condition/preview.html", context)


def _drafted(request: HttpRequest) -> Condition:
    """The unsaved condition that the address asks for: a copy of another, or a new one in a study."""
    if "copy" in request.GET:
        source = scoped_or_404(request, Right.DESIGN, Condition, pk=request.GET["copy"])
        return _copy_of(source)
    study = scoped_or_404(request, Right.DESIGN, Study, pk=request.GET.get("study"))
    if study.parts.exists():
        with rolled_back():
            return _copy_of(study.conditions.first() or add_condition(study, "Draft", "", {}))
    if request.GET.get("game") not in GAMES:
        raise Http404
    return Condition(study=study, game=request.GET["game"], values=dict(GAMES[request.GET["game"]].schema.when_new))


def _copy_of(source: Condition) -> Condition:
    return Condition(study=source.study, game=source.game, values=source.values, other_games=source.other_games)


def _form_for(request: HttpRequest, condition: Condition) -> type[ConditionForm]:
    """The form of the game that the address names. One for all conditions leaves out what differs between them."""
    part = request.GET.get("part", "")
    varied = varied_settings(game_in(condition, part)) if "all" in request.GET else []
    return condition_form(condition, part, without=varied)


def _quotable(study: Study, part: str) -> dict[str, str]:
    """Return the text of each earlier question that agents answer, by the placeholder of its answer."""
    return {
        ANSWER + key: question.text
        for key, question in Outline(study).before(part).items()
        if question.questionnaire.agents and question.questionnaire.part_id and question.kind != question.Kind.MATRIX
    }


def _page_context(request: HttpRequest, condition: Condition, form: ConditionForm) -> Context:
    game, study = game_in(form.source, form.part), condition.study
    query = {key: request.GET[key] for key in ("part", "all") if key in request.GET}
    source = {"copy": condition.id} if condition.id else request.GET.dict()
    parts = [part for part in study.parts.all() if part.is_game]
    title = next((str(part) for part in parts if part.name == game.part), f"{as_label(game.game)} game")
    varied = varied_settings(game)
    main, *folds = sections(form, game, varied, UPLOADS)
    return {
        "title": title if condition.id else f"New condition: {title}",
        "subtitle": None,
        "main": main,
        "folds": folds,
        "game": game,
        "parts": parts,
        "in_timeline": bool(parts),
        "shared": SESSION_SETTINGS if len(parts) > 1 else (),
        "conditions": list(study.conditions.only("name", "study")) if condition.id else [],
        "is_for_all": "all" in query and bool(condition.id),
        "varied": [form.editors[name]["label"] for name in varied],
        "answers": _quotable(study, game.part),
        "preview": _preview(study, game.game, form.settings or game.settings),
        "preview_url": admin_url("studies_condition_preview", **source | query),
    }


def _each_game(condition: Condition, shown: Callable[[Condition], SafeString]) -> SafeString:
    titles = {part.name: str(part) for part in condition.study.parts.all()}
    return format_html_join("", "<h2>{}</h2>{}", ((titles.get(each.part, ""), shown(each)) for each in condition.games))


@admin.register(Condition)
class ConditionAdmin(ScopedAdmin):
    view_right, change_right, is_design = Right.VIEW, Right.DESIGN, True
    list_display = ["name", "study", "game", "seats", "agents", "rounds"]
    list_filter = ["study", "game"]
    list_select_related = ["study"]
    search_fields = ["name"]
    readonly_fields = ["preview", "all_settings"]
    preserve_filters = False  # they would replace the study and game in the add form's address

    def seats(self, condition: Condition) -> Any:
        return condition.values.get("seats")

    def agents(self, condition: Condition) -> Any:
        return condition.values.get("agents")

    def rounds(self, condition: Condition) -> Any:
        return condition.values.get("rounds")

    @admin.display(description="What the model gets")
    def preview(self, condition: Condition) -> SafeString:
        return _each_game(condition, lambda game: _preview(game.study, game.game, game.settings))

    @admin.display(description="Settings")
    def all_settings(self, condition: Condition) -> SafeString:
        return _each_game(condition, lambda game: settings_table(game.game, game.settings.model_dump(mode="json")))

    def get_urls(self) -> list[URLPattern]:
        return [
            route("preview/", self.preview_view, "studies_condition_preview", "POST"),
            route("grid/<int:pk>/", grid_view, "studies_condition_grid", "GET HEAD POST"),
            *super().get_urls(),
        ]

    def preview_view(self, request: SignedIn) -> HttpResponse:
        """The preview for what is in the form now, saved or not."""
        draft = _drafted(request)
        form = _form_for(request, draft)(request.POST, request.FILES)
        form.is_valid()
        if form.settings:
            return HttpResponse(_preview(draft.study, game_in(draft, form.part).game, form.settings))
        problems = [f"{field.label}: {error}" for field in form if field.name != "name" for error in field.errors]
        problems += map(str, form.non_field_errors())
        return HttpResponse(render_to_string("admin/studies/condition/preview.html", {"problems": problems}))

    def add_view(self, request: Any, form_url: str = "", extra_context: Any = None) -> Any:
        study = study_in_address(request)
        is_known = {"copy", "game"} & request.GET.keys() or (study and study.parts.exists())
        if is_known or not self.has_add_permission(request):
            return super().add_view(request, form_url, extra_context)
        studies = studies_for(request.user, Right.DESIGN).exclude(origin=Study.Origin.IMPORTED)
        return page(
            request, "admin/studies/condition/choose.html", "Add a condition", study, studies=studies, games=GAMES
        )

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        if obj and not self.has_change_permission(request, obj):
            return [(None, {"fields": ["name", "study", "game", "all_settings", "preview"]})]
        return [(None, {"fields": ["name"]})]  # The page lays the settings out itself.

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        if obj is None or self.has_change_permission(request, obj):
            kwargs["form"] = _form_for(request, obj or _drafted(request))
        return super().get_form(request, obj, change, **kwargs)

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        Condition.objects.bulk_update(form.siblings, ["values", "other_games"])
        for warning in warnings_in(form.settings):
            messages.warning(request, warning)
        if form.has_changed() and (reminder := plans.reminder(form.instance)):
            messages.warning(request, reminder)

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """A condition's rehearsals and places in the schedule go with it. Any other session protects it."""
        [condition] = objs
        protected = [f"Session: {each}" for each in deleting.real_sessions(condition)[:NAMED_SESSIONS]]
        return [condition.name], {"conditions": 1, "rehearsals": condition.sessions.count()}, set(), protected

    def delete_model(self, request: HttpRequest, obj: Condition) -> None:
        deleting.remove_rehearsals(obj)
        super().delete_model(request, obj)

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        condition = context["original"] or _drafted(request)
        context["study"] = condition.study
        if self.has_change_permission(request, condition):
            context |= _page_context(request, condition, context["adminform"].form)
        return super().render_change_form(request, context, *args, **kwargs)

    def response_post_save_add(self, request: HttpRequest, obj: Condition) -> HttpResponseRedirect:
        return HttpResponseRedirect(way_back(obj.study))

    response_post_save_change = response_post_save_add


def settings_table(game: str, values: dict[str, Any]) -> SafeString:
    """Settings to read, under their headings."""
    if game not in GAMES:
        return render_to_string("admin/studies/condition/settings.html", {"groups": {"Settings": values.items()}})
    schema = schema_of(game)
    editors = editors_of(schema)
    filled = [name for name in schema.model_fields if values.get(name) not in (None, "", [], {})]
    shown = {
        subject: [(editors[name]["label"], in_words(editors[name], values[name])) for name in names]
        for subject, names in by_subject(schema, filled).items()
    }
    return render_to_string("admin/studies/condition/settings.html", {"groups": shown})
