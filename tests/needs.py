"""What a test needs from the machine. An absent thing skips the test with a notice, and fails it in CI."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
CASES = ROOT / "tests" / "cases"


def absent(what):
    if os.environ.get("CI"):
        pytest.fail(f"{what} is missing, and CI skips nothing")
    pytest.skip(f"{what} is missing")


def program(*names):
    found = next(filter(None, map(shutil.which, names)), None)
    return found or absent(f"The program {names[0]}")


def shared_data(relative):
    path = ROOT.parent / "shared" / "data" / relative
    return path if path.exists() else absent(f"The data file {relative}")
