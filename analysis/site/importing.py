"""An upload's way to a study on the site: it is kept, previewed and imported."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain, count
from typing import Any

from django.db import transaction

from analysis.models import TranscriptUpload
from analysis.reading.columns import (
    REQUIRED,
)
from analysis.site import runs
from analysis.site.imported_design import answered_rows, design_of, games_played, is_rehearsal
from analysis.site.imported_parts import part_fields
from analysis.site.imported_sessions import store_tables
from analysis.site.upload_checks import read_upload
from analysis.summaries.session import (
    first_seats,
    were_asked,
)
from language.errors import InputError
from language.tables import MissingColumns, header_key, read_table
from studies import audit
from studies.design.creating import creating
from studies.models import Study, User

MAX_UPLOADS = 5  # that one user can have waiting
SAMPLE_ROWS = 8
ALREADY_IMPORTED = "These files have already been imported."
FEW_VALUES = 8
FLAG = re.compile(r" \(--[^)]*\)")  # how a message names a flag of the command, which the site does not have


def keep(upload: TranscriptUpload) -> None:
    """Store the files, and delete the user's oldest ones beyond `MAX_UPLOADS`."""
    upload.save()
    own = TranscriptUpload.objects.filter(user=upload.user)
    if oldest := list(own.order_by("-id").values_list("id", flat=True)[MAX_UPLOADS:]):
        own.filter(id__in=oldest).only("id").delete()


def header_of(upload: TranscriptUpload) -> list[str]:
    """The transcript's column names, or an InputError if it is no table at all."""
    try:
        return list(
            filter(None, read_table(bytes(upload.transcript), "The transcript", REQUIRED, (), upload.mapping).header)
        )
    except MissingColumns as error:
        return error.header


def few_values(upload: TranscriptUpload, header: Sequence[str]) -> dict[str, list[str]]:
    """The values of each column that has only a few, by its heading."""
    keys = Counter(map(header_key, header))
    headings = [heading for heading in header if header_key(heading) and keys[header_key(heading)] == 1]
    try:
        table = read_table(bytes(upload.transcript), "The transcript", headings)
    except InputError:
        return {}  # The preview names the fault.
    values = {heading: sorted(set(cells) - {""}) for heading, cells in table.columns.items()}
    short = {heading: own for heading, own in values.items() if all(len(v) <= 60 and v.isprintable() for v in own)}
    return {heading: own for heading, own in short.items() if len(own) <= FEW_VALUES}


def stage(upload: TranscriptUpload) -> dict[str, Any]:
    """Check the files, keep them, and say what importing them would create."""
    tables = read_upload(upload)
    keep(upload)
    rated, reflected = (Counter([] if answers is None else answers["session"]) for answers in tables[1:])
    sessions = []
    for rows in games_played(tables.turns):
        name, design, part = rows["session"].iloc[0], design_of(rows), part_fields(rows).get("part")
        sessions.append(
            {
                "name": f"{name} ({part})" if part else name,
                "condition": design["condition"],
                "game": design["game"],
                "rehearsal": is_rehearsal(rows),
            }
            | {
                "players": rows["player"].nunique(),
                "agents": list(first_seats(rows).get("kind", ())).count("agent"),
                "rounds": rows["round"].nunique(),
            }
            | {
                "turns": len(rows),
                "missing": int((were_asked(rows) & ~answered_rows(rows)).sum()),
                "ratings": rated.pop(name, 0),
                "reflections": reflected.pop(name, 0),
            }
        )
    return {
        "sessions": sessions,
        "columns": list(tables.turns.columns),
        "sample": tables.turns.head(SAMPLE_ROWS).map(_shown).to_numpy().tolist(),
        "notes": [FLAG.sub("", note) for table in tables if table is not None for note in table.attrs.get("notes", [])],
    }


def _shown(cell: object) -> str:
    return "" if cell is None else f"{cell:.6g}" if isinstance(cell, float) else str(cell)


def import_upload(actor: User, upload: TranscriptUpload) -> Study:
    """Create the whole study, owned by the actor, or nothing."""
    tables = read_upload(upload)
    waiting = TranscriptUpload.objects.filter(id=upload.id).only("id")
    if not waiting.exists():
        raise InputError(ALREADY_IMPORTED)
    with creating(study := Study(name=upload.name, slug=_free(upload.slug), origin=Study.Origin.IMPORTED)) as reveal:
        store_tables(study, tables, upload.factors)
        with transaction.atomic():
            if not waiting.delete()[0]:
                raise InputError(ALREADY_IMPORTED)
            reveal(actor)
            runs.request(study.id, options={"factors": upload.factors} if upload.factors else {})
            audit.record(actor, "transcript imported", study, turns=len(tables.turns))
    return study


def _free(slug: str) -> str:
    """The short name, with a number after it if another study has taken it since the preview."""
    candidates = chain([slug], (f"{slug[:55]}-{number}" for number in count(2)))
    return next(each for each in candidates if not Study.objects.filter(slug=each).exists())
