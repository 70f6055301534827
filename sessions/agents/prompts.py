"""From a game's prompt to a request for a model."""

import hashlib
import json
from typing import Any

from language import chat
from sessions.game import GAMES, Prompt
from sessions.models import Session
from studies.figures import find_figure, flatten
from studies.models import Study


def image_of(session: Session) -> bytes | None:
    return flatten(session.figure, session.settings.background) if session.figure else None


def request_for(settings: Any, prompt: Prompt, image: bytes | None) -> chat.Request:
    # The figure comes first: it is the same in every round, so a server can cache it.
    content = [chat.image_part(image), chat.text_part(prompt.user)] if image else prompt.user
    system = [{"role": "system", "content": prompt.system}] if prompt.system.strip() else []
    messages: list[dict[str, Any]] = [*system, {"role": "user", "content": content}]
    return chat.Request(messages, settings.temperature, settings.max_tokens, prompt.schema)


def longest_request(study: Study | None, game: str, settings: Any) -> chat.Request:
    name = getattr(settings, "figure", None)
    image = flatten(find_figure(study, name), settings.background) if name else None
    return request_for(settings, GAMES[game].prompt(settings, GAMES[game].longest_view(settings)), image)


def prompt_hash(request: chat.Request) -> str:
    return hashlib.sha256(json.dumps(request.messages).encode()).hexdigest()
