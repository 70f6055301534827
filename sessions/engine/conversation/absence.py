"""Dropping people whose page has gone from a conversation. Someone who only reads is never dropped."""

from datetime import timedelta
from functools import partial

from django.db.models import QuerySet
from django.dispatch import receiver
from django.utils import timezone

from sessions import engine, signals
from sessions.engine import isolation, outages, rounds
from sessions.engine.conversation import closing, timing
from sessions.models import Seat, Session, Turn
from studies.talk_settings import FEWEST_ABSENT_SECONDS, TalkSettings


def _unseen() -> QuerySet[Turn]:
    """Return the own turns of the people in open conversations whose page has not been heard from lately."""
    talking = Turn.objects.talking().filter(seat__kind=Seat.Kind.HUMAN, session__status=Session.Status.RUNNING)
    return talking.exclude(seat__seen_at__gt=timezone.now() - timedelta(seconds=FEWEST_ABSENT_SECONDS))


def _absent(session: Session) -> list[Seat]:
    """Time counts only as far as the site has served pages, so that an outage makes nobody absent."""
    served, absent = outages.last_served(timezone.now()), []
    for turn in _unseen().filter(session=session).select_related("seat").order_by("seat__position"):
        settings = session.at(turn.round).settings
        assert isinstance(settings, TalkSettings)
        if served - timing.last_present(session, turn.seat) >= timedelta(seconds=settings.absent_seconds):
            absent.append(turn.seat)
    return absent


@receiver(signals.clock_ticked)
def drop_absent(**_: object) -> None:
    for session in Session.objects.filter(id__in=_unseen().values("session")):
        isolation.attempt("Dropping absent players", session.id, partial(_drop, session), isolation.set_aside)


def _drop(session: Session) -> None:
    if not _absent(session):
        return
    with rounds.locked(session.id) as session:
        now, absent = timezone.now(), _absent(session)
        for seat in absent:
            rounds.leave(session, seat, Seat.Departure.DROPPED, now)
        if absent and not rounds.end_if_deserted(session, now):
            closing.review_after_leaving(session, now)
    engine.advance(session.id)
