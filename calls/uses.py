"""What a use of models gives the queue: which jobs wait, what each sends, and what is done with its reply."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from enum import IntEnum
from typing import Any, Generic, NamedTuple, TypeVar

from django.db.models import QuerySet

from calls.models import Budgeted, ModelCall, UsedFor
from language import chat, replies
from language.chat_errors import ChatError, Fault
from language.retries import CALL_SECONDS, FATAL, FREE, PATIENCE, RETRIES
from studies.models import Condition, Endpoint


class Priority(IntEnum):
    CHECK = 0  # ignores a backoff, since a check is how one learns that the endpoint is well again
    LIVE = 1  # has a deadline, and ignores budgets
    BACKGROUND = 2


class Waiting(NamedTuple):
    """A job as the scheduler sees it. The fields are those of its lease."""

    used_for: str
    key: int
    priority: int
    study: int | None = None
    budget: int | None = None


class Failure(NamedTuple):
    """A failed call that neither an adjustment nor a fallback mends."""

    error: ChatError
    cause: str  # the error, with the endpoint's name
    is_last: bool  # the job has no retry left
    is_out: bool  # the endpoint's trouble is more than a hiccup
    failures: int  # the endpoint's backoffs in a row in which it was not merely busy


class Job(ABC):
    """One answer that is wanted of a model. It takes one call or several."""

    used_for: UsedFor
    key: int
    model: str
    retries: int = RETRIES
    seconds: float = CALL_SECONDS  # for one call, or with a deadline for the whole job
    deadline: datetime | None = None
    budget: int | None = None
    is_fallback = False
    other_endpoint: int | None = None  # the fallback, or from there the job's own
    is_outdated = False  # its prompt may hold words that have since been erased
    earlier: Sequence[ModelCall] = ()  # the queue keeps this list of its recorded calls

    @abstractmethod
    def request(self) -> chat.Request: ...

    def repair(self, draw: ModelCall) -> chat.Request | None:
        """A request that asks what an unreadable reply meant. With None, `request` is sent again."""
        return None

    def target(self, endpoint: Endpoint) -> chat.Target:
        return endpoint.target(self.model)

    def accept(self, reply: chat.Reply) -> bool:
        return self.read(replies.answer_text(reply.content, reply.finish_reason))

    @abstractmethod
    def read(self, text: str) -> bool:
        """Store the answer, in the transaction that records the call, or raise Unreadable. False if it is too late."""

    @abstractmethod
    def fail(self, cause: str, error: ChatError | None = None) -> bool:
        """End the job without an answer. False if it had ended already."""

    def gives_up(self, failure: Failure) -> bool:
        """Whether the job fails now. Otherwise it waits in the queue again."""
        fault = failure.error.fault
        if failure.is_out:
            self.alert(failure.cause)
        if fault in FATAL or (failure.is_last and fault not in FREE):
            return True
        errors = [call for call in self.earlier if call.fault and call.fault != Fault.BUSY]
        return self.deadline is None and fault is not Fault.BUSY and len(errors) >= PATIENCE

    def alert(self, message: str) -> None:  # noqa: B027
        """Tell the researcher."""

    def switch(self, cause: str) -> None:
        """Move the job to its `other_endpoint`."""
        raise NotImplementedError


J = TypeVar("J", bound=Job)


class Use(ABC, Generic[J]):
    """One kind of job. The workers serve every use that is registered, and `direct.py` runs those kept in memory."""

    used_for: UsedFor
    subject = ""  # the column of ModelCall that holds a job's key
    budgets: type[Budgeted] | None = None

    def waiting(self) -> QuerySet[Any]:
        """The rows that need a call, with the annotations `at` (an endpoint), `due`, `study_key` and `budget_key`.

        The query is prepared once, so it must read no rows while it is built, and must use `NOW` for the time.
        """
        raise NotImplementedError

    def queues(self) -> Mapping[int, bool] | None:
        """The studies whose jobs may be waiting, and whether any of a study's can have a deadline.

        With None, each lease looks at every waiting row to find the studies.
        """
        return None

    @abstractmethod
    def load(self, keys: Sequence[int]) -> Iterable[list[J]]:
        """The jobs, in groups such as a session's. A bug that one group meets stops no other."""

    def reload(self, keys: Sequence[int]) -> Iterable[list[J]]:
        """As `load`, but only to rebuild what the jobs sent, so it changes nothing."""
        return self.load(keys)

    def prepare(self, group: Sequence[J]) -> None:  # noqa: B027
        """Read what the group's requests need."""

    def read_calls(self, jobs: Sequence[J]) -> None:
        """Give the jobs their recorded calls."""
        if self.subject:
            calls: dict[int, list[ModelCall]] = {job.key: [] for job in jobs}
            for call in ModelCall.objects.filter(**{f"{self.subject}_id__in": calls}).order_by("id"):
                calls[getattr(call, f"{self.subject}_id")].append(call)
            for job in jobs:
                job.earlier = calls[job.key]

    def refresh(self, jobs: Sequence[J]) -> list[J]:
        """Before their calls are recorded: leave out the jobs that were deleted, and mark the outdated ones."""
        return list(jobs)

    def review(self, endpoint: Endpoint, recorded: Sequence[tuple[J, ModelCall]]) -> set[int]:
        """Look at the calls just recorded. Returns the keys of jobs that must not fail for an unreadable reply."""
        return set()

    def follow_up(self, ended: Sequence[J], under_way: Sequence[J]) -> Iterable[Callable[[], object]]:
        """What is to be done once those calls are committed."""
        return ()

    def cancelled(self, keys: Sequence[int]) -> Iterable[int]:
        """Which of the jobs under way need no answer any more."""
        return ()

    def stop(self, keys: Sequence[int], cause: str) -> None:  # noqa: B027
        """A spent budget keeps these jobs waiting."""

    @abstractmethod
    def set_aside(self, group: Sequence[J], doing: str, error: Exception) -> None:
        """Take jobs out of the queue after a bug. At its head they would keep all others from the endpoint."""

    def stranded(self, waiting: QuerySet[Any], cause: str) -> Iterable[J]:
        """These rows wait for an endpoint that is out. Returns the jobs of those that have a fallback."""
        return ()

    def kept_places(self, endpoint_id: int) -> int:
        """How many places background jobs must leave free for this use's live ones."""
        return 0

    def expects_jobs(self, endpoint_id: int) -> bool:
        """Whether a worker should stay, so that the next jobs need no trip through the broker."""
        return False

    def is_live(self) -> bool:
        """Whether people are playing, whose answers must not wait for the database."""
        return False

    def warm_up(self) -> None:  # noqa: B027
        """A worker is about to serve the use."""

    def planned(self, condition: Condition) -> Iterable[tuple[chat.Request, float]]:
        """For estimates: the longest request of each kind, and how often a session sends it for that game."""
        return ()


USES: dict[str, Use[Any]] = {}


def register(use: Use[Any]) -> None:
    USES[use.used_for] = use
