"""The wait before a game for people who already have their seats: when it is over, and who is then left behind."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import partial

from django.db.models import OuterRef, QuerySet, Subquery
from django.dispatch import receiver
from django.utils import timezone

from sessions import signals
from sessions.engine import isolation, outages, rounds
from sessions.models import Seat, Session
from sessions.seating import games
from sessions.seating.lobby import PRESENCE, STILL_READING
from studies.models import Part, Participant
from studies.participants import steps
from studies.participants.steps import Step

DESERTED = timedelta(minutes=30)  # A game that nobody waits for is given up once all its people are gone this long.


def limit_of(game: Session) -> timedelta:
    return timedelta(minutes=game.design.get("wait_minutes", Part().wait_minutes))


def enter(participant: Participant, seat: Seat) -> None:
    """Begin the wait. Everyone passes through it, so a game starts alike whoever its other players are."""
    with outages.between_heartbeats(), rounds.locked(seat.session_id) as game:
        now = outages.steady_now()
        if steps.move(participant, Step.WAITING, seen_at=now) and game.status == Session.Status.WAITING:
            Seat.objects.filter(id=seat.id, ready_at=None, left_at=None).update(ready_at=now)


def with_start_of_wait(rows: QuerySet[Session]) -> QuerySet[Session]:
    """Add to each game what its `deadline` follows from."""
    ready = Seat.objects.filter(session=OuterRef("id")).exclude(ready_at=None).order_by("ready_at")
    earlier = Session.objects.filter(study=OuterRef("study"), name=OuterRef("name"))
    earlier = earlier.filter(part_number__lt=OuterRef("part_number")).order_by("-part_number")
    return rows.annotate(
        first_ready=Subquery(ready.values("ready_at")[:1]), last_ended=Subquery(earlier.values("ended_at")[:1])
    )


def deadline(game: Session) -> datetime | None:
    """Return when a game of `with_start_of_wait` begins at the latest, or None while no time is running.

    The time runs from when the first person was ready. In flow others may then still be playing the game before, and
    so it runs from the end of that game. After a pause it begins anew.
    """
    first_ready, last_ended = vars(game)["first_ready"], vars(game)["last_ended"]
    if game.paused_at or first_ready is None or (game.first_id and last_ended is None):
        return None
    if game.resumed_at and last_ended and last_ended > timezone.now():
        last_ended = None  # The system clock has stepped back since, and `resumed_at` has followed it.
    start: datetime = max(filter(None, (first_ready, last_ended, game.resumed_at)))
    return start + limit_of(game)


def seconds_left(game: Session) -> int:
    ends_at = deadline(game)
    return max(0, round((ends_at - timezone.now() if ends_at else limit_of(game)).total_seconds()))


def _was_seen(seat: Seat, since: datetime) -> bool:
    return bool(seat.participant and seat.participant.seen_at and seat.participant.seen_at >= since)


def _people_of(game: Session) -> Sequence[Seat]:
    return list(game.seats.filter(kind=Seat.Kind.HUMAN, left_at=None).select_related("participant"))


def _is_due(game: Session) -> bool:
    people, served = _people_of(game), outages.last_served(timezone.now())
    if all(seat.ready_at and _was_seen(seat, served - PRESENCE) for seat in people):
        return True
    if ends_at := deadline(with_start_of_wait(Session.objects.all()).get(id=game.id)):
        return ends_at <= served
    was_paused = game.paused_at or (game.resumed_at and game.resumed_at > served - DESERTED)
    return not (was_paused or any(_was_seen(seat, served - DESERTED) for seat in people))


def attend(game: Session) -> None:
    """Begin the game once all its people are there, or else at the limit and without those who are gone."""
    if not _is_due(game):
        return
    with outages.between_heartbeats(), rounds.locked(game.id) as game:
        if game.status != Session.Status.WAITING or game.paused_at or not _is_due(game):
            return
        now = timezone.now()
        since = outages.last_served(now) - STILL_READING
        for seat in _people_of(game):
            if not _was_seen(seat, since):
                rounds.leave(game, seat, Seat.Departure.DROPPED, now)
        games.begin(game)


@receiver(signals.clock_ticked)
def attend_all(**_: object) -> None:
    waiting = Session.objects.next_up().filter(sweep=None, paused_at=None).in_index_order()
    for game in waiting.filter(seats__kind=Seat.Kind.HUMAN).distinct():
        isolation.attempt_scheduled("Beginning the next game", game.id, partial(attend, game))


@receiver(signals.game_begun)
def admit_players(session: Session, **_: object) -> None:
    """Those who are still reading stay where they are, so that their page can store its answers before it follows."""
    if session.purpose != Session.Purpose.SIMULATION:
        Participant.objects.filter(seat__session=session, step=Step.WAITING, part=session.part).update(step=Step.GAME)
