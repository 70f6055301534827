"""Texts that a researcher hid. The same words stay hidden in every other turn of the session, whoever repeats them.

A message is hidden alone, since in a conversation many people write "ok".
"""

from django.db.models import BigIntegerField, QuerySet, TextField
from django.utils import timezone

from sessions.engine.conversation import closing
from sessions.game import game_of
from sessions.models import Session, Turn
from studies.prepared import Parameter, prepared


def hide(session: Session, turn: Turn, is_hidden: bool = True) -> None:
    same = session.turns.filter(id=turn.id)
    if not turn.repeat and game_of(session).has_free_text(session.settings):
        same |= session.turns.own().filter(text__in=same.exclude(text="").values("text"))
    same.update(is_hidden=is_hidden)
    if is_hidden:
        drop_replies(session)


def drop_replies(session: Session) -> None:
    """End the messages that machines are writing, which may paraphrase a text that has gone. They are asked afresh."""
    closing.cancel_unreleased(session.turns.exclude(status=Turn.Status.WAITING), timezone.now())


def is_hidden(session: Session, text: str) -> bool:
    return (
        bool(text)
        and game_of(session).has_free_text(session.settings)
        and _hidden_alike().exists(session=session.id, text=text)
    )


@prepared
def _hidden_alike() -> QuerySet[Turn, tuple[int]]:
    alike = {"session": Parameter("session", BigIntegerField()), "text": Parameter("text", TextField())}
    return Turn.objects.own().filter(is_hidden=True, **alike).values_list("id")
