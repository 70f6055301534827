"""How a replay stands, and its stored result. The analysis worker makes that once the replay's sweep has ended."""

from typing import Literal, TypedDict

from analysis.models import Result
from analysis.site import runs
from language.errors import InputError
from sessions.models import Replay
from sessions.sweeps.progress import progress
from sessions.sweeps.sweeps import UNENDED
from studies import audit
from studies.access import Right, require
from studies.models import User

State = Literal["playing", "paused", "cancelled", "analysing", "failed", "done", "empty"]

ERASED = "Every session of this replay was deleted when its source, or a person in it, was erased."
DEFAULTS = (
    "A transcript does not record its figure, pay or prompts, so the game's defaults stand in for any that are not "
    "given. Where the real study differed, the model does not see quite what the players saw."
)


class Status(TypedDict):
    state: State
    reason: str
    progress: str
    share: float


def state_of(replay: Replay) -> tuple[State, str]:
    """A cancelled replay is done if it had got far enough for a report."""
    sweep = replay.sweep
    if set(replay.sources) <= set(replay.erased):
        return "empty", ERASED
    if sweep.status in UNENDED:
        return ("playing", "") if sweep.is_active else ("paused", sweep.reason)
    analysis = runs.status(replay.study)
    if analysis["state"] in ("waiting", "running"):
        return "analysing", ""
    if analysis["state"] == "empty":
        return "cancelled" if sweep.status == sweep.Status.CANCELLED else "empty", "It has nothing to report on."
    return analysis["state"], analysis["error"]


def status(replay: Replay) -> Status:
    (state, reason), played = state_of(replay), progress(replay.sweep)
    return {"state": state, "reason": reason, "progress": str(played), "share": played.share}


def result_json(actor: User | None, replay: Replay) -> str:
    return _stored(actor, replay, "data", "results of a replay")


def report_html(actor: User | None, replay: Replay) -> str:
    return _stored(actor, replay, "report", "report of a replay")


def _stored(actor: User | None, replay: Replay, field: str, what: str) -> str:
    require(actor, Right.DATA, replay.study)
    if (result := Result.objects.defer("data", "report").filter(study=replay.study).first()) is None:
        state, reason = state_of(replay)
        raise InputError(f"The replay has no result. Its state is {state}. {reason}".strip())
    audit.record(actor, audit.EXPORTED, replay.study, what=what)
    return runs.marked(result, field)
