"""The pages on which a part is added and edited. A game's settings and a questionnaire's questions have their own."""

from django import forms
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.html import format_html
from django.utils.safestring import SafeString

from portal.admin.hub import admin_url
from portal.admin.own_pages import SignedIn, page, route
from portal.admin.saving import row_locks, saving
from portal.admin.scoping import scoped_or_404
from portal.design.part_matching import MatchChoices
from portal.design.part_summaries import Summary, game_title, games_in, summaries_of
from portal.design.question_forms import insertable
from portal.design.timeline import PLAYED_STUDIES, WAVE_FIELDS, PartsForm, timeline_url
from questionnaires import building
from questionnaires.references import Outline
from sessions.game import GAMES
from studies.access import Right
from studies.design import add_condition
from studies.design import parts as editing
from studies.models import Part, Study
from studies.parts import waves

# What can be added: its name, its kind of part, and the fields of the part that its page asks for.
ADDED = {
    "game": ("game", Part.Kind.GAME, ("title",)),
    "questionnaire": ("questionnaire", Part.Kind.QUESTIONNAIRE, ("title",)),
    "quiz": ("quiz", Part.Kind.QUESTIONNAIRE, ("title",)),
    "page": ("page of text", Part.Kind.PAGE, ("title", "text")),
    "follow-up": ("follow-up", Part.Kind.QUESTIONNAIRE, ("title", *WAVE_FIELDS)),
}
LABELS = {
    "after_days": "Opens after this many days",
    "open_days": "Stays open for this many days",
    "wait_minutes": "Longest wait before it, in minutes",
}
FIRST_CONDITION = "Main"
FOLLOW_UP_DAYS = 7


def _fields(*names: str) -> dict[str, forms.Field]:
    fields = forms.fields_for_model(Part, names, labels=LABELS)
    if "text" in fields:
        fields["text"].required = True
    return fields


class AddForm(PartsForm):
    def __init__(self, request: HttpRequest, study: Study, what: str) -> None:
        self.what, self.is_first = what, not study.conditions.exists()
        title = {"quiz": "Quiz", "follow-up": "Follow-up"}.get(what, "")
        super().__init__(request, study, title=title, after_days=FOLLOW_UP_DAYS)
        fields = {} if self.is_first else _fields(*ADDED[what][2])
        if what == "game":
            games = [(name, _game_choice(name)) for name in sorted(GAMES)]
            fields = {"game": forms.ChoiceField(choices=games, widget=forms.RadioSelect)} | fields
        if what in ("questionnaire", "follow-up"):
            asked = study.questionnaires.exclude(stage=building.PROBE).filter(questions__isnull=False).distinct()
            self.asked = {f"again-{each.id}": each for each in asked}
            again = [(value, f"Ask “{each.title}” again") for value, each in self.asked.items()]
            templates = [(name, building.template_label(name)) for name in building.TEMPLATES]
            choices = [("", "No questions: I write my own"), *again, *templates]
            fields["template"] = forms.ChoiceField(label="Start with", required=False, choices=choices)
        if what == "follow-up":
            fields["after_days"] = forms.IntegerField(label=LABELS["after_days"], min_value=1, max_value=730)
        elif not self.is_first:
            fields["place"] = self._place_field()
        if "title" in fields:
            fields["title"].required = what != "game"
        self.fields = fields | self.fields

    def _place_field(self) -> forms.Field:
        """A game goes last in the first visit unless told otherwise, and anything else before the first game."""
        listed = [each for each in summaries_of(self.study).values() if each.part.id or each.part.is_game]
        visit = waves([each.part for each in listed])[0]
        is_game = self.what == "game"
        before = [(at, f"After “{each.title}”") for at, each in enumerate(listed[: len(visit) if is_game else None], 1)]
        usual = len(visit) if is_game else next(at for at, part in enumerate(visit) if part.is_game)
        return forms.TypedChoiceField(choices=[(0, "At the start"), *before], coerce=int, initial=usual)

    def save(self) -> tuple[str, str]:
        """Add the part, and return its title and the page on which the work goes on."""
        self.require_same_parts()
        given, (_, kind, names) = self.cleaned_data, ADDED[self.what]
        if self.is_first:
            add_condition(self.study, FIRST_CONDITION, given["game"], {})
            return game_title(given["game"]), timeline_url(self.study)
        part = Part(kind=kind, game=given.get("game", ""), **{name: given[name] for name in names})
        part.title = part.title or game_title(part.game)
        if not self.stored:
            [first] = editing.use_parts(self.study)
            first.title = game_title(first.game)
            editing.save_part(first)
        part = editing.add_part(self.study, part, given.get("place"))
        if kind != Part.Kind.QUESTIONNAIRE:
            return part.title, timeline_url(self.study, part)
        table: dict[str, object] = {"part": part.name, "title": part.title}
        if given.get("template") and given["template"] in self.asked:
            table |= building.asking_again(self.asked[given["template"]])
        elif given.get("template"):
            table |= {"template": given["template"], "rates_rounds": False}
        query = {"quiz": 1} if self.what == "quiz" else {}
        made = building.build(self.study, table)
        return part.title, admin_url("questionnaires_questionnaire_change", made.id, **query)


