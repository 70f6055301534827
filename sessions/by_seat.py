"""A mapping of a session's rows that reads most of them only when they are asked for."""

from collections.abc import Callable, Collection, Iterator, MutableMapping
from typing import TypeVar

from sessions.models import Seat, Turn

Row = TypeVar("Row", Seat, Turn)


class BySeat(MutableMapping[int, Row]):
    """Rows by seat id. Those of `expected` are at hand, and the rest are read if anything else is asked for."""

    def __init__(
        self, at_hand: dict[int, Row], expected: Collection[int], read_all: Callable[[], dict[int, Row]]
    ) -> None:
        self.at_hand: dict[int, Row] = at_hand
        self._expected = expected
        self._read_all: Callable[[], dict[int, Row]] | None = read_all

    def _all(self) -> dict[int, Row]:
        if self._read_all:
            self.at_hand, self._read_all = self._read_all() | self.at_hand, None
        return self.at_hand

    def around(self, seat_id: int) -> dict[int, Row]:
        """Rows that include those of the seat's listed neighbours, which are read with an expected seat."""
        return self.at_hand if seat_id in self._expected else self._all()

    def __getitem__(self, seat_id: int) -> Row:
        is_known = not seat_id or seat_id in self._expected or seat_id in self.at_hand
        return (self.at_hand if is_known else self._all())[seat_id]

    def __setitem__(self, seat_id: int, row: Row) -> None:
        self.at_hand[seat_id] = row

    def __delitem__(self, seat_id: int) -> None:
        del self._all()[seat_id]

    def __iter__(self) -> Iterator[int]:
        return iter(self._all())

    def __len__(self) -> int:
        return len(self._all())
