"""The transcript: one row per turn, and in a conversation one per message."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial

import pandas as pd

from analysis.installed import analyses, analysis_of, game_named, game_of, recognise
from analysis.neutral import NeutralAnalysis
from analysis.reading import conversations, design_versions, shared_columns
from analysis.reading.cells import Cells, read_frame
from analysis.reading.columns import (
    FIXED_GROUP,
    MARKS,
    OF_A_TURN,
    OF_MESSAGES,
    OF_PARTS,
    OF_STEPS,
    SHARED,
    SPLITS,
    STEP_RANK,
    Implied,
    Reader,
    label,
    marks,
    number,
    of_player,
    of_session,
    one_of,
    text,
)
from analysis.reading.layout import AS_OURS, SECOND, Layout
from analysis.reading.parts import ONLY_CONDITION, clean_by_part, columns_to_read, split_parts
from analysis.reading.recoding import scaled_answers, scales
from analysis.reading.reshaping import OF_BOTH, reshaped
from analysis.reading.serving import serving_columns, serving_notes
from analysis.reading.steps import step_columns
from analysis.report.parts import some
from language.errors import InputError
from language.tables import MISSING, MissingColumns, Source, header_key, parse_number

ONLY_SESSION = "session"

KIND = one_of("human", "agent", "scripted", person="human", ai="agent", llm="agent")
SOURCE_KIND = "source_kind"
STATUSES = ("answered", "missed", "failed")
# Columns of an export that may hold numbers, but nothing that was played.
BOOKKEEPING = ("participant", "agent_share", "hidden", "seconds", "answered_by", "fallback", "recorded", STEP_RANK)

NAME_THE_COLUMN = "Say which column is which (--column text=message)."
HOW_TO_MAP = (
    "Say which column is which (--column player=speaker). With one row per pair, name second_player and second_text "
    "too. With no round column, count rounds per player (--rounds per-player). If the rows are the messages of a "
    "conversation, name its game (--as-game GAME)."
)

Columns = dict[str, Sequence[Hashable]]


def known_columns() -> list[str]:
    """The columns of every transcript, and those of the installed games."""
    return list(dict.fromkeys([*SHARED, *(column for game in analyses().values() for column in game.columns)]))


def mappable_columns() -> list[str]:
    """The known columns, those of steps and messages, and those of the second player in a file of pairs."""
    known = known_columns()
    seconds = (SECOND + column for column in known if column not in OF_BOTH and column != "partner")
    return list(dict.fromkeys([*known, *seconds, *OF_STEPS, "message", "seconds", "part", "part_number"]))


def read_transcript(
    source: Source,
    name: str | None = None,
    mapping: Mapping[str, str] | None = None,
    keep: Sequence[str] = (),
    layout: Layout = AS_OURS,
) -> pd.DataFrame:
    """A transcript file, checked as by `clean_transcript`. `mapping` gives the file's header for any column.

    A column that is mapped to "" is not read.
    """
    # A lab's file may mean something else by `step` or `group`, so they are read only for a game that may have steps.
    mapping = dict(mapping or {})
    if mapping.get("text") and mapping.get("message") == mapping["text"]:
        mapping["message"] = ""  # The import page proposes a heading for the column of the same name.
    unasked = {*OF_STEPS, *OF_MESSAGES, *OF_PARTS}.difference(known_columns(), mapping)
    known = [column for column in mappable_columns() if column not in unasked]
    known = list(dict.fromkeys([*known, design_versions.COLUMN, SOURCE_KIND, *keep]))
    headers = {ours: theirs for game in analyses().values() for ours, theirs in game.spellings.items()} | mapping

    def read(needed: Sequence[str], more: Sequence[str] = ()) -> pd.DataFrame:
        required = [column for column in known if column in needed or mapping.get(column)]
        optional = [column for column in dict.fromkeys([*known, *more]) if column not in required]
        frame = _of_game(read_frame(source, name, required, optional, headers), layout.as_game)
        frame.attrs[conversations.AS_TURNS] = layout.messages != "one" or layout.rounds != "shared"
        frame.attrs["has_parts"] = bool(mapping.get("part"))
        header = [*frame.attrs["header"], *frame.columns]
        others = [*columns_to_read(header), *_more_columns(frame, frame.attrs["header"], known)]
        others = [column for column in others if column not in (*more, *known)]
        return read(needed, [*more, *others]) if others else frame

    needed = [column for column in OF_A_TURN if column != "round" or layout.rounds == "shared"]
    try:
        frame = read(needed)
    except MissingColumns as error:
        # A conversation may lack some of these columns. One of its other columns then marks the header's row.
        for sign in ("text", "player", "role"):
            with suppress(MissingColumns):
                if set(needed).issubset(conversations.completed(frame := read([sign], ["message"]))):
                    break
        else:
            raise MissingColumns(error.header, f"{error} {HOW_TO_MAP}") from None
    turns = clean_transcript(reshaped(frame, source, layout), keep)
    turns.attrs["notes"] += [f"{frame.attrs['name']}{note}" for note in _assumptions(frame, turns, layout)]
    return turns


def _of_game(frame: pd.DataFrame, game: str) -> pd.DataFrame:
    if game and game_named(game) not in analyses():
        raise InputError(f"There is no game {game!r} here. The games are: {', '.join(sorted(analyses()))}.")
    return frame.assign(game=game) if game else frame


def _assumptions(frame: pd.DataFrame, turns: pd.DataFrame, layout: Layout) -> Iterator[str]:
    """Which game a file was taken for, and what of it went unread. Each note follows the file's name."""
    signs = turns.drop(columns=turns.columns.intersection(SHARED).difference(["game"]))
    sessions = [own for _, rows in signs.groupby(turns["session"]) for own in split_parts(rows).values()]
    games = {game_of(rows) for rows in sessions}
    names_none = "game" not in frame or not any(map(game_named, frame["game"].unique()))
    if assumed := {game_of(rows) for rows in sessions if names_none or "game" not in rows or rows["game"].isna().all()}:
        yield f" names no game, so it was read as the {' and the '.join(sorted(assumed))} game."
    if "player" not in frame:
        yield " has no player column, so each role was taken for one player."
    if "text" not in frame:
        yield " has no text column, so the measures of texts are undefined."
    used = {*SHARED, *turns.columns, *(column for game in games for column in analysis_of(game).columns)}
    used |= {"group", "group_size", "group_matched"} if FIXED_GROUP in turns else set()
    read = [heading for column, heading in frame.attrs["headings"].items() if column.removeprefix(SECOND) in used]
    keys = {"", *map(header_key, [*read, *(column for column, _ in layout.kept_values)])}
    ignored = [heading[:60] for heading in frame.attrs["header"] if header_key(heading) not in keys]
    if ignored and not serving_columns(frame.attrs["header"]):
        yield (
            f": these columns were ignored: {some(ignored, 12)}. "
            "If one holds the session, the condition or an answer, match the columns (--column session=HEADING). "
            "If one tells turns from other rows, keep only the turns (--keep COLUMN=VALUE)."
        )


