"""Every shipped game on real llama.cpp and Ollama servers: the endpoint check, and then a session of agents alone.

A game that shows a figure gets the vision model. The first run installs the servers and the models.
"""

from collections import Counter
from statistics import median
from typing import Any

from benchmarks import model_files
from benchmarks.model_files import TEXT, VISION
from benchmarks.model_servers import SERVERS
from benchmarks.site import empty_home
from calls.caller import Caller
from calls.models import ModelCall
from language import chat, endpoint_check
from sessions import engine
from sessions.agents.estimates import uses_of
from sessions.game import GAMES
from sessions.models import Session
from sessions.seating.lifecycle import open_session, start_session
from studies.design import add_condition, create_study
from studies.endpoints import save_endpoint
from studies.models import Condition, Endpoint, Study
from studies.schema import validate_settings

PATIENCE = 600
CONTEXT = 4096


def condition_on(target: chat.Target, game: str, **values: object) -> Condition:
    """A condition of a new study, whose agents are played by the target one call at a time."""
    name = f"real-{Study.objects.count()}"
    save_endpoint(None, Endpoint(name=name, url=target.url, model=target.model, concurrency=1))
    study = create_study(None, Study(name=name, slug=name))
    return add_condition(study, game, game, {"endpoint": name, "turn_seconds": PATIENCE} | values)


def play(condition: Condition) -> Session:
    session = start_session(None, open_session(None, condition, Session.Purpose.SIMULATION))
    engine.advance(session.id)  # opens a conversation's first ask
    Caller(Endpoint.objects.get(name=condition.settings.endpoint).id).run()
    session.refresh_from_db()
    return session


def _measure(target: chat.Target, condition: Condition) -> dict[str, Any]:
    use = next(uses_of(condition))
    report = endpoint_check.check(target, use.request, concurrency=1, timeout=PATIENCE)
    session = play(condition)
    calls = list(ModelCall.objects.filter(turn__session=session))
    return {
        "model": target.model,
        "check": [f"{finding.level}: {finding.text}" for finding in report.findings],
        "session": session.status,
        "turns": dict(Counter(session.turns.values_list("status", flat=True))),
        "calls": dict(Counter(call.outcome for call in calls)),
        "median_seconds": round(median(call.seconds for call in calls), 1),
        "longest_prompt": {
            "counted": max(call.prompt_tokens or 0 for call in calls),
            "likely": use.prompt_tokens,
            "bound": use.most_prompt_tokens,
        },
    }


def run(seats: int = 2, rounds: int = 2, threads: int = 1, servers: tuple[str, ...] = tuple(SERVERS)) -> dict[str, Any]:
    model_files.install(TEXT, VISION)
    shipped = [name for name, game in GAMES.items() if type(game).__module__.startswith("games.")]
    figures = {}
    with empty_home():
        for name in servers:
            for game in shipped:
                model = VISION if validate_settings(game, {}).shown_figure else TEXT
                with SERVERS[name](model, context=CONTEXT, threads=threads) as target:
                    condition = condition_on(target, game, seats=seats, agents=seats, rounds=rounds)
                    figures[f"{name}, {game}"] = _measure(target, condition)
                print(f"{name}, {game}: {figures[f'{name}, {game}']}", flush=True)
    return figures
