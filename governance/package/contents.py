"""The files of a data package. The caller provides the snapshot, and the place that they go to."""

import hashlib
import io
import json
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import IO, Any

from django.template.loader import render_to_string
from django.utils import timezone

from analysis.models import Result
from governance.package import descriptors
from governance.package.columns import LEVELS, Level
from governance.package.descriptors import CODEBOOK, Resource, codebook, path_of
from governance.package.formats import as_json, write_csv
from governance.package.table import Table
from governance.package.tables import in_package
from governance.package.tables.design import DESIGNS
from governance.package.workbook import Sheet
from studies.design.freeze import current_design
from studies.design.study_file import without_codes
from studies.models import Amendment, Figure, FrozenDesign, Study
from studies.version import VERSION

CLIENT_FOLDER = Path(__file__).parents[2] / "clients"
LOADERS = {"load.R": CLIENT_FOLDER / "r/R/load.R", "load.py": CLIENT_FOLDER / "python/commonground_client/load.py"}
SCRIPTS = {name: Path(__file__).with_name(name) for name in ("recompute.R", "recompute.py")}
PROVENANCE = "provenance.json"

Create = Callable[[str], IO[bytes]]


def write_package(study: Study, level: Level, create: Create) -> list[Resource]:
    """Write each file to what `create` opens for its path."""
    resources = [_write_table(study, level, table, create) for table in in_package(study)]
    with create("codebook.csv") as file:
        write_csv(file, CODEBOOK, codebook(study, resources))
    with create("design/sessions.json") as file:
        columns = DESIGNS.declared_in(study)
        _write_list(file, (as_json(columns, row) for row in DESIGNS.rows(study, columns)))
    for path, content in _small_files(study, level, resources):
        with create(path) as file:
            file.write(content.encode() if isinstance(content, str) else content)
    return resources


def sheets(study: Study, level: Level) -> Iterator[Sheet]:
    """The package's tables and their codebook, for a workbook."""
    resources = [Resource(table, table.columns_in(study, level), 0, "") for table in in_package(study)]
    yield "codebook", CODEBOOK, codebook(study, resources)
    for each in resources:
        yield each.table.name, each.columns, each.table.rows(study, each.columns)


class _Hashing(io.BufferedIOBase):
    """Passes bytes on to a file, and keeps their SHA-256."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file, self.hash = file, hashlib.sha256()

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self.hash.update(data)
        return self.file.write(data)


def _write_table(study: Study, level: Level, table: Table, create: Create) -> Resource:
    columns = table.columns_in(study, level)
    with create(path_of(table)) as file:
        hashing: Any = _Hashing(file)
        rows = write_csv(hashing, columns, table.rows(study, columns))
    return Resource(table, columns, rows, hashing.hash.hexdigest())


def _json(value: Any) -> bytes:
    return json.dumps(value, indent=1, ensure_ascii=False).encode(errors="backslashreplace")


def _write_list(file: IO[bytes], items: Iterable[Any]) -> None:
    file.write(b"[")
    for number, item in enumerate(items):
        file.write((b",\n" if number else b"\n") + _json(item))
    file.write(b"\n]\n")


def _designs(study: Study) -> Iterator[tuple[str, str, str]]:
    """The name, the file and the hash of each version."""
    yield "present", *current_design(study)
    for version in chain(FrozenDesign.objects.filter(study=study), study.amendments.iterator(1)):
        name = f"amendment-{version.number}" if isinstance(version, Amendment) else "frozen"
        yield name, version.design, version.sha256


def _small_files(study: Study, level: Level, resources: list[Resource]) -> Iterator[tuple[str, str | bytes]]:
    versions = []
    for name, design, sha256 in _designs(study):
        # Only a file that release 1.0.0 froze holds codes. It stays exact, except in the package made to be published.
        written = without_codes(design) if level is Level.DEIDENTIFIED else design
        entry = {"file": f"design/{'study' if name == 'present' else name}.toml", "version": name, "sha256": sha256}
        if written != design:
            key = "sha256" if name == "present" else "sha256_without_codes"
            entry[key] = hashlib.sha256(written.encode()).hexdigest()
        versions.append(entry)
        yield entry["file"], written
    figures = Figure.objects.filter(id__in=study.sessions.values("figure")).order_by("id")
    figure_paths = {}
    for number, figure in enumerate(figures.iterator(1), 1):
        figure_paths[figure.name] = f"design/figure-{number}.png"
        yield figure_paths[figure.name], bytes(figure.png)
    yield PROVENANCE, _json(_provenance(study, level, resources) | {"designs": versions, "figures": figure_paths})
    yield "datapackage.json", _json(descriptors.datapackage(study, level, resources))
    yield "dataset_description.json", _json(descriptors.dataset_description(study, level, resources))
    for name, path in (LOADERS | SCRIPTS).items():
        yield name, path.read_bytes()
    tables = [{"path": path_of(each.table), "rows": each.rows, "about": each.description} for each in resources]
    context = {"study": study, "level": LEVELS[level], "tables": tables, "has_text": level is not Level.DEIDENTIFIED}
    yield "README.md", render_to_string("package/readme.txt", context)


def _provenance(study: Study, level: Level, resources: list[Resource]) -> dict[str, Any]:
    analysis = Result.objects.filter(study=study).values_list("provenance", flat=True).first()
    return {
        "product": "Commonground",
        "version": VERSION,
        "study": study.slug,
        "seed": study.seed,
        "level": str(level),
        "exported_on": timezone.now().date().isoformat(),
        "rows": {each.table.name: each.rows for each in resources},
        "analysis": analysis,
    }
