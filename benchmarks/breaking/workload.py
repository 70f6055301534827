"""The work that goes on during the faults: people arrive and play, a researcher pays them, and a sweep runs."""

import asyncio
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from datetime import timedelta
from random import Random

from django.db import connection
from django.urls import reverse
from django.utils import timezone

from benchmarks.breaking import unfinished
from benchmarks.breaking.people import PATIENCE_SECONDS, TALK_SECONDS, Person, Seen
from benchmarks.breaking.rig import Rig
from benchmarks.breaking.talkers import Talker
from benchmarks.browser import Browser
from benchmarks.site import signed_in
from language.errors import InputError
from payments.ledger import accounts
from payments.models import PaymentBatch
from payments.sheet import payees
from sessions.engine import controls
from sessions.engine.isolation import OUTAGE
from sessions.models import Session, Sweep
from sessions.seating.lifecycle import open_session
from sessions.seating.lobby import open_sessions
from sessions.sweeps import sweeps
from studies.design import add_condition, create_study
from studies.models import Endpoint, Protocol, Recruitment, Study
from studies.participants import consent

GROUP, PEOPLE_AT_ONCE = 4, 16
# Far longer than any outage, and shorter than a large step of the clock.
TURN_SECONDS, WAIT_MINUTES = 600, 10
PAY_EVERY_SECONDS, RECOVERY_SECONDS = 4, 300
EVENTS = [{"round": 3, "agents": 4}, {"round": 5, "agents": 2}]
BASE_FEE = "5.00"
LIVE: dict[str, object] = {"seats": GROUP + 2, "agents": 2, "rounds": 6, "turn_seconds": TURN_SECONDS, "events": EVENTS}
# With identities told, agents' answers are not held back for as long as people took to get through a fault.
CONDITIONS: dict[str, dict[str, object]] = {
    "lockstep": {"pacing": "lockstep", "identity": "truth", "replace_dropouts": True},
    "flow": {"pacing": "flow", "identity": "truth"},
    "hidden lockstep": {"pacing": "lockstep"},
    "hidden flow": {"pacing": "flow", "replace_dropouts": True},
}
TALK: dict[str, object] = {
    "seats": GROUP + 1,
    "agents": 1,
    "rounds": 2,
    "minutes": TALK_SECONDS / 60,
    "lull_seconds": 2,
}
TALK_CONDITIONS: dict[str, dict[str, object]] = {
    "mediated": {"pacing": "lockstep", "identity": "truth", "mediator": "visible"},
    "hidden flow": {"pacing": "flow", "replace_dropouts": True},
}
GAMES = {"description": (LIVE, CONDITIONS, Person), "discussion": (TALK, TALK_CONDITIONS, Talker)}
ARRIVALS = ("description", "description", "discussion")  # the games to which one group after another comes


@contextmanager
def if_database_is_up() -> Iterator[None]:
    try:
        yield
    except OUTAGE:
        connection.close()


def _open_study(game: str, seed: int, endpoint: Endpoint) -> Study:
    study, today = create_study(None, Study(name=game, slug=game, seed=seed)), timezone.now().date()
    approval = {"approved_on": today - timedelta(days=2), "expires_on": today + timedelta(days=2)}
    protocol = Protocol.objects.create(study=study, approval_number="Benchmark", investigator="Benchmark", **approval)
    protocol.endpoints.add(endpoint)
    Recruitment.objects.create(study=study, wait_minutes=WAIT_MINUTES, screening=Recruitment.Screening.NONE)
    shared, conditions, _ = GAMES[game]
    for name, values in conditions.items():
        add_condition(study, name, game, {**shared, "base_fee": BASE_FEE, **values})
    consent.publish(study, "You play a game with others.")
    return study


def _cancel_half_open_sweeps() -> None:
    """As the page of a sweep says to, if the database was lost while its sessions were being opened."""
    for sweep in Sweep.objects.filter(status=Sweep.Status.PAUSED, reason=sweeps.OPENING):
        sweeps.cancel(None, sweep)


def _to_approve(study: Study) -> list[str]:
    return [row.participant.pseudonym for row in accounts(payees(study)) if row.needs_approval]


