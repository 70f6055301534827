"""What models were asked, and what the analysis found."""

import json
from collections.abc import Iterable, Iterator

from analysis.models import Result
from analysis.part_paths import split
from analysis.results import ConditionSummary, SessionResult, StudyResult, curve_at, dig, games_of
from calls.models import CALLED_ENDPOINT, ModelCall
from governance.package.columns import Column, Row, Type
from governance.package.table import Table
from governance.package.tables.interviews import CALL_DETAILS
from governance.package.tables.message_columns import OF_CALLS_TO_SPEAK
from governance.package.tables.parts import part_column
from governance.package.tables.play import (
    REHEARSAL,
    OfTurns,
    rehearsal_column,
    session_column,
    step_column,
)
from studies.access import Right
from studies.models import Study

MODEL_CALLS = OfTurns(
    "model_calls",
    "One row per attempt to get a turn's answer from a model.",
    ModelCall.objects.all(),
    "turn__session__study",
    Right.DATA,
    [
        session_column("turn__session"),
        part_column("turn__session__"),
        Column("round", "The round's number.", "turn__round"),
        step_column("turn__"),
        Column("player", "The seat's name in its session.", "turn__seat__name"),
        Column("attempt", "Which of the turn's attempts this is, from 1."),
        Column("endpoint", "The name of the server that was asked.", CALLED_ENDPOINT),
        Column("model", "The model, as the server named it."),
        Column("parameters", "The settings that were sent."),
        # A guess at a prompt, and so at the texts in it, can be checked against its hash.
        Column("prompt_hash", "The SHA-256 of the prompt's text and image.", free_text=True),
        Column("outcome", "What came of the attempt."),
        Column("fault", "The kind of error."),
        Column("detail", "Why the attempt failed.", free_text=True),
        Column("reply", "The model's raw reply.", free_text=True),
        Column("finish_reason", "Why the model stopped, as the server says."),
        Column("truncated", "The server counted far too few prompt tokens.", "is_truncated"),
        Column("prompt_tokens", "As the server counted them.", scale="tokens"),
        Column("completion_tokens", "As the server counted them.", scale="tokens"),
        Column("seconds", "How long the call took.", scale="seconds"),
        rehearsal_column("turn__session"),
        Column("started_at", "When the call began."),
        Column("provider", "Who ran the model, where a router such as OpenRouter says."),
        Column("fallback", "The call went to the condition's fallback.", "is_fallback"),
        Column("purpose", "A first attempt, a retry of the same prompt, or a repair of an unreadable reply."),
        *CALL_DETAILS,
        *OF_CALLS_TO_SPEAK,
    ],
)


def _curves(condition: ConditionSummary, session: SessionResult) -> Iterable[str]:
    if "curves" in condition:
        return condition["curves"]
    # A result of release 1.0.0 does not list them, and exports its game's first. The import is late, as it is slow.
    from analysis.installed import analysis_of

    return list(analysis_of(session["game"]).curves)[:1]


def _run(session: SessionResult) -> Row:
    if "run" not in session:
        return {"block": None, "run": None}
    from analysis.inference.cells import block_of, run_of

    return {"block": block_of(session), "run": run_of(session)}


def _measures(study: Study) -> Iterator[Row]:
    """Only the measures that conditions are compared on, and the curves. The rest of a result holds texts."""
    result = Result.objects.defer("report").filter(study=study).first()
    if result is None:
        return
    data: StudyResult = json.loads(result.data)
    stale = result.is_stale
    for name, session in data["sessions"].items():
        owner: Row = {
            "session": name,
            "condition": session["condition"],
            "rehearsal": session["rehearsal"],
            "stale": stale,
        }
        owner |= _run(session)
        condition = data["conditions"][session["condition"]]
        for measure in condition["measures"]:
            value = dig(session, measure)
            reason = _reason(data["undefined"], f"sessions.{name}.{measure}") if value is None else None
            yield owner | {
                "measure": measure,
                "value": int(value) if isinstance(value, bool) else value,
                "reason": reason,
            }
        for measure in _curves(condition, session):
            rounds = games_of(session).get(split(measure)[0], session)["rounds"]
            for number, value in zip(rounds, curve_at(session, measure), strict=False):
                reason = _reason(data["undefined"], f"sessions.{name}.{measure}") if value is None else None
                yield owner | {"measure": measure, "round": number, "value": value, "reason": reason}


def _reason(undefined: dict[str, str], path: str) -> str | None:
    """A reason may be given for the whole branch that a measure is in."""
    while path and path not in undefined:
        path = path.rpartition(".")[0]
    return undefined.get(path)


MODEL_LABELLED = "A code's path that ends in .model and a judge's scores are model-labelled, and only descriptive."
MEASURES = Table(
    "measures",
    "One row per analysed session and measure, and per round of its curve.",
    Result.objects.none(),
    "study",
    Right.DATA,
    [
        Column("session", "The session's name.", None),
        Column("condition", "The condition, as the report names it.", None),
        Column("measure", f"The measure's path in the analysis. {MODEL_LABELLED}", None),
        Column("round", "The round, for a point of a curve.", None, Type.INTEGER),
        Column("value", "The measure's value; missing where it is undefined.", None, Type.NUMBER),
        Column("reason", "Why it is undefined.", None, free_text=True),
        Column("rehearsal", REHEARSAL, None, Type.BOOLEAN),
        Column("stale", "The data, the options or the software have changed since.", None, Type.BOOLEAN),
        Column("block", "The session's run, if the runs of that number share their starting draws.", None),
        Column("run", "The run of a simulated session. Within a condition, sessions of one run count as one.", None),
    ],
    listed=_measures,
)
