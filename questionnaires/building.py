"""Making questionnaires from templates and study files, and keeping answered ones as they are."""

import tomllib
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.dispatch import receiver
from django.utils.translation import gettext_noop

from language.errors import InputError
from language.validation_messages import unknown_name
from questionnaires import references
from questionnaires.models import Answer, Attempt, Display, Question, Questionnaire, Rating
from sessions import game_packages
from studies.design.file_tables import checked_table, keys_of
from studies.design.path_sections import save_at
from studies.design.study_file import SECTIONS, FileSection
from studies.languages import language_of
from studies.models import Part, Study, User
from studies.schema import SettingsError
from studies.signals import part_removing
from studies.translation import translated

MAX_QUESTIONS = 200
TEMPLATES: dict[str, dict[str, Any]] = {
    name: template
    for path in (*game_packages.folders("questions.toml").values(), Path(__file__).with_name("templates.toml"))
    for name, template in tomllib.loads(path.read_text(encoding="utf-8")).items()
}
PROBE, PART = Questionnaire.Stage.PROBE, Questionnaire.Stage.PART
KEYS = keys_of(Questionnaire, ["stage", "title", "introduction", "rates_rounds", "agents", "tries", "on_failure"])
KEYS |= {"part": str, "template": str, "questions": list}
PROBE_KEYS = keys_of(Questionnaire, ["title", "introduction", "seconds", "agents"]) | {
    "part": str,
    "rounds": list,
    "questions": list,
}
PROBE_DEFAULTS = {"stage": PROBE, "title": gettext_noop("A few private questions"), "agents": True}
QUESTION_KEYS = keys_of(Question, ["key", "kind", "text", "required", "options", "rows", "minimum", "maximum"])
QUESTION_KEYS |= keys_of(Question, ["explanation", "shuffle_options", "shuffle_rows"]) | {"show_if": dict}
LISTS = ("options", "rows", "correct")  # The database holds them as lines of text.
QUESTION_KEYS |= dict.fromkeys(LISTS, list)
# These keys are dumped only where they differ from their defaults, so that the hashes of older designs stay.
WHEN_SET = {"tries", "on_failure", "part", "explanation", "shuffle_options", "shuffle_rows"}
SHOWN_KEYS = ("title", "introduction", "text", "options", "rows")


def _translated(part: Any, language: str) -> Any:
    """A template, or a part of one, with what participants read of it in the language."""
    if isinstance(part, dict):
        return {k: _translated(v, language) if k in (*SHOWN_KEYS, "questions") else v for k, v in part.items()}
    if isinstance(part, list):
        return [_translated(each, language) for each in part]
    return translated(part, language) if isinstance(part, str) else part


def template_in(name: str, language: str) -> dict[str, Any]:
    return dict(_translated(TEMPLATES[name], language))


def template_label(name: str) -> str:
    """Several templates share a title, so a list shows each with its name in words."""
    return f"{name.replace('_', ' ').capitalize()}: {TEMPLATES[name]['title']}"


def asking_again(questionnaire: Questionnaire) -> dict[str, Any]:
    """A table for `build` with the same questions. They keep their keys, so that a change can be measured."""
    questions = [_dump_question(question) for question in questionnaire.questions.all()]
    return _values(questionnaire, ["introduction", "agents", "tries", "on_failure"]) | {"questions": questions}


@transaction.atomic
def build(study: Study, table: object, where: str = "questionnaire", *, is_probe: bool = False) -> Questionnaire:
    """A questionnaire from a table of a study file. Its keys override those of the template that it names."""
    return _build(study, table, where, is_probe)


def _build(study: Study, table: object, where: str, is_probe: bool) -> Questionnaire:
    values, questions = _heading(table, where, is_probe, language_of(study))
    if "part" in values:
        values["part"] = part = _part(study, values["part"], where, is_probe)
        values.setdefault("title", str(part))
    questionnaire = Questionnaire(study=study, **values)
    save_at(where, questionnaire)
    name_part(questionnaire)
    for at, question in _questions(questionnaire, questions, where):
        save_at(at, question)
    return questionnaire


