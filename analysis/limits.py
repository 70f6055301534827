"""The sizes at which an analysis takes a sample or refuses. An estimate reads this file without loading pandas."""

import psutil

from analysis.options import Options
from language.errors import InputError
from language.tables import LIMITS, Limits

# An analysis keeps the whole transcript in memory, and the embeddings of one session at a time.
BYTES_PER_TURN = 2_000
BYTES_PER_EMBEDDED_TURN = 12_000
# Reading a file takes up to this many times its size.
BYTES_PER_FILE_BYTE = 5
# The site plays up to 1,000 rounds after an opening one. A longer span of rounds must be mostly filled with turns.
PLAYABLE_ROUNDS = 1_001
SMALL_GRID = 100_000
CELLS_PER_TURN = 10


def _memory() -> int:
    return int(psutil.virtual_memory().total)


def file_limits() -> Limits:
    """Return the largest table that this machine's memory can take. Any machine may try one of the usual limits."""
    size, rows = _memory() // BYTES_PER_FILE_BYTE, _memory() // BYTES_PER_TURN
    return Limits(max(LIMITS.size, size), max(LIMITS.rows, rows))


def too_many_turns(turns: int) -> str:
    """Say why so many turns cannot be analysed together on this machine, or return "" if they can."""
    if turns <= (most := file_limits().rows):
        return ""
    return (
        f"An analysis keeps all turns in memory, and this machine has room for {most:,} of the {turns:,}. "
        "They can be exported, and analysed in several files or on a machine with more memory."
    )


def check_span(session: str, players: int, first: int, last: int, turns: int) -> None:
    """Refuse rounds that are mostly gaps, such as a mistyped one, since every player gets a cell in each round."""
    rounds = last - first + 1
    if rounds > PLAYABLE_ROUNDS and players * rounds > max(SMALL_GRID, CELLS_PER_TURN * turns):
        raise InputError(
            f"Session {session!r} has {players:,} players over rounds {first:,} to {last:,}, but only {turns:,} turns. "
            "Check the column of rounds for a mistyped number."
        )


def size_notes(turns: int, session_turns: int, *, has_texts: bool, is_clustered: bool) -> list[str]:
    """Say what the analysis of a planned run would refuse or sample. An export has no limit.

    `turns` are those of the whole run, and `session_turns` those of its largest session or fixed group.
    """
    notes = [too_many_turns(turns)]
    if has_texts and (needed := session_turns * BYTES_PER_EMBEDDED_TURN) > _memory():
        notes.append(
            f"Analysing a session of {session_turns:,} texts may take {needed / 1e9:,.0f} GB of memory, and this "
            f"machine has {_memory() / 1e9:,.0f} GB."
        )
    if is_clustered and session_turns > (limit := Options().clustering_limit):
        notes.append(
            f"If a session has more than {limit:,} distinct texts, any clustering of them takes a seeded sample of "
            "its seats."
        )
    return list(filter(None, notes))
