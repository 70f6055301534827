"""A study's questionnaires and their questions, which a participant's page asks for several times."""

from questionnaires.models import Question, Questionnaire
from studies.request_cache import once_per_design


def questionnaires_of(study_id: int, stage: str) -> list[Questionnaire]:
    return [each for each in _all_of(study_id) if each.stage == stage]


@once_per_design
def _all_of(study_id: int) -> list[Questionnaire]:
    return list(Questionnaire.objects.filter(study=study_id))


@once_per_design
def questions_of(questionnaire: Questionnaire) -> list[Question]:
    return list(questionnaire.questions.all())
