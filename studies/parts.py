"""A study's sequence of parts, and the order in which a session takes them."""

from collections.abc import Sequence

from studies.models import Part, Study
from studies.request_cache import once_per_request

BEFORE, AFTER = "before", "after"


@once_per_request
def parts_of(study: Study) -> list[Part]:
    """Return the study's parts as listed. One that lists none has a single game, whose name is empty.

    The questionnaires of the stages `before` and `after` are the first and the last part of the first visit.
    Like that game, they are not stored as parts, and have no id.
    """
    listed = list(study.parts.all()) or [Part(study=study, kind=Part.Kind.GAME)]
    staged = study.questionnaires.filter(stage__in=(BEFORE, AFTER)).values_list("stage", "title")
    ends = {name: [Part(study=study, kind=Part.Kind.QUESTIONNAIRE, name=name, title=title)] for name, title in staged}
    visit, *later = waves(listed)
    return [*ends.get(BEFORE, ()), *visit, *ends.get(AFTER, ()), *(part for wave in later for part in wave)]


def waves(parts: Sequence[Part]) -> list[list[Part]]:
    """Split the parts into the first visit and each later wave."""
    found: list[list[Part]] = [[]]
    for part in parts:
        if part.after_days:
            found.append([])
        found[-1].append(part)
    return found
