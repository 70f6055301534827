"""A study's own figures: importing and removing them, and carrying them in a study file."""

import base64
import lzma
import unicodedata
import zlib
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import PurePosixPath
from zipfile import BadZipFile, ZipFile

from django.db import transaction

from language.errors import InputError
from studies import audit
from studies.access import Right, require
from studies.design import study_file
from studies.locks import in_batches, lock
from studies.models import Figure, FigureChoice, Study, User
from studies.stimuli import pictures
from studies.stimuli.figures import TANGRAMS, is_visible

MAX_FIGURES = 2000
MAX_IMPORT_BYTES = 300_000_000
SUFFIXES = (".svg", ".png", ".jpg", ".jpeg")
RENDERERS = 4

File = tuple[str, bytes]


@dataclass
class Imported:
    added: list[str] = field(default_factory=list)
    already_there: list[str] = field(default_factory=list)
    not_pictures: list[str] = field(default_factory=list)
    unseen: dict[str, list[str]] = field(default_factory=dict)  # by each background that the study uses

    @property
    def summary(self) -> str:
        return (
            f"Figures added: {len(self.added)}."
            + (f" Already there: {some_of(self.already_there)}." if self.already_there else "")
            + (f" Skipped, as not SVG, PNG or JPEG: {some_of(self.not_pictures)}." if self.not_pictures else "")
        )

    @property
    def warning(self) -> str:
        return " ".join(
            f"Players would see nothing of {some_of(names)} on this study's {background} background. "
            "Choose another background, or another colour for the picture."
            for background, names in self.unseen.items()
            if names
        )