def clean_transcript(frame: pd.DataFrame, keep: Sequence[str] = ()) -> pd.DataFrame:
    """The checked turns, sorted by session, round, step, message and player. Cleaning them again changes nothing.

    `session`, `condition`, `player` and `text` are always there as text ("" is a missing text) and `round` as an
    integer. The other columns are kept if they hold anything, with None for a blank: the marks as True, a game's own
    as it reads them, and any more that `keep` names as text. Raises InputError with the row and the cause of the
    first fault in each column. A game of numbers needs no `text` column. A session's parts follow each other.
    """
    return clean_by_part(frame, partial(_clean_game, keep=keep), keep)


def _read_kinds(cells: Cells, column: str) -> Sequence[Hashable]:
    """A replay's recorded seats count as what they were."""
    if cells.has(SOURCE_KIND):
        kinds = zip(cells.columns[column], cells.columns[SOURCE_KIND], strict=True)
        cells.columns[column] = [was if kind == "recorded" else kind for kind, was in kinds]
    return KIND(cells, column)


def _clean_game(frame: pd.DataFrame, keep: Sequence[str]) -> pd.DataFrame:
    frame = conversations.completed(frame)
    known = list(dict.fromkeys([*known_columns(), *keep]))
    known += [column for column in (design_versions.COLUMN, SOURCE_KIND) if column not in known]
    optional = [*known[len(OF_A_TURN) :], *_more_columns(frame, frame.columns, known)]
    cells = Cells(frame, "The transcript", OF_A_TURN, optional)
    has_texts = "text" in cells.columns
    cells.columns.setdefault("text", [""] * len(cells))
    cells.is_from_site = bool(serving_columns(frame.columns))
    if cells.is_from_site:  # Its values may have been rescaled at their import.
        cells.rescaled = list(scales())
    if not len(cells):
        raise InputError(f"{cells.name} has a header but no turns.")
    if names_sessions := cells.has("session"):
        sessions = cells.names("session")
    else:
        sessions = cells.names("condition") if cells.has("condition") else [ONLY_SESSION] * len(cells)
    cells.columns["session"] = sessions
    named = _read(cells, "game", of_session(_games))
    talking = conversations.conversation_rows(cells, named)
    conversations.name_empty_rounds(cells, talking)
    rounds, players = cells.rounds(), cells.names("player")
    with_steps = {game for game in set(named) if game and analysis_of(str(game)).may_have_steps}
    of_steps = step_columns(cells, [game in with_steps for game in named], talking)
    ranks = of_steps.get(STEP_RANK, [None] * len(cells))
    with cells.noting_problems():
        _refuse_duplicates(cells, ranks, talking, names_sessions)

    readers: dict[str, Reader] = {
        "kind": of_player(_read_kinds),
        "partner": shared_columns.read_partners,
        "status": lambda *_: _statuses(cells, ranks, talking),
        **dict.fromkeys(MARKS, marks),
        "erased": shared_columns.read_erasures,
        "game": lambda *_: named,
        "phase": shared_columns.read_phases,
        "first_reply": shared_columns.read_first_replies,
        **dict.fromkeys(("repairs", "redraws"), shared_columns.read_counts),
        "language": shared_columns.read_languages,
        "embedder": of_session(shared_columns.read_names),
        **dict.fromkeys(("run", *SPLITS), label),
    }
    conditions = _read(cells, "condition", of_session(text))
    columns: Columns = {
        "session": sessions,
        "condition": [condition or ONLY_CONDITION for condition in conditions],
        "round": rounds,
        "player": players,
        "text": cells.texts("text"),
        **{column: _read(cells, column, read) for column, read in readers.items() if cells.has(column)},
    }
    if cells.has(design_versions.COLUMN):
        versions = _read(cells, design_versions.COLUMN, shared_columns.read_counts)
        rehearsals = columns.get("rehearsal", [None] * len(cells))
        columns["condition"] = design_versions.apart_by_version(columns["condition"], versions, rehearsals)
    of_games = _games_columns(cells, named, keep, ranks, talking)
    erased = columns.get("erased", [None] * len(cells))
    of_messages = conversations.message_columns(cells, talking, erased) if any(talking) else {}
    cells.raise_problems()
    if any(talking) and not has_texts:
        raise InputError(f"{cells.name} is missing the column 'text', which holds the messages. {NAME_THE_COLUMN}")
    if not (has_texts or _holds_numbers(of_games, named)):
        lack = f"is missing the column 'text', and has no {scaled_answers()} either"
        raise InputError(f"{cells.name} {lack}. {NAME_THE_COLUMN}")
    for name, own in {**of_steps, **of_messages}.items():  # A game's own reader comes first.
        of_games[name] = [a if b is None else b for a, b in zip(own, of_games.get(name, own), strict=True)]
    columns |= of_games
    cells.notes += serving_notes(cells, columns.get("excluded", [None] * len(cells)))
    filled = {name: values for name, values in columns.items() if any(value is not None for value in values)}
    return cells.frame(filled, ["session", "round", STEP_RANK, *["message"] * any(talking), "player"], round=int)


