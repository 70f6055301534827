"""Bringing a study into line with a study file, under the same rules as the pages that change its design."""

from dataclasses import dataclass

from django.db import transaction

from analysis.models import Plan
from analysis.site import plans
from governance import deleting
from language.errors import InputError
from questionnaires import building
from studies.access import Right, require
from studies.design import freeze, save_valid
from studies.design.parts import replace_parts
from studies.design.study_file import SECTIONS, StudyFile, dump_study, in_full, loaded_on_trial, warnings_of
from studies.locks import lock
from studies.models import Condition, Study, User

# A file without one of these sections empties it. Figures and published consent forms stay.
WHEN_ABSENT: dict[str, object] = {"recruitment": {}, "codes": []}
QUESTIONNAIRES = ("questionnaires", "probes")


@dataclass(frozen=True)
class Update:
    changed: list[str]  # the top-level keys of the study's file that now differ
    amendment: int | None
    warnings: list[str]


def update_study(actor: User | None, study: Study, file: StudyFile, reason: str = "") -> Update:
    """Change all that differs from the file, or nothing. The study keeps its short name.

    Conditions and parts are recognised by their names, so one with a new name replaces the old one.
    """
    require(actor, Right.DESIGN, study)
    if study.origin not in (Study.Origin.DESIGNED, Study.Origin.DEMO):
        raise InputError("Only a study that was designed on this site can be updated from a study file.")
    with loaded_on_trial(file) as trial:
        parts, conditions = list(trial.parts.all()), list(trial.conditions.all())
        wanted = {key: SECTIONS[key].dump(trial) for key in (*QUESTIONNAIRES, "analysis")}
        fields = {key: getattr(trial, key) for key in ("name", "seed", "sessions_per_condition")}
    sections = WHEN_ABSENT | file.sections
    if wanted["analysis"]:  # Its weights stand under the conditions' names, so their order does not matter.
        sections["analysis"] = wanted["analysis"]
    with transaction.atomic():
        study = lock(study)
        before, amendments = in_full(dump_study(study)), study.amendments.count()
        vars(study).update(fields)
        save_valid(study)
        # The plan protects the conditions and parts that it names, so it leaves first and is loaded again last.
        Plan.objects.filter(study=study).delete()
        _load(actor, study, sections, needs_conditions=False)
        replace_parts(study, parts)
        edited = _replace_conditions(study, conditions)
        study.wording.all().delete()
        for key in QUESTIONNAIRES:
            building.replace(key, study, wanted[key] or [])
        _load(actor, study, sections, needs_conditions=True)
        freeze.design_changed(actor, study, "updated from a study file", reason)
        after, number = in_full(dump_study(study)), study.amendments.count()
    deleting.finish()
    warnings = [*warnings_of(file), *filter(None, map(plans.reminder, edited))]
    if [each.name for each in conditions] != list(study.conditions.values_list("name", flat=True)):
        warnings.append("The conditions keep their order, and new ones come last, whatever the order in the file.")
    changed = sorted(key for key in before | after if before.get(key) != after.get(key))
    return Update(changed, number if number > amendments else None, warnings)


def _load(actor: User | None, study: Study, sections: dict[str, object], *, needs_conditions: bool) -> None:
    for key, section in SECTIONS.items():
        if key in sections and key not in QUESTIONNAIRES and section.needs_conditions == needs_conditions:
            section.load(actor, study, sections[key])


def _replace_conditions(study: Study, wanted: list[Condition]) -> list[Condition]:
    """Give the study these conditions, and return the ones that it had with other settings."""
    stored, edited = {each.name: each for each in study.conditions.all()}, []
    for each in wanted:
        row = stored.pop(each.name, None) or Condition(study=study, name=each.name)
        if row.id and row.stored_games != each.stored_games:
            if row.game != each.game and not study.parts.exists():
                _require_unplayed(row, "given another game")
            edited.append(row)
        row.game, row.values, row.other_games = each.game, each.values, each.other_games
        row.save()
    for row in stored.values():
        _require_unplayed(row, "removed or renamed")
        deleting.remove_rehearsals(row)
        row.delete()
    return edited


def _require_unplayed(condition: Condition, change: str) -> None:
    if session := deleting.real_sessions(condition).first():
        raise InputError(
            f"The condition {condition.name!r} cannot be {change}, as it has the session {session.name}. "
            "Keep it in the file, or update a copy of the study."
        )
