"""The questionnaire builder, and the answers."""

from collections.abc import Iterable
from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect, render
from django.urls import URLPattern
from django.utils.html import format_html

from portal.admin.hub import admin_url, is_played, study_page, url_of
from portal.admin.own_pages import Context, SignedIn, page, route
from portal.admin.saving import saving
from portal.admin.scoping import DeletedObjects, ScopedAdmin, ScopedInline, scoped_or_404
from portal.admin.study_parts import BackToStudy
from portal.design.consent import DesignForm
from portal.design.question_forms import HeadingForm, QuestionForm, QuestionFormSet, editor_context
from portal.speaking import speak
from questionnaires import building
from questionnaires.forms import QuestionnaireForm
from questionnaires.models import Answer, Question, Questionnaire, Rating
from studies.access import Right
from studies.design import freeze
from studies.languages import language_of
from studies.models import Participant, Study
from studies.participants import wording


class TemplateForm(DesignForm):
    def __init__(self, request: HttpRequest, study: Study) -> None:
        super().__init__(request, study)
        taken = set(study.questionnaires.values_list("stage", flat=True))
        choices = [
            (name, f"{building.template_label(name)}, {template['stage']} the game")
            for name, template in building.TEMPLATES.items()
            if template["stage"] not in taken
        ]
        self.fields["template"] = forms.ChoiceField(
            label="Start from a template", widget=forms.RadioSelect, choices=choices
        )
        self.order_fields(["template"])


def _is_frozen(row: object) -> bool:
    """Whether the questionnaire has answers, as `with_answered` annotates it. One that is being added has none."""
    return bool(getattr(row, "is_answered", False))


class QuestionInline(ScopedInline, admin.StackedInline[Question, Questionnaire]):
    model, change_right, extra = Question, Right.DESIGN, 0
    form, formset = QuestionForm, QuestionFormSet
    max_num = building.MAX_QUESTIONS
    fields = ["text", *(key for key in building.QUESTION_KEYS if key != "text"), "position"]

    def _may_change(self, request: HttpRequest, obj: Questionnaire | None) -> bool:
        return super()._may_change(request, obj) and not _is_frozen(obj)


