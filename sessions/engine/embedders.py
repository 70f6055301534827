"""Having a session's embedder loaded before a round needs it, and telling whether it can read the texts."""

import logging
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache

from django.db.models import Q

from language import legibility
from language.embedder import embed_one, load
from language.errors import InputError
from sessions.engine.conversation import messages
from sessions.game import GAMES, game_of
from sessions.models import Session, Turn
from studies.bulk import update_rows
from studies.models import Condition

log = logging.getLogger(__name__)

LATEST_TEXTS = 200
EMBEDDED_AT_ONCE = 200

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
    # A sweep's sessions count only once they play, since tens of thousands can be waiting.
    unended = Q(status__in=Session.UNENDED, sweep=None) | Q(status=Session.Status.RUNNING)
    sessions = Session.objects.filter(unended, design__game__in=games).order_by()
    _start_loading(set(sessions.values_list("design__embedder", flat=True)))


def load_for(sessions: Iterable[Session]) -> None:
    """Start to load the embedders of these sessions."""
    games = {name for name, game in GAMES.items() if game.needs_embeddings}
    _start_loading({each.design["embedder"] for each in sessions if each.design["game"] in games})


def _start_loading(models: set[str]) -> None:
    for model in models - _asked_for:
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


def embed_answers(session: Session) -> None:
    """Store the embeddings of a large simulation's latest answers, or settling its round would take a minute."""
    if not game_of(session).needs_embeddings:
        return
    answered = session.turns.filter(settled_at=None, status=Turn.Status.ANSWERED, embedding=None).exclude(text="")
    turns = list(answered.only("session", "text")[:EMBEDDED_AT_ONCE])
    for turn in turns:
        turn.embedding = _simulated_vector(turn.text, session.design["embedder"])
    if not turns:
        return
    with messages.locked(session.id):
        due = set(Turn.objects.filter(id__in=[t.id for t in turns], settled_at=None).values_list("id", flat=True))
        update_rows([turn for turn in turns if turn.id in due], ["embedding"])


@lru_cache(maxsize=4096)
def _simulated_vector(text: str, model: str) -> bytes:
    """Agents repeat each other. No person's words are kept here."""
    return embed_one(text, model).tobytes()


def unread_warning(session: Session) -> str:
    """A warning if the session is scored on texts that its embedder cannot read, or else ""."""
    if not game_of(session).needs_embeddings:
        return ""
    texts = set(session.turns.exclude(text="").order_by("-id").values_list("text", flat=True)[:LATEST_TEXTS])
    try:
        return legibility.warning_about(texts, session.settings.embedder)
    except InputError as error:
        return str(error)
