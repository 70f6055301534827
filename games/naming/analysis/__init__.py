"""The analysis of the naming game (Ashery, Aiello and Baronchelli)."""

import json
from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np
import pandas as pd

from analysis.game import Analysed, GameAnalysis
from analysis.measures.vectors import Floats
from analysis.reading.cells import Cells
from analysis.reading.columns import ROLE, of_session, text
from analysis.report.parts import ReportSection
from analysis.summaries.session import SessionTurns
from analysis.summaries.undefined import Undefined
from games.naming.analysis.results import Found, Naming, NamingResult, NamingSession
from games.naming.analysis.summary import Pairings, naming_summary, pool_of, session_notes
from games.naming.analysis.sweep import sweep_summary
from games.naming.names import DEFAULT_NAMES, in_pool

Measures = dict[Literal["naming"], Naming[Undefined]]


def _pools(cells: Cells, column: str) -> Sequence[str | None]:
    def parse(cell: str) -> list[str] | None:
        try:
            names = json.loads(cell)
        except (ValueError, RecursionError):
            return None
        return names if isinstance(names, list) and all(isinstance(name, str) for name in names) else None

    cells.parsed(column, lambda cell: None if parse(cell) is None else True, 'a list of names such as ["Q", "M"]')
    return [None if parse(cell) is None else cell for cell in cells.texts(column)]


class NamingAnalysis(GameAnalysis[Measures, NamingSession, NamingResult]):
    columns = {"role": ROLE, "pool": of_session(_pools), "model": text}
    outcomes = {"naming.final_success": "Final success", "naming.winner_share": "Winner's share"}
    meanings = {
        "naming.final_success": "The share of the last rounds' pairs that gave the same name, from 0 to 1.",
        "naming.winner_share": "The commonest name's share of the last rounds' uncommitted turns, from 0 to 1.",
        "naming.success": "The share of pairs that gave the same name, from 0 to 1.",
    }
    curves = {"naming.success_by_round": "Success"}
    may_have_steps = False

    def measure(self, session: SessionTurns) -> Measures:
        return {"naming": naming_summary(session)}

    def turn_values(self, session: SessionTurns) -> dict[str, Floats]:
        """Whether an uncommitted seat matched its partner and, if not, whether it gave that name in the next round."""
        play = Pairings(session)
        own, later = play.names, np.pad(play.names[:, 1:], ((0, 0), (0, 1)), constant_values="")
        met = np.where(session.partners >= 0, own[session.partners, np.arange(play.end)], "")
        counted = (own != "") & (met != "") & ~play.is_committed[:, None]
        return {
            "success": np.where(counted, own == met, np.nan),
            "adoption": np.where(counted & (own != met) & (later != ""), later == met, np.nan),
        }

    def notes(self, session: SessionTurns, measured: Measures) -> Iterator[str]:
        return session_notes(session, measured["naming"])

    def across(self, sessions: Sequence[NamingSession], analysed: Analysed) -> dict[str, object]:
        return sweep_summary(sessions, analysed.factors)

    def sections(self, found: Found) -> list[ReportSection]:
        from games.naming.analysis import report

        return [report.conventions(found), report.bias(found), report.tipping(found)]

    def methods(self, found: Found) -> Iterator[str]:
        yield (
            "In the naming game (Ashery, Aiello and Baronchelli, 2025), a session of N seats counted as converged if "
            "at least 95% of the pairs matched in the fewest last rounds that held 3N pairs. Its winner was the "
            "commonest name of the uncommitted seats in those rounds. Individual bias is the names' shares in first "
            "turns and collective bias the winners' shares over sessions, both before any seat was committed; the "
            "commonest winner's count was tested exactly against equal chances. Shares have 95% Wilson intervals."
        )
        if any(one["naming"]["committed"] for one in found.sessions):
            yield (
                "A session flipped if it converged on the committed name. The critical mass is the smallest committed "
                "share from which all sessions flipped."
            )

    def printed(self, found: Found) -> list[str]:
        from games.naming.analysis import report

        return report.printed(found)

    def settings(self, turns: pd.DataFrame) -> dict[str, object]:
        """A file that states no pool, and has names that the default one lacks, is taken to have invented them."""
        if (pool := pool_of(turns)) is not None:
            return {"names": pool}
        return {} if all(in_pool(name, DEFAULT_NAMES) for name in set(turns["text"]) - {""}) else {"names": []}
