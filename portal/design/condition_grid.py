"""The page on which conditions are made from factors and edited as a table. `condition_grid.js` draws it."""

import json
from collections.abc import Sequence

from django import forms
from django.contrib import messages
from django.db import transaction
from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import redirect
from pydantic import ValidationError

from analysis.site import plans
from governance import deleting
from language.errors import InputError
from portal.admin.hub import admin_url, is_played
from portal.admin.merging import digest
from portal.admin.own_pages import Context, SignedIn, page
from portal.admin.saving import row_locks
from portal.admin.scoping import REASON, reason_field, scoped_or_404
from portal.design.condition_changes import Setting, settings_of, warnings_in
from portal.design.condition_editors import editors_in
from portal.design.condition_factors import MOST_CONDITIONS, RefusedCells, Table, factors_among, save_table
from portal.design.condition_layout import main_settings, offered_settings
from portal.guide.counts import some
from studies.access import Right
from studies.design import freeze
from studies.models import Condition, Study

MOVED = (
    "Someone else changed the conditions while you had the page open. Save again to add your changes to theirs, "
    "or open the page afresh to see theirs."
)
SHOWN_FAULTS = 8


class GridForm(forms.Form):
    table = forms.CharField()
    opened = forms.CharField(required=False)

    def clean_table(self) -> Table:
        try:
            return Table.model_validate_json(self.cleaned_data["table"])
        except ValidationError:
            raise forms.ValidationError("The table could not be read. Reload the page.") from None


def _catalog(conditions: Sequence[Condition], settings: Sequence[Setting]) -> dict[str, Context]:
    """Return the settings that can be picked, the main ones first, each with its editor and the heading it is under."""
    study, by_key, found = conditions[0].study, {each.key: each for each in settings}, {}
    titles = {part.name: str(part) for part in study.parts.all()}
    games = [game for each in {each.game: each for each in reversed(conditions)}.values() for game in each.games]
    for game in games:
        editors, main = editors_in(study, game.game, game.settings), main_settings(type(game.settings))
        offered = offered_settings(game)
        for name in editors:
            setting = by_key.get(f"{game.part}.{name}") or by_key[name]
            if setting.key not in found and (name in offered or setting.differs):
                heading = titles.get(setting.part, "All games") if game.other_games else "Settings"
                found[setting.key] = {
                    "label": setting.label,
                    "editor": editors[name],
                    "heading": heading if name in main else f"{heading}: more",
                    "is_main": name in main,
                    "value": next(iter(setting.values.values())),
                    "lacking": [each.id for each in conditions if each not in setting.values],
                }
    return dict(sorted(found.items(), key=lambda item: not item[1].pop("is_main")))


def _as_opened(study: Study, conditions: Sequence[Condition]) -> Context:
    settings = settings_of(conditions)
    catalog = _catalog(conditions, settings)
    differing = sorted((each for each in settings if each.differs), key=lambda each: list(catalog).index(each.key))
    played = deleting.real_sessions(study).filter(first=None).order_by().values_list("condition").annotate(Count("id"))
    sessions = dict(played)
    return {
        "catalog": catalog,
        "most": max(MOST_CONDITIONS, len(conditions)),
        "factors": [each.key for each in factors_among(differing, len(conditions))],
        "columns": [each.key for each in differing],
        "rows": [
            {
                "source": condition.id,
                "name": condition.name,
                "sessions": sessions.get(condition.id, 0),
                "url": admin_url("studies_condition_change", condition.id),
                "cells": {each.key: each.values[condition] for each in differing if condition in each.values},
            }
            for condition in conditions
        ],
    }


def _content(condition: Condition) -> str:
    return json.dumps([condition.game, condition.values, condition.other_games], sort_keys=True)


@transaction.atomic
def _save(request: SignedIn, study: Study, form: GridForm) -> None:
    written, removed = save_table(study, form.cleaned_data["table"])
    if not (written or removed):
        return
    changes = [
        (verb, ", ".join(f"“{each}”" for each in rows)) for verb, rows in (("saved", written), ("deleted", removed))
    ]
    change = "; ".join(f"conditions {verb}: {names}" for verb, names in changes if names)
    freeze.design_changed(request.user, study, change, form.cleaned_data.get(REASON, ""))
    conditions = list(study.conditions.all())
    messages.success(request, f"The study now has {some(len(conditions), 'condition')}.")
    notes = [note for each in written for game in each.games for note in warnings_in(game.settings)]
    notes += filter(None, map(plans.reminder, written))
    first: dict[str, Condition] = {}
    for each in conditions:
        if (twin := first.setdefault(_content(each), each)) != each:
            notes.append(f"“{each}” has the same settings as “{twin}”.")
    for note in list(dict.fromkeys(notes))[:SHOWN_FAULTS]:
        messages.warning(request, note)


def way_back(study: Study) -> str:
    return admin_url("studies_timeline" if study.parts.exists() else "studies_study_change", study.id)


def grid_view(request: SignedIn, pk: int) -> HttpResponse:
    study = scoped_or_404(request, Right.DESIGN, Study, pk=pk)
    if not is_played(study):
        return redirect(admin_url("studies_study_change", study.id))
    form, faults, problems = GridForm(request.POST or None, label_suffix=""), [], []
    if freeze.is_frozen(study):
        form.fields[REASON] = reason_field(required=False)
    with row_locks(request, study):
        if not (conditions := list(study.conditions.prefetch_related("study__parts"))):
            return redirect(admin_url("studies_condition_add", study=study.id))
        opened = digest([(each.id, each.name, _content(each)) for each in conditions])
        try:
            if form.is_valid():
                if form.cleaned_data["opened"] != opened:
                    raise InputError(MOVED)
                _save(request, study, form)
        except RefusedCells as error:
            faults, problems = list(error.faults), [each.in_full for each in error.faults[:SHOWN_FAULTS]]
        except InputError as error:
            problems = [str(error)]
    if form.is_valid() and not problems:
        deleting.finish()
        return redirect(way_back(study))
    context = {
        "form": form,
        "in_timeline": study.parts.exists(),
        "opened": opened,
        "sent": request.POST["table"] if form.is_bound and "table" not in form.errors else "",
        "problems": [*problems, *form.errors.get("table", ())],
        "grid": _as_opened(study, conditions) | {"faults": faults},
    }
    return page(request, "admin/studies/condition/grid.html", "Conditions", study, **context)
