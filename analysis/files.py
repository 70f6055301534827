"""An analysis from files to files, with no site and no database."""

import json
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from analysis.design import StudyDesign
from analysis.inference.factors import factor_columns
from analysis.judge import Judge, TableJudge
from analysis.options import Options
from analysis.pipeline import Progress, analyse
from analysis.questions import Changes, between_parts
from analysis.reading import answers, design_versions, judge_scores, transcript
from analysis.reading.answer_file import Answers, clean_answers, read_answers
from analysis.reading.answering_players import matched
from analysis.reading.cells import read_frame
from analysis.reading.exclusions import Tables, without_excluded
from analysis.reading.layout import AS_OURS, SECOND, Layout
from analysis.reading.waves import read_visits
from analysis.report.parts import some
from analysis.results import StudyResult
from language.errors import InputError
from language.norms import norms_from_table
from language.tables import Source, header_key

ANSWER_COLUMNS = {
    *answers.RATINGS_REQUIRED,
    *answers.RATINGS_OPTIONAL,
    *answers.SCALES,
    *("question", "answer", "stage"),
    *judge_scores.DIMENSIONS,
}


@dataclass
class Files:
    transcript: Path
    ratings: Path | None = None
    reflections: Path | None = None
    norms: Path | None = None
    judge_scores: Sequence[Path] = ()
    mapping: Mapping[str, str] = field(default_factory=dict)
    include_excluded: bool = False
    design: StudyDesign | None = None
    layout: Layout = AS_OURS
    answers: Sequence[Path] = ()
    answers_beside: Sequence[Path] = ()  # These are read if no `answers` are named, and a fault in them is only noted.
    changes: Changes = field(default_factory=dict)
    waves: Path | None = None


def read_mapping(pairs: Sequence[str]) -> dict[str, str]:
    """Entries such as `player=speaker`: our name for a column, then the file's, or nothing if it has none."""
    known = {header_key(column): column for column in (*ANSWER_COLUMNS, *transcript.mappable_columns())}
    mapping = {}
    for pair in filter(str.strip, pairs):
        ours, equals, theirs = (part.strip() for part in pair.partition("="))
        if header_key(ours) not in known or not equals:
            raise InputError(
                f"{pair.strip()!r} should be one of our column names, =, and the file's header, as in player=speaker. "
                f"Our names are: {', '.join(sorted(name for name in known.values() if not name.startswith(SECOND)))}, "
                f"and with {SECOND} before them for the second player of a pair."
            )
        mapping[known[header_key(ours)]] = theirs
    return mapping


def read_changes(entries: Sequence[str]) -> Changes:
    """Entries such as `gain=score_before,score_after`."""
    changes: dict[str, list[str]] = {}
    for entry in entries:
        name, _, keys = (part.strip() for part in entry.partition("="))
        pair = [key.strip() for key in keys.split(",")]
        if len(pair) != 2 or not all(pair) or name in changes:
            raise InputError(f"--change {entry!r} should be a new name, = and two keys, as in gain=before,after.")
        changes[name] = pair
    return changes


def with_answers(turns: pd.DataFrame, files: Files) -> tuple[pd.DataFrame, Answers | None]:
    """The turns with their silent members, and the answers of their players."""
    files = replace(
        files, changes={n: pair for n, pair in files.changes.items() if n not in between_parts(files.changes)}
    )
    if files.answers or (files.answers_beside and files.changes):
        return _with_answers(turns, files)
    if files.changes:
        raise InputError("--change needs the file of the answers: give --answers.")
    try:
        return _with_answers(turns, files) if files.answers_beside else (turns, None)
    except InputError as error:
        turns.attrs["notes"] = [
            *turns.attrs.get("notes", []),
            f"The answers beside the transcript cannot be used. {error}",
        ]
        return turns, None


def _with_answers(turns: pd.DataFrame, files: Files) -> tuple[pd.DataFrame, Answers]:
    missing = [rule.partition("=")[2].strip() for rule in files.layout.missing if _is_of_answers(rule)]
    frames = [read_answers(path, mapping=files.mapping) for path in files.answers or files.answers_beside]
    given = clean_answers(frames, turns, files.design.questions if files.design else (), missing)
    # A session that was taken out of our own transcript, or removed by --keep, must not come back as a silent one.
    return matched(
        turns, replace(given, changes=files.changes), adds_sessions=bool(files.answers) and not files.layout.keep
    )


def _is_of_answers(rule: str) -> bool:
    return rule.replace(" ", "").startswith("answer=")


def read_norms(source: Source, name: str | None = None) -> dict[str, float]:
    return norms_from_table(read_frame(source, name, ("Word", "Conc.M"), (), None))


def analyse_files(
    files: Files, options: Options, judges: Sequence[Judge] = (), progress: Progress | None = None
) -> StudyResult:
    """Reads and checks every file before any model is loaded. Judges that are models come before scores from files."""
    unread = {design_versions.COLUMN: ""} if options.pool_designs else {}
    missing = tuple(rule for rule in files.layout.missing if not (files.answers and _is_of_answers(rule)))
    layout = files.layout.model_copy(update={"missing": missing})
    turns = transcript.read_transcript(
        files.transcript, mapping={**files.mapping, **unread}, keep=factor_columns(options), layout=layout
    )
    if files.design and len(files.design.conditions) == 1 and set(turns["condition"]) == {transcript.ONLY_CONDITION}:
        turns["condition"] = files.design.names[0]  # The file names no condition, and the study has only one.
    turns, answered = with_answers(turns, files)
    ratings = answers.read_ratings(files.ratings, None, files.mapping, turns) if files.ratings else None
    reflections = answers.read_reflections(files.reflections, None, files.mapping, turns) if files.reflections else None
    alike = len({path.name for path in files.judge_scores}) < len(files.judge_scores)
    scored = [
        TableJudge(str(path) if alike else path.name, judge_scores.read_judge_scores(path, mapping=files.mapping))
        for path in files.judge_scores
    ]
    norms = read_norms(files.norms) if files.norms else None
    data = Tables(turns, ratings, reflections)
    data = data if files.include_excluded else without_excluded(data)
    is_known = files.design and not files.design.played.keys().isdisjoint(turns["session"])
    if files.design and not is_known and set(turns["condition"]).isdisjoint(files.design.names):
        raise InputError(
            f"The transcript has none of the conditions of {files.design.name!r} ({some(files.design.names)}). "
            "Give its own study file with --study, or leave the design out with --no-study."
        )
    return analyse(
        *data,
        options,
        progress,
        judges=[*judges, *scored],
        norms=norms,
        design=files.design,
        answers=answered,
        contrasts=between_parts(files.changes),
        visits=read_visits(files.waves) if files.waves else None,
    )


def check_writable(folder: Path) -> None:
    """Refuses a folder before the work that would fill it, and without creating it."""
    nearest = next(path for path in (folder, *folder.resolve().parents) if path.exists())
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise InputError(f"The report cannot be written to {folder}: {error.strerror}.") from error


def write_report(result: StudyResult, title: str, folder: Path, progress: Progress | None = None) -> Path:
    """Writes report.html and results.json, and returns the report's path."""
    from analysis.report.page import render_report

    contents = {
        "report.html": render_report(result, title, progress),
        "results.json": json.dumps(result, allow_nan=False, indent=1),
    }
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in contents.items():
            (folder / name).write_text(text, encoding="utf-8", errors="replace")
    except OSError as error:
        raise InputError(f"The report cannot be written to {folder}: {error.strerror}.") from error
    return folder / "report.html"
