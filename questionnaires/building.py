"""Making questionnaires from templates and study files, and keeping answered ones as they are."""

import tomllib
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils.translation import gettext_noop

from language.errors import InputError
from questionnaires.models import Answer, Question, Questionnaire, Rating
from sessions import game_packages
from studies.design.file_tables import checked_table, keys_of
from studies.design.path_sections import save_at
from studies.design.study_file import SECTIONS, FileSection
from studies.languages import language_of
from studies.models import Study, User
from studies.schema import SettingsError
from studies.translation import translated

MAX_QUESTIONS = 200
TEMPLATES: dict[str, dict[str, Any]] = {
    name: template
    for path in (*game_packages.folders("questions.toml").values(), Path(__file__).with_name("templates.toml"))
    for name, template in tomllib.loads(path.read_text(encoding="utf-8")).items()
}
PROBE = Questionnaire.Stage.PROBE
KEYS = keys_of(Questionnaire, ["stage", "title", "introduction", "rates_rounds", "agents"])
KEYS |= {"template": str, "questions": list}
PROBE_KEYS = keys_of(Questionnaire, ["title", "introduction", "seconds", "agents"]) | {
    "rounds": list,
    "questions": list,
}
PROBE_DEFAULTS = {"stage": PROBE, "title": gettext_noop("A few private questions"), "agents": True}
QUESTION_KEYS = keys_of(Question, ["key", "kind", "text", "required", "options", "rows", "minimum", "maximum"])
QUESTION_KEYS |= {"options": list, "rows": list}  # The database holds them as lines of text.
SHOWN_KEYS = ("title", "introduction", "text", "options", "rows")


def _translated(part: Any, language: str) -> Any:
    """A template, or a part of one, with what participants read of it in the language."""
    if isinstance(part, dict):
        return {k: _translated(v, language) if k in (*SHOWN_KEYS, "questions") else v for k, v in part.items()}
    if isinstance(part, list):
        return [_translated(each, language) for each in part]
    return translated(part, language) if isinstance(part, str) else part


@transaction.atomic
def build(study: Study, table: object, where: str = "questionnaire", *, is_probe: bool = False) -> Questionnaire:
    """A questionnaire from a table of a study file. Its keys override those of the template that it names."""
    return _build(study, table, where, is_probe)


def _build(study: Study, table: object, where: str, is_probe: bool) -> Questionnaire:
    values, questions = _heading(table, where, is_probe, language_of(study))
    questionnaire = Questionnaire(study=study, **values)
    save_at(where, questionnaire)
    for at, question in _questions(questionnaire, questions, where):
        save_at(at, question)
    return questionnaire


def unsaved_questions(sections: Mapping[str, Any], language: str) -> Iterator[Question]:
    """The questions of a study file. Only their types are checked, since the other checks need a stored study."""
    for section in ("questionnaires", "probes"):
        for where, table in _tables(section, sections.get(section, [])):
            values, questions = _heading(table, where, section == "probes", language)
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
        values = _translated(TEMPLATES[template], language) | values
    questions = values.pop("questions", [])
    if len(questions) > MAX_QUESTIONS:
        raise SettingsError({f"{where}.questions": f"A questionnaire may have {MAX_QUESTIONS} questions at most."})
    return values, questions


def _questions(questionnaire: Questionnaire, questions: list[object], where: str) -> Iterator[tuple[str, Question]]:
    for position, question in enumerate(questions, 1):
        at = f"{where}.questions[{position}]"
        fields = checked_table(at, question, QUESTION_KEYS)
        for name in fields.keys() & {"options", "rows"}:
            if not all(type(line) in (str, int) and not {"\0", "\n"} & set(str(line)) for line in fields[name]):
                raise SettingsError({f"{at}.{name}": "Each must be one line of text."})
            fields[name] = "\n".join(map(str, fields[name]))
        yield at, Question(questionnaire=questionnaire, position=position, **fields)


def with_answered(questionnaires: QuerySet[Questionnaire]) -> QuerySet[Any]:
    """Annotate `is_answered`: whether a real participant or an agent has answered. Rehearsals do not count."""
    is_real = Q(participant__is_rehearsal=False) | Q(participant=None, seat__session__is_rehearsal=False)
    answers = Answer.objects.filter(is_real, question__questionnaire=OuterRef("pk"))
    ratings = Rating.objects.filter(
        participant__study=OuterRef("study"), participant__is_rehearsal=False, answered_at__isnull=False
    )
    return questionnaires.annotate(is_answered=Q(Exists(answers)) | Q(Exists(ratings), rates_rounds=True))


def is_answered(questionnaire: Questionnaire) -> bool:
    return with_answered(Questionnaire.objects.filter(id=questionnaire.id)).filter(is_answered=True).exists()


def prepare_change(questionnaire: Questionnaire) -> None:
    """Refuse if it is frozen. Otherwise drop the answers of rehearsals, which would no longer fit their questions."""
    if is_answered(questionnaire):
        raise InputError("This questionnaire has been answered, so it is frozen.")
    Answer.objects.filter(question__questionnaire=questionnaire).delete()
    questionnaire.interviews.filter(seat__session__is_rehearsal=True).delete()


def _tables(section: str, tables: object) -> list[tuple[str, object]]:
    if not isinstance(tables, list):
        raise SettingsError({section: f"Write each as a table: [[{section}]]."})
    return [(f"{section}[{number}]", table) for number, table in enumerate(tables, 1)]


def _load(section: str, actor: User | None, study: Study, tables: object) -> None:
    for where, table in _tables(section, tables):
        _build(study, table, where, section == "probes")


def _dump(section: str, study: Study) -> list[dict[str, Any]] | None:
    return [
        _dump_heading(each) | {"questions": [_dump_question(question) for question in each.questions.all()]}
        for each in study.questionnaires.prefetch_related("questions")
        if (section == "probes") == (each.stage == PROBE) and (each.stage != PROBE or each.questions.all())
    ] or None


def _dump_heading(questionnaire: Questionnaire) -> dict[str, Any]:
    keys = PROBE_KEYS if questionnaire.stage == PROBE else KEYS
    return {key: getattr(questionnaire, key) for key in keys if key not in ("template", "questions")}


def _dump_question(question: Question) -> dict[str, Any]:
    values = {key: getattr(question, key) for key in QUESTION_KEYS}
    values |= {"options": question.option_list, "rows": question.row_list}
    return {key: value for key, value in values.items() if value not in (None, [])}


def _complete(stage: str, tables: list[dict[str, Any]] | None) -> list[dict[str, Any]]:
    heading, question = _dump_heading(Questionnaire(stage=stage)), _dump_question(Question())
    return [heading | each | {"questions": [question | one for one in each["questions"]]} for each in tables or []]


SECTIONS.update(
    (name, FileSection(partial(_load, name), partial(_dump, name), True, partial(_complete, stage)))
    for name, stage in (("questionnaires", Questionnaire.Stage.AFTER), ("probes", PROBE))
)
