"""The names of a game's outcomes and settings in a study with parts: `parts.NAME.PATH`.

The one game of a study without parts has the name "", and its paths have no prefix.
"""

from collections.abc import Mapping

PREFIX = "parts."


def joined(part: str, path: str) -> str:
    return f"{PREFIX}{part}.{path}" if part else path


def split(path: str) -> tuple[str, str]:
    """Return the part's name and the path within it."""
    part, _, inner = path.removeprefix(PREFIX).partition(".")
    return (part, inner) if path.startswith(PREFIX) and inner else ("", path)


def titled_by_part(part: str, title: str, titles: Mapping[str, str]) -> dict[str, str]:
    """Return a game's titles by path as those of the part that has this name and title."""
    return {joined(part, path): f"{title}: {own}" if part else own for path, own in titles.items()}


def title_of(name: str) -> str:
    """Return the title of a part that has only a name."""
    return name.replace("_", " ").capitalize()
