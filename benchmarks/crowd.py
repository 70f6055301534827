"""The whole visit of a crowd that arrives in a burst, in a study that holds many earlier participants.

People consent, are screened, practise, wait in the lobby, play, and answer the published questionnaire. A researcher
has a monitor open, and prepares a payment batch as the last people arrive. `--no-server` is the laptop set-up, and a
`--pace` under 1 shortens every pause but the pages' own timers.
"""

import asyncio
import gc
import math
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from random import Random

import numpy as np
import psutil
import uvloop
from django.db import connection
from django.db.models import Count
from django.urls import reverse
from django.utils import timezone

from benchmarks import history
from benchmarks.browser import Browser
from benchmarks.players import SEATS
from benchmarks.site import Site, running_site, signed_in
from benchmarks.visitor import Notes, Visitor
from language.errors import InputError
from questionnaires import building
from questionnaires.models import Answer, Rating, Screening
from sessions.models import Session, Turn
from sessions.seating.lifecycle import open_session
from sessions.seating.lobby import open_sessions
from studies.design import add_condition, create_study
from studies.models import Protocol, Recruitment, Study
from studies.participants import consent

ARRIVAL_SECONDS, THINK_SECONDS, TURN_SECONDS = 120, (15.0, 35.0), 60
MONITOR_SECONDS = 1.5  # as in the page's script
LONGEST_WAIT_MINUTES = 2


def open_study(people: int, rounds: int, earlier: int) -> Study:
    """An approved study with a seat for everyone, in open sessions of at most 24."""
    study, today = create_study(None, Study(name="Crowd", slug="crowd")), timezone.now().date()
    approval = {"approved_on": today - timedelta(days=1), "expires_on": today + timedelta(days=1)}
    Protocol.objects.create(study=study, approval_number="Benchmark", investigator="Benchmark", **approval)
    Recruitment.objects.create(study=study, wait_minutes=LONGEST_WAIT_MINUTES)
    sessions = math.ceil(people / SEATS)
    sizes = [len(range(first, people, sessions)) for first in range(sessions)]
    values = {"rounds": rounds, "turn_seconds": TURN_SECONDS}
    conditions = {n: add_condition(study, f"{n} people", "description", values | {"seats": n}) for n in set(sizes)}
    history.fill(earlier, study=study)
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("ANALYZE")  # as it would have by itself, had these rows come over months
    building.build(study, {"template": "published"})
    consent.publish(study, "You play a game of describing a figure, and then answer some questions.")
    for size in sizes:
        open_session(None, conditions[size])
    return study


class Researcher:
    def __init__(self, url: str, watched: Session, notes: Notes) -> None:
        self.browser, self.notes = Browser(url, signed_in()), notes
        self.board = reverse("admin:play_session_board", args=[watched.id])
        self.sheet = reverse("admin:play_pay_sheet", args=[watched.study_id])
        self.looks: list[float] = []
        self.paying: list[float] = []

    async def _open(self, times: list[float], path: str, form: dict[str, str] | None = None) -> None:
        began = time.perf_counter()
        try:
            reply = await self.browser.open(path, form)
            if (reply.status, reply.path) != (200, path):
                raise RuntimeError(f"{path} led to {reply.path}, with status {reply.status}")
            times.append(time.perf_counter() - began)
        except (OSError, RuntimeError) as error:
            self.notes.errors.append(f"researcher: {error!r}")

    async def watch(self) -> None:
        while True:
            await self._open(self.looks, self.board)
            await asyncio.sleep(MONITOR_SECONDS)

    async def pay(self, after: float) -> None:
        await asyncio.sleep(after)
        await self._open(self.paying, self.sheet)
        await self._open(self.paying, self.sheet, {"do": "prepare", "currency": "USD", "part_fees": "on"})


async def _burst(
    site: Site, link: str, people: int, rounds: int, pace: float, researcher: Researcher, notes: Notes
) -> None:
    async def arrive(number: int, after: float) -> None:
        await asyncio.sleep(after)
        think = THINK_SECONDS[0] * pace, THINK_SECONDS[1] * pace
        visit = Visitor(site.urls[number % len(site.urls)], number, think, pace, notes).visit(link)
        try:
            await asyncio.wait_for(visit, 60 * (LONGEST_WAIT_MINUTES + 5) + rounds * TURN_SECONDS)
        except TimeoutError:
            notes.errors.append("A visit did not end")

    random, watching = Random(people), asyncio.create_task(researcher.watch())
    arrivals = [arrive(number, random.uniform(0, ARRIVAL_SECONDS * pace)) for number in range(people)]
    await asyncio.gather(researcher.pay(ARRIVAL_SECONDS * pace), *arrivals)
    watching.cancel()
    researcher.browser.close()


def milliseconds(seconds: Sequence[float], percentile: int) -> float | None:
    return round(float(np.percentile(seconds, percentile)) * 1000, 1) if seconds else None


