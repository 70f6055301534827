"""Loading the games at start, and refusing one that could not be played."""

import inspect
import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from typing import Any, cast

from django.dispatch import receiver

from language.errors import InputError
from sessions import game_packages, signals, size_limits, steps, transcript
from sessions.game import GAMES, Game
from sessions.game_packages import GameError
from sessions.pages import template_of
from studies.by_game import SETTING_LABELS
from studies.participants import wording
from studies.schema import GAME_PROBLEMS, SCHEMAS, GameSettings, RoleSettings, validate_settings
from studies.talk_settings import TalkSettings

NAME = re.compile(r"[a-z][a-z0-9]*(_[a-z0-9]+)*")
LONGEST_NAME = 30


@receiver(signals.game_defined)
def _register_defined(sender: type[Game[Any]], **_: object) -> None:
    register(sender)


def register(rules: type[Game[Any]]) -> None:
    name, where = rules.name, f"{rules.__module__}.{rules.__qualname__}"
    if (other := GAMES.get(name)) and (taken := f"{type(other).__module__}.{type(other).__qualname__}") != where:
        raise GameError(f"{where} cannot be called {name!r}, as {taken} is.")
    if problem := next(_problems(rules), None):
        raise GameError(f"The game {name!r} ({where}) cannot be played: {problem}")
    GAMES[name], SCHEMAS[name] = rules(), rules.schema
    SETTING_LABELS[name] = {key: field.title for key, field in rules.schema.model_fields.items()}
    GAME_PROBLEMS[name] = partial(_game_problems, GAMES[name])


def _game_problems(game: Game[GameSettings], settings: GameSettings) -> Iterator[tuple[str, str]]:
    yield from _role_problems(game, settings)
    yield from size_limits.problems(game, settings)


def _role_problems(game: Game[GameSettings], settings: GameSettings) -> Iterator[tuple[str, str]]:
    """A setting may name a step or a role that only an event brings in."""
    if not isinstance(settings, RoleSettings):
        return
    phases = [(phase, game.steps(phase.settings), game.roles(phase.settings)) for phase in settings.phases()]
    for phase, own_steps, roles in phases:
        if problem := next(steps.declaration_problems(own_steps, roles, phase.settings.added_roles), None):
            raise GameError(f"The game {game.name!r} cannot be played: {problem}")
        if game.has_conversation(phase.settings) and not isinstance(settings, TalkSettings):
            raise GameError(
                f"The game {game.name!r} has a step that repeats, so its `schema` must extend TalkSettings."
            )
    step_names = dict.fromkeys(step.name for _, own_steps, _ in phases for step in own_steps)
    yield from steps.name_problems(settings, step_names, dict.fromkeys(role for *_, roles in phases for role in roles))
    for phase, _, roles in phases:
        for name, problem in steps.group_problems(cast(RoleSettings, phase.settings), roles):
            yield ("events", f"From round {phase.start}, {name}: {problem}") if phase.start else (name, problem)


def _problems(rules: type[Game[Any]]) -> Iterator[str]:
    if not (isinstance(rules.name, str) and re.fullmatch(rf"[\w-]{{1,{LONGEST_NAME}}}", rules.name)):
        yield f"its name must have 1 to {LONGEST_NAME} letters, digits, hyphens or underscores."
    # A class is told of its subclass before Python lists what that leaves abstract.
    if missing := [name for name, part in inspect.getmembers(rules) if getattr(part, "__isabstractmethod__", False)]:
        yield f"it lacks {', '.join(missing)}."
    if not (inspect.isclass(schema := getattr(rules, "schema", None)) and issubclass(schema, GameSettings)):
        yield "its `schema` must be a subclass of GameSettings."
        return
    if required := [name for name, field in schema.model_fields.items() if field.is_required()]:
        yield f"its setting {required[0]!r} has no default."
    if rules.has_steps != issubclass(schema, RoleSettings):
        yield "a game that defines `roles` or `steps`, and no other, needs a `schema` that extends RoleSettings."
    if rules.has_steps and rules.is_paired:
        yield "with steps, pairs come from `roles`, such as {'player': 2}, and not from `is_paired`."
    reserved = transcript.RESERVED | ({"step", "group", "committed"} if rules.has_steps else set())
    reserved |= {"alias", "message", "seen", "repeat"} if issubclass(schema, TalkSettings) else set()
    declared = [(value.of, value.name) for value in rules.values]
    for value in rules.values:
        if not NAME.fullmatch(value.name):
            yield f"the value {value.name!r} needs a name of small letters and digits, with single underscores."
        elif value.name in reserved or declared.count((value.of, value.name)) > 1:
            yield f"the name of its value {value.name!r} is taken by another column."
        elif value.type not in (bool, int, float, str):
            yield f"the value {value.name!r} must be a bool, an int, a float or a str."
        elif value.of not in ("turn", "seat", "setting") or value.data not in ("response", "pseudonymous", "neither"):
            yield f"the value {value.name!r} has an unknown `of` or `data`."
        elif value.of == "setting" and value.name not in schema.model_fields:
            yield f"the value {value.name!r} is said to be a setting, and there is none of that name."
    if rules.curve.value not in ("payoff", "total", *(v.name for v in rules.values if v.of == "turn")):
        yield f"its curve shows {rules.curve.value!r}, which is no value of a turn."
    if unknown := set(rules.screening) - {"sentence", "descriptions", "goal"}:
        yield f"there is no screening task {min(unknown)!r}."


def load() -> None:
    """Import every game, take in its words, and try its default settings, its prompt and its page."""
    whole = game_packages.folders("game.py")
    for name, package in game_packages.packages().items():
        with _blaming(name):
            import_module(f"{package}.game" if name in whole else package)
        if name in whole and name not in GAMES:
            raise GameError(f"{package}.game defines no game whose name is {name!r}.")
    for name, path in game_packages.folders("wording.toml").items():
        with _blaming(name):
            users = [game.name for game in GAMES.values() if name in game.lineage]
            wording.add(tomllib.loads(path.read_text(encoding="utf-8")), users)
    for name, game in GAMES.items():
        with _blaming(name):
            settings = validate_settings(name, {})
            for view in game.longest_views(settings):
                game.prompt(settings, view)
            template_of(game, "play")
            template_of(game, "practice")


@contextmanager
def _blaming(name: str) -> Iterator[None]:
    try:
        yield
    except GameError:
        raise
    except InputError as error:
        raise GameError(f"The game {name!r} cannot be played: {error}") from error
    except Exception as error:
        raise GameError(f"The game {name!r} cannot be played: {type(error).__name__}: {error}") from error
