"""Peak memory and time of exporting a large study: by the command, and as a download from a web process.

The turns are made up and written straight to the database: one session of 960, copied as often as needed.
"""

import csv
import io
import time
import urllib.request
import zipfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from datetime import timedelta
from pathlib import Path
from random import Random
from shutil import copyfileobj
from typing import IO, Any

import psutil
from django.db import connection, transaction
from django.utils import timezone

from benchmarks.services import running_services
from benchmarks.site import empty_home, site_on_this_database
from governance.api.tokens import issue_token
from governance.package.descriptors import path_of
from governance.package.tables.play import TURNS
from sessions.models import Round, Seat, Session, Turn
from studies.design import add_condition, create_study
from studies.models import Study, User

SEATS, ROUNDS = 24, 40
WORDS = ["a", "small", "fox", "bird", "sits", "leans", "with", "its", "tail", "wing", "raised", "to", "the", "left"]


@transaction.atomic
def fill(study: Study, turns: int) -> int:
    """Add whole sessions until there are that many turns, and say how many there are."""
    condition = add_condition(study, "A", "description", {"seats": SEATS, "rounds": ROUNDS})
    design = {"game": condition.game, "condition": condition.name, "settings": condition.values}
    sessions = Session.objects.bulk_create(
        Session(study=study, condition=condition, name=f"s{number}", design=design, status=Session.Status.FINISHED)
        for number in range(-(-turns // (SEATS * ROUNDS)))
    )
    Round.objects.bulk_create(
        Round(session=session, number=n + 1, players=SEATS, agents=0) for session in sessions for n in range(ROUNDS)
    )
    seats = Seat.objects.bulk_create(
        Seat(session=session, position=n + 1, name=f"P{n + 1:02}", kind=Seat.Kind.HUMAN)
        for session in sessions
        for n in range(SEATS)
    )
    random, now = Random(0), timezone.now()
    times = {"opened_at": now, "answered_at": now + timedelta(seconds=20), "settled_at": now}
    Turn.objects.bulk_create(
        Turn(
            session=sessions[0],
            round=number + 1,
            seat=seats[place],
            partner=seats[place ^ 1],
            status=Turn.Status.ANSWERED,
            text=" ".join(random.choices(WORDS, k=20)),
            similarity=random.random(),
            payoff=random.random(),
            **times,
        )
        for number in range(ROUNDS)
        for place in range(SEATS)
    )
    kept = ", ".join(f'"{field.column}"' for field in Turn._meta.fields[1:] if not field.is_relation)
    with connection.cursor() as cursor:
        for session, first_seat in zip(sessions[1:], seats[SEATS::SEATS], strict=True):
            shift = first_seat.id - seats[0].id
            cursor.execute(
                f"INSERT INTO play_turn (session_id, seat_id, partner_id, {kept}) "
                f"SELECT %s, seat_id + %s, partner_id + %s, {kept} FROM play_turn WHERE session_id = %s",
                [session.id, shift, shift, sessions[0].id],
            )
    return len(sessions) * SEATS * ROUNDS


def _watch(pid: int, work: Callable[[], object]) -> dict[str, float]:
    """The work's seconds, and the resident memory of the process and of its children, sampled every 20 ms."""
    process, started = psutil.Process(pid), time.monotonic()
    sizes, children = [process.memory_info().rss], [0]
    with ThreadPoolExecutor(1) as pool:
        task = pool.submit(work)
        while not wait([task], timeout=0.02).done:
            with suppress(psutil.NoSuchProcess):
                sizes.append(process.memory_info().rss)
                children.append(sum(child.memory_info().rss for child in process.children()))
        task.result()
    return {
        "seconds": round(time.monotonic() - started, 1),
        "start_mb": sizes[0] // 10**6,
        "peak_mb": max(sizes) // 10**6,
        "children_peak_mb": max(children) // 10**6,
    }


def _count(file: IO[bytes]) -> int:
    with io.TextIOWrapper(file, encoding="utf-8", newline="") as text:
        return sum(1 for _ in csv.reader(text)) - 1


def _download(address: str, token: str, path: Path) -> None:
    request = urllib.request.Request(address, headers={"Authorization": f"Bearer {token}"})
    with urllib.request.urlopen(request) as response, path.open("wb") as file:
        copyfileobj(response, file)


def run(turns: int = 1_000_000, server: bool = False, xlsx: bool = False) -> dict[str, Any]:
    with ExitStack() as stack:
        services = stack.enter_context(running_services(durable=False)) if server else None
        home = stack.enter_context(empty_home(services.database_url() if services else ""))
        owner = User.objects.create(username="owner", is_staff=True)
        study = create_study(owner, Study(name="Large", slug="large", origin=Study.Origin.DEMO))
        stored = fill(study, turns)
        site = stack.enter_context(site_on_this_database(workers=0, services=services))

        export = site.command("export", study.slug, "--out", home / "out", "--xlsx" if xlsx else "--no-xlsx")
        command = _watch(export.pid, export.wait)
        if export.returncode:
            raise RuntimeError(site.log.read_text())
        table = home / "out" / path_of(TURNS)

        token = issue_token(owner, study, "benchmark", timezone.now() + timedelta(days=1))
        address, archive = f"{site.url}/api/v1/studies/{study.slug}/package/", home / "package.zip"
        web = _watch(site.supervisor.pid("web1"), lambda: _download(address, token, archive))
        with zipfile.ZipFile(archive) as package:
            web["rows"] = _count(package.open(path_of(TURNS)))
        return {
            "turns": stored,
            "database": "PostgreSQL" if server else "SQLite",
            "csv_mb": table.stat().st_size // 10**6,
            "command": {"seconds": command["seconds"], "peak_mb": command["peak_mb"], "rows": _count(table.open("rb"))},
            "web": web,
        }
