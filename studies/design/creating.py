"""Creating studies and their conditions."""

import hashlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from django.core.exceptions import ValidationError
from django.db import models, transaction
from django.utils.text import slugify

from language.errors import InputError
from studies import audit
from studies.design.game_settings import GameValues, agreed, naming, shared_out
from studies.discarding import discard_due, hide
from studies.endpoints import find_endpoint
from studies.locks import in_batches
from studies.models import Condition, Membership, Study, User
from studies.schema import GameSettings, SettingsError, schema_of, validate_settings
from studies.signals import study_created
from studies.stimuli.figures import check_visible, find_figure

TIME_TO_CREATE = timedelta(hours=6)


def save_valid(row: models.Model) -> None:
    """Save a row, or refuse it with the field named."""
    check_row(row)
    row.save()


def slug_from(name: str) -> str:
    """A name with no Latin letters or digits gets a slug that is the same each time."""
    return slugify(name)[:60] or f"study-{hashlib.sha256(name.encode()).hexdigest()[:6]}"


def check_row(row: models.Model, exclude: Collection[str] = ()) -> None:
    for field in row._meta.fields:
        if isinstance(value := field.value_from_object(row), str) and "\0" in value:
            raise SettingsError({field.name: "A NUL character is not allowed."})
    try:
        row.full_clean(exclude)
    except ValidationError as error:
        raise SettingsError({field: " ".join(why) for field, why in error.message_dict.items()}) from None


@transaction.atomic
def create_study(actor: User | None, study: Study) -> Study:
    """Save a new study. Whoever creates it owns it."""
    save_valid(study)
    if actor:
        Membership.objects.create(study=study, user=actor, role=Membership.Role.OWNER, sees_identifiers=True)
    audit.record(actor, "study created", study)
    study_created.send(Study, study=study, actor=actor)
    return study


@contextmanager
def creating(study: Study) -> Iterator[Callable[[User | None], Study]]:
    """Fill a new study in as many transactions as it takes. It stays hidden until the function given is called.

    A refusal discards it. After any other failure the scheduled job does.
    """
    check_row(study)
    slug = study.slug
    hide(study, TIME_TO_CREATE)

    def reveal(actor: User | None) -> Study:
        study.slug, study.discard_after = slug, None
        return create_study(actor, study)

    try:
        yield reveal
    except InputError:
        hide(study)
        discard_due()
        raise


def checked_settings(study: Study, game: str, values: Mapping[str, Any]) -> GameSettings:
    """Validate a condition's settings, with the figure and the endpoints that they name."""
    settings = validate_settings(game, values)
    field = "figure"
    try:
        if shown := settings.shown_figure:
            check_visible(find_figure(study, shown[0]), shown[1])
        for name in settings.picture_names:
            field = next((key for key, value in settings if isinstance(value, list) and name in value), "game")
            check_visible(find_figure(study, name), getattr(settings, "background", "white"))
        for index, (endpoint, _) in enumerate(settings.models):
            field = "other_models" if index < len(settings.shared_models) else "personas"
            field = "endpoint" if endpoint == settings.endpoint else field
            if endpoint:
                find_endpoint(endpoint)
        if settings.fallback_endpoint:
            field = "fallback_endpoint"
            find_endpoint(settings.fallback_endpoint)
    except InputError as error:
        raise SettingsError({field: str(error)}) from None
    return settings


def keep_games(condition: Condition, games: Sequence[GameValues], found: set[object] | None = None) -> Condition:
    """Check each game's settings and put them into the condition, which is not saved.

    `found` collects the figures and endpoints that have been looked up, so that other conditions need not do so.
    """
    found, stored = set() if found is None else found, []
    for each in games:
        settings = each.settings
        pictures = settings.shown_figure, tuple(settings.picture_names)
        if (named := (*pictures, settings.fallback_endpoint, *settings.models)) not in found:
            with naming(each.part):
                checked_settings(condition.study, each.game, each.values)
            found.add(named)
        stored.append(each._replace(values=settings.model_dump(mode="json")))
    condition.game, condition.values = stored[0].game, stored[0].values
    condition.other_games = {each.part: {"game": each.game, "values": each.values} for each in stored[1:]}
    return condition


def _as_new(games: Iterable[GameValues]) -> list[GameValues]:
    return [each._replace(values={**schema_of(each.game).when_new, **each.values}) for each in games]


def add_condition(study: Study, name: str, game: str, values: Mapping[str, Any]) -> Condition:
    """In a study with parts, those say which games are played, and `values` are as a condition's in a study file."""
    listed = [GameValues(part.name, part.game, {}) for part in study.parts.all() if part.is_game]
    games = agreed(shared_out(listed or [GameValues("", game, {})], values))
    save_valid(condition := keep_games(Condition(study=study, name=name), _as_new(games)))
    return condition


def add_conditions(study: Study, conditions: Iterable[tuple[str, Sequence[GameValues]]]) -> None:
    """Give a new study its conditions, each as its own name and its games.

    A figure or an endpoint is looked up once, since every save of a design waits for this.
    """
    rows: list[Condition] = []
    found: set[object] = set()
    for name, games in conditions:
        try:
            rows.append(keep_games(Condition(study=study, name=name), _as_new(games), found))
            check_row(rows[-1], exclude=["study", "values"])
        except SettingsError as error:
            raise InputError(f"Condition {name!r}: {error}") from None
    in_batches(rows, Condition.objects.bulk_create)
