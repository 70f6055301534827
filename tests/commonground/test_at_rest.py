import os
import subprocess
import sys

import psutil
import pytest

from benchmarks.migrated import migrated_home
from benchmarks.rest import serving, wait_until
from commonground.running.processes import free_port
from tests.needs import ROOT

HEAVY = {"pandas", "scipy", "sklearn", "matplotlib", "spacy", "torch", "onnxruntime", "tokenizers", "numpy"}


def libraries(process):
    """Those whose compiled parts it has loaded."""
    return {name for mapped in process.memory_maps() for name in HEAVY if f"site-packages/{name}/" in mapped.path}


def held(site):
    site.megabytes()
    return {name: set().union(*map(libraries, processes)) for name, processes in site.processes().items()}


@pytest.mark.slow
def test_each_process_holds_only_what_it_needs_also_after_an_analysis(tmp_path, capfd):
    env = {"COMMONGROUND_IDLE_SECONDS": "5", "COMMONGROUND_LLM_URL": "", "DATABASE_URL": "", "CELERY_BROKER_URL": ""}
    light = {
        "supervisor": set(),
        "model": set(),
        "web": {"numpy", "onnxruntime", "tokenizers"},
        "agents": {"numpy"},
        "analysis": {"numpy"},
        "clock": {"numpy"},
    }

    def command(*arguments):
        there = os.environ | env | {"COMMONGROUND_HOME": str(tmp_path)}
        return subprocess.run([sys.executable, "manage.py", *arguments], cwd=ROOT, env=there, timeout=120).returncode

    with serving(migrated_home(tmp_path), env) as site:
        assert held(site) == light
        assert command("serve", f"--port={free_port()}") == 1

        (first,) = site.processes()["analysis"]
        assert command("shell", "-c", "from analysis.tasks import analyse_study; analyse_study.delay(0)") == 0
        wait_until(lambda: not psutil.pid_exists(first.pid) and "analysis" in site.processes())
        assert held(site) == light
    said = capfd.readouterr().err
    assert "A site is already running" in said and "being restarted" not in said and said.endswith("Stopped.\n")
