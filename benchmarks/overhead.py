"""The time of an agent's turn in `simulate`, against that of the same calls in a bare loop on the `openai` package.

Both call one loopback endpoint that answers at once, at the same concurrency, and each runs in processes of its own.
The bare loop sends the requests that `simulate` sent, rebuilt and checked against their hashes. A turn's time runs
from the first request to the session's end. The rest of each command's time is given apart. The aim is a ratio of 2.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import tomli_w
from django.conf import settings
from django.db.models import Min

from benchmarks.site import empty_home
from calls.attempts import prompt_hash
from calls.models import ModelCall
from commonground.running.processes import ROOT
from language import chat
from language.errors import InputError
from sessions.agents.turns import TURNS
from sessions.models import Session

MODEL = "loopback"
# Each game's most agents and rounds, and its further settings.
GAMES: dict[str, tuple[int, int, dict[str, object]]] = {
    "naming": (240, 20, {}),
    "description": (240, 5, {}),
    "opinion": (50, 10, {}),
    "reference": (240, 1, {}),
    "discussion": (240, 1, {"group_size": 4, "minutes": 2}),
}


@contextmanager
def instant_endpoint() -> Iterator[str]:
    command = [sys.executable, "-m", "benchmarks.loopback"]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        try:
            yield server.stdout.readline().strip()
        finally:
            server.terminate()


def _timed(module: str, *arguments: str | Path, env: Mapping[str, str] = os.environ) -> tuple[float, str]:
    """Return the seconds that a program took, and what it printed."""
    began, command = time.monotonic(), [sys.executable, "-m", module, *map(str, arguments)]
    done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
    if done.returncode:
        raise InputError(f"{module} failed: {done.stderr}")
    return time.monotonic() - began, done.stdout


def _bodies(session: Session) -> list[dict[str, object]]:
    """Rebuild the requests that the session's calls sent."""
    calls = list(ModelCall.objects.filter(turn__session=session).order_by("id").values_list("turn", "prompt_hash"))
    [jobs] = TURNS.load([key for key, _ in calls])
    TURNS.prepare(jobs)
    requests, target = {job.key: job.request() for job in jobs}, chat.Target("", MODEL)
    if any(prompt_hash(requests[key]) != sent for key, sent in calls):
        raise InputError(f"A prompt of {session.design['game']} could not be rebuilt as it was sent.")
    sent = (requests[key] for key, _ in calls)
    return [{"model": MODEL, "messages": each.messages, **chat.parameters(target, each)} for each in sent]


def simulating_on(url: str, concurrency: int) -> dict[str, str]:
    """Return the environment in which `simulate` uses this process's home and that endpoint."""
    return {name: value for name, value in os.environ.items() if not name.startswith("COMMONGROUND_LLM_")} | {
        "COMMONGROUND_HOME": str(settings.HOME),
        "DATABASE_URL": "",
        "CELERY_BROKER_URL": "",
        "COMMONGROUND_LLM_URL": url,
        "COMMONGROUND_LLM_MODEL": MODEL,
        "COMMONGROUND_LLM_CONCURRENCY": str(concurrency),
    }


def _compare(game: str, condition: Mapping[str, object], url: str, concurrency: int) -> dict[str, float]:
    study, requests = settings.HOME / f"{game}.toml", settings.HOME / f"{game}.json"
    study.write_text(tomli_w.dumps({"name": game, "slug": game, "conditions": [condition]}))
    env = simulating_on(url, concurrency)
    launched = time.time()
    whole, _ = _timed("commonground", "simulate", study, "--out", settings.HOME / game, env=env)
    session = Session.objects.get(study__slug=game)
    assert session.ended_at
    first = session.turns.aggregate(first=Min("calls__started_at"))["first"].timestamp()
    played, bodies = session.ended_at.timestamp() - first, _bodies(session)
    requests.write_text(json.dumps(bodies))
    bare_whole, printed = _timed("benchmarks.bare_loop", url, str(concurrency), requests)
    bare = float(printed)
    figures = {
        "ratio": played / bare,
        "turn_ms": played / len(bodies) * 1000,
        "bare_turn_ms": bare / len(bodies) * 1000,
        "start_up_seconds": first - launched,
        "finishing_seconds": whole - played - (first - launched),
        "bare_start_up_seconds": bare_whole - bare,
        "whole_command_ratio": whole / bare_whole,
    }
    return {"calls": len(bodies)} | {name: round(figure, 2) for name, figure in figures.items()}


def run(
    games: Sequence[str] = tuple(GAMES), concurrency: int = 50, most_agents: int = 240, most_rounds: int = 20
) -> dict[str, Any]:
    if unknown := set(games) - GAMES.keys():
        raise InputError(f"There is no game {min(unknown)!r}. Choose among {', '.join(GAMES)}.")
    figures: dict[str, Any] = {"concurrency": concurrency}
    with instant_endpoint() as url, empty_home():
        for game in dict.fromkeys(games):
            agents, rounds, further = GAMES[game]
            size = {"agents": min(agents, most_agents), "rounds": min(rounds, most_rounds)}
            condition = {"name": "A", "game": game, "seats": size["agents"], **size, **further}
            figures[game] = size | _compare(game, condition, url, concurrency)
    return figures
