"""Reading a network's links, typed or from a file."""

import re
from collections.abc import Sequence
from contextlib import suppress

from language.errors import InputError
from language.table_headers import Row
from language.tables import Limits, MissingColumns, NotedRows, parse_number, read_rows, read_table, skipped_note

MAX_BYTES = 10_000_000
LIMITS = Limits(size=MAX_BYTES, rows=250_000)  # enough for every link among 500 seats, in both directions
HEADERS = (("source", "target"), ("from", "to"))
COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])")  # a spreadsheet's #REF! is a lost seat number, not a comment

Edges = list[tuple[int, int]]


def read_edge_file(content: bytes, name: str) -> NotedRows[tuple[int, int]]:
    """A table with the columns source and target (or from and to), or any file with two seat numbers a row."""
    for header in HEADERS:
        with suppress(MissingColumns):
            table = read_table(content, name, required=header, limits=LIMITS)
            return _edges([Row(number, list(row.values())) for number, row in table.rows()], table.notes)
    rows = read_rows(content, name, limits=LIMITS)
    start = next((place for place, row in enumerate(rows) if _is_link(row.cells, rows[-1].cells)), len(rows))
    links = [Row(number, words) for number, cells in rows[start:] if (words := _words(cells))]
    return _edges(links, rows.notes + skipped_note(name, [row for row in rows[:start] if _words(row.cells)]))


def _words(cells: Sequence[str]) -> list[str]:
    """What a row holds before any comment. Spaces separate too, and networkx writes {} after each link."""
    filled = [cell for cell in cells if cell]
    if len(filled) == 2 and None not in map(parse_number, filled):
        return filled
    return re.findall(r"[^\s,;|\"]+", COMMENT.split(" ".join(filled))[0].replace("{}", ""))


def _is_link(cells: Sequence[str], last: Sequence[str]) -> bool:
    """Whether a row is a link, if a faulty one, and not a title or a header."""
    words = _words(cells)
    numbers = sum(parse_number(word) is not None for word in words)
    stands_alone = sum(map(bool, cells)) == 1 < sum(map(bool, last))
    return numbers > 0 and (numbers == len(words) if stands_alone else 2 * numbers >= len(words))


def _edges(rows: Sequence[Row], notes: Sequence[str]) -> NotedRows[tuple[int, int]]:
    edges = NotedRows[tuple[int, int]](notes=notes)
    for number, cells in rows:
        seats = [int(value) for value in map(parse_number, cells) if value is not None and value.is_integer()]
        if not len(seats) == len(cells) == 2:
            raise InputError(f"Row {number} must hold two seat numbers, but holds {' '.join(cells)[:60]!r}.")
        edges.append((seats[0], seats[1]))
    if not edges:
        raise InputError("There is no link in it. Write two seat numbers on each line.")
    return edges
