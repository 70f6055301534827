"""People on bad connections: they resend, answer from a second tab, and their old answers turn up late."""

import json
import threading
import time
import urllib.request
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPException
from random import Random
from typing import Any

from websockets.exceptions import WebSocketException
from websockets.sync.client import connect

POLL_SECONDS = 0.3
PATIENCE_SECONDS = 30
MISCHIEF = 0.2
_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Players:
    """Each request goes to a web process drawn at random. `acknowledged` holds (token, round, text)."""

    def __init__(self, urls: list[str], seed: int) -> None:
        self.urls, self.seed = urls, seed
        self.acknowledged: list[tuple[str, int, str]] = []
        self.mischief: Counter[str] = Counter()
        self.stop = threading.Event()
        self._threads: list[threading.Thread] = []

    def join(self, token: str) -> None:
        random = Random(repr((self.seed, len(self._threads))))
        self._threads.append(threading.Thread(target=self._play, args=(token, random), daemon=True))
        self._threads[-1].start()

    def leave(self) -> None:
        self.stop.set()
        for thread in self._threads:
            thread.join()

    def _play(self, token: str, random: Random) -> None:
        def link() -> str:
            return f"{random.choice(self.urls)}/p/{token}/"

        while not self.stop.wait(POLL_SECONDS):
            state = _request(link() + "state/")
            if state.get("phase") == "over":
                return
            if state.get("phase") != "answer":
                continue
            time.sleep(random.uniform(0, 0.5))
            number = state["round"]
            answers = [{"round": number, "text": f"A fox with {random.getrandbits(30)} spots."}]
            extras = {
                "resent": answers[0],
                "second_tab": {"round": number, "text": "A goose from a second tab."},
                "delayed": {"round": max(number - 1, 1), "text": "A hare that came late."},
            }
            for name in [name for name in extras if random.random() < MISCHIEF]:
                self.mischief[name] += 1
                answers.append(extras[name])
            with ThreadPoolExecutor() as at_once:
                sent = [at_once.submit(random.choice([_post, _send]), link(), answer) for answer in answers]
            for receipt in (each.result() for each in sent):
                if receipt.keys() == {"round", "answer"}:
                    self.acknowledged.append((token, receipt["round"], receipt["answer"]))


def _request(url: str, body: bytes | None = None) -> dict[str, Any]:
    """The reply, or nothing if there was no good one."""
    try:
        with _direct.open(url, body, timeout=PATIENCE_SECONDS) as reply:
            return dict(json.load(reply))
    except (OSError, HTTPException):
        return {}


def _post(link: str, answer: dict[str, Any]) -> dict[str, Any]:
    return _request(link + "answer/", json.dumps(answer).encode())


def _send(link: str, answer: dict[str, Any]) -> dict[str, Any]:
    try:
        with connect(link.replace("http", "ws", 1) + "socket/", proxy=None) as socket:
            socket.send(json.dumps({"answer": answer}))
            while "receipt" not in (message := json.loads(socket.recv(PATIENCE_SECONDS))):
                pass
            return message["receipt"] or {}
    except (OSError, WebSocketException):
        return {}
