"""How many scripted naming turns a second `simulate` plays on SQLite, or with --tiny how long many sessions take.

Play is timed from the first session's start to the last one's end. `--tiny 50000` plays that many sessions of two seats
and one round. Memory is the largest resident size of the command with its processes.
"""

import os
import subprocess
import sys
import time
from typing import Any

import psutil
from django.db.models import Max, Min

from benchmarks.grid import MEGABYTE, resident
from benchmarks.site import empty_home
from commonground.running.processes import ROOT
from sessions.models import Session, Sweep

STUDY = """name = "Scripted"
sessions_per_condition = {sessions}
[[conditions]]
name = "A"
game = "naming"
seats = {seats}
agents = 0
rounds = {rounds}
"""


def run(seats: int = 240, rounds: int = 50, sessions: int = 4, tiny: int = 0) -> dict[str, Any]:
    if tiny:
        seats, rounds, sessions = 2, 1, tiny
    with empty_home() as home:
        study, out, memory = home / "study.toml", home / "out", 0
        study.write_text(STUDY.format(seats=seats, rounds=rounds, sessions=sessions))
        env = os.environ | {"COMMONGROUND_HOME": str(home), "DATABASE_URL": "", "CELERY_BROKER_URL": ""}
        arguments = [sys.executable, "-m", "commonground", "simulate", str(study), "--out", str(out)]
        with subprocess.Popen(arguments, cwd=ROOT, env=env) as command:
            while command.poll() is None:
                memory = max(memory, resident(psutil.Process(command.pid)))
                time.sleep(0.5)
        if command.returncode:
            raise RuntimeError("The simulation failed")
        span = Session.objects.aggregate(start=Min("started_at"), end=Max("ended_at"))
        start, end = span["start"].timestamp(), span["end"].timestamp()
        with (out / "turns.csv").open("rb") as file:
            turns = sum(1 for _ in file) - 1
        return {
            "sessions": sessions,
            "turns": turns,
            "turns_per_second": round(turns / (end - start)),
            "sessions_per_second": round(sessions / (end - start), 1),
            "opening_seconds": round(start - Sweep.objects.get().created_at.timestamp(), 1),
            "playing_seconds": round(end - start, 1),
            "writing_seconds": round((out / "turns.csv").stat().st_mtime - end, 1),
            "largest_memory_mb": round(memory / MEGABYTE),
            "database_mb": round(sum(file.stat().st_size for file in home.glob("*.sqlite3*")) / MEGABYTE, 1),
        }
