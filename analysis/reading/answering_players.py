"""Matching those who answered questions with the players of a transcript."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from unicodedata import normalize

import pandas as pd

from analysis.installed import analysis_of, game_of
from analysis.reading.answer_file import Answers, by_session
from analysis.reading.columns import FIXED_GROUP
from analysis.reading.parts import FROM_SITE, split_parts
from analysis.report.parts import count, some
from language.errors import InputError

OF_A_SESSION = (
    "game",
    "session",
    "condition",
    "run",
    "language",
    "embedder",
    "phase",
    "rehearsal",
    "part",
    "part_number",
)
OF_A_CONVERSATION = ("round", "step", "step_rank", "group", "in_conversation")


def matched(turns: pd.DataFrame, answers: Answers, *, adds_sessions: bool = True) -> tuple[pd.DataFrame, Answers]:
    """The turns with their silent members, and the answers of their players.

    With `adds_sessions`, a conversation that has only answers is added too, if its game and its condition are known.
    """
    turns = _with_silent_members(turns, answers, adds_sessions)
    return turns, _of_players(answers, turns)


def _with_silent_members(turns: pd.DataFrame, answers: Answers, adds_sessions: bool) -> pd.DataFrame:
    """The turns, with an empty row for each member of a conversation who has answers and no message."""
    played = {str(name): rows for name, rows in turns.groupby("session")}
    games = {name: game_of(rows) for name, rows in played.items()}
    seats = {*answers.with_free_text, *(answer[:2] for answer in answers.given)}
    known = set(zip(turns["session"], turns["player"], strict=True))
    if seats and seats.isdisjoint(known):
        session, player = min(seats)
        raise InputError(
            f"None of those who answered is in the transcript, such as {player!r} of session {session!r}. Both files "
            "must spell the sessions and the players alike."
        )
    _refuse_misspellings(answers, known)
    only_condition, added = turns["condition"].iloc[0] if turns["condition"].nunique() == 1 else None, []
    has_parts = turns.attrs.get("has_parts")
    unseen = [(session, player, played.get(session, turns)) for session, player in sorted(seats - known)]
    for session, player, own in _unseen_in_parts(played, answers, seats) if has_parts else unseen:
        condition = own["condition"].iloc[0] if session in played else answers.conditions.get(session, only_condition)
        is_placed = session in played or (adds_sessions and condition and len(set(games.values())) == 1)
        if is_placed and analysis_of(game_of(own) if has_parts else games[own["session"].iloc[0]]).has_conversation:
            first = own.iloc[0]
            row = {column: first[column] for column in (*OF_A_SESSION, *OF_A_CONVERSATION) if column in own}
            row |= {"session": session, "condition": condition, "player": player, "text": "", "role": "member"}
            row |= {
                "kind": answers.kinds.get((session, player)) or _kind_of(player, played.get(session)) or _only_kind(own)
            }
            row |= _group_of(player, own, played[session]) if FIXED_GROUP in own and session in played else {}
            row |= {"excluded": session in played and "excluded" in own and bool(own["excluded"].all())}
            added.append(row if session in played else row | {"run": None})
    if not added:
        return turns
    blank = {column: False if turns[column].dtype == bool else None for column in turns}
    more = pd.DataFrame([blank | row for row in added], columns=turns.columns).astype(turns.dtypes)
    order = ["session", *["part_number", "part"] * bool(has_parts), "round"]
    whole = pd.concat([turns, more]).sort_values(order, kind="stable", ignore_index=True)
    notes = [f"Players with answers and no message count as silent members: {len(added):,}."]
    if silent := sorted({str(row["session"]) for row in added} - played.keys()):
        notes.append(f"These sessions have answers and no message, and count as silent groups: {some(silent)}.")
    whole.attrs = turns.attrs | {"notes": [*turns.attrs.get("notes", []), *notes]}
    return whole


def _unseen_in_parts(
    played: Mapping[str, pd.DataFrame], answers: Answers, seats: set[tuple[str, str]]
) -> Iterator[tuple[str, str, pd.DataFrame]]:
    """Yield each player with answers beside each game in which they have no row, unless they had left before it.

    Someone has left if they have rows only in earlier games, and no answer on the last occasion of their session.
    """
    places, rows_of = {(each.key, each.occasion): each.place or 0 for each in answers.questions}, by_session(answers)
    for session, turns in played.items():
        parts = [] if turns.attrs.get(FROM_SITE) else list(split_parts(turns).values())
        given = [(places[each.question, each.occasion], each.player) for each in rows_of.get(session, ())]
        last = max(given, default=(0, ""))[0]
        for player in sorted(player for own, player in seats if own == session):
            seen = [place for place, rows in enumerate(parts) if player in set(rows["player"])]
            end = seen[-1] if seen and (last, player) not in given else len(parts)
            yield from ((session, player, rows) for place, rows in enumerate(parts[:end]) if place not in seen)


def _kind_of(player: str, turns: pd.DataFrame | None) -> str | None:
    return None if turns is None or "kind" not in turns else next(iter(turns["kind"][turns["player"] == player]), None)


def _group_of(player: str, rows: pd.DataFrame, turns: pd.DataFrame) -> dict[str, str | None]:
    """A silent member's group is known if there is only one, or if the groups are those of a game that they played."""
    here = dict(zip(rows["player"], rows[FIXED_GROUP], strict=True))
    found = set(here.values())
    for other in split_parts(turns).values():
        there = dict(zip(other["player"], other.get(FIXED_GROUP, ()), strict=False))
        pairs = {(there[name], group) for name, group in here.items() if name in there}
        if player in there and len(pairs) == len(dict(pairs)) == len(set(here.values())):
            found = {dict(pairs).get(there[player])}
    return dict.fromkeys(("group", FIXED_GROUP), found.pop() if len(found) == 1 else None)


def _refuse_misspellings(answers: Answers, known: set[tuple[str, str]]) -> None:
    """A name that differs only in case or punctuation would make two players of one, unless both gave one answer."""

    def plain(seat: tuple[str, str]) -> tuple[str, ...]:
        return tuple(normalize("NFKC", name).casefold().strip(" .,;") for name in seat)

    written, answered = {plain(seat): seat for seat in sorted(known)}, {answer[:5] for answer in answers.given}
    for answer in answers.given:
        other = None if answer[:2] in known else written.get(plain(answer[:2]))
        if other and (*other, *answer[2:5]) not in answered:
            raise InputError(
                f"The answers have {answer.player!r} of session {answer.session!r}, and the transcript {other[1]!r} "
                f"of {other[0]!r}. Spell them alike."
            )


def _only_kind(turns: pd.DataFrame) -> str | None:
    """A silent member is taken to be of the kind that all other members are, if there is one."""
    members = turns[turns["role"].astype(str).str.lower() != "mediator"] if "role" in turns else turns
    kinds = set(members["kind"].dropna()) if "kind" in members else set()
    return kinds.pop() if len(kinds) == 1 else None


def _of_players(answers: Answers, turns: pd.DataFrame) -> Answers:
    """The answers of the transcript's players, with a note on the rest."""
    known = set(zip(turns["session"], turns["player"], strict=True))
    if not (strangers := sorted({answer[:2] for answer in answers.given} - known)):
        return answers
    names = some([f"{player} of {session}" for session, player in strangers], 3)
    note = f"The answers of {count(len(strangers), 'player')} with no turn in the transcript were left out: {names}."
    return replace(answers, given=[each for each in answers.given if each[:2] in known], notes=[*answers.notes, note])
