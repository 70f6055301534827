"""Having a session's embedder loaded before a round needs it, and telling whether it can read the texts."""

import logging
from concurrent.futures import ThreadPoolExecutor

from language import legibility
from language.embedder import load
from language.errors import InputError
from sessions.game import GAMES, game_of
from sessions.models import Session
from studies.models import Condition

log = logging.getLogger(__name__)

LATEST_TEXTS = 200

_loader = ThreadPoolExecutor(1, "embedders")
_asked_for: set[str] = set()
_loading: set[str] = set()


def check_embedder(condition: Condition) -> None:
    """Fetch and export it, or refuse. That can take a minute, so no transaction may be open."""
    for each in condition.games:
        if GAMES[each.game].needs_embeddings:
            load(each.settings.embedder)


def load_ahead() -> None:
    """Start to load, in this process, the embedders of the sessions that are gathering or playing."""
    games = [name for name, game in GAMES.items() if game.needs_embeddings]
    sessions = Session.objects.filter(status__in=Session.UNENDED, design__game__in=games)
    for model in set(sessions.values_list("design__embedder", flat=True)) - _asked_for:
        _asked_for.add(model)
        _loading.add(model)
        _loader.submit(_load, model)


def is_loading(model: str) -> bool:
    return model in _loading


def _load(model: str) -> None:
    try:
        load(model)
    except InputError as error:
        log.error("%s", error)
    finally:
        _loading.discard(model)


def unread_warning(session: Session) -> str:
    """A warning if the session is scored on texts that its embedder cannot read, or else ""."""
    if not game_of(session).needs_embeddings:
        return ""
    texts = set(session.turns.exclude(text="").order_by("-id").values_list("text", flat=True)[:LATEST_TEXTS])
    try:
        return legibility.warning_about(texts, session.settings.embedder)
    except InputError as error:
        return str(error)
