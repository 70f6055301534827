"""The processor time for each turn of an analysis, as the seats and as the sessions grow tenfold.

It covers reading a made-up transcript and analysing it, after a first run has loaded the libraries. A ratio of 1 or
less means linear growth.
"""

import tempfile
import time
from pathlib import Path
from typing import Any

from analysis.files import Files, analyse_files
from analysis.options import Options
from benchmarks.analysis_runs import write_made_up

ROUNDS = 10
SEATS_OF_SWEEP = 12


def _cost(game: str, seats: int, sessions: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        turns = write_made_up(path := Path(folder) / "turns.csv", game, seats, ROUNDS, sessions)
        began = time.process_time()
        analyse_files(Files(path), Options(clustering_range=False))
        seconds = time.process_time() - began
    return {"seats": seats, "sessions": sessions, "turns": turns, "ms_per_turn": round(1000 * seconds / turns, 4)}


def _growth(few: dict[str, float], many: dict[str, float]) -> dict[str, Any]:
    return {"few": few, "many": many, "ratio": round(many["ms_per_turn"] / few["ms_per_turn"], 2)}


def run(game: str = "naming", seats: int = 10_000, sessions: int = 1000) -> dict[str, Any]:
    _cost(game, SEATS_OF_SWEEP, 4)
    return {
        "seats": _growth(_cost(game, max(2, seats // 10), 1), _cost(game, seats, 1)),
        "sessions": _growth(_cost(game, SEATS_OF_SWEEP, max(1, sessions // 10)), _cost(game, SEATS_OF_SWEEP, sessions)),
    }