def _game_choice(game: str) -> SafeString:
    """A game is described by the first line of its class's own docstring."""
    about = (type(GAMES[game]).__doc__ or "").strip().partition("\n")[0]
    return format_html('<b>{}</b> <span class="hint">{}</span>', game_title(game), about)


class PartForm(PartsForm):
    def __init__(self, request: HttpRequest, study: Study, summary: Summary) -> None:
        self.part = part = summary.part
        own = {Part.Kind.GAME: ("title", "wait_minutes", "regroup"), Part.Kind.PAGE: ("title", "text", *WAVE_FIELDS)}
        self.names = own.get(Part.Kind(part.kind), WAVE_FIELDS)
        games = games_in(list(study.conditions.all()), part)
        sizes = {game.values.get("group_size", 0) for game in games}
        self.matching = MatchChoices(study, part) if part.is_game else None
        visit = waves(list(study.parts.all()))[0]
        others = [each for each in visit if each != part] if part in visit else []
        partners = [each.name for each in others if each.is_counterbalanced and part.is_counterbalanced]
        initial = {name: getattr(part, name) for name in self.names} | (self.matching.initial if self.matching else {})
        super().__init__(request, study, partners=partners, group_size=min(sizes, default=0), **initial)
        self.fields |= _fields(*self.names)
        if others:
            self.fields["partners"] = forms.MultipleChoiceField(
                label="Counterbalance it with",
                required=False,
                choices=[(each.name, str(each)) for each in others],
                widget=forms.CheckboxSelectMultiple,
                help_text="These parts change places, and each condition's sessions take their orders in turn.",
            )
        if len(sizes) == 1 and all("group_size" in type(game.settings).model_fields for game in games):
            about = "With 0, the whole session plays together. It is set for every condition."
            self.fields["group_size"] = forms.IntegerField(label="Players in a group", min_value=0, help_text=about)
        if self.matching:
            self.fields |= self.matching.fields()
        if self.matching and not any(each.is_game for each in others):
            del self.fields["regroup"]

    @property
    def sides(self) -> list[forms.BoundField]:
        return [field for field in self if field.name.startswith("side_")]

    def save(self) -> None:
        given, part = self.cleaned_data, self.part
        values = {name: given[name] for name in self.names if name in given}
        if self.matching:
            values["match"] = self.matching.chosen(given)
        is_changed = any(getattr(part, name) != value for name, value in values.items())
        if is_changed and not part.id:
            [part] = editing.use_parts(self.study)
            values["title"] = values["title"] or game_title(part.game)
        # The sides must fit into a group after every step, so the old ones go before the size changes.
        if "group_size" in self.changed_data:
            Part.objects.filter(id=part.id).update(match={})
            editing.set_settings(self.study.conditions.all(), {"group_size": given["group_size"]}, part.name)
        if part.id:
            for name, value in values.items():
                setattr(part, name, value)
            editing.save_part(part)
        if "partners" in self.changed_data:
            rest = [each.name for each in self.stored if each.is_counterbalanced and each != part]
            names = [part.name, *given["partners"]] if given["partners"] else rest if len(rest) > 1 else []
            editing.counterbalance(self.study, names)


def add_view(request: SignedIn, pk: int) -> HttpResponse:
    study = scoped_or_404(request, Right.DESIGN, PLAYED_STUDIES, pk=pk)
    with row_locks(request, study):
        what = request.GET.get("kind", "game") if study.conditions.exists() else "game"
        if what not in ADDED:
            raise Http404
        form = AddForm(request, study, what)
        if form.is_valid():
            with saving(form):
                title, onward = form.save()
                form.record(request, f"part “{title}” added")
                messages.success(request, f"“{title}” is added.")
                return redirect(onward)
    return page(request, "admin/design/add_part.html", f"Add a {ADDED[what][0]}", study, form=form)


def edit_view(request: SignedIn, pk: int) -> HttpResponse:
    study = scoped_or_404(request, Right.DESIGN, PLAYED_STUDIES, pk=pk)
    with row_locks(request, study):
        summary = summaries_of(study).get(request.GET.get("part", ""))
        if summary is None or not (summary.part.id or summary.part.is_game):
            messages.error(request, "That part is no longer there. Someone else may have removed it.")
            return redirect(timeline_url(study))
        form = PartForm(request, study, summary)
        if form.is_valid():
            with saving(form):
                form.save()
                form.record(request, f"part “{summary.title}” changed")
                messages.success(request, f"“{form.cleaned_data.get('title') or summary.title}” is saved.")
                return redirect(timeline_url(study, summary.part))
    offered = insertable(study, Outline(study).before(summary.part.name)) if "text" in form.fields else {}
    context = {"form": form, "summary": summary, "insertable": offered}
    return page(request, "admin/design/part.html", summary.title, study, **context)


ROUTES = [
    route("<int:pk>/timeline/add/", add_view, "studies_part_add", "GET HEAD POST"),
    route("<int:pk>/timeline/part/", edit_view, "studies_part", "GET HEAD POST"),
]
