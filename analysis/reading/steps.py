"""The columns of a game with steps, in which a player can have several turns in a round, or none."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence

from analysis.reading.cells import Cells
from analysis.reading.columns import STEP_RANK, label, marks
from language.tables import parse_number


def step_columns(cells: Cells, allowed: Sequence[bool], talking: Sequence[bool]) -> dict[str, list[Hashable]]:
    """Read `step`, `group`, `role` and `committed` in the sessions that have steps. Other rows are None.

    `allowed` marks the rows whose game may have steps, and `talking` those of a conversation, which is a step even
    if it has no name. `STEP_RANK` gives each step's place in the round.
    """
    if not (any(talking) or (cells.has("step") and any(allowed))):
        return {}
    steps = label(cells, "step") if cells.has("step") else [None] * len(cells)
    rounds, players = cells.rounds(), cells.columns["player"]
    sessions: dict[str, dict[int, str]] = defaultdict(dict)
    for row, session in enumerate(cells.columns["session"]):
        if talking[row] or (allowed[row] and cells.columns.get("step")):
            sessions[session][row] = steps[row] or ""
    ranks: dict[int, int] = {}
    for own in sessions.values():
        repeats = len({(rounds[row], players[row]) for row in own}) < len(own)
        # A game without steps may have a number of its own under this name.
        if repeats or any(talking[row] or (step and parse_number(step) is None) for row, step in own.items()):
            order = _in_order([(rounds[row], players[row], step) for row, step in own.items()])
            ranks |= {row: order.index(step) for row, step in own.items()}
    read: dict[str, Callable[[Cells, str], Sequence[object]]]
    read = {"step": label, "group": label, "role": label, "committed": marks}
    columns = {name: reader(cells, name) for name, reader in read.items() if ranks and cells.has(name)}
    rows = range(len(cells))
    own_cells = {name: [column[row] if row in ranks else None for row in rows] for name, column in columns.items()}
    return {**own_cells, STEP_RANK: [ranks.get(row) for row in rows]}


def _in_order(turns: Sequence[tuple[int, str, str]]) -> list[str]:
    """The steps as they first appear, corrected wherever one player's turns of a round come in another order."""
    order = list(dict.fromkeys(step for *_, step in turns))
    latest: dict[tuple[int, str], str] = {}
    for number, player, step in turns:
        if (before := latest.get((number, player))) is not None and order.index(before) > order.index(step):
            order.remove(step)
            order.insert(order.index(before) + 1, step)
        latest[number, player] = step
    return order
