"""The rows of a conversation: one for each message, and empty ones for seats and rounds with no message."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence

import pandas as pd

from analysis.game import GameAnalysis
from analysis.installed import analyses, analysis_of, game_named
from analysis.reading.cells import Cells, as_text, whole_number
from analysis.reading.columns import IN_CONVERSATION, marks
from language.tables import MISSING, header_key

AS_TURNS = "as_turns"  # This is set in the `attrs` of a file whose layout makes one turn of each player's round.
LAST_NUMBER = 10**15
IN_FILE_ORDER = "To take the messages in the file's order, leave the column out (--column message=)."


def games_in(frame: pd.DataFrame) -> list[GameAnalysis]:
    """Return the games that a transcript names, or else the game of conversation that its columns speak for."""
    named = frame.loc[:, [header_key(column) == "game" for column in frame.columns]]
    names = {game_named(as_text(cell)) for cell in pd.unique(named.to_numpy().ravel())}
    if (games := [analysis_of(name) for name in names if name]) or frame.attrs.get(AS_TURNS):
        return games
    headings = set(map(header_key, frame.columns))
    # In a file with rounds, a lab may mean anything by `message`.
    headings -= {"message"} if "round" in headings else set()
    signs = {game: game.recognised_by for game in analyses().values() if game.has_conversation and game.recognised_by}
    fitting = [game for game in signs if headings.issuperset(map(header_key, signs[game]))]
    return sorted(fitting, key=lambda game: len(signs[game]))[-1:]


def completed(frame: pd.DataFrame) -> pd.DataFrame:
    """Add the columns that a file of conversations may lack: the game, the round, and in some games the player."""
    games, headings = games_in(frame), {header_key(column): column for column in frame.columns}
    has_numbers = "message" in headings
    if not games or not all(game.has_conversation or (game.may_have_steps and has_numbers) for game in games):
        return frame
    frame = frame[frame.map(as_text).ne("").any(axis="columns")].copy()
    if "game" not in headings or not any(game_named(as_text(cell)) for cell in frame[headings["game"]]):
        frame[headings.get("game", "game")] = games[0].name
    if "round" not in headings:
        frame["round"], frame[IN_CONVERSATION] = "1", "true"
    if "player" not in headings and "role" in headings and all(game.roles_name_players for game in games):
        names = frame[[headings[column] for column in ("role", "group") if column in headings]].map(as_text)
        frame["player"] = [" ".join(parts).casefold().strip() for parts in names.to_numpy()]
    return frame


def conversation_rows(cells: Cells, named: Sequence[Hashable]) -> list[bool]:
    """Flag the rows that belong to a conversation, and give round 1 to a session of them that has no rounds."""
    sessions: dict[str, list[int]] = defaultdict(list)
    for row, session in enumerate(cells.columns["session"]):
        sessions[session].append(row)
    flags = [False] * len(cells)
    for rows in sessions.values():
        if not (name := named[rows[0]]) or not _has_conversation(cells, rows, analysis_of(str(name))):
            continue
        if not any(_given(cells, "round", rows)):
            for row in rows:
                cells.columns["round"][row] = "1"
        steps, numbers, statuses = (_given(cells, column, rows) for column in ("step", "message", "status"))
        signs = zip(steps, numbers, statuses, strict=True)
        talking = {step for step, number, status in signs if number or status.lower() == "passed"}
        for row, step in zip(rows, steps, strict=True):
            flags[row] = step in talking or not talking or (not any(numbers) and any(_given(cells, "text", [row])))
    return flags


def name_empty_rounds(cells: Cells, flags: Sequence[bool]) -> None:
    """The one row of a round in which nobody wrote may name no player. It goes to a player whom it can stand for."""
    players, rows = cells.columns["player"], range(len(cells))
    if not (unnamed := [row for row in rows if flags[row] and not players[row] and not cells.columns["text"][row]]):
        return
    rounds = list(zip(*(_given(cells, column, rows) for column in ("session", "round", "repetition")), strict=True))
    traits = [[cell.casefold() for cell in _given(cells, column, rows)] for column in ("group", "role", "kind")]
    sizes, busy = Counter(zip(rounds, traits[0], strict=True)), set(zip(rounds, players, strict=True))
    named: dict[str, list[int]] = defaultdict(list)
    for row in filter(players.__getitem__, rows):
        named[cells.columns["session"][row]].append(row)
    for row, status in zip(unnamed, _given(cells, "status", unnamed), strict=True):
        if sizes[rounds[row], traits[0][row]] == 1 and status.lower() not in ("missed", "failed"):
            free = (each for each in named[cells.columns["session"][row]] if (rounds[row], players[each]) not in busy)
            fitting = (each for each in free if all(trait[row] in ("", trait[each]) for trait in traits))
            players[row] = players[next(fitting, row)]
            busy.add((rounds[row], players[row]))


def _given(cells: Cells, column: str, rows: Iterable[int]) -> list[str]:
    """Return the column's cells in these rows, with "" for a missing value. Any text is a value."""
    own, missing = cells.columns.get(column), () if column == "text" else MISSING
    return ["" if own is None or own[row].casefold() in missing else own[row] for row in rows]


