import json

import pandas as pd
import pytest
from django.core.management import call_command

from analysis import notebook
from analysis.judge import ModelJudge
from language.chat import Target
from language.errors import InputError

pytestmark = pytest.mark.slow

CODEBOOK = '[[codes]]\nkey = "asks"\nquestion = "Does it ask?"\noptions = ["No", "Yes"]\ncontext = 1\n'
TURNS = pd.DataFrame({"game": "discussion", "session": "s", "player": list("pqpq"), "text": ["a?", "b?", "c?", "d"]})
SAMPLE = pd.DataFrame({"session": "s", "message": [1, 4], "code": "asks", "label": "No", "coder": "Ann", "chance": 0.5})
SHARES = {"model": 0.75, "corrected": 0.25}


@pytest.fixture
def folder(tmp_path, loopback):
    loopback.respond = lambda body: "Yes" if body["messages"][1]["content"].endswith('?"') else "No"
    (tmp_path / "codes.toml").write_text(CODEBOOK)
    TURNS.to_csv(tmp_path / "turns.csv", index=False)
    SAMPLE.to_csv(tmp_path / "labels.csv", index=False)
    return tmp_path


def test_a_model_labels_people_correct_and_the_written_labels_give_the_same(folder, loopback):
    command = ["analyse", folder / "turns.csv", "--codebook", folder / "codes.toml", "--labels", folder / "labels.csv"]
    judge, written = ["--judge", "m", "--judge-url", loopback.url], folder / "out" / "labels.csv"
    with pytest.raises(InputError, match="would replace"):
        call_command(*command, *judge, "--out", folder)
    first = json.loads(call_command(*command, *judge, "--out", folder / "out", "--json"))
    assert first["sessions"]["s"]["codes"]["asks"]["Yes"] == SHARES
    assert first["provenance"]["coding"]["models"] == ["m"]
    for flags in ([], judge):
        again = json.loads(call_command(*command, "--labels", written, *flags, "--json"))
        assert (again["codes"], again["provenance"]["coding"]) == (first["codes"], first["provenance"]["coding"])
    assert len(loopback.requests) == 4


def test_a_packages_codes_and_labels_are_found_beside_its_turns(tmp_path):
    for name in ("data", "design"):
        (tmp_path / name).mkdir()
    study = 'name = "S"\n[defaults]\ngame = "discussion"\n[[conditions]]\nname = "one"\n'
    (tmp_path / "design" / "study.toml").write_text(study + CODEBOOK)
    TURNS.to_csv(turns := tmp_path / "data" / "table-turns_data.csv", index=False)
    SAMPLE.assign(label="Yes").to_csv(turns.with_name("table-labels_data.csv"), index=False)
    assert (
        json.loads(call_command("analyse", turns, "--json"))["sessions"]["s"]["codes"]["asks"]["Yes"]["corrected"] == 1
    )


def test_a_notebook_labels_and_corrects(folder, loopback):
    labels = notebook.label(TURNS, folder / "codes.toml", ModelJudge(Target(loopback.url, "m")))
    result = notebook.analyse(TURNS, codes=folder / "codes.toml", labels=pd.concat([labels, SAMPLE]))
    assert result["sessions"]["s"]["codes"]["asks"]["Yes"] == SHARES
