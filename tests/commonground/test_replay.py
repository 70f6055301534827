import csv
import json
from concurrent.futures import wait

import pytest
from django.core.management import call_command

from calls.caller import Caller
from calls.models import ModelCall
from commonground import simulation
from commonground.running.processes import Supervisor
from language.errors import InputError
from sessions.models import Turn
from sessions.replay.branching import play_recorded
from sessions.sweeps import feeding
from studies.models import Endpoint, Study
from tests.sessions.replay.test_predictions import NAMING

STUDY = """name = "Prompts"
[defaults]
game = "naming"
names = []
rounds = 30
match_pay = 77
[[conditions]]
name = "plain"
[[conditions]]
name = "terse"
system_prompt = "Be terse."
"""


@pytest.fixture
def replay(db, tmp_path, loopback, monkeypatch, capsys):
    """Runs the command, with the work of its clock and its worker done in this process."""

    def watch(sweep, running):
        caller = Caller(Endpoint.objects.latest("id").id)
        while sweep.status == "running":
            for branch in sweep.sessions.firsts():
                play_recorded(branch)
            caller.step()
            wait([attempt.future for attempt in caller.under_way.values()])
            feeding.feed(sweep)
            sweep.refresh_from_db()

    def run(*flags, out="out"):
        call_command("replay", tmp_path / "talk.csv", "--out", tmp_path / out, *flags)
        return capsys.readouterr()

    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr(Supervisor, "add", lambda *_: None)
    monkeypatch.setattr(simulation, "_watch", watch)
    monkeypatch.setenv("COMMONGROUND_LLM_URL", loopback.url)
    monkeypatch.setenv("COMMONGROUND_LLM_MODEL", "small")
    loopback.respond = lambda body: '{"name": "Lou"}'
    (tmp_path / "talk.csv").write_text(NAMING)
    (tmp_path / "study.toml").write_text(STUDY)
    return run


def rows_in(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


@pytest.mark.slow
def test_a_prediction_resumes_and_leaves_its_files_and_no_copy_of_the_transcript(replay, tmp_path, loopback):
    with pytest.raises(InputError, match="cap on calls.*again to resume"):
        replay("--max-calls", "1")
    with pytest.raises(InputError, match="other data, settings or models"):
        replay("--model", "other")
    said = replay("--max-calls", "9", "--json")
    [session] = (result := json.loads(said.out))["sessions"].values()
    assert session["prediction"] == {"model": 1, "turns": 2, "repeat_own": 0.5, "copy_partner": 0.5}
    assert "default settings" in said.err and "default settings" in (tmp_path / "out" / "report.html").read_text()
    assert [row["predicted"] for row in rows_in(tmp_path / "out" / "predictions.csv")] == ["Lou"] * 2
    assert ['you picked "Kim"' in row["prompt"] for row in rows_in(tmp_path / "out" / "calls.csv")] == [True] * 2
    assert not (Study._base_manager.exists() or Turn.objects.exists() or ModelCall.objects.exclude(turn=None))
    calls = loopback.count
    assert json.loads(replay("--json").out) == result and loopback.count == calls


@pytest.mark.slow
def test_a_rerun_compares_a_study_files_conditions(replay, tmp_path, loopback):
    said = replay("--rerun", "--from-round", "3", "--seats", "agent", "--runs", "2", "--study", tmp_path / "study.toml")
    assert "reruns with plain cannot be set beside" in said.out and "reruns with terse" in said.out  # Too few pairs.
    assert "Recorded seats cannot react" in said.err and "default settings" not in said.err
    turns = rows_in(tmp_path / "out" / "turns.csv")
    assert [row["text"] for row in turns if row["player"] == "b"] == ["Lou", "Max", "Lou"] * 4
    assert {row["payoff"] for row in turns if row["round"] == "3"} == {"77.0"}
    prompts = [row["system"] + row["prompt"] for row in rows_in(tmp_path / "out" / "calls.csv")]
    assert sum("Be terse." in each for each in prompts) == 2 and sum("+77" in each for each in prompts) == 2


def test_an_estimate_keeps_nothing_and_calls_nobody(replay, loopback):
    assert "Model calls: 8," in replay("--estimate", "--seats", "all", "--model", "a", "--model", "b").out
    assert not (Study._base_manager.exists() or loopback.count)


def test_what_cannot_be_done_is_refused_before_anything_is_kept(replay, tmp_path, loopback):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "report.html").write_text("Mine")
    refused = {
        "has no session 'x'": ["--session", "x"],
        "has no round 9": ["--rerun", "--from-round", "9"],
        "needs --rerun": ["--runs", "2"],
        "has no condition 'x'": ["--study", tmp_path / "study.toml", "--condition", "x"],
    }
    for cause, flags in refused.items():
        with pytest.raises(InputError, match=cause):
            replay(*flags)
    with pytest.raises(InputError, match="was not written by this command"):
        replay(out="mine")
    assert not (Study._base_manager.exists() or loopback.count)


