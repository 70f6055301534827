"""Work that the site does in the background, and waiting for it."""

import sys
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Literal

import pandas as pd

from commonground_client.routes import Json, Route

FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.2, 5
# The columns of a replay's tables that stay text even where they look like numbers.
TEXT_COLUMNS = ("variant", "condition", "session", "player", "partner", "text", "real", "predicted", "prompt", "reply")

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


class Replay(Job):
    def result(self) -> Json:
        return (self.route / "result").get()

    def save_report(self, path: str | Path) -> None:
        Path(path).write_bytes((self.route / "report").read())

    def table(self, name: Literal["predictions", "turns", "prompts"]) -> pd.DataFrame:
        """A prediction has `predictions`, a rerun has `turns`, and both have `prompts`."""
        content, texts = BytesIO((self.route / "tables" / name).read()), dict.fromkeys(TEXT_COLUMNS, "string")
        return pd.read_csv(content, dtype=texts, keep_default_na=False, na_values=[""], dtype_backend="numpy_nullable")
