"""Serves one small model on loopback over the OpenAI protocol, for trying things out.

    python -m language.local_model --port 8901 [--model NAME]

The first start downloads the model into the Hugging Face cache. The port opens once the model is loaded.
"""

import argparse
import asyncio
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from language.errors import InputError
from language.local_writer import Abandoned, Model, Writer

DEFAULT_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
# Small enough to download and run without being asked twice.
SMALL_MODELS = (DEFAULT_MODEL, "HuggingFaceTB/SmolLM2-360M-Instruct", "HuggingFaceTB/SmolLM2-135M-Instruct")
CONCURRENCY = 1
DEFAULT_TOKENS = 256


def completion(model: Model, body: dict[str, Any], hung_up: threading.Event) -> dict[str, Any]:
    if hung_up.is_set():
        raise Abandoned
    limit = body.get("max_completion_tokens") or body.get("max_tokens") or DEFAULT_TOKENS
    writer = Writer(model, model.inputs(body["messages"]), float(body.get("temperature", 1)), limit, hung_up.is_set)
    content, finish_reason = writer.write(body.get("response_format", {}).get("json_schema", {}).get("schema"))
    choice = {"index": 0, "message": {"role": "assistant", "content": content}, "finish_reason": finish_reason}
    usage = {"prompt_tokens": writer.prompt_tokens, "completion_tokens": len(writer.tokens)}
    return {"object": "chat.completion", "model": body["model"], "choices": [choice], "usage": usage}


def application(name: str) -> Any:
    from starlette.applications import Starlette
    from starlette.middleware import Middleware
    from starlette.middleware.trustedhost import TrustedHostMiddleware
    from starlette.requests import Request
    from starlette.responses import JSONResponse
    from starlette.routing import Route

    model = Model(name)
    one_at_a_time = ThreadPoolExecutor(CONCURRENCY)

    def refusal(status: int, message: str) -> JSONResponse:
        return JSONResponse({"error": {"message": message}}, status)

    async def models(request: Request) -> JSONResponse:
        return JSONResponse({"object": "list", "data": [{"id": name, "object": "model"}]})

    async def chat(request: Request) -> JSONResponse:
        hung_up = threading.Event()
        try:
            body = await request.json()
            if body["model"] != name:
                return refusal(404, f"That model is not served here, only {name}.")
            work = asyncio.wrap_future(one_at_a_time.submit(completion, model, body, hung_up))
            while not (await asyncio.wait([work], timeout=0.2))[0]:
                if await request.is_disconnected():
                    hung_up.set()
            return JSONResponse(work.result())
        except InputError as error:
            return refusal(400, str(error))
        except (Abandoned, LookupError, TypeError, ValueError, AttributeError, OSError):
            return refusal(400, "The request could not be read.")

    return Starlette(
        routes=[Route("/v1/models", models), Route("/v1/chat/completions", chat, methods=["POST"])],
        middleware=[Middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])],
    )


def main() -> None:
    import uvicorn

    parser = argparse.ArgumentParser(description="Serve one small model on loopback, for trying things out.")
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--model", default=DEFAULT_MODEL, help="a Hugging Face name, or a folder")
    options = parser.parse_args()
    # Leave a core to the site: torch's threads slow to a crawl when they have to share.
    os.environ.setdefault("OMP_NUM_THREADS", str(min(4, max(1, (os.cpu_count() or 2) - 1))))
    try:
        served = application(options.model)
    except InputError as error:
        sys.exit(str(error))
    print(f"Serving {options.model} at http://127.0.0.1:{options.port}/v1", file=sys.stderr)
    uvicorn.run(served, host="127.0.0.1", port=options.port, log_level="warning")


if __name__ == "__main__":
    main()
