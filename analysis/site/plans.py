"""A study's `[analysis]` section. It is stored by the conditions' ids, so a weight stays with its condition."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from django.db import transaction
from django.db.models.signals import pre_delete
from django.dispatch import receiver

from analysis.code_outcomes import code_titles
from analysis.models import Plan
from analysis.part_paths import CODES, with_part_renamed
from analysis.site import codes
from language.errors import InputError
from questionnaires import asked  # This also registers its sections, which a file must load before the plan.
from sessions.design_versions import records_of
from studies.access import Right, require
from studies.design import freeze
from studies.design.study_file import SECTIONS, FileSection
from studies.locks import lock
from studies.models import Condition, FrozenDesign, Part, Study, User
from studies.signals import part_removing, part_renamed

if TYPE_CHECKING:
    from analysis.design import DesignCondition, StudyDesign
    from analysis.questions import AskedQuestion

Section = dict[str, Any]


def _conditions(rows: Iterable[Condition]) -> list["DesignCondition"]:
    from analysis.site.design_files import design_condition

    rows = list(rows)
    found = [design_condition(row.name, [(own.part, own.game, own.settings) for own in row.games]) for row in rows]
    if rows and rows[0].study.origin == Study.Origin.IMPORTED:  # Only its sessions say which parts it has.
        parts = dict(rows[0].study.sessions.exclude(part="").order_by("id").values_list("part", "design__game"))
        return [each.model_copy(update={"parts": parts}) for each in found]
    return found


def questions_of(study: Study) -> list["AskedQuestion"]:
    from analysis.site.design_files import asked_questions, design_parts

    return asked_questions(asked.of_study(study), design_parts(list(study.parts.all())))


def _renamed(section: Section, names: Mapping[str, str]) -> Section:
    renamed = dict(section)
    if "control" in section:
        renamed["control"] = names[section["control"]]
    if "contrasts" in section:
        renamed["contrasts"] = {
            test: {names[key]: weight for key, weight in weights.items() if weight}
            for test, weights in section["contrasts"].items()
        }
    return renamed


def section_of(study: Study) -> Section | None:
    """The study's `[analysis]` section as a study file has it, with each weight under its condition's name."""
    stored = Plan.objects.filter(study=study).first()
    names = {str(pk): name for pk, name in study.conditions.values_list("id", "name")} if stored else {}
    return _renamed(json.loads(stored.section), names) if stored else None


def _store(actor: User | None, study: Study, section: object) -> None:
    from analysis.design import StudyDesign
    from analysis.reading.plan import read_plan

    rows = list(study.conditions.all())
    conditions = _conditions(rows)
    plan = read_plan(section, conditions, questions_of(study), codes.codes_of(study))
    named = {key: value for key, value in plan.model_dump(exclude_none=True).items() if value != {}}
    if plan.contrasts:
        design = StudyDesign(name=study.name, conditions=conditions, plan=plan)
        tests = design.planned_tests().items()
        named["contrasts"] = {test: dict(zip(design.names, weights, strict=True)) for test, weights in tests}
    by_id = _renamed(named, {row.name: str(row.id) for row in rows})
    Plan.objects.update_or_create(study=study, defaults={"section": json.dumps(by_id)})


@transaction.atomic
def set_plan(actor: User | None, study: Study, section: Section | None, reason: str = "") -> None:
    """None removes it. `design_changed` checks the actor's right, and its refusal undoes the change."""
    if section is None:
        Plan.objects.filter(study=study).delete()
    else:
        _store(actor, study, section)
    freeze.design_changed(actor, study, "analysis plan", reason)


@transaction.atomic
def set_codes(actor: User | None, study: Study, section: object, reason: str = "") -> None:
    """Replace the study's `[[codes]]`. Labels stay, and count while their code has the wording that they answered."""
    require(actor, Right.DESIGN, study)
    lock(study)
    codes.store_codes(actor, study, section)
    offered = code_titles(codes.codes_of(study))
    for outcome in (section_of(study) or {}).get("outcomes", ()):
        if outcome.startswith(CODES) and outcome not in offered:
            raise InputError(f"The analysis plan rests on the code “{outcome.split('.')[1]}”. Change the plan first.")
    freeze.design_changed(actor, study, "codes", reason)


