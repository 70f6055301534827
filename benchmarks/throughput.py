"""The share of the ideal call rate that 50-seat opinion sessions reach against a loopback endpoint, on SQLite.

The ideal rate is the concurrency over the endpoint's delay. The time runs from the first session's start to the last
one's end, on a site whose worker has already made a call. The aim is 0.95.
"""

from typing import Any

from django.db.models import Max, Min

from benchmarks.loopback import Loopback
from benchmarks.site import Site, running_site
from sessions.models import Sweep
from sessions.sweeps import sweeps
from studies.design.study_file import StudyFile, load_study
from studies.endpoints import save_endpoint
from studies.models import Endpoint


def play(site: Site, slug: str, sessions: int, seats: int, rounds: int) -> tuple[int, float]:
    condition = {"name": "A", "game": "opinion", "seats": seats, "agents": seats, "rounds": rounds}
    study = load_study(None, StudyFile({"name": slug, "slug": slug, "sessions_per_condition": sessions}, [condition]))
    sweep = sweeps.start(None, study, sweeps.Budget())
    site.supervisor.wait_until(Sweep.objects.filter(id=sweep.id, status="finished").exists, "the sweep", 3600)
    sweep.refresh_from_db()
    span = sweep.sessions.aggregate(start=Min("started_at"), end=Max("ended_at"))
    return sweep.calls, (span["end"] - span["start"]).total_seconds()


def run(
    delay: float = 2, concurrency: int = 50, seats: int = 50, rounds: int = 10, sessions: int = 4
) -> dict[str, Any]:
    figures: dict[str, Any] = {"ideal_calls_per_second": concurrency / delay}
    with Loopback(delay, record=False) as server, running_site() as site:
        endpoint = Endpoint(name="loopback", url=server.url, model="loopback", concurrency=concurrency, is_default=True)
        save_endpoint(None, endpoint)
        play(site, "warm-up", 1, 2, 1)
        for name, number in (("one_session", 1), ("several_sessions", sessions)):
            calls, seconds = play(site, name, number, seats, rounds)
            share = calls / seconds / figures["ideal_calls_per_second"]
            figures[name] = {"calls": calls, "seconds": round(seconds, 2), "share_of_ideal": round(share, 3)}
        return figures | {"peak_concurrency": server.peak}
