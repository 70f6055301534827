"""Calls whose caller waits for them: coding, figures and checks. They block, so never make one in a transaction.

Their jobs are kept in memory, and the queue's loop runs in the caller's own thread.
"""

import secrets
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import partial
from itertools import islice
from typing import Any, Generic, TypeVar

from django.utils import timezone

from calls import leases, spending, throttle
from calls.caller import POLL_SECONDS, Caller
from calls.models import Budgeted, Throttle, UsedFor
from calls.uses import Failure, Job, Priority, Use, Waiting
from language import chat, retries
from language.chat_errors import ChatError, Fault
from studies.models import Endpoint

T = TypeVar("T")

BACKGROUND_POLL_SECONDS = 0.5


@dataclass(eq=False)
class _Request(Job, Generic[T]):
    used_for: UsedFor
    sent_to: chat.Target
    sent: chat.Request
    reader: Callable[[str], T]
    seconds: float = retries.CALL_SECONDS
    keep: Callable[[T], object] = lambda answer: None
    has_ended: bool = False
    has_replied: bool = False  # the endpoint, to an earlier request of the batch
    answer: T | None = None
    error: ChatError | None = None

    def __post_init__(self) -> None:
        self.key, self.model = secrets.randbits(62), self.sent_to.model

    def request(self) -> chat.Request:
        return self.sent

    def target(self, endpoint: Endpoint) -> chat.Target:
        """The address stays the one that was approved, even if the endpoint is edited meanwhile."""
        return replace(self.sent_to, adjustments=frozenset(endpoint.adjustments.get(self.model, ())))

    def read(self, text: str) -> bool:
        self.keep(answer := self.reader(text))
        self.answer, self.has_ended = answer, True
        return True

    def fail(self, cause: str, error: ChatError | None = None) -> bool:
        self.error, self.has_ended = error, True
        return True

    def gives_up(self, failure: Failure) -> bool:
        backoffs = sum(bool(call.fault) for call in self.earlier) + 1
        return super().gives_up(failure) or retries.is_hopeless(failure.error, backoffs, self.has_replied)


class _Check(_Request[Any]):
    """A check chooses its own adjustments, and reads the whole reply."""

    def target(self, endpoint: Endpoint) -> chat.Target:
        return self.sent_to

    def accept(self, reply: chat.Reply) -> bool:
        self.answer, self.has_ended = reply, True
        return True


class _Batch(Use[_Request[Any]]):
    def __init__(self, used_for: UsedFor) -> None:
        self.used_for = used_for
        self.jobs: dict[int, _Request[Any]] = {}  # those that are queued or under way

    def load(self, keys: Sequence[int]) -> Iterable[list[_Request[Any]]]:
        return [[self.jobs[key] for key in keys]]

    def set_aside(self, group: Sequence[_Request[Any]], doing: str, error: Exception) -> None:
        raise error


