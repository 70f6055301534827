"""A study as a timeline of parts, which are reordered, counterbalanced and removed there."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import factorial

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from language.errors import InputError
from portal.admin.hub import admin_url, is_played, study_page, url_of
from portal.admin.own_pages import SignedIn, page, route
from portal.admin.saving import row_locks, saving
from portal.admin.scoping import scoped_or_404
from portal.design.consent import DesignForm
from portal.design.part_summaries import Summary, summaries_of
from portal.design.recruitment import recruitment_url
from studies.access import Right, may
from studies.design import freeze
from studies.design import parts as editing
from studies.models import Part, Study
from studies.participants.recruitment import recruitment_of
from studies.parts import waves

PLAYED_STUDIES = Study.objects.exclude(origin=Study.Origin.IMPORTED)
WAVE_FIELDS = ("after_days", "open_days", "pay")


class PartsForm(DesignForm):
    """A form that refers to places in the list of parts, and so must know if somebody else has changed that list."""

    def __init__(self, request: HttpRequest, study: Study, **initial: object) -> None:
        self.study, self.stored = study, list(study.parts.all())
        super().__init__(request, study, **initial)
        self.label_suffix = ""

    def watched(self) -> dict[str, object]:
        return {"listed_parts": [part.name for part in self.stored]}

    def require_same_parts(self) -> None:
        if self.has_moved("listed_parts", self.watched()["listed_parts"]):
            raise InputError("Someone else changed the parts while you had the page open. Check them, and try again.")

    def record(self, request: SignedIn, change: str) -> None:
        freeze.design_changed(request.user, self.study, change, self.cleaned_data.get("reason", ""))


class TimelineForm(PartsForm):
    """Each button sends one change: `earlier`, `later` or `remove` with a part's name, or else the ticked parts."""

    counterbalanced = forms.MultipleChoiceField(
        label="Parts that change places", required=False, widget=forms.CheckboxSelectMultiple
    )

    def __init__(self, request: HttpRequest, study: Study) -> None:
        ticked = list(study.parts.filter(is_counterbalanced=True).values_list("name", flat=True))
        super().__init__(request, study, counterbalanced=ticked)
        self.fields["counterbalanced"].choices = [(each.name, str(each)) for each in waves(self.stored)[0]]  # type: ignore[attr-defined]

    def apply(self) -> str:
        """Make the change, and return it in words."""
        self.require_same_parts()
        action = next((each for each in ("earlier", "later", "remove") if each in self.data), None)
        if action is None:
            editing.counterbalance(self.study, self.cleaned_data["counterbalanced"])
            return "counterbalancing changed"
        part = next((each for each in self.stored if each.name == self.data[action]), None)
        if part is None:
            raise InputError("The study has no such part.")
        if action == "remove":
            editing.remove_part(part)
            return f"part “{part}” removed"
        self._move(part, -1 if action == "earlier" else 1)
        return f"part “{part}” moved {action}"

    def _move(self, part: Part, by: int) -> None:
        """Swap a part with its neighbour in the same wave. The wave's days and pay stay with its first place."""
        wave = next(wave for wave in waves(self.stored) if part in wave)
        if not 0 <= (place := wave.index(part) + by) < len(wave):
            raise InputError(f"“{part}” cannot move further within its visit.")
        first, second = (part, wave[place])[::by]
        if first.after_days:
            Part.objects.filter(id=second.id).update(**{name: getattr(first, name) for name in WAVE_FIELDS})
            Part.objects.filter(id=first.id).update(**{name: getattr(second, name) for name in WAVE_FIELDS})
        editing.move_part(Part.objects.get(id=part.id), self.stored.index(part) + by)


@dataclass(frozen=True)
class Row:
    summary: Summary
    may_go_earlier: bool
    may_go_later: bool
    is_after_lobby: bool


def _rows(wave: Sequence[Part], summaries: dict[str, Summary]) -> list[Row]:
    stored = [part for part in wave if part.id]
    gathered = next((part for part in wave if part.is_game or part.is_counterbalanced), None)
    return [Row(summaries[part.name], part in stored[1:], part in stored[:-1], part is gathered) for part in wave]


def timeline(request: SignedIn, pk: int) -> HttpResponse:
    is_post = request.method == "POST"
    study = scoped_or_404(request, Right.DESIGN if is_post else Right.VIEW, PLAYED_STUDIES, pk=pk)
    with row_locks(request, study):
        form = TimelineForm(request, study)
        if form.is_valid():
            with saving(form):
                form.record(request, change := form.apply())
                messages.success(request, f"{change[0].upper()}{change[1:]}.")
                pressed = next((f"#{way}-{form.data[way]}" for way in ("earlier", "later") if way in form.data), "")
                return redirect(request.path + pressed)
    summaries = summaries_of(study)
    visit, *later = (_rows(wave, summaries) for wave in waves([each.part for each in summaries.values()]))
    turns = sum(part.is_counterbalanced for part in form.stored)
    context = {"form": form, "visit": visit, "later": later, "orders": factorial(turns)}
    context |= {"conditions": study.conditions.count(), "may_design": may(request.user, Right.DESIGN, study)}
    context |= {"recruitment_url": recruitment_url(study), "first_condition": study.conditions.first()}
    context |= {"recruitment": recruitment_of(study)}
    warnings = editing.warnings_about(study) if summaries else []
    return page(request, "admin/design/timeline.html", "Timeline", study, warnings=warnings, **context)


def timeline_url(study: Study, part: Part | None = None) -> str:
    return admin_url("studies_timeline", study.id) + (f"#part-{part.name}" if part else "")


ROUTES = [route("<int:pk>/timeline/", timeline, "studies_timeline", "GET HEAD POST")]

study_page.link("Design", "Timeline", Right.VIEW, url_of("studies_timeline", when=is_played), "The parts, in order.")
