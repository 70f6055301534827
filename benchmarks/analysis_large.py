"""`analyse --out` on one made-up session of 500 seats over 400 rounds, and on one of 10,000 seats.

The seats choose among 180 descriptions, so the figures leave out the embedder and the parser, which take the same time
for each further distinct text.
"""

import tempfile
from pathlib import Path
from typing import Any

from benchmarks.analysis_runs import measure, write_made_up


def _cost(game: str, seats: int, rounds: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        turns = write_made_up(path := Path(folder) / "turns.csv", game, seats, rounds, 1)
        cost, _ = measure("manage.py", "analyse", str(path), "--out", folder)
    return {"seats": seats, "rounds": rounds, "turns": turns, **cost}


def run(
    game: str = "description", seats: int = 500, rounds: int = 400, wide_seats: int = 10_000, wide_rounds: int = 10
) -> dict[str, Any]:
    return {"long": _cost(game, seats, rounds), "wide": _cost(game, wide_seats, wide_rounds)}
