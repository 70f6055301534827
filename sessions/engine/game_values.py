"""Whatever a game sets on a turn or a seat is saved, or refused with a message that names it."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from decimal import Decimal
from math import isfinite
from numbers import Real

from sessions.game import Game, Move, game_of
from sessions.game_packages import GameError
from sessions.models import Seat, Session, Turn
from sessions.values import Cell, Value
from studies.schema import GameSettings

# The fields that belong to the game. The others are the engine's.
TURN_FIELDS = ("values", "text", "payoff", "total", "partner_id", "told")
SEAT_FIELDS = ("values", "total", "byes", "role", "label", "neighbours")
SEAT_STATE = ["values", "total", "byes", "missed_in_a_row"]
NEW_SEAT_FIELDS = (*SEAT_FIELDS, "name", "position", "endpoint_id", "model", "persona")


def check_move(game: Game[GameSettings], move: Move) -> Move:
    if not (isinstance(move, Move) and isinstance(move.text, str)):
        raise GameError(f"The game {game.name!r} must give each answer as a Move, whose text is a str.")
    if type(game).outcome is Game.outcome:  # No other code would read the move's fields.
        move = move.with_all_values()
    check_fields(game, "a Move", Turn, {"values": move.values})
    return move


def check_fields(
    game: Game[GameSettings], source: str, model: type[Turn | Seat], fields: Mapping[str, object], is_new: bool = False
) -> None:
    """Raise a GameError unless these fields can be saved as they are. Its message quotes no player's answer."""
    holder = "turn" if model is Turn else "seat"
    allowed = TURN_FIELDS if model is Turn else NEW_SEAT_FIELDS if is_new else SEAT_FIELDS

    def refusal(problem: str) -> GameError:
        return GameError(f"In {source}, the game {game.name!r} sets {problem}.")

    for name, cell in fields.items():
        if name not in allowed:
            raise refusal(f"{holder}.{name}, which is not saved. Declare a Value, and set it in {holder}.values")
        if name in ("payoff", "total") and not (_is_finite(cell) or (cell is None and model is Turn)):
            raise refusal(f"{holder}.{name} to a {type(cell).__name__} that is no finite number")
    if not isinstance(values := fields.get("values", {}), Mapping):
        raise refusal(f"{holder}.values to a {type(values).__name__}, and not a dict")
    declared = {value.name: value.type for value in game.values_of(holder)} if values else {}
    for name, cell in values.items():
        if name not in declared:
            raise refusal(f"the value {name!r} of a {holder}, which its `values` do not declare")
        if cell is not None and not _fits(cell, declared[name]):
            given = cell if isinstance(cell, float) and not isfinite(cell) else f"the type {type(cell).__name__}"
            raise refusal(f"the value {name!r} of a {holder} to {given}, but declares it as {declared[name].__name__}")


def _is_finite(cell: object) -> bool:
    return isinstance(cell, Real | Decimal) and isfinite(cell)


def _fits(cell: object, kind: type) -> bool:
    if kind in (bool, str) or isinstance(cell, bool):
        return isinstance(cell, kind) and kind is not int
    return isinstance(cell, int | float) and isfinite(cell) and (kind is float or cell == int(cell))


def values_without(game: Game[GameSettings], row: Turn | Seat, goes: Callable[[Value], bool]) -> dict[str, Cell]:
    """Return the row's values without some. One that the game does not declare goes in any case."""
    kept = {value.name for value in game.values_of("turn" if isinstance(row, Turn) else "seat") if not goes(value)}
    return {name: cell for name, cell in row.values.items() if name in kept}


def snapshot(row: Turn | Seat) -> dict[str, object]:
    state = vars(row) | {"values": copy(row.values)}
    return state | {"neighbours": copy(row.neighbours)} if isinstance(row, Seat) else state


def changes(
    game: Game[GameSettings], method: str, row: Turn | Seat, before: Mapping[str, object], is_new: bool = False
) -> dict[str, object]:
    """Return the fields that the game's method has changed since the snapshot, once they are checked."""
    changed = {
        name: cell
        for name, cell in vars(row).items()
        if (name not in before or (cell is not before[name] and cell != before[name]))
        and not (name.startswith("_") or name in Turn.NOT_STORED or name == "embedding")
    }
    checked, values = dict(changed), changed.get("values")
    if isinstance(values, dict) and isinstance(old := before["values"], dict):
        checked["values"] = {name: cell for name, cell in values.items() if name not in old or old[name] is not cell}
    if checked:
        check_fields(game, f"`{method}`", type(row), checked, is_new or row.pk is None)
    return changed


def arrange(session: Session, seats: Sequence[Seat]) -> None:
    """Have the game arrange the seats, and check what it sets. The caller saves their `NEW_SEAT_FIELDS`."""
    game, watched = game_of(session), [(seat, snapshot(seat)) for seat in seats]
    game.arrange(session, seats)
    for seat, before in watched:
        changes(game, "arrange", seat, before, is_new=True)


def outcome(game: Game[GameSettings], turn: Turn, answer: Move) -> dict[str, object]:
    """Return the fields to store with an answer: the move's values, and whatever the game's `outcome` sets or gives."""
    before, answer = snapshot(turn), check_move(game, answer)
    given = dict(game.outcome(turn, answer))
    named = {value.name: given.pop(value.name) for value in game.values_of("turn") if value.name in given}
    fields = changes(game, "outcome", turn, before) | given
    check_fields(game, "`outcome`", Turn, given)
    check_fields(game, "`outcome`", Turn, {"values": named})
    if answer.values or named:
        own = given.get("values")
        fields["values"] = {**turn.values, **answer.values, **named, **(own if isinstance(own, Mapping) else {})}
    return fields


@contextmanager
def saving(
    game: Game[GameSettings], method: str, rows: Iterable[Turn | Seat], saved_by_caller: Collection[str] = ()
) -> Iterator[None]:
    """Check what the game's method sets on these rows, and save it.

    The caller saves new rows, the seats' `SEAT_STATE`, and the turns' fields that it names.
    """
    watched = [(row, snapshot(row)) for row in rows]
    yield
    for row, before in watched:
        if vars(row) != before and (fields := changes(game, method, row, before).keys()) and row.pk:
            row.save(update_fields=fields - set(SEAT_STATE if isinstance(row, Seat) else saved_by_caller))
