"""A session's measures of humans against agents, each beside its chance level."""

import math
from collections.abc import Mapping

import numpy as np

from analysis.measures.chance import chance_level, shuffled_kinds
from analysis.measures.results import ChanceLevel
from analysis.measures.vectors import Floats, Indices
from analysis.summaries.session import KINDS, SessionTurns
from analysis.summaries.undefined import Tree, Undefined, explain

# A seat with no text in this many first or last rounds came late or dropped out. Fewer are missed turns.
SILENT_ROUNDS = 3
CONFOUNDED = (
    "No human and agent were there for the same rounds, so what a seat's kind does cannot be told from what its stay "
    "does."
)


class Shuffles:
    """The session's kinds, dealt at random among seats that were there for the same rounds.

    `human` and `agent` are [shuffle, player]. Every measure of a session gets the same shuffles.
    """

    def __init__(self, session: SessionTurns) -> None:
        (human, agent), options, stays = session.is_kind.values(), session.options, _stays(session)
        self.human, self.agent = shuffled_kinds(human, agent, options.shuffles, options.seed, stays)
        self.of_kind = dict(zip(KINDS, (self.human, self.agent), strict=True))
        self.lacking = session.lacks_kind(*KINDS) or ("" if set(stays[human]) & set(stays[agent]) else CONFOUNDED)

    def excess(self, value: float | Undefined, draws: Floats) -> tuple[float | Undefined, ChanceLevel[Undefined]]:
        """A measure minus its mean over the shuffles, and its chance level. `draws` has its value in each shuffle."""
        number, reason = (math.nan, value.reason) if isinstance(value, Undefined) else (value, self.lacking)
        draws, reason = draws[:0] if reason else draws, reason or "No shuffle of the kinds gives this measure a value."
        level: ChanceLevel[Undefined] = chance_level(number, draws)
        level = explain(level, reason)
        return (mean if isinstance(mean := level["mean"], Undefined) else explain(number - mean, reason)), level

    def beside(self, values: Mapping[str, float | Undefined], shuffled: Mapping[str, Floats]) -> Tree:
        """`NAME_excess` and `NAME_chance` for each measure that is given with its value in each shuffle."""
        summary: Tree = {}
        for name, draws in shuffled.items():
            summary[f"{name}_excess"], summary[f"{name}_chance"] = self.excess(values[name], draws)
        return summary


def _stays(session: SessionTurns) -> Indices:
    """A number for each player, shared by those who came and went together."""
    wrote = session.texts != "" if session.distinct else session.played
    wrote = session.present if session.is_conversation else wrote  # Silence is no dropout.
    stays = []
    for step in (1, -1):
        away, silent = ((there[:, ::step].cumsum(axis=1) == 0).sum(axis=1) for there in (session.present, wrote))
        stays.append(np.where(silent - away < SILENT_ROUNDS, away, silent))
    return np.unique(stays[0] * (len(session.rounds) + 1) + stays[1], return_inverse=True)[1]
