"""The analysis of the reference game (Clark and Wilkes-Gibbs; Hawkins, Frank and Goodman)."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from analysis.game import Analysed, GameAnalysis
from analysis.measures.vectors import Floats
from analysis.report.parts import ReportSection
from analysis.report.terminal import measures_table
from analysis.summaries.conditions import by_condition, curve_over_sessions
from analysis.summaries.session import SessionTurns
from analysis.summaries.undefined import Undefined
from games.reference.analysis.columns import COLUMNS, DIRECTOR, MATCHER
from games.reference.analysis.results import Found, Reference, ReferenceResult, ReferenceSession
from games.reference.analysis.summary import reference_summary, session_notes

Measures = dict[Literal["reference"], Reference[Undefined]]
LISTS = ("accuracy_by_repetition", "words_by_repetition", "matcher_spoke_by_repetition", "stability_by_repetition")


class ReferenceAnalysis(GameAnalysis[Measures, ReferenceSession, ReferenceResult]):
    columns = COLUMNS
    outcomes = {
        "reference.accuracy": "Accuracy (share of picks)",
        "reference.final_accuracy": "Accuracy in the last repetition",
        "reference.accuracy_change": "Accuracy, last minus first repetition",
        "reference.words": "Director's words per round",
        "reference.final_words": "Director's words in the last repetition",
        "reference.words_change": "Director's words, last minus first repetition",
        "reference.matcher_spoke": "Share of rounds in which a matcher wrote",
        "reference.final_stability": "Stability in the last repetition (cosine)",
    }
    meanings = {
        "reference.accuracy_change": "The change in the share of right picks, from -1 to 1.",
        "reference.accuracy": "The share of right picks over all rounds, from 0 to 1.",
        "reference.final_accuracy": "The share of right picks, from 0 to 1.",
        "reference.final_stability": "How alike a picture's last two descriptions are.",
        "reference.matcher_spoke": "From 0 to 1.",
        "reference": "In words for each round.",
    }
    has_conversation = True
    roles = (DIRECTOR, MATCHER)
    roles_name_players = True
    recognised_by = frozenset(COLUMNS)

    def measure(self, session: SessionTurns) -> Measures:
        return {"reference": reference_summary(session)}

    def turn_values(self, session: SessionTurns) -> Mapping[str, Floats]:
        """A silent matcher has no row, so a split of the rows would count only the rounds that needed questions."""
        return {}

    def notes(self, session: SessionTurns, measured: Measures) -> Iterator[str]:
        return session_notes(session, measured["reference"])

    def across(self, sessions: Sequence[ReferenceSession], analysed: Analysed) -> dict[str, object]:
        means = {}
        for condition, own in by_condition(sessions).items():
            repetitions = max((one["reference"]["repetitions"] for one in own), key=len)
            counted: list[ReferenceSession] = [{**one, "rounds": one["reference"]["repetitions"]} for one in own]
            means[condition] = {
                name: {"rounds": repetitions, **curve_over_sessions(counted, f"reference.{name}")} for name in LISTS
            }
        is_mixed = len({one["reference"]["unit"] for one in sessions}) > 1
        notes = ["Some sessions count words and others characters, which cannot be compared."] * is_mixed
        return {"reference": means, "notes": notes}

    def sections(self, found: Found) -> list[ReportSection]:
        from games.reference.analysis import report

        return [report.repetitions(found, self.outcomes)]

    def methods(self, found: Found) -> Iterator[str]:
        yield (
            "In the reference game (Clark and Wilkes-Gibbs, 1986; Hawkins, Frank and Goodman, 2020), each measure was "
            "averaged over a session's rounds in each repetition. Accuracy is the share of right picks. The director's "
            "words were split on white space; in a language without spaces, characters were counted. Stability is the "
            "cosine of the director's joined messages with those for the same target one repetition earlier."
        )

    def printed(self, found: Found) -> list[str]:
        keys = ("accuracy", "final_accuracy", "words", "final_words", "matcher_spoke", "final_stability")
        return [measures_table(found, {f"reference.{key}": key.replace("_", " ") for key in keys})]
