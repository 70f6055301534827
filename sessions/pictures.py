"""Pictures in a view. The page and the model get the same PNGs in the same order, and neither gets their names."""

from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import TypeVar, cast

from sessions import game_packages
from sessions.game_packages import GameError
from studies.models import Figure, Study
from studies.schema import GameSettings
from studies.stimuli.figures import find_figure, flatten
from studies.stimuli.pictures import to_png

T = TypeVar("T")
Source = Path | str  # a game's file, or the name of a figure
_LISTS, _CONTAINERS = (list, tuple), (dict, list, tuple)


class Picture(str):
    """The name of a file in the game's `pictures/`, or else of one of the study's figures or a built-in one."""


def with_pictures_as(shown: Callable[[Picture], object], part: T) -> T:
    """A copy of a view, or of a part of one, in which each picture is replaced."""
    if isinstance(part, dict):
        return cast(T, {key: with_pictures_as(shown, each) for key, each in part.items()})
    if isinstance(part, list | tuple):
        return cast(T, [with_pictures_as(shown, each) for each in part])
    return cast(T, shown(part)) if isinstance(part, Picture) else part


def pictures_in(view: object) -> list[Picture]:
    found: list[Picture] = []
    for part in view.values() if isinstance(view, dict) else view if isinstance(view, _LISTS) else [view]:
        if isinstance(part, Picture):
            found.append(part)
        elif isinstance(part, _CONTAINERS):
            found += pictures_in(part)
    return found


def can_show_pictures(lineage: Iterable[str], settings: GameSettings) -> bool:
    return bool(settings.picture_names) or any(map(_files, lineage))


def source_of(lineage: Iterable[str], settings: GameSettings, name: Picture) -> Source:
    """Find a picture for a game with this lineage. A figure must be declared, so that it is frozen with the design."""
    if path := next((_files(game)[name] for game in lineage if name in _files(game)), None):
        return path
    if name not in settings.picture_names:
        raise GameError(f"The picture {name!r} is neither in the game's pictures/ nor in its `picture_names`.")
    return str(name)


@cache
def _files(game: str) -> dict[str, Path]:
    folder = game_packages.folders("pictures").get(game)
    return {path.name: path for path in folder.iterdir()} if folder else {}


def pngs_of(study: Study | None, settings: GameSettings, sources: Iterable[Source]) -> list[bytes]:
    """Every picture is square, on the game's `background` if it has that setting, and without its file's metadata."""
    figures = (Figure(png=_converted(each)) if isinstance(each, Path) else find_figure(study, each) for each in sources)
    return [flatten(figure, getattr(settings, "background", "white")) for figure in figures]


@cache
def _converted(path: Path) -> bytes:
    return to_png(path.read_bytes(), path.name)
