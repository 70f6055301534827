"""Finding a seat's neighbours without going through all the seats."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from sessions.models import Seat


class SeatIndex(dict[int, Seat]):
    """Seats by id. Seats may be added to it, but none is taken out or changes its position."""

    def __init__(self, seats: Mapping[int, Seat]) -> None:
        super().__init__(seats)
        self._by_position: dict[int, list[int]] = {}
        self._indexed = 0

    def ids_at(self, positions: Iterable[int]) -> list[int]:
        """Return in order the ids of all who hold or have held these positions."""
        if self._indexed != len(self):
            self._by_position, self._indexed = defaultdict(list), len(self)
            for seat in self.values():
                self._by_position[seat.position].append(seat.id)
        return sorted(key for position in set(positions) for key in self._by_position.get(position, ()))
