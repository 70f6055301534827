"""The design in a study file, and the study file that came with a transcript."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from pydantic import JsonValue

from analysis.coding.codebook import read_codes
from analysis.design import DesignCondition, DesignPart, PlayedSession, StudyDesign
from analysis.part_paths import joined
from analysis.questions import PROBE, AskedQuestion
from language.codes import ENGLISH
from language.errors import InputError
from questionnaires import asked
from questionnaires.placeholders import as_asked
from sessions import design_versions
from sessions.models import Session
from studies.design.study_file import read_study_file
from studies.models import Part
from studies.parts import SESSION_SETTINGS, waves
from studies.schema import GameSettings, placeholders_in, stored_settings

Games = Sequence[tuple[str, str, GameSettings]]
"""The part, the game and the settings of each game of a condition or a session."""


def _named(part: str, key: str) -> str:
    return key if key in SESSION_SETTINGS else joined(part, key)


def design_condition(name: str, games: Games) -> DesignCondition:
    values: dict[str, JsonValue] = {}
    prompts, used = [], set()
    for part, _, settings in games:
        fields, unused = type(settings).model_fields, design_versions.unused_settings(settings)
        values |= {_named(part, key): value for key, value in settings.model_dump(mode="json").items()}
        prompts += [_named(part, key) for key, field in fields.items() if placeholders_in(field) is not None]
        used |= {_named(part, key) for key in fields if key not in unused}
    unused, parts = [key for key in values if key not in used], {part: game for part, game, _ in games if part}
    return DesignCondition(name=name, game=games[0][1], settings=values, prompts=prompts, unused=unused, parts=parts)


def design_parts(parts: Sequence[Part]) -> list[DesignPart]:
    """Describe the stored parts. The one game of a study without parts has no name, and is none."""
    return [
        DesignPart(
            name=part.name,
            title=str(part),
            game=part.game,
            wave=wave[0].name if number else "",
            is_counterbalanced=part.is_counterbalanced,
        )
        for number, wave in enumerate(waves(parts))
        for part in wave
        if part.name
    ]


def asked_questions(described: Iterable[Mapping[str, object]], parts: Sequence[DesignPart]) -> list[AskedQuestion]:
    """`described` is in the order of asking, which with parts is all that tells an earlier occasion from a later."""
    questions, titles = list(map(AskedQuestion.model_validate, described)), {part.name: part.title for part in parts}
    places = {occasion: place for place, occasion in enumerate(dict.fromkeys(each.occasion for each in questions))}

    def placed(question: AskedQuestion) -> AskedQuestion:
        part = probe[1] if (probe := PROBE.fullmatch(question.occasion)) else question.occasion
        return question.model_copy(update={"place": places[question.occasion], "title": titles.get(part, "")})

    return list(map(placed, questions)) if parts else questions


def with_sessions(design: StudyDesign, records: Iterable[design_versions.Record]) -> StudyDesign:
    """The design, with what each of these numbered sessions froze. A session has a record for each of its games."""
    present, listed = {each.name: each for each in design.conditions}, list(design.games)
    by_session: dict[str, list[design_versions.Record]] = defaultdict(list)
    for record in records:
        by_session[record["session"]].append(record)
    distinct: dict[str, tuple[DesignCondition, dict[str, object]]] = {}
    versions: dict[str, list[tuple[dict[str, object], dict[str, int]]]] = defaultdict(list)
    played = {}
    for session, own in by_session.items():
        if not (numbers := {row.get("part", ""): row["design_version"] for row in own if row["design_version"]}):
            continue
        own.sort(key=lambda row: [*listed, row.get("part", "")].index(row.get("part", "")))
        name = own[0]["condition"] if own[0]["condition"] in present else own[0]["design"]["condition"]
        frozen = [(row.get("part", ""), row["design"]["game"], design_versions.values_of(row)) for row in own]
        if (key := json.dumps([name, frozen])) not in distinct:
            games = [(part, game, stored_settings(game, values)) for part, game, values in frozen]
            in_play = {
                _named(p, k): v for p, _, settings in games for k, v in design_versions.in_play(settings).items()
            }
            distinct[key] = design_condition(name, games), in_play
        (condition, in_play), now = distinct[key], present.get(name)
        played[session] = PlayedSession(
            condition=condition,
            is_present_design=bool(now and now.games == condition.games and in_play.items() <= now.settings.items()),
            version=numbers.get("") or _version(versions[name], in_play, numbers),
            models=list(dict.fromkeys(each["model"] for row in own for each in row["design"]["models"])),
            is_live=own[0]["purpose"] == Session.Purpose.LIVE,
            is_rehearsal=own[0]["rehearsal"],
            is_finished=all(row["status"] == Session.Status.FINISHED for row in own),
            order=own[0]["design"].get("parts", []),
        )
    return design.model_copy(update={"played": played})


def _version(
    known: list[tuple[dict[str, object], dict[str, int]]], in_play: dict[str, object], numbers: dict[str, int]
) -> int:
    """Number a condition's designs from the versions of their games. A game that was not played has none."""
    for version, (settings, own) in enumerate(known, 1):
        if settings == in_play and all(own.get(part, number) == number for part, number in numbers.items()):
            own.update(numbers)
            return version
    known.append((in_play, numbers))
    return len(known)


def with_wording(design: StudyDesign) -> StudyDesign:
    """The design, with each setting that all its conditions and sessions share filled into its questions' texts."""
    conditions = [*design.conditions, *(each.condition for each in design.played.values() if not each.is_rehearsal)]
    distinct = {each.model_dump_json(): each for each in conditions}.values()
    questions = []
    for question in design.questions:
        games = (
            stored_settings(game, each.settings_of(part)) for each in distinct for part, game in each.games.items()
        )
        played = (phase.settings for settings in games for phase in settings.phases())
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
        games = [(own.part, own.game, own.settings) for own in file.games_of(each)]
        conditions.append(design_condition(each["name"], games))
    versions = [*path.parent.glob("frozen.toml"), *path.parent.glob("amendment-*.toml")]
    content = path.read_bytes() if versions else b""
    is_frozen = path.parent.name == "design" and any(version.read_bytes() == content for version in versions)
    first, sessions = path.with_name("frozen.toml"), path.with_name("sessions.json")
    language = str(conditions[0].settings.get("language", ENGLISH))
    parts = design_parts(file.listed)
    questions = asked_questions(asked.of_file(file, language), parts)
    # A file with no questions may be the plan for answers that were collected elsewhere.
    section, codes = file.sections.get("analysis"), read_codes(file.sections.get("codes", []))
    design = StudyDesign(
        name=file.study["name"],
        conditions=conditions,
        frozen_hash=hashlib.sha256(content).hexdigest() if is_frozen else None,
        first_hash=hashlib.sha256(first.read_bytes()).hexdigest() if is_frozen and first.is_file() else None,
        questions=questions,
        parts=parts,
        codes=codes,
        plan=None if section is None else read_plan(section, conditions, questions or None, codes or None),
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


def table_beside(transcript: Path, name: str) -> Path | None:
    """Another table of a data package, such as its waves or its labels."""
    path = transcript.with_name(f"table-{name}_data.csv")
    return path if transcript.name == "table-turns_data.csv" and path.is_file() else None
