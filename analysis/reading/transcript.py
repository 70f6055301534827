"""The transcript: one row per turn."""

import json
import re
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import pandas as pd

from analysis.reading.cells import Cells, read_frame, whole_number
from language.errors import InputError
from language.tables import MISSING, Source

REQUIRED = ("round", "player", "text")
OPTIONAL = (
    *("session", "condition", "kind", "partner"),
    *("stance", "role", "anchor", "neighbours", "status", "proposed_stance", "statement", "topic"),
    *("excluded", "rehearsal"),
)
ONLY_SESSION = "session"
ONLY_CONDITION = "all"

KINDS = {"human": "human", "person": "human", "agent": "agent", "ai": "agent", "llm": "agent", "scripted": "scripted"}
ROLES = {"adaptive": "adaptive", "committed": "committed", "biased": "committed"}
STANCES = {"strongly disagree": -2, "disagree": -1, "neutral": 0, "agree": 1, "strongly agree": 2}
STATUSES = ("answered", "missed", "failed")
YES = ("true", "1", "yes")
A_STANCE = "a whole number from -2 to 2"


def read_transcript(source: Source, name: str | None = None, mapping: Mapping[str, str] | None = None) -> pd.DataFrame:
    """A transcript file, checked as by `clean_transcript`. `mapping` gives the file's header for any column."""
    mapped = [column for column in OPTIONAL if column in (mapping or {})]
    optional = [column for column in OPTIONAL if column not in mapped]
    return clean_transcript(
        read_frame(source, name, [*REQUIRED, *mapped], optional, {"neighbours": "neighbors", **(mapping or {})})
    )


def clean_transcript(frame: pd.DataFrame) -> pd.DataFrame:
    """The checked turns, sorted by session, round and player. Cleaning them again changes nothing.

    `session`, `condition`, `player` and `text` are always there as text ("" is a missing text) and `round` as an
    integer. The other columns are kept if they hold anything, with None for a blank: the stances as integers,
    `neighbours` as tuples of players, `excluded` and `rehearsal` as True.
    Raises InputError with the row and the cause.
    """
    cells = Cells(frame, "The transcript", REQUIRED, OPTIONAL)
    if not len(cells):
        raise InputError(f"{cells.name} has a header but no turns.")
    if cells.has("session"):
        sessions = cells.names("session")
    else:
        sessions = cells.names("condition") if cells.has("condition") else [ONLY_SESSION] * len(cells)
    rounds, players = cells.rounds(), cells.names("player")
    _refuse_duplicates(cells, sessions, rounds, players)
    seats = list(zip(sessions, players, strict=True))
    members: dict[str, set[str]] = defaultdict(set)
    for session, player in seats:
        members[session].add(player)

    conditions = _constant(cells, "condition", cells.columns.get("condition", [""] * len(cells)), sessions, "session")
    columns: dict[str, Sequence[Any]] = {
        "session": sessions,
        "condition": [condition or ONLY_CONDITION for condition in conditions],
        "round": rounds,
        "player": players,
        "text": cells.texts("text"),
    }
    if cells.has("kind"):
        kinds = cells.parsed("kind", KINDS.get, "human, agent or scripted")
        columns["kind"] = _constant(cells, "kind", kinds, seats, "player")
    if cells.has("partner"):
        columns["partner"] = [
            _partner(cells, row, player, members[session]) for row, (session, player) in enumerate(seats)
        ]
    if cells.has("status"):
        columns["status"] = [cell.lower() if cell.lower() in STATUSES else None for cell in cells.columns["status"]]
    for mark in ("excluded", "rehearsal"):
        if cells.has(mark):
            columns[mark] = [cell.casefold() in YES or None for cell in cells.columns[mark]]
    if cells.has("stance"):
        columns |= _opinion_columns(cells, sessions, seats, members)
    filled = {name: values for name, values in columns.items() if any(value is not None for value in values)}
    return cells.frame(filled, ["session", "round", "player"], round=int)


