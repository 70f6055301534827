"""A session's games in turn: seating the players in all of them, beginning each, and what a leaver leaves behind."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial

from django.db import transaction
from django.dispatch import receiver
from django.utils import timezone

from calls.uses import USES
from language.errors import InputError
from sessions import signals
from sessions.agents.seat_jobs import SeatUse
from sessions.engine import events, game_values, isolation, outages, recorded, recording, rounds
from sessions.game import COMMITTED, draw_label, game_of
from sessions.models import Seat, Session
from sessions.seating import personas
from sessions.seating.seats import draw_all, draw_seats, drawn_like
from sessions.seating.session_groups import form_groups
from studies.bulk import update_rows
from studies.models import Participant

Status = Session.Status

ARRANGED = [*(name.removesuffix("_id") for name in game_values.NEW_SEAT_FIELDS), "group"]
TOO_FEW = "Too few players were left to begin it."


def seat_players(session: Session, people: Sequence[Participant]) -> None:
    """Give everyone their seat in every game. The caller has locked the first game, which then waits to begin.

    Human seats left over are scripted in a rehearsal or a simulation. In a live session they stay empty.
    """
    if session.status != Status.LOBBY:
        raise InputError(f"The session cannot start, as it is {session.status}.")
    games = [session, *(session.later.order_by("part_number") if session.part else ())]
    for game in games:
        signals.session_opening.send(Session, session=game)
    settings = session.settings
    if len(people) > settings.humans:
        raise InputError(f"There are {len(people)} people for {settings.humans} seats.")
    machines = settings.seats - settings.humans
    fewest = max(settings.min_humans, 2 - machines) if session.purpose == Session.Purpose.LIVE else 1
    if session.is_attended and len(people) < fewest:
        raise InputError(f"The session needs at least {fewest} of its {settings.humans} people to start.")
    # The seats may be there already, with none of the people in them, if the agents were asked questions early.
    drawn = [] if session.source_id else draw_all(games, people)  # A branch has its source's.
    Seat.objects.bulk_create(
        drawn, update_conflicts=True, unique_fields=["session", "name"], update_fields=["participant"]
    )
    if session.is_attended and len(people) < settings.humans:
        Seat.objects.filter(session__in=games, kind=Seat.Kind.HUMAN, participant=None).delete()
    session.status = Status.WAITING
    session.save(update_fields=["status"])
    signals.agents_seated.send(Session, session=session)


def begin(game: Session) -> bool:
    """Begin a game with those who are still there. False if it is not its turn, or the session is paused.

    A game that people wait for ends with a reason if it cannot be played, so that they go on. Any other raises.
    """
    with rounds.locked(game.id) as game:
        if not Session.objects.next_up().filter(id=game.id, paused_at=None).exists():
            return False
        if rounds.end_if_deserted(game, timezone.now()):
            return False
        try:
            with transaction.atomic():
                signals.session_opening.send(Session, session=game)
                open_first_round(game)
        except InputError as error:
            if not game.is_attended:
                raise
            game.refresh_from_db()
            rounds.end(game, Status.ABORTED, str(error)[:300], timezone.now())
    return game.started_at is not None


def open_first_round(game: Session) -> None:
    """Arrange the seats of a waiting game and set it running. The caller has locked it."""
    update_rows(_arrange_as_source(game) if game.source_id else _arrange(game), ARRANGED)
    now = outages.steady_now() if game.is_attended else timezone.now()
    if game.is_attended:
        rounds.end_waits(game.seats.all(), now)
    game.status, game.started_at = Status.RUNNING, now
    game.save(update_fields=["status", "started_at"])
    signals.game_begun.send(Session, session=game)
    rounds.begin(game, now)


def _arrange(game: Session) -> list[Seat]:
    rules, seats = game_of(game), _in_order_of_draw(game)
    if len(seats) < 2:
        raise InputError(TOO_FEW)
    taken = {seat.position for seat in seats}
    for seat in seats:
        seat.neighbours = seat.neighbours and [other for other in seat.neighbours if other in taken]
        seat.label = draw_label(game, seat) if rules.has_steps else ""
    form_groups(game, seats)
    game_values.arrange(game, seats)
    for seat in seats:
        personas.give_starting_values(game, seat)
    return seats


def _arrange_as_source(game: Session) -> list[Seat]:
    source, seats = recording.source_of(game), list(game.seats.select_related("source"))
    if recording.is_imported(game):
        drawn = sorted(seats, key=lambda seat: (seat.role != COMMITTED, seat.source_kind != Seat.Kind.AGENT))
    else:
        people = [None for seat in seats if seat.source_kind == Seat.Kind.HUMAN]
        drawn = draw_seats(source, people, drawn_like(source, source.games))
    recorded.arrange(game, seats, drawn)
    return seats


def _in_order_of_draw(game: Session) -> list[Seat]:
    """Return the seats that are still there, in the order that a game's `arrange` is promised."""
    seats = list(game.seats.filter(left_at=None).select_related("participant"))
    people = [seat.participant for seat in seats if seat.kind == Seat.Kind.HUMAN]
    drawn = draw_seats(game, people, drawn_like(game, game.games) if game.first_id else game)
    order = {seat.position: index for index, seat in enumerate(drawn)}
    return sorted(seats, key=lambda seat: order.get(seat.position, len(order)))


