"""Other people's transcripts, brought into our form of one row per turn. Nothing is reshaped unless it is asked for."""

from collections import defaultdict
from collections.abc import Sequence

import pandas as pd

from analysis.installed import analyses
from analysis.reading.cells import Cells
from analysis.reading.columns import MISSING_CODE
from analysis.reading.layout import SECOND, Layout
from analysis.reading.parts import has_parts
from analysis.reading.recoding import comparable, kept_rows, recoded, scaled_answers, scales
from language.errors import InputError
from language.tables import MISSING, Source

OF_BOTH = (
    *("game", "session", "condition", "round", "phase", "run", "language", "embedder", "rehearsal"),
    *("part", "part_number", "group_size"),
)


def reshaped(frame: pd.DataFrame, source: Source, layout: Layout) -> pd.DataFrame:
    """The file's rows as turns. Each keeps the number of the row that it came from.

    `attrs["preparation"]` gets a sentence on each change, for the notes and for the report's methods.
    """
    frame.attrs.update(preparation=[], problems=[])
    frame = kept_rows(frame, source, layout)
    if f"{SECOND}player" in frame:
        frame = _with_attrs(_split_pairs(frame), frame, "Each row, which held a pair, was split into two turns.")
    frame = recoded(frame, layout)
    if layout.messages != "one":
        frame = _one_message(frame, layout.messages)
    if layout.rounds == "per-player":
        how = "Rounds were numbered afresh, with each turn one round after its players' turns before it."
        frame = _with_attrs(frame.assign(round=_shared_rounds(frame)), frame, how)
    if ends := layout.scale_ends:
        frame = _rescaled(frame, *ends)
    frame.attrs["notes"] += [f"{frame.attrs['name']}: {s[0].lower()}{s[1:]}" for s in frame.attrs["preparation"]]
    return frame


def _with_attrs(changed: pd.DataFrame, before: pd.DataFrame, *sentences: str) -> pd.DataFrame:
    changed.attrs = {**before.attrs, "preparation": [*before.attrs["preparation"], *sentences]}
    return changed


def _split_pairs(frame: pd.DataFrame) -> pd.DataFrame:
    """A column with no second one holds for both players if it is about the session, and else for the first alone."""
    seconds = {column: column.removeprefix(SECOND) for column in frame if column.startswith(SECOND)}
    if "text" in frame and "text" not in seconds.values():
        raise InputError(f"{frame.attrs['name']} has a second player in each row. Say which column is {SECOND}text.")
    shared = [column for column in frame if column in (*OF_BOTH, *_of_sessions()) and column not in seconds.values()]
    first = frame.drop(columns=list(seconds)).assign(partner=frame[f"{SECOND}player"])
    second = frame[[*shared, *seconds]].rename(columns=seconds).assign(partner=frame["player"])
    second = second[~second["player"].str.casefold().isin(MISSING)]  # the first player sat out
    return pd.concat([first, second]).fillna("").sort_index(kind="stable")


def _of_sessions() -> list[str]:
    return [column for game in analyses().values() for column in game.session_columns]


def _sessions(frame: pd.DataFrame) -> Sequence[str]:
    """Return a key for each row's session, and for its part."""
    named = next((column for column in ("session", "condition") if column in frame and frame[column].any()), None)
    sessions: list[str] = frame[named].tolist() if named else [""] * len(frame)
    return list(map("\n".join, zip(sessions, frame["part"], strict=True))) if has_parts(frame) else sessions


