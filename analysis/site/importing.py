"""A transcript, with its ratings and reflections, as a study on the site."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, compress, count
from typing import Any

import pandas as pd
from django.db import transaction
from django.utils import timezone

from analysis.inference.factors import factor_columns, from_columns, level_in
from analysis.installed import analysis_of, game_of
from analysis.limits import check_span
from analysis.measures.vectors import Flags
from analysis.models import ImportedAnswers, TranscriptUpload
from analysis.options import Options
from analysis.pipeline import split_sessions
from analysis.reading.answers import read_ratings, read_reflections
from analysis.reading.cells import as_text, records, whole_number
from analysis.reading.columns import (
    FIXED_GROUP,
    IN_CONVERSATION,
    OF_MESSAGES,
    OF_TEXTS,
    REQUIRED,
    SHARED,
    STEP_RANK,
    YES,
)
from analysis.reading.exclusions import Tables
from analysis.reading.layout import Layout
from analysis.reading.parts import split_parts
from analysis.reading.transcript import known_columns, read_transcript
from analysis.site import runs
from analysis.site.imported_messages import as_conversation, seats_by_round
from analysis.site.imported_parts import part_fields, with_groups
from analysis.summaries.session import (
    SessionTurns,
    first_seats,
    in_order,
    is_conversation,
    were_answered,
    were_asked,
)
from language.errors import InputError
from language.tables import MISSING, MissingColumns, header_key, parse_number, read_table
from sessions.conversation_rows import has_conversation
from sessions.game import ADAPTIVE, COMMITTED, GAMES, Game
from sessions.models import Round, Seat, Session, Turn
from sessions.models.play import AS_IMPORTED
from sessions.transcript import IMPORTED_COLUMNS
from sessions.values import Cell, Value
from studies import audit
from studies.design.creating import creating
from studies.locks import in_batches
from studies.models import Condition, Study, User
from studies.schema import GameSettings, SettingsError, validate_settings
from studies.version import VERSION

MAX_TURNS = 250_000
MAX_CELLS = 1_000_000  # a session's players times its rounds
MAX_NAME_LENGTH = 200
MAX_STEP_NAME = 30
MAX_UPLOADS = 5  # that one user can have waiting
SAMPLE_ROWS = 8
ALREADY_IMPORTED = "These files have already been imported."
FEW_VALUES = 8
FLAG = re.compile(r" \(--[^)]*\)")  # how a message names a flag of the command, which the site does not have
POINTS = [Value(name, float, name) for name in ("payoff", "total")]
TRUTHS = dict.fromkeys(YES, True) | dict.fromkeys(("false", "0", "no"), False)


class UnreadTranscript(InputError):
    """The transcript itself could not be read, which another mapping or layout may mend."""


def _stored_columns() -> list[str]:
    return ["role", *(value.name for game in GAMES.values() for value in (*POINTS, *game.values))]


def readable_columns() -> list[str]:
    """Every column that an import reads if a file has it."""
    return [*known_columns(), *_stored_columns()]


def read_upload(upload: TranscriptUpload) -> Tables:
    """The upload's clean tables, refused if the site could not hold them."""
    layout, options = Layout(**upload.layout), Options(factors=upload.factors)
    stored = [*_stored_columns(), "alias", *factor_columns(options)]
    try:
        turns = read_transcript(bytes(upload.transcript), "The transcript", upload.mapping, stored, layout)
    except InputError as error:
        raise UnreadTranscript(str(error)) from None
    from_columns(split_sessions(turns), options, None)
    if len(turns) > MAX_TURNS:
        raise InputError(
            f"The transcript has {len(turns):,} turns. The site imports up to {MAX_TURNS:,}; `analyse` takes more."
        )
    for column in ("session", "condition", "player", "persona"):
        if len(longest := max(_values(turns, column), key=len, default="")) > MAX_NAME_LENGTH:
            raise InputError(f"The {column} {longest[:40]!r}… has a name of more than {MAX_NAME_LENGTH} characters.")
    for rows in _games_played(turns):
        _check_size(rows)
        _check_steps(rows)
        _read_values(turns, rows)
    for rows in _games_played(turns):
        _design(rows)
    ratings = reflections = None
    if upload.ratings is not None:
        ratings = read_ratings(bytes(upload.ratings), "The ratings file", upload.mapping, turns)
    if upload.reflections is not None:
        reflections = read_reflections(bytes(upload.reflections), "The reflections file", upload.mapping, turns)
    return Tables(turns, ratings, reflections)


