"""The one loop that calls models. It keeps an endpoint busy: lease jobs, send their requests, record the replies."""

import logging
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import wait
from contextlib import contextmanager
from typing import Any

from django.db import connection

from calls import attempts, fallback, leases
from calls.attempts import Attempt
from calls.models import Throttle
from calls.uses import USES, Job, Use, Waiting
from studies.locks import OUTAGE
from studies.models import Endpoint

log = logging.getLogger(__name__)

POLL_SECONDS = 0.1
LARGEST_BATCH = 100
RENEW_SECONDS, CANCEL_SECONDS = 2, 0.25
RECONNECT_SECONDS = 1
QUICK_REPLY_SECONDS, LONGEST_GATHERING = 0.25, 0.05
# While people play, background work takes small steps and rests, so that answers seldom wait for the database.
GENTLE_BATCH, GENTLE_REST_SECONDS = 8, 0.25

FollowUp = Callable[[], object]


class Caller:
    """Calls wait on the chat client's event loop, so one thread and one connection serve any concurrency."""

    def __init__(
        self, endpoint_id: int, follow: Callable[[FollowUp], object] = lambda step: step(), most_calls: int = 0
    ) -> None:
        """`most_calls` is a limit of this caller's own, beside the endpoint's. It has none if that is 0."""
        self.endpoint_id, self.follow, self.most_calls = endpoint_id, follow, most_calls
        self.uses = list(USES.values())
        self.holder = uuid.uuid4().hex
        self.under_way: dict[leases.JobId, Attempt] = {}
        self.news = threading.Event()
        self.is_stopping = False
        self.is_gentle = False
        self._renewed = self._checked = time.monotonic()

    def run(self) -> None:
        """Work for as long as there are jobs, or a use expects more."""
        step_seconds = 0.0
        while True:
            self._gather_replies(min(step_seconds, LONGEST_GATHERING))
            self.news.clear()
            began = time.monotonic()
            try:
                if self.step():
                    step_seconds = time.monotonic() - began
                    if self.is_gentle:
                        time.sleep(GENTLE_REST_SECONDS)
                    continue
                if not self.under_way and (self.is_stopping or not self._expects_jobs()):
                    return
            except OUTAGE as error:
                # Replies stay in memory until they can be stored.
                log.error("Agents cannot use the database: %s", type(error).__name__)
                connection.close()
                time.sleep(RECONNECT_SECONDS)
            self.news.wait(POLL_SECONDS)

    def _gather_replies(self, seconds: float) -> None:
        """A step costs much the same for one reply as for many, so after a quick one it waits for more."""
        since = time.monotonic() - QUICK_REPLY_SECONDS
        is_quick = any(attempt.future.done() and attempt.began > since for attempt in self.under_way.values())
        if is_quick and self._is_background() and not self.is_gentle:
            wait([attempt.future for attempt in self.under_way.values()], seconds)

    def _is_background(self) -> bool:
        return {attempt.job.deadline for attempt in self.under_way.values()} == {None}

    def _expects_jobs(self) -> bool:
        return any(use.expects_jobs(self.endpoint_id) for use in self.uses)

    def step(self) -> bool:
        """Record the calls that have ended and begin new ones. True if there was any of either."""
        endpoint = Endpoint.objects.filter(id=self.endpoint_id).first()
        if endpoint is None:
            self.under_way.clear()
            return False
        if self.under_way and time.monotonic() - self._renewed > RENEW_SECONDS:
            self._renew()
        if self.under_way and time.monotonic() - self._checked > CANCEL_SECONDS:
            self._hang_up()
        is_background = self._is_background()
        self.is_gentle = is_background and any(use.is_live() for use in self.uses)
        batch = GENTLE_BATCH if self.is_gentle else LARGEST_BATCH if is_background else leases.BATCH
        ended = [attempt for attempt in self.under_way.values() if attempt.future.done()][:batch]
        if ended:
            self._record(endpoint, ended)
            for attempt in ended:
                del self.under_way[attempt.id]
            if any(attempt.reply is None for attempt in ended):
                endpoint.refresh_from_db()
            for use in dict.fromkeys(attempt.use for attempt in ended):
                for step in use.follow_up([each.job for each in ended if each.use is use], self._jobs(use)):
                    self.follow(step)
        # Leasing costs the same for one job as for a whole round, whose last call would otherwise start late.
        return self._begin(endpoint, batch if self.is_gentle else LARGEST_BATCH) or bool(ended)

    def _jobs(self, use: Use[Any]) -> list[Job]:
        return [attempt.job for attempt in self.under_way.values() if attempt.use is use]

    def _record(self, endpoint: Endpoint, ended: list[Attempt]) -> None:
        """Record them in one transaction, or one by one if that fails."""
        try:
            attempts.record(endpoint, self.holder, ended)
        except OUTAGE:
            raise
        except Exception:
            for attempt in ended:
                with self._contained("Storing the agents' replies", attempt.use, [attempt.job]):
                    attempts.record(endpoint, self.holder, [attempt])

    @contextmanager
    def _contained(self, doing: str, use: Use[Any], group: Sequence[Job]) -> Iterator[None]:
        try:
            yield
        except OUTAGE:
            raise
        except Exception as error:
            log.exception("%s failed (%s %s)", doing, use.used_for, group[0].key)
            calling = [attempt.job for attempt in self.under_way.values() if not attempt.future.done()]
            idle = [job for job in group if job not in calling]
            use.set_aside(idle, doing, error)
            leases.release(self.holder, [(use.used_for, job.key) for job in idle])

    def _renew(self) -> None:
        leases.renew(self.holder, self.under_way)
        self._renewed = time.monotonic()

    def _hang_up(self) -> None:
        """End the calls whose answers nobody needs any more."""
        self._checked = time.monotonic()
        for use in self.uses:
            keys = [job.key for job in self._jobs(use)]
            for key in use.cancelled(keys) if keys else ():
                self.under_way[use.used_for, key].future.cancel()

    def lease(self, endpoint: Endpoint, most: int) -> list[Waiting]:
        # Look before taking the row lock, which on SQLite holds up every other writer.
        if not (wanted := [use for use in self.uses if leases.has_waiting(use, endpoint)]):
            return []
        if not (taken := leases.take(endpoint, self.holder, self.under_way, most, wanted, self.most_calls)):
            fallback.relieve(endpoint, wanted)
        return taken

    def _begin(self, endpoint: Endpoint, most: int) -> bool:
        room = min(endpoint.concurrency, self.most_calls or endpoint.concurrency) - len(self.under_way)
        if self.is_stopping or room < 1:
            return False
        taken = self.lease(endpoint, min(most, room))
        for use in self.uses:
            keys = [job.key for job in taken if job.used_for == use.used_for]
            for group in use.load(keys) if keys else ():
                with self._contained("Building the agents' prompts", use, group):
                    self._call(endpoint, use, group)
        return bool(taken)

    def _call(self, endpoint: Endpoint, use: Use[Any], group: Sequence[Job]) -> None:
        use.prepare(group)
        use.read_calls(group)
        slowest = Throttle.objects.get(endpoint=endpoint).slowest if group[0].deadline else 0
        for job in group:
            attempt = attempts.begin(endpoint, use, job, slowest)
            self.under_way[attempt.id] = attempt
            attempt.future.add_done_callback(lambda _: self.news.set())
