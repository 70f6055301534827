"""Scripted players: seeded rules that stand in for people in rehearsals and simulations."""

from django.db import transaction
from django.db.models import QuerySet

from sessions import engine
from sessions.engine.views import views_of
from sessions.game import game_of
from sessions.models import Seat, Session, Turn
from sessions.models.play import TALKING


def awaited() -> QuerySet[Turn]:
    """Return the turns and asks that scripted seats have to answer."""
    return Turn.objects.filter(settled_at=None, status=Turn.Status.OPEN, seat__kind=Seat.Kind.SCRIPTED).exclude(TALKING)


def is_asked(session: Session) -> bool:
    """Whether a conversation waits for a scripted seat."""
    return awaited().filter(session=session, session__status=Session.Status.RUNNING, repeat__gt=0).exists()


def play_scripted(session: Session) -> None:
    """Answer the open turns of the session's scripted seats."""
    game = game_of(session)
    waiting = session.turns.all() & awaited()
    turns = list(waiting.select_related("seat"))
    views = game.scripted_views(session, turns, views_of(session, turns)) if turns else []
    with transaction.atomic():
        for turn, view in zip(turns, views, strict=True):
            random = session.random("scripted", *turn.topic, turn.seat.position, *[turn.repeat] * bool(turn.repeat))
            engine.record(turn, game.scripted(session.at(turn.round).settings, view, random))
    engine.advance(session.id)
