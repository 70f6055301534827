"""Importing the sessions of any installed game."""

import pandas as pd
import pytest

from analysis import pipeline
from analysis.models import TranscriptUpload
from analysis.options import Options
from analysis.site import importing, upload_checks
from analysis.site.study_tables import study_tables
from language.errors import InputError
from sessions import transcript
from sessions.game import GAMES
from sessions.values import Value
from tests.analysis.inference.test_findings import found, grid

VALUES = (
    Value("gift", int, "Tokens given."),
    Value("is_first", bool, "Whether it answered first."),
    Value("team", str, "The seat's team.", of="seat"),
    Value("max_pay", float, "The most that a round pays.", of="setting"),
)
ROWS = [
    {"game": "description", "round": number, "player": player, "text": "", "phase": 1 + (number > 2), "payoff": 1.5}
    | {"gift": None if (number, player) == (1, "a") else number, "is_first": player == "a", "team": "007", "max_pay": 5}
    for number in (1, 2, 3)
    for player in ("abc" if number < 3 else "abd")
]


def upload(user, frame, **more):
    data = frame.to_csv(index=False).encode()
    return TranscriptUpload.objects.create(user=user, name="n", slug="n", transcript=data, **more)


@pytest.fixture
def declared(monkeypatch):
    monkeypatch.setattr(type(GAMES["description"]), "values", VALUES)


def test_declared_values_phases_and_stays_are_stored(team, declared):
    session = importing.import_upload(team.owner, upload(team.owner, pd.DataFrame(ROWS))).sessions.get()
    stored = [{key: row[key] for key in ROWS[0]} for row in transcript.rows(session)]
    assert stored == ROWS and type(stored[1]["gift"]) is int
    stays = session.seats.order_by("name").values_list("first_round", "last_round")
    assert list(stays) == [(None, None), (None, None), (None, 2), (3, None)]
    assert session.settings.seats == 3


def test_a_column_of_something_else_is_left_out_with_a_note(team, declared):
    files = upload(team.owner, pd.DataFrame(ROWS).assign(gift="a scarf"))
    assert "'a scarf' is not a value" in upload_checks.read_upload(files).turns.attrs["notes"][0]
    session = importing.import_upload(team.owner, files).sessions.get()
    assert {row["gift"] for row in transcript.rows(session)} == {None}


def test_a_game_that_is_not_installed_is_refused(team):
    with pytest.raises(InputError, match="'chess', which is not installed"):
        upload_checks.read_upload(upload(team.owner, pd.DataFrame(ROWS).assign(game="chess")))


def test_the_named_factors_and_the_runs_reach_the_analysis(team):
    turns = grid().rename(columns={"repeat": "run"})
    with pytest.raises(InputError, match="'dose' is no column"):
        importing.stage(upload(team.owner, turns, factors="dose"))
    analysis = importing.import_upload(team.owner, upload(team.owner, turns, factors="identity, size")).analysis
    tests = found(pipeline.analyse(*study_tables(analysis), Options(**analysis.options))).values()
    assert [(test["factors"], test["runs"]) for test in tests] == [
        (factors, ["0", "1", "2"]) for factors in (["identity"], ["size"], ["identity", "size"])
    ]
