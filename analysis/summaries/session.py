"""One session's turns as [player, round] arrays."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from analysis.coding.built_in import Judge
from analysis.limits import check_span
from analysis.measures.vectors import Flags, Floats, Indices, unit
from analysis.options import Options
from analysis.reading.columns import (
    IN_CONVERSATION,
    LOST_PLAYERS,
    OF_MESSAGES,
    OF_PARTS,
    OF_STEPS,
    OF_TEXTS,
    SHARED,
    STEP_RANK,
)
from analysis.results import Kind
from analysis.summaries.undefined import Undefined
from language.codes import ENGLISH, default_embedder, is_english, name_of
from language.embedder import embed
from language.english import are_mostly_foreign
from language.syntax import Parse, parse

T = TypeVar("T")
KINDS: tuple[Kind, Kind] = ("human", "agent")


def in_order(names: Iterable[str]) -> list[str]:
    """The distinct names, with "run 2" before "run 10"."""

    def key(name: str) -> tuple[str, str]:
        return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), name

    return sorted(set(names), key=key)


def in_conversation(turns: pd.DataFrame) -> Flags:
    """Flag the rows of a conversation: its messages, and its empty rows."""
    return np.asarray(turns[IN_CONVERSATION].notna()) if IN_CONVERSATION in turns else np.zeros(len(turns), bool)


def is_conversation(turns: pd.DataFrame) -> bool:
    return bool(in_conversation(turns).any())


def are_messages(turns: pd.DataFrame) -> Flags:
    """A message keeps its number when its text is erased."""
    return in_conversation(turns) & (np.asarray(turns["message"].notna()) if "message" in turns else False)


def were_answered(turns: pd.DataFrame) -> Flags:
    """A turn with no status was answered if it has a text or, in a session without texts, a value of its game's.

    In a conversation, the answered turns are the messages.
    """
    status, erased = (turns.get(column, pd.Series(None, turns.index, object)) for column in ("status", "erased"))
    said = turns["text"] != ""
    if not said.any():
        said = (
            turns[turns.columns.difference([*SHARED, *OF_STEPS, *OF_PARTS, STEP_RANK, "payoff", "total"])]
            .notna()
            .any(axis="columns")
        )
    answered = np.where(status.isna(), said | erased.notna(), status == "answered")
    return np.where(in_conversation(turns), are_messages(turns), answered)


def were_asked(turns: pd.DataFrame) -> Flags:
    """A skipped turn only holds a seat's role and payoff. It is neither answered nor missed, and nor is silence."""
    status = turns.get("status", pd.Series(None, turns.index, object))
    is_absence = status.isin(["missed", "failed"])
    return np.where(in_conversation(turns), are_messages(turns) | is_absence, status != "skipped")


def first_seats(turns: pd.DataFrame) -> pd.DataFrame:
    """One turn of each seat that is there from the start."""
    session = SessionTurns(turns, Options())
    return turns[turns["player"].isin(np.array(session.players)[session.present[:, 0]])].drop_duplicates("player")


def own_options(turns: pd.DataFrame, options: Options) -> Options:
    """The options for one session, with its own language and embedder wherever none was chosen."""
    own = {name: next(iter(turns[name].dropna()), "") if name in turns else "" for name in OF_TEXTS}
    language = options.language or own["language"]
    chosen = options.embedding_model if "embedding_model" in options.model_fields_set else ""
    embedder = chosen or own["embedder"] or default_embedder(language or ENGLISH)
    return options.model_copy(update={"language": language, "embedding_model": embedder})


