"""The published grid (360 sessions, 198,000 calls) through `simulate`, against a fast loopback endpoint.

The replies are synthetic: distinct, 60 words long, with random stances. Memory is the resident size of the command and
its processes, as the median of each tenth of the run. Give `out` to keep turns.csv for `analyse`.
"""

import csv
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from benchmarks.loopback import Loopback
from commonground.running.processes import ROOT
from studies.design.study_file import EXAMPLES

MEGABYTE = 10**6


def resident(command: psutil.Process) -> int:
    total = 0
    with suppress(psutil.Error):
        for process in (command, *command.children(recursive=True)):
            total += process.memory_info().rss
    return total


def run(runs: int = 15, concurrency: int = 50, out: str = "") -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder, Loopback(record=False) as server:
        home, study = Path(folder) / "home", Path(folder) / "study.toml"
        results = Path(out).resolve() if out else Path(folder) / "out"
        design = EXAMPLES["committed-minority"].read_text()
        study.write_text(design.replace("sessions_per_condition = 15", f"sessions_per_condition = {runs}"))
        env = {
            "COMMONGROUND_HOME": str(home),
            "COMMONGROUND_LLM_URL": server.url,
            "COMMONGROUND_LLM_KEY": "",
            "COMMONGROUND_LLM_MODEL": "loopback",
            "COMMONGROUND_LLM_CONCURRENCY": str(concurrency),
            "COMMONGROUND_LLM_CONTEXT": "32768",
            "DATABASE_URL": "",
            "CELERY_BROKER_URL": "",
        }
        arguments = [sys.executable, "-m", "commonground", "simulate", str(study), "--out", str(results)]
        began, memory, largest = time.monotonic(), [], 0
        with subprocess.Popen(arguments, cwd=ROOT, env=os.environ | env) as command:
            watched = psutil.Process(command.pid)
            while command.poll() is None:
                if server.count:
                    memory.append(resident(watched) / MEGABYTE)
                with suppress(FileNotFoundError):
                    largest = max(largest, sum(file.stat().st_size for file in home.glob("*.sqlite3*")))
                time.sleep(1)
        if command.returncode:
            raise RuntimeError("The simulation failed")
        seconds = time.monotonic() - began
        with (results / "turns.csv").open(encoding="utf-8", newline="") as file:
            turns = [(row["session"], row["status"]) for row in csv.DictReader(file)]
        tenths = [memory[len(memory) * n // 10 : len(memory) * (n + 1) // 10] for n in range(10)]
        return {
            "sessions": len({session for session, _ in turns}),
            "answered_turns": sum(status == "answered" for _, status in turns),
            "calls": server.count,
            "seconds": round(seconds),
            "calls_per_second": round(server.count / seconds, 1),
            "memory_mb_by_tenth": [round(statistics.median(tenth)) for tenth in tenths if tenth],
            "largest_database_mb": round(largest / MEGABYTE, 1),
        }
