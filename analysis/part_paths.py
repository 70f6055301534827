"""The names of a game's outcomes and settings in a study with parts: `parts.NAME.PATH`.

The one game of a study without parts has the name "", and its paths have no prefix.
"""

import re
from collections.abc import Mapping
from typing import Any

PREFIX, CODES = "parts.", "codes."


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


def with_part_renamed(section: dict[str, Any], old: str, new: str) -> dict[str, Any]:
    """Return an `[analysis]` section after a part has got a new name, in its outcomes and as a question's occasion."""

    def occasion(path: str, place: int) -> str:
        steps = path.split(".")
        if probe := re.fullmatch(rf"{f'{old}_' * bool(old)}(round_\d+)", "".join(steps[place : place + 1])):
            steps[place] = f"{new}_{probe[1]}"
        elif old and steps[place : place + 1] == [old]:
            steps[place] = new
        return ".".join(steps)

    def outcome(path: str) -> str:
        if path.startswith(("answers.", "changes.", CODES)):
            return occasion(path, 2) if path.startswith("answers.") else path
        return joined(new, split(path)[1]) if split(path)[0] == old else path

    renamed = dict(section)
    for key, value in section.items():
        if key == "outcomes":
            renamed[key] = list(map(outcome, value))
        elif key in ("effect", "spread") and isinstance(value, dict):
            renamed[key] = {outcome(path): number for path, number in value.items()}
        elif key == "changes":
            renamed[key] = {
                name: [outcome(side) if split(side)[0] else occasion(side, 1) for side in pair]
                for name, pair in value.items()
            }
    return renamed
