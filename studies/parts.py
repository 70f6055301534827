"""A study's sequence of parts, and the order in which a session takes them."""

from collections.abc import Iterable, Sequence
from itertools import permutations

from studies.models import Condition, Part, Study
from studies.request_cache import once_per_design

BEFORE, AFTER = "before", "after"
# These belong to a whole session, so they are equal in all games of a condition.
SESSION_SETTINGS = (
    *("seats", "agents", "language", "embedder", "endpoint", "model", "other_models", "personas"),
    *("fallback_endpoint", "fallback_model", "currency", "base_fee"),
)


@once_per_design
def conditions_of(study: Study) -> list[Condition]:
    return list(study.conditions.all())


@once_per_design
def parts_of(study: Study) -> list[Part]:
    """Return the study's parts as listed. One that lists none has a single game, whose name is empty.

    The questionnaires of the stages `before` and `after` are the first and the last part of the first visit.
    Like that game, they are not stored as parts, and have no id.
    """
    staged = study.questionnaires.filter(stage__in=(BEFORE, AFTER)).values_list("stage", "title")
    return in_sequence(study, list(study.parts.all()), staged)


def in_sequence(study: Study, listed: Sequence[Part], staged: Iterable[tuple[str, str]]) -> list[Part]:
    """Put the questionnaires, each given as its stage and title, around the first visit of the listed parts."""
    ends = {name: [Part(study=study, kind=Part.Kind.QUESTIONNAIRE, name=name, title=title)] for name, title in staged}
    visit, *later = waves(listed or [Part(study=study, kind=Part.Kind.GAME)])
    return [*ends.get(BEFORE, ()), *visit, *ends.get(AFTER, ()), *(part for wave in later for part in wave)]


def waves(parts: Sequence[Part]) -> list[list[Part]]:
    """Split the parts into the first visit and each later wave."""
    found: list[list[Part]] = [[]]
    for part in parts:
        if part.after_days:
            found.append([])
        found[-1].append(part)
    return found


def orders_of(parts: Sequence[Part]) -> list[list[Part]]:
    """Return every order of the first visit, the listed one first. The counterbalanced parts trade places.

    The rotations of an order follow each other, so each run of them is a Latin square.
    """
    visit = waves(parts)[0]
    moving = [part for part in visit if part.is_counterbalanced]
    orders = []
    for rest in permutations(moving[1:]):
        ring = [*moving[:1], *rest]
        for start in range(max(len(ring), 1)):
            turned = iter(ring[start:] + ring[:start])
            orders.append([next(turned) if part.is_counterbalanced else part for part in visit])
    return orders


def order_of(study: Study, run: int) -> list[Part]:
    """Return the first visit's parts in the order of a condition's session number `run`, counted from 1."""
    orders = orders_of(parts_of(study))
    return orders[(run - 1) % len(orders)]


def always_before(parts: Sequence[Part], earlier: str, later: str) -> bool:
    """Whether the part named `earlier` comes before the one named `later` in every order."""
    moving = [at for at, part in enumerate(parts) if part.is_counterbalanced]
    places = {part.name: moving if part.is_counterbalanced else [at] for at, part in enumerate(parts)}
    return earlier in places and later in places and max(places[earlier]) < min(places[later])


def has_parts(study: Study) -> bool:
    """Whether the study lists parts, or was imported from a transcript that names some."""
    if study.origin == Study.Origin.IMPORTED:
        return study.sessions.exclude(part="").exists()
    return study.parts.exists()


def games_of(study: Study) -> set[str]:
    """Return the names of the games that the study's conditions play."""
    listed = study.parts.exclude(game="").values_list("game", flat=True).order_by()
    return set(study.conditions.values_list("game", flat=True).order_by().union(listed))
