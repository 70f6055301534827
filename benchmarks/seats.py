"""What a turn costs among 10,000 agents against what it costs among 240, and the memory of the whole run.

Each game is played by `simulate` against a loopback endpoint that answers at once. The first round is not timed, as
starting up would weigh on the small session. The memory is the peak sum of the resident sizes of all its processes.
"""

import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import psutil
import tomli_w

from benchmarks.overhead import instant_endpoint, simulating_on
from benchmarks.site import empty_home
from commonground.running.processes import ROOT
from language.errors import InputError
from sessions.models import Session

SPARSE: dict[str, object] = {"network": "small-world", "degree": 4}
DESIGNS: dict[str, dict[str, object]] = {
    "naming": {"game": "naming"},
    "description": {"game": "description"},
    "opinion": {"game": "opinion", **SPARSE},
    "naming-network": {"game": "naming", **SPARSE},
    "reference": {"game": "reference"},
}
SAMPLE_SECONDS = 0.5


def _resident(process: psutil.Process) -> int:
    total = 0
    for each in (process, *process.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += each.memory_info().rss
    return total


def _simulate(condition: dict[str, object], seats: int, url: str, concurrency: int) -> dict[str, float]:
    with empty_home() as home, (home / "log").open("w") as log:
        study = {"name": "Seats", "slug": "seats", "conditions": [condition | {"seats": seats, "agents": seats}]}
        (home / "seats.toml").write_text(tomli_w.dumps(study))
        env = simulating_on(url, concurrency)
        command = [sys.executable, "-m", "commonground", "simulate", f"{home}/seats.toml", "--out", f"{home}/run"]
        peak = 0
        with subprocess.Popen(command, cwd=ROOT, env=env, stdout=log, stderr=log) as simulation:
            while simulation.poll() is None:
                peak = max(peak, _resident(psutil.Process(simulation.pid)))
                time.sleep(SAMPLE_SECONDS)
        if simulation.returncode:
            raise InputError(f"The simulation failed: {(home / 'log').read_text()[-2000:]}")
        session = Session.objects.get()
        first = session.rounds.earliest("number")
        assert first.settled_at and session.ended_at
        turns = session.turns.filter(round__gt=first.number, calls__isnull=False).distinct().count()
        seconds = (session.ended_at - first.settled_at).total_seconds()
    return {"turns": turns, "turn_ms": round(seconds / turns * 1000, 2), "peak_mb": round(peak / 10**6)}


def run(
    games: Sequence[str] = ("naming", "description", "opinion"),
    seats: int = 10_000,
    few_seats: int = 240,
    rounds: int = 3,
    pacing: str = "lockstep",
    concurrency: int = 50,
) -> dict[str, Any]:
    if unknown := set(games) - DESIGNS.keys():
        raise InputError(f"There is no game {min(unknown)!r}. Choose among {', '.join(DESIGNS)}.")
    if rounds < 2:
        raise InputError("The first round is not timed, so there must be at least 2.")
    figures: dict[str, Any] = {"seats": seats, "few_seats": few_seats, "rounds": rounds, "pacing": pacing}
    with instant_endpoint() as url:
        for name in games:
            condition = {"name": "A", "rounds": rounds, "pacing": pacing} | DESIGNS[name]
            few, many = (_simulate(condition, each, url, concurrency) for each in (few_seats, seats))
            figures[name] = {"ratio": round(many["turn_ms"] / few["turn_ms"], 2), "few": few, "many": many}
    return figures
