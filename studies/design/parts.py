"""Changing a study's parts, and the settings that its conditions have for each game.

Call these in the transaction that ends with `design_changed`, which checks that the rest of the design still fits.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from copy import copy
from itertools import count
from typing import Any

from django.db import transaction
from django.utils.text import slugify

from language.errors import InputError
from studies.design.creating import keep_games
from studies.design.game_settings import GameValues, agreed, shared_out
from studies.design.part_rules import RESERVED_NAME, check_sequence, order_warnings
from studies.design.part_tables import check_part
from studies.locks import lock
from studies.models import Condition, Part, Study
from studies.participants.waves import protocol_warnings
from studies.parts import SESSION_SETTINGS, waves
from studies.schema import SettingsError, schema_of
from studies.signals import part_removing, part_renamed, visit_changing

Values = Mapping[str, Any]


def _listed(study: Study) -> list[Part]:
    """Take the study's row lock, and read its parts afresh."""
    lock(study)
    getattr(study, "_prefetched_objects_cache", {}).clear()
    return list(study.parts.all())


def _free_name(wish: str, parts: Iterable[Part]) -> str:
    stem = slugify(wish).replace("-", "_").lstrip("0123456789_")[:26].rstrip("_") or "part"
    names = (f"{stem}_{number}" if number > 1 else stem for number in count(1))
    taken = {part.name for part in parts}
    return next(name for name in names if name not in taken and not RESERVED_NAME.fullmatch(name))


def _games_by_condition(study: Study) -> dict[Condition, dict[str, Values]]:
    return {each: {game.part: game.values for game in each.games} for each in study.conditions.all()}


def _visit(parts: Sequence[Part]) -> list[tuple[str, bool]]:
    return [(part.name, part.is_counterbalanced) for part in waves(parts)[0]]


def _keep_promised_waves(study: Study, stored: Sequence[Part], parts: Sequence[Part]) -> None:
    """Once people have been asked to a wave, no part may move into it or out of it. A new part may still join it."""
    asked = study.parts.filter(visits__participant__is_rehearsal=False)
    before, after = ({part.id: wave[0] for wave in waves(each)[1:] for part in wave} for each in (stored, parts))
    for part in (each for each in parts if each.id and before.get(each.id) != after.get(each.id)):
        for first in (each for each in (before.get(part.id), after.get(part.id)) if each in asked):
            raise InputError(f"People have been asked to the wave “{first}”, so “{part}” must stay where it is.")


def _store(study: Study, parts: Sequence[Part], games: Mapping[Condition, Mapping[str, Values]] | None = None) -> None:
    """Save the parts in this order. If their games change, `games` has each condition's settings by part."""
    if parts or games is not None:  # Only a study file can take a study back to one game without parts.
        check_sequence(parts)
    stored = list(study.parts.all())
    if _visit(parts) != _visit(stored):
        visit_changing.send(Study, study=study)
    _keep_promised_waves(study, stored, parts)
    study.parts.exclude(id__in=[part.id for part in parts if part.id]).delete()
    for position, part in enumerate(parts):
        part.position = position
        part.save()
    for condition, values in (games or {}).items():
        _save(condition, values)


def _save(condition: Condition, values: Mapping[str, Values]) -> None:
    with_settings(condition, values).save(update_fields=["game", "values", "other_games"])


@transaction.atomic
def use_parts(study: Study) -> list[Part]:
    """Return the stored parts. In a study that has none, its game becomes the first, and keeps the probes."""
    if parts := _listed(study):
        return parts
    games = sorted(set(study.conditions.values_list("game", flat=True)))
    if len(games) > 1:
        played = " and ".join(games)
        raise InputError(f"The conditions play different games ({played}). With parts, all must play the same ones.")
    if study.origin == Study.Origin.IMPORTED:
        raise InputError("An imported study was played elsewhere, so it cannot be given parts.")
    for game in games:
        part = Part.objects.create(study=study, kind=Part.Kind.GAME, game=game, name=_free_name(game, []))
        study.questionnaires.filter(stage="probe").update(part=part)
        part_renamed.send(Study, study=study, old_name="", name=part.name)
    return list(study.parts.all())


@transaction.atomic
def add_part(study: Study, part: Part, index: int | None = None, values: Values | None = None) -> Part:
    """Save a new part at that index. By default it ends the study, or the first visit if it is a game.

    Every condition gets a game's defaults with `values`. The caller builds a questionnaire's questions.
    """
    parts, values = use_parts(study), values or {}
    part.study, part.name = study, part.name or _free_name(part.title or part.game or part.kind, parts)
    check_part(part)
    games = _games_by_condition(study) if part.is_game else {}
    for condition, own in games.items():
        session = {key: value for key, value in values.items() if key in SESSION_SETTINGS}
        own |= {game.part: schema_of(game.game).changed(game.values, session) for game in condition.games}
        kept = {key: value for key, value in next(iter(own.values())).items() if key in SESSION_SETTINGS}
        own[part.name] = {**schema_of(part.game).when_new, **kept, **values}
    if index is None:
        index = len(waves(parts)[0] if part.is_game else parts)
    _store(study, [*parts[:index], part, *parts[index:]], games)
    return part