class Workload:
    def __init__(self, rig: Rig, seed: int) -> None:
        self.site, self.seed, self.random = rig.site, seed, Random(seed)
        self._now = rig.now
        self.endpoint = Endpoint.objects.create(
            name="loopback", url=rig.model.url, model="synthetic", concurrency=24, is_default=True
        )
        self.studies = {game: _open_study(game, seed, self.endpoint) for game in GAMES}
        self.seen, self.researcher = Seen(), signed_in()
        self.people: list[Person] = []
        self._is_ending, self._stop = threading.Event(), threading.Event()
        self._threads = ThreadPoolExecutor()
        self._jobs = [self._keep_on(self._top_up, 0.5), self._keep_on(self._pay, PAY_EVERY_SECONDS)]

    def _keep_on(self, step: Callable[[], None], pause: float) -> Future[None]:
        def repeat() -> None:
            with closing(connection):
                while not self._is_ending.wait(pause):
                    with if_database_is_up():
                        step()

        return self._threads.submit(repeat)

    def _top_up(self) -> None:
        """One session more is open than people need, so nobody is surplus."""
        while sum(person.is_alive() for person in self.people) + GROUP <= PEOPLE_AT_ONCE:
            game = ARRIVALS[len(self.people) // GROUP % len(ARRIVALS)]
            study, (_, conditions, kind) = self.studies[game], GAMES[game]
            while (opened := study.sessions.count()) < sum(type(each) is kind for each in self.people) // GROUP + 2:
                open_session(None, study.conditions.get(name=list(conditions)[opened % len(conditions)]))
            link = reverse("join", args=[study.slug])
            for _ in range(GROUP):
                self.people.append(kind(self.site.urls, link, len(self.people), self.seed, self.seen, self._stop))
                self.people[-1].start()
        _cancel_half_open_sweeps()
        if not Sweep.objects.filter(ended_at=None).exists():
            self._start_sweep()

    def _start_sweep(self) -> None:
        slug = f"sweep-{Study.objects.count()}"
        study = create_study(None, Study(name=slug, slug=slug, seed=self.seed, origin=Study.Origin.DEMO))
        add_condition(study, "description", "description", {"seats": 4, "agents": 3, "rounds": 8})
        add_condition(study, "opinion", "opinion", {"seats": 6, "agents": 6, "rounds": 6})
        add_condition(study, "discussion", "discussion", {"seats": 3, "agents": 2, "minutes": 1})
        sweeps.create(None, study, sweeps.Budget())

    def _pay(self) -> None:
        for study in self.studies.values():
            if finishers := _to_approve(study):
                self._press_twice(study, {"record": "APPROVED", "who": " ".join(finishers), "reward": BASE_FEE})
            self._press_twice(study, {"do": "prepare", "currency": "USD", "part_fees": "on"})
            for batch in study.payment_batches.filter(paid_at=None):
                for action in ("download", "paid"):
                    self._press_twice(study, {"do": action, "batch": str(batch.id)})

    def _press_twice(self, study: Study, form: dict[str, str]) -> None:
        """A button of the pay sheet, in two tabs at once."""

        async def press() -> None:
            with closing(Browser(self.random.choice(self.site.urls), self.researcher)) as tab, suppress(OSError):
                page = reverse("admin:play_pay_sheet", args=[study.id])
                await asyncio.wait_for(tab.request(page, form), PATIENCE_SECONDS)

        async def both() -> None:
            await asyncio.gather(press(), press())

        asyncio.run(both())

    def wait_until(self, ready: Callable[[], bool], what: str) -> None:
        def is_ready() -> bool:
            for job in self._jobs:
                if job.done():
                    job.result()
            with if_database_is_up():
                return ready()
            return False

        try:
            self.site.supervisor.wait_until(is_ready, what, RECOVERY_SECONDS)
        except InputError:
            with if_database_is_up():
                print(*unfinished.describe(self.people, self._now()), sep="\n")
            raise

    def finish(self) -> None:
        """Let those who are here play to the end, and pay everyone."""

        def have_left() -> bool:
            return all(job.done() for job in self._jobs) and not any(each.is_alive() for each in self.people)

        def have_ended() -> bool:
            _cancel_half_open_sweeps()
            for study in self.studies.values():
                for session in open_sessions(study):
                    controls.abort(None, session, "Nobody else is coming.")
            return not any(model.objects.filter(ended_at=None).exists() for model in (Session, Sweep))

        def are_paid() -> bool:
            before = PaymentBatch.objects.count()
            self._pay()
            return not any(map(_to_approve, self.studies.values())) and (
                PaymentBatch.objects.exclude(paid_at=None).count() == before == PaymentBatch.objects.count()
            )

        self._is_ending.set()
        self.wait_until(have_left, "everyone to reach the last page")
        self.wait_until(have_ended, "every session to end")
        self.wait_until(are_paid, "the last batch to be paid")

    def close(self) -> None:
        self._is_ending.set()
        self._stop.set()
        self._threads.shutdown()
        for person in self.people:
            person.join()
