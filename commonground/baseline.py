"""`simulate --baseline`: what a game's theory expects of the seats that a sweep would draw, with no endpoint."""

import csv
from collections.abc import Iterator
from pathlib import Path

from language.errors import InputError
from sessions.game import game_of
from sessions.models import Session
from sessions.seating.seats import draw_seats
from sessions.values import Cell
from studies.design.game_settings import GameValues
from studies.design.study_file import StudyFile
from studies.models import Study

FILE = "baseline.csv"


def write_baseline(file: StudyFile, out: Path) -> Path:
    study = Study(**file.study)
    rows = [
        {"condition": condition["name"], "run": run, **({"part": game.part} if game.part else {}), **row}
        for condition in file.conditions
        for run in range(1, study.sessions_per_condition + 1)
        for game in file.games_of(condition)
        for row in _rows(study, game, run)
    ]
    if not rows:
        raise InputError("No condition of this study plays a game that has a baseline.")
    out.mkdir(parents=True, exist_ok=True)
    columns = list(dict.fromkeys(column for row in rows for column in row))
    if (out / FILE).exists() and (out / FILE).read_bytes().splitlines()[:1] != [",".join(columns).encode()]:
        raise InputError(f"{out / FILE} is not a baseline of this kind. Move it, or choose another --out.")
    with (out / FILE).open("w", encoding="utf-8", newline="") as csv_file:
        writer = csv.DictWriter(csv_file, columns)
        writer.writeheader()
        writer.writerows(rows)
    return out / FILE


def _rows(study: Study, game: GameValues, run: int) -> Iterator[dict[str, Cell]]:
    design = {
        "game": game.game,
        "settings": game.settings.model_dump(mode="json"),
        "study_seed": study.seed,
        "models": [{"endpoint_id": None, "model": ""}],
    }
    session = Session(purpose=Session.Purpose.SIMULATION, run=run, part=game.part, design=design)
    seats = draw_seats(session, [])
    game_of(session).arrange(session, seats)
    return game_of(session).baseline(session, seats)
