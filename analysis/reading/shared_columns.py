"""The readers of the columns that the transcripts of all games may have."""

import re
from collections.abc import Hashable, Sequence

from analysis.reading.cells import Cells, whole_number
from analysis.reading.columns import FIRST_REPLIES, YES, of_session
from language.codes import language_code
from language.errors import InputError
from language.tables import MISSING, parse_number

ERASURES = {reason: reason for reason in ("author", "copy", "match")} | dict.fromkeys(YES, "author")
ONE_SIDED = (
    "The session gets no measure of partners. If each player counts their own rounds, say so (--rounds per-player)."
)


def read_first_replies(cells: Cells, column: str) -> list[str | None]:
    return [cell.lower() if cell.lower() in FIRST_REPLIES else None for cell in cells.columns[column]]


def read_counts(cells: Cells, column: str) -> list[int | None]:
    numbers = {cell: whole_number(cell, 0, 10**6) for cell in set(cells.columns[column])}
    return [numbers[cell] for cell in cells.columns[column]]


def read_erasures(cells: Cells, column: str) -> list[str | None]:
    return [ERASURES.get("1" if parse_number(cell) == 1 else cell.casefold()) for cell in cells.columns[column]]


def read_phases(cells: Cells, column: str) -> list[int | None]:
    """A lab's own file may mean something else by this header, such as "practice", which is no reason to refuse it."""
    numbers = {cell: whole_number(cell, 0, 10**6) for cell in set(cells.columns[column])}
    if any(phase is None and cell.casefold() not in MISSING for cell, phase in numbers.items()):
        cells.notes.append(f"{cells.name}: the column 'phase' was ignored, as it does not hold whole numbers.")
        numbers = {}
    return [numbers.get(cell) for cell in cells.columns[column]]


def read_names(cells: Cells, column: str) -> list[str | None]:
    return [None if cell.casefold() in MISSING else cell for cell in cells.texts(column)]


def read_languages(cells: Cells, column: str) -> Sequence[Hashable]:
    """As with `phase`, a lab's own file may mean something else, such as each player's first language."""
    try:
        codes = {cell: cell and language_code(cell) for cell in set(read_names(cells, column))}
        return of_session(lambda *_: [codes[cell] for cell in read_names(cells, column)])(cells, column)
    except (ValueError, InputError):
        cells.notes.append(f"{cells.name}: the column 'language' was ignored, as it is not one language per session.")
        return [None] * len(cells)


def read_partners(cells: Cells, column: str) -> list[str | None]:
    members = cells.players_by_session()
    seats = zip(cells.columns["session"], cells.columns["player"], strict=True)
    partners = [_partner(cells, row, player, members[session]) for row, (session, player) in enumerate(seats)]
    turns = list(zip(cells.columns["session"], cells.rounds(), cells.columns["player"], strict=True))
    named = dict(zip(turns, partners, strict=True))
    one_sided: dict[str, str] = {}
    for row, ((session, during, player), partner) in enumerate(zip(turns, partners, strict=True)):
        if partner and (theirs := named.get((session, during, partner))) not in (None, player):
            cause = f"{player!r} names {partner!r} as partner, who names {theirs!r} in that round."
            one_sided.setdefault(session, f"{cells.error(row, cause)} {ONE_SIDED}")
    cells.notes += [note for note in list(one_sided.values())[:5] if not any(ONE_SIDED in n for n in cells.notes)]
    return partners


def _member(name: str, members: set[str]) -> str | None:
    # pandas writes a column of numbered players as 3.0 as soon as one cell in it is blank.
    return next((spelling for spelling in (name, re.sub(r"[.,]0$", "", name)) if spelling in members), None)


def _partner(cells: Cells, row: int, player: str, members: set[str]) -> str | None:
    """The site may name a seat that has no settled turn, in a session that is under way or was cut short."""
    cell = cells.columns["partner"][row]
    partner = _member(cell, members)
    if partner is None and cell.casefold() not in MISSING and not cells.is_from_site:
        raise cells.error(row, f"the partner {cell[:60]!r} does not exist: no player in this session has that name.")
    if partner == player:
        raise cells.error(row, f"player {player!r} is given as their own partner.")
    return partner