def _has_conversation(cells: Cells, rows: Sequence[int], game: GameAnalysis) -> bool:
    """A game that does not say so may have a value of its own under the name `message`, so it takes a further sign."""
    if game.has_conversation or any(_given(cells, IN_CONVERSATION, rows)):
        return True
    if not game.may_have_steps or "message" in game.columns or "message" not in cells.columns:
        return False
    numbers = list(filter(None, _given(cells, "message", rows)))
    if not numbers or any(whole_number(cell, 0, LAST_NUMBER) is None for cell in numbers):
        return "seen" in cells.columns and "passed" in _given(cells, "status", rows)
    turns = set(zip(*(_given(cells, column, rows) for column in ("round", "step", "player")), strict=True))
    return len(turns) < len(rows) or any(_given(cells, "seen", rows))


def message_columns(cells: Cells, flags: Sequence[bool], erased: Sequence[Hashable]) -> Mapping[str, list[Hashable]]:
    """Read `message`, `seconds`, `seen` and `hidden` in the flagged rows. Only a message has a number."""
    rows = [row for row, flag in enumerate(flags) if flag]
    own = cells.only(rows)
    blank = [None] * len(rows)
    hidden = marks(own, "hidden") if own.has("hidden") else blank
    read: dict[str, Sequence[Hashable]] = {IN_CONVERSATION: [True] * len(rows), "hidden": hidden}
    with cells.noting_problems():
        read["message"] = _numbers(own, [bool(erased[row] or mark) for row, mark in zip(rows, hidden, strict=True)])
    with cells.noting_problems():
        advice = ", counted from the start of the conversation. Or leave the column out (--column seconds=)"
        read["seconds"] = own.numbers("seconds", 0, 999_999, advice) if own.has("seconds") else blank
    read["seen"] = [whole_number(cell, 0, LAST_NUMBER) for cell in own.columns["seen"]] if own.has("seen") else blank
    by_row = {name: dict(zip(rows, values, strict=True)) for name, values in read.items()}
    return {name: [values.get(row) for row in range(len(cells))] for name, values in by_row.items()}


def _numbers(cells: Cells, is_removed: Sequence[bool]) -> list[int | None]:
    """Number the rows that have a text, or had one. A session with no numbers is in the file's order."""
    sessions, texts = cells.columns["session"], cells.columns["text"]
    given: Sequence[int | None] = [None] * len(cells)
    if has_column := "message" in cells.columns:
        expected = "its number in the session. If the column holds the texts, say so (--column text=message)"
        given = cells.parsed("message", lambda cell: whole_number(cell, 0, LAST_NUMBER), expected)
    numbered = {session for session, number in zip(sessions, given, strict=True) if number is not None}
    taken: dict[str, dict[int, int]] = defaultdict(dict)
    numbers: list[int | None] = []
    statuses = _given(cells, "status", range(len(cells)))
    for row, (session, number) in enumerate(zip(sessions, given, strict=True)):
        had_text = (
            (is_removed[row] and not has_column) if number is None else (is_removed[row] or statuses[row] == "answered")
        )
        if not (texts[row] or had_text):
            numbers.append(None)
            continue
        if number is None and session in numbered:
            raise cells.error(row, f"this message has no number, but others of its session have. {IN_FILE_ORDER}")
        number = len(taken[session]) + 1 if number is None else number
        if (first := taken[session].setdefault(number, row)) != row:
            raise cells.error(
                row,
                f"session {session!r} already has a message {number}, in row {cells.row_labels[first]}. If the file "
                f"holds several sessions, name their column (--column session=HEADING). {IN_FILE_ORDER}",
            )
        numbers.append(number)
    if blank := sum(before is not None and after is None for before, after in zip(given, numbers, strict=True)):
        cells.notes.append(f"{cells.name}: rows with a message number and no text count as no message: {blank:,}.")
    return numbers
