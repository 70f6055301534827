"""How much faster two workers on two hosts play one sweep than one worker does, on PostgreSQL and Redis.

Each worker is held to `calls` at once, of an endpoint that allows more. The second host is a network namespace, which
needs Linux, root and iproute2. A sweep is timed from its first session's start to its last one's end.
"""

from contextlib import ExitStack
from itertools import count
from typing import Any

from benchmarks.breaking.second_host import second_host
from benchmarks.loopback import Loopback
from benchmarks.services import running_services
from benchmarks.site import empty_home, site_on_this_database
from benchmarks.throughput import play
from commonground.running import processes
from commonground.running.processes import LOOPBACK
from studies.endpoints import save_endpoint
from studies.models import Endpoint

SEATS, ROUNDS = 10, 1  # An opinion game also has an opening round.
MOST_WARM_UPS = 10


def run(delay: float = 1.5, calls: int = 10, sessions: int = 16) -> dict[str, Any]:
    with ExitStack() as stack:
        host = stack.enter_context(second_host())
        services = stack.enter_context(running_services(cable=host.near))
        stack.enter_context(empty_home(services.database_url()))
        server = stack.enter_context(Loopback(delay, host=host.near, record=False))
        env = {"COMMONGROUND_WORKER_CALLS": str(calls), "no_proxy": "*"}
        site = stack.enter_context(site_on_this_database(env=env, services=services))
        endpoint = Endpoint(name="loopback", url=server.url, model="loopback", concurrency=4 * calls, is_default=True)
        save_endpoint(None, endpoint)
        slugs = (f"sweep-{number}" for number in count())

        def measure(workers: int) -> dict[str, float]:
            for _ in range(MOST_WARM_UPS):  # until every worker has made calls
                play(site, next(slugs), 1, workers * calls + 1, ROUNDS)
                if server.peak >= workers * calls:
                    break
            made, seconds = play(site, next(slugs), sessions, SEATS, ROUNDS)
            return {"calls": made, "calls_per_second": round(made / seconds, 2), "most_at_once": server.peak}

        one = measure(1)
        far = {name: site.env[name].replace(LOOPBACK, host.near) for name in ("DATABASE_URL", "CELERY_BROKER_URL")}
        site.supervisor.add(host.running(processes.agent_worker("agents2"), far))
        two = measure(2)
    ratio = two["calls_per_second"] / one["calls_per_second"]
    return {"one_worker": one, "two_workers": two, "ratio": round(ratio, 2)}