def some_of(names: Sequence[str]) -> str:
    return ", ".join(name[:100] for name in names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


def figure_name(file_name: str) -> str:
    """The file's name without its folders or its picture suffix."""
    path = PurePosixPath(file_name.strip().replace("\\", "/"))
    return unicodedata.normalize("NFC", path.stem if path.suffix.lower() in SUFFIXES else path.name).strip()


def import_figures(actor: User | None, study: Study, files: Iterable[File]) -> Imported:
    """Add every picture among the files, looking inside zips. One that cannot be used refuses them all."""
    require(actor, Right.DESIGN, study)
    found, others = pictures_among(files)
    with ThreadPoolExecutor(RENDERERS) as pool:
        return add_figures(actor, study, list(pool.map(draw, found)), others)


def pictures_among(files: Iterable[File]) -> tuple[list[File], list[str]]:
    """The pictures, and the names of the other files."""
    found: list[File] = []
    others, size = [], 0
    for name, content in _unpacked(files):
        if not name.lower().endswith(SUFFIXES):
            others.append(name)
            continue
        found.append((name, content))
        if len(found) > MAX_FIGURES or (size := size + len(content)) > MAX_IMPORT_BYTES:
            raise InputError(f"An import may hold {MAX_FIGURES:,} figures and {MAX_IMPORT_BYTES // 10**6} MB at most.")
    if not found:
        raise InputError("There is no SVG, PNG or JPEG file in what you chose.")
    return found, others


def draw(file: File) -> File:
    """The figure's name and its PNG."""
    return figure_name(file[0]), pictures.to_png(file[1], file[0])


def add_figures(actor: User | None, study: Study, drawn: Sequence[File], skipped: Sequence[str] = ()) -> Imported:
    """Check all figures, and then store them. Adding the same ones again finishes what was cut short."""
    new = _new_among(study, drawn)
    imported = Imported(list(new), [name for name, _ in drawn if name not in new], list(skipped))
    for background in _backgrounds(study):
        imported.unseen[background] = [name for name, png in drawn if not is_visible(png, background)]
    _store(study, new)
    if new:
        audit.record(actor, "figures imported", study, count=len(new))
    return imported


def _backgrounds(study: Study) -> list[str]:
    """The conditions' backgrounds, and the one for measuring figures if that is set or there is no other."""
    games = (values for condition in study.conditions.all() for _, values in condition.stored_games)
    used = {values["background"] for values in games if "background" in values}
    used |= set(FigureChoice.objects.filter(study=study).values_list("background", flat=True))
    return sorted(used) or [FigureChoice().background]


def import_built_in(actor: User | None, study: Study) -> Imported:
    """Copy the built-in tangrams into a study, where they can have an index and verdicts of their own."""
    return import_figures(actor, study, [(f"candidate-{path.name}", path.read_bytes()) for path in TANGRAMS.values()])


def _unpacked(files: Iterable[File]) -> Iterator[File]:
    for name, content in files:
        if name.lower().endswith(".zip"):
            yield from _members(name, content)
        elif not _is_hidden(name):
            yield name, content


def _members(name: str, content: bytes) -> Iterator[File]:
    """Nothing is written to disk, and no more of a member is inflated than a picture may have."""
    try:
        with ZipFile(BytesIO(content)) as archive:
            for member in archive.infolist():
                if not member.is_dir() and not _is_hidden(member.filename):
                    with archive.open(member) as file:
                        is_picture = member.filename.lower().endswith(SUFFIXES)
                        yield member.filename, file.read(pictures.MAX_BYTES + 1) if is_picture else b""
    except (BadZipFile, RuntimeError, EOFError, OSError, ValueError, zlib.error, lzma.LZMAError):
        raise InputError(f"{name} is a broken or password-protected zip.") from None


def _is_hidden(path: str) -> bool:
    parts = path.replace("\\", "/").split("/")
    return parts[-1].startswith(".") or "__MACOSX" in parts


def _new_among(study: Study, drawn: Iterable[File]) -> dict[str, bytes]:
    """A name keeps its picture for good, as conditions and sessions refer to it."""
    known = set(study.figures.values_list("name", flat=True))
    new: dict[str, bytes] = {}
    for name, png in drawn:
        if not 0 < len(name) <= 100 or not name.isprintable():
            raise InputError(f"The name {name[:100]!r} must have 1 to 100 printable characters.")
        if name in TANGRAMS:
            raise InputError(f"{name!r} is the name of a built-in figure. Rename the file.")
        _require_same(name, png, study.figures.get(name=name).png if name in known else new.setdefault(name, png))
    if len(known) + len(new) > MAX_FIGURES:
        raise InputError(f"A study may have {MAX_FIGURES:,} figures at most.")
    return new


def _require_same(name: str, png: bytes, earlier: bytes | memoryview) -> None:
    if bytes(earlier) != png:
        raise InputError(f"Two different pictures are named {name!r}. Rename one, or remove the earlier one.")


def _store(study: Study, new: dict[str, bytes]) -> None:
    def write(files: Sequence[File]) -> None:
        lock(study)
        for name, png in files:
            _require_same(name, png, study.figures.get_or_create(name=name, defaults={"png": png})[0].png)

    in_batches(list(new.items()), write)


def names_in_use(study: Study) -> set[str]:
    conditions = list(study.conditions.all())
    pictures = (name for each in conditions for settings in each.all_settings for name in settings.picture_names)
    return {*(values.get("figure", "") for each in conditions for _, values in each.stored_games), *pictures}


@transaction.atomic
def remove_figure(actor: User | None, study: Study, figure: Figure) -> None:
    require(actor, Right.DESIGN, study)
    is_in_a_view = any(figure.name in each.settings.picture_names for each in study.sessions.exclude(design={}))
    if figure.name in names_in_use(study) or figure.sessions.exists() or is_in_a_view:
        raise InputError(f"{figure.name} cannot be removed, as a condition or a session uses it.")
    audit.record(actor, "figure removed", study, figure=figure.name)
    figure.delete()


def _load(actor: User | None, study: Study, section: object) -> None:
    if not isinstance(section, dict) or len(section) > MAX_FIGURES:
        raise InputError(f'figures: Write it as a table of up to {MAX_FIGURES:,} lines NAME = "PICTURE IN BASE64".')
    drawn = []
    for name, text in section.items():
        try:
            content = base64.b64decode(text)
        except (TypeError, ValueError):
            raise InputError(f"figures.{name}: It must be a picture in base64.") from None
        drawn.append((name, pictures.to_png(content, f"figures.{name}")))
    _store(study, _new_among(study, drawn))


def _dump(study: Study) -> dict[str, str] | None:
    """The figures that conditions use. Other candidates are no part of the design, or of its hash."""
    used = study.figures.filter(name__in=names_in_use(study))
    return {name: base64.b64encode(png).decode() for name, png in sorted(used.values_list("name", "png"))} or None


study_file.SECTIONS["figures"] = study_file.FileSection(_load, _dump)
