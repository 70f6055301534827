"""`python -m benchmarks.bare_loop URL CONCURRENCY FILE` sends a JSON file's requests as a short script would.

It stores nothing and waits for no round. It prints the seconds from its first request to its last reply.
"""

import asyncio
import json
import sys
import time
from pathlib import Path
from typing import Any

from openai import AsyncOpenAI, DefaultAsyncHttpxClient


async def send_all(url: str, concurrency: int, bodies: list[dict[str, Any]]) -> float:
    waiting = iter(bodies)
    async with AsyncOpenAI(
        base_url=url, api_key="none", http_client=DefaultAsyncHttpxClient(trust_env=False)
    ) as client:
        create = client.chat.completions.create

        async def send() -> None:
            for body in waiting:
                await create(**body)

        began = time.monotonic()
        await asyncio.gather(*(send() for _ in range(concurrency)))
        return time.monotonic() - began


if __name__ == "__main__":
    url, concurrency, file = sys.argv[1:]
    print(asyncio.run(send_all(url, int(concurrency), json.loads(Path(file).read_bytes()))))
