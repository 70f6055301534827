"""The `openai` package's client, cut off from the environment and given a size cap.

Importing the package takes a second, so only a process that calls a model imports this module.
"""

import os
import ssl
from collections import defaultdict
from collections.abc import Mapping
from contextlib import aclosing
from functools import cache
from typing import Any

import httpx2

from language.chat_errors import ChatError, Fault, from_response
from language.errors import causes

# On import the package would turn its logging on, and configure the root logger.
_level = os.environ.pop("OPENAI_LOG", None)
import openai  # noqa: E402

if _level is not None:
    os.environ["OPENAI_LOG"] = _level

MAX_RESPONSE_BYTES = 2_000_000
CONNECT_SECONDS = 10


class _Client(openai.AsyncOpenAI):
    """Has one connection, no retries of its own, and follows no redirect."""

    def __init__(self, url: str, key: str) -> None:
        async def raise_for_status(response: httpx2.Response) -> None:
            """The package would read an error's body whole, however long."""
            if not response.is_success:
                raise from_response(response.status_code, await _read(response), response.headers, key)

        address = httpx2.URL(url.rstrip("/").removesuffix("/chat/completions"))
        http = httpx2.AsyncClient(
            timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
            verify=_tls(),
            trust_env=address.host not in ("127.0.0.1", "localhost", "::1"),
            event_hooks={"response": [raise_for_status]},
        )
        super().__init__(api_key="", admin_api_key="", base_url=address, max_retries=0, http_client=http)
        self.address = f"{self.base_url}chat/completions"

    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        """Leaves out the organisation, project and custom headers that the package takes from the environment."""
        return {"Accept": "application/json", "Content-Type": "application/json", "User-Agent": "Commonground"}


_tls = cache(httpx2.create_ssl_context)
# One client per connection: a shared pool rescans all its connections on every request.
_idle: defaultdict[tuple[str, str], list[_Client]] = defaultdict(list)


async def post(url: str, key: str, key_header: str, model: str, body: Mapping[str, Any]) -> str:
    """The text of a successful response, or a ChatError. The caller sets the deadline."""
    if not (key.isascii() and key.isprintable()):
        raise ChatError(Fault.KEY, "The key holds a character that cannot be sent. Enter it again.")
    headers: dict[str, str | openai.Omit] = {"Authorization": openai.omit}
    if key:
        headers |= {key_header: key} if key_header else {"Authorization": f"Bearer {key}"}
    idle = _idle[url, key]
    client = idle.pop() if idle else _new_client(url, key)
    try:
        # `chat.completions.create` would walk through the messages, which costs more than the rest of the call.
        response = await client.post(
            client.address,
            cast_to=httpx2.Response,
            body={"model": model, **body},
            options={"headers": headers, "security": {"bearer_auth": True}},
            stream=True,
        )
        async with aclosing(response):
            return await _read(response)
    except (openai.APIConnectionError, httpx2.HTTPError, OSError) as error:
        raise _connection_error(error) from None
    except ValueError:
        raise ChatError(Fault.REFUSED, "The request holds a character or number that cannot be sent.") from None
    finally:
        idle.append(client)


def _new_client(url: str, key: str) -> _Client:
    try:
        return _Client(url, key)
    except ImportError:
        problem = "A SOCKS proxy is set (see ALL_PROXY and HTTPS_PROXY). Install the package socksio, or unset it."
    except OSError:
        problem = "The certificates that SSL_CERT_FILE or SSL_CERT_DIR names cannot be read."
    except (httpx2.InvalidURL, ValueError):
        problem = "The endpoint's address, or the proxy's in ALL_PROXY, HTTPS_PROXY or HTTP_PROXY, is not valid."
    raise ChatError(Fault.SETUP, problem)


async def _read(response: httpx2.Response) -> str:
    received = bytearray()
    async for chunk in response.aiter_bytes():
        received += chunk
        if len(received) > MAX_RESPONSE_BYTES:
            raise ChatError(Fault.MALFORMED, "The server's response is over 2 MB.")
    return received.decode(errors="replace")


def _connection_error(error: BaseException) -> ChatError:
    """Names the innermost cause. Its own text is left out, since that may quote a header."""
    chain = causes(error)
    for each in chain:
        if isinstance(each, ssl.SSLCertVerificationError):
            advice = "If your institution signs its own, set SSL_CERT_FILE to its certificate."
            return ChatError(Fault.SETUP, f"The server's certificate is not trusted: {each.verify_message}. {advice}")
        if isinstance(each, ssl.SSLError) and each.reason in ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE"):
            return ChatError(Fault.SETUP, "The server does not speak TLS. Should its address begin with http://?")
    is_proxy = any(isinstance(each, httpx2.ProxyError) for each in chain)
    problem = "The proxy refused the connection" if is_proxy else "The server could not be reached, or hung up"
    return ChatError(Fault.UNREACHABLE, f"{problem} ({type(chain[-1]).__name__}).")
