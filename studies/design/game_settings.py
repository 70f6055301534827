"""Sharing a condition's settings out among a study's games. Nothing here reads the database."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from language.validation_messages import unknown_name
from studies.parts import SESSION_SETTINGS
from studies.schema import GameSettings, SettingsError, schema_of, validate_settings

PREFIX = "parts."


class GameValues(NamedTuple):
    """What a condition gives one game. `part` is empty in a study without parts."""

    part: str
    game: str
    values: Mapping[str, Any]

    @property
    def settings(self) -> GameSettings:
        with naming(self.part):
            return validate_settings(self.game, self.values)


@contextmanager
def naming(part: str) -> Iterator[None]:
    """Put the part's name into a refusal of its game's settings. A session's setting keeps its plain key."""
    try:
        yield
    except SettingsError as error:
        if not part:
            raise
        problems: dict[str, str] = {}
        for key, why in error.problems.items():
            is_shared = key in SESSION_SETTINGS
            problems |= {key: f"{why} (In the part {part!r}.)"} if is_shared else {f"{PREFIX}{part}.{key}": why}
        raise SettingsError(problems) from None


def flattened(table: Mapping[str, Any]) -> dict[str, Any]:
    """Return the table with what TOML made of each key parts.NAME.KEY under that key again."""
    own = table.get("parts", {})
    if not isinstance(own, dict) or not all(isinstance(each, dict) for each in own.values()):
        raise SettingsError({"parts": "Write one game's setting as parts.NAME.KEY."})
    dotted = {f"{PREFIX}{name}.{key}": value for name, values in own.items() for key, value in values.items()}
    return {key: value for key, value in table.items() if key != "parts"} | dotted


def shared_out(games: Sequence[GameValues], given: Mapping[str, Any]) -> list[GameValues]:
    """Give each game the condition's settings that it knows. Its own beat those, and parts.NAME.KEY beats both."""
    if not games[0].part:
        return [games[0]._replace(values={**given, **games[0].values})]
    given, fields = flattened(given), {each.part: schema_of(each.game).model_fields for each in games}
    own: dict[str, dict[str, Any]] = {part: {} for part in fields}
    for key, value in given.items():
        if key.startswith(PREFIX):
            part, _, name = key.removeprefix(PREFIX).partition(".")
            if part not in own:
                raise SettingsError({key: f"No game is named {part!r}. The games are {', '.join(own)}."})
            if name == "game":
                raise SettingsError({key: "All conditions play the same game in a part."})
            own[part][name] = value
        elif not any(key in known for known in fields.values()):
            every = {name for known in fields.values() for name in known}
            raise SettingsError({key: unknown_name("key for any of the study's games", key, sorted(every))})
    known = {part: {key: value for key, value in given.items() if key in fields[part]} for part in fields}
    return [each._replace(values={**known[each.part], **each.values, **own[each.part]}) for each in games]


def agreed(games: Sequence[GameValues]) -> list[GameValues]:
    """Give every game the session's settings: those that any game states, and otherwise the first game's defaults.

    It refuses wrong settings, and games that could not be played by the same players.
    """
    stated = {key: each.values[key] for each in games[::-1] for key in SESSION_SETTINGS if key in each.values}
    first = games[0]._replace(values={**stated, **games[0].values})
    leading = first.settings
    shared = leading.model_dump(mode="json", include=set(SESSION_SETTINGS))
    later = [each._replace(values={**shared, **each.values}) for each in games[1:]]
    for each in later:
        settings, both = each.settings, f"the parts {first.part!r} and {each.part!r}"
        for key in SESSION_SETTINGS:
            if getattr(settings, key) != getattr(leading, key):
                raise SettingsError({key: f"It differs between {both}. All games of a session must share it."})
        if settings.humans != leading.humans:
            why = "The same people play every game, so committed seats must leave as many in each."
            raise SettingsError({"seats": f"{leading.humans} and {settings.humans} are for people in {both}. {why}"})
    return [first, *later]
