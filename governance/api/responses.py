"""Files and refusals. Whatever is not a file is JSON."""

from collections.abc import AsyncIterator
from typing import IO, Any

from asgiref.sync import sync_to_async
from django.core.handlers.asgi import ASGIRequest
from django.http import FileResponse
from rest_framework.exceptions import NotFound, ValidationError
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.request import Request
from rest_framework.response import Response

from language.errors import InputError

CHUNK_BYTES = 1 << 18
CSV = "text/csv"
HTML = "text/html"
TOML = "application/toml"
ZIP = "application/zip"
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


class AlwaysJson(DefaultContentNegotiation):
    def select_renderer(self, request: Request, renderers: Any, format_suffix: Any = None) -> Any:
        return renderers[0], renderers[0].media_type


def refusal(error: Exception, context: dict[str, Any]) -> Response | None:
    """Every refusal is `{"detail": MESSAGE}`."""
    from rest_framework.views import exception_handler  # which imports this module, through the settings

    if isinstance(error, ValidationError) and isinstance(error.detail, dict):
        error = InputError(_in_words(error.detail))
    if isinstance(error, InputError):
        return Response({"detail": str(error)}, status=400)
    return exception_handler(error, context)


def _in_words(problems: object) -> str:
    if isinstance(problems, dict):
        return " ".join(f"{name}: {_in_words(why)}" for name, why in problems.items())
    return " ".join(map(_in_words, problems)).strip() if isinstance(problems, list) else str(problems)


def missing(what: str) -> NotFound:
    return NotFound(f"There is no such {what}, or you have no access to it.")


def download(request: Request, file: IO[bytes], name: str, media_type: str) -> FileResponse:
    """Send a finished file and close it. Its length is stated, so a broken download cannot pass for a whole one."""
    file.seek(0)
    content_type = f"{media_type}; charset=utf-8" if media_type == CSV else media_type
    response = FileResponse(file, as_attachment=True, filename=name, content_type=content_type)
    if isinstance(request._request, ASGIRequest):
        # Django would read an ordinary file into memory whole before it sends anything.
        response.streaming_content = _chunks(file)
    return response


async def _chunks(file: IO[bytes]) -> AsyncIterator[bytes]:
    while chunk := await sync_to_async(file.read, thread_sensitive=False)(CHUNK_BYTES):
        yield chunk
