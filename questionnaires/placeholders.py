"""Settings and earlier answers in the words of a question or a page: {rounds}, {talk.topic} and {answer.support}."""

import difflib
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from copy import copy
from typing import ClassVar, Protocol, TypeVar

from studies.models import Study
from studies.placeholders import ANSWER, PLACEHOLDER, in_words
from studies.schema import GameSettings, group_of, stored_settings

GROUPS = ("Game", "Timing", "Pay")
TYPO_LIKENESS = 0.8
PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")

Games = Iterable[tuple[str, GameSettings]]  # each with the name of its part


class Worded(Protocol):
    WORDED: ClassVar[tuple[str, ...]]  # the fields that can hold placeholders


Row = TypeVar("Row", bound=Worded)


def values_of(settings: GameSettings) -> dict[str, str]:
    """The settings that players may be told: none from which it would follow that there are agents, or how many."""
    return {
        name: " ".join(str(in_words(getattr(settings, name), settings.currency)).splitlines())
        for name, field in type(settings).model_fields.items()
        if (name == "rounds" or group_of(field) in GROUPS) and name not in settings.untold
    }


def shared_values(games: Games) -> dict[str, str]:
    """Return each placeholder's value where the games that have it agree. `part.name` is one part's alone."""
    found: dict[str, set[str]] = defaultdict(set)
    for part, settings in games:
        for name, value in values_of(settings).items():
            for each in (name, f"{part}.{name}") if part else (name,):
                found[each].add(value)
    return {name: values.pop() for name, values in found.items() if len(values) == 1}


def names_in(*rows: Worded) -> set[str]:
    return {name for row in rows for field in row.WORDED for name in PLACEHOLDER.findall(getattr(row, field))}


def fill(text: str, values: Mapping[str, str], *, is_markdown: bool = False) -> str:
    """Fill in one pass, so that braces in an answer stay text. Braces around anything unknown stay too."""

    def value(match: re.Match[str]) -> str:
        found = values.get(match[1], match[0])
        return PUNCTUATION.sub(r"\\\g<0>", found) if is_markdown and match[1].startswith(ANSWER) else found

    return PLACEHOLDER.sub(value, text)


def filled(row: Row, values: Mapping[str, str]) -> Row:
    """The row with its placeholders filled, as a copy if it has any."""
    if not (values and names_in(row)):
        return row
    shown = copy(row)
    for name in row.WORDED:
        setattr(shown, name, fill(getattr(row, name), values, is_markdown=name == "introduction"))
    return shown


def as_asked(text: str, played: Iterable[GameSettings]) -> str:
    """The text as players read it under all of these settings. A placeholder on which they differ stays."""
    return fill(text, shared_values(("", each) for each in played)) if PLACEHOLDER.search(text) else text


def values_in_study(study: Study, rows: Iterable[Worded]) -> dict[str, str]:
    """Return the values that the study's conditions and real sessions all share, if the rows need any."""
    if not names_in(*rows):
        return {}
    games = [(game.part, game.settings) for condition in study.conditions.all() for game in condition.games]
    played = study.sessions.filter(is_rehearsal=False).order_by()
    for part, game, values in played.values_list("part", "design__game", "design__settings").distinct():
        games.append((part, stored_settings(game, values)))
    return shared_values((part, phase.settings) for part, settings in games for phase in settings.phases())


def problems(texts: Mapping[str, str], study: Study, is_early: bool, part: str | None = None) -> dict[str, str]:
    """For each field, why a setting in its text cannot be filled for every condition. `part` is a probe's game."""
    used = [(field, name) for field, text in texts.items() for name in PLACEHOLDER.findall(text)]
    if not (used := [(field, name) for field, name in used if not name.startswith(ANSWER)]):
        return {}
    conditions = {each.name: {game.part: game.settings for game in each.games} for each in study.conditions.all()}
    return {field: problem for field, name in used if (problem := _problem(name, conditions, is_early, part))}


def _problem(name: str, conditions: Mapping[str, Mapping[str, GameSettings]], is_early: bool, own: str | None) -> str:
    told = {
        condition: shared_values(games.items()) | (values_of(games[own]) if own in games and own else {})
        for condition, games in conditions.items()
    }
    allowed = sorted({each for values in told.values() for each in values})
    lacking = [condition for condition, values in told.items() if name not in values]
    if lacking and len(apart := [each for each in told[lacking[0]] if each.endswith(f".{name}")]) > 1:
        return f"The games differ in {{{name}}}. Say which one you mean: {', '.join(f'{{{each}}}' for each in apart)}."
    known = {key for games in conditions.values() for each in games.values() for key in type(each).model_fields}
    if name in allowed:
        if lacking:
            return f"The condition {lacking[0]!r} has no setting to fill {{{name}}}."
        if is_early and len({values[name] for values in told.values()}) > 1:
            return f"The conditions differ in {{{name}}}, and before the game nobody has a condition yet."
    elif nearest := [each for each in allowed if "." in name and each.endswith(f".{name.rpartition('.')[2]}")]:
        return f"There is no such game as in {{{name}}}. Did you mean {{{nearest[0]}}}?"
    elif name.rpartition(".")[2] in known:
        usable = ", ".join(f"{{{each}}}" for each in allowed)
        return f"Players cannot be told {{{name}}}, as it could give the agents away. A question can use: {usable}."
    elif nearest := difflib.get_close_matches(name.lower(), allowed, 1, TYPO_LIKENESS):
        return f"Unknown placeholder {{{name}}}. Did you mean {{{nearest[0]}}}?"
    return ""
