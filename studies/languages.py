"""The languages of a whole study, which follow from those of its conditions."""

from language.codes import ENGLISH, default_embedder
from studies.models import Study
from studies.parts import conditions_of
from studies.request_cache import once_per_design


@once_per_design
def languages_of(study: Study) -> list[str]:
    """The languages that its people can meet. The first is the study's own, from its first condition with people."""
    conditions = conditions_of(study)
    if len({each.values.get("language", ENGLISH) for each in conditions}) > 1:
        conditions = [each for each in conditions if each.settings.humans] or conditions[:1]
    return list(dict.fromkeys(each.values.get("language", ENGLISH) for each in conditions)) or [ENGLISH]


def language_of(study: Study) -> str:
    return languages_of(study)[0]


def embedder_of(study: Study) -> str:
    """The embedder of its first condition in the study's own language."""
    language = language_of(study)
    own = (each for each in study.conditions.all() if each.values.get("language", ENGLISH) == language)
    return next((each.settings.embedder for each in own), default_embedder(language))
