"""A registry with one entry for each installed game."""

from collections.abc import Callable
from typing import TypeVar

Entry = TypeVar("Entry")


class ByGame(dict[str, Entry]):
    """Iterating, `get` and `in` know the installed games. Indexing with another name gives a stand-in for that game."""

    stand_in: Callable[[str], Entry]  # set by `sessions.declarations`

    def __missing__(self, name: str) -> Entry:
        return self.stand_in(name)


# The label of each setting, by game and key, for code that runs without Django.
SETTING_LABELS: dict[str, dict[str, str | None]] = {}
