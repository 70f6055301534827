"""Both clients, installed from a real served site, take a study from its file to its planned effect."""

import csv
import json
import os
import subprocess
import sys

import pytest

from analysis.models import Result
from governance.api.lines import pull_lines
from studies.models import Study
from tests import needs

CLIENTS = needs.ROOT / "clients"
WITHOUT_THE_SERVER = "import sys; assert not {'django', 'torch'} & sys.modules.keys()"

CODES = '[[codes]]\nkey = "short"\nquestion = "Is it short?"\noptions = ["yes", "no"]\ncontext = 0\nsample = 1\n'
# Each script goes on from where its example ends.
MORE_PYTHON = """
assert study.estimate_replay(["python-001"], seats="all")["calls"] == 20
replay = study.start_replay(["python-001"], seats="all", variants=[{"name": "001"}])
replay.wait()
replay.save_report("python.html")
table = replay.table("predictions")
assert list(table["variant"]) == ["001"] * 20 and table["round"].dtype == "Int64" and replay.result()
study.update("coded.toml")
assert study.estimate_coding()["labels"] == 96 and study.draw_sample() == 4
assert study.upload_labels("python.csv")["labels"] == 1
study.start_coding(max_calls=500)
assert study.wait_for_coding()["done"] == 96
assert 'name = "Copied"' in study.copy("Copied").file()
"""
MORE_R = """
stopifnot(cg_estimate_replay(study, "r-001", seats = "all")$calls == 20)
replay <- cg_start_replay(study, "r-001", seats = "all", variants = list(list(name = "001")))
cg_wait(replay)
cg_save_report(replay, "r.html")
table <- cg_table(replay, "predictions")
stopifnot(identical(table$variant, rep("001", 20)), is.integer(table$round), length(cg_result(replay)) > 0)
cg_update(study, "coded.toml")
stopifnot(cg_estimate_coding(study)$labels == 96, cg_draw_sample(study) == 4)
stopifnot(cg_upload_labels(study, "r.csv")$labels == 1)
cg_start_coding(study, max_calls = 500)
stopifnot(cg_coding_status(study)$total == 96)
stopifnot(grepl('name = "Copied in R"', cg_file(cg_copy(study, "Copied in R"))))
"""


@pytest.mark.slow
@pytest.mark.one_database
def test_each_example_goes_from_a_study_file_to_a_planned_effect(start_site, team, token_of, endpoint, tmp_path):
    rscript, site = needs.program("Rscript"), start_site(analysis=True)
    lines = pull_lines(site.url, team.study)
    environment = os.environ | {"PYTHONPATH": str(tmp_path), "R_LIBS": str(tmp_path)}

    def start(*command, study=None):
        own = environment | {"COMMONGROUND_TOKEN": token_of("owner", study=study)}
        return subprocess.Popen(
            command, cwd=tmp_path, env=own, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )

    def outputs(*processes):
        printed = [each.communicate() for each in processes]
        assert [each.returncode for each in processes] == [0] * len(processes), printed
        return printed

    offline = ["--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir", "--target", tmp_path]
    outputs(
        start(sys.executable, "-m", *lines["python_install"].split(), *offline),
        start(rscript, "-e", lines["r_install"]),
    )
    assert (tmp_path / "commonground_client" / "py.typed").exists()
    design = (CLIENTS / "study.toml").read_text().replace("per_condition = 3", "per_condition = 2")
    (tmp_path / "example.py").write_text((CLIENTS / "python" / "example.py").read_text() + MORE_PYTHON)
    (tmp_path / "example.R").write_text((CLIENTS / "r" / "example.R").read_text() + MORE_R)
    (tmp_path / "coded.toml").write_text(design + CODES)
    for name in ("python", "r"):
        (tmp_path / f"{name}.toml").write_text(f'slug = "{name}"\n{design}')
        (tmp_path / f"{name}.csv").write_text(f"session,round,player,code,label,coder\n{name}-001,1,P1,short,no,ann\n")

    *examples, _, _ = outputs(
        start(sys.executable, "example.py", site.url, "python.toml"),
        start(rscript, "example.R", site.url, "r.toml"),
        start(sys.executable, "-c", f"{lines['python']}; study['turns']; {WITHOUT_THE_SERVER}", study=team.study),
        start(rscript, "-e", f"{lines['r']}; stopifnot(nrow(study$conditions) == 1)", study=team.study),
    )
    for slug, (printed, progress) in zip(("python", "r"), examples, strict=True):
        [effect] = csv.DictReader(printed.splitlines())
        data = Result.objects.get(study=Study.objects.get(slug=slug)).data
        [planned] = json.loads(data)["findings"]["planned"]
        assert (effect["name"], effect["sessions"]) == ("memory", "4")
        assert float(effect["estimate"]) == pytest.approx(planned["estimate"])
        assert "4 of 4 sessions" in progress and "Analysis done" in progress
        assert "<h1" in (tmp_path / f"{slug}.html").read_text()
