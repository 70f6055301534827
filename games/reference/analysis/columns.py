"""How the reference game's columns are read."""

from collections.abc import Hashable

from analysis.reading.cells import Cells
from analysis.reading.columns import Reader, label, number, one_of, whole

DIRECTOR, MATCHER = "director", "matcher"
MOST_REPETITIONS = 1_000


def _repetitions(cells: Cells, column: str) -> list[Hashable]:
    """A session that counts its repetitions from 0 is read as counting from 1."""
    given = list(zip(cells.columns["session"], whole(0, MOST_REPETITIONS)(cells, column), strict=True))
    from_zero = {session for session, repetition in given if repetition == 0}
    if 0 < len(from_zero) < len(set(cells.columns["session"])):
        cells.notes.append(f"{cells.name}: only the sessions that have a repetition 0 were taken to count from 0.")
    return [each + (session in from_zero) if isinstance(each, int) else None for session, each in given]


def _of_round(read: Reader) -> Reader:
    """The value may be blank in some rows of a group's round, but may not differ between them."""

    def checked(cells: Cells, column: str) -> list[Hashable]:
        values, first = list(read(cells, column)), dict[tuple[Hashable, ...], int]()
        parts = [label(cells, name) for name in ("session", "round", "repetition", "group") if name in cells.columns]
        for row, (key, value) in enumerate(zip(zip(*parts, strict=True), values, strict=True)):
            if value is not None and values[earlier := first.setdefault(key, row)] != value:
                raise cells.error(
                    row,
                    f"the {column} is {value!r} here, but {values[earlier]!r} in row {cells.row_labels[earlier]} of "
                    "the same round. If these are different rounds, groups or sessions, name the column that tells "
                    "them apart (as in --column session=HEADING).",
                )
        return values

    return checked


COLUMNS: dict[str, Reader] = {
    "role": one_of(DIRECTOR, MATCHER, speaker=DIRECTOR, listener=MATCHER),
    "repetition": _repetitions,
    "target": _of_round(label),
    "correct": _of_round(number(0, 1)),
}
