"""A player's answer as the game read it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from sessions.values import Cell


@dataclass(frozen=True)
class Move:
    """`values` are those of the turn that the answer sets."""

    text: str
    stance: int | None = None
    values: Mapping[str, Cell] = field(default_factory=dict)

    def with_all_values(self) -> "Move":
        return self if self.stance is None else replace(self, values={"stance": self.stance, **self.values})