def _read(cells: Cells, column: str, read: Reader) -> Sequence[Hashable]:
    """The column's values, or blanks if it is absent or its fault has been noted."""
    with cells.noting_problems():
        if cells.has(column) or isinstance(read, Implied):
            return read(cells, column)
    return [None] * len(cells)


def _holds_numbers(of_games: Columns, named: Iterable[Hashable]) -> bool:
    """A game without an analysis is one of numbers, though `keep` may have had them read as text."""
    if any(isinstance(cell, int | float) for cells in of_games.values() for cell in cells):
        return True
    return bool(of_games) and any(isinstance(analysis_of(str(game)), NeutralAnalysis) for game in set(named) if game)


def _more_columns(frame: pd.DataFrame, header: Iterable[object], known: Sequence[str]) -> list[str]:
    """The further columns to read, which depend on the games that the transcript names."""
    games = conversations.games_in(frame)
    more = [*serving_columns(header), *(OF_STEPS + OF_MESSAGES) * any(game.may_have_steps for game in games)]
    if any(isinstance(game, NeutralAnalysis) for game in games):
        more += _other_columns(header, [*known, *more])
    return [column for column in dict.fromkeys(more) if column not in known]


def _other_columns(header: Iterable[object], known: Sequence[str]) -> list[str]:
    """The columns that no game declares, for a game that has no analysis to declare any."""
    keys = [header_key(column) for column in header]
    taken, counts = {"", *map(header_key, known)}, Counter(keys)
    return [
        re.sub(r"\W+", "_", str(column).casefold()).strip("_")
        for column, key in zip(header, keys, strict=True)
        if key not in taken and counts[key] == 1 and not key.startswith("unnamed")
    ]


