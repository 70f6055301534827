"""Last rounds that only a few played, which would otherwise give a whole group's final values."""

import pandas as pd

from analysis.summaries.session import is_conversation


def without_stragglers(turns: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """One session up to the last round that most of its players played, and a note if that leaves any out.

    Seats that an event ended, and people whose last turn was missed as they left, are not expected there.
    """
    ending = turns[turns["phase"] == turns["phase"].dropna().max()] if "phase" in turns else turns
    counts = ending.drop_duplicates(["round", "player"])["round"].value_counts()
    if counts.empty or is_conversation(turns):  # Those who stay silent have no row.
        return turns, ""
    last_turns = ending.sort_values("round").drop_duplicates("player", keep="last")
    staying = (last_turns["status"] != "missed").sum() if "status" in turns else len(last_turns)
    last = counts.index[counts >= min(staying, counts.median()) / 2].max()
    if not (late := turns["round"] > last).any():
        return turns, ""
    note = (
        f"Round {last} is taken as the last, since most players have no later turn. "
        f"Turns after it that were left out: {late.sum():,}, of {turns.loc[late, 'player'].nunique():,} players."
    )
    return turns[~late], note
