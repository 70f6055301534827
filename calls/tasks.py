"""The task of the `agents` queue, which runs at most one caller per endpoint in each worker process."""

import gc
import logging
import threading
from concurrent.futures import ThreadPoolExecutor

from celery import shared_task
from celery.signals import worker_ready, worker_shutting_down
from django.conf import settings
from django.db import connection
from kombu.exceptions import OperationalError

from calls import leases
from calls.caller import Caller, FollowUp
from language import chat
from studies.locks import OUTAGE

log = logging.getLogger(__name__)

HINT_SECONDS = 60
# Redis may give one hint a second to the same worker every time. Several at once reach different workers.
SHARED_HINTS = 4

_callers: dict[int, Caller] = {}
_lock = threading.Lock()
# Settling a round may first load the embedder, and leases must be renewed meanwhile.
_follower = ThreadPoolExecutor(1, "follow-up")


@shared_task
def serve(endpoint_id: int) -> None:
    """Work on the endpoint's jobs, unless this process already does."""
    caller = Caller(endpoint_id, lambda step: _follower.submit(_follow, step), settings.WORKER_CALLS)
    with _lock:
        if _callers.setdefault(endpoint_id, caller) is not caller:
            return
    try:
        for use in caller.uses:
            use.warm_up()
        caller.run()
    finally:
        with _lock:
            del _callers[endpoint_id]
        connection.close()


def _follow(step: FollowUp) -> None:
    """The clock does the same within a second, so a failure here loses nothing."""
    try:
        step()
    except OUTAGE:
        connection.close()
    except Exception:
        log.exception("The step after a model's reply failed")
    for caller in list(_callers.values()):
        caller.news.set()


def hint_workers() -> None:
    """Send a task for each endpoint at which jobs wait."""
    copies = 1 if settings.CELERY_BROKER_URL == settings.FILE_BROKER else SHARED_HINTS
    try:
        for endpoint_id in [*leases.endpoints_awaited()] * copies:
            serve.apply_async((endpoint_id,), retry=False, expires=HINT_SECONDS)
    except (OperationalError, OSError) as error:
        log.error("The clock cannot reach the broker: %s", type(error).__name__)


@worker_ready.connect
def warm_up(**_: object) -> None:
    if "agents" in serve.app.amqp.queues.consume_from:
        chat.warm_up()
        # A transaction would otherwise stay open while the libraries' objects are searched for garbage.
        gc.freeze()


@worker_shutting_down.connect
def wind_down(**_: object) -> None:
    """Begin no more calls. Those under way are still recorded."""
    for caller in list(_callers.values()):
        caller.is_stopping = True
