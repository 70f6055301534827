"""The folder of a `simulate` or `replay` run. Only files that it wrote, and that nobody has edited, are replaced."""

import csv
import hashlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO
from uuid import UUID

from django.conf import settings
from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from language.errors import InputError
from questionnaires import results
from sessions.models import Session

RECORD, TURNS, STUDY = "simulation.json", "turns.csv", "turns.study.toml"
ANSWERS = "answers.csv"
RESULTS = (TURNS, ANSWERS, "probes.csv", "agent_answers.csv")


class Record(BaseModel):
    """`design` and `sections` are digests of the study file, and `written` has those of the files that the run wrote.

    Release 1.0.0 recorded neither of the last two, and release 2.0.0 only the sections.
    """

    study: str = ""
    sweep: UUID
    design: str
    sections: dict[str, str] | None = None
    written: list[str] | None = None


@contextmanager
def locked(out: Path) -> Iterator[None]:
    """Lock the folder. The system releases the lock however the command ends, so a killed one blocks nothing."""
    out.mkdir(parents=True, exist_ok=True)
    lock = FileLock(settings.HOME / f"simulate-{hashlib.sha256(bytes(out.resolve())).hexdigest()[:16]}.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another simulation or replay is writing to {out}.") from None
    try:
        yield
    finally:
        lock.release()


def record_of(out: Path) -> Record | None:
    try:
        record = Record.model_validate_json((out / RECORD).read_bytes())
    except FileNotFoundError:
        return None
    except ValidationError:
        raise InputError(f"{out / RECORD} is not a simulation's record. Choose another --out.") from None
    if record.written is None:
        record.written = [_digest(out / name) for name in (STUDY, *RESULTS) if (out / name).exists()]
    return record


def require_own(out: Path, *names: str) -> None:
    record = record_of(out)
    for path in (out / name for name in names):
        if path.exists() and not (record and _digest(path) in (record.written or ())):
            raise InputError(
                f"{path} was not written by this command, or has been edited. Move it, or choose another --out."
            )


def begin(out: Path, record: Record, *names: str) -> None:
    """Give the folder to a new run. What an earlier one left is removed, so that the two are never mixed."""
    require_own(out, *names)
    for name in names:
        (out / name).unlink(missing_ok=True)
    _save(out, record.model_copy(update={"written": []}))


@contextmanager
def writing(out: Path, name: str) -> Iterator[TextIO]:
    """Write a file atomically. Its digest is recorded first, so after a crash either version is known as ours."""
    with _replacing(out / name) as partial:
        with partial.open("w", encoding="utf-8", newline="") as file:
            yield file
        require_own(out, name)
        if record := record_of(out):
            _save(out, record.model_copy(update={"written": sorted({*(record.written or ()), _digest(partial)})}))


def _save(out: Path, record: Record) -> None:
    with _replacing(out / RECORD) as partial:
        partial.write_text(record.model_dump_json(indent=1), encoding="utf-8")


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    partial = path.with_name(f".{path.name}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_answers(out: Path, sessions: Collection[Session]) -> None:
    """Write the answers that can be outcomes, in the format that `analyse --answers` reads."""
    if rows := results.answers(sessions):
        with writing(out, ANSWERS) as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
