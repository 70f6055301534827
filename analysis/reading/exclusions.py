"""Leaving out the players that a transcript marks as excluded."""

from typing import NamedTuple

import pandas as pd

from analysis.reading.columns import IN_CONVERSATION, LOST_PLAYERS
from language.errors import InputError


class Tables(NamedTuple):
    """Clean tables, in the order that `analysis.pipeline.analyse` takes them."""

    turns: pd.DataFrame
    ratings: pd.DataFrame | None = None
    reflections: pd.DataFrame | None = None


def without_excluded(tables: Tables) -> Tables:
    """The tables as if those seats had been empty: their turns and answers go, and nobody has met them."""
    if "excluded" not in tables.turns:
        return tables
    marked = tables.turns["excluded"].astype(bool)
    if marked.all():
        raise InputError("Every turn of the transcript is marked as excluded.")
    turns = tables.turns[~marked].drop(columns="excluded").reset_index(drop=True)
    remaining = set(zip(turns["session"], turns["player"], strict=True))
    gone = set(zip(tables.turns["session"], tables.turns["player"], strict=True)) - remaining
    # A game reads a column of several players as tuples.
    for column in [name for name in turns if name == "partner" or tuple in set(map(type, turns[name]))]:
        turns[column] = pd.Series(
            [
                tuple(name for name in met if (session, name) not in gone)
                if isinstance(met, tuple)
                else (None if (session, met) in gone else met)
                for session, met in zip(turns["session"], turns[column], strict=True)
            ],
            dtype=object,
        )
    if IN_CONVERSATION in turns and gone:
        lost = turns["session"].isin({session for session, _ in gone}) & turns[IN_CONVERSATION].notna()
        turns[LOST_PLAYERS] = turns.get(LOST_PLAYERS, pd.Series([None] * len(turns), dtype=object)).mask(lost, True)
    note = f"Turns marked as excluded were left out: {marked.sum():,}."
    turns.attrs["notes"] = [*tables.turns.attrs.get("notes", []), note]
    sessions = {session for session, _ in remaining}
    conditions = dict(zip(tables.turns["session"], tables.turns["condition"], strict=True))
    turns.attrs["left_out"] = [
        {"session": session, "condition": conditions[session], "player": player}
        | {"rule": "excluded", "reason": "Marked as excluded."}
        for session, player in dict.fromkeys((s, p if s in sessions else None) for s, p in sorted(gone))
    ]

    def kept(answers: pd.DataFrame | None) -> pd.DataFrame | None:
        if answers is None or answers.empty:
            return answers
        seats = zip(answers["session"], answers.get("player", [None] * len(answers)), strict=True)
        return answers[[seat[0] in sessions and seat not in gone for seat in seats]].reset_index(drop=True)

    return Tables(turns, kept(tables.ratings), kept(tables.reflections))
