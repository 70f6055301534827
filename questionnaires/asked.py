"""The questions whose answers can be outcomes, in the terms of the analysis."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from language.tables import tidy
from questionnaires import building
from questionnaires.models import Question, Questionnaire
from studies.models import Study


def of_study(study: Study) -> list[dict[str, object]]:
    return _described(Question.objects.filter(questionnaire__study=study).select_related("questionnaire"))


def of_file(sections: Mapping[str, Any], language: str) -> list[dict[str, object]]:
    """The same from a study file's sections, with no database."""
    return _described(building.unsaved_questions(sections, language))


def _described(questions: Iterable[Question]) -> list[dict[str, object]]:
    stages = [Questionnaire.Stage.BEFORE, Questionnaire.Stage.PROBE, Questionnaire.Stage.AFTER]
    ordered = sorted(questions, key=lambda each: [*stages, each.questionnaire.stage].index(each.questionnaire.stage))
    return [
        {
            "key": each.key,
            "text": each.text,
            "occasion": occasion,
            "is_numeric": _is_numeric(each),
            "rows": each.row_list,
        }
        | {"options": _options(each)}
        for each in ordered
        if each.kind != Question.Kind.TEXT
        for occasion in _occasions(each.questionnaire)
    ]


def _options(question: Question) -> dict[str, float | None]:
    """The code of each label. A label that several options share, such as a dash, gets its position added."""
    labels = list(map(tidy, question.option_list)) if question.kind in question.WITH_OPTIONS else []
    distinct = [label if labels.count(label) == 1 else f"{label} ({at})" for at, label in enumerate(labels, 1)]
    return dict(zip(distinct, question.codes, strict=False))


def written_options(question: Question) -> list[str]:
    """How the Answers file gives each option: by its code where that is a meaningful number, or else by its label."""
    options, is_numeric = _options(question), _is_numeric(question)
    return [
        str(code) if is_numeric and code is not None and str(code) not in options else label
        for label, code in options.items()
    ]


def _occasions(questionnaire: Questionnaire) -> Iterator[str]:
    if questionnaire.stage == Questionnaire.Stage.PROBE:
        yield from (f"round_{number}" for number in questionnaire.rounds)
    else:
        yield questionnaire.stage


def _is_numeric(question: Question) -> bool:
    """The codes of a choice mean something only if its options state them. Otherwise they are mere positions."""
    if question.kind != Question.Kind.CHOICE or question.codes != list(range(1, len(question.codes) + 1)):
        return True
    return sum(bool(re.match(rf"{at}\b", option)) for at, option in enumerate(question.option_list, 1)) > 1
