"""A crowd in discussion groups of five, in which everyone writes a message every 15 s.

A message's delay is the time from its sending until the last member of its group has it. People are seated beforehand
and open the game's page over `--arrival` seconds, so the pages before the game and the site's capacity play no part.
Delays are those of the `--seconds` for which everyone is there. Every message is checked for loss and order.
"""

import asyncio
import gc
import json
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import count

import uvloop
from django.db import connection
from django.utils import timezone
from websockets.asyncio.client import ClientConnection, connect

from benchmarks.crowd import milliseconds, processor_seconds
from benchmarks.site import Site, running_site
from benchmarks.visitor import BEATS_PER_HEARTBEAT, Notes, Visitor
from language.errors import InputError
from sessions.models import Seat, Session, Turn
from sessions.seating.lifecycle import open_session, start_session
from studies.design import add_condition, create_study
from studies.models import Participant, Study

GROUP = 5
PATIENCE_SECONDS = 10  # A message that has not arrived this long after the last was sent counts as lost.

Groups = Sequence[Sequence[Participant]]


@dataclass
class Talk:
    """What the people sent and received, by their tokens. Each text is unique, and maps to its time."""

    sent: dict[str, dict[str, float]] = field(default_factory=lambda: defaultdict(dict))
    received: dict[str, list[tuple[str, float]]] = field(default_factory=lambda: defaultdict(list))
    notes: Notes = field(default_factory=Notes)


class Talker(Visitor):
    """A person on the game's page, which also polls for the researcher's chat and checks its socket."""

    state: dict[str, object]
    seen = 0

    async def talk(self, path: str, every: float, until: float, talk: Talk) -> None:
        """Write until that time, and listen until cancelled."""
        try:
            await self._show(self.notes.check(await self._open(path), "The game's page"))
            address = f"{self.browser.url.replace('http', 'ws', 1)}{path}socket/"
            async with connect(address, proxy=None, open_timeout=60, ping_interval=None) as socket:
                self.state = json.loads(self.notes.check(await self.browser.request(f"{path}state/"), "State").body)
                await asyncio.gather(self._listen(socket, talk), self._write(socket, every, until, talk), _beat(socket))
        except Exception as error:
            self.notes.errors.append(repr(error))
        finally:
            self._has_moved.set()
            self.browser.close()

    async def _listen(self, socket: ClientConnection, talk: Talk) -> None:
        async for data in socket:
            news, now = json.loads(data), time.perf_counter()
            if "receipt" in news and "number" not in (news["receipt"] or {}):
                self.notes.errors.append(f"A message was not stored: {news['receipt']}")
            # A state has the whole list. New lines are noted as they come, so that one sent twice would show.
            lines = [line for line in news.get("view", {}).get("messages", []) if line["number"] > self.seen]
            for line in lines or news.get("messages", []):
                talk.received[self.token].append((line["text"], now))
                self.seen = line["number"]

    async def _write(self, socket: ClientConnection, every: float, until: float, talk: Talk) -> None:
        first = time.perf_counter() + self.random.uniform(0, every)
        for number in count():
            if (due := first + number * every) >= until:
                return
            await asyncio.sleep(due - time.perf_counter())
            text, place = f"{self._sentence()} ({number})", {key: self.state[key] for key in ("round", "step")}
            talk.sent[self.token][text] = time.perf_counter()
            await socket.send(json.dumps({"message": place | {"text": text, "key": str(number), "seen": self.seen}}))


async def _beat(socket: ClientConnection) -> None:
    while True:
        await asyncio.sleep(BEATS_PER_HEARTBEAT)
        await socket.send("{}")


