"""The parts and the fixed groups of a transcript. Each is read and measured as the game alone would be."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence

import pandas as pd

from analysis.reading.cells import Cells, as_text, whole_number
from analysis.reading.columns import FIXED_GROUP, OF_PARTS, label, marks, of_session
from analysis.reading.serving import serving_columns
from analysis.summaries.session import in_order, is_conversation
from language.errors import InputError
from language.tables import MISSING, header_key

ONLY_CONDITION = "all"
FROM_SITE = "from_site"  # This is set in the `attrs` of a transcript that has a row for every seat, even a silent one.
MAX_PARTS = 100
UNNUMBERED = "has no column part_number, so the order in which the parts were played is not analysed."


def columns_to_read(header: Iterable[object]) -> list[str]:
    """A lab's file may mean something else by `part` or `group`, so each is read only beside a further sign."""
    keys = set(map(header_key, header))
    has = {column for column in (*OF_PARTS, "game", "group_size") if header_key(column) in keys}
    may_have_parts = "part" in has and bool(has & {"part_number", "game"})
    return [*OF_PARTS, "group", "group_size"] if may_have_parts or has & {"group_size", FIXED_GROUP} else []


def part_name(cell: str) -> str:
    """A name is a step of a dotted path, so it can hold no dot."""
    return cell.replace(".", "_")


def _cells(frame: pd.DataFrame, column: str) -> list[str]:
    """Return a column as text, with "" for a missing value, or blanks if there is no such column."""
    keys = list(map(header_key, frame.columns))
    if header_key(column) not in keys:
        return [""] * len(frame)
    cells = map(as_text, frame.iloc[:, keys.index(header_key(column))].tolist())
    return ["" if cell.casefold() in MISSING else cell for cell in cells]


def has_parts(frame: pd.DataFrame) -> bool:
    """Without `part_number`, the sign of parts is a session that plays two games, or a player's round twice."""
    if not any(parts := _cells(frame, "part")):
        return False
    if any(_cells(frame, "part_number")) or frame.attrs.get("has_parts"):
        return True
    sessions, games, rounds, players = (_cells(frame, name) for name in ("session", "game", "round", "player"))
    played = {(session, game) for session, game in zip(sessions, games, strict=True) if game}
    turns = set(zip(sessions, rounds, players, _cells(frame, "step"), parts, strict=True))
    return bool(played) and (len(played) > len(dict(played)) or len({turn[:4] for turn in turns}) < len(turns))


def clean_by_part(
    frame: pd.DataFrame, clean: Callable[[pd.DataFrame], pd.DataFrame], keep: Sequence[str]
) -> pd.DataFrame:
    """Return the turns of every part, each checked by `clean` as a transcript of its game alone."""
    if not has_parts(frame):
        is_split = any(whole_number(size, 1, 10**6) for size in set(_cells(frame, "group_size")))
        is_split = (is_split and any(_cells(frame, "group"))) or any(_cells(frame, FIXED_GROUP))
        return _with_groups(clean(_game_alone(frame, keep)), frame, is_sized=True) if is_split else clean(frame)
    frame = frame[frame.map(as_text).ne("").any(axis="columns")]
    cells = Cells(frame, "The transcript", ["part", "player"], [])
    names = pd.Series(list(map(part_name, cells.names("part"))), dtype=object)
    if len(names) < len(frame):
        raise InputError(f"{cells.name} has a row with neither a part nor a player.")
    if names.nunique() > MAX_PARTS:
        raise InputError(f"{cells.name} names {names.nunique():,} parts; the limit is {MAX_PARTS}.")
    parts = []
    for name, rows in names.groupby(names).indices.items():
        own = frame.iloc[rows]
        try:
            turns = _with_groups(clean(_game_alone(own, keep)), own, is_sized=False)
            numbers = _part_numbers(own, turns)
        except InputError as error:
            raise InputError(f"In the part {name!r}: {error}") from None
        parts.append(turns.assign(part=_objects([name] * len(turns)), part_number=_objects(numbers)))
    return _whole(parts, frame, cells.name)


def _objects(values: Iterable[Hashable]) -> "pd.Series[object]":
    return pd.Series(list(values), dtype=object)


def _game_alone(frame: pd.DataFrame, keep: Sequence[str]) -> pd.DataFrame:
    """Where no game is named it is told by its columns, so those that only other parts fill must go."""
    gone = set(map(header_key, OF_PARTS)) | ({header_key("group_size")} - set(map(header_key, keep)))
    if not any(_cells(frame, "game")):
        gone |= {header_key(name) for name in frame if name not in ("text", "player") and not any(_cells(frame, name))}
    return frame.loc[:, [header_key(column) not in gone for column in frame.columns]]


def _seat_cells(frame: pd.DataFrame, turns: pd.DataFrame, columns: Sequence[str]) -> Cells:
    """Return these columns with each row's session, named as in the clean `turns`."""
    cells = Cells(frame, "The transcript", [], ["session", "condition", "player", *columns])
    if not cells.has("session"):
        only = [turns["session"].iloc[0]] * len(cells)
        cells.columns["session"] = cells.columns["condition"] if cells.has("condition") else only
    return cells


