"""Which study a row belongs to, found by following its foreign keys."""

from typing import Any

from django.db.models import Model, Q, QuerySet

from studies.models import Study


def study_path(model: type[Model]) -> str | None:
    """The shortest lookup from a model to its study, by required keys if there is one. None for site-wide models."""
    for follow_optional in (False, True):
        trails: list[tuple[type[Model], list[str]]] = [(model, [])]
        for reached, trail in trails:
            if issubclass(reached, Study):
                return "__".join(trail) or "pk"
            for field in reached._meta.concrete_fields:
                target: Any = field.related_model
                if target and (follow_optional or not field.null) and all(target is not seen for seen, _ in trails):
                    trails.append((target, [*trail, field.name]))
    return None


def study_of(row: Model) -> Study | None:
    path = study_path(type(row))
    found: Any = row if path else None
    for step in path.split("__") if path and path != "pk" else []:
        found = getattr(found, step, None)
    return found


def with_replays(studies: QuerySet[Study]) -> QuerySet[Study]:
    """These studies and the studies of their replays, which `Study.objects` leaves out."""
    ids = studies.values("pk")
    return Study._base_manager.filter(Q(id__in=ids) | Q(source__in=ids), discard_after=None)


def within(rows: QuerySet[Any], studies: QuerySet[Study], *, or_shared: bool = False) -> QuerySet[Any]:
    """The rows of those studies and, if asked, those of no study, such as the built-in figure."""
    path = study_path(rows.model)
    if path is None:
        return rows if or_shared else rows.none()
    inside = Q(**{f"{path}__in": studies.values("pk")})
    return rows.filter(inside | Q(**{f"{path}__isnull": True}) if or_shared else inside)
