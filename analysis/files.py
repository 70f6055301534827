"""An analysis from files to files, with no site and no database."""

import json
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from analysis.coding.built_in import Judge
from analysis.coding.codebook import Code
from analysis.coding.model_labels import Tell, all_labels, model_labels
from analysis.design import StudyDesign
from analysis.inference.factors import factor_columns
from analysis.installed import built_in_codebook
from analysis.judge import TableJudge
from analysis.options import Options
from analysis.pipeline import Progress, analyse
from analysis.questions import Changes, between_parts
from analysis.reading import answers, design_versions, judge_scores, transcript
from analysis.reading.answer_file import Answers, clean_answers, read_answers
from analysis.reading.answering_players import matched
from analysis.reading.cells import read_frame
from analysis.reading.codebook_file import read_codebook
from analysis.reading.exclusions import Tables, without_excluded
from analysis.reading.labels import check_replaceable, joined_labels, read_labels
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
    *built_in_codebook().scales,
    *("code", "label", "coder", "chance"),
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
    codebook: Path | None = None
    labels: Sequence[Path] = ()
    labels_beside: Path | None = None  # This is read as `answers_beside` are, if the design has codes.
    labels_out: Path | None = None  # The labels that models give in this run are written here.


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


def _stored_labels(turns: pd.DataFrame, files: Files, codes: Sequence[Code], tell: Tell) -> pd.DataFrame | None:
    if files.labels or not (files.labels_beside and files.design and files.design.codes):
        return joined_labels([read_labels(path, turns, codes, None, files.mapping) for path in files.labels])
    if b"\n" not in files.labels_beside.read_bytes().strip():  # A package also has its empty tables.
        return None
    try:
        labels = read_labels(files.labels_beside, turns, files.design.codes)
    except InputError as error:
        note = f"The labels beside the transcript cannot be used. {error}"
        turns.attrs["notes"] = [*turns.attrs.get("notes", []), note]
        return None
    tell(f"Note: The labels are those of {files.labels_beside.name}.")
    return labels


def _write_labels(labels: pd.DataFrame, path: Path) -> None:
    """A column that says nothing of these texts, such as `part` in a study without parts, is left out."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        labels.loc[:, (labels.notna() & labels.ne("")).any()].to_csv(path, index=False, errors="replace")
    except OSError as error:
        raise InputError(f"The labels cannot be written to {path}: {error.strerror}.") from error


def read_norms(source: Source, name: str | None = None) -> dict[str, float]:
    return norms_from_table(read_frame(source, name, ("Word", "Conc.M"), (), None))


def analyse_files(
    files: Files,
    options: Options,
    judges: Sequence[Judge] = (),
    progress: Progress | None = None,
    tell: Tell = lambda message: None,
) -> StudyResult:
    """Reads and checks every file before any model is loaded. Judges that are models come before scores from files."""
    codes = files.design.codes if files.design else []
    codes = read_codebook(files.codebook, codes) if files.codebook else codes
    if codes and judges and files.labels_out:
        check_replaceable(files.labels_out)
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
    stored = _stored_labels(turns, files, codes, tell)
    data = Tables(turns, ratings, reflections)
    data = data if files.include_excluded else without_excluded(data)
    is_known = files.design and not files.design.played.keys().isdisjoint(turns["session"])
    if files.design and not is_known and set(turns["condition"]).isdisjoint(files.design.names):
        raise InputError(
            f"The transcript has none of the conditions of {files.design.name!r} ({some(files.design.names)}). "
            "Give its own study file with --study, or leave the design out with --no-study."
        )
    fresh = model_labels(turns, codes, judges, data.turns, tell)
    if fresh is not None and len(fresh) and files.labels_out:
        _write_labels(fresh, files.labels_out)
        tell(f"The model-labelled texts are listed in {files.labels_out}")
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
        codes=codes,
        labels=all_labels(fresh, stored),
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