def _games_played(turns: pd.DataFrame) -> list[pd.DataFrame]:
    """Return the rows of each session, and with parts those of each of its games."""
    return [rows for own in split_sessions(turns).values() for rows in split_parts(own).values()]


def _game(rows: pd.DataFrame) -> Game[GameSettings]:
    if (name := game_of(rows)) not in GAMES:
        raise InputError(f"Session {rows['session'].iloc[0]!r} is of the game {name!r}, which is not installed here.")
    return GAMES[name]


def _check_size(rows: pd.DataFrame) -> None:
    players, first, last = rows["player"].nunique(), rows["round"].min(), rows["round"].max()
    check_span(rows["session"].iloc[0], players, first, last, len(rows))
    if players * (last - first + 1) > MAX_CELLS:
        raise InputError(
            f"Session {rows['session'].iloc[0]!r} has {players:,} players over rounds {first:,} to {last:,}. "
            f"The site imports up to {MAX_CELLS:,} for players times rounds; `analyse` takes more."
        )


def _check_steps(rows: pd.DataFrame) -> None:
    game, name = _game(rows), rows["session"].iloc[0]
    if len(part := part_fields(rows).get("part", "")) > MAX_STEP_NAME:
        raise InputError(f"The part {part[:40]!r} has a name of more than {MAX_STEP_NAME} characters.")
    if not _values(rows, STEP_RANK):
        return
    if is_conversation(rows) and not has_conversation(game):
        raise InputError(f"Session {name!r} is a conversation, and the game {game.name!r} has none.")
    if not game.has_steps and rows.duplicated(["round", "player"]).any():
        raise InputError(f"Session {name!r} has steps, and the game {game.name!r} has none.")
    for column in ("step", "role"):
        if len(longest := max(map(as_text, _values(rows, column)), key=len, default="")) > MAX_STEP_NAME:
            raise InputError(f"The {column} {longest[:40]!r} has a name of more than {MAX_STEP_NAME} characters.")


def _read_values(turns: pd.DataFrame, rows: pd.DataFrame) -> None:
    """Give one session's values their declared types. A column of something else is left out, with a note."""
    for value in (*POINTS, *_game(rows).values):
        # A value on a scale has been checked already, and may lie between two of the scale's steps.
        if value.name in rows and value.name not in analysis_of(game_of(rows)).scales:
            texts = [as_text(cell) for cell in rows[value.name]]
            cells = {text: _typed(value, text) for text in set(texts)}
            if unread := [text for text, cell in cells.items() if cell is None and text.casefold() not in MISSING]:
                cells = {}
                turns.attrs["notes"].append(
                    f"The {value.name} of session {rows['session'].iloc[0]!r} is left out: "
                    f"{min(unread)[:60]!r} is not a value that the game can hold."
                )
            turns.loc[rows.index, value.name] = pd.Series(list(map(cells.get, texts)), rows.index, object)


def _typed(value: Value, text: str) -> Cell:
    cell: Cell
    if value.type is str:
        cell = text or None
    elif value.type is bool:
        cell = TRUTHS.get(text.casefold())
    else:
        cell = whole_number(text, -(2**53), 2**53) if value.type is int else parse_number(text)
    return cell if not value.categories or cell in value.categories else None


def keep(upload: TranscriptUpload) -> None:
    """Store the files, and delete the user's oldest ones beyond `MAX_UPLOADS`."""
    upload.save()
    own = TranscriptUpload.objects.filter(user=upload.user)
    if oldest := list(own.order_by("-id").values_list("id", flat=True)[MAX_UPLOADS:]):
        own.filter(id__in=oldest).only("id").delete()