def _opinion_columns(
    cells: Cells, sessions: list[str], seats: list[tuple[str, str]], members: Mapping[str, set[str]]
) -> dict[str, Sequence[Any]]:
    columns: dict[str, Sequence[Any]] = {"stance": cells.parsed("stance", _stance, A_STANCE)}
    if cells.has("role"):
        roles = cells.parsed("role", ROLES.get, "adaptive or committed")
        columns["role"] = _constant(cells, "role", roles, seats, "player")
    if cells.has("anchor"):
        columns["anchor"] = cells.parsed("anchor", _stance, A_STANCE)
    if cells.has("proposed_stance"):
        columns["proposed_stance"] = cells.parsed("proposed_stance", _stance, A_STANCE)
    if cells.has("neighbours"):
        known: dict[tuple[str, str], tuple[str, ...] | None] = {}
        keys = list(zip(sessions, cells.columns["neighbours"], strict=True))
        for row, key in enumerate(keys):
            if key not in known:
                known[key] = _neighbours(cells, row, members[key[0]])
        columns["neighbours"] = [known[key] for key in keys]
    for column in ("statement", "topic"):
        if cells.has(column):
            columns[column] = _constant(cells, column, cells.texts(column), sessions, "session")
    return columns


def _stance(cell: str) -> int | None:
    return STANCES.get(cell.replace("_", " "), whole_number(cell, -2, 2))


def _refuse_duplicates(cells: Cells, sessions: list[str], rounds: list[int], players: list[str]) -> None:
    first: dict[tuple[str, int, str], int] = {}
    for row, turn in enumerate(zip(sessions, rounds, players, strict=True)):
        if first.setdefault(turn, row) != row:
            session, number, player = turn
            where = f" of session {session!r}" if cells.has("session") else ""
            hint = "" if where else " If the file holds several sessions, add a session column."
            raise cells.error(
                row,
                f"a duplicate turn. Player {player!r} already has a turn in round {number}{where}, "
                f"in row {cells.row_labels[first[turn]]}.{hint}",
            )


def _constant(cells: Cells, column: str, values: Sequence[Any], owners: Sequence[Hashable], owner: str) -> list[Any]:
    """A value that belongs to a whole session or player: it may be given once, but may not change."""
    first: dict[Hashable, int] = {}
    for row, (key, value) in enumerate(zip(owners, values, strict=True)):
        if value and values[earlier := first.setdefault(key, row)] != value:
            name = key[-1] if isinstance(key, tuple) else key
            raise cells.error(
                row,
                f"the {column} of {owner} {name!r} is {value!r} here, "
                f"but {values[earlier]!r} in row {cells.row_labels[earlier]}.",
            )
    return [values[first[key]] if key in first else None for key in owners]


def _member(name: str, members: set[str]) -> str | None:
    # pandas writes a column of numbered players as 3.0 as soon as one cell in it is blank.
    return next((spelling for spelling in (name, re.sub(r"[.,]0$", "", name)) if spelling in members), None)


def _partner(cells: Cells, row: int, player: str, members: set[str]) -> str | None:
    cell = cells.columns["partner"][row]
    partner = _member(cell, members)
    if partner is None and cell.casefold() not in MISSING:
        raise cells.error(row, f"the partner {cell[:60]!r} does not exist: no player in this session has that name.")
    if partner == player:
        raise cells.error(row, f"player {player!r} is given as their own partner.")
    return partner


def _neighbours(cells: Cells, row: int, members: set[str]) -> tuple[str, ...] | None:
    """Players as a JSON list, or separated by semicolons, commas, bars or spaces. Blank means everyone."""
    cell = cells.columns["neighbours"][row]
    if cell in members:
        return (cell,)
    if cell.casefold() in MISSING:
        return None
    try:
        listed = json.loads(cell) if cell.startswith("[") else None
    except (ValueError, RecursionError):
        listed = None
    if listed is None:
        parts = [part.strip(" '\"") for part in re.split(r"[;,|]", cell.strip("[]()"))]
        listed = [name for part in parts for name in ([part] if part in members else part.split())]
    names = set(map(str, listed))
    if strangers := names - members:
        raise cells.error(
            row, f"the neighbour {min(strangers)[:60]!r} does not exist: no player in this session has that name."
        )
    return tuple(sorted(names))
