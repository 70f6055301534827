"""Reading an uploaded transcript, and refusing one that the site could not store."""

import pandas as pd

from analysis.inference.factors import factor_columns, from_columns
from analysis.installed import analysis_of, game_of
from analysis.limits import check_span
from analysis.models import TranscriptUpload
from analysis.options import Options
from analysis.pipeline import split_sessions
from analysis.reading.answers import read_ratings, read_reflections
from analysis.reading.cells import as_text, whole_number
from analysis.reading.columns import (
    STEP_RANK,
    YES,
)
from analysis.reading.exclusions import Tables
from analysis.reading.layout import Layout
from analysis.reading.transcript import known_columns, read_transcript
from analysis.site.imported_design import design_of, game_played, games_played, values_in
from analysis.site.imported_parts import part_fields
from analysis.summaries.session import (
    is_conversation,
)
from language.errors import InputError
from language.tables import MISSING, parse_number
from sessions.conversation_rows import has_conversation
from sessions.game import GAMES
from sessions.values import Cell, Value

MAX_TURNS = 250_000
MAX_CELLS = 1_000_000  # a session's players times its rounds
MAX_NAME_LENGTH = 200
MAX_STEP_NAME = 30
POINTS = [Value(name, float, name) for name in ("payoff", "total")]
TRUTHS = dict.fromkeys(YES, True) | dict.fromkeys(("false", "0", "no"), False)


class UnreadTranscript(InputError):
    """The transcript itself could not be read, which another mapping or layout may mend."""


def _stored_columns() -> list[str]:
    return ["role", *(value.name for game in GAMES.values() for value in (*POINTS, *game.values))]


def readable_columns() -> list[str]:
    """Every column that an import reads if a file has it."""
    return [*known_columns(), *_stored_columns()]


def read_upload(upload: TranscriptUpload) -> Tables:
    """The upload's clean tables, refused if the site could not hold them."""
    layout, options = Layout(**upload.layout), Options(factors=upload.factors)
    stored = [*_stored_columns(), "alias", *factor_columns(options)]
    try:
        turns = read_transcript(bytes(upload.transcript), "The transcript", upload.mapping, stored, layout)
    except InputError as error:
        raise UnreadTranscript(str(error)) from None
    from_columns(split_sessions(turns), options, None)
    if len(turns) > MAX_TURNS:
        raise InputError(
            f"The transcript has {len(turns):,} turns. The site imports up to {MAX_TURNS:,}; `analyse` takes more."
        )
    for column in ("session", "condition", "player", "persona"):
        if len(longest := max(values_in(turns, column), key=len, default="")) > MAX_NAME_LENGTH:
            raise InputError(f"The {column} {longest[:40]!r}… has a name of more than {MAX_NAME_LENGTH} characters.")
    for rows in games_played(turns):
        _check_size(rows)
        _check_steps(rows)
        _read_values(turns, rows)
    for rows in games_played(turns):
        design_of(rows)
    ratings = reflections = None
    if upload.ratings is not None:
        ratings = read_ratings(bytes(upload.ratings), "The ratings file", upload.mapping, turns)
    if upload.reflections is not None:
        reflections = read_reflections(bytes(upload.reflections), "The reflections file", upload.mapping, turns)
    return Tables(turns, ratings, reflections)


def _check_size(rows: pd.DataFrame) -> None:
    players, first, last = rows["player"].nunique(), rows["round"].min(), rows["round"].max()
    check_span(rows["session"].iloc[0], players, first, last, len(rows))
    if players * (last - first + 1) > MAX_CELLS:
        raise InputError(
            f"Session {rows['session'].iloc[0]!r} has {players:,} players over rounds {first:,} to {last:,}. "
            f"The site imports up to {MAX_CELLS:,} for players times rounds; `analyse` takes more."
        )


def _check_steps(rows: pd.DataFrame) -> None:
    game, name = game_played(rows), rows["session"].iloc[0]
    if len(part := part_fields(rows).get("part", "")) > MAX_STEP_NAME:
        raise InputError(f"The part {part[:40]!r} has a name of more than {MAX_STEP_NAME} characters.")
    if not values_in(rows, STEP_RANK):
        return
    if is_conversation(rows) and not has_conversation(game):
        raise InputError(f"Session {name!r} is a conversation, and the game {game.name!r} has none.")
    if not game.has_steps and rows.duplicated(["round", "player"]).any():
        raise InputError(f"Session {name!r} has steps, and the game {game.name!r} has none.")
    for column in ("step", "role"):
        if len(longest := max(map(as_text, values_in(rows, column)), key=len, default="")) > MAX_STEP_NAME:
            raise InputError(f"The {column} {longest[:40]!r} has a name of more than {MAX_STEP_NAME} characters.")


def _read_values(turns: pd.DataFrame, rows: pd.DataFrame) -> None:
    """Give one session's values their declared types. A column of something else is left out, with a note."""
    for value in (*POINTS, *game_played(rows).values):
        # A value on a scale has been checked already, and may lie between two of the scale's steps.
        if value.name in rows and value.name not in analysis_of(game_of(rows)).scales:
            texts = [as_text(cell) for cell in rows[value.name]]
            cells = {text: _typed(value, text) for text in set(texts)}
            if unread := [text for text, cell in cells.items() if cell is None and text.casefold() not in MISSING]:
                cells = {}
                turns.attrs["notes"].append(
                    f"The {value.name} of session {rows['session'].iloc[0]!r} is left out: "
                    f"{min(unread)[:60]!r} is not a value that the game can hold."
                )
            turns.loc[rows.index, value.name] = pd.Series(list(map(cells.get, texts)), rows.index, object)


def _typed(value: Value, text: str) -> Cell:
    cell: Cell
    if value.type is str:
        cell = text or None
    elif value.type is bool:
        cell = TRUTHS.get(text.casefold())
    else:
        cell = whole_number(text, -(2**53), 2**53) if value.type is int else parse_number(text)
    return cell if not value.categories or cell in value.categories else None