def _games_columns(
    cells: Cells, named: Sequence[Hashable], keep: Sequence[str], ranks: Sequence[Hashable], talking: Sequence[bool]
) -> Columns:
    """Each game reads the rows of its own sessions."""
    rows_of_session: dict[str, list[int]] = defaultdict(list)
    rows_of_game: dict[str, list[int]] = defaultdict(list)
    for row, session in enumerate(cells.columns["session"]):
        rows_of_session[session].append(row)
    for rows in rows_of_session.values():
        rows_of_game[str(named[rows[0]] or recognise(_filled(cells, rows)))] += rows
    columns: dict[str, list[Hashable]] = defaultdict(lambda: [None] * len(cells))
    for name, rows in rows_of_game.items():
        rows.sort()
        game, own = analysis_of(name), cells if len(rows) == len(cells) else cells.only(rows)
        readers: dict[str, Reader] = dict.fromkeys(_filled(cells, rows).intersection(keep).difference(SHARED), text)
        readers = _numeric(own) | readers if isinstance(game, NeutralAnalysis) else readers | dict(game.columns)
        for column, read in sorted(readers.items()):
            is_of_steps = column in OF_STEPS and column not in game.columns
            for row, value in zip(rows, _read(own, column, read), strict=True):
                is_read = (is_of_steps and ranks[row] is not None) or (column in OF_MESSAGES and talking[row])
                if value is not None and not is_read:
                    columns[column][row] = value
    return {**columns}


def _filled(cells: Cells, rows: Sequence[int]) -> set[str]:
    return {name for name, own in cells.columns.items() if any(own[row].casefold() not in MISSING for row in rows)}


def _numeric(cells: Cells) -> dict[str, Reader]:
    return {
        column: number()
        for column, own in cells.columns.items()
        if column not in (*SHARED, *BOOKKEEPING)
        and all(cell.casefold() in MISSING or parse_number(cell) is not None for cell in set(own))
    }


def _games(cells: Cells, column: str) -> list[str | None]:
    names = {cell: game_named(cell) for cell in set(cells.texts(column))}
    return [names[cell] for cell in cells.columns[column]]


def _statuses(cells: Cells, ranks: Sequence[Hashable], talking: Sequence[bool]) -> list[str | None]:
    """Only in a session with steps does "skipped" mean that nobody was asked, and only a conversation has passes."""
    return [
        cell if cell in STATUSES or (cell == "skipped" and rank is not None) or (cell == "passed" and talks) else None
        for cell, rank, talks in zip(map(str.lower, cells.columns["status"]), ranks, talking, strict=True)
    ]


def _refuse_duplicates(cells: Cells, ranks: Sequence[Hashable], talking: Sequence[bool], names_sessions: bool) -> None:
    first: dict[Hashable, int] = {}
    turns = zip(cells.columns["session"], cells.rounds(), cells.columns["player"], ranks, strict=True)
    for row, turn in enumerate(turns):
        if not talking[row] and first.setdefault(turn, row) != row:
            session, number, player, rank = turn
            where = f", step {cells.columns['step'][row][:60]!r}," if rank is not None else ""
            where = f"{where} of session {session!r}" if names_sessions else where.rstrip(",")
            hint = "" if names_sessions else " If the file holds several sessions, add a session column."
            hint += " If a round has steps, add the columns game and step." * (rank is None)
            hint += " If a turn can have several messages, say what to do with them (--messages join)."
            hint += " If the rows are the messages of a conversation, name its game (--as-game GAME)."
            raise cells.error(
                row,
                f"a duplicate turn. Player {player!r} already has a turn in round {number}{where}, "
                f"in row {cells.row_labels[first[turn]]}.{hint}",
            )
