"""What a transcript says of who played its agents: changes of model, and turns that went to a fallback."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from analysis.reading.cells import Cells
from language.tables import MISSING

COLUMNS = ("model", "answered_by", "fallback")
STAND_IN = "stand-in"


def serving_columns(header: Iterable[object]) -> list[str]:
    """These columns are read only if the site wrote the file. A lab's own may mean something else by them."""
    return list(COLUMNS) if set(COLUMNS) <= set(header) else []


def serving_notes(cells: Cells, left_out: Iterable[object]) -> list[str]:
    """`left_out` marks the rows that do not count."""
    if not (cells.has("answered_by") or cells.has("fallback")):
        return []
    columns = (cells.columns[name] if cells.has(name) else [""] * len(cells) for name in COLUMNS)
    answerers: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    detours: Counter[str] = Counter()
    stand_ins = 0
    for is_left_out, *row in zip(left_out, *columns, strict=True):
        model, answerer, fallback = ("" if is_left_out or cell.casefold() in MISSING else cell for cell in row)
        stand_ins += answerer == STAND_IN
        if model and answerer not in ("", STAND_IN):
            answerers[model, fallback][answerer] += 1
        if fallback:
            detours[f"{model} at {fallback}" if model else fallback] += 1
    notes = [
        f"The model changed: turns that asked for {model} were answered by {_counted(names)}."
        for (model, _), names in answerers.items()
        if len(names) > 1
    ]
    if stand_ins:
        notes.append(
            f"In {stand_ins:,} of the failed turns, the other players were shown the agent's previous answer again. "
            "No measure counts those texts."
        )
    return [*notes, f"Some turns went to a fallback: {_counted(detours)}."] if detours else notes


def _counted(turns: Counter[str]) -> str:
    return "; ".join(f"{name}, {count:,} turn{'s' * (count != 1)}" for name, count in turns.most_common(10))
