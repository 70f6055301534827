"""Scripted players: seeded rules that stand in for people in rehearsals and simulations."""

from collections.abc import Sequence
from typing import cast

from django.db import transaction
from django.db.models import QuerySet
from django.utils.functional import SimpleLazyObject

from sessions import engine
from sessions.engine.views import views_of
from sessions.game import View, game_of
from sessions.models import Seat, Session, Turn
from sessions.models.play import TALKING


def awaited() -> QuerySet[Turn]:
    """Return the turns and asks that scripted seats have to answer."""
    return Turn.objects.filter(settled_at=None, status=Turn.Status.OPEN, seat__kind=Seat.Kind.SCRIPTED).exclude(TALKING)


def is_asked(session: Session) -> bool:
    """Whether a conversation waits for a scripted seat."""
    if not game_of(session).has_steps:
        return False
    return awaited().filter(session=session, session__status=Session.Status.RUNNING, repeat__gt=0).exists()


def play_scripted(session: Session, most: int | None = None) -> None:
    """Answer the open turns of the session's scripted seats, or the first so many of them."""
    game = game_of(session)
    turns = list((session.turns.all() & awaited()).select_related("seat")[:most])
    # Views are most of the work, and a game's rule may do without them.
    shown = cast(Sequence[View], SimpleLazyObject(lambda: views_of(session, turns)))
    moves = []
    for turn, view in zip(turns, game.scripted_views(session, turns, shown) if turns else (), strict=True):
        random = session.random("scripted", *turn.topic, turn.seat.position, *[turn.repeat] * bool(turn.repeat))
        moves.append(game.scripted(session.at(turn.round).settings, view, random))
    with transaction.atomic():
        for turn, move in zip(turns, moves, strict=True):
            engine.record(turn, move)
    if len(turns) != most or not awaited().filter(session=session).exists():
        engine.advance(session.id)