@transaction.atomic
def save_part(part: Part) -> None:
    """Save a part's title, text, groups, wait or wave. Its name, kind, game and place stay as they are stored."""
    parts = _listed(part.study)
    stored = _among(parts, part)
    for field in ("name", "kind", "game", "is_counterbalanced"):
        setattr(part, field, getattr(stored, field))
    check_part(part)
    _store(part.study, [part if each is stored else each for each in parts])
    if part.kind == Part.Kind.QUESTIONNAIRE:
        part.questionnaires.update(title=str(part))


def _among(parts: Sequence[Part], part: Part) -> Part:
    if part not in parts:
        raise InputError(f"“{part}” is no longer a part of this study.")
    return parts[parts.index(part)]


@transaction.atomic
def move_part(part: Part, index: int) -> None:
    """Move a part to that index among the stored parts."""
    parts = _listed(part.study)
    parts.remove(stored := _among(parts, part))
    parts.insert(max(index, 0), stored)
    _store(part.study, parts, _games_by_condition(part.study) if part.is_game else None)
    part.position = stored.position


@transaction.atomic
def rename_part(part: Part, name: str) -> None:
    """Change a part's name in the data. Whatever names it follows, or refuses if there are data under that name."""
    parts, games = _listed(part.study), _games_by_condition(part.study)
    stored = _among(parts, part)
    old_name, stored.name = stored.name, name
    if name != old_name:
        check_part(stored)
        renamed = {each: {name if k == old_name else k: v for k, v in own.items()} for each, own in games.items()}
        _store(part.study, parts, renamed if part.is_game else None)
        part_renamed.send(Study, study=part.study, old_name=old_name, name=name)
    part.name = name


@transaction.atomic
def remove_part(part: Part) -> None:
    """Delete a part with its questions or probes, unless it has data. A wave that it begins passes to the next part."""
    parts = _listed(part.study)
    stored = _among(parts, part)
    part_removing.send(Part, part=stored)
    following = parts[parts.index(stored) + 1 :][:1]
    parts.remove(stored)
    for heir in (each for each in following if stored.after_days and not each.after_days):
        heir.after_days, heir.open_days, heir.pay = stored.after_days, stored.open_days, stored.pay
    if len(moving := [each for each in parts if each.is_counterbalanced]) == 1:
        moving[0].is_counterbalanced = False
    _store(part.study, parts, _games_by_condition(part.study) if part.is_game else None)


@transaction.atomic
def replace_parts(study: Study, wanted: Sequence[Part]) -> None:
    """Make the study's parts like these, which are matched by name. The caller then sets the conditions' games."""
    stored = {(part.name, part.kind, part.game): part for part in _listed(study)}
    parts = [copy(part) for part in wanted]
    for part in parts:
        same = stored.pop((part.name, part.kind, part.game), None)
        part.study, part.pk = study, same.id if same else None
    is_first_use = bool(parts) and not study.parts.exists()
    for part in stored.values():
        part_removing.send(Part, part=part)
    if not parts and not stored:
        return
    _store(study, parts)
    if is_first_use:
        first = next(part for part in parts if part.is_game)
        part_renamed.send(Study, study=study, old_name="", name=first.name)


@transaction.atomic
def counterbalance(study: Study, names: Collection[str]) -> None:
    """Have sessions take the orders of exactly these parts in turn."""
    parts = _listed(study)
    if unknown := sorted(set(names) - {part.name for part in parts}):
        raise SettingsError({"counterbalance": f"No part is named {unknown[0]!r}."})
    for part in parts:
        part.is_counterbalanced = part.name in names
    if parts:
        _store(study, parts)


def with_settings(condition: Condition, values: Mapping[str, Values]) -> Condition:
    """Give the condition these settings of every game, by part, once they are checked. It is not saved."""
    listed = [(part.name, part.game) for part in condition.study.parts.all() if part.is_game]
    games = [GameValues(part, game, values[part]) for part, game in listed or [("", condition.game)]]
    return keep_games(condition, agreed(games))


@transaction.atomic
def set_settings(conditions: Iterable[Condition], changes: Values, part: str | None = None) -> None:
    """Change settings in one game, or in every game that knows them. A session's setting changes in all games."""
    for condition in conditions:
        games = condition.games
        given = {f"parts.{part}.{k}" if part and k not in SESSION_SETTINGS else k: v for k, v in changes.items()}
        changed = {
            each.part: each.values for each in shared_out([GameValues(g.part, g.game, {}) for g in games], given)
        }
        try:
            _save(condition, {g.part: schema_of(g.game).changed(g.values, changed[g.part]) for g in games})
        except SettingsError as error:
            raise SettingsError({key: f"In “{condition}”: {why}" for key, why in error.problems.items()}) from None


def warnings_about(study: Study) -> list[str]:
    """Return what is odd about the study's parts, though it can be played."""
    return [*order_warnings(list(study.parts.all()), study.sessions_per_condition), *protocol_warnings(study)]
