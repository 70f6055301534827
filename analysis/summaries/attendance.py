"""Who was there in a session with a conversation, where a seat that stays silent has no row."""

import numpy as np

from analysis.measures.vectors import Flags, Indices
from analysis.reading.columns import STEP_RANK
from analysis.summaries.session import SessionTurns, in_conversation, were_answered, were_asked


def _absences(session: SessionTurns) -> Flags:
    turns = session.turns
    return in_conversation(turns) & were_asked(turns) & ~were_answered(turns)


def ended_absent(session: SessionTurns) -> Flags:
    """Flag each player whose last row is an absence from a conversation."""
    is_last = ~session.turns["player"].duplicated(keep="last").to_numpy()
    return session.sum_by_round(_absences(session) & is_last).sum(axis=1) > 0


def attendance(session: SessionTurns) -> tuple[Indices, Indices]:
    """Return [player, round] counts of the turns that were taken and of those that were due.

    A conversation is one turn, however many messages it has, and only an absent seat misses it.
    """
    turns, talking = session.turns, in_conversation(session.turns)
    steps = turns[talking].groupby("round")[STEP_RANK].nunique().reindex(session.rounds, fill_value=0).to_numpy()
    has_a_later_row = np.logical_or.accumulate(session.played[:, ::-1], axis=1)[:, ::-1]
    # A silent seat has no row in a later phase, but is still there.
    is_there = np.logical_or.accumulate(session.present, axis=1) & (has_a_later_row | ~ended_absent(session)[:, None])
    attended = np.maximum(steps * is_there - session.sum_by_round(_absences(session)), 0)
    due = steps * np.logical_or.accumulate(session.present, axis=1)
    answered, asked = (session.sum_by_round(flags(turns) & ~talking) for flags in (were_answered, were_asked))
    return attended + answered, due + asked
