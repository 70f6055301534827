"""Applying the exclusion rules of a study's plan."""

from collections import Counter
from collections.abc import Collection, Iterator
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis.design import ExclusionRules
from analysis.installed import analysis_of, game_of
from analysis.options import Options
from analysis.reading.exclusions import Tables, without_excluded
from analysis.reading.parts import leavers, split_parts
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


class Attendance(NamedTuple):
    """One game's turns that were due and missed, by player, and how it ended."""

    due: Counter[str]
    missed: Counter[str]
    people: list[str]
    last_round: int
    remaining: int


def _attendance(turns: pd.DataFrame, gone: Collection[str]) -> Attendance:
    """Someone who is `gone` before this game has missed as many of its turns as any seat had."""
    session = SessionTurns(turns, Options())
    answered, people = session.sum_by_round(were_answered(turns)), ~session.is_kind["agent"]
    due = session.due(analysis_of(game_of(turns)).plays_every_round)
    if session.is_conversation:
        answered, due = attendance(session)
    # An agent that takes over a dropout's seat owes no turn from before then.
    due = due * (people[:, None] | np.logical_or.accumulate(session.played, axis=1))
    last = max(np.flatnonzero(answered.any(axis=0)), default=0)
    remaining = int(((answered > 0) | (session.played & (due == 0)))[people, last].sum())  # or had nothing to decide
    whole = dict.fromkeys(gone, int(due.sum(axis=1).max()))
    owed, lost = (
        Counter(dict(zip(session.players, counts.sum(axis=1).tolist(), strict=True)) | whole)
        for counts in (due, np.maximum(due - answered, 0))
    )
    return Attendance(owed, lost, list(compress(session.players, people)), session.rounds[last], remaining)


def _breaches(turns: pd.DataFrame, rules: ExclusionRules) -> Iterator[tuple[str | None, str, str]]:
    """The first rule that the session breaks, or else each player who breaks theirs. Its games are added up."""
    parts = list(split_parts(turns).values())
    games = list(map(_attendance, parts, leavers(parts)))
    due, missed = sum((own.due for own in games), Counter[str]()), sum((own.missed for own in games), Counter[str]())
    people = dict.fromkeys(player for own in games for player in own.people)
    rounds, remaining = sum(own.last_round for own in games), games[-1].remaining
    if rules.session_min_rounds and rounds < rules.session_min_rounds:
        yield None, "session_min_rounds", f"It ended in round {rounds}{' of all its games' * (len(games) > 1)}."
    elif rules.session_missed_share is not None and missed.total() / max(due.total(), 1) > rules.session_missed_share:
        yield None, "session_missed_share", f"{missed.total():,} of its {due.total():,} turns were not answered."
    elif rules.session_min_people and people and remaining < rules.session_min_people:
        yield None, "session_min_people", f"Of its people, {remaining} answered in the last round."
    elif rules.player_missed_share is not None:
        for player in people:
            if missed[player] / max(due[player], 1) > rules.player_missed_share:
                yield player, "player_missed_share", f"{missed[player]} of {due[player]} turns were not answered."
