"""A player's WebSocket: states go down it, and drafts come up."""

import asyncio
import json
from typing import Any

from channels.db import database_sync_to_async
from channels.generic.websocket import AsyncWebsocketConsumer
from django.urls import path

from language.errors import InputError
from portal.play.watcher import Player, watcher
from sessions.game import clean_text
from sessions.models import Seat

MAX_DRAFT = 10_000


class PlayerSocket(AsyncWebsocketConsumer):
    player: Player | None = None

    async def dispatch(self, message: dict[str, Any]) -> None:
        # The base class visits the database thread for every message, which these never need.
        await getattr(self, message["type"].replace(".", "_"))(message)

    async def connect(self) -> None:
        seats = Seat.objects.filter(participant__token=self.scope["url_route"]["kwargs"]["token"])
        found = await database_sync_to_async(seats.values_list("session", "id").first)()
        if found is None:
            await self.close()
            return
        await self.accept()
        loop = asyncio.get_running_loop()
        self.player = Player(*found, send=lambda text: asyncio.run_coroutine_threadsafe(self.send(text), loop))
        watcher.players.add(self.player)
        watcher.wake()

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        """Any message is answered, so that the page can tell a quiet socket from a dead one."""
        try:
            message = json.loads(text_data or "")
            if self.player and type(message["round"]) is int:
                draft = message["draft"]
                if draft != "":
                    clean_text(draft, MAX_DRAFT)
                watcher.drafts[self.player.seat_id] = message["round"], draft[:MAX_DRAFT]
        except (ValueError, TypeError, KeyError, RecursionError, InputError):
            pass
        await self.send("{}")

    async def disconnect(self, code: int) -> None:
        watcher.players.discard(self.player)


routes = [path("p/<slug:token>/socket/", PlayerSocket.as_asgi())]
