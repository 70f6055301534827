"""A site and its studies."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pandas as pd

from commonground_client.jobs import Job, Progress, Replay, Stopped, polling, show, wait_for
from commonground_client.load import load_study
from commonground_client.routes import Json, Route

Level = Literal["pseudonymised", "deidentified", "identified"]


class Site:
    """The site at an address such as https://lab.example.org. The token is COMMONGROUND_TOKEN unless it is given."""

    def __init__(self, url: str, token: str | None = None) -> None:
        if not url.startswith(("http://", "https://")):
            raise ValueError(f"A site's address starts with https:// or http://, and {url!r} does not.")
        self.studies = Route(f"{url.rstrip('/')}/api/v1/studies/", token)

    def study(self, slug: str) -> "Study":
        return Study(self.studies, slug)

    def create_study(self, file: str | Path) -> "Study":
        """This takes a token with no study. The new study comes with a token of its own."""
        return _created(self.studies, self.studies.upload(file))


def _created(studies: Route, reply: Json) -> "Study":
    return Study(Route(studies.url, reply["token"]), reply["slug"])


@dataclass(frozen=True)
class Study:
    studies: Route
    slug: str

    @property
    def route(self) -> Route:
        return self.studies / self.slug

    @property
    def token(self) -> str | None:
        """The site shows a new study's token only once, so keep it if another script is to go on with the study."""
        return self.studies.token

    def file(self) -> str:
        return (self.route / "file").read().decode()

    def update(self, file: str | Path, reason: str = "") -> Json:
        """Make the study like a study file, whole or not at all. A frozen design needs a reason."""
        reply = (self.route / "file").upload(file, reason=reason)
        for warning in reply["warnings"]:
            warnings.warn(warning, stacklevel=2)
        return reply

    def copy(self, name: str, slug: str | None = None) -> "Study":
        return _created(self.studies, (self.route / "copy").post({"name": name} | ({"slug": slug} if slug else {})))

    def estimate(self) -> Json:
        return (self.route / "simulations/estimate").get()

    def simulate(self, **caps: float | None) -> Job:
        """Start to play every condition, within any `max_calls`, `max_tokens` and `max_cost`."""
        return self.simulation((self.route / "simulations").post(caps)["id"])

    def simulation(self, number: int) -> Job:
        return Job(self.route / "simulations" / number)

    def open_session(self, condition: str | None = None) -> Json:
        """Open a lobby for people. Without a condition it is the next of the study's random schedule."""
        return (self.route / "sessions/open").post({"condition": condition} if condition else {})

    def set_options(self, **options: str | float | bool) -> Json:
        return (self.route / "analysis/options").post(options)

    def results(self, progress: Progress | None = show, timeout: float | None = None) -> Json:
        """Wait until the analysis is up to date, and return its whole result."""
        statuses = polling(self.route / "analysis", progress, timeout)
        status = next(each for each in statuses if each["state"] not in ("waiting", "running"))
        if status["state"] != "done":
            raise Stopped(status["error"] or status["reason"])
        if status["stale"]:
            warnings.warn("The result is stale. Call set_options() to analyse the study again.", stacklevel=2)
        return (self.route / "results").get()

    def effects(self, progress: Progress | None = show, timeout: float | None = None) -> pd.DataFrame:
        """Wait for the analysis, and return the planned tests with their estimates, intervals and p values."""
        self.results(progress, timeout)
        return self.tables()["planned_tests"]

    def tables(self, level: Level = "pseudonymised") -> dict[str, pd.DataFrame]:
        """All the study's tables, typed, from one moment."""
        return load_study(f"{self.route.url}package/?level={level}", self.token)

    def estimate_coding(self, endpoint: str = "", model: str = "") -> Json:
        return (self.route / "coding/estimate").get(endpoint=endpoint, model=model)

    def start_coding(self, endpoint: str = "", model: str = "", **caps: float | None) -> Json:
        """Have a model label the texts that it has not labelled yet. That also resumes a run that has stopped."""
        return (self.route / "coding").post({"endpoint": endpoint, "model": model, **caps})

    def coding_status(self) -> Json:
        return (self.route / "coding").get()

    def wait_for_coding(self, progress: Progress | None = show, timeout: float | None = None) -> Json:
        return wait_for(self.route / "coding", progress, timeout)

    def stop_coding(self) -> Json:
        return (self.route / "coding/stop").post()

    def draw_sample(self) -> int:
        """Draw the texts that people label, and return how many are new."""
        return (self.route / "coding/sample").post()["added"]

    def upload_labels(self, file: str | Path) -> Json:
        return (self.route / "coding/labels").upload(file)

    def estimate_replay(self, sessions: Sequence[str], **plan: object) -> Json:
        return (self.route / "replays/estimate").post({"sessions": list(sessions), **plan})

    def start_replay(self, sessions: Sequence[str], **plan: object) -> Replay:
        """Replay the named sessions. It takes `mode`, `seats`, `variants`, `part`, `from_round`, `runs` and caps."""
        return self.replay((self.route / "replays").post({"sessions": list(sessions), **plan})["id"])

    def replay(self, number: int) -> Replay:
        return Replay(self.route / "replays" / number)