def _one_message(frame: pd.DataFrame, how: str) -> pd.DataFrame:
    """Any other cell is the turn's last that is not blank, or with `first` its first."""
    if "round" not in frame:
        raise InputError(
            f"{frame.attrs['name']} has no round column, so there is no telling which messages make one turn."
        )
    rounds = Cells(frame, "", ["round", "player"], []).rounds()
    if len(rounds) != len(frame):
        raise InputError(f"{frame.attrs['name']} has a row with neither a round nor a player.")
    keys = [list(_sessions(frame)), rounds, *(frame[name].tolist() for name in ("player", "step") if name in frame)]
    others = [column for column in frame if column not in ("session", "round", "step", "player", "text")]
    written = frame.where(frame != "")
    given = written[others].mask(frame[others].map(lambda cell: cell.casefold() in MISSING))
    turns, values = written.groupby(keys, sort=False), given.groupby(keys, sort=False)
    # NA stands for a value only in a turn that has no other: it may be a name.
    merged = turns.first() if how == "first" else turns.last()
    merged.update(values.first() if how == "first" else values.last())
    if how == "join" and "text" in frame:
        merged["text"] = turns["text"].agg(lambda texts: " ".join(texts.dropna()))
    first_rows = frame.index[turns.cumcount().to_numpy() == 0]
    done = "joined" if how == "join" else f"reduced to the {how}"
    sentences = [f"The messages of each turn were {done}, so that {len(frame):,} rows gave {len(merged):,} turns."]
    distinct = given.map(comparable, na_action="ignore").groupby(keys, sort=False).nunique()
    for column in others if how == "join" else ():
        if len(differing := first_rows[distinct[column].to_numpy() > 1]):
            sentences.append(
                f"The joined rows differed in the {column} in {len(differing):,} of {len(merged):,} turns "
                f"(first at row {differing[0]}), and each turn's last value was taken."
            )
    return _with_attrs(merged.fillna("").set_axis(first_rows).astype(object), frame, *sentences)


def _shared_rounds(frame: pd.DataFrame) -> list[str]:
    """The earliest rounds that keep each player's order and put both sides of a meeting in one round."""
    counts = Cells(frame, "", ["round", "player"], []).rounds() if "round" in frame else range(len(frame))
    partners = frame["partner"].tolist() if "partner" in frame else [""] * len(frame)
    seats = list(zip(_sessions(frame), frame["player"], strict=True))
    ahead: dict[tuple[str, str], list[int]] = defaultdict(list)  # each player's rows, with the next one last
    for row in sorted(range(len(counts)), key=lambda row: (counts[row], row), reverse=True):
        ahead[seats[row]].append(row)
    latest, rounds, movable = dict.fromkeys(ahead, 0), [""] * len(frame), list(ahead)
    while movable:
        if not ahead[seat := movable.pop()]:
            continue
        other, together = (seat[0], partners[ahead[seat][-1]]), {seat}
        if ahead.get(other):
            if partners[ahead[other][-1]] != seat[1]:
                continue
            together.add(other)
        number = max(latest[each] for each in together) + 1
        for each in together:
            latest[each], rounds[ahead[each].pop()] = number, str(number)
        movable += together
        if not all(ahead[each] for each in together):  # whoever waits for a player with no turn left goes on alone
            movable += [each for each in ahead if each[0] == seat[0] and ahead[each]]
    if stuck := [rows[-1] for rows in ahead.values() if rows]:
        row = min(stuck)
        raise InputError(
            f"{frame.attrs['name']}, row {frame.index[row]}: {seats[row][1]!r} names {partners[row]!r} as partner, "
            "whose own turns have no meeting with them at that point."
        )
    return rounds


def _rescaled(frame: pd.DataFrame, start: float, end: float) -> pd.DataFrame:
    scaled = {column: ends for column, ends in scales().items() if column in frame}
    if not scaled:
        raise InputError(f"{frame.attrs['name']} has no column of {scaled_answers()}. Say which one holds them.")
    cells = Cells(frame.assign(kept="yes"), "", [*scaled, "kept"], [])
    for column, (low, high) in scaled.items():
        given: Sequence[float | None] = [None] * len(frame)
        with cells.noting_problems():
            given = cells.numbers(column, min(start, end), max(start, end), MISSING_CODE)
        ours = [None if each is None else low + (high - low) * (each - start) / (end - start) for each in given]
        frame = _with_attrs(
            frame.assign(**{column: ["" if each is None else repr(each) for each in ours]}),
            frame,
            f"The {column} was rescaled linearly, without rounding, from {start:g}..{end:g} to {low}..{high}.",
        )
    frame.attrs.update(rescaled=list(scaled), problems=cells.problems)
    return frame