def header_of(upload: TranscriptUpload) -> list[str]:
    """The transcript's column names, or an InputError if it is no table at all."""
    try:
        return list(
            filter(None, read_table(bytes(upload.transcript), "The transcript", REQUIRED, (), upload.mapping).header)
        )
    except MissingColumns as error:
        return error.header


def few_values(upload: TranscriptUpload, header: Sequence[str]) -> dict[str, list[str]]:
    """The values of each column that has only a few, by its heading."""
    keys = Counter(map(header_key, header))
    headings = [heading for heading in header if header_key(heading) and keys[header_key(heading)] == 1]
    try:
        table = read_table(bytes(upload.transcript), "The transcript", headings)
    except InputError:
        return {}  # The preview names the fault.
    values = {heading: sorted(set(cells) - {""}) for heading, cells in table.columns.items()}
    short = {heading: own for heading, own in values.items() if all(len(v) <= 60 and v.isprintable() for v in own)}
    return {heading: own for heading, own in short.items() if len(own) <= FEW_VALUES}


def stage(upload: TranscriptUpload) -> dict[str, Any]:
    """Check the files, keep them, and say what importing them would create."""
    tables = read_upload(upload)
    keep(upload)
    rated, reflected = (Counter([] if answers is None else answers["session"]) for answers in tables[1:])
    sessions = []
    for rows in _games_played(tables.turns):
        name, design, part = rows["session"].iloc[0], _design(rows), part_fields(rows).get("part")
        sessions.append(
            {
                "name": f"{name} ({part})" if part else name,
                "condition": design["condition"],
                "game": design["game"],
                "rehearsal": _is_rehearsal(rows),
            }
            | {
                "players": rows["player"].nunique(),
                "agents": list(first_seats(rows).get("kind", ())).count("agent"),
                "rounds": rows["round"].nunique(),
            }
            | {
                "turns": len(rows),
                "missing": int((were_asked(rows) & ~_answered(rows)).sum()),
                "ratings": rated.pop(name, 0),
                "reflections": reflected.pop(name, 0),
            }
        )
    return {
        "sessions": sessions,
        "columns": list(tables.turns.columns),
        "sample": tables.turns.head(SAMPLE_ROWS).map(_shown).to_numpy().tolist(),
        "notes": [FLAG.sub("", note) for table in tables if table is not None for note in table.attrs.get("notes", [])],
    }


def _shown(cell: object) -> str:
    return "" if cell is None else f"{cell:.6g}" if isinstance(cell, float) else str(cell)


def import_upload(actor: User, upload: TranscriptUpload) -> Study:
    """Create the whole study, owned by the actor, or nothing."""
    tables = read_upload(upload)
    waiting = TranscriptUpload.objects.filter(id=upload.id).only("id")
    if not waiting.exists():
        raise InputError(ALREADY_IMPORTED)
    with creating(study := Study(name=upload.name, slug=_free(upload.slug), origin=Study.Origin.IMPORTED)) as reveal:
        store_tables(study, tables, upload.factors)
        with transaction.atomic():
            if not waiting.delete()[0]:
                raise InputError(ALREADY_IMPORTED)
            reveal(actor)
            runs.request(study.id, options={"factors": upload.factors} if upload.factors else {})
            audit.record(actor, "transcript imported", study, turns=len(tables.turns))
    return study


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


def _free(slug: str) -> str:
    """The short name, with a number after it if another study has taken it since the preview."""
    candidates = chain([slug], (f"{slug[:55]}-{number}" for number in count(2)))
    return next(each for each in candidates if not Study.objects.filter(slug=each).exists())


def _values(rows: pd.DataFrame, column: str) -> set[Any]:
    return set(rows.get(column, ())) - {None}


def _answered(rows: pd.DataFrame) -> Flags:
    return were_answered(rows.filter([*SHARED, *OF_MESSAGES, *(value.name for value in _game(rows).values_of("turn"))]))


