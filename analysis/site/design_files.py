"""The design in a study file, and the study file that came with a transcript."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

from analysis.design import DesignCondition, PlayedSession, StudyDesign
from analysis.questions import AskedQuestion
from language.codes import ENGLISH
from language.errors import InputError
from questionnaires import asked
from questionnaires.placeholders import as_asked
from sessions import design_versions
from sessions.models import Session
from studies.design.study_file import read_study_file
from studies.schema import GameSettings, placeholders_in, stored_settings, validate_settings


def design_condition(name: str, game: str, settings: GameSettings) -> DesignCondition:
    prompts = [key for key, field in type(settings).model_fields.items() if placeholders_in(field) is not None]
    values, unused = settings.model_dump(mode="json"), design_versions.unused_settings(settings)
    return DesignCondition(name=name, game=game, settings=values, prompts=prompts, unused=unused)


def with_sessions(design: StudyDesign, records: Iterable[design_versions.Record]) -> StudyDesign:
    """The design, with what each of these numbered sessions froze."""
    present = {each.name: each for each in design.conditions}
    distinct: dict[tuple[str, str, str], tuple[DesignCondition, bool]] = {}
    played = {}
    for record in records:
        if record["design_version"] is None:
            continue
        frozen, values = record["design"], design_versions.values_of(record)
        name = record["condition"] if record["condition"] in present else frozen["condition"]
        if (key := (name, frozen["game"], json.dumps(values))) not in distinct:
            settings, now = stored_settings(frozen["game"], values), present.get(name)
            in_play = design_versions.in_play(settings).items()
            is_present = now is not None and now.game == frozen["game"] and in_play <= now.settings.items()
            distinct[key] = design_condition(name, frozen["game"], settings), is_present
        played[record["session"]] = PlayedSession(
            condition=distinct[key][0],
            is_present_design=distinct[key][1],
            version=record["design_version"],
            models=[each["model"] for each in frozen["models"]],
            is_live=record["purpose"] == Session.Purpose.LIVE,
            is_rehearsal=record["rehearsal"],
            is_finished=record["status"] == Session.Status.FINISHED,
        )
    return design.model_copy(update={"played": played})


def with_wording(design: StudyDesign) -> StudyDesign:
    """The design, with each setting that all its conditions and sessions share filled into its questions' texts."""
    conditions = [*design.conditions, *(each.condition for each in design.played.values() if not each.is_rehearsal)]
    distinct = {each.model_dump_json(): each for each in conditions}.values()
    questions = []
    for question in design.questions:
        played = (phase.settings for each in distinct for phase in stored_settings(each.game, each.settings).phases())
        questions.append(question.model_copy(update={"text": as_asked(question.text, played)}))
    return design.model_copy(update={"questions": questions})


def _with_packaged_sessions(design: StudyDesign, path: Path) -> StudyDesign:
    """A package of an earlier release does not say how a session was run, so none of its sessions is set aside."""
    unsaid = {"purpose": Session.Purpose.LIVE, "status": Session.Status.FINISHED, "rehearsal": False}
    try:
        rows = json.loads(path.read_bytes())
        records = (unsaid | {"condition": row["design"]["condition"]} | row for row in rows)
        return with_sessions(design, design_versions.numbered(records))
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"The sessions' designs in {path} cannot be read: {error}") from None


def read_design(path: Path) -> StudyDesign:
    """A data package's design comes with its sessions, and is frozen if it is one of the frozen versions beside it."""
    from analysis.reading.plan import read_plan  # It brings pandas, which the checklist must do without.

    file, conditions = read_study_file(path), []
    for each in file.conditions:
        settings = validate_settings(each["game"], {k: v for k, v in each.items() if k not in ("name", "game")})
        conditions.append(design_condition(each["name"], each["game"], settings))
    versions = [*path.parent.glob("frozen.toml"), *path.parent.glob("amendment-*.toml")]
    content = path.read_bytes() if versions else b""
    is_frozen = path.parent.name == "design" and any(version.read_bytes() == content for version in versions)
    first, sessions = path.with_name("frozen.toml"), path.with_name("sessions.json")
    language = str(conditions[0].settings.get("language", ENGLISH))
    questions = list(map(AskedQuestion.model_validate, asked.of_file(file, language)))
    # A file with no questions may be the plan for answers that were collected elsewhere.
    section = file.sections.get("analysis")
    design = StudyDesign(
        name=file.study["name"],
        conditions=conditions,
        frozen_hash=hashlib.sha256(content).hexdigest() if is_frozen else None,
        first_hash=hashlib.sha256(first.read_bytes()).hexdigest() if is_frozen and first.is_file() else None,
        questions=questions,
        plan=None if section is None else read_plan(section, conditions, questions or None),
    )
    is_packaged = path.parent.name == "design" and sessions.is_file()
    return with_wording(_with_packaged_sessions(design, sessions) if is_packaged else design)


def file_beside(transcript: Path) -> Path | None:
    """The study file that `simulate` or a data package put beside a transcript."""
    whole = transcript.absolute()
    places = (whole.parent / f"{whole.stem}.study.toml", whole.parent.parent / "design" / "study.toml")
    return next(filter(Path.is_file, places), None)


def answers_beside(transcript: Path) -> list[Path]:
    """The files of answers that `simulate` or a data package put beside a transcript."""
    simulated = ["answers.csv"] if transcript.name == "turns.csv" else []
    packaged = [f"table-{name}_data.csv" for name in ("answers", "probes", "agentanswers")]
    names = packaged if transcript.name == "table-turns_data.csv" else simulated
    found = [path for path in map(transcript.with_name, names) if path.is_file() and file_beside(transcript)]
    return [path for path in found if b"\n" in path.read_bytes().strip()]  # A package also has its empty tables.
