import json
import os
import subprocess
import sys

import pytest
from django.core.management import call_command

from language.errors import InputError
from tests import needs

TURNS = "Pilot\n\nRound;Speaker;Text;Excluded\n1;a;a grey rabbit;\n1;b;a grey rabbit;\n1;c;two squares;TRUE\n"
MAPPED = ("--column", "player=speaker")


@pytest.fixture
def turns(tmp_path):
    path = tmp_path / "turns.csv"
    path.write_text(TURNS, encoding="utf-16")
    return path


@pytest.mark.slow
def test_the_command_prints_only_json_and_writes_the_report_without_a_database(turns, tmp_path):
    command = [sys.executable, "manage.py", "analyse", turns, *MAPPED, "--json", "--out", tmp_path / "out"]
    environment = os.environ | {"COMMONGROUND_HOME": str(tmp_path / "home"), "DATABASE_URL": ""}
    done = subprocess.run(command, cwd=needs.ROOT, env=environment, capture_output=True, text=True, check=True)
    result = json.loads(done.stdout)
    assert result["sessions"]["session"]["consensus"]["final"] == pytest.approx(1)
    assert "marked as excluded were left out: 1" in done.stderr
    assert json.loads((tmp_path / "out" / "results.json").read_text()) == result
    assert "Consensus by round" in (tmp_path / "out" / "report.html").read_text()
    assert not list((tmp_path / "home").glob("*.sqlite3"))


@pytest.mark.slow
def test_norms_and_a_cached_judge_reach_the_result(turns, tmp_path, loopback):
    (tmp_path / "norms.txt").write_text("Word\tConc.M\nrabbit\t4,5\n")
    loopback.respond = lambda body: '{"analogical": 0.25, "holistic": 1, "event": 0}'
    flags = [
        *MAPPED,
        "--final-rounds",
        "1",
        "--norms",
        tmp_path / "norms.txt",
        "--judge",
        "m",
        "--judge-url",
        loopback.url,
    ]
    content = json.loads(call_command("analyse", turns, *flags, "--json"))["sessions"]["session"]["content"]
    assert (content["concreteness"], content["analogical"]) == (4.5, 0.25)
    assert "4.500" in call_command("analyse", turns, *flags)
    assert len(loopback.requests) == 1


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ((), "row 3: the header is missing the column 'player'"),
        (("--column", "speaker=player"), "Our names are"),
        (("--window", "0"), "--window: It must be 1 or more"),
        (("--judge", "m"), "give --judge-url.*local model is not used.*leave --judge out"),
        ((*MAPPED, "--ratings", "absent.csv"), "absent.csv cannot be read"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(turns, tmp_path, flags, message):
    with pytest.raises(InputError, match=message):
        call_command("analyse", turns, *flags, "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_file_cannot_be_the_output_folder(turns):
    with pytest.raises(InputError, match="cannot be written"):
        call_command("analyse", turns, *MAPPED, "--out", turns)
