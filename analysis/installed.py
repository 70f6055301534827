"""Finding each game's analysis."""

import logging
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from importlib import import_module
from typing import NamedTuple

import pandas as pd

from analysis.coding.built_in import BuiltInCodebook
from analysis.game import GameAnalysis
from analysis.neutral import NeutralAnalysis
from analysis.part_paths import joined, titled_by_part
from analysis.results import SessionResult, games_of
from analysis.summaries.undefined import under
from language.tables import MISSING, header_key
from sessions.game_packages import folders, packages

log = logging.getLogger(__name__)


@cache
def analyses() -> dict[str, GameAnalysis]:
    """The analysis of each installed game. One that cannot be loaded must not stop those of the others."""
    present = folders("analysis") | folders("analysis.py")
    found: dict[str, GameAnalysis] = {}
    for name, package in packages().items():
        try:
            found[name] = (
                _defined(f"{package}.analysis")(name) if name in present else NeutralAnalysis(name, "has no analysis")
            )
        except Exception as error:
            log.exception("The analysis of the game %r cannot be loaded", name)
            found[name] = NeutralAnalysis(name, f"has an analysis that cannot be loaded ({error!r})")
    return found


def _defined(module: str) -> type[GameAnalysis]:
    classes = {
        value
        for value in vars(import_module(module)).values()
        if isinstance(value, type) and issubclass(value, GameAnalysis) and value.__module__.startswith(module)
    }
    if len(classes) != 1:
        raise TypeError(f"{module} must define one subclass of GameAnalysis, and defines {len(classes)}")
    return classes.pop()


def analysis_of(game: str) -> GameAnalysis:
    return analyses().get(game) or NeutralAnalysis(game, "is not installed here")


def game_named(cell: str) -> str | None:
    """Return the game that a cell of the `game` column names, in any spelling."""
    if cell.casefold() in MISSING:
        return None
    return next((name for name in analyses() if header_key(name) == header_key(cell)), cell)


def by_game(sessions: Iterable[SessionResult]) -> list[tuple[GameAnalysis, list[SessionResult]]]:
    """Each game that was played, with the results of its sessions."""
    played: dict[str, list[SessionResult]] = {}
    for own in (own for session in sessions for own in games_of(session).values()):
        played.setdefault(own["game"], []).append(own)
    return [(analysis_of(game), played[game]) for game in sorted(played)]


class PlayedPart(NamedTuple):
    """A game in one part, with each session's result in it. In a study without parts, the name is ""."""

    name: str
    game: GameAnalysis
    sessions: list[SessionResult]

    def titles(self, of_game: Mapping[str, str]) -> dict[str, str]:
        """Return the game's titles by path as the whole study names them."""
        return titled_by_part(self.name, self.sessions[0].get("title", ""), of_game)


def by_part(sessions: Iterable[SessionResult]) -> list[PlayedPart]:
    """Each game of each part that was played."""
    played: dict[str, list[SessionResult]] = {}
    for session in sessions:
        for name in session.get("parts", ()):
            played.setdefault(name, [])
        for name, own in games_of(session).items():
            reasons = session.get("undefined", {})
            played.setdefault(name, []).append(own | {"undefined": under(reasons, joined(name, ""))} if name else own)
    return [PlayedPart(name, game, own) for name, results in played.items() for game, own in by_game(results)]


def recognise(filled: Collection[str]) -> str:
    """The game of a session that names none: the one that the most of its filled columns speak for."""
    games = (game for game in analyses().values() if not game.has_conversation)  # Reading names a conversation's game.
    marks = {game.name: game.recognised_by for game in games if game.recognised_by is not None}
    return max((name for name in marks if marks[name].issubset(filled)), key=lambda name: len(marks[name]))


def built_in_codebook() -> BuiltInCodebook:
    """Judges and their files name no game, so they score by the codebook of the game that needs no sign."""
    return analysis_of(recognise(())).codebook


def game_of(turns: pd.DataFrame) -> str:
    """The game of one session's clean turns."""
    if "game" in turns and isinstance(named := turns["game"].iloc[0], str):
        return named
    return recognise(turns.columns[turns.notna().any()])
