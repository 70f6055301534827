import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from django.utils import timezone

from analysis import provenance
from analysis.models import Analysis, Result
from analysis.options import Options
from analysis.site import runs

ROOT = Path(__file__).parents[2]
ANALYSE = """
import shelve
import pandas as pd
from analysis import pipeline
from analysis.reading.transcript import clean_transcript

turns = pd.DataFrame([{"round": r, "player": p, "text": "Yes.", "stance": 1} for r in (0, 1) for p in "ab"])
pipeline.analyse_session = lambda *_, **__: print("computed") or {"embedder": "none"}
pipeline.combine = lambda *_, **__: {"notes": []}
with shelve.open("cache") as cache:
    pipeline.analyse(clean_transcript(turns), cache=cache)
"""


@pytest.mark.slow
def test_a_cached_session_is_computed_again_once_a_measure_or_an_outside_game_has_changed(tmp_path):
    for package in ("analysis", "games", "language", "sessions", "studies"):
        shutil.copytree(ROOT / package, tmp_path / package)
    (listing := tmp_path / "riddles-1.dist-info").mkdir()
    (listing / "METADATA").write_text("Name: riddles\nVersion: 1\n")
    (listing / "entry_points.txt").write_text("[commonground.games]\nriddles = riddles\n")
    (tmp_path / "riddles.py").touch()

    def is_computed():
        run = subprocess.run([sys.executable, "-c", ANALYSE], cwd=tmp_path, capture_output=True, text=True)
        assert run.returncode == 0, run.stderr
        return "computed" in run.stdout

    assert (is_computed(), is_computed()) == (True, False)
    for source in ("analysis/measures/__init__.py", "riddles.py"):
        with (tmp_path / source).open("a") as file:
            file.write("CORRECTED = True\n")
        assert is_computed()


@pytest.mark.parametrize(
    ("recorded", "is_stale"),
    [({}, False), ({"packages": {"a-package-that-is-gone": "1.0"}}, True), ({"code": "0" * 64}, True)],
)
def test_a_result_of_other_software_opens_marked_stale(make_condition, recorded, is_stale):
    study = make_condition().study
    wanted = Analysis.objects.get_or_create(study=study)[0].wanted
    stored = {"provenance": provenance.describe(Options(), [], None) | recorded, "curves": {}, "data": '{"a": 1}'}
    result = Result.objects.create(study=study, version=wanted, computed_at=timezone.now(), **stored)
    assert runs.status(study)["stale"] is is_stale
    assert json.loads(runs.marked(result, "data")) == ({"stale": True, "a": 1} if is_stale else {"a": 1})
