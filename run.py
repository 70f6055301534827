"""Install Commonground into .venv if needed, then run a command: `python run.py [COMMAND ...]`.

Uses the standard library alone, and no syntax that would keep an old Python from saying that it is too old.
"""

from __future__ import annotations

import hashlib
import os
import platform
import re
import shutil
import subprocess
import sys
import time
import venv
from pathlib import Path

OLDEST_PYTHON, NEWEST_PYTHON = (3, 11), (3, 14)
BROKEN_PYTHON = (3, 14, 1)  # networkx excludes it
OLDEST_MACOS = 14
ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / "bin" / "python"
LOG = VENV / "install.log"
TORCH_INDEX = os.environ.get("COMMONGROUND_TORCH_INDEX", "https://download.pytorch.org/whl/cpu")
DEVELOPER_COMMANDS = ("test", "benchmark")


def receipt(requirements: Path) -> Path:
    """The file that says that exactly this list was installed to the end."""
    return VENV / f"installed-{requirements.name}"


def fingerprint(requirements: Path) -> str:
    return hashlib.sha256(requirements.read_bytes()).hexdigest()


def is_installed(requirements: Path) -> bool:
    path = receipt(requirements)
    return PYTHON.exists() and path.exists() and path.read_text() == fingerprint(requirements)


def problem_with_python(version: tuple[int, ...]) -> str:
    """Why the pinned packages have no build for this Python, if so."""
    if OLDEST_PYTHON <= version[:2] <= NEWEST_PYTHON and version != BROKEN_PYTHON:
        return ""
    this, oldest, newest, broken = (
        ".".join(map(str, each)) for each in (version, OLDEST_PYTHON, NEWEST_PYTHON, BROKEN_PYTHON)
    )
    return (
        f"Commonground's packages support Python {oldest} to {newest} (except {broken}), and this is {this}. "
        f"Install one of those, and start with it, as in: python{newest} run.py"
    )


def problem_with_mac(release: str, processor: str) -> str:
    """Why the pinned packages have no build for this Mac, if so. Other systems have no release."""
    if release and processor != "arm64":
        return (
            "This Python is built for Intel processors, and packages that Commonground needs have no build for Intel "
            "Macs. On Apple silicon, use an arm64 Python outside Rosetta. On an Intel Mac, use a Linux virtual machine."
        )
    if release and int(release.split(".")[0]) < OLDEST_MACOS:
        return f"Commonground needs macOS {OLDEST_MACOS} or later, and this is {release}. Update macOS, or use Linux."
    return ""


def make_environment() -> None:
    if PYTHON.exists() and (VENV / "bin" / "pip").exists():
        return
    if VENV.is_symlink():
        sys.exit(f"{VENV} links to a folder that holds no working Python environment. Remove the link.")
    print(f"Making a Python environment in {VENV}", file=sys.stderr)
    try:
        venv.create(VENV, clear=True, symlinks=True, with_pip=True)
    except subprocess.CalledProcessError:
        sys.exit("This Python cannot make an environment. On Debian and Ubuntu, install the package python3-venv.")


def packages(pattern: str = "*") -> list[Path]:
    return list(VENV.glob(f"lib/*/site-packages/{pattern}.dist-info"))


def forget_half_installed_packages() -> None:
    """pip writes a package's RECORD last, but takes the package as present before that."""
    for folder in packages():
        if not (folder / "RECORD").exists():
            shutil.rmtree(folder)


def progress(output: str, added: int) -> str:
    """One line on how far pip has come, from its output and the number of packages that it has added."""
    collected = re.search(r"^Installing collected packages: (.*)", output, re.MULTILINE)
    if collected:
        return f"installed {max(added, 0)} of {collected[1].count(',') + 1}"
    names = re.findall(r"^Collecting ([\w.-]+)", output, re.MULTILINE)
    return f"fetching {names[-1]} (package {len(names)})" if names else "looking them up"


def pip_install(title: str, arguments: list[str]) -> bool:
    """pip writes to the log. A terminal gets one line that keeps changing, and anything else a line at the end."""
    command = [str(PYTHON), "-m", "pip", "install", "--disable-pip-version-check", *arguments]
    before = len(packages())
    with LOG.open("w") as log, subprocess.Popen(command, stdout=log, stderr=log, stdin=subprocess.DEVNULL) as pip:
        while pip.poll() is None:
            if sys.stderr.isatty():
                line = f"{title}: {progress(LOG.read_text(errors='replace'), len(packages()) - before)}"
                print(f"\r\033[K  {line[:76]}", end="", file=sys.stderr, flush=True)
            time.sleep(0.2)
    if sys.stderr.isatty():
        print("\r\033[K", end="", file=sys.stderr)
    if not pip.returncode:
        print(f"  {title}: done", file=sys.stderr)
    return not pip.returncode


def install_cpu_torch(requirements: Path) -> None:
    """On Linux the usual build brings several GB of CUDA, which is never used. The CPU build meets the same pin."""
    pin = re.search(r"^torch==(\S+)", requirements.read_text(), re.MULTILINE)
    if sys.platform != "linux" or not pin or packages(f"torch-{pin[1]}*"):
        return
    wanted = ["--no-deps", "--retries=1", "--timeout=20", f"torch=={pin[1]}+cpu"]
    sources: list[list[str]] = [[], [f"--index-url={TORCH_INDEX}"]]  # A lab's own mirror may have it.
    if not any(pip_install("PyTorch for the CPU", wanted + source) for source in sources):
        print("  PyTorch's CPU build is out of reach, so the usual one is taken. It is several GB.", file=sys.stderr)


def install(lists: list[Path]) -> None:
    import fcntl

    problem = problem_with_mac(platform.mac_ver()[0], platform.machine())
    if problem:
        sys.exit(problem)
    with Path(__file__).open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # A second start waits for the first one's install.
        if all(map(is_installed, lists)):
            return
        make_environment()
        forget_half_installed_packages()
        print("Installing packages. The first time, this takes a few minutes.", file=sys.stderr)
        install_cpu_torch(lists[0])
        if not pip_install("Packages", [f"--requirement={path}" for path in lists]):
            print(*LOG.read_text(errors="replace").splitlines()[-15:], sep="\n", file=sys.stderr)
            sys.exit(f"The install stopped; pip's output is in {LOG}. Run the same command again to resume it.")
        for path in lists:
            receipt(path).write_text(fingerprint(path))


def main(arguments: list[str]) -> None:
    problem = problem_with_python(sys.version_info[:3])
    if problem:
        sys.exit(problem)
    if os.name != "posix":
        sys.exit("Commonground runs on Linux and macOS. On Windows, run it inside WSL.")
    lists = [ROOT / "requirements.txt"]
    if arguments and arguments[0] in DEVELOPER_COMMANDS:
        lists.append(ROOT / "requirements-dev.txt")
    try:
        if not all(map(is_installed, lists)):
            install(lists)
    except KeyboardInterrupt:
        sys.exit("Interrupted. Run the same command again to resume the install.")
    except OSError as error:
        sys.exit(f"The install stopped: {error}")
    os.execv(PYTHON, [str(PYTHON), str(ROOT / "manage.py"), *arguments])


if __name__ == "__main__":
    main(sys.argv[1:])
