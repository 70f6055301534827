"""Every fenced block of the manual is loaded or run, unless a comment right above it says why not.

`<!-- not run: REASON -->` marks a block that cannot run here. Its syntax, commands and flags are still checked.
`<!-- file: NAME -->` saves a block under that name, for the later blocks of its page.
"""

import importlib
import inspect
import json
import os
import re
import signal
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from django.core.management import get_commands

from benchmarks.loopback import Loopback
from benchmarks.migrated import migrated_home
from commonground.checkout import benchmark_names
from studies.design.study_file import as_toml, loaded_on_trial, parse_study_file
from tests.manual.generate import parser_of
from tests.manual.pages import PAGES, blocks_of, name_of, prose_of
from tests.needs import ROOT, program

PROGRAMS = {"sh": ["bash", "-euc"], "python": ["python", "-c"], "r": ["Rscript", "-e"]}
SHOWN_ONLY = {"text", "json", "csv", "html", "mermaid"}
LONGEST_SECONDS = 300
BLOCKS = [block for page in PAGES for block in blocks_of(page)]
STUDY_FILES = [block for block in BLOCKS if block.language == "toml" and not block.why_not_run]
COMMAND_LINE = re.compile(r"(?:\b(?:run|manage)\.py|(?:^|exec \w+ )commonground) +([a-z_]+)([^\n|&;#]*)", re.MULTILINE)


def is_run(block):
    return block.language in PROGRAMS and not block.why_not_run and not block.file


def flags_of(command, words):
    flags = set(re.findall(r"--[\w-]+", parser_of(command).format_help()))
    if command == "benchmark" and (name := next((word for word in words if word in benchmark_names()), None)):
        options = inspect.signature(importlib.import_module(f"benchmarks.{name}").run).parameters
        flags |= {f"--{no}{option.replace('_', '-')}" for option in options for no in ("", "no-")}
    return flags


def mistakes_in(code):
    """Yield each command, benchmark and flag that the product does not have."""
    for command, rest in COMMAND_LINE.findall(code.replace("\\\n", " ")):
        if command not in get_commands():
            yield command
            continue
        words = rest.partition(" -- ")[0].split()
        if command == "benchmark" and words and words[0].islower() and words[0] not in [*benchmark_names(), "--json"]:
            yield f"benchmark {words[0]}"
        used = {word.partition("=")[0] for word in words if re.match(r"--\w", word)}
        yield from (f"{command} {flag}" for flag in sorted(used - flags_of(command, words)))


def test_a_wrong_command_benchmark_or_flag_is_noticed():
    code = "python run.py simulat a\ncommonground simulate a --out b \\\n --outt c\npython run.py benchmark none"
    assert list(mistakes_in(code)) == ["simulat", "simulate --outt", "benchmark none"]


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_blocks_are_well_formed_and_name_real_commands_and_flags(page):
    lines = re.findall(r"`([^`]+)`", prose_of(page))
    for block in blocks_of(page):
        assert block.language in {*PROGRAMS, *SHOWN_ONLY, "toml"}, f"{block.place} needs a known language"
        match block.language:
            case "sh":
                subprocess.run(["bash", "-n"], input=block.code, text=True, check=True)
                lines.append(block.code)
            case "python":
                compile(block.code, block.place, "exec")
            case "toml":
                tomllib.loads(block.code)
            case "json":
                json.loads(block.code)
    assert list(mistakes_in("\n".join(lines))) == []


@pytest.mark.slow
@pytest.mark.one_database
@pytest.mark.parametrize("block", STUDY_FILES, ids=lambda block: block.place)
def test_a_toml_block_loads_as_a_study_file_or_a_part_of_one(block, db):
    with loaded_on_trial(parse_study_file(as_toml({"name": "Example"} | tomllib.loads(block.code)))) as study:
        assert study.conditions.exists()


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """All pages share one home and one model server."""
    with Loopback(record=False) as model:
        yield os.environ | {
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
            "PYTHONPATH": os.pathsep.join([str(ROOT), str(ROOT / "clients" / "python")]),
            "COMMONGROUND_HOME": str(migrated_home(tmp_path_factory.mktemp("home"))),
            "COMMONGROUND_LLM_URL": model.url,
            "COMMONGROUND_LLM_MODEL": "loopback",
            "DATABASE_URL": "",
        }


def run(block, folder, environment):
    if block.language == "r":
        program("Rscript")
    with subprocess.Popen(
        [*PROGRAMS[block.language], block.code],
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            output = process.communicate(timeout=LONGEST_SECONDS)[0]
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            pytest.fail(f"{block.place} does not end. Make it smaller, or mark it with <!-- not run: REASON -->.")
    assert not process.returncode, f"{block.place} failed:\n{output}"


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if any(map(is_run, blocks_of(page)))], ids=name_of)
def test_the_examples_of_a_page_run_in_order(page, environment, tmp_path):
    (tmp_path / "run.py").symlink_to(ROOT / "manage.py")  # It takes the same commands, and installs nothing first.
    (tmp_path / "studies").mkdir()
    (tmp_path / "studies" / "examples").symlink_to(ROOT / "studies" / "examples")
    for block in blocks_of(page):
        if block.file:
            (tmp_path / block.file).write_text(block.code, encoding="utf-8")
        elif is_run(block):
            run(block, tmp_path, environment)