@admin.register(Questionnaire)
class QuestionnaireAdmin(BackToStudy[Questionnaire]):
    change_right, is_design = Right.DESIGN, True
    list_display = ["title", "study", "stage", "state"]
    list_filter = ["study"]
    form, change_form_template = HeadingForm, "admin/questionnaires/editor.html"
    inlines = [QuestionInline]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Questionnaire]:
        return building.with_answered(super().get_queryset(request))

    def _may_change(self, request: HttpRequest, obj: Questionnaire | None) -> bool:
        return super()._may_change(request, obj) and not _is_frozen(obj)

    def has_delete_permission(self, request: HttpRequest, obj: Questionnaire | None = None) -> bool:
        """A part is removed on the timeline."""
        return super().has_delete_permission(request, obj) and not (obj and obj.stage == building.PART)

    def get_fields(self, request: HttpRequest, obj: Questionnaire | None = None) -> list[Any]:
        placed = [] if obj and obj.stage == building.PART else ["stage", "part", "rates_rounds", "rounds", "seconds"]
        return ["study", "title", "introduction", "agents", "tries", "on_failure", *placed]

    def render_change_form(self, request: HttpRequest, context: Context, *args: Any, **kwargs: Any) -> HttpResponse:
        form = context["adminform"].form
        if not form.instance.pk:
            form.instance.stage = form["stage"].value()
        context |= editor_context(form.chosen_study, form.instance) | {"state": self.state(form.instance)}
        return super().render_change_form(request, context, *args, **kwargs)

    def save_model(self, request: HttpRequest, obj: Questionnaire, *args: Any, **kwargs: Any) -> None:
        super().save_model(request, obj, *args, **kwargs)
        building.name_part(obj)

    def response_post_save_add(self, request: HttpRequest, obj: Questionnaire) -> HttpResponseRedirect:
        back = "studies_timeline" if obj.study.parts.exists() else "studies_study_change"
        return HttpResponseRedirect(admin_url(back, obj.study_id))

    response_post_save_change = response_post_save_add

    def get_changeform_initial_data(self, request: HttpRequest) -> Context:
        is_probe = request.GET.get("stage") == building.PROBE
        probe = {"stage": building.PROBE, "agents": "agents" in request.GET} if is_probe else {}
        return super().get_changeform_initial_data(request) | probe

    def state(self, questionnaire: Questionnaire) -> str:
        if questionnaire.pk is None:
            return "Save it to see a preview."
        state = "Answered, and so frozen." if _is_frozen(questionnaire) else "It freezes with its first answer."
        return format_html('<a href="{}">Preview</a>. {}', admin_url("questionnaire_preview", questionnaire.pk), state)

    def save_formset(
        self, request: HttpRequest, form: forms.ModelForm[Questionnaire], formset: QuestionFormSet, change: bool
    ) -> None:
        if change and (formset.has_changed() or {"stage", "tries"} & set(form.changed_data)):
            building.prepare_change(form.instance)
        formset.save()

    def delete_model(self, request: HttpRequest, obj: Questionnaire) -> None:
        building.prepare_change(obj)
        super().delete_model(request, obj)

    def get_deleted_objects(self, objs: Iterable[Questionnaire], request: HttpRequest) -> DeletedObjects:
        """Nothing protects a questionnaire that is not frozen: a rehearsal's answers are deleted first."""
        return [str(each) for each in objs], {}, set(), []

    def get_urls(self) -> list[URLPattern]:
        return [
            route("study/<int:pk>/", self.overview, "questionnaires", "GET HEAD POST"),
            route("<int:pk>/preview/", self.preview, "questionnaire_preview"),
            *super().get_urls(),
        ]

    def overview(self, request: SignedIn, pk: int) -> HttpResponse:
        study = scoped_or_404(request, Right.DESIGN, Study, pk=pk)
        form = TemplateForm(request, study)
        if form.is_valid():
            with saving(form):
                made = building.build(study, {"template": form.cleaned_data["template"]})
                freeze.design_changed(request.user, study, f"questionnaire “{made}” added", form.data.get("reason", ""))
                return redirect(request.path)
        rows = [(each, self.state(each)) for each in building.with_answered(study.questionnaires.all())]
        has_room = study.questionnaires.exclude(stage__in=(building.PROBE, building.PART)).count() < 2
        return page(
            request, "admin/path/questionnaires.html", "Questionnaires", study, form=form, rows=rows, has_room=has_room
        )

    def preview(self, request: SignedIn, pk: int) -> HttpResponse:
        questionnaire = scoped_or_404(request, Right.VIEW, Questionnaire, pk=pk)
        speak(request, language_of(questionnaire.study))
        say = wording.words(questionnaire.study)
        condition = questionnaire.study.conditions.first()
        form = QuestionnaireForm(Participant(), questionnaire, say, None, condition.settings if condition else None)
        return render(request, "participant/questionnaire.html", {"form": form, "say": say})


@admin.register(Answer)
class AnswerAdmin(ScopedAdmin[Answer]):
    view_right = Right.DATA
    list_display = fields = ("who", "question", "after_round", "row", "number", "text", "answered_at")
    list_filter = ["question__questionnaire__study", "participant__study", "question__key", "participant__is_rehearsal"]
    list_select_related = ["participant", "question__questionnaire", "seat__session"]
    search_fields = ["participant__pseudonym"]

    def who(self, answer: Answer) -> str:
        seat = answer.seat
        return f"Agent {seat} of {seat.session}" if seat and not answer.participant else str(answer.participant)

    def after_round(self, answer: Answer) -> int | None:
        return answer.round if answer.question.questionnaire.stage == building.PROBE else None


@admin.register(Rating)
class RatingAdmin(ScopedAdmin[Rating]):
    view_right = Right.DATA
    list_display = fields = ("participant", "position", "round", "judged", "willingness", "answered_at")
    list_filter = ["participant__study", "judged", "participant__is_rehearsal"]
    list_select_related = ["participant", "turn"]
    search_fields = ["participant__pseudonym"]

    def round(self, rating: Rating) -> int:
        return rating.turn.round


study_page.link(
    "Questionnaires",
    "Questionnaires",
    Right.DESIGN,
    url_of("questionnaires", when=is_played),
    "Before and after the game, and probes between its rounds.",
)
study_page.link(
    "Results",
    "Questionnaire answers",
    Right.DATA,
    url_of(
        "questionnaires_answer_changelist",
        by="question__questionnaire__study",
        when=lambda study: study.questionnaires.exists(),
    ),
    "As they are given.",
)
