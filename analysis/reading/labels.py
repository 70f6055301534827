"""Labels from a file: one row for each text, code and coder."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from pathlib import Path

import pandas as pd

from analysis.coding.codebook import MODEL, Code
from analysis.coding.texts import PLACE, TurnRow, turn_rows
from analysis.reading.cells import Cells, read_frame, whole_number
from analysis.reading.columns import label
from analysis.reading.conversations import LAST_NUMBER
from analysis.reading.parts import part_name
from analysis.report.parts import some
from language.errors import InputError
from language.tables import MISSING, Source, parse_number

REQUIRED, OPTIONAL = ("code", "label", "coder"), (*PLACE, "chance")
COLUMNS = [*PLACE, *REQUIRED, "chance"]


def read_labels(
    source: Source,
    turns: pd.DataFrame,
    codes: Sequence[Code],
    name: str | None = None,
    mapping: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """Read a file as `clean_labels` checks it. Of the transcript's `mapping`, only the headings that it has count."""
    frame = read_frame(source, name, REQUIRED, OPTIONAL, None)
    if theirs := {
        ours: own for ours, own in (mapping or {}).items() if own in frame.attrs["header"] and ours in COLUMNS
    }:
        frame = read_frame(source, name, REQUIRED, OPTIONAL, theirs)
    return clean_labels(frame, turns, codes)


def clean_labels(frame: pd.DataFrame, turns: pd.DataFrame, codes: Sequence[Code]) -> pd.DataFrame:
    """Return the checked labels, each with the whole place of its text in `turns`.

    A row with a chance and no label is a drawn text that waits for one. Labels of erased texts are left out.
    """
    cells = Cells(frame, "The labels", REQUIRED, OPTIONAL)
    if not codes:
        raise InputError(f"{cells.name} cannot be read without the codebook. Name its file with --codebook.")
    if not len(cells):
        raise InputError(f"{cells.name} has a header but no labels.")
    texts, own_codes, chances = _texts(cells, turns), _codes(cells, codes), _chances(cells)
    rows, first, drawn = [], dict[Hashable, int](), dict[Hashable, int]()
    for row, (text, code, chance) in enumerate(zip(texts, own_codes, chances, strict=True)):
        cell, coder = cells.columns["label"][row], _coder(cells.columns["coder"][row])
        if (given := code.read_label(cell)) is None and cell.casefold() not in MISSING:
            raise cells.error(row, f"the label is {cell[:60]!r}, but for {code.key!r} it must be {code.answers}.")
        if given and not coder:
            raise cells.error(row, f"the coder is empty. Name the person, or a model as {MODEL}NAME.")
        chance = None if coder.startswith(MODEL) else chance
        if given and (earlier := first.setdefault((text.place, code.key, coder), row)) != row:
            where = f"in row {cells.row_labels[earlier]}"
            raise cells.error(
                row, f"a duplicate label. {coder!r} already gave this text one for {code.key!r}, {where}."
            )
        if chance and chances[earlier := drawn.setdefault((text.place, code.key), row)] != chance:
            raise cells.error(row, f"this text has another chance in row {cells.row_labels[earlier]}.")
        if (given or chance) and not text.is_removed:
            rows.append((*text.place, code.key, given, coder, chance))
    table, removed = labels_table(rows), sum(text.is_removed for text in texts)
    left_out = f"{cells.name}: labels of erased or hidden texts were left out: {removed:,}."
    table.attrs["notes"] = cells.notes + [left_out] * bool(removed)
    return table


def labels_table(rows: Iterable[Sequence[object]]) -> pd.DataFrame:
    """Each row has the `COLUMNS`, with None for a missing message, label or chance."""
    return pd.DataFrame(list(rows), columns=COLUMNS, dtype=object)


def joined_labels(tables: Sequence[pd.DataFrame]) -> pd.DataFrame | None:
    """Return clean tables as one. It refuses what a single file may not hold either."""
    if not tables:
        return None
    whole = labels_table(row for table in tables for row in table.to_numpy().tolist())
    given, drawn = (
        whole.dropna(subset="label"),
        whole.dropna(subset="chance").drop_duplicates([*PLACE, "code", "chance"]),
    )
    for rows, key, fault in ((given, ["coder"], "two labels from one coder"), (drawn, [], "two chances")):
        for row in rows[rows.duplicated([*PLACE, "code", *key])].to_dict("records"):
            raise InputError(
                f"The files of labels give a text of session {row['session']!r} {fault} for {row['code']!r}."
            )
    whole.attrs["notes"] = [note for table in tables for note in table.attrs.get("notes", [])]
    return whole