class SessionTurns:
    """The rounds run from the first to the last with no gap. A turn that has no row is blank in every column.

    In a game with steps, a player's turns of one round share a cell, unless a `step` is asked for.
    """

    def __init__(
        self,
        turns: pd.DataFrame,
        options: Options,
        judges: Sequence[Judge] = (),
        norms: Mapping[str, float] | None = None,
        *,
        ratings: pd.DataFrame | None = None,
        abridged: bool = False,
    ) -> None:
        self.turns, self.options, self.judges, self.norms = turns, own_options(turns, options), judges, norms
        self.was_embedded = False
        self.has_steps = STEP_RANK in turns and bool(turns[STEP_RANK].notna().any())
        self.is_conversation = is_conversation(turns)
        self.ratings, self.abridged = ratings, abridged
        rounds = turns["round"].to_numpy()
        self._rows, names = pd.factorize(turns["player"], sort=True)
        check_span(turns["session"].iloc[0], len(names), rounds.min(), rounds.max(), len(turns))
        self.rounds: list[int] = list(range(rounds.min(), rounds.max() + 1))
        self._columns = rounds - self.rounds[0]
        self.players: list[str] = list(names)
        # Ties and shuffles depend on the players' order, so it comes from what they wrote and not from their names.
        written = list(zip(self.column("text", "").tolist(), self.per_player("kind"), strict=True))
        order = sorted(range(len(names)), key=written.__getitem__)
        self.players, self._rows = list(names[order]), np.argsort(order)[self._rows]
        self.row = {player: row for row, player in enumerate(self.players)}
        self.texts = self.column("text", "")
        self.distinct: list[str] = sorted(set(turns["text"]) - {""})
        kinds = self.per_player("kind")
        self.scripted = kinds.count("scripted")
        self.kinds = ["human" if kind == "scripted" else kind or "unknown" for kind in kinds]
        self.is_kind: dict[str, Flags] = {kind: np.array(self.kinds) == kind for kind in KINDS}

    def column(self, name: str, blank: object = None, step: str | None = None) -> NDArray[Any]:
        """[player, round], all blank if the transcript has no such column. Several turns give their last value."""
        cells = np.full((len(self.players), len(self.rounds)), blank, dtype=object)
        if name in self.turns:
            values = self.turns[name].to_numpy()
            filled = pd.notna(values)
            if self.has_steps:
                filled = filled & np.asarray(self.turns[name] != "")
            if step is not None:
                filled = filled & np.asarray(self.turns.get("step") == step)
            cells[self._rows[filled], self._columns[filled]] = values[filled]
        return cells

    def numbers(self, name: str, step: str | None = None) -> Floats:
        """[player, round], NaN where blank. Several turns give their mean, summed payoff or last total."""
        if not self.has_steps or step is not None or name == "total" or name not in self.turns:
            return self.column(name, np.nan, step).astype(float)
        values = self.turns[name].astype(float).to_numpy()
        sums, counts = self.sum_by_round(np.nan_to_num(values)), self.sum_by_round(~np.isnan(values))
        return np.where(counts, sums if name == "payoff" else sums / np.maximum(counts, 1), np.nan)

    def sum_by_round(self, values: NDArray[Any]) -> NDArray[Any]:
        """[player, round]: the sum of a number or a flag that is given for each row of `turns`."""
        sums = np.zeros((len(self.players), len(self.rounds)), np.result_type(values, int))
        np.add.at(sums, (self._rows, self._columns), values)
        return sums

    def due(self, every_round: bool = False) -> Indices:
        """[player, round]: the turns that were asked for. With `every_round`, a round with no row counts as one."""
        asked = self.sum_by_round(were_asked(self.turns))
        return asked + (self.present & ~self.played) if every_round and not self.is_conversation else asked

    @cached_property
    def steps(self) -> list[str]:
        """The names of the steps, in order."""
        return list(self.turns.sort_values(STEP_RANK)["step"].dropna().unique()) if self.has_steps else []

    @property
    def own_columns(self) -> list[str]:
        """The columns that hold the game's values."""
        of_structure = [*OF_STEPS * self.has_steps, *OF_MESSAGES * self.is_conversation]
        return list(self.turns.columns.difference([*SHARED, STEP_RANK, IN_CONVERSATION, LOST_PLAYERS, *of_structure]))

    def per_player(self, name: str) -> list[str]:
        """A column that is the same in all of a player's turns, or "" where it is blank."""
        return [max(row) for row in self.column(name, "")]

    def by_player(self, values: Iterable[T]) -> dict[str, T]:
        named = dict(zip(self.players, values, strict=True))
        return {player: named[player] for player in in_order(named)}

    @cached_property
    def played(self) -> Flags:
        """[player, round]: whether the transcript has a row."""
        return self.column("player", "") != ""

    @cached_property
    def phase_starts(self) -> dict[int, int]:
        """The number of each phase, by the place in `rounds` at which it starts."""
        starts: dict[int, int] = {}
        for place, phase in enumerate(np.fmax.reduce(self.numbers("phase"), axis=0)):
            if phase > max(starts.values(), default=-1):
                starts[place if starts else 0] = int(phase)
        return starts or {0: 1}

    @cached_property
    def present(self) -> Flags:
        """[player, round]: a seat is there from the phase of its first turn to that of its last."""
        phase = np.searchsorted(list(self.phase_starts), np.arange(len(self.rounds)), side="right")
        own = np.where(self.played, phase, np.nan)
        return (np.nanmin(own, axis=1)[:, None] <= phase) & (phase <= np.nanmax(own, axis=1)[:, None])

    @property
    def seats_change(self) -> bool:
        return not self.present.all()

    def where_present(self, values: Iterable[float], *places: int) -> list[float | Undefined]:
        """A value per player, undefined for a seat that was not there at each of these places in `rounds`."""
        absent = Undefined("The seat was not there in a round that this needs.")
        there = np.asarray(self.present[:, list(places)].all(axis=1))
        return [value if is_there else absent for value, is_there in zip(values, there, strict=True)]

    @property
    def texts_to_read(self) -> list[str]:
        """The texts on which to judge the embedder. A message is too short for that, so each player's are joined."""
        if not self.is_conversation:
            return self.distinct
        return sorted({" ".join(texts).strip() for _, texts in self.turns["text"].groupby(self._rows)} - {""})

    def embed(self, texts: Sequence[str]) -> Floats:
        self.was_embedded = True
        return unit(embed(texts, self.options.embedding_model))

    @cached_property
    def text_rows(self) -> Indices:
        """[player, round]: each text's place in `distinct`, or -1."""
        rows = {text: row for row, text in enumerate(self.distinct)}
        return np.array([[rows.get(text, -1) for text in player] for player in self.texts])

    @cached_property
    def vectors(self) -> Floats:
        """A row per distinct text, and a last row of NaN, which -1 selects.

        Each session is embedded by itself: an embedding's last digits depend on its batch, and a session's result
        must not depend on what it is analysed with.
        """
        return np.pad(self.embed(self.distinct), ((0, 1), (0, 0)), constant_values=np.nan)

    @cached_property
    def e(self) -> Floats:
        return self.vectors[self.text_rows]

    @cached_property
    def partners(self) -> Indices:
        """[player, round]: the partner's row, or -1. A session in which partners do not name each other has none."""
        return np.full_like(self._named, -1) if self._one_sided else self._named

    @cached_property
    def _named(self) -> Indices:
        return np.array([[self.row.get(partner, -1) for partner in player] for player in self.column("partner")])

    @cached_property
    def _one_sided(self) -> str:
        named = self._named
        theirs = np.where(named >= 0, np.take_along_axis(named, named, axis=0), -1)
        for place, row in np.argwhere(((theirs >= 0) & (theirs != np.arange(len(named))[:, None])).T)[:1]:
            first, second, third = (self.players[each] for each in (row, named[row, place], theirs[row, place]))
            return (
                f"Partners do not name each other: in round {self.rounds[place]}, {first!r} names {second!r}, "
                f"who names {third!r}."
            )
        return ""

    @property
    def lacks_start(self) -> str:
        """Why a measure of how the session began is undefined, or "" if its first round is there."""
        first = self.rounds[0]
        return f"This needs the session's start, and the transcript begins in round {first}." if first > 1 else ""

    @cached_property
    def parses(self) -> dict[str, Parse]:
        return dict(zip(self.distinct, parse(self.distinct), strict=True))

    @cached_property
    def lacks_english(self) -> str:
        """Why a measure that uses the parser or the norms is undefined, or "" if the texts are English."""
        if not is_english(language := self.options.language or ENGLISH):
            return f"This needs English, and the session is in {name_of(language)}."
        is_foreign = are_mostly_foreign(self.distinct)
        return "This needs English, and most of the session's texts are not English." if is_foreign else ""

    def lacks_kind(self, *kinds: str, during: slice = slice(None)) -> str:
        """Why a measure of these kinds is undefined, or "" if each is there in one of the rounds `during`."""
        absent = [kind for kind in kinds if kind in KINDS and not self.is_kind[kind].any()]
        if absent and set(self.kinds) == {"unknown"}:
            return "The transcript has no kind column to tell humans from agents."
        if absent:
            return f"The session has no {absent[0]}s."
        away = [kind for kind in kinds if kind in KINDS and not self.present[self.is_kind[kind], during].any()]
        return f"No {away[0]} was there in the rounds that this needs." if away else ""

    def lacks_rounds(self, needed: int) -> str:
        return f"This needs {needed} rounds; the session has {len(self.rounds)}." if len(self.rounds) < needed else ""

    def lacks_partners(self) -> str:
        return (
            ""
            if (self.partners >= 0).any()
            else self._one_sided or "The transcript has no partner column, or it is blank."
        )
