"""The questions whose answers can be outcomes, in the terms of the analysis."""

import re
from collections.abc import Iterable, Mapping, Sequence

from language.tables import tidy
from questionnaires import building, quiz
from questionnaires.models import Question, Questionnaire
from questionnaires.placeholders import fill, values_in_study
from studies.design.study_file import StudyFile
from studies.models import Part, Study
from studies.parts import in_sequence, parts_of

Stage = Questionnaire.Stage


def of_study(study: Study) -> list[dict[str, object]]:
    """Each text has those settings filled in that all conditions and sessions share."""
    questions = list(Question.objects.filter(questionnaire__study=study).select_related("questionnaire__part"))
    return _described(questions, parts_of(study), values_in_study(study, questions)) if questions else []


def of_file(file: StudyFile, language: str) -> list[dict[str, object]]:
    """The same from a study file, with no database and with no setting filled in."""
    parts = in_sequence(Study(), file.listed, [(Stage.BEFORE.value, ""), (Stage.AFTER.value, "")])
    return _described(building.unsaved_questions(file.sections, language), parts, {})


def _described(
    questions: Iterable[Question], parts: Sequence[Part], values: Mapping[str, str]
) -> list[dict[str, object]]:
    """List the questions in the order in which they are asked. A game's probes stand at the game's place."""
    questions = list(questions)
    described: list[dict[str, object]] = []
    for part in parts:
        own = [each for each in questions if _is_asked_in(each.questionnaire, part)]
        described += [
            {"key": each.key, "text": fill(each.text, values), "occasion": occasion, "is_numeric": _is_numeric(each)}
            | {"rows": each.row_list, "options": _options(each)}
            for each in own
            if each.kind != Question.Kind.TEXT
            for occasion in _occasions(each.questionnaire, part)
        ]
        if any(each.correct for each in own):
            for key, text in quiz.RESULTS.items():
                described.append({"key": key, "text": f"{own[0].questionnaire}: {text}", "occasion": part.name})
    return described


def _is_asked_in(questionnaire: Questionnaire, part: Part) -> bool:
    if questionnaire.stage == Stage.PROBE:
        return part.is_game and (questionnaire.part is None or questionnaire.part.name == part.name)
    return questionnaire.name == part.name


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


def _occasions(questionnaire: Questionnaire, part: Part) -> list[str]:
    if questionnaire.stage != Stage.PROBE:
        return [part.name]
    return [f"{part.name}_round_{number}".removeprefix("_") for number in questionnaire.rounds]


def _is_numeric(question: Question) -> bool:
    """The codes of a choice mean something only if its options state them. Otherwise they are mere positions."""
    if question.kind != Question.Kind.CHOICE or question.codes != list(range(1, len(question.codes) + 1)):
        return True
    return sum(bool(re.match(rf"{at}\b", option)) for at, option in enumerate(question.option_list, 1)) > 1