def _part_numbers(frame: pd.DataFrame, turns: pd.DataFrame) -> list[Hashable]:
    cells = _seat_cells(frame, turns, ["part_number"])
    if not cells.has("part_number"):
        return [None] * len(turns)
    read = of_session(lambda *_: cells.parsed("part_number", lambda n: whole_number(n, 0, 10**6), "a whole number"))
    return list(map(dict(zip(cells.columns["session"], read(cells, "part_number"), strict=True)).get, turns["session"]))


def _with_groups(turns: pd.DataFrame, frame: pd.DataFrame, *, is_sized: bool) -> pd.DataFrame:
    """Add `FIXED_GROUP` and `group_matched`. Groups are fixed if nobody changes theirs, or meets a player of another.

    With `is_sized`, only the sessions with a `group_size` have them.
    """
    cells = _seat_cells(frame, turns, [FIXED_GROUP, "group", "group_size", "group_matched"])
    column = FIXED_GROUP if cells.has(FIXED_GROUP) else "group"
    if not (cells.has(column) and cells.has("player")):
        return turns
    seats = list(zip(cells.columns["session"], cells.columns["player"], strict=True))
    sizes = cells.columns["group_size"] if is_sized and column == "group" else ["1"] * len(seats)
    groups: dict[tuple[str, str], str] = {}
    redrawn = set()
    for seat, group, size in zip(seats, label(cells, column), sizes, strict=True):
        if group and seat[1] and whole_number(size, 1, 10**6) and groups.setdefault(seat, group) != group:
            redrawn.add(seat[0])
    own = list(zip(turns["session"], turns["player"], strict=True))
    for (session, player), partner in zip(own, turns.get("partner", ()), strict=False):
        if len({groups.get((session, player)), groups.get((session, partner))} - {None}) > 1:
            redrawn.add(session)
    added: dict[str, list[Hashable]] = {FIXED_GROUP: [None if s[0] in redrawn else groups.get(s) for s in own]}
    if cells.has("group_matched"):
        given = zip(seats, marks(cells, "group_matched"), label(cells, "group_matched"), strict=True)
        added["group_matched"] = list(map({seat: bool(mark) for seat, mark, cell in given if cell}.get, own))
    return turns.assign(**{name: _objects(values) for name, values in added.items() if set(values) != {None}})


def _whole(parts: Sequence[pd.DataFrame], frame: pd.DataFrame, name: str) -> pd.DataFrame:
    columns = list(dict.fromkeys(column for own in parts for column in own))
    turns = pd.DataFrame(
        {column: _objects(cell for own in parts for cell in own.get(column, [None] * len(own))) for column in columns}
    ).astype({"round": int})
    turns["condition"] = _conditions(turns, name)
    turns = turns.sort_values(["session", "part_number", "part"], kind="stable", ignore_index=True)
    for (session, number), names in turns.groupby(["session", "part_number"])["part"].unique().items():
        if len(names) > 1:
            raise InputError(f"{name}: {names[0]!r} and {names[1]!r} are both part {number} of session {session!r}.")
    notes = list(dict.fromkeys(note for own in parts for note in own.attrs["notes"]))
    if len(parts) > 1 and turns["part_number"].isna().all() and not any(UNNUMBERED in note for note in notes):
        notes.append(f"{name} {UNNUMBERED}")
    is_from_site = bool(serving_columns(frame.columns) or frame.attrs.get(FROM_SITE))
    turns.attrs = parts[0].attrs | {"notes": notes, "has_parts": True, FROM_SITE: is_from_site}
    return turns


def _conditions(turns: pd.DataFrame, name: str) -> "pd.Series[object]":
    """A session has one condition. Only some of its parts may give it, or mark it as that of an earlier design."""
    given = defaultdict(set)
    for session, condition in zip(turns["session"], turns["condition"], strict=True):
        given[session].add(condition)
    for session, own in given.items():
        own -= {ONLY_CONDITION} if len(own) > 1 else set()
        if len({re.sub(r" \(design \d+\)$", "", condition) for condition in own}) > 1:
            raise InputError(f"{name}: the parts of session {session!r} have the conditions {sorted(own)}. It has one.")
    return _objects(max(given[session], key=len) for session in turns["session"])


def _filled(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.dropna(axis="columns", how="all")


def split_parts(turns: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return one session's turns by part, in the order played. Without parts, they are all under ""."""
    if not turns.attrs.get("has_parts"):
        return {"": turns}
    return {str(name): _filled(rows) for name, rows in turns.groupby("part", sort=False)}


def split_groups(turns: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return one game's turns by fixed group, or nothing unless it has several."""
    names = in_order(turns[FIXED_GROUP].dropna()) if FIXED_GROUP in turns else []
    if len(names) < 2:
        return {}
    rows = turns.groupby(FIXED_GROUP).indices
    return {name: _filled(turns.iloc[rows[name]]) for name in names}


def leavers(parts: Sequence[pd.DataFrame]) -> list[set[str]]:
    """Return for each of a session's games the people who played an earlier one, and neither it nor a later one.

    Only the site writes a row for someone who stays silent, so in another file a conversation loses nobody.
    """
    gone, before = [], set[str]()
    for place, rows in enumerate(parts):
        later = {player for own in parts[place:] for player in own["player"]}
        gone.append(before - later if rows.attrs.get(FROM_SITE) or not is_conversation(rows) else set())
        before |= set(rows["player"][~rows["kind"].isin(["agent", "scripted"])] if "kind" in rows else rows["player"])
    return gone
