"""People on bad connections, from the study's link to the last page.

They resend, answer from a second tab, and their old answers turn up late. Some erase their data, in play or after it.
"""

import json
import threading
import time
import urllib.request
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from http.client import HTTPException
from random import Random
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlencode, urlsplit

from websockets.exceptions import WebSocketException
from websockets.sync.client import ClientConnection, connect

from benchmarks.browser import Reply, controls

POLL_SECONDS = 0.5
PATIENCE_SECONDS = 5
SLOW_SECONDS = 0.7  # As a load balancer would, people avoid a web process that has answered nobody for this long.
RETRYING = 0.1  # the share of requests that go to any web process all the same
MISCHIEF = 0.2
TALK_SECONDS = 9
# By a person's number: too few for all who share a session to leave it.
ERASING_EVERY, ERASES_IN_PLAY, ERASES_AFTER = 7, 1, 3
ERASING_ROUND = 3
_silent_since: dict[str, float] = {}
_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@dataclass
class Seen:
    """What the site told people. `acknowledged` holds (token, round, text), and `erased` each token's own word.

    Of conversations, `receipts` holds (token, number, text), and `readings` each list of (number, text) that was shown.
    """

    acknowledged: list[tuple[str, int, str]] = field(default_factory=list)
    erased: dict[str, str] = field(default_factory=dict)
    receipts: set[tuple[str, int, str]] = field(default_factory=set)
    readings: set[tuple[str, tuple[tuple[int, str], ...]]] = field(default_factory=set)
    mischief: Counter[str] = field(default_factory=Counter)
    last_answer_at: float = 0

    def note_progress(self) -> None:
        self.last_answer_at = time.monotonic()


class Person(threading.Thread):
    """Each request goes to a web process drawn at random. Every text holds a word that nobody else writes."""

    def __init__(self, urls: list[str], link: str, number: int, seed: int, seen: Seen, stop: threading.Event) -> None:
        super().__init__(daemon=True)
        self.urls, self.seen, self.stop = urls, seen, stop
        self.path, self.token = f"{link}?PROLIFIC_PID={number:024}", ""
        self.random, self.habit = Random(repr((seed, number))), number % ERASING_EVERY
        self.word = f"zq{self.random.getrandbits(60):x}"

    def run(self) -> None:
        form = None
        while not self.stop.wait(POLL_SECONDS):
            page, form = _request(self.address(), None if form is None else urlencode(form)), None
            if page.step:
                self.path, self.token = page.path, page.path.split("/")[2]
            if page.step == "exit":
                break
            if page.step == "lobby":
                self._wait()
            elif page.step == "game":
                self.play()
            elif page.step:
                form = _filled_in(page)
        if self.habit == ERASES_AFTER:
            self.erase()

    def address(self, ending: str = "") -> str:
        now = time.monotonic()
        sound = [url for url in self.urls if now - _silent_since.get(urlsplit(url).netloc, now) < SLOW_SECONDS]
        is_trying_any = not sound or self.random.random() < RETRYING
        return f"{self.random.choice(self.urls if is_trying_any else sound)}{self.path}{ending}"

    def _wait(self) -> None:
        while ask(self.address("pulse/"), "step=lobby").get("step", "lobby") == "lobby" and not self.stop.wait(1):
            pass

    def play(self) -> None:
        while not self.stop.wait(POLL_SECONDS) and (state := ask(self.address("state/"))).get("phase") != "over":
            if state.get("phase") == "answer":
                self._answer(state["round"])

    def _answer(self, number: int) -> None:
        answers = [{"round": number, "text": f"A {self.word} with {self.random.getrandbits(30)} spots."}]
        extras = {
            "resent": answers[0],
            "second_tab": {"round": number, "text": f"A {self.word} from a second tab."},
            "delayed": {"round": max(number - 1, 1), "text": f"A {self.word} that came late."},
        }
        for name in [name for name in extras if self.random.random() < MISCHIEF]:
            self.seen.mischief[name] += 1
            answers.append(extras[name])
        with ThreadPoolExecutor() as at_once:
            sent = [at_once.submit(self.random.choice([post, send]), self.address(), each) for each in answers]
            if self.habit == ERASES_IN_PLAY and number == ERASING_ROUND:
                self.erase()
        for receipt in (each.result() for each in sent):
            if receipt.keys() == {"round", "answer"}:
                self.seen.acknowledged.append((self.token, receipt["round"], receipt["answer"]))
                self.seen.note_progress()

    def erase(self) -> None:
        """They keep their recruitment id, so that they can be paid."""
        while not _request(self.address("leave/"), "action=erase&keep_id=on").step:
            if self.stop.wait(POLL_SECONDS):
                return
        self.seen.erased[self.token] = self.word


def _filled_in(page: Reply) -> dict[str, str]:
    form = {name: each[0].value for name, each in controls(page).items() if each[0].kind == "hidden"}
    if page.step == "instructions":
        return form | {"action": "ready" if b'value="ready"' in page.body else "practise", "text": "A fox that sits."}
    return form | {"action": {"consent": "agree", "debrief": "finish"}[page.step]}


def _request(url: str, body: str | None = None) -> Reply:
    """The page after any redirects, or an empty one if there was no good reply. A refused message has a body."""
    _silent_since.setdefault(host := urlsplit(url).netloc, time.monotonic())
    try:
        with _direct.open(url, body.encode() if body else None, timeout=PATIENCE_SECONDS) as reply:
            page = Reply(urlsplit(reply.url).path)
            page.on_body(reply.read())
            _silent_since.pop(host, None)
            return page
    except HTTPError as refusal:
        page = Reply("")
        with suppress(OSError, HTTPException), refusal:
            page.on_body(refusal.read() if refusal.code == HTTPStatus.BAD_REQUEST and url.endswith("message/") else b"")
        return page
    except (OSError, HTTPException):
        return Reply("")


def ask(url: str, body: str | None = None) -> dict[str, Any]:
    try:
        return dict(json.loads(_request(url, body).body))
    except ValueError:
        return {}


def post(link: str, form: dict[str, Any], kind: str = "answer") -> dict[str, Any]:
    return ask(f"{link}{kind}/", json.dumps(form))


def socket_to(link: str) -> ClientConnection:
    address = link.replace("http", "ws", 1) + "socket/"
    return connect(address, proxy=None, open_timeout=PATIENCE_SECONDS, close_timeout=0.1)


def send(link: str, form: dict[str, Any], kind: str = "answer") -> dict[str, Any]:
    try:
        with socket_to(link) as socket:
            socket.send(json.dumps({kind: form}))
            while "receipt" not in (message := json.loads(socket.recv(PATIENCE_SECONDS))):
                pass
            return message["receipt"] or {}
    except (OSError, WebSocketException):
        return {}
