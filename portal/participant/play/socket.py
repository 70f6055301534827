"""A player's WebSocket: states go down it, and answers, messages and drafts come up."""

import asyncio
import json
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl

from channels.generic.websocket import AsyncWebsocketConsumer
from django.db import connection
from django.urls import path

from language.errors import InputError
from portal.participant.answer_watermark import unstored_answer
from portal.participant.play.answers import MAX_ROUND, Receipt, take_answer, take_message
from portal.participant.play.state import seats_played
from portal.participant.play.watcher import Player, watcher
from sessions import engine
from sessions.game import clean_text

log = logging.getLogger(__name__)

MAX_DRAFT = 10_000

# These threads keep their database connections. Storing has its own, so that no receipt waits behind an embedding.
_storing = ThreadPoolExecutor(2, "storing")
_scoring = ThreadPoolExecutor(2, "scoring")


def _guarded(step: Callable[..., Any], *arguments: object) -> Any:
    """None after a fault. The page then tries again, and the clock finishes what is left."""
    try:
        return step(*arguments)
    except Exception:
        log.exception("A player's message could not be handled")
        connection.close()
        return None


def _seat_of(token: str, query: bytes) -> list[tuple[int, int]]:
    game = dict(parse_qsl(query.decode("latin-1"))).get("game", "")
    return list(seats_played(token, game).values_list("session", "id"))


class PlayerSocket(AsyncWebsocketConsumer):
    player: Player | None = None

    async def dispatch(self, message: dict[str, Any]) -> None:
        # The base class visits the database thread for every message, which most of these do not need.
        await getattr(self, message["type"].replace(".", "_"))(message)

    async def connect(self) -> None:
        loop = asyncio.get_running_loop()
        token, query = self.scope["url_route"]["kwargs"]["token"], self.scope.get("query_string", b"")
        found = await loop.run_in_executor(_storing, _guarded, _seat_of, token, query)
        if not found:
            await self.close()
            return
        await self.accept()
        session_id, seat_id = found[0]
        self.player = Player(session_id, seat_id, lambda text: asyncio.run_coroutine_threadsafe(self.send(text), loop))
        watcher.players.add(self.player)
        watcher.wake()

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        """Every message gets a reply, so that the page can tell a quiet socket from a dead one."""
        message, reply = None, dict[str, object]()
        with suppress(ValueError, RecursionError):
            message = json.loads(text_data or "")
        if self.player and isinstance(message, dict):
            if "answer" in message:
                reply = {"receipt": await self._store(take_answer, self.player, message["answer"])}
            elif isinstance(said := message.get("message"), dict):
                reply = {"receipt": await self._store(take_message, self.player, said), "key": str(said.get("key"))}
            elif type(message.get("round")) is int and 0 <= message["round"] < MAX_ROUND:
                with suppress(InputError):
                    if (draft := message.get("draft")) == "" or clean_text(draft, MAX_DRAFT):
                        step = str(message.get("step", ""))[:MAX_DRAFT]
                        watcher.drafts[self.player.seat_id] = message["round"], step, str(draft)[:MAX_DRAFT]
        await self.send(json.dumps(reply))

    async def _store(self, take: Callable[..., Receipt], player: Player, form: object) -> dict[str, Any] | None:
        with unstored_answer() as arrived_at:
            receipt = await asyncio.get_running_loop().run_in_executor(
                _storing, _guarded, take, player.seat_id, form, arrived_at
            )
        if receipt and receipt.turn:
            _scoring.submit(_guarded, engine.follow_up, receipt.turn)
        return receipt.body if receipt else None

    async def disconnect(self, code: int) -> None:
        watcher.players.discard(self.player)


routes = [path("p/<slug:token>/socket/", PlayerSocket.as_asgi())]