def _is_rehearsal(rows: pd.DataFrame) -> bool:
    return bool(_values(rows, "rehearsal")) or "scripted" in _values(rows, "kind")


def _design(rows: pd.DataFrame) -> dict[str, Any]:
    """The session's frozen design, with only the settings that the transcript shows."""
    players, game = first_seats(rows), game_of(rows)
    given = {value.name: _values(rows, value.name) for value in _game(rows).values_of("setting")}
    played = SessionTurns(rows, Options())
    of_texts = {name: cells.pop() for name in OF_TEXTS if (cells := _values(rows, name))}
    settings: dict[str, Any] = {
        "seats": max(2, len(players)),
        "agents": list(players.get("kind", ())).count("agent"),
        "rounds": rows["round"].nunique(),
        **{name: cells.pop() for name, cells in given.items() if len(cells) == 1},
        **analysis_of(game).settings(rows),
        **of_texts,
    }
    try:
        validate_settings(game, settings)
    except SettingsError as error:
        # The turns keep a value with which no session could be played here, such as one between a scale's steps.
        unheld = set(error.problems)
        if _game(rows).has_steps and "seats" in unheld:  # Replacements count too, and a group's size may be unknown.
            given, unheld = given | {"seats": set(), "agents": set()}, unheld | {"agents"}
        if unheld - given.keys():
            raise InputError(
                f"The site cannot hold session {rows['session'].iloc[0]!r}, though `analyse` can. {error}"
            ) from None
        settings = {name: value for name, value in settings.items() if name not in unheld}
    unrecorded = [] if _values(rows, "status") else ["status"]
    return {
        "game": game,
        "condition": rows["condition"].iloc[0],
        "settings": settings,
        "embedder": of_texts.get("embedder"),
        "unrecorded": unrecorded,
        "phase_starts": [played.rounds[place] for place in played.phase_starts if place],
        "preparation": rows.attrs["preparation"],
        "rescaled": [name for name in analysis_of(game).scales if any(cell % 1 for cell in _values(rows, name))],
        "version": VERSION,
    }


def _exclusion(marks: Iterable[bool | None]) -> dict[str, Any]:
    if not all(marks):
        return {}
    return {"excluded_at": timezone.now(), "exclusion_reason": "Marked as excluded in the imported transcript."}


def _numbered(turns: pd.DataFrame, column: str) -> dict[str, int]:
    """The site numbers its runs and groups. If a file names them otherwise, they are numbered in order."""
    labels = in_order(map(as_text, _values(turns, column)))
    own = {label: number for label in labels if (number := whole_number(label, 0, 10**9)) is not None}
    return own if len(set(own.values())) == len(labels) else {label: n for n, label in enumerate(labels, start=1)}


def _create_session(
    study: Study, rows: pd.DataFrame, levels: dict[str, str], run_numbers: dict[str, int], earlier: Sequence[Session]
) -> Session:
    """Create the row of one game, which follows the `earlier` ones of its session."""
    design = _design(rows)
    if len(run := _values(rows, "run")) == 1:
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
        is_rehearsal=_is_rehearsal(rows),
        status=Session.Status.FINISHED,
        design=design,
        round=int(rows["round"].max()),
        ended_at=timezone.now(),
        **_exclusion(rows.get("excluded", [None])),
    )


def _create_seats(session: Session, rows: pd.DataFrame) -> dict[str, Seat]:
    played, values = SessionTurns(rows, Options()), _game(rows).values_of("seat")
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
    return varying + [v.name for v in _game(rows).values_of("setting") if v.name not in session.design["settings"]]


def _create_turns(session: Session, seats: dict[str, Seat], rows: pd.DataFrame) -> None:
    now, values = timezone.now(), _game(rows).values_of("turn")
    unheld, groups = _not_held_above(session, rows), _numbered(rows, "group")
    turns, spoken, has_steps = [], [], _game(rows).has_steps
    for row, is_answered in zip(records(rows), _answered(rows), strict=True):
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
