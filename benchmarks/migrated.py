"""Empty, migrated databases for tests and benchmarks. Migrating takes many seconds, so it is done once and copied."""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import platformdirs
from django.core.management import call_command
from django.db import connection
from filelock import FileLock

from commonground.running.postgresql import run_postgresql
from commonground.running.processes import ROOT

SQLITE_FILE = "commonground.sqlite3"


def _template(kind: str, make: Callable[[Path], object]) -> Path:
    """The cached file for today's migrations, ours and the pinned libraries'. `make` writes it if it is missing."""
    digest = hashlib.sha256()
    for path in [ROOT / "requirements.txt", *sorted(ROOT.glob("*/migrations/*.py"))]:
        digest.update(str(path.relative_to(ROOT)).encode() + path.read_bytes())
    folder = platformdirs.user_cache_path("commonground-tests", ensure_exists=True)
    template = folder / f"{digest.hexdigest()[:16]}.{kind}"
    with FileLock(f"{template}.lock"):
        if not template.exists():
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                make(made := Path(scratch) / SQLITE_FILE)
                made.replace(template)
    return template


def _migrate_sqlite(file: Path) -> None:
    env = os.environ | {"COMMONGROUND_HOME": str(file.parent), "DATABASE_URL": ""}
    subprocess.run([sys.executable, ROOT / "manage.py", "migrate", "--verbosity=0"], env=env, check=True)


def copy_sqlite(file: Path) -> None:
    shutil.copyfile(_template("sqlite3", _migrate_sqlite), file)


def migrated_home(home: Path) -> Path:
    """Give a home the database that its first command would make, unless it has one."""
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not (home / SQLITE_FILE).exists():
        copy_sqlite(home / SQLITE_FILE)
    return home


def _migrate_postgresql(dump: Path) -> None:
    call_command("migrate", verbosity=0)
    run_postgresql("pg_dump", "--format=custom", f"--file={dump}")


def fill_database() -> None:
    """Make the tables in this process's database, which must be new."""
    if connection.vendor == "sqlite":
        copy_sqlite(Path(connection.settings_dict["NAME"]))
        return
    dump = _template(f"postgresql{connection.get_database_version()[0]}", _migrate_postgresql)
    if not connection.introspection.table_names():
        run_postgresql("pg_restore", "--no-owner", "--single-transaction", str(dump))
