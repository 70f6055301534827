"""People in a discussion, on the same bad connections. They read both from a socket and by polling."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from typing import Any

from websockets.exceptions import WebSocketException

from benchmarks.breaking.people import ERASES_IN_PLAY, MISCHIEF, POLL_SECONDS, Person, ask, post, send, socket_to

WRITING = 0.4  # the share of polls after which someone writes
SILENT = 5  # This habit only reads.
ERASING_MESSAGE = 3


class Talker(Person):
    def play(self) -> None:
        is_over, written = threading.Event(), count(1)
        listener = threading.Thread(target=self._listen, args=[is_over], daemon=True)
        listener.start()
        while not self.stop.wait(POLL_SECONDS) and (state := ask(self.address("state/"))).get("phase") != "over":
            lines = state.get("view", {}).get("messages", [])
            self._note(lines)
            if state.get("phase") == "answer" and self.habit != SILENT and self.random.random() < WRITING:
                self._write(state, next(written), lines[-1]["number"] if lines else 0)
        is_over.set()
        listener.join()

    def _note(self, lines: list[dict[str, Any]]) -> None:
        if lines:
            self.seen.readings.add((self.token, tuple((line["number"], line["text"]) for line in lines)))

    def _listen(self, is_over: threading.Event) -> None:
        """Keep the list that a page would show: each state replaces it, and pushed messages are added to it."""
        while not is_over.wait(POLL_SECONDS):
            with suppress(OSError, WebSocketException), socket_to(self.address()) as socket:
                lines: list[dict[str, Any]] = []
                while not is_over.is_set():
                    with suppress(TimeoutError):
                        news = json.loads(socket.recv(POLL_SECONDS))
                        lines = news["view"]["messages"] if "view" in news else lines + news.get("messages", [])
                        self._note(lines)

    def _write(self, state: dict[str, Any], index: int, last_read: int) -> None:
        """Send one message until it is taken or refused, sometimes twice at once."""
        text = f"I, {self.word}, make my point {index}."
        message = {"round": state["round"], "step": state["step"], "text": text, "key": f"k{index}", "seen": last_read}
        receipts: list[dict[str, Any]] = []
        while not (any(receipts) or self.stop.is_set()):
            copies = 1 + (self.random.random() < MISCHIEF)
            self.seen.mischief["resent_message"] += copies - (not receipts)
            with ThreadPoolExecutor() as at_once:
                ways = self.random.choices([post, send], k=copies)
                sent = [at_once.submit(way, self.address(), message, "message") for way in ways]
                if self.habit == ERASES_IN_PLAY and index == ERASING_MESSAGE:
                    self.erase()
            if not any(receipts := [each.result() for each in sent]):
                self.stop.wait(POLL_SECONDS)
        for receipt in receipts:
            if "number" in receipt:
                self.seen.receipts.add((self.token, receipt["number"], text))
                self.seen.note_progress()