def check_replaceable(path: Path) -> None:
    """Refuse to write a model's labels over any that cannot be made again."""
    try:
        coders = read_frame(path, None, REQUIRED, (), None)["coder"] if path.exists() else []
    except InputError:
        coders = [""]
    if not all(coder.startswith(MODEL) for coder in coders):
        raise InputError(f"The model's labels would replace {path}, which holds something else. Give another --out.")


def _coder(cell: str) -> str:
    return MODEL + cell[len(MODEL) :].strip() if cell.casefold().startswith(MODEL) else cell


def _codes(cells: Cells, codes: Sequence[Code]) -> list[Code]:
    known = {code.key.casefold(): code for code in codes}
    for row, cell in enumerate(cells.names("code")):
        if cell.casefold() not in known:
            raise cells.error(row, f"the codebook has no code {cell[:60]!r}. It has: {some([c.key for c in codes])}.")
    return [known[cell.casefold()] for cell in cells.columns["code"]]


def _chances(cells: Cells) -> list[float | None]:
    def parse(cell: str) -> float | None:
        chance = (parse_number(cell.removesuffix("%").strip()) or 0) / (100 if cell.endswith("%") else 1)
        return chance if 1e-9 <= chance <= 1 else None

    return (
        cells.parsed("chance", parse, "a number above 0 and at most 1") if cells.has("chance") else [None] * len(cells)
    )


def _texts(cells: Cells, turns: pd.DataFrame) -> list[TurnRow]:
    """Find the text that each row names: by its message's number, or else by its round and player."""
    if not (cells.has("message") or (cells.has("round") and cells.has("player"))):
        raise InputError(f"{cells.name} needs the column 'message', or 'round' and 'player', to name each text.")
    index: dict[Hashable, list[TurnRow]] = defaultdict(list)
    for turn in (turn for turn in turn_rows(turns) if turn.text or turn.is_removed):
        for key in ((turn.session, turn.message), (turn.session, turn.round, turn.player)):
            index[key].append(turn)
    sessions = _names(cells, "session", set(turns["session"]))
    if len(known := set(turns["session"])) == 1 and not cells.has("session"):
        sessions = list(known) * len(cells)
    players, steps = _names(cells, "player", set(turns["player"])), _names(cells, "step", set())
    parts = _names(cells, "part", set(turns.get("part", ())))
    messages, rounds = _numbers(cells, "message"), _numbers(cells, "round")
    found = []
    for row, (session, part, message, number, step, player) in enumerate(
        zip(sessions, parts, messages, rounds, steps, players, strict=True)
    ):
        if session not in known:
            lack = f"the transcript has no session {session[:60]!r}" if session else "no session is named"
            raise cells.error(row, f"{lack}. The transcript's sessions are: {some(sorted(known))}.")
        if message is None and (number is None or not player):
            raise cells.error(row, "no text is named. Give its message, or its round and player.")
        fitting = [
            turn
            for turn in index.get((session, number, player) if message is None else (session, message), ())
            if part_name(part) in ("", turn.part) and step in ("", turn.step) and player in ("", turn.player)
        ]
        if len(fitting) != 1:
            named = {"part": part, "message": message, "round": number, "step": step, "player": player}
            place = ", ".join(f"{column} {str(cell)[:60]}" for column, cell in named.items() if cell not in ("", None))
            advice = " Tell them apart with the column message, part or step." * bool(fitting)
            raise cells.error(
                row, f"session {session!r} has {'several texts' if fitting else 'no text'} at {place}.{advice}"
            )
        found.append(fitting[0])
    return found


def _names(cells: Cells, column: str, known: set[str]) -> list[str]:
    """A name is taken as it is written if the transcript has it, so that a player may be called NA."""
    if not cells.has(column):
        return [""] * len(cells)
    return [
        cell if cell in known else read or ""
        for cell, read in zip(cells.texts(column), label(cells, column), strict=True)
    ]


def _numbers(cells: Cells, column: str) -> list[int | None]:
    if not cells.has(column):
        return [None] * len(cells)
    return cells.parsed(column, lambda cell: whole_number(cell, 0, LAST_NUMBER), "a whole number")
