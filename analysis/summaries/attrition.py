"""Who was lost in each condition, by dropping out or by being excluded."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import compress

import numpy as np
import pandas as pd

from analysis.measures.vectors import Flags
from analysis.options import Options
from analysis.results import Attrition, LeftOut, SessionResult
from analysis.summaries.attendance import ended_absent
from analysis.summaries.session import SessionTurns, in_order, were_answered, were_asked
from analysis.summaries.undefined import Undefined

# One unanswered turn at the end may just have been missed.
SILENT_TURNS = 2
# If some seat has a turn in this share of the rounds, the session is one in which everyone plays each round.
REGULAR = 0.9
NO_PEOPLE = Undefined("The condition has no people.")


def dropouts(turns: pd.DataFrame, plays_every_round: bool) -> tuple[set[str], set[str]]:
    """Returns a session's people, and those who dropped out: they answered none of their last two turns.

    In a conversation silence is no dropout, but one absence is, if no row of the player follows it.
    """
    session, answered = SessionTurns(turns, Options()), were_answered(turns)
    people = ~np.isin(session.per_player("kind"), ["agent", "scripted"])
    no_row = session.present & ~session.played
    # Where people sit a round out and then play on, a round with no row is no sign that somebody left.
    waits = session.has_steps and (no_row & _from_here_on(session.played))[people].any()
    is_regular = plays_every_round or (session.played.mean(axis=1).max() >= REGULAR and not waits)
    answers_again = pd.Series(answered[::-1]).groupby(turns["player"].to_numpy()[::-1]).cummax().to_numpy(bool)[::-1]
    silent = session.sum_by_round(were_asked(turns) & ~answers_again).sum(axis=1)
    if session.is_conversation:
        silent += SILENT_TURNS * ended_absent(session)
    elif is_regular:
        silent += (no_row & ~_from_here_on(session.sum_by_round(answered) > 0)).sum(axis=1)
    return set(compress(session.players, people)), set(compress(session.players, people & (silent >= SILENT_TURNS)))


def _from_here_on(flags: Flags) -> Flags:
    """[player, round]: whether the flag is set in that round or a later one."""
    return np.logical_or.accumulate(flags[:, ::-1], axis=1)[:, ::-1]


def by_condition(
    groups: Mapping[str, Sequence[SessionResult]], left_out: Sequence[LeftOut]
) -> Iterator[Attrition[Undefined]]:
    """`lost_share` is of the people in the analysed sessions, and `excluded_share` is of the sessions."""
    # A session that played another design was never one of its condition's.
    left_out = [entry for entry in left_out if entry["rule"] != "other_design"]
    for name in in_order([*groups, *(entry["condition"] for entry in left_out)]):
        sessions, gone = groups.get(name, ()), [entry for entry in left_out if entry["condition"] == name]
        whole = sum(entry.get("player") is None for entry in gone)
        analysed = {one["name"] for one in sessions}
        excluded = sum(entry.get("player") is not None and entry["session"] in analysed for entry in gone)
        people, dropped = (sum(one["seats"][key] for one in sessions) for key in ("people", "dropped_out"))
        yield {
            "condition": name,
            "people": people + excluded * bool(people),
            "dropped_out": dropped,
            "excluded": excluded,
            "lost_share": (dropped + excluded) / (people + excluded) if people else NO_PEOPLE,
            "sessions": len(sessions) + whole,
            "sessions_excluded": whole,
            "excluded_share": whole / (len(sessions) + whole),
        }
