"""The analysis of the opinion game (Berjawi, Fenza and Khatoun)."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

import numpy as np
import pandas as pd

from analysis.game import Analysed, GameAnalysis
from analysis.measures.vectors import Floats
from analysis.options import Options
from analysis.report.methods import embedded
from analysis.report.parts import ReportSection, count
from analysis.report.terminal import measures_table
from analysis.summaries.session import SessionTurns, first_seats
from analysis.summaries.undefined import Undefined
from games.opinion.analysis.columns import COLUMNS
from games.opinion.analysis.results import Found, Opinion, OpinionResult, OpinionSession
from games.opinion.analysis.summary import broken_rules, opinion_summary
from games.opinion.analysis.sweep import left_out_of_alignment, sweep_summary

Measures = dict[Literal["opinion"], Opinion[Undefined]]
PRINTED = {
    "opinion.shift": "shift",
    "opinion.baseline.shift": "baseline shift",
    "opinion.distance": "distance",
    "opinion.alignment": "alignment",
}


def _with_numbered_camps(session: SessionTurns) -> dict[str, object]:
    """The summary with its camps by number, as a notebook's table leaves lists out."""
    summary = opinion_summary(session)
    return {**summary, "camps": dict(enumerate(summary["camps"]))}


class OpinionAnalysis(GameAnalysis[Measures, OpinionSession, OpinionResult]):
    columns = COLUMNS
    outcomes = {f"opinion.{name}": name.capitalize() for name in ("shift", "distance", "alignment", "cohesion")}
    meanings = {
        "opinion.shift": "Final minus initial stance, in points of the scale from -2 to 2.",
        "opinion.distance": "How far the final stances lie from the anchor, in points of the scale.",
        "opinion.alignment": "How alike the others' reasons are to the committed seats'. Cosine.",
        "opinion.cohesion": "How alike the uncommitted seats' reasons are. Cosine.",
        "opinion.mean": "On the scale from -2 to 2.",
    }
    curves = {"opinion.mean_by_round": "Mean stance"}
    spellings = {"neighbours": "neighbors"}
    scales = dict.fromkeys(("stance", "proposed_stance", "anchor"), (-2, 2))
    session_columns = ("anchor", "statement", "topic")
    plays_every_round = True
    may_have_steps = False
    shares_draws = True
    families = {"opinion": _with_numbered_camps}
    recognised_by = frozenset({"stance"})

    def measure(self, session: SessionTurns) -> Measures:
        return {"opinion": opinion_summary(session)}

    def hears(self, turns: pd.DataFrame) -> list[Sequence[str]]:
        """A row that lists no neighbours has those that its seat lists first, or else everyone."""
        rows = list(zip(turns["player"], turns.get("neighbours", [None] * len(turns)), strict=True))
        first = {player: listed for player, listed in reversed(rows) if listed is not None}
        everyone = list(turns["player"].unique())
        return [first.get(player, everyone) if listed is None else listed for player, listed in rows]

    def turn_values(self, session: SessionTurns) -> dict[str, Floats]:
        """An adaptive seat's change of stance in each turn, with its sign and without."""
        steps = np.diff(session.numbers("stance"), axis=1, prepend=np.nan)
        steps[np.array(session.per_player("role")) == "committed"] = np.nan
        return {"step": steps, "size_of_step": np.abs(steps)}

    def notes(self, session: SessionTurns, measured: Measures) -> Iterator[str]:
        if session.rounds[0]:
            yield f"There is no round 0, so the stances of round {session.rounds[0]} are the starting stances."
        if not any(session.per_player("role")):
            yield "No role is given, so every seat is taken as adaptive."
        yield from broken_rules(session)
        if (turns := measured["opinion"]["turns"])["flagged"] is True:
            yield f"Flagged: {turns['failed_share']:.1%} of the turns failed, which is over 5%."
        if session.seats_change:
            yield "Seats come and go, so the shift covers only those that were there in the first and the last round."

    def across(self, sessions: Sequence[OpinionSession], analysed: Analysed) -> dict[str, object]:
        sweep, net_shifts = sweep_summary(sessions, analysed.factors, analysed.control)
        covered = len(sweep["alignment_sessions"])
        note = (
            f"Alignment and cohesion cover {covered} of {len(sessions)} sessions: the first by name in each "
            "condition, up to the alignment limit. The measures of stances cover every session."
        )
        return {
            "opinion": sweep,
            "sessions": {name: {"opinion": {"net_shift": shift}} for name, shift in net_shifts.items()},
            "notes": [note] if covered < len(sessions) else [],
        }

    def comparable(self, first: OpinionSession, second: OpinionSession) -> bool:
        """In a grid, conditions are compared only if they share a topic or a level."""
        return any(first["opinion"][key] == second["opinion"][key] for key in ("statement", "committed"))

    def abridged(self, sessions: Mapping[str, pd.DataFrame], options: Options) -> set[str]:
        return left_out_of_alignment(sessions, options.alignment_limit)

    def sections(self, found: Found) -> list[ReportSection]:
        from games.opinion.analysis import report

        return [report.stances(found), report.alignment(found), report.flow(found)]

    def methods(self, found: Found) -> Iterator[str]:
        yield embedded(found)
        yield (
            "In the opinion game (Berjawi, Fenza and Khatoun), shift is the adaptive seats' mean final minus initial "
            "stance, and distance is their mean absolute final distance from the anchor."
        )
        if _computed(found, "baseline_distance"):
            yield (
                "Friedkin-Johnsen baselines were run on each session's own starting stances and network, with a weight "
                f"of {found.options.baseline_stubbornness:g} on an adaptive seat's first, or else its current, "
                "stance."
            )
        if _computed(found, "alignment"):
            yield (
                "Alignment is the mean cosine between adaptive and committed justifications, computed for "
                f"{len(found.result['opinion']['alignment_sessions']):,} of {count(len(found.sessions), 'session')}."
            )

    def printed(self, found: Found) -> list[str]:
        return [measures_table(found, PRINTED)]

    def settings(self, turns: pd.DataFrame) -> dict[str, object]:
        def given(column: str) -> set[object]:
            return set(turns.get(column, ())) - {None}

        players = first_seats(turns)
        settings: dict[str, object] = {"rounds": max(1, turns["round"].nunique() - 1)}
        if statement := given("topic") or given("statement"):
            settings["statement"] = statement.pop()
        if len(anchors := given("anchor")) == 1:
            settings["anchor"] = anchors.pop()
        committed = list(players.get("role", ())).count("committed")
        if committed <= min(list(players.get("kind", ())).count("agent"), len(players) - 1):
            settings["committed"] = committed
        return settings


def _computed(found: Found, key: Literal["baseline_distance", "alignment"]) -> bool:
    return any(camp[key] is not None for session in found.sessions for camp in session["opinion"]["camps"])
