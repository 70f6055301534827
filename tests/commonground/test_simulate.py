import base64
import csv
import json
import os
import re
import sqlite3
import subprocess
import sys
import threading
import time
from collections import Counter

import pytest
from django.core.management import call_command

from benchmarks.loopback import Answer, colour_asked, error, prompt_text
from benchmarks.migrated import migrated_home
from language.errors import InputError
from studies.design.study_file import EXAMPLES
from studies.models import Study
from tests.needs import ROOT


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def simulate(tmp_path, loopback):
    """Starts the real command on a study with these defaults, in a home of its own."""
    env = os.environ | {
        "COMMONGROUND_HOME": str(migrated_home(tmp_path / "home")),
        "COMMONGROUND_LLM_URL": loopback.url,
        "COMMONGROUND_LLM_MODEL": "test-model",
        "COMMONGROUND_LLM_CONCURRENCY": "6",
        "DATABASE_URL": "",
        "CELERY_BROKER_URL": "",
    }
    started = []

    def start(*options, **defaults):
        lines = ['name = "Trial"', "[defaults]", *(f"{key} = {json.dumps(value)}" for key, value in defaults.items())]
        (tmp_path / "study.toml").write_text("\n".join(lines))
        command = [sys.executable, "-m", "commonground", "simulate", tmp_path / "study.toml", "--out", tmp_path / "out"]
        started.append(subprocess.Popen([*command, *options], cwd=ROOT, env=env, stderr=subprocess.PIPE, text=True))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()
        process.stderr.close()


def ended(process, status=0):
    said = process.communicate()[1]
    assert process.returncode == status and "Traceback" not in said, said
    return said


def test_the_estimate_of_the_published_grid_keeps_nothing(db, capsys):
    call_command("simulate", EXAMPLES["committed-minority"], "--estimate")
    said = capsys.readouterr().out
    assert "Sessions: 360\nModel calls: 198,000" in said and "\nTurns: up to 198,000\nDisk: up to about" in said
    assert not Study.objects.exists()


def test_a_large_model_with_no_endpoint_is_refused(db, tmp_path, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    with pytest.raises(InputError, match="No endpoint serves Qwen"):
        call_command("simulate", EXAMPLES["agent-share"], "--out", tmp_path)
    assert not Study.objects.exists()


def test_the_baseline_needs_no_endpoint_and_starts_where_a_sweep_does(tmp_path, make_session):
    values = {"seats": 10, "agents": 10, "committed": 2, "rounds": 1}
    (tmp_path / "s.toml").write_text(
        'name = "S"\n[defaults]\ngame = "opinion"\n' + "".join(f"{key} = {value}\n" for key, value in values.items())
    )
    call_command("simulate", tmp_path / "s.toml", "--baseline", "--out", tmp_path)
    start, after = (float(row["mean_stance"]) for row in read_csv(tmp_path / "baseline.csv")[:2])
    adaptive = make_session("simulation", game="opinion", **values).seats.filter(role="adaptive")
    assert start == sum(seat.values.get("stance") for seat in adaptive) / 8
    assert after == pytest.approx(start / 2 + (7 * start + 2 * 2) / 9 / 2)


@pytest.mark.slow
def test_a_full_session_through_real_workers(simulate, loopback, tmp_path):
    asked = {}

    def respond(body):
        if colour := colour_asked(body):
            return colour
        sentence = f"A fox in sketch {loopback.count}."
        asked[sentence] = body
        return sentence

    loopback.respond = respond
    ended(simulate(seats=24, agents=18, rounds=40))
    rows = read_csv(tmp_path / "out" / "turns.csv")
    turns = {(int(row["round"]), row["player"]): row for row in rows}
    assert len(rows) == len(turns) == 960 and {row["status"] for row in rows} == {"answered"}
    assert Counter(row["kind"] for row in rows) == {"agent": 720, "scripted": 240}
    assert loopback.count == 4 + 720 and loopback.peak <= 6

    for (number, player), row in turns.items():
        partner = turns[number, row["partner"]]
        assert (partner["partner"], partner["similarity"]) == (player, row["similarity"])
        assert float(row["payoff"]) == pytest.approx(3 * float(row["similarity"]) - 1)
        if row["kind"] == "agent":
            prompt = prompt_text(asked[row["text"]])
            seen = [turns[past, player] for past in range(max(1, number - 5), number)]
            texts = [text for own in seen for text in (own["text"], turns[int(own["round"]), own["partner"]]["text"])]
            assert re.findall(r'"([^"]*)"', prompt) == texts and f"round {number} of 40" in prompt
            assert not re.search(r"\bP\d\d\b|agent|scripted|human", prompt)
    played = [asked[row["text"]] for row in rows if row["kind"] == "agent"]
    images = {body["messages"][1]["content"][0]["image_url"]["url"] for body in played}
    assert len(images) == 1 and base64.b64decode(images.pop().partition(",")[2]).startswith(b"\x89PNG")


@pytest.mark.slow
def test_it_stops_when_nothing_can_be_read_and_goes_on_once_corrected(simulate, loopback, tmp_path):
    def respond(body):
        if body["model"] != "test-model":
            return error(404, "No such model")
        return Answer("", "length") if "response_format" in body and body["max_tokens"] < 500 else None

    loopback.respond, study = respond, {"game": "opinion", "seats": 4, "agents": 4, "rounds": 5}
    said = ended(simulate("--model", "mistyped", **study), 1)
    assert "run the corrected command" in said and "same command" not in said
    assert "thinking counts against" in ended(simulate(**study), 1)
    ended(simulate(max_tokens=500, **study))
    assert [row["status"] for row in read_csv(tmp_path / "out" / "turns.csv")] == ["answered"] * 24


@pytest.mark.slow
def test_it_resumes_after_a_kill_and_after_a_refused_key(simulate, loopback, tmp_path):
    study, never = {"game": "opinion", "seats": 6, "agents": 6, "rounds": 4}, threading.Event()
    loopback.respond = lambda body: Answer(release=never) if loopback.count > 2 + 12 else None
    first = simulate(**study)
    while loopback.count < 2 + 18:
        assert first.poll() is None, first.stderr.read()
        time.sleep(0.05)
    first.kill()
    first.communicate()  # ends only when every child has let go of standard error

    loopback.respond = lambda body: error(401, "No")
    assert "refused the key" in ended(simulate(**study), 1)
    assert "another design or model" in ended(simulate("--model", "other", **study), 1)

    loopback.respond, before = lambda body: None, loopback.count
    ended(simulate(**study))
    assert loopback.count - before == 18
    assert [row["status"] for row in read_csv(tmp_path / "out" / "turns.csv")] == ["answered"] * 30
    database = sqlite3.connect(tmp_path / "home" / "commonground.sqlite3")
    replied = database.execute("select used_for, count(*) from play_modelcall where outcome != 'error' group by 1")
    assert dict(replied) == {"check": 2, "turn": 30}
    database.close()
