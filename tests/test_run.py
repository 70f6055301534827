"""The launcher, with a real pip and a package of the test's own."""

import os
import re
import runpy
import shutil
import subprocess
import sys
import zipfile

import pytest

from sessions.agents.default_endpoint import VARIABLES
from tests.needs import ROOT


def write_wheel(folder, name="pebble", version="1"):
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        about = f"{name}-{version}.dist-info"
        wheel.writestr(f"{name}.py", f"version = {version!r}")
        wheel.writestr(f"{about}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{about}/RECORD", "")


def write_index(folder, version):
    write_wheel(folder / "torch", "torch", version)
    [wheel] = (folder / "torch").iterdir()
    (folder / "torch" / "index.html").write_text(f'<!DOCTYPE html><a href="{wheel.name}">{wheel.name}</a>')
    return folder.as_uri()


@pytest.mark.slow
def test_an_install_that_stopped_resumes_and_is_not_repeated(tmp_path):
    def start():
        return subprocess.run([sys.executable, tmp_path / "run.py", "a b", "--c"], capture_output=True, text=True)

    shutil.copy(ROOT / "run.py", tmp_path)
    (tmp_path / "manage.py").write_text("import sys, pebble; print(sys.argv[1:])")
    (tmp_path / "requirements.txt").write_text(f"--no-index\n--find-links {tmp_path}\npebble==1\n")
    stopped = start()
    assert stopped.returncode == 1
    assert "Run the same command again" in stopped.stderr

    # What pip leaves when it is killed inside a package: the metadata, without the code.
    [packages] = tmp_path.glob(".venv/lib/*/site-packages")
    write_wheel(tmp_path)
    zipfile.ZipFile(tmp_path / "pebble-1-py3-none-any.whl").extract("pebble-1.dist-info/METADATA", packages)
    assert start().stdout == "['a b', '--c']\n"

    again = start()
    assert (again.stdout, again.stderr) == ("['a b', '--c']\n", "")


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="Other systems have one build of PyTorch.")
def test_pytorch_comes_from_its_cpu_index_or_else_from_the_usual_one(tmp_path):
    def start(cpu_index):
        own = {name: value for name, value in os.environ.items() if not name.startswith("PIP_")}
        own |= {"PIP_CONFIG_FILE": os.devnull, "PIP_INDEX_URL": usual, "COMMONGROUND_TORCH_INDEX": cpu_index}
        return subprocess.run([sys.executable, tmp_path / "run.py"], capture_output=True, text=True, env=own)

    shutil.copy(ROOT / "run.py", tmp_path)
    (tmp_path / "manage.py").write_text("import torch; print(torch.version)")
    (tmp_path / "requirements.txt").write_text("torch==1.0\n")
    usual = write_index(tmp_path / "usual", "1.0")
    without = start((tmp_path / "nowhere").as_uri())
    assert without.stdout == "1.0\n" and "several GB" in without.stderr

    (tmp_path / "requirements.txt").write_text("torch==2.0\n")
    usual = write_index(tmp_path / "usual-2", "2.0")
    light = start(write_index(tmp_path / "cpu", "2.0+cpu"))
    assert light.stdout == "2.0+cpu\n"
    assert light.stderr.splitlines()[1:] == ["  PyTorch for the CPU: done", "  Packages: done"]


def test_the_progress_line_follows_pip():
    progress = runpy.run_path(ROOT / "run.py")["progress"]
    fetching = "Collecting babel==2 (from -r a.txt (line 1))\n  Downloading babel\nCollecting psycopg[binary]==3\n"
    assert progress(fetching, 0) == "fetching psycopg (package 2)"
    assert progress(fetching + "Installing collected packages: psycopg, babel\n", 1) == "installed 1 of 2"


def test_a_python_that_has_no_packages_is_told_which_have():
    problem = runpy.run_path(ROOT / "run.py")["problem_with_python"]
    for version in [(3, 10, 14), (3, 14, 1), (3, 15, 0)]:
        assert "3.11 to 3.14" in problem(version) and "this is {}.{}.{}.".format(*version) in problem(version)
    assert problem((3, 11, 0)) == problem((3, 14, 8)) == ""


@pytest.mark.parametrize(
    ("release", "processor", "said"),
    [("15.1", "x86_64", "Intel Macs"), ("13.6.9", "arm64", "macOS 14 or later, and this is 13.6.9")],
)
def test_a_mac_that_has_no_packages_is_told_so(release, processor, said):
    problem = runpy.run_path(ROOT / "run.py")["problem_with_mac"]
    assert said in problem(release, processor)
    assert problem("14.0", "arm64") == problem("26.1", "arm64") == problem("", "x86_64") == ""


def test_the_containers_get_every_variable_of_the_default_endpoint():
    passed_on = re.findall(r"^ +(COMMONGROUND_LLM_\w+):$", (ROOT / "compose.yaml").read_text(), re.M)
    assert set(passed_on) == {*VARIABLES.values(), "COMMONGROUND_LLM_KEY"}