def design_of(study: Study) -> "StudyDesign":
    version = freeze.latest_version(study)
    design = design_from(study, list(study.conditions.all()), Plan.objects.filter(study=study).first())
    stored = {"questions": questions_of(study), "codes": codes.codes_of(study)}
    return design.model_copy(update={"frozen_hash": version.sha256 if version else None, **stored})


def design_with_sessions(study: Study, names: Collection[str]) -> "StudyDesign":
    """The study's design, with what each of the named sessions played."""
    from analysis.site.design_files import with_sessions, with_wording

    first = FrozenDesign.objects.filter(study=study).values_list("sha256", flat=True).first()
    records = (record for record in records_of(study.sessions.all()) if record["session"] in names)
    return with_wording(with_sessions(design_of(study).model_copy(update={"first_hash": first}), records))


def design_from(study: Study, conditions: Sequence[Condition], plan: Plan | None) -> "StudyDesign":
    """The design that these rows make up. It makes no query, so the checklist can ask it of many studies."""
    from analysis.design import AnalysisPlan, StudyDesign
    from analysis.site.design_files import design_parts

    section = _renamed(json.loads(plan.section), {str(each.id): each.name for each in conditions}) if plan else None
    design = StudyDesign(
        name=study.name,
        conditions=_conditions(conditions),
        plan=AnalysisPlan.model_validate(section) if section else None,
        parts=design_parts(list(study.parts.all())),
    )
    # An imported study's settings were read off its turns, so their differences were never designed.
    return design.model_copy(update={"factors": {}}) if study.origin == Study.Origin.IMPORTED else design


def reminder(condition: Condition) -> str | None:
    """What someone who has saved this condition should know about its sessions and the listed contrasts."""
    return " ".join(filter(None, [_about_sessions(condition), _about_contrasts(condition)])) or None


def _about_sessions(condition: Condition) -> str:
    from analysis.design import StudyDesign
    from analysis.site.design_files import with_sessions

    design = StudyDesign(name=condition.study.name, conditions=_conditions([condition]))
    sessions = with_sessions(design, records_of(condition.sessions.all())).played.values()
    earlier = [each for each in sessions if not (each.is_present_design or each.is_rehearsal)]
    if not earlier:
        return ""
    sessions_were, them = ("session was", "it") if len(earlier) == 1 else ("sessions were", "them")
    is_live = any(each.is_live for each in earlier)
    fate = f"show {them} as a separate condition" if is_live else f"leave {them} out"
    return (
        f"In {condition.name}, {len(earlier):,} {sessions_were} played with earlier settings. After you run a session "
        f"with the new settings, the results will {fate}. To analyse old and new together, tick “Pool designs” in the "
        "options of the analysis."
    )


def _about_contrasts(condition: Condition) -> str:
    contrasts = (section_of(condition.study) or {}).get("contrasts", {})
    if own := [test for test, weights in contrasts.items() if condition.name in weights]:
        return f"{condition.name} keeps its weights in {', '.join(own)}. Check that they still mean what you intend."
    return f"{condition.name} has no weight in any contrast of the analysis plan." if contrasts else ""


@receiver(pre_delete, sender=Condition)
def _keep_planned_conditions(instance: Condition, origin: object, **_: object) -> None:
    is_alone = isinstance(origin, Condition) or getattr(origin, "model", None) is Condition
    if is_alone and (section := section_of(instance.study)):
        from analysis.reading.plan import read_plan

        try:
            read_plan(section, _conditions(instance.study.conditions.exclude(id=instance.id)))
        except InputError:
            raise InputError(f"The analysis plan rests on {instance.name!r}. Change the plan first.") from None


@receiver(part_renamed)
def _follow_part(study: Study, old_name: str, name: str, **_: object) -> None:
    if stored := Plan.objects.filter(study=study).first():
        stored.section = json.dumps(with_part_renamed(json.loads(stored.section), old_name, name))
        stored.save(update_fields=["section"])


@receiver(part_removing)
def _keep_planned_parts(part: Part, **_: object) -> None:
    section = section_of(part.study) or {}
    if with_part_renamed(section, part.name, f"{part.name}_") != section:
        raise InputError(f"The analysis plan rests on “{part}”. Change the plan first.")


SECTIONS["codes"] = FileSection(codes.store_codes, codes.section_of)
SECTIONS["analysis"] = FileSection(_store, section_of, needs_conditions=True)
