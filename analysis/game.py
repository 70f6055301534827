"""What a game tells the analysis. docs/developing/game-analysis.md is the manual."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Generic, NamedTuple

import pandas as pd
from typing_extensions import TypeVar

from analysis.coding.built_in import BuiltInCodebook
from analysis.measures.results import Level
from analysis.measures.vectors import Floats
from analysis.options import Options
from analysis.reading.columns import Reader
from analysis.report.parts import Findings, ReportSection
from analysis.report.terminal import measures_table
from analysis.results import SessionResult, StudyResult
from analysis.summaries.session import SessionTurns
from analysis.summaries.undefined import Tree

M = TypeVar("M", default=Tree)
S = TypeVar("S", bound=SessionResult, default=Any)
R = TypeVar("R", bound=StudyResult, default=Any)


class Analysed(NamedTuple):
    """The results of all sessions that were analysed together, of whatever game. Each has its own `undefined`."""

    sessions: Sequence[SessionResult]
    by_condition: Mapping[str, Sequence[SessionResult]]
    compared: Sequence[tuple[str, str]]
    reflections: pd.DataFrame | None
    options: Options
    factors: Mapping[str, Mapping[str, Level]] = {}
    """By factor, the level of each session that has one."""
    control: str = ""
    """The condition that the plan or the options name as the control."""


class GameAnalysis(Generic[M, S, R]):
    """A game's `analysis` module defines one subclass. Most need only `columns`, `outcomes`, `curves` and `measure`.

    A game may name the types of its measures (M), of a session's result (S) and of the whole result (R).
    """

    columns: Mapping[str, Reader] = {}
    """The transcript's columns that the game adds, each with how it is read."""
    outcomes: Mapping[str, str] = {}
    """The numbers on which conditions are compared: a title for each dotted path in what `measure` gives."""
    meanings: Mapping[str, str] = {}
    """What the plan's page says of an outcome's meaning and unit. The first key with which its path starts counts."""
    descriptive: Mapping[str, str] = {}
    """Titles of numbers that are shown by condition but are no evidence, as they can differ when nothing does."""
    curves: Mapping[str, str] = {}
    """Titles of lists with one number for each of the session's rounds."""

    spellings: Mapping[str, str] = {}
    """Another header under which a file may hold one of the `columns`."""
    scales: Mapping[str, tuple[int, int]] = {}
    """The ends of the `columns` that a file may hold on another scale, which is then stretched onto them."""
    session_columns: Sequence[str] = ()
    """The `columns` that hold for both players in a file with one row per pair."""
    plays_every_round = False
    """Whether a seat that is there has a turn in each round, so that a turn with no row counts as missing."""
    may_have_steps = True
    """Whether a `step` column is read, so that a player can have several turns in a round."""
    has_conversation = False
    """Whether the game's rows are messages, so that its files need no `round` and no `message` column."""
    roles: Sequence[str] = ()
    """The values of the game's `role` column, to which the import page matches those of a file."""
    roles_name_players = False
    """Whether a conversation's file with no `player` column is read as having one player in each role and group."""
    shares_draws = False
    """Whether run k of a simulation starts from the same draws in every condition, which makes the run a block."""
    families: Mapping[str, Callable[[SessionTurns], object]] = {}
    """Parts of `measure` that `analysis.notebook.measure` can compute without the rest."""
    recognised_by: frozenset[str] | None = None
    """The columns that mark a session which names no game. Only for formats that lack the `game` column."""
    codebook = BuiltInCodebook()
    """What judges score. It counts only for the game that a transcript with no sign of another is taken for."""
    in_every_result = False
    """Whether `across` is called even if no session is of this game."""

    def __init__(self, name: str) -> None:
        self.name = name

    def measure(self, session: SessionTurns) -> M | Tree:
        """One session's measures. NaN becomes null, for the reason that `explain` gave it."""
        return {}

    def turn_values(self, session: SessionTurns) -> Mapping[str, Floats]:
        """[player, round] numbers to split by model, persona and what was told. By default, the columns of numbers."""
        return {
            column: session.numbers(column)
            for column in session.own_columns
            if all(isinstance(cell, int | float) for cell in session.turns[column].dropna().unique().tolist())
        }

    def hears(self, turns: pd.DataFrame) -> Iterable[Sequence[str]]:
        """For each row of one game, the players whose texts of that step its player is then shown.

        They are the context in which later texts are coded. By default it is the partner. Messages need no such rule.
        """
        return [[name] if isinstance(name, str) else [] for name in turns.get("partner", [None] * len(turns))]

    def notes(self, session: SessionTurns, measured: M) -> Iterable[str]:
        """What a reader should know about this session."""
        return ()

    def across(self, sessions: Sequence[S], analysed: Analysed) -> Mapping[str, object]:
        """What crosses this game's sessions. It is merged into the result, key by key, and its `notes` are added."""
        return {}

    def comparable(self, first: S, second: S) -> bool:
        """Whether to test two conditions against each other, given a session of each."""
        return True

    def abridged(self, sessions: Mapping[str, pd.DataFrame], options: Options) -> set[str]:
        """The sessions for which the costly measures are left out. Each gets `SessionTurns.abridged`."""
        return set()

    def curves_in(self, sessions: Sequence[S]) -> Mapping[str, str]:
        """The `curves`, for a game in which they depend on the data."""
        return self.curves

    def sections(self, found: Findings[S, R]) -> list[ReportSection]:
        """This game's part of the report: by default a figure for each curve and outcome, and a table of sessions."""
        from analysis.report.standard import standard_section

        return [standard_section(found, self.curves_in(found.sessions), self.outcomes)]

    def methods(self, found: Findings[S, R]) -> Iterable[str]:
        """Sentences for the report's methods paragraph."""
        return ()

    def printed(self, found: Findings[S, R]) -> Iterable[str]:
        """Blocks of text for the terminal."""
        return [measures_table(found, self.outcomes)]

    def settings(self, turns: pd.DataFrame) -> Mapping[str, object]:
        """The game's settings that a session's transcript shows, for importing it on the site."""
        return {}
