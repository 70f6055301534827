"""Sessions as a transcript: one row per settled turn, and in a conversation one per message."""

import csv
import json
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, partial
from typing import Any, TextIO

from django.db.models import F, QuerySet

from calls.models import ModelCall
from sessions import conversation_rows, readings, stand_ins
from sessions.conversation_rows import has_conversation
from sessions.game import COMMITTED, Game, game_of, games_named
from sessions.models import FallbackTurn, Seat, Session, Turn
from sessions.models.play import AS_IMPORTED
from studies.schema import GameSettings

FIRST = ("session", "condition", "round", "player", "kind", "text", "status")
LAST = (
    *("model", "participant", "agent_share", "rehearsal", "excluded", "hidden", "seconds", "erased", "game", "phase"),
    *("persona", "run", "language", "embedder"),
)
SERVING = ("answered_by", "fallback")
# Cells that follow from a played turn's calls and draws. An imported turn has none, and keeps them among its values.
IMPORTED_COLUMNS = ("model", "told", *readings.COLUMNS, *SERVING)
OF_BRANCH = ("source_kind", "recorded")
TURN_FIELDS = ("round", "text", "status", "payoff", "total", "told")
OF_STEPS = ("step", "group", "role", "committed")
OF_TURN = ("id", "values", "seat", "partner", "is_hidden", "erased", "seconds", "opened_at", "answered_at")
OFFERED = ("partner", "payoff", "total", "told", "role", "label", "neighbours")  # to a game's `columns`
RESERVED = {
    *(*FIRST, *LAST, *OFFERED, "id", "opened_at", "answered_at", "endpoint", "position", "neighbour_positions"),
    *readings.COLUMNS,
    *SERVING,
    *("byes", "departure", "left_at", "exclusion_reason", "first_round", "last_round", "design_version"),
}


def added_columns(has_parts: bool, is_split: bool, is_matched: bool, is_replay: bool = False) -> list[str]:
    """The columns that only a study with parts, split sessions or matched groups has, or a replay."""
    of_groups = ["group"] * (has_parts or is_split) + ["group_size"] * is_split + ["group_matched"] * is_matched
    return ["part", "part_number"] * has_parts + of_groups + list(OF_BRANCH) * is_replay


def columns_for(sessions: Iterable[Session]) -> list[str]:
    games: dict[str, None] = {}
    has_parts = is_split = is_matched = is_replay = False
    for each in sessions:
        games[each.design["game"]] = None
        has_parts |= bool(each.part)
        is_split |= bool(each.design["settings"].get("group_size"))
        is_matched |= "matched" in each.design
        is_replay |= bool(each.source_id)
    return columns(games, added_columns(has_parts, is_split, is_matched, is_replay))


def columns(games: Iterable[str], added: Iterable[str] = ()) -> list[str]:
    """The columns for sessions of these games."""
    own = [column for game in games_named(games) for column in columns_of(game)]
    return list(dict.fromkeys([*FIRST, *added, *own, *LAST, *readings.COLUMNS, *SERVING]))


def columns_of(game: Game[GameSettings]) -> list[str]:
    is_chosen = any("columns" in vars(each) for each in type(game).__mro__ if each is not Game)
    implied = ["partner", "told"] * game.is_paired + ["role"] * ("committed" in game.schema.model_fields)
    implied += ["partner", "told", "label"] * game.has_steps
    own = [*game.columns, *([] if is_chosen else implied), *(value.name for value in game.values)]
    if not game.has_steps:
        return own
    return [*OF_STEPS, *(conversation_rows.COLUMNS if has_conversation(game) else ()), *own]