def _part(study: Study, name: str, where: str, is_probe: bool) -> Part:
    kind = Part.Kind.GAME if is_probe else Part.Kind.QUESTIONNAIRE
    parts = {part.name: part for part in Part.objects.filter(study=study, kind=kind)}
    if name not in parts:
        raise SettingsError({f"{where}.part": unknown_name(kind.value, name, parts)})
    if not is_probe and parts[name].questionnaires.exists():
        raise SettingsError({f"{where}.part": f"The part {name!r} has its questions already."})
    return parts[name]


def name_part(questionnaire: Questionnaire) -> None:
    """Give a part the title of the questionnaire that it is."""
    if questionnaire.stage == PART:
        Part.objects.filter(questionnaires=questionnaire).update(title=questionnaire.title)


def unsaved_questions(sections: Mapping[str, Any], language: str) -> Iterator[Question]:
    """The questions of a study file. Only their types are checked, since the other checks need a stored study."""
    for section in ("questionnaires", "probes"):
        for where, table in _tables(section, sections.get(section, [])):
            values, questions = _heading(table, where, section == "probes", language)
            if "part" in values:
                values["part"] = Part(name=values["part"])
            yield from (question for _, question in _questions(Questionnaire(**values), questions, where))


def _heading(table: object, where: str, is_probe: bool, language: str) -> tuple[dict[str, Any], list[object]]:
    """A questionnaire's own fields, and the tables of its questions."""
    values = checked_table(where, table, PROBE_KEYS if is_probe else KEYS)
    if values.get("stage") == PROBE:
        raise SettingsError({f"{where}.stage": "Write a probe as a table of its own: [[probes]]."})
    if is_probe:
        values = _translated(PROBE_DEFAULTS, language) | values
        if not values.get("questions"):
            raise SettingsError({f"{where}.questions": "A probe needs a question: [[probes.questions]]."})
    if (template := values.pop("template", None)) is not None:
        if template not in TEMPLATES:
            raise SettingsError({f"{where}.template": f"The templates are {', '.join(TEMPLATES)}."})
        values = template_in(template, language) | values
    if "part" in values and not is_probe:
        values["stage"] = PART
    questions = values.pop("questions", [])
    if len(questions) > MAX_QUESTIONS:
        raise SettingsError({f"{where}.questions": f"A questionnaire may have {MAX_QUESTIONS} questions at most."})
    return values, questions


def _questions(questionnaire: Questionnaire, questions: list[object], where: str) -> Iterator[tuple[str, Question]]:
    for position, question in enumerate(questions, 1):
        at = f"{where}.questions[{position}]"
        if isinstance(question, dict) and not isinstance(question.get("correct", []), list):
            question = question | {"correct": [question["correct"]]}
        fields = checked_table(at, question, QUESTION_KEYS)
        for name in fields.keys() & LISTS:
            kinds = (str, int, float) if name == "correct" else (str, int)
            if not all(type(line) in kinds and not {"\0", "\n"} & set(str(line)) for line in fields[name]):
                raise SettingsError({f"{at}.{name}": "Each must be one line of text."})
            fields[name] = "\n".join(map(str, fields[name]))
        yield at, Question(questionnaire=questionnaire, position=position, **fields)


def with_answered(questionnaires: QuerySet[Questionnaire]) -> QuerySet[Any]:
    """Annotate `is_answered`: whether a real participant or an agent has answered. Rehearsals do not count."""
    is_real = Q(participant__is_rehearsal=False) | Q(participant=None, seat__session__is_rehearsal=False)
    answers, attempts, displays = (
        Q(Exists(model.objects.filter(is_real, question__questionnaire=OuterRef("pk"))))
        for model in (Answer, Attempt, Display)
    )
    ratings = Rating.objects.filter(
        participant__study=OuterRef("study"), participant__is_rehearsal=False, answered_at__isnull=False
    )
    return questionnaires.annotate(is_answered=answers | attempts | displays | Q(Exists(ratings), rates_rounds=True))


def is_answered(questionnaire: Questionnaire) -> bool:
    return with_answered(Questionnaire.objects.filter(id=questionnaire.id)).filter(is_answered=True).exists()


