"""A question's key, made from its wording."""

import re
from collections.abc import Collection
from itertools import count

from django.utils.text import slugify

from questionnaires.models import Question, Questionnaire
from questionnaires.models.design import QUIZ_KEYS
from questionnaires.results import SCALES
from studies.placeholders import PLACEHOLDER

FILLERS = {"a", "an", "are", "did", "do", "does", "how", "in", "is", "of", "the", "this", "to", "what", "which", "you"}
MAX_WORDS, MAX_LENGTH = 4, 34


def key_for(question: Question, taken: Collection[str]) -> str:
    """A question that is asked again in another questionnaire gets the same key, so that its change can be measured."""
    own = question.questionnaire
    others = list(Question.objects.filter(questionnaire__study=own.study_id).exclude(questionnaire=own.pk))
    for other in others:
        is_same = (other.text, other.kind, other.option_list) == (question.text, question.kind, question.option_list)
        are_probes = own.stage == other.questionnaire.stage == Questionnaire.Stage.PROBE if is_same else False
        if is_same and not are_probes and other.key not in taken:
            return other.key
    return key_from(question.text, {*taken, *SCALES, *QUIZ_KEYS, *(other.key for other in others)})


def key_from(text: str, used: Collection[str]) -> str:
    words = [word for word in re.split("[-_]", slugify(PLACEHOLDER.sub(" ", text))) if word not in FILLERS]
    stem = "_".join(words[:MAX_WORDS]).lstrip("0123456789_")[:MAX_LENGTH].rstrip("_") or "question"
    return next(key for number in count(1) if (key := stem if number == 1 else f"{stem}_{number}") not in used)
