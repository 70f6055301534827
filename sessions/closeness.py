"""How close a guess is to a player's move, by which a replay scores its predictions."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from language.embedder import embed
from language.tables import parse_number
from sessions.values import Cell, Value


class MoveLike(Protocol):
    """What is compared of a `sessions.game.Move`."""

    @property
    def text(self) -> str: ...

    @property
    def values(self) -> Mapping[str, Cell]: ...


Pairs = Sequence[tuple[MoveLike, MoveLike]]  # a guess, and the real move


@dataclass(frozen=True)
class Closeness:
    """A scale on which higher is closer. `measure` gives a number for each pair, or None if it cannot compare them.

    It gets many pairs at once, outside any transaction. The report shows `title`, and pools only what has one title.
    """

    title: str
    measure: Callable[[Pairs], Sequence[float | None]]

    @classmethod
    def of_texts(cls, embedder: str) -> "Closeness":
        def measure(pairs: Pairs) -> list[float | None]:
            texts = sorted({move.text for pair in pairs for move in pair if move.text})
            vectors = dict(zip(texts, embed(texts, embedder).astype(float), strict=True))
            return [float(vectors[a.text] @ vectors[b.text]) if a.text and b.text else None for a, b in pairs]

        return cls("Cosine of the texts", measure)

    @classmethod
    def of_choices(cls, read: Callable[[MoveLike], Cell]) -> "Closeness":
        def measure(pairs: Pairs) -> list[float | None]:
            cells = ((read(guess), read(real)) for guess, real in pairs)
            return [None if a is None or b is None else float(a == b) for a, b in cells]

        return cls("Share of matches", measure)

    @classmethod
    def of_numbers(
        cls, read: Callable[[MoveLike], Cell], read_real: Callable[[MoveLike], Cell] | None = None, unit: str = ""
    ) -> "Closeness":
        def measure(pairs: Pairs) -> list[float | None]:
            cells = ((read(guess), (read_real or read)(real)) for guess, real in pairs)
            return [None if a is None or b is None else 0 - abs(float(a) - float(b)) for a, b in cells]

        return cls(f"Minus the distance{f' in {unit}' if unit else ''}", measure)


def by_kind(moves: Sequence[MoveLike], values: Iterable[Value], embedder: str, *, has_free_text: bool) -> Closeness:
    """Return the closeness that suits these moves, in a game that declares these values of a turn."""
    if all(parse_number(move.text) is not None for move in moves):
        return Closeness.of_numbers(lambda move: parse_number(move.text))
    has_texts = all(move.text for move in moves)
    if has_texts and has_free_text:
        return Closeness.of_texts(embedder)
    given = [each for each in values if each.is_response and all(each.name in move.values for move in moves)]
    if number := next((each.name for each in given if each.type in (int, float) and not each.categories), None):
        return Closeness.of_numbers(lambda move: move.values.get(number))
    if given and not has_texts:
        return Closeness.of_choices(lambda move: move.values.get(given[0].name))
    if has_free_text:
        return Closeness.of_texts(embedder)
    return Closeness.of_choices(lambda move: move.text.casefold() or None)
