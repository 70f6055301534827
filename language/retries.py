"""The one policy for failed model calls, and `Asker`, which sends and retries by it where there is no site."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from enum import Enum, auto
from typing import Protocol, TypeVar

from language import chat
from language.cache import Cache
from language.chat_errors import ChatError, Fault
from language.replies import Refused, Unreadable, answer_text

T = TypeVar("T")
Keep = Callable[[int, T], object]  # stores the answer to the request with that index

# No call can succeed until someone acts.
FATAL = {Fault.KEY, Fault.FORBIDDEN, Fault.SETUP, Fault.MODEL, Fault.QUOTA, Fault.IMAGES, Fault.PARAMETER}
# Nothing was generated and the request is not to blame, so these use up neither retries nor budget.
FREE = FATAL | {Fault.BUSY, Fault.UNREACHABLE}
# The same request would fail again.
FINAL = FATAL | {Fault.CONTEXT, Fault.FILTERED}
# Other requests may well succeed.
OF_ONE_REQUEST = {Fault.CONTEXT, Fault.REFUSED, Fault.FILTERED}

RETRIES = 3
CALL_SECONDS = 120
FIRST_WAIT, LONGEST_WAIT = 0.5, 30
# Back-offs in a row before giving a server up: a few seconds if it never replied, else about two minutes.
PATIENCE_AT_FIRST, PATIENCE = 4, 9


class Action(Enum):
    ADJUST = auto()  # send it again at once, with the error's adjustment
    BACK_OFF = auto()  # wait and send it again, using up no retry
    RETRY = auto()  # wait and send it again, using up a retry
    FAIL = auto()  # give this request up
    STOP = auto()  # give the endpoint up


def action_for(error: ChatError) -> Action:
    if error.adjustment:
        return Action.ADJUST
    if error.fault in FINAL:
        return Action.STOP if error.fault in FATAL else Action.FAIL
    return Action.BACK_OFF if error.fault in FREE else Action.RETRY


def wait_after(error: ChatError, earlier: int) -> float:
    """Seconds until the next call, after so many earlier back-offs in a row."""
    return error.retry_after or min(FIRST_WAIT * 2 ** min(earlier, 10), LONGEST_WAIT)


def patience(has_replied: bool) -> int:
    return PATIENCE if has_replied else PATIENCE_AT_FIRST


def is_hopeless(error: ChatError, backoffs: int, has_replied: bool) -> bool:
    """Whether a caller that blocks other work should give a server up, even a busy one, after so many back-offs."""
    return backoffs >= patience(has_replied or error.fault is Fault.BUSY) or (error.retry_after or 0) > CALL_SECONDS


def keep_nothing(index: int, answer: object) -> None:
    """The `Keep` of a caller that has no cache."""


class Asking(Protocol):
    """An `Asker`, or the site's queue."""

    def ask_all(
        self, requests: Sequence[chat.Request], read: Callable[[str], T], keep: Keep[T] = keep_nothing
    ) -> Iterator[tuple[int, T | None]]:
        """Yields each request's index with its answer or None. Raises ChatError once the endpoint is given up."""


def cached_answers(
    asker: Asking, requests: Mapping[str, chat.Request], read: Callable[[str], T], cache: Cache
) -> Iterator[tuple[str, T]]:
    """Answers by their requests' keys in the cache. Only the caller's thread touches that, as it may be a database."""
    known = {key: answer for key in requests if (answer := cache.get(key)) is not None}
    yield from known.items()
    keys = [key for key in requests if key not in known]

    def keep(index: int, answer: T) -> None:
        cache[keys[index]] = answer

    for index, answer in asker.ask_all([requests[key] for key in keys], read, keep):
        if answer is not None:
            yield keys[index], answer


class Asker:
    """Asks one model from any number of threads, each of which waits for its answer."""

    def __init__(self, target: chat.Target, complete: chat.Complete = chat.complete, concurrency: int = 1) -> None:
        self.target, self._complete, self._concurrency = target, complete, concurrency
        self._has_replied = False
        self._failure: ChatError | None = None

    def ask_all(
        self, requests: Sequence[chat.Request], read: Callable[[str], T], keep: Keep[T] = keep_nothing
    ) -> Iterator[tuple[int, T | None]]:
        def ask(request: chat.Request) -> T | None:
            try:
                return self.ask(request, read)
            except ChatError:
                return None

        with ThreadPoolExecutor(self._concurrency) as pool:
            for index, answer in enumerate(pool.map(ask, requests)):
                if answer is not None:
                    keep(index, answer)
                yield index, answer
        if self._failure:
            raise self._failure

    def ask(self, request: chat.Request, read: Callable[[str], T]) -> T | None:
        """What `read` makes of the answer, or None if none could be read.

        A ChatError says why the server gave none. Unless it is `OF_ONE_REQUEST`, no further call is made for anyone.
        """
        failed = waits = 0
        while not self._failure:
            try:
                reply = self._complete(self.target, request, CALL_SECONDS)
                self._has_replied, waits = True, 0
                return read(answer_text(reply.content, reply.finish_reason))
            except Refused:
                return None
            except Unreadable:
                if (failed := failed + 1) > RETRIES:
                    return None
            except ChatError as error:
                if (action := action_for(error)) is Action.ADJUST:
                    self.target = replace(self.target, adjustments=self.target.adjustments | {error.adjustment})
                    continue
                failed += action is Action.RETRY
                wait, waits = wait_after(error, waits), waits + 1
                may_retry = action in (Action.BACK_OFF, Action.RETRY) and failed <= RETRIES
                if may_retry and not is_hopeless(error, waits, self._has_replied):
                    time.sleep(wait)
                elif error.fault in OF_ONE_REQUEST:
                    raise
                else:
                    self._failure = error
        raise self._failure
