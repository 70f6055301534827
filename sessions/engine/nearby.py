"""Which rows a game is given. A batch of turns concerns a few seats, and a local game needs no others."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from django.db.models import F, Q

from sessions.engine.pacing import Unsettled
from sessions.game import Seats, game_of
from sessions.models import Seat, Session, Turn
from sessions.seat_index import SeatIndex

UNSHOWN = ("embedding", "draft", "opened_at", "deadline", "answered_at", "held_until")


def _is_local(session: Session, turns: Sequence[Turn]) -> bool:
    """Picking rows out costs more than it saves for half of the seats, or for the steps of a small session."""
    game = game_of(session)
    is_worth_it = 2 * len(turns) < session.settings.seats and (session.is_large or not game.has_steps)
    return game.is_local and is_worth_it and not session.source_id


def _all_seats(session: Session) -> SeatIndex:
    return SeatIndex(session.seats.in_bulk())


def _seats(ids: Collection[int]) -> SeatIndex:
    return SeatIndex({seat.id: seat for seat in Seat.objects.filter(id__in=ids)})


def seats_for(session: Session, turns: Sequence[Turn], further: Collection[int] = ()) -> SeatIndex:
    """Return by id all the seats, or for a local game those of these turns, their partners and their neighbours."""
    if not _is_local(session, turns):
        return _all_seats(session)
    game = game_of(session)
    seats = _seats({*further, *(key for turn in turns for key in (turn.seat_id, turn.partner_id) if key)})
    if game.is_paired or game.has_steps:
        return seats
    neighbours = [seats[turn.seat_id].neighbours for turn in turns]
    if None in neighbours:  # That seat hears everyone.
        return _all_seats(session)
    near = session.seats.filter(position__in={position for positions in neighbours for position in positions or ()})
    return SeatIndex({seat.id: seat for seat in near.order_by()} | seats)


def seats_to_settle(session: Session, unsettled: Sequence[Unsettled], ready: Sequence[Turn]) -> SeatIndex:
    """Planning a round takes every seat. A newcomer's first turn may open when any other is settled."""
    is_planning = any(turn.round == session.round != session.settings.rounds for turn in ready)
    if is_planning or session.settings.pacing == "lockstep" or game_of(session).has_steps:
        return _all_seats(session)
    earliest = {turn.seat_id: turn.state for turn in reversed(unsettled)}
    return seats_for(session, ready, [seat for seat, state in earliest.items() if state == Turn.Status.WAITING])


def turns_shown(session: Session, turns: Sequence[Turn], seats: Seats, first: int, last: int) -> list[Turn]:
    """Return the turns of those rounds that the views of these may show.

    A local query leaves the session out, or the database would go through all the turns of the session's rounds.
    """
    game, readers = game_of(session), {turn.seat_id for turn in turns}
    stored = Turn.objects.own().filter(round__range=(first, last)).defer(*UNSHOWN)
    if not _is_local(session, turns):
        return list(stored.filter(session=session))
    own = stored.filter(seat__in=readers)
    if game.is_paired:
        of_partners = own.filter(partner__turns__round=F("round")).values("partner__turns")
        return list(stored.filter(Q(id__in=own.values("id")) | Q(id__in=of_partners)))
    if not game.has_steps:
        return list(stored.filter(seat__in=list(seats)))
    rows, groups = list(own.filter(group=None)), defaultdict(set)
    for number, group in own.exclude(group=None).values_list("round", "group"):
        groups[number].add(group)
    for number, met in groups.items():
        rows += session.turns.own().filter(round=number, group__in=met).defer(*UNSHOWN)
    return rows


def with_members(seats: Seats, turns: Sequence[Turn]) -> Seats:
    """Add the seats of these turns, which are those that a local game with steps meets in its groups."""
    lacking = {turn.seat_id for turn in turns} - seats.keys()
    return {**seats, **_seats(lacking)} if lacking else seats