def prepare_change(questionnaire: Questionnaire) -> None:
    """Refuse if it is frozen. Otherwise drop the answers of rehearsals, which would no longer fit their questions."""
    if is_answered(questionnaire):
        raise InputError("This questionnaire has been answered, so it is frozen.")
    for model in (Answer, Attempt, Display):
        model.objects.filter(question__questionnaire=questionnaire).delete()
    questionnaire.interviews.filter(seat__session__is_rehearsal=True).delete()


@receiver(part_removing)
def _drop_rehearsed_answers(part: Part, **_: object) -> None:
    for questionnaire in with_answered(part.questionnaires.all()).filter(is_answered=False):
        prepare_change(questionnaire)


def _tables(section: str, tables: object) -> list[tuple[str, object]]:
    if not isinstance(tables, list):
        raise SettingsError({section: f"Write each as a table: [[{section}]]."})
    return [(_place(section, number, table), table) for number, table in enumerate(tables, 1)]


def _place(section: str, number: int, table: object) -> str:
    is_part = section == "questionnaires" and isinstance(table, dict) and "part" in table
    return f"parts.{table['part']}" if isinstance(table, dict) and is_part else f"{section}[{number}]"


def _load(section: str, actor: User | None, study: Study, tables: object) -> None:
    for where, table in _tables(section, tables):
        _build(study, table, where, section == "probes")
    references.check(study)


def replace(section: str, study: Study, tables: list[dict[str, Any]]) -> None:
    """Make a section's questionnaires like these dumped tables. One that has been answered must stay as it is."""
    stored = _dumped(section, study)
    if list(stored.values()) == tables:
        return
    new = list(tables)
    for questionnaire, table in stored.items():
        if not is_answered(questionnaire):
            prepare_change(questionnaire)
            questionnaire.delete()
        elif table in new:
            new.remove(table)
        else:
            raise InputError(f"The questionnaire “{questionnaire}” has been answered, so it must stay as it is.")
    for where, each in _tables(section, new):
        _build(study, each, where, section == "probes")


def _dumped(section: str, study: Study) -> dict[Questionnaire, dict[str, Any]]:
    return {
        each: _dump_heading(each) | {"questions": [_dump_question(question) for question in each.questions.all()]}
        for each in study.questionnaires.select_related("part").prefetch_related("questions")
        if (section == "probes") == (each.stage == PROBE) and (each.stage != PROBE or each.questions.all())
    }


def _dump(section: str, study: Study) -> list[dict[str, Any]] | None:
    return list(_dumped(section, study).values()) or None


def _dump_heading(questionnaire: Questionnaire) -> dict[str, Any]:
    keys = PROBE_KEYS if questionnaire.stage == PROBE else KEYS
    values = _values(questionnaire, [key for key in keys if key not in ("template", "questions")])
    return values | {"part": questionnaire.part.name} if questionnaire.part else values


def _values(row: Questionnaire | Question, keys: Iterable[str]) -> dict[str, Any]:
    default = type(row)()
    return {key: getattr(row, key) for key in keys if key not in WHEN_SET or getattr(row, key) != getattr(default, key)}


def _dump_question(question: Question) -> dict[str, Any]:
    values = _values(question, QUESTION_KEYS)
    values |= {"options": question.option_list, "rows": question.row_list, "correct": question.correct_list}
    values["show_if"] = question.show_if and dict(sorted(question.show_if.items()))  # in no database's own order
    return {key: value for key, value in values.items() if value not in (None, [])}


def _complete(stage: str, tables: list[dict[str, Any]] | None) -> list[dict[str, Any]]:
    heading, question = _dump_heading(Questionnaire(stage=stage)), _dump_question(Question())
    return [heading | each | {"questions": [question | one for one in each["questions"]]} for each in tables or []]


SECTIONS.update(
    (name, FileSection(partial(_load, name), partial(_dump, name), True, partial(_complete, stage)))
    for name, stage in (("questionnaires", Questionnaire.Stage.AFTER), ("probes", PROBE))
)
