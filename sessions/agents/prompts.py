"""From a game's prompt to a request for a model."""

import hashlib
import json
from typing import Any

from language import chat
from sessions.game import GAMES, Prompt
from sessions.models import Session
from studies.figures import find_figure, flatten
from studies.models import Condition


def image_of(session: Session) -> bytes | None:
    return flatten(session.figure, session.settings.background) if session.figure else None


def request_for(settings: Any, prompt: Prompt, image: bytes | None) -> chat.Request:
    # The figure comes first: it is the same in every round, so a server can cache it.
    content = [chat.image_part(image), chat.text_part(prompt.user)] if image else prompt.user
    system = [{"role": "system", "content": prompt.system}] if prompt.system.strip() else []
    messages = [*system, {"role": "user", "content": content}]
    return chat.Request(messages, settings.temperature, settings.max_tokens, prompt.schema)


def longest_request(condition: Condition) -> chat.Request:
    game, settings = GAMES[condition.game], condition.settings
    name, image = getattr(settings, "figure", None), None
    if name:
        image = flatten(find_figure(condition.study, name), settings.background)  # type: ignore[attr-defined]
    return request_for(settings, game.prompt(settings, game.longest_view(settings)), image)


def prompt_hash(request: chat.Request) -> str:
    return hashlib.sha256(json.dumps(request.messages).encode()).hexdigest()
