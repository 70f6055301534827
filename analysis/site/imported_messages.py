"""The rows of an imported conversation as the site stores one: messages, and one own turn for each seat."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any

from sessions.models import Seat, Turn
from sessions.models.play import AS_IMPORTED

UNNAMED_STEP = "talk"
LAST_NUMBER = 2**31 - 1

Row = Mapping[str, Any]


def as_conversation(read: Sequence[tuple[Turn, Row]]) -> list[Turn]:
    """Return the turns to store for one session's rows of conversations, each given with the turn that it would be.

    An empty row is its seat's own turn. A seat that only has messages gets one, with their values and points.
    """
    given = sorted(row["message"] for _, row in read if row.get("message") is not None)
    is_kept = not given or 1 <= given[0] <= given[-1] <= LAST_NUMBER
    numbers = {number: number if is_kept else place for place, number in enumerate(given, 1)}
    own: dict[tuple[int, int, str], Turn] = {}
    said: dict[tuple[int, int, str], list[Turn]] = defaultdict(list)
    for turn, row in read:
        turn.step, turn.seconds = turn.step or UNNAMED_STEP, row.get("seconds")
        if row.get("alias"):
            turn.values.setdefault(AS_IMPORTED, {})["alias"] = row["alias"]
        key = (turn.seat_id, turn.round, turn.step)
        if row.get("message") is None:
            turn.status, turn.seen, own[key] = row.get("status") or Turn.Status.PASSED, 0, turn
            continue
        said[key].append(turn)
        turn.status, turn.repeat, turn.is_hidden = Turn.Status.ANSWERED, len(said[key]), bool(row.get("hidden"))
        turn.message = numbers[row["message"]]
        turn.seen = row["seen"] if is_kept and row.get("seen") is not None and row["seen"] <= LAST_NUMBER else None
    for key, messages in said.items():
        if key not in own:
            own[key] = turn = copy(next((each for each in reversed(messages) if each.payoff is not None), messages[-1]))
            turn.status, turn.repeat, turn.seen, turn.is_hidden = Turn.Status.PASSED, 0, 0, False
            turn.text, turn.message, turn.seconds = "", None, None
    return [*own.values(), *(turn for messages in said.values() for turn in messages)]


def seats_by_round(turns: Sequence[Turn]) -> set[tuple[int, Seat]]:
    """Return each round with each seat that was in it. Silence leaves no row, so a seat stays until it is missed."""
    latest = {turn.seat: turn for turn in sorted(turns, key=lambda turn: (turn.round, turn.message is None))}
    return {
        (number, seat)
        for number in {turn.round for turn in turns}
        for seat, last in latest.items()
        if seat.plays(number) and number >= (seat.first_round or number)
        if number <= last.round or last.status != Turn.Status.MISSED
    }
