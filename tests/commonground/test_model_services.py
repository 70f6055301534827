"""`simulate` against servers that refuse part of a request, or ask for a long wait."""

import csv
import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from benchmarks.loopback import error
from benchmarks.migrated import migrated_home
from tests.needs import ROOT

pytestmark = [pytest.mark.slow, pytest.mark.one_database]

STUDY = """
name = "Trial"
[defaults]
game = "opinion"
seats = 3
agents = 3
rounds = 1
model = "m"
"""


@pytest.fixture
def variables(tmp_path, loopback):
    migrated_home(tmp_path / "home")
    (tmp_path / "study.toml").write_text(STUDY)
    return {"COMMONGROUND_LLM_URL": loopback.url, "CELERY_BROKER_URL": ""}


def test_a_sweep_plays_without_the_system_role_and_the_temperature(command, variables, loopback, tmp_path):
    def respond(body):
        if body["messages"][0]["role"] == "system":
            return error(400, "System role not supported")
        return (
            error(404, "No endpoints found that can handle the requested parameters.")
            if "temperature" in body
            else None
        )

    loopback.respond = respond
    played = command("simulate", "study.toml", "--out", "out", **variables)
    assert played.returncode == 0, played.stderr
    assert "refuses the system role" in played.stderr and "temperature is left out" in played.stderr
    with (tmp_path / "out" / "turns.csv").open() as file:
        assert {turn["status"] for turn in csv.DictReader(file)} == {"answered"}
    [database] = (tmp_path / "home").glob("*.sqlite3")
    with closing(sqlite3.connect(database)) as stored:
        rows = stored.execute("SELECT parameters FROM play_modelcall WHERE used_for = 'turn' AND outcome = 'answered'")
        assert {('"system_role": "user"' in each, "temperature" in each) for (each,) in rows} == {(True, False)}


def test_a_long_wait_is_shown_with_its_length_and_reason(variables, loopback, tmp_path):
    later = error(429, "Too many requests today.", retry_after="86400")
    loopback.respond = lambda body: later if "response_format" in body else None
    env = os.environ | variables | {"COMMONGROUND_HOME": str(tmp_path / "home"), "DATABASE_URL": ""}
    program = [sys.executable, ROOT / "manage.py", "simulate", "study.toml", "--out", "out"]
    with subprocess.Popen(program, cwd=tmp_path, env=env, stderr=subprocess.PIPE, text=True) as running:
        try:
            said = next(line for line in running.stderr if "before the next call" in line)
        finally:
            running.kill()
    assert "Too many requests today" in said and "a wait of 24 h" in said
