"""What people said after the game: ratings of their own rounds, and reflections on the whole."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from analysis.reading.cells import Cells, read_frame
from analysis.reading.transcript import KIND
from language.errors import InputError
from language.tables import Source

RATINGS_REQUIRED = ("round", "own_text", "partner_text", "judged", "willingness")
RATINGS_OPTIONAL = ("session", "player", "partner_kind", "part")
SCALES = ("agreement", "ai_leadership")
REFLECTIONS_OPTIONAL = (*SCALES, "session", "player")
JUDGEMENTS = {"human": "human", "person": "human", "ai": "ai", "agent": "ai", "unsure": "unsure", "not sure": "unsure"}


def read_ratings(
    source: Source, name: str | None = None, mapping: Mapping[str, str] | None = None, turns: pd.DataFrame | None = None
) -> pd.DataFrame:
    return clean_ratings(read_frame(source, name, RATINGS_REQUIRED, RATINGS_OPTIONAL, _named(mapping)), turns)


def read_reflections(
    source: Source, name: str | None = None, mapping: Mapping[str, str] | None = None, turns: pd.DataFrame | None = None
) -> pd.DataFrame:
    return clean_reflections(read_frame(source, name, (), REFLECTIONS_OPTIONAL, _named(mapping)), turns)


def _named(mapping: Mapping[str, str] | None) -> dict[str, str]:
    """Drop the mappings to "", which say only that the transcript lacks a column."""
    return {ours: theirs for ours, theirs in (mapping or {}).items() if theirs}


def clean_ratings(frame: pd.DataFrame, turns: pd.DataFrame | None = None) -> pd.DataFrame:
    """The checked ratings: `judged` is human, ai, unsure or None, and `willingness` 1 to 5 or NaN.

    Given the clean transcript, ratings of one session need no session column, and ratings of other sessions are left
    out with a note in `attrs["notes"]`.
    """
    cells = Cells(frame, "The ratings", RATINGS_REQUIRED, RATINGS_OPTIONAL)
    columns: dict[str, Sequence[Any]] = {
        **_owners(cells, turns),
        "round": cells.rounds(),
        "own_text": cells.texts("own_text"),
        "partner_text": cells.texts("partner_text"),
        "judged": cells.parsed("judged", lambda cell: JUDGEMENTS.get(cell.replace("_", " ")), "human, ai or unsure"),
        "willingness": cells.numbers("willingness", 1, 5),
    }
    if cells.has("part") and (turns is None or turns.attrs.get("has_parts")):
        columns["part"] = cells.texts("part")
    if cells.has("partner_kind"):
        columns["partner_kind"] = KIND(cells, "partner_kind")
    return _of_known_sessions(cells.frame(columns, list(columns), round=int, willingness=float), cells, turns)


def clean_reflections(frame: pd.DataFrame, turns: pd.DataFrame | None = None) -> pd.DataFrame:
    """The checked reflections: `agreement` and `ai_leadership` are 1 to 5 or NaN. `turns` is as for ratings."""
    cells = Cells(frame, "The reflections", (), REFLECTIONS_OPTIONAL)
    if not set(SCALES) & set(cells.columns):
        raise InputError(f"{cells.name} is missing the columns 'agreement' and 'ai_leadership'; it needs at least one.")
    columns: dict[str, Sequence[Any]] = {**_owners(cells, turns)}
    for scale in SCALES:
        columns[scale] = cells.numbers(scale, 1, 5) if scale in cells.columns else [None] * len(cells)
    return _of_known_sessions(cells.frame(columns, list(columns), agreement=float, ai_leadership=float), cells, turns)


def _owners(cells: Cells, turns: pd.DataFrame | None) -> dict[str, Sequence[Any]]:
    owners: dict[str, Sequence[Any]] = {}
    if cells.has("session"):
        owners["session"] = cells.names("session")
    elif not len(cells):
        owners["session"] = []
    elif turns is not None and turns["session"].nunique() == 1:
        owners["session"] = [turns["session"].iloc[0]] * len(cells)
    else:
        raise InputError(f"{cells.name} is missing the column 'session', which says where each row belongs.")
    if cells.has("player"):
        owners["player"] = [player or None for player in cells.texts("player")]
    return owners


def _of_known_sessions(frame: pd.DataFrame, cells: Cells, turns: pd.DataFrame | None) -> pd.DataFrame:
    if turns is None:
        return frame
    known = frame["session"].isin(turns["session"].unique())
    if known.all():
        return frame
    stranger = frame.loc[~known, "session"].iloc[0]
    error = cells.error(cells.columns["session"].index(stranger), f"the session {stranger!r} is not in the transcript.")
    if not known.any():
        raise error
    frame = frame[known].reset_index(drop=True)
    frame.attrs["notes"] = [*cells.notes, f"{error} Rows left out for this reason: {(~known).sum()}."]
    return frame
