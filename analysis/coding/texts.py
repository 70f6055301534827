"""What counts as a text, and which earlier texts a coder sees with it. Models and people get the same."""

from collections import defaultdict, deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, groupby, islice
from typing import NamedTuple

import pandas as pd

from analysis.coding.codebook import Code
from analysis.installed import analysis_of, game_of
from analysis.reading.columns import FIXED_GROUP, IN_CONVERSATION, STEP_RANK
from analysis.reading.parts import split_groups, split_parts

PLACE = ("session", "part", "message", "round", "step", "player")
Place = tuple[str, str, int | None, int, str, str]


class Line(NamedTuple):
    speaker: str
    text: str


@dataclass(frozen=True)
class CodedText:
    """A coder may see only `context`, `speaker` and `text`. Speakers are numbered anew for each text."""

    session: str
    part: str
    message: int | None
    round: int
    step: str
    player: str
    text: str
    context: tuple[Line, ...] = ()
    speaker: str = "Speaker 1"

    @property
    def place(self) -> Place:
        return self.session, self.part, self.message, self.round, self.step, self.player


class TurnRow(NamedTuple):
    """What coding needs of a row of the transcript. `text` is empty if it was erased or hidden."""

    session: str
    part: str
    message: int | None
    round: int
    step: str
    player: str
    text: str
    is_removed: bool
    in_conversation: bool
    group: str | None
    seen: int | None

    @property
    def place(self) -> Place:
        return self.session, self.part, self.message, self.round, self.step, self.player


def turn_rows(turns: pd.DataFrame) -> Iterator[TurnRow]:
    columns = [*PLACE, "text", "erased", "hidden", IN_CONVERSATION, "group", FIXED_GROUP, "seen"]
    cells = turns.reindex(columns=columns).astype(object)
    # A game without steps or messages may have values of its own under these names.
    has_parts, has_steps = turns.attrs.get("has_parts"), turns.reindex(columns=[STEP_RANK])[STEP_RANK].notna()
    for row, is_step in zip(cells.where(cells.notna(), None).to_numpy(), has_steps, strict=True):
        session, part, message, number, step, player, text, erased, hidden, talks, group, fixed, seen = row
        is_removed = bool(erased or (talks and hidden))
        yield TurnRow(
            session=session,
            part=part if has_parts else "",
            message=message if talks else None,
            round=number,
            step=(step or "") if is_step else "",
            player=player,
            text="" if is_removed else text,
            is_removed=is_removed,
            in_conversation=bool(talks),
            group=group or fixed,
            seen=seen,
        )


def texts_of(turns: pd.DataFrame, code: Code) -> list[CodedText]:
    """Return the texts of the clean turns, each with the last `code.context` texts that its author could have read."""
    if not code.context:
        return [CodedText(*row.place, row.text) for row in turn_rows(turns) if row.text]
    texts: dict[tuple[object, ...], CodedText] = {}
    for _, session in turns.groupby("session", sort=False):
        for part in split_parts(session).values():
            for game in _apart(part):
                texts |= {text.place: text for text in _in_context(game, code.context)}
    return [texts[row.place] for row in turn_rows(turns) if row.text]


def _apart(turns: pd.DataFrame) -> list[pd.DataFrame]:
    """Fixed groups never hear each other."""
    groups = list(split_groups(turns).values())
    return [*groups, turns[turns[FIXED_GROUP].isna()]] if groups else [turns]


def _in_context(turns: pd.DataFrame, size: int) -> Iterator[CodedText]:
    """Go through one game step by step, and keep for each player the last texts that they wrote or were shown."""
    if turns.empty:
        return
    rows, heard = list(turn_rows(turns)), analysis_of(game_of(turns)).hears(turns)
    known: dict[str, deque[TurnRow]] = defaultdict(lambda: deque(maxlen=size))
    members = _constant_members(rows)
    for _, step in groupby(zip(rows, heard, strict=True), lambda pair: (pair[0].round, pair[0].step)):
        pairs = list(step)
        talks, written = defaultdict(list), {}
        for row, _ in pairs:
            if row.in_conversation:
                talks[row.group].append(row)
            elif row.text:
                written[row.player] = row
                yield _coded(row, known[row.player])
        for group, talk in talks.items():
            said: list[TurnRow] = []
            for row in (row for row in talk if row.text):
                earlier = chain((one for one in reversed(said) if _had_seen(row, one)), reversed(known[row.player]))
                yield _coded(row, list(islice(earlier, size))[::-1])
                said.append(row)
            for player in {*members.get(group, ()), *(row.player for row in talk)}:
                known[player].extend(said[-size:])
        for row, others in pairs if written else ():
            shown = (written[name] for name in others if name in written and name != row.player)
            known[row.player].extend([*([row] if row.player in written else []), *islice(shown, size)])


def _constant_members(rows: Sequence[TurnRow]) -> Mapping[str | None, Collection[str]]:
    """Return by group the players who are never in another. A file may have no row for them where they were silent."""
    groups, members = defaultdict(set), defaultdict(list)
    for row in rows:
        groups[row.player].add(row.group)
    for player, own in groups.items():
        if len(own) == 1:
            members[own.pop()].append(player)
    return members


def _had_seen(row: TurnRow, earlier: TurnRow) -> bool:
    return row.seen is None or earlier.player == row.player or (earlier.message or 0) <= row.seen


def _coded(row: TurnRow, context: Collection[TurnRow]) -> CodedText:
    players = dict.fromkeys(each.player for each in (*context, row))
    names = {player: f"Speaker {number}" for number, player in enumerate(players, 1)}
    lines = tuple(Line(names[each.player], each.text) for each in context)
    return CodedText(*row.place, row.text, lines, names[row.player])
