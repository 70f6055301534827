"""A fast, scriptable OpenAI-protocol server on loopback, for tests and benchmarks. Its replies are synthetic.

As a program: python -m benchmarks.loopback --port 8900 --delay 2
"""

import argparse
import asyncio
import base64
import contextlib
import json
import math
import random
import re
import ssl
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from io import BytesIO
from typing import Any, Self, cast

from PIL import Image

from games.opinion.replies.stances import LABELS
from language.endpoint_check import COLOUR_QUESTION, COLOURS
from language.prompt_size import estimate_tokens, text_of

VOCABULARY = """
rules evidence risk public trust cost benefit safety freedom markets experts history harm progress fairness
citizens policy future balance caution growth duty science oversight choice burden reform data law community
suggests limits protects weakens supports demands shapes delays improves threatens careful urgent shared local
"""
WORDS = VOCABULARY.split()
ANIMALS = ("fox", "rabbit", "swan", "cat", "dancer", "camel", "goose", "runner")
POSES = ("sitting", "leaning", "resting", "turning", "waiting", "kneeling")

Body = dict[str, Any]


@dataclass
class Answer:
    """How to answer one request. With a `body`, that is sent as it is; otherwise `content` is wrapped as a reply."""

    content: str | None = None
    finish_reason: str = "stop"
    status: int = 200
    body: Any = None
    headers: dict[str, str] = field(default_factory=dict)
    delay: float | None = None
    prompt_tokens: int | None = None
    trickle: bool = False
    hang_up: bool = False
    release: threading.Event | None = None


def error(status: int, message: str, code: str = "", **headers: str) -> Answer:
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return Answer(status=status, body={"error": {"message": message, "code": code}}, headers=named)


def prompt_text(body: Body) -> str:
    """All the text of a request's messages."""
    return text_of(body["messages"])


def colour_asked(body: Body) -> str | None:
    """The right answer, if the request is the endpoint check's question about a picture."""
    match body["messages"][-1]["content"]:
        case [{"image_url": {"url": url}}, {"text": text}] if text == COLOUR_QUESTION:
            pixel = Image.open(BytesIO(base64.b64decode(url.partition(",")[2]))).getpixel((0, 0))
            return next(name for name, colour in COLOURS.items() if colour == pixel)
    return None


def example_of(schema: Body, draw: random.Random) -> object:
    """A value that fits a JSON schema, with the keywords that games and questions use."""
    low: Any = schema.get("minimum", min(0, schema.get("maximum", 0)))
    high = schema.get("maximum", low + 1)
    match schema:
        case {"const": value}:
            return value
        case {"enum": options}:
            return draw.choice(options)
        case {"anyOf": [first, *_]} | {"oneOf": [first, *_]}:
            return example_of(first, draw)
        case {"type": [first, *_]}:
            return example_of(schema | {"type": first}, draw)
        case {"properties": properties}:
            return {name: example_of(each, draw) for name, each in properties.items()}
        case {"type": "array", "items": {"enum": options}}:
            return draw.sample(options, schema.get("minItems", 1))
        case {"type": "array"}:
            return [example_of(schema.get("items", {}), draw) for _ in range(schema.get("minItems", 1))]
        case {"type": "integer"}:
            return draw.randint(math.ceil(low), math.floor(high))
        case {"type": "number"}:
            return draw.choice([low, (low + high) / 2, high])
        case {"type": "boolean"}:
            return draw.random() < 0.5
    return draw.choice(WORDS).ljust(schema.get("minLength", 0), "s")[: schema.get("maxLength")]