class _BatchCaller(Caller):
    def __init__(
        self, endpoint: Endpoint, used_for: UsedFor, study: int | None = None, work: Budgeted | None = None
    ) -> None:
        super().__init__(endpoint.id)
        self.batch, self.study, self.work = _Batch(used_for), study, work
        self.batch.budgets = type(work) if work else None
        self.uses = [self.batch]
        self.priority = Priority.CHECK if used_for == UsedFor.CHECK else Priority.BACKGROUND

    def lease(self, endpoint: Endpoint, most: int) -> list[Waiting]:
        idle = [job for job in self.batch.jobs.values() if not job.has_ended and job not in self._jobs(self.batch)]
        if idle and self.work:
            idle = idle[: self._affordable(self.work, len(idle))]
        wanted = [Waiting(job.used_for, job.key, self.priority, self.study) for job in idle]
        return leases.ask(endpoint, self.holder, self.under_way, wanted) if wanted else []

    def _affordable(self, work: Budgeted, wanted: int) -> int:
        """Work that is stopped or has spent its budget ends once the calls under way are recorded and yielded."""
        work.refresh_from_db()
        room, message = (0, work.stop_reason) if work.stop_reason else spending.room_in(work)
        if room < 1 and wanted == len(self.batch.jobs):
            raise ChatError(Fault.QUOTA, message)
        return max(0, int(min(room - len(self.under_way), wanted)))

    def ended(
        self, jobs: Iterable[_Request[T]], at_once: int, on_step: Callable[[], object] = lambda: None
    ) -> Iterator[_Request[T]]:
        """Yield each job as it ends. After an error that would meet any request, no new call is begun."""
        queue, begun, moved, has_replied = iter(jobs), self.batch.jobs, time.monotonic(), False
        try:
            while True:
                for job in islice(queue, at_once - len(begun)):
                    begun[job.key], job.has_replied = job, has_replied
                    job.budget = self.work.pk if self.work else None
                if not begun or (self.is_stopping and not self.under_way):
                    return
                self.news.clear()
                on_step()
                if self.step() or self.under_way:
                    moved = time.monotonic()
                else:
                    self._require_hope(time.monotonic() - moved, min(job.seconds for job in begun.values()))
                if not (ended := [job for job in begun.values() if job.has_ended]):
                    self.news.wait(POLL_SECONDS if self.priority is Priority.CHECK else BACKGROUND_POLL_SECONDS)
                for job in ended:
                    has_replied |= job.error is None
                    self.is_stopping |= bool(job.error and job.error.fault not in retries.OF_ONE_REQUEST)
                    yield begun.pop(job.key)
        finally:
            for attempt in self.under_way.values():
                attempt.future.cancel()
            leases.release(self.holder, [(job.used_for, key) for key, job in begun.items()])

    def _require_hope(self, waited: float, timeout: float) -> None:
        """Nothing is under way, and no place was free."""
        if not (endpoint := Endpoint.objects.filter(id=self.endpoint_id).first()):
            raise ChatError(Fault.MODEL, "The endpoint was deleted.")
        if self.priority is Priority.CHECK:
            if waited > timeout:
                raise ChatError(Fault.BUSY, f"The endpoint had no free place for {timeout:.3g} s.")
        elif spending.calls_left(payer := throttle.sharing(endpoint)[0]) < 1:
            raise ChatError(Fault.QUOTA, spending.spent_message(payer))
        elif Throttle.objects.filter(endpoint=endpoint, backoff_until__gt=timezone.now() + timedelta(seconds=timeout)):
            raise ChatError(Fault.BUSY, f"The server has asked for a wait of over {timeout:.3g} s.")


@dataclass
class QueuedAsker:
    """The site's `retries.Asking`, with the study's fair share of the endpoint. `on_step` can end it by raising."""

    endpoint: Endpoint
    target: chat.Target
    used_for: UsedFor
    study: int | None = None
    at_once: int = 1
    on_step: Callable[[], object] = lambda: None
    extra: Mapping[str, object] = field(default_factory=dict)  # further fields for every request
    work: Budgeted | None = None  # whose budget pays for the calls
    last_error: ChatError | None = None  # of the latest request that the server failed

    def ask_all(
        self, requests: Sequence[chat.Request], read: Callable[[str], T], keep: retries.Keep[T] = retries.keep_nothing
    ) -> Iterator[tuple[int, T | None]]:
        """`keep` runs in the transaction that records the call, so a crash keeps both the call and its answer."""
        sent = (replace(request, extra={**request.extra, **self.extra}) for request in requests)
        jobs = {
            _Request(self.used_for, self.target, request, read, keep=partial(keep, index)): index
            for index, request in enumerate(sent)
        }
        caller, failure = _BatchCaller(self.endpoint, self.used_for, self.study, self.work), None
        for job in caller.ended(jobs, self.at_once, self.on_step):
            self.last_error = job.error or self.last_error
            failure = failure or (job.error if caller.is_stopping else None)
            yield jobs[job], job.answer
        if failure:
            raise failure


@dataclass(frozen=True)
class CheckSender:
    """The site's `chat.Sender`. A check goes first, is sent once, and waits for a place no longer than its timeout."""

    endpoint: Endpoint

    def complete(self, target: chat.Target, request: chat.Request, timeout: float) -> chat.Reply:
        return self.together(target, [request], timeout)[0]

    def together(self, target: chat.Target, requests: Sequence[chat.Request], timeout: float) -> list[chat.Reply]:
        jobs = [_Check(UsedFor.CHECK, target, request, str, timeout) for request in requests]
        for job in list(_BatchCaller(self.endpoint, UsedFor.CHECK).ended(jobs, len(jobs))):
            if job.error:
                raise job.error
        return [job.answer for job in jobs if job.answer]
