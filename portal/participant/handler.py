"""Serves participants' requests from a few lasting threads, and their polls in batches.

Django's own handler starts a thread for each request and, on SQLite, opens the database again. That costs more than
most of these pages, and in a burst hundreds of such threads would compete for the GIL with those that settle rounds.
"""

import asyncio
import logging
import re
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext, suppress
from typing import IO, Any, TypeVar

from django.core.exceptions import RequestAborted
from django.core.handlers.asgi import ASGIHandler
from django.db import close_old_connections, connection
from django.http import HttpResponse, HttpResponseBase, JsonResponse, StreamingHttpResponse
from django.utils import timezone

from portal.participant.answer_watermark import unstored_answer
from portal.participant.polls import News, Poll, answer_polls
from portal.participant.shared_computer import CLOSED
from studies.request_cache import DesignCache

log = logging.getLogger(__name__)

Message = dict[str, Any]
Receive = Callable[[], Awaitable[Any]]
Send = Callable[[Any], Awaitable[None]]
Application = Callable[..., Awaitable[None]]
Result = TypeVar("Result")

PAGE_THREADS = 3
JOIN_THREADS = 8  # Admitting someone may wait for their recruitment platform, which must hold up no page.
BATCH_SECONDS = 0.4
# Leaving and a copy of one's data can take long, so they get threads of their own as researchers' pages do.
_OURS = re.compile(r"/static/|/join/|/p/(?![^/]+/(leave|data)/)")
_POLL, _PLAIN_POLL = re.compile(r"/p/([\w-]+)/pulse/", re.ASCII), re.compile(rb"step=(\w*)")


def _with_connection(step: Callable[[], Result]) -> Result:
    """PostgreSQL's goes back to the pool afterwards. SQLite's stays open, as opening it costs more than a page."""
    try:
        return step()
    finally:
        if connection.vendor == "sqlite":
            connection.close_at = None
        close_old_connections()


class PollBatcher:
    """Answers all the polls that arrive within `BATCH_SECONDS` with one set of queries."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "polls")
        self._waiting: dict[asyncio.Future[Message], Poll] = {}
        self._batch: asyncio.Task[dict[str, News]] | None = None
        self._one_batch = asyncio.Lock()

    async def news(self, poll: Poll, receive: Receive) -> News | None:
        """Returns None for an unknown link and after a fault. The ordinary view then answers."""
        self._batch = self._batch or asyncio.create_task(self._answer_all())
        hung_up = asyncio.ensure_future(receive())
        self._waiting[hung_up] = poll
        try:
            return (await asyncio.shield(self._batch)).get(poll.token, {} if hung_up.done() else None)
        finally:
            hung_up.cancel()

    async def _answer_all(self) -> dict[str, News]:
        await asyncio.sleep(BATCH_SECONDS)
        async with self._one_batch:
            # A tab that was closed meanwhile gives no sign of life.
            polls = {poll for hung_up, poll in self._waiting.items() if not hung_up.done()}
            self._waiting, self._batch = {}, None
            try:
                loop = asyncio.get_running_loop()
                return await loop.run_in_executor(self._thread, _with_connection, lambda: answer_polls(polls))
            except Exception as error:
                log.error("Answering the pages' polls together failed with %s", type(error).__name__)
                return {}


class ParticipantHandler(ASGIHandler):
    def __init__(self, others: Application) -> None:
        self.load_middleware(is_async=False)
        self._others, self._polls, self._designs = others, PollBatcher(), DesignCache()
        self._page_threads = ThreadPoolExecutor(PAGE_THREADS, "pages")
        self._join_threads = ThreadPoolExecutor(JOIN_THREADS, "joins")

    async def __call__(self, scope: Any, receive: Receive, send: Send) -> None:
        if not _OURS.match(scope["path"]):
            await self._others(scope, receive, send)
            return
        with suppress(RequestAborted), closing(await self.read_body(receive)) as body:
            response = await self._poll(scope, body, receive) or await self._page(scope, body)
            await self.send_response(response, send)

    async def _poll(self, scope: Message, body: IO[bytes], receive: Receive) -> HttpResponse | None:
        if not (scope["method"] == "POST" and (address := _POLL.fullmatch(scope["path"]))):
            return None
        if any(name == b"cookie" and CLOSED.encode() in value for name, value in scope["headers"]):
            return None
        plain = _PLAIN_POLL.fullmatch(body.read())
        body.seek(0)
        news = await self._polls.news(Poll(address[1], plain[1].decode()), receive) if plain else None
        return None if news is None else JsonResponse(news, headers={"X-Content-Type-Options": "nosniff"})

    async def _page(self, scope: Message, body: IO[bytes]) -> HttpResponseBase:
        threads = self._join_threads if scope["path"].startswith("/join/") else self._page_threads
        has_deadline = scope["path"].endswith(("/answer/", "/message/"))
        with unstored_answer() if has_deadline else nullcontext(timezone.now()) as arrived_at:
            stamped = scope | {"arrived_at": arrived_at}
            return await asyncio.get_running_loop().run_in_executor(threads, self._respond, stamped, body)

    def _respond(self, scope: Message, body: IO[bytes]) -> HttpResponseBase:
        request, refusal = self.create_request(scope | {"designs": self._designs}, body)
        if request is None:
            return refusal or HttpResponse(status=400)
        response = _with_connection(lambda: self.get_response(request))
        with closing(response):
            if isinstance(response, StreamingHttpResponse):  # a static file, and they are all small
                whole = HttpResponse(response.getvalue(), status=response.status_code)
                whole.headers = response.headers
                return whole
            return response
