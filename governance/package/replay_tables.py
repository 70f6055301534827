"""A replay's own tables. They are no part of its source's exports."""

import csv
import io
from typing import IO

from governance.package import downloads
from governance.package.columns import Level
from governance.package.tables.prompts import PROMPTS
from language.errors import InputError
from sessions import transcript
from sessions.models import Replay
from sessions.replay import scoring
from studies import audit
from studies.access import Right, require
from studies.models import Study, User

TABLES = ("turns", "predictions", "prompts")


def table_csv(actor: User | None, replay: Replay, name: str) -> IO[bytes]:
    """The table as far as it has been played. Whoever sends the file closes it."""
    require(actor, Right.DATA, replay.study)
    if name not in tables_of(replay):
        raise InputError(f"This replay has the tables {' and '.join(tables_of(replay))}.")
    audit.record(actor, audit.EXPORTED, replay.study, what=f"{name} of a replay", level=Level.PSEUDONYMISED)
    if name == "prompts":
        return downloads.build(downloads.as_csv, replay.study, Level.PSEUDONYMISED, PROMPTS.name, ())
    return downloads.build(_as_csv, replay.study, name)


def tables_of(replay: Replay) -> tuple[str, str]:
    return ("predictions" if replay.mode == Replay.Mode.PREDICT else "turns", "prompts")


def _as_csv(file: IO[bytes], study: Study, name: str) -> None:
    text = io.TextIOWrapper(file, encoding="utf-8", errors="backslashreplace", newline="")
    if name == "turns":
        transcript.write_csv(study.sessions.all(), text)
    else:
        writer = csv.DictWriter(text, scoring.COLUMNS)
        writer.writeheader()
        writer.writerows(scoring.prediction_rows(study))
    text.detach()
