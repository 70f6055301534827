"""A group's turns of one round, in a game with steps: what each member may know of them, and which is current."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from django.db.models import Exists, OuterRef, Q, QuerySet

from sessions.game import Seats, game_of
from sessions.models import Session, Turn, Turns

Groups = Mapping[tuple[int, int | None], Turns]  # by round and group
# A step is over only once the next has opened. Until then its answers may be held.
OPENED = Q(opened_at__isnull=False) & ~Q(status=Turn.Status.WAITING)


def by_group(turns: Iterable[Turn], seats: Seats) -> Groups:
    """Sort each group's turns by step and position, which unlike a seat's id does not mark a replacement."""
    groups: dict[tuple[int, int | None], Turns] = defaultdict(Turns)
    for turn in sorted(turns, key=lambda turn: (turn.step_number, seats[turn.seat_id].position)):
        turn.seat = seats[turn.seat_id]
        if turn.group is not None:
            groups[turn.round, turn.group].append(turn)
    for group in groups.values():
        members = {turn.seat_id: turn.role for turn in sorted(group, key=lambda turn: turn.seat.position)}
        for turn in group:
            turn.members, turn.group_turns = members, group
    return groups


def scored(turns: Collection[Turn]) -> list[Turn]:
    """Leave out the groups that have yet to be settled. In flow they may be in a round that others have left behind."""
    playing = {(turn.round, turn.group) for turn in turns if turn.group and not turn.settled_at}
    return [turn for turn in turns if turn.settled_at and (turn.round, turn.group) not in playing]


def show_closed_steps(turn: Turn, groups: Groups) -> None:
    """Tell a turn of its group, and of the steps before its own. Turns of its own step stay secret."""
    if group := groups.get((turn.round, turn.group)):
        turn.members = group[0].members
        turn.group_turns = Turns(each for each in group if each.step_number < turn.step_number)


def under_way(session: Session) -> QuerySet[Turn]:
    """Return the unsettled turns, without those of the steps that their groups have left behind."""
    later = session.turns.filter(
        round=OuterRef("round"), group=OuterRef("group"), step_number__gt=OuterRef("step_number")
    )
    return session.turns.filter(~Exists(later.filter(OPENED)), settled_at=None)


def current_turns(session: Session, seat_ids: Collection[int]) -> dict[int, Turn]:
    """Return the turn of each seat that is still playing. One that waits through a step gets an unsaved turn of it."""
    unsettled = session.turns.own().filter(settled_at=None, seat__in=seat_ids).defer("embedding")
    own = sorted(unsettled, key=lambda turn: (turn.round, turn.step_number), reverse=True)
    first, game = {turn.seat_id: turn for turn in own}, game_of(session)
    if not game.has_steps:
        return first
    opened = session.turns.own().filter(OPENED, round__in={turn.round for turn in first.values()})
    steps = opened.values_list("round", "group", "step_number", "step").distinct()
    reached = {(number, group): (index, step) for number, group, index, step in steps.order_by("step_number")}
    stored, current = {(turn.seat_id, turn.round, turn.step): turn for turn in own}, {}
    for seat_id, turn in first.items():
        index, step = reached.get((turn.round, turn.group)) or (0, game.steps(session.at(turn.round).settings)[0].name)
        shared = ("seat_id", "round", "role", "group", "partner_id", "told", "opened_at")
        current[seat_id] = stored.get((seat_id, turn.round, step)) or Turn(
            session=session, step=step, step_number=index, **{name: getattr(turn, name) for name in shared}
        )
    return current