def seat_groups(people: int) -> Groups:
    """Start a discussion for every five people. It outlasts the benchmark, and nobody is absent before they come."""
    study = create_study(None, Study(name="Talk", slug="talk", origin=Study.Origin.DEMO))
    values = {"seats": GROUP, "agents": 0, "rounds": 1, "minutes": 60}
    condition, groups = add_condition(study, "people", "discussion", values), []
    for _ in range(people // GROUP):
        groups.append([Participant.objects.create(study=study, step=Participant.Step.GAME) for _ in range(GROUP)])
        start_session(None, open_session(None, condition), groups[-1])
    Seat.objects.update(seen_at=timezone.now() + timedelta(hours=1))
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("ANALYZE")  # as it would by itself within a minute
    return groups


async def _converse(site: Site, groups: Groups, every: float, since: float, until: float, talk: Talk) -> None:
    """The members of a group are spread over the web processes."""
    people, tasks, start = [person for group in groups for person in group], [], time.perf_counter()
    for number, person in enumerate(people):
        await asyncio.sleep(start + (since - start) * number / len(people) - time.perf_counter())
        talker = Talker(site.urls[number % len(site.urls)], number, (0, 0), 1, talk.notes)
        tasks.append(asyncio.create_task(talker.talk(person.path, every, until, talk)))
    await asyncio.sleep(until - time.perf_counter())
    expected = GROUP * sum(map(len, talk.sent.values()))
    while sum(map(len, talk.received.values())) < expected and time.perf_counter() < until + PATIENCE_SECONDS:
        await asyncio.sleep(0.1)
    for task in tasks:
        task.cancel()


def figures(groups: Groups, talk: Talk, since: float) -> dict[str, object]:
    """Compare what each person received with what their group sent, and with the database's order."""
    stored: dict[int, list[str]] = defaultdict(list)
    for session, text in Turn.objects.messages().order_by("message").values_list("session", "text"):
        stored[session].append(text)
    session_of = dict(Session.objects.values_list("seats__participant__token", "id"))
    delays, lost, repeated, out_of_order = [], 0, 0, 0
    for group in groups:
        sent = {text: at for person in group for text, at in talk.sent[person.token].items()}
        order, copies = stored[session_of[group[0].token]], [talk.received[person.token] for person in group]
        lists = [order, *([text for text, _ in each] for each in copies)]
        whole = set(sent).intersection(*lists)
        lost += len(sent) - len(whole)
        repeated += sum(len(each) - len(set(each)) for each in lists)
        for texts in (*lists, *(list(talk.sent[person.token]) for person in group)):
            shared = set(texts) & set(order)
            out_of_order += [each for each in texts if each in shared] != [each for each in order if each in shared]
        arrivals = [dict(each) for each in copies]
        delays += [max(each[text] for each in arrivals) - sent[text] for text in whole if sent[text] >= since]
    return {
        "people": GROUP * len(groups),
        "median_ms": milliseconds(delays, 50),
        "p95_ms": milliseconds(delays, 95),
        "p99_ms": milliseconds(delays, 99),
        "lost": lost,
        "repeated": repeated,
        "out_of_order": out_of_order,
        "errors": len(talk.notes.errors),
        "messages": sum(map(len, talk.sent.values())),
        "timed_messages": len(delays),
        "commonest_errors": dict(Counter(talk.notes.errors).most_common(5)),
    }


def measure(site: Site, groups: Groups, every: float, arrival: float, seconds: float, talk: Talk) -> dict[str, object]:
    before, since = processor_seconds(site), time.perf_counter() + arrival
    uvloop.run(_converse(site, groups, every, since, since + seconds, talk))
    used = processor_seconds(site) - before
    return figures(groups, talk, since) | {"seconds": round(arrival + seconds), "processor_seconds": dict(used)}


def run(
    people: int = 1000, server: bool = True, every: float = 15.0, arrival: float = 60.0, seconds: float = 90.0
) -> dict[str, object]:
    if people < GROUP or people % GROUP or min(every, arrival, seconds) <= 0:
        raise InputError(f"--people must be a multiple of {GROUP}, and --every, --arrival and --seconds above 0.")
    with running_site(server) as site:
        groups = seat_groups(people)
        gc.freeze()  # A search for garbage would stop all the players, and count as the site's delay.
        return measure(site, groups, every, arrival, seconds, Talk()) | {"set_up": "server" if server else "laptop"}