def rows(session: Session, turns: QuerySet[Turn] | None = None) -> Iterator[dict[str, Any]]:
    """The rows of the session, or of some of its turns, by round, step, and message or seat.

    A row has more keys than `columns`.
    """
    game, seats = game_of(session), {seat.id: seat for seat in session.seats.select_related("participant", "source")}
    shares = {each.number: each.agents / each.players for each in session.rounds.all() if each.players}
    at_position = defaultdict(list)
    for place, seat in enumerate(seats.values()):
        at_position[seat.position].append((place, seat.name))
    of_seat = {
        seat.id: {
            "session": session.name,
            "condition": session.design["condition"],
            "player": seat.name,
            "kind": seat.kind,
            "source_kind": seat.source_kind,
            "model": seat.model,
            "persona": seat.persona,
            "participant": seat.participant.pseudonym if seat.participant else None,
            "rehearsal": session.is_rehearsal,
            "excluded": bool(session.excluded_at or seat.excluded_at),
            "game": game.name,
            "language": session.design["settings"].get("language"),
            "embedder": session.design.get("embedder"),
            "run": session.design.get("run") if session.purpose == Session.Purpose.IMPORTED else session.run,
            "role": seat.role,
            "label": seat.label,
            "neighbours": _neighbours(seat, at_position) if "neighbours" in game.columns else None,
        }
        | _part_cells(session, seat)
        | ({"committed": seat.role == COMMITTED} if game.has_steps else {})
        | {value.name: value.read(seat) for value in game.values_of("seat")}
        | game.transcript_values(session, seat, seats.values())
        for seat in seats.values()
    }
    talks = has_conversation(game)
    stored = [value.name for value in game.values_of("turn")]
    fields: tuple[str, ...] = (*TURN_FIELDS, "step", "group", "role") if game.has_steps else TURN_FIELDS
    fields += ("message", "seen", "repeat") if talks else ()
    of_round = cache(partial(_phase_cells, session))
    is_timed = session.purpose != Session.Purpose.SIMULATION
    settled = conversation_rows.with_a_row(session.turns.all() if turns is None else turns, [game])
    settled = settled.order_by("round", "step_number", F("message").asc(nulls_last=True), "seat_id")
    read, unread = readings.cells_by_turn(settled), dict.fromkeys(readings.COLUMNS)
    served = _served(settled)
    is_played = session.purpose != Session.Purpose.IMPORTED
    found: Iterable[dict[str, Any]] = settled.values(*fields, *OF_TURN).iterator()
    if talks:
        found = map(conversation_rows.completer(session, settled), found)
    alias = cache(lambda seat, role, number: alias_of(session.at(number), seats[seat], role))
    for turn in found:
        start, end, seconds = turn["opened_at"], turn["answered_at"], turn["seconds"]
        if seconds is None and start and end and is_timed:
            # A simulation's clock times are the machine's, and would keep two runs from giving the same file.
            seconds = (end - start).total_seconds()
        elif not turn.get("message") and turn["status"] != Turn.Status.ANSWERED:
            seconds = None
        yield (
            of_seat[turn["seat"]]
            | of_round(turn["round"])
            | _branch_cells(seats[turn["seat"]], turn["round"])
            | read.get(turn["id"], unread)
            | dict.fromkeys(SERVING)
            | served.get(turn["id"], {})
            | {field: turn[field] for field in fields}
            | (stand_ins.CELLS if is_played and turn["status"] == Turn.Status.FAILED and turn["text"] else {})
            | ({"alias": alias(turn["seat"], turn["role"], turn["round"])} if talks else {})
            | {name: turn["values"].get(name) for name in stored}
            | turn["values"].get(AS_IMPORTED, {})
            | {
                "id": turn["id"],
                "opened_at": start,
                "answered_at": end,
                "partner": seats[turn["partner"]].name if turn["partner"] else None,
                "agent_share": shares.get(turn["round"]),
                "hidden": turn["is_hidden"],
                "erased": turn["erased"],
                "seconds": None if seconds is None else round(seconds, 3),
            }
        )


def _branch_cells(seat: Seat, number: int) -> dict[str, object]:
    """The earlier turns of a seat that a model took are recorded too, and are not that model's."""
    if seat.source and seat.is_recorded(number):
        return {"recorded": True, "model": seat.source.model}
    return {"recorded": False}


def _part_cells(session: Session, seat: Seat) -> dict[str, object]:
    """In a game with steps, each turn's own group takes the place of its seat's."""
    matched = session.design.get("matched")
    return {
        "part": session.part,
        "part_number": session.part_number,
        "group": seat.group,
        "group_size": session.design["settings"].get("group_size") or None,
        "group_matched": None if matched is None else (seat.group or 1) in matched,
    }


def alias_of(session: Session, seat: Seat, role: str) -> str | None:
    """Return the name under which the seat talked, or None where this site did not choose it or no longer knows how."""
    if session.purpose == Session.Purpose.IMPORTED:
        return None
    return game_of(session).alias(session, seat, role) or None


def _served(turns: QuerySet[Turn]) -> dict[int, dict[str, str]]:
    """By turn, who gave its answer, and the fallback that it went to."""
    answers = ModelCall.objects.filter(turn__in=turns.order_by(), outcome=ModelCall.Outcome.ANSWERED)
    cells = {
        turn: {"answered_by": ModelCall.answered_by(model, provider)}
        for turn, model, provider in answers.values_list("turn", "model", "provider")
    }
    for moved in FallbackTurn.objects.filter(turn__in=turns.order_by()).select_related("endpoint"):
        cells.setdefault(moved.turn_id, {}).update(fallback=moved.endpoint.name, model=moved.model)
    return cells


def _neighbours(seat: Seat, at_position: Mapping[int, list[tuple[int, str]]]) -> str | None:
    """`at_position` has the place in the session and the name of each seat that took a position."""
    if seat.neighbours is None:
        return None
    near = sorted(each for position in set(seat.neighbours) for each in at_position.get(position, ()))
    return json.dumps([name for _, name in near], ensure_ascii=False)


def _phase_cells(session: Session, number: int) -> dict[str, object]:
    """An imported session's design holds only the settings that its file gave, so no default stands in for one."""
    settings, phase = session.design["settings"], 1 + bisect(session.design.get("phase_starts", ()), number)
    if settings.get("events"):
        phase, _, in_force = session.phase_of(number)
        settings = in_force.model_dump(mode="json")
    return {"phase": phase, **{value.name: settings.get(value.name) for value in game_of(session).values_of("setting")}}


def write_csv(sessions: Iterable[Session], file: TextIO) -> None:
    """Write an exact transcript to a file opened with `newline=""`. A query's sessions are read a few at a time."""
    each = partial(sessions.iterator, 100) if isinstance(sessions, QuerySet) else list(sessions).__iter__
    writer = csv.DictWriter(file, columns_for(each()), extrasaction="ignore")
    writer.writeheader()
    for session in each():
        writer.writerows(rows(session))
