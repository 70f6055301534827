"""Storing a checked transcript as sessions, seats, rounds and turns."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import compress
from typing import Any

import pandas as pd
from django.utils import timezone

from analysis.inference.factors import factor_columns, level_in
from analysis.models import ImportedAnswers
from analysis.options import Options
from analysis.pipeline import split_sessions
from analysis.reading.cells import as_text, records, whole_number
from analysis.reading.columns import (
    FIXED_GROUP,
    IN_CONVERSATION,
    STEP_RANK,
)
from analysis.reading.exclusions import Tables
from analysis.reading.parts import split_parts
from analysis.site.imported_design import answered_rows, design_of, game_played, is_rehearsal, values_in
from analysis.site.imported_messages import as_conversation, seats_by_round
from analysis.site.imported_parts import part_fields, with_groups
from analysis.summaries.session import (
    SessionTurns,
    in_order,
)
from sessions.game import ADAPTIVE, COMMITTED
from sessions.models import Round, Seat, Session, Turn
from sessions.models.play import AS_IMPORTED
from sessions.transcript import IMPORTED_COLUMNS
from studies.locks import in_batches
from studies.models import Condition, Study


def store_tables(study: Study, tables: Tables, factors: str = "") -> None:
    """Give a new study the sessions of tables that `read_upload` has checked."""
    ratings, reflections = ({} if answers is None else split_sessions(answers) for answers in tables[1:])
    numbers = _numbered(tables.turns, "run")
    for name, turns in split_sessions(tables.turns).items():
        levels = {column: level_in(name, turns, column) for column in factor_columns(Options(factors=factors))}
        games: list[Session] = []
        for rows in split_parts(turns).values():
            games.append(session := _create_session(study, rows, levels, numbers, games))
            _create_turns(session, _create_seats(session, rows), rows)
        if name in ratings or name in reflections:
            ImportedAnswers.objects.create(
                session=games[0], ratings=records(ratings.get(name)), reflections=records(reflections.get(name))
            )


def _exclusion(marks: Iterable[bool | None]) -> dict[str, Any]:
    if not all(marks):
        return {}
    return {"excluded_at": timezone.now(), "exclusion_reason": "Marked as excluded in the imported transcript."}


def _numbered(turns: pd.DataFrame, column: str) -> dict[str, int]:
    """The site numbers its runs and groups. If a file names them otherwise, they are numbered in order."""
    labels = in_order(map(as_text, values_in(turns, column)))
    own = {label: number for label in labels if (number := whole_number(label, 0, 10**9)) is not None}
    return own if len(set(own.values())) == len(labels) else {label: n for n, label in enumerate(labels, start=1)}


def _create_session(
    study: Study, rows: pd.DataFrame, levels: dict[str, str], run_numbers: dict[str, int], earlier: Sequence[Session]
) -> Session:
    """Create the row of one game, which follows the `earlier` ones of its session."""
    design = design_of(rows)
    if len(run := values_in(rows, "run")) == 1:
        design["run"] = run_numbers[run.pop()]
    if levels:
        design["levels"] = levels
    design = with_groups(design, rows, _numbered(rows, FIXED_GROUP))
    like_first = {"game": design["game"], "values": design["settings"]}
    condition, _ = Condition.objects.get_or_create(study=study, name=design["condition"], defaults=like_first)
    return Session.objects.create(
        study=study,
        condition=condition,
        name=rows["session"].iloc[0],
        run=earlier[0].run if earlier else condition.sessions.firsts().count() + 1,
        first=earlier[0] if earlier else None,
        **part_fields(rows, len(earlier) + 1),
        purpose=Session.Purpose.IMPORTED,
        is_rehearsal=is_rehearsal(rows),
        status=Session.Status.FINISHED,
        design=design,
        round=int(rows["round"].max()),
        ended_at=timezone.now(),
        **_exclusion(rows.get("excluded", [None])),
    )


def _create_seats(session: Session, rows: pd.DataFrame) -> dict[str, Seat]:
    played, values = SessionTurns(rows, Options()), game_played(rows).values_of("seat")
    by_player = defaultdict(list)
    for row in records(rows):
        by_player[row["player"]].append(row)
    positions = {player: position for position, player in enumerate(in_order(by_player), start=1)}
    seats, groups = {}, _numbered(rows, FIXED_GROUP)
    for player, own in by_player.items():
        heard = {row.get("neighbours") for row in own} - {None}
        mark = COMMITTED if own[-1].get("committed") else None if played.has_steps else own[-1].get("role")
        there = played.present[played.row[player]]
        stay = list(compress(played.rounds, there))
        seats[player] = Seat(
            session=session,
            name=player,
            position=positions[player],
            group=groups.get(own[-1].get(FIXED_GROUP, "")),
            kind=own[-1].get("kind") or "",
            persona=own[-1].get("persona") or "",
            role=mark if mark in (ADAPTIVE, COMMITTED) else "",
            first_round=None if there[0] else stay[0],
            last_round=None if there[-1] else stay[-1],
            neighbours=sorted({positions[name] for names in heard for name in names or ()}) if heard else None,
            **({} if session.excluded_at else _exclusion(row.get("excluded") for row in own)),
        )
        for value in values:
            value.write(seats[player], own[-1].get(value.name))
    in_batches(sorted(seats.values(), key=lambda seat: seat.position), Seat.objects.bulk_create)
    return seats


def _not_held_above(session: Session, rows: pd.DataFrame) -> list[str]:
    """The columns of a session or a seat that its turns must keep, as they vary or as the session has no such value."""
    of_seats, players = rows.columns.intersection(["neighbours", "persona", "excluded"]), rows["player"]
    varying = [name for name in of_seats if len(set(zip(players, rows[name], strict=True))) > players.nunique()]
    return varying + [
        v.name for v in game_played(rows).values_of("setting") if v.name not in session.design["settings"]
    ]


def _create_turns(session: Session, seats: dict[str, Seat], rows: pd.DataFrame) -> None:
    now, values = timezone.now(), game_played(rows).values_of("turn")
    unheld, groups = _not_held_above(session, rows), _numbered(rows, "group")
    turns, spoken, has_steps = [], [], game_played(rows).has_steps
    for row, is_answered in zip(records(rows), answered_rows(rows), strict=True):
        turn = Turn(
            session=session,
            round=row["round"],
            seat=seats[row["player"]],
            partner=seats.get(row.get("partner", "")),
            status=row.get("status") or (Turn.Status.ANSWERED if is_answered else Turn.Status.MISSED),
            text=row["text"],
            payoff=row.get("payoff"),
            total=row.get("total"),
            erased=row.get("erased") or "",
            settled_at=now,
        )
        if has_steps and row.get(STEP_RANK) is not None:
            turn.step, turn.step_number, turn.role = as_text(row.get("step")), row[STEP_RANK], as_text(row.get("role"))
            turn.group = groups.get(as_text(row.get("group")))
        for value in values:
            value.write(turn, row.get(value.name))
        kept = {column: row[column] for column in (*IMPORTED_COLUMNS, *unheld) if row.get(column) is not None}
        if "neighbours" in unheld:
            kept["neighbours"] = (
                json.dumps(heard, ensure_ascii=False) if (heard := row["neighbours"]) is not None else None
            )
        if kept:
            turn.values[AS_IMPORTED] = kept
        if row.get(IN_CONVERSATION):
            spoken.append((turn, row))
        else:
            turns.append(turn)
    turns += as_conversation(spoken)
    in_batches(turns, Turn.objects.bulk_create)
    if any(turn.message != row.get("message") for turn, row in spoken):
        session.design["renumbered"] = True  # A file of labels may still go by the transcript's own numbers.
    last = max(turn.message or 0 for turn in turns)
    Session.objects.filter(id=session.id).update(last_message=last, design=session.design)
    played = {(turn.round, turn.seat) for turn in turns} | seats_by_round([turn for turn, _ in spoken])
    players = Counter(number for number, _ in played)
    agents = Counter(number for number, seat in played if seat.kind == Seat.Kind.AGENT)
    rounds = [
        Round(session=session, number=number, players=players[number], agents=agents[number], settled_at=now)
        for number in sorted(players)
    ]
    in_batches(rounds, Round.objects.bulk_create)
