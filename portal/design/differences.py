"""The table of a study's conditions: the settings in which they differ, under the form's labels."""

from collections.abc import Mapping
from dataclasses import dataclass
from os.path import commonprefix

from django.utils.text import Truncator

from portal.design.condition_changes import settings_of
from portal.design.condition_editors import in_words
from studies.models import Condition
from studies.schema import GameSettings

ALWAYS_TOLD = ("seats", "agents", "rounds")
LONGEST_CELL = 48
NOT_IN_GAME = "–"


@dataclass(frozen=True)
class Differences:
    """`shared` has the game and its size, as far as every condition has the same."""

    columns: list[str]
    rows: dict[Condition, list[str]]
    shared: list[tuple[str, str]]


def differences(conditions: Mapping[Condition, GameSettings]) -> Differences:
    """A setting that only some of the games have is shown if the conditions that have it differ."""
    table = Differences([], {condition: [] for condition in conditions}, [])
    rows = [("game", "Game", {each: each.game for each in conditions})]
    for each in settings_of(list(conditions)):
        words = {condition: in_words(each.editor, value) for condition, value in each.values.items()}
        rows.append((each.name, each.label, words))
    if any(each.other_games for each in conditions):
        del rows[0]
    for name, label, texts in rows:
        distinct = list(dict.fromkeys(texts.values()))
        if len(distinct) > 1:
            table.columns.append(label)
            cells = _shortened(distinct)
            for condition, row in table.rows.items():
                row.append(cells[texts[condition]] if condition in texts else NOT_IN_GAME)
        elif distinct and name in ("game", *ALWAYS_TOLD):
            table.shared.append((label, distinct[0]))
    return table


def _shortened(texts: list[str]) -> dict[str, str]:
    """Long texts start a few words before they first differ, and are numbered if they would still look alike."""
    long = [text for text in texts if len(text) > LONGEST_CELL]
    common = commonprefix(long) if len(long) > 1 else ""
    start = common.rfind(" ", 0, max(len(common) - 10, 0)) + 1
    cells = {
        text: Truncator(f"…{text[start:]}" if start and text in long else text).chars(LONGEST_CELL) for text in texts
    }
    if len({" ".join(cell.split()) for cell in cells.values()}) < len(texts):
        return {text: f"{cell} (version {number})" for number, (text, cell) in enumerate(cells.items(), 1)}
    return cells