@pytest.mark.slow
def test_a_model_that_takes_no_images_can_be_sent_no_figure(replay, tmp_path, loopback):
    (tmp_path / "talk.csv").write_text(NAMING.replace("naming", "description"))
    loopback.respond = lambda body: "Lou"
    assert "shown no figure" in replay("--no-figure").err and "image_url" not in json.dumps(loopback.requests)
    assert [round(float(row["model"]), 4) for row in rows_in(tmp_path / "out" / "predictions.csv")] == [1, 1]


@pytest.mark.slow
def test_a_discussion_without_its_topic_says_so_and_leaves_out_a_hidden_message(replay, tmp_path, loopback):
    lines = ["Ann,One,", "Bob,Two,", "Ann,Three,", "Bob,Secret,true", "Ann,Five,", "Bob,Six,"]
    rows = [f"discussion,{number},{line}\n" for number, line in enumerate(lines, 1)]
    (tmp_path / "talk.csv").write_text("game,message,player,text,hidden\n" + "".join(rows))
    loopback.respond = lambda body: '{"speak": true, "message": "Hello"}'
    replay()
    assert "carry the default topic, “Should buses be free?”" in (tmp_path / "out" / "report.html").read_text()
    scored = rows_in(tmp_path / "out" / "predictions.csv")
    baselines = [(row["real"], bool(row["repeat_own"]), bool(row["copy_partner"])) for row in scored]
    assert baselines == [("Three", True, True), ("Five", True, False), ("Six", False, True)]
    assert "Secret" not in json.dumps(loopback.requests)


@pytest.mark.slow
def test_where_one_pair_meets_in_a_round_the_baselines_are_from_a_players_own_last_round(replay, tmp_path):
    rounds = [("a", "b"), ("c", "d")] * 3
    rows = [f"naming,{n},{a},{b},{a.upper()}\n" for n, two in enumerate(rounds, 1) for a, b in (two, two[::-1])]
    (tmp_path / "talk.csv").write_text("game,round,player,partner,text\n" + "".join(rows))
    [session] = json.loads(replay("--json").out)["sessions"].values()
    assert session["prediction"] == {"model": 0, "turns": 8, "repeat_own": 1, "copy_partner": 0}


@pytest.mark.slow
def test_a_resumed_replay_follows_its_server_to_another_address(replay, loopback, monkeypatch):
    with pytest.raises(InputError, match="cap on calls"):
        replay("--max-calls", "1")
    calls = loopback.count
    with type(loopback)() as moved:
        moved.respond = loopback.respond
        monkeypatch.setenv("COMMONGROUND_LLM_URL", moved.url)
        [session] = json.loads(replay("--max-calls", "9", "--json").out)["sessions"].values()
        assert session["prediction"]["turns"] == 2 and moved.count and loopback.count == calls
