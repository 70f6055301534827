"""What the analysis benchmarks share: published and made-up data, and the cost of a command in a fresh process."""

import csv
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks.alike_sessions import GAMES, Room
from language.errors import InputError

ROOT = Path(__file__).resolve().parent.parent
PUBLISHED_DATA = str(ROOT.parent / "shared" / "data" / "consensus")

Row = dict[str, Any]


def published_turns(data: str) -> list[Row]:
    path = Path(data) / "turns.csv"
    if not path.is_file():
        raise InputError(f"There is no {path}. Give --data a folder with turns.csv and ratings.csv.")
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def measure(*arguments: str, stdin: str = "") -> tuple[dict[str, float], str]:
    """The time and peak memory of Python run with these arguments in an empty home, and what it printed."""
    with tempfile.TemporaryDirectory() as home:
        source, printed, errors = (Path(home) / name for name in ("stdin", "stdout", "stderr"))
        source.write_text(stdin)
        environment = os.environ | {"COMMONGROUND_HOME": home}
        with source.open() as i, printed.open("w") as o, errors.open("w") as e:
            began = time.perf_counter()
            command = [sys.executable, *arguments]
            process = subprocess.Popen(command, cwd=ROOT, env=environment, stdin=i, stdout=o, stderr=e)
            _, process.returncode, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - began
        if process.returncode:
            raise InputError(f"The measured command failed: {errors.read_text()[-500:]}")
        cost = {
            "seconds": round(seconds, 1),
            "cpu_seconds": round(usage.ru_utime + usage.ru_stime, 1),
            "peak_mb": round(usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6),
        }
        return cost, printed.read_text()


def write_made_up(path: Path, game: str, seats: int, rounds: int, sessions: int) -> int:
    """Write sessions of two conditions in which half the seats are agents, and return the number of their turns."""
    if game not in GAMES:
        raise InputError(f"Name one of these games: {', '.join(GAMES)}.")
    room, turns = Room(game, seats, rounds, warm_up=0), 0
    for number in range(sessions):
        rows = room.session(f"s{number}", "AB"[number % 2], seats // 2)
        if game == "opinion":  # Its seats sit in a ring.
            ring = {f"p{seat}": f"p{(seat - 1) % seats};p{(seat + 1) % seats}" for seat in range(seats)}
            rows["neighbours"] = rows["player"].map(ring)
        rows.reindex(columns=sorted(rows)).to_csv(path, mode="a", header=not number, index=False)
        turns += len(rows)
    return turns


def ratios(cost: dict[str, float], baseline: dict[str, float]) -> dict[str, float]:
    return {
        "ratio": round(cost["seconds"] / baseline["seconds"], 2),
        "cpu_ratio": round(cost["cpu_seconds"] / baseline["cpu_seconds"], 2),
    }
