"""Applying the exclusion rules of a study's plan."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from analysis.design import ExclusionRules
from analysis.installed import analysis_of, game_of
from analysis.options import Options
from analysis.reading.exclusions import Tables, without_excluded
from analysis.results import LeftOut
from analysis.summaries.attendance import attendance
from analysis.summaries.session import SessionTurns, were_answered
from language.errors import InputError


def by_rules(tables: Tables, rules: ExclusionRules) -> tuple[Tables, list[LeftOut]]:
    """The tables without what the rules leave out, and a row on each such session or player.

    Every rule is judged on the turns as they were played, before any other rule has removed some.
    """
    if rules == ExclusionRules():
        return tables, []
    turns = tables.turns
    left_out: list[LeftOut] = [
        {"session": name, "condition": rows["condition"].iloc[0], "player": player, "rule": rule, "reason": reason}
        for name, rows in turns.groupby("session")
        for player, rule, reason in _breaches(rows, rules)
    ]
    if not left_out:
        return tables, []
    gone = {(each["session"], each["player"]) for each in left_out}
    marked = [not gone.isdisjoint([(s, None), (s, p)]) for s, p in zip(turns["session"], turns["player"], strict=True)]
    if all(marked):
        first = left_out[0]
        raise InputError(f"The plan's exclusion rules leave out every session. {first['session']}: {first['reason']}")
    kept = without_excluded(tables._replace(turns=turns.assign(excluded=marked)))
    sessions = sum(player is None for _, player in gone)
    note = f"The plan's exclusion rules left out sessions: {sessions:,}; players: {len(gone) - sessions:,}."
    kept.turns.attrs["notes"] = [*turns.attrs.get("notes", []), note]
    return kept, left_out


def _breaches(turns: pd.DataFrame, rules: ExclusionRules) -> Iterator[tuple[str | None, str, str]]:
    """The first rule that the session breaks, or else each player who breaks theirs."""
    session = SessionTurns(turns, Options())
    answered, people = session.sum_by_round(were_answered(turns)), ~session.is_kind["agent"]
    due = session.due(analysis_of(game_of(turns)).plays_every_round)
    if session.is_conversation:
        answered, due = attendance(session)
    # An agent that takes over a dropout's seat owes no turn from before then.
    due = due * (people[:, None] | np.logical_or.accumulate(session.played, axis=1))
    missed = np.maximum(due - answered, 0)
    last = max(np.flatnonzero(answered.any(axis=0)), default=0)
    remaining = int(((answered > 0) | (session.played & (due == 0)))[people, last].sum())  # or had nothing to decide
    if rules.session_min_rounds and session.rounds[last] < rules.session_min_rounds:
        yield None, "session_min_rounds", f"It ended in round {session.rounds[last]}."
    elif rules.session_missed_share is not None and missed.sum() / max(due.sum(), 1) > rules.session_missed_share:
        yield None, "session_missed_share", f"{missed.sum():,} of its {due.sum():,} turns were not answered."
    elif rules.session_min_people and people.any() and remaining < rules.session_min_people:
        yield None, "session_min_people", f"Of its people, {remaining} answered in the last round."
    elif rules.player_missed_share is not None:
        lost, owed = missed.sum(axis=1), due.sum(axis=1)
        for row in np.flatnonzero(people & (lost / np.maximum(owed, 1) > rules.player_missed_share)):
            yield session.players[row], "player_missed_share", f"{lost[row]} of {owed[row]} turns were not answered."