def agents_are_answering(session: Session) -> bool:
    """Whether an agent of any of the session's games has yet to answer something."""
    if not (session.part or session.design["models"]):
        return False
    uses = (use for use in USES.values() if isinstance(use, SeatUse))
    return any(use.unanswered().filter(**{f"{use.session_path}__in": session.games}).exists() for use in uses)


def begin_unattended(game: Session) -> bool:
    """Begin a game that no person waits for, once its agents have answered the parts before it."""
    return not game.is_attended and not agents_are_answering(game) and begin(game)


@receiver(signals.clock_ticked)
def begin_all_unattended(**_: object) -> None:
    """A sweep begins its own games, and the participants' path begins those of people."""
    waiting = Session.objects.next_up().filter(sweep=None, paused_at=None).in_index_order()
    for game in waiting.exclude(seats__kind=Seat.Kind.HUMAN):
        isolation.attempt_scheduled("Beginning the next game", game.id, partial(begin_unattended, game))


def seat_at_hand(seat: Seat) -> Seat:
    """Return that player's seat in the game that they are playing or heading for, or else their last."""
    own = list(Seat.objects.filter(session__in=seat.session.games, name=seat.name).order_by("session__part_number"))
    for each in own[:-1]:
        is_ahead = each.session.status == Status.WAITING
        has_turns = not each.session.ended_at and each.turns.own().filter(settled_at=None).exists()
        if each.left_at or is_ahead or has_turns:
            return each
    return own[-1] if own else seat


@receiver(signals.seat_left)
def leave_later_games(session: Session, seat: Seat, **_: object) -> None:
    """Delete a leaver's later seats, or give them to one agent in the games that replace dropouts."""
    agent = session.seats.filter(position=seat.position, kind=Seat.Kind.AGENT, id__gt=seat.id).first()
    for later in session.games.filter(part_number__gt=session.part_number, status=Status.WAITING):
        with rounds.locked(later.id) as game:
            if not (own := game.seats.filter(name=seat.name).first()):
                continue
            if not game.settings.replace_dropouts or own.kind == Seat.Kind.AGENT:
                own.delete()
            elif agent:
                own.become(agent)
                own.participant = None
                own.save()
            else:
                agent = events.replace(game, own, None)
                own.delete()


@receiver(signals.session_ended)
def end_next_if_deserted(session: Session, **_: object) -> None:
    """Nobody is made to wait for a game that too few people are left for."""
    if following := session.games.next_up().first() if session.part else None:
        with rounds.locked(following.id) as game:
            if game.status == Status.WAITING:
                rounds.end_if_deserted(game, timezone.now())


def lock_unended(session: Session) -> list[Session]:
    """Lock the games that are left of a session until the caller's transaction ends, and return them in order."""
    left = []
    for game_id in session.games.filter(ended_at=None).values_list("id", flat=True):
        with rounds.locked(game_id) as game:
            left += [] if game.ended_at else [game]
    return left


def end_all(left: Sequence[Session], reason: str, now: datetime) -> None:
    """Abort the games that `lock_unended` gave, or cancel them if nobody was seated."""
    for game in reversed(left):  # The players of the game at hand then find that no other is left.
        rounds.end(game, Status.CANCELLED if left[0].status == Status.LOBBY else Status.ABORTED, reason, now)
