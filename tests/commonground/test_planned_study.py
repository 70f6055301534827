"""A 2 x 3 study through the real commands, from its plan to its report and the scripts in its package."""

import io
import json
import os
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from benchmarks.migrated import migrated_home
from tests import needs

STUDY = """
name = "Group size and a committed minority"
slug = "sizes"
sessions_per_condition = 4

[defaults]
game = "naming"
rounds = 6
names = ["Q", "M", "X", "Z"]

[grid]
seats = [4, 6]
committed = [0, 1, 2]

[analysis]
outcomes = ["naming.final_success"]
effect = 0.4
spread = 0.15
"""
# The cells run as the grid does.
WEIGHTS = {
    "seats (6 against 4)": np.array([-1, -1, -1, 1, 1, 1]) / 3,
    "committed (linear trend)": np.array([-1, 0, 1, -1, 0, 1]) / 2,
    "committed (quadratic trend)": np.array([1, -2, 1, 1, -2, 1]) / 4,
    "seats (6 against 4) by committed (linear trend)": np.array([1, 0, -1, -1, 0, 1]),
    "seats (6 against 4) by committed (quadratic trend)": np.array([-1, 2, -1, 1, -2, 1]) / 2,
}
# The site's analysis with one session excluded, then with runs as blocks, then with one session left in a condition.
ON_THE_SITE = """
from django.core.management import call_command
from django.utils import timezone
from analysis.installed import analysis_of
from analysis.models import Result
from analysis.site import runs, worker
from studies.models import Study

study = Study.objects.get(slug="sizes")
first = list(study.conditions.first().sessions.values_list("id", flat=True))
for name, excluded in (("plain", 1), ("blocked", 1), ("short", 3)):
    study.sessions.filter(id__in=first[:excluded]).update(excluded_at=timezone.now())
    analysis_of("naming").shares_draws = name != "plain"
    runs.request(study.id, include_rehearsals=True)
    worker.run(study.id)
    call_command("export", "sizes", "--out", f"{folder}/{name}", "--no-xlsx", "--deidentified")
    with open(f"{folder}/{name}.json", "w") as file:
        file.write(Result.objects.get().data)
"""
NUMBERS = ["sessions", "estimate", "low", "high", "t", "df", "p", "p_holm"]


def expected_effects(turns):
    """A session of N seats has its last 3N pairs in six rounds, so its final success is that of all its turns."""
    named = turns.set_index(["session", "round", "player"])["text"]
    met = named.loc[list(zip(turns["session"], turns["round"], turns["partner"], strict=True))].to_numpy()
    sessions = turns.assign(success=turns["text"] == met, committed=turns["role"] == "committed").groupby("session")
    values = pd.DataFrame({"seats": sessions["player"].nunique(), "committed": sessions["committed"].sum() // 6})
    cells = sessions["success"].mean().groupby([values["seats"], values["committed"]])
    effects = []
    for weights in WEIGHTS.values():
        estimate, parts = weights @ cells.mean(), weights**2 * cells.var() / 4
        curves = [stats.t(parts.sum() ** 2 / (parts**2 / 3).sum(), estimate, np.sqrt(parts.sum()))]
        # A quadratic trend is unbalanced, so that it must also pass with the pooled variance.
        if len(set(abs(weights)) - {0}) > 1:
            curves.append(stats.t(18, estimate, np.sqrt(cells.var().mean() * (weights @ weights) / 4)))
        interval = min(curve.interval(0.95) for curve in curves)
        effects.append([estimate, *interval, max(2 * min(curve.cdf(0), curve.sf(0)) for curve in curves)])
    effects = np.array(effects)
    order = effects[:, 3].argsort()
    effects[order, 3] = np.minimum(1, np.maximum.accumulate(effects[order, 3] * [5, 4, 3, 2, 1]))
    return effects


@pytest.mark.slow
def test_a_planned_study_states_its_effects_and_its_package_recomputes_them(tmp_path, new_page, picture):
    migrated_home(tmp_path / "home")
    env = os.environ | {"COMMONGROUND_HOME": str(tmp_path / "home"), "DATABASE_URL": "", "CELERY_BROKER_URL": ""}

    def run(*command, status=0):
        done = subprocess.run(command, cwd=needs.ROOT, env=env, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done.stdout

    def command(*arguments):
        return run(sys.executable, "-m", "commonground", *arguments)

    (study := tmp_path / "study.toml").write_text(STUDY)
    assert [test["name"] for test in json.loads(command("plan", study, "--json"))["tests"]] == list(WEIGHTS)
    command("simulate", study, "--out", tmp_path / "out")
    command("analyse", tmp_path / "out/turns.csv", "--out", tmp_path / "report")

    page = new_page(viewport={"width": 1280, "height": 800})
    page.set_content((tmp_path / "report/report.html").read_text())
    picture(page, "report")
    assert page.inner_text("h1") == "Group size and a committed minority"
    assert "2 × 3 design of seats (4, 6) by committed seats (0, 1, 2), with 4 sessions" in page.inner_text("#summary")
    said = page.locator(".effects li").all_inner_texts()
    effects = expected_effects(pd.read_csv(tmp_path / "out/turns.csv"))
    for name, sentence, effect in zip(WEIGHTS, said, effects, strict=True):
        numbers = re.findall(r"-?\d\.\d{3,}", sentence.replace("\u2212", "-"))
        label = name.replace("seats", "Seats").replace("committed", "Committed seats")
        assert sentence.startswith(f"{label}.") and list(map(float, numbers)) == pytest.approx(effect, abs=0.001)
        assert ("Differs from zero" in sentence) == (effect[3] <= 0.05)
    assert page.evaluate("document.querySelector('#summary').getBoundingClientRect().bottom") <= 800
    folded = page.locator("#exploratory figure").first
    assert not folded.evaluate("figure => figure.checkVisibility()")
    page.emulate_media(media="print")
    assert folded.evaluate("figure => figure.checkVisibility()")
    page.emulate_media(media="screen")
    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 375

    run(sys.executable, "manage.py", "shell", "-c", f"folder = {str(tmp_path)!r}{ON_THE_SITE}")
    scripts = {needs.program("Rscript"): "recompute.R", sys.executable: "recompute.py"}
    for name, sessions in (("plain", 23), ("blocked", 18), ("short", 21)):
        reported = pd.DataFrame(json.loads((tmp_path / f"{name}.json").read_text())["findings"]["planned"])
        assert (reported["sessions"][0], reported["blocked"][0]) == (sessions, name == "blocked")
        for program, script in scripts.items():
            again = pd.read_csv(io.StringIO(run(program, tmp_path / name / script)))
            np.testing.assert_allclose(again[NUMBERS], reported[NUMBERS].astype(float), atol=1e-9)
    weights = tmp_path / "plain/data/table-plannedweights_data.csv"
    weights.write_text(weights.read_text().replace("-0.5", "-0.6"))
    for program, script in scripts.items():
        run(program, tmp_path / "plain" / script, status=1)
