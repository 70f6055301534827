"""The processor time that a turn adds to `analyse --json`, as the seats and as the sessions grow tenfold.

The time of a tiny transcript, which is that of starting, is taken off. A ratio near 1 means linear growth.
"""

from typing import Any

from benchmarks.analysis_runs import analyse_made_up

ROUNDS = 10
SEATS_OF_SWEEP = 12


def run(game: str = "naming", seats: int = 10_000, sessions: int = 1000) -> dict[str, Any]:
    start = analyse_made_up(game, SEATS_OF_SWEEP, ROUNDS, 4)

    def growth(*sizes: tuple[int, int]) -> dict[str, Any]:
        few, many = (analyse_made_up(game, players, ROUNDS, count) for players, count in sizes)
        small, large = (
            max(each["cpu_seconds"] - start["cpu_seconds"], 0.1) / max(each["turns"] - start["turns"], 1)
            for each in (few, many)
        )
        return {"few": few, "many": many, "ratio": round(large / small, 2)}

    return {
        "start": start,
        "seats": growth((seats // 10, 2), (seats, 2)),
        "sessions": growth((SEATS_OF_SWEEP, sessions // 10), (SEATS_OF_SWEEP, sessions)),
    }
