"""A real running site for tests and benchmarks. The caller's own queries go to the site's database."""

import os
import runpy
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock
from urllib.parse import quote

from django.conf import settings
from django.contrib.contenttypes.models import ContentType
from django.db import connection, connections
from django.test import Client, override_settings
from django.utils.crypto import get_random_string

from benchmarks.migrated import fill_database
from benchmarks.services import Services, running_services
from commonground.running import processes
from commonground.running.processes import LOOPBACK, ROOT, Process, Supervisor, free_port, is_listening
from studies.models import User


@dataclass(frozen=True)
class Site:
    """`supervisor` names the processes web1, web2, ..., admin, agents1, agents2, ..., clock and analysis."""

    urls: list[str]
    supervisor: Supervisor
    env: dict[str, str]
    log: Path
    services: Services | None
    admin_url: str

    @property
    def url(self) -> str:
        return self.urls[0]

    def command(self, *arguments: str | Path) -> subprocess.Popen[bytes]:
        """Start one of the product's commands beside the site. Its output goes to the log."""
        with self.log.open("ab") as log:
            command: list[str | Path] = [sys.executable, "-m", "commonground", *arguments]
            return subprocess.Popen(command, cwd=ROOT, env=os.environ | self.env, stdout=log, stderr=log)


def signed_in() -> dict[str, str]:
    """The headers of a new superuser's requests."""
    client, secret = Client(), get_random_string(32)
    client.force_login(User.objects.create_superuser("benchmark"), settings.AUTHENTICATION_BACKENDS[-1])
    session = client.cookies[settings.SESSION_COOKIE_NAME].value
    cookies = f"{settings.SESSION_COOKIE_NAME}={session}; {settings.CSRF_COOKIE_NAME}={secret}"
    return {"Cookie": cookies, "X-CSRFToken": secret}


def _database_url() -> str:
    database = connection.settings_dict
    if connection.vendor == "sqlite":
        return f"sqlite:///{quote(str(database['NAME']))}"
    user, password, host = (quote(database[key], safe="") for key in ("USER", "PASSWORD", "HOST"))
    return f"postgres://{user}:{password}@{host}:{database['PORT'] or 5432}/{database['NAME']}"


@contextmanager
def site_on_this_database(
    *,
    webs: int = 1,
    workers: int = 1,
    analysis: bool = False,
    admin: bool = False,
    env: Mapping[str, str] | None = None,
    services: Services | None = None,
    adapt: Callable[[Process], Process] = lambda process: process,
) -> Iterator[Site]:
    """Start web processes, workers and the clock on the database and the home that this process uses."""
    shutil.rmtree(settings.HOME / "broker", ignore_errors=True)
    (settings.HOME / "broker").mkdir()
    ports = [free_port() for _ in range(webs)]
    urls = [f"http://{LOOPBACK}:{port}" for port in ports]
    env = {
        "COMMONGROUND_HOME": str(settings.HOME),
        "COMMONGROUND_SECRET_KEY": settings.SECRET_KEY,
        "COMMONGROUND_URL": urls[0],
        "DATABASE_URL": _database_url(),
        "CELERY_BROKER_URL": services.broker_url if services else "",
        **(env or {}),
    }
    wanted = [processes.web(port, name=f"web{number}") for number, port in enumerate(ports, 1)]
    if admin:
        ports.append(free_port())
        wanted.append(processes.admin(ports[-1]))
    wanted += [processes.agent_worker(f"agents{number + 1}") for number in range(workers)]
    wanted += [processes.clock(), *([processes.analysis_worker()] if analysis else [])]
    log = settings.HOME / f"site-{ports[0]}.log"
    with Supervisor(map(adapt, wanted), env, log) as supervisor:
        supervisor.wait_until(lambda: all(map(is_listening, ports)), "the web processes")
        yield Site(urls, supervisor, env, log, services, f"http://{LOOPBACK}:{ports[-1 if admin else 0]}")


@contextmanager
def _using_database(database: dict[str, Any]) -> Iterator[None]:
    before, before_settings = connections["default"], connections.settings["default"]
    connections.settings["default"] = connections.configure_settings({"default": database})["default"]
    del connections["default"]
    ContentType.objects.clear_cache()
    try:
        yield
    finally:
        connection.close()
        connections["default"], connections.settings["default"] = before, before_settings
        ContentType.objects.clear_cache()


@contextmanager
def empty_home(database_url: str = "") -> Iterator[Path]:
    """Point this process at a new home and a migrated database: the one named, or else SQLite."""
    with tempfile.TemporaryDirectory(prefix="commonground-site-") as home:
        with mock.patch.dict(os.environ, COMMONGROUND_HOME=home, DATABASE_URL=database_url):
            fresh = runpy.run_path(str(ROOT / "commonground" / "settings.py"))
        folders = override_settings(HOME=fresh["HOME"], MEDIA_ROOT=fresh["MEDIA_ROOT"])
        with folders, _using_database(fresh["DATABASES"]["default"]):
            fill_database()
            yield fresh["HOME"]


def _give_each_web_process_a_core(site: Site) -> None:
    """Pin the web processes as `start --copies` does."""
    for number, core in enumerate(sorted(os.sched_getaffinity(0))[: len(site.urls)], 1):
        command = ["taskset", "--all-tasks", "--cpu-list", "--pid", str(core), str(site.supervisor.pid(f"web{number}"))]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


@contextmanager
def running_site(server: bool = False, **options: Any) -> Iterator[Site]:
    """A new, empty site: the laptop set-up, or with `server` PostgreSQL, Redis, two web processes and two workers.

    `options` are those of `site_on_this_database`.
    """
    with ExitStack() as stack:
        services = stack.enter_context(running_services()) if server else None
        stack.enter_context(empty_home(services.database_url() if services else ""))
        options = {"webs": 1 + server, "workers": 1 + server, **options}
        site = stack.enter_context(site_on_this_database(services=services, **options))
        if server and sys.platform == "linux":
            _give_each_web_process_a_core(site)
        yield site
