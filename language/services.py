"""What particular hosted services do with a request that their replies do not show."""

from collections.abc import Mapping
from urllib.parse import urlsplit

from language import chat

OPENROUTER, ANTHROPIC = "openrouter.ai", "anthropic.com"


def _is_at(url: str, domain: str) -> bool:
    return f".{urlsplit(url).hostname}".endswith(f".{domain}")


def is_router(url: str) -> bool:
    return _is_at(url, OPENROUTER)


def pinned_providers(url: str, fields: Mapping[str, object]) -> list[str]:
    """The only providers to which OpenRouter may pass a request with these further fields. Empty if it may choose."""
    match fields.get("provider") if is_router(url) else None:
        case {"only": [_, *_] as names} | {"order": [_, *_] as names, "allow_fallbacks": False}:
            return [str(name) for name in names]
    return []


def cautions(target: chat.Target, request: chat.Request) -> list[str]:
    found = []
    if _is_at(target.url, OPENROUTER) and not pinned_providers(target.url, request.extra):
        found.append(
            "OpenRouter spreads calls over providers, also those that keep data or ignore a setting, and the consent "
            'form names none of them. Pin one in the further request fields: provider = {only = ["NAME"], '
            'require_parameters = true, data_collection = "deny"}.'
        )
    if _is_at(target.url, ANTHROPIC):
        if (request.temperature or 0) > 1:
            found.append(
                f"Anthropic caps the temperature at 1, so the recorded {request.temperature:g} will not apply."
            )
        if request.reasoning_effort:
            found.append("Anthropic ignores reasoning_effort. Set `thinking` in the further request fields instead.")
        if request.schema:
            found.append("Anthropic ignores response_format, so only the prompt asks for JSON.")
    return found