class Loopback:
    """Answers come from `script` while it lasts, then from `respond`, and otherwise fit the schema or game."""

    def __init__(
        self,
        delay: float = 0,
        *,
        host: str = "127.0.0.1",
        port: int = 0,
        record: bool = True,
        serial: bool = False,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        self.delay = delay
        self.script: deque[Answer | str] = deque()
        self.respond: Callable[[Body], Answer | str | None] = lambda body: None
        self.requests: list[Body] = []
        self.headers: list[dict[str, str]] = []
        self.count = self.active = self.peak = 0
        self._host, self._port, self._record, self._tls = host, port, record, tls
        self._turnstile = asyncio.Lock() if serial else contextlib.nullcontext()

    def __enter__(self) -> Self:
        ready = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve(ready)), daemon=True)
        self._thread.start()
        if not ready.wait(30):
            raise OSError(f"The loopback server could not listen on port {self._port}")
        return self

    def __exit__(self, *exception: object) -> None:
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()

    async def _serve(self, ready: threading.Event) -> None:
        self._loop, self._stop = asyncio.get_running_loop(), asyncio.Event()
        server = await asyncio.start_server(self._connection, self._host, self._port, backlog=1024, ssl=self._tls)
        self.url = f"{'https' if self._tls else 'http'}://{self._host}:{server.sockets[0].getsockname()[1]}/v1"
        ready.set()
        await self._stop.wait()
        server.close()

    async def _connection(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.suppress(OSError, EOFError, asyncio.CancelledError), contextlib.closing(writer):
            while True:
                first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
                headers = {name.lower(): value for name, _, value in (line.partition(": ") for line in lines)}
                raw = await reader.readexactly(int(headers.get("content-length", 0)))
                if not first.startswith("POST /v1/chat/completions"):
                    await self._send(writer, error(404, "Not found"), {})
                    continue
                body = json.loads(raw)
                self.count += 1
                if self._record:
                    self.requests.append(body)
                    self.headers.append(headers)
                self.active += 1
                self.peak = max(self.peak, self.active)
                try:
                    answer = self._answer(body)
                    async with self._turnstile:
                        await asyncio.sleep(self.delay if answer.delay is None else answer.delay)
                    while answer.release and not answer.release.is_set() and not reader.at_eof():
                        await asyncio.sleep(0.01)
                finally:
                    self.active -= 1
                if answer.hang_up:
                    return
                await self._send(writer, answer, body)

    def _answer(self, body: Body) -> Answer:
        answer = self.script.popleft() if self.script else self.respond(body)
        if not isinstance(answer, Answer):
            answer = Answer(answer)
        if answer.content is None and answer.body is None:
            return Answer(**{**vars(answer), "content": self._invent(body)})
        return answer

    def _invent(self, body: Body) -> str:
        if colour := colour_asked(body):
            return colour
        draw = random.Random(self.count)
        schema = body.get("response_format", {}).get("json_schema", {}).get("schema", {})
        if {"speak", "message"} <= schema.get("properties", {}).keys():
            draw.seed(prompt_text(body))  # The same prompt gets the same reply, so a simulation can be repeated.
            message = " ".join(draw.choices(WORDS, k=draw.randint(2, 12)))
            speech = {"speak": True, "message": message} if draw.random() < 0.7 else {"speak": False, "message": ""}
            return json.dumps(cast(Body, example_of(schema, draw)) | speech)
        if schema.get("properties") and not {"stance", "justification"} & schema["properties"].keys():
            return json.dumps(example_of(schema, draw))
        if "response_format" not in body and not re.search("justif", prompt_text(body), re.IGNORECASE):
            return f"A {draw.choice(POSES)} {draw.choice(ANIMALS)} seen in sketch {self.count}."
        stance = draw.randint(-2, 2)
        text = f"Point {self.count}: {' '.join(draw.choices(WORDS, k=58))}."
        return json.dumps({"stance": LABELS[stance], "value": stance, "justification": text})

    async def _send(self, writer: asyncio.StreamWriter, answer: Answer, request: Body) -> None:
        body = answer.body
        if body is None:
            message = {"role": "assistant", "content": answer.content}
            usage = {
                "prompt_tokens": answer.prompt_tokens or estimate_tokens(request["messages"]),
                "completion_tokens": len(answer.content or "") // 4 + 1,
            }
            choice = {"index": 0, "message": message, "finish_reason": answer.finish_reason}
            body = {"object": "chat.completion", "model": request["model"], "choices": [choice], "usage": usage}
        payload = body if isinstance(body, bytes) else json.dumps(body).encode()
        length = 10**6 if answer.trickle else len(payload)
        headers = {"Content-Type": "application/json", "Content-Length": length, **answer.headers}
        head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        writer.write(f"HTTP/1.1 {answer.status} Loopback\r\n{head}\r\n".encode() + (b"" if answer.trickle else payload))
        await writer.drain()
        while answer.trickle:
            writer.write(b" ")
            await writer.drain()
            await asyncio.sleep(0.02)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--delay", type=float, default=0, help="seconds before each reply")
    options = parser.parse_args()
    with Loopback(options.delay, port=options.port, record=False) as server, contextlib.suppress(KeyboardInterrupt):
        print(server.url, flush=True)
        threading.Event().wait()