def turnarounds(study: Study, notes: Notes) -> list[float]:
    """The seconds from each fully answered round's last answer until all its players have what comes next."""
    rounds: dict[tuple[int, int], list[tuple[str, int]]] = defaultdict(list)
    turns = Turn.objects.filter(session__study=study)
    for session, token, number in turns.values_list("session", "seat__participant__token", "round"):
        rounds[session, number].append((token, number))
    seen = notes.sent.keys() & notes.moved_on.keys()
    whole = [each for each in rounds.values() if seen.issuperset(each)]
    return [max(notes.moved_on[turn] for turn in each) - max(notes.sent[turn] for turn in each) for each in whole]


def lost(study: Study, notes: Notes) -> int:
    """The answers, to turns and to questions, that were sent and that the database lacks, for whatever reason."""
    turns = Turn.objects.filter(session__study=study, status=Turn.Status.ANSWERED)
    texts = {(token, n): text for token, n, text in turns.values_list("seat__participant__token", "round", "text")}
    own, stored = {"participant__study": study}, Counter[tuple[str, str]]()
    for token, count in Answer.objects.filter(**own).order_by().values_list("participant__token").annotate(Count("id")):
        stored[token, "after"] = count
    for token, *given in Rating.objects.filter(**own).values_list("participant__token", "judged", "willingness"):
        stored[token, "ratings"] += sum(map(bool, given))
    screenings = Screening.objects.filter(**own).values_list("participant__token", "sentence", "goal", "descriptions")
    for token, sentence, goal, descriptions in screenings:
        stored[token, "screening"] = sum(map(bool, [sentence, goal, *descriptions.split("\n")]))
    return sum(texts.get(turn) != text for turn, text in notes.texts.items()) + (Counter(notes.fields) - stored).total()


def processor_seconds(site: Site, *others: str) -> Counter[str]:
    """The processor time used so far by the players, and by each process that serves them."""
    names = [*others, "clock", *(f"web{number + 1}" for number in range(len(site.urls)))]
    pids = {name: site.supervisor.pid(name) for name in names + ["admin"] * (site.admin_url != site.url)}
    if site.services:
        pids["postgresql"] = site.services.supervisor.pid("postgresql")
    used = Counter({"players": round(time.process_time())})
    for name, pid in pids.items():
        seconds, first = 0.0, psutil.Process(pid)
        for process in [first, *first.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                seconds += sum(process.cpu_times()[:4])
        used[name] = round(seconds)
    return used


def measure(site: Site, study: Study, people: int, pace: float, notes: Notes) -> dict[str, object]:
    sessions, opened = list(open_sessions(study)), timezone.now()
    researcher = Researcher(site.admin_url, sessions[len(sessions) // 2], notes)
    before, began = processor_seconds(site, "analysis"), time.monotonic()
    uvloop.run(
        _burst(site, reverse("join", args=[study.slug]), people, sessions[0].settings.rounds, pace, researcher, notes)
    )
    seconds, used = time.monotonic() - began, processor_seconds(site, "analysis") - before
    if not study.payment_batches.exists():
        notes.errors.append("researcher: No batch was prepared")
    waits, pages = turnarounds(study, notes), [each for times in notes.pages.values() for each in times]
    outcomes = Counter(study.participants.filter(created_at__gt=opened).values_list("outcome", flat=True))
    return {
        "people": people,
        "median_ms": milliseconds(waits, 50),
        "p95_ms": milliseconds(waits, 95),
        "page_median_ms": milliseconds(pages, 50),
        "page_p95_ms": milliseconds(pages, 95),
        "errors": len(notes.errors),
        "lost": lost(study, notes),
        "turned_away": notes.turned_away,
        "most_at_once": notes.most_present,
        "outcomes": {outcome or "none": count for outcome, count in outcomes.items()},
        "rounds": len(waits),
        "pages": len(pages),
        "page_p95_ms_by_step": {step: milliseconds(times, 95) for step, times in notes.pages.items()},
        "save_p95_ms": milliseconds(notes.saves, 95),
        "monitor_p95_ms": milliseconds(researcher.looks, 95),
        "payment_ms": [round(each * 1000) for each in researcher.paying],
        "seconds": round(seconds),
        "processor_seconds": dict(used),
        "commonest_errors": dict(Counter(notes.errors).most_common(5)),
    }


def run(
    people: int = 1000, server: bool = True, rounds: int = 3, earlier: int = 10_000, pace: float = 1.0
) -> dict[str, object]:
    if people < 2 or min(rounds, earlier) < 1 or pace <= 0:
        raise InputError("A crowd needs two people or more, and --rounds, --earlier and --pace must be above 0.")
    with running_site(server, analysis=True, admin=server) as site:
        study = open_study(people, rounds, earlier)
        gc.freeze()  # A search for garbage would stop all the players, and count as the site's delay.
        return measure(site, study, people, pace, Notes()) | {"set_up": "server" if server else "laptop"}
