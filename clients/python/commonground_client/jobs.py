"""Work that the site does in the background, and waiting for it."""

import sys
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from commonground_client.routes import Json, Route

FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.2, 5

Progress = Callable[[str], object]


class Stopped(RuntimeError):
    """The work that was awaited is paused, was cancelled or has failed. The message says why."""


def show(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def polling(route: Route, progress: Progress | None, timeout: float | None) -> Iterator[Json]:
    """Read a status again and again, less and less often, and report its progress whenever that changes."""
    started, pause, shown = time.monotonic(), FIRST_PAUSE_SECONDS, ""
    while True:
        status = route.get()
        if progress and status["progress"] != shown:
            progress(shown := status["progress"])
        yield status
        if timeout is not None and time.monotonic() - started > timeout:
            raise TimeoutError(f"The site is still at work after {timeout:g} s, and goes on: {status['progress']}")
        time.sleep(pause)
        pause = min(1.5 * pause, LONGEST_PAUSE_SECONDS)


@dataclass(frozen=True)
class Job:
    """A simulation or a replay. It goes on if your script ends."""

    route: Route

    def status(self) -> Json:
        return self.route.get()

    def wait(self, progress: Progress | None = show, timeout: float | None = None) -> Json:
        """Return its last status once it has finished. Raise `Stopped` if it stops before that."""
        return wait_for(self.route, progress, timeout)

    def pause(self) -> Json:
        return (self.route / "pause").post()

    def resume(self, **caps: float | None) -> Json:
        """Go on. `max_calls`, `max_tokens` and `max_cost` stay unless they are given, and None lifts one."""
        return (self.route / "resume").post(caps)

    def cancel(self) -> Json:
        return (self.route / "cancel").post()


def wait_for(route: Route, progress: Progress | None, timeout: float | None) -> Json:
    status = next(each for each in polling(route, progress, timeout) if each["status"] != "running")
    if status["status"] != "finished":
        raise Stopped(f"Its status is {status['status']}. {status['reason']}".strip())
    for notice in status.get("notices", ()):
        warnings.warn(notice, stacklevel=3)
    return status
