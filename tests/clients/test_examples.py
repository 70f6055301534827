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
    (tmp_path / "example.py").write_text((CLIENTS / "python" / "example.py").read_text())
    for name in ("python", "r"):
        (tmp_path / f"{name}.toml").write_text(f'slug = "{name}"\n{(CLIENTS / "study.toml").read_text()}')

    *examples, _, _ = outputs(
        start(sys.executable, "example.py", site.url, "python.toml"),
        start(rscript, CLIENTS / "r" / "example.R", site.url, "r.toml"),
        start(sys.executable, "-c", f"{lines['python']}; study['turns']; {WITHOUT_THE_SERVER}", study=team.study),
        start(rscript, "-e", f"{lines['r']}; stopifnot(nrow(study$conditions) == 1)", study=team.study),
    )
    for slug, (printed, progress) in zip(("python", "r"), examples, strict=True):
        [effect] = csv.DictReader(printed.splitlines())
        data = Result.objects.get(study=Study.objects.get(slug=slug)).data
        [planned] = json.loads(data)["findings"]["planned"]
        assert (effect["name"], effect["sessions"]) == ("memory", "6")
        assert float(effect["estimate"]) == pytest.approx(planned["estimate"])
        assert "6 of 6 sessions" in progress and "Analysis done" in progress
