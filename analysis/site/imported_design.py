"""What a clean transcript shows of a session's game and design."""

from typing import Any

import pandas as pd

from analysis.installed import analysis_of, game_of
from analysis.measures.vectors import Flags
from analysis.options import Options
from analysis.pipeline import split_sessions
from analysis.reading.columns import (
    OF_MESSAGES,
    OF_TEXTS,
    SHARED,
)
from analysis.reading.parts import split_parts
from analysis.summaries.session import (
    SessionTurns,
    first_seats,
    were_answered,
)
from language.errors import InputError
from sessions.game import GAMES, Game
from studies.schema import GameSettings, SettingsError, validate_settings
from studies.version import VERSION


def games_played(turns: pd.DataFrame) -> list[pd.DataFrame]:
    """Return the rows of each session, and with parts those of each of its games."""
    return [rows for own in split_sessions(turns).values() for rows in split_parts(own).values()]


def game_played(rows: pd.DataFrame) -> Game[GameSettings]:
    if (name := game_of(rows)) not in GAMES:
        raise InputError(f"Session {rows['session'].iloc[0]!r} is of the game {name!r}, which is not installed here.")
    return GAMES[name]


def values_in(rows: pd.DataFrame, column: str) -> set[Any]:
    return set(rows.get(column, ())) - {None}


def answered_rows(rows: pd.DataFrame) -> Flags:
    return were_answered(
        rows.filter([*SHARED, *OF_MESSAGES, *(value.name for value in game_played(rows).values_of("turn"))])
    )


def is_rehearsal(rows: pd.DataFrame) -> bool:
    return bool(values_in(rows, "rehearsal")) or "scripted" in values_in(rows, "kind")


def design_of(rows: pd.DataFrame) -> dict[str, Any]:
    """The session's frozen design, with only the settings that the transcript shows."""
    players, game = first_seats(rows), game_of(rows)
    given = {value.name: values_in(rows, value.name) for value in game_played(rows).values_of("setting")}
    played = SessionTurns(rows, Options())
    of_texts = {name: cells.pop() for name in OF_TEXTS if (cells := values_in(rows, name))}
    settings: dict[str, Any] = {
        "seats": max(2, len(players)),
        "agents": list(players.get("kind", ())).count("agent"),
        "rounds": rows["round"].nunique(),
        **{name: cells.pop() for name, cells in given.items() if len(cells) == 1},
        **analysis_of(game).settings(rows),
        **of_texts,
    }
    try:
        validate_settings(game, settings)
    except SettingsError as error:
        # The turns keep a value with which no session could be played here, such as one between a scale's steps.
        unheld = set(error.problems)
        if (
            game_played(rows).has_steps and "seats" in unheld
        ):  # Replacements count too, and a group's size may be unknown.
            given, unheld = given | {"seats": set(), "agents": set()}, unheld | {"agents"}
        if unheld - given.keys():
            raise InputError(
                f"The site cannot hold session {rows['session'].iloc[0]!r}, though `analyse` can. {error}"
            ) from None
        settings = {name: value for name, value in settings.items() if name not in unheld}
    unrecorded = [] if values_in(rows, "status") else ["status"]
    return {
        "game": game,
        "condition": rows["condition"].iloc[0],
        "settings": settings,
        "embedder": of_texts.get("embedder"),
        "unrecorded": unrecorded,
        "phase_starts": [played.rounds[place] for place in played.phase_starts if place],
        "preparation": rows.attrs["preparation"],
        "rescaled": [name for name in analysis_of(game).scales if any(cell % 1 for cell in values_in(rows, name))],
        "version": VERSION,
    }
