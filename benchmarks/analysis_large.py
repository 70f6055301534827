"""`analyse --out` on one made-up session of 500 seats over 400 rounds, and on one of 10,000 seats.

The seats choose among 180 descriptions, so the figures leave out the embedder and the parser, which take the same time
for each further distinct text.
"""

from typing import Any

from benchmarks.analysis_runs import analyse_made_up


def run(
    game: str = "description", seats: int = 500, rounds: int = 400, wide_seats: int = 10_000, wide_rounds: int = 10
) -> dict[str, Any]:
    return {
        "long": analyse_made_up(game, seats, rounds, 1, has_report=True),
        "wide": analyse_made_up(game, wide_seats, wide_rounds, 1, has_report=True),
    }
