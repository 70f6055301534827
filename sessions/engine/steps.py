"""Planning and opening the turns of a game with steps. Everything here runs under the session's row lock."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from django.db.models import F, Max

from sessions.engine import groups
from sessions.engine.conversation import lines
from sessions.game import Seats, game_of
from sessions.models import Seat, Session, Turn
from sessions.seating.grouping import Place, can_play, draw_places, place_added, rotated
from studies.schema import RoleSettings

Status = Turn.Status


def plan(session: Session, seats: Seats, playing: Sequence[Seat], number: int) -> list[Turn]:
    """Return the round's turns, unsaved, or none if no group can be formed.

    A seat that acts in no step, or sits out, gets one turn that will be skipped. It holds the seat's role and payoff.
    """
    places = _places(session, seats, playing, number)
    members: dict[int | None, list[Seat]] = defaultdict(list)
    for seat in playing:
        members[places[seat.position].group].append(seat)
    if not any(members):
        return []
    steps, turns = list(enumerate(game_of(session).steps(session.at(number).settings))), []
    for seat in playing:
        group, role = places[seat.position]
        seat.byes += group is None
        shared = {"session": session, "round": number, "seat": seat, "role": role, "group": group}
        if group and len(members[group]) == 2:
            [partner] = (other for other in members[group] if other is not seat)
            shared |= {"partner": partner, "told": partner.label}
        own = [(index, step) for index, step in steps if group and step.includes(role)] or steps[:1]
        turns += [Turn(step=step.name, step_number=index, **shared) for index, step in own]
    groups.by_group(turns, seats)
    return sorted(turns, key=lambda turn: turn.step_number)


def _places(session: Session, seats: Seats, playing: Sequence[Seat], number: int) -> dict[int, Place]:
    game, settings, earlier = game_of(session), session.at(number).settings, session.at(number - 1).settings
    assert isinstance(settings, RoleSettings)
    last = session.turns.own().filter(round=number - 1).values_list("seat", "group", "role")
    before = {seats[seat_id].position: Place(group, role) for seat_id, group, role in last}
    if game.roles(settings) != game.roles(earlier):
        before = {}
    elif settings.seats != earlier.seats:  # An event picks its leavers at random, so kept roles might not add up.
        before = {position: place._replace(role="") for position, place in before.items()}
    if not game.regroups(settings, number):
        settings = settings.model_copy(update={"groups": "fixed", "roles": "fixed"})
    # An agent that replaces a person can take that person's roles.
    people = {seat.position for seat in seats.values() if seat.kind != Seat.Kind.AGENT}
    used = session.turns.aggregate(last=Max("group"))["last"] if settings.groups == "fixed" else 0
    random = (session.random if session.is_attended else session.run_random)("groups", number)
    added = [seat for seat in playing if seat.role in settings.added_roles]
    others = [seat for seat in playing if seat.role not in settings.added_roles]
    kept = {position: place for position, place in before.items() if place.role not in earlier.added_roles}
    if settings.roles == "rotated":
        kept = rotated(kept, {seat.position for seat in others})
    places: dict[int, Place] = {}
    if settings.group_size:  # These groups stay for the whole game, and never join each other.
        settings = settings.model_copy(update={"groups": "fixed"})
        apart: dict[int, list[Seat]] = defaultdict(list)
        for seat in others:
            apart[seat.group or 0].append(seat)
        for group, own in sorted(apart.items()):
            drawn = draw_places(settings, game.roles(settings), own, people, kept, random, group)
            places |= {position: place._replace(group=place.group and group) for position, place in drawn.items()}
    else:
        places = draw_places(settings, game.roles(settings), others, people, kept, random, (used or 0) + 1)
    return places | place_added(settings.added_roles, added, places, before)


def prepare(session: Session, seats: Seats, opening: Sequence[Turn], now: datetime) -> dict[int, Turn]:
    """Show these turns their groups' closed steps. Return each of their seats' previous turn, by seat id."""
    numbers = {turn.round for turn in opening}
    stored = session.turns.own().filter(round__in=numbers | {number - 1 for number in numbers})
    rows = list(stored.defer("embedding", "draft").order_by("round", "step_number"))
    by_group = groups.by_group(rows, seats)
    lines.attach(session, seats, [*rows, *opening])
    for turn in opening:
        groups.show_closed_steps(turn, by_group)
    for number in numbers:
        if pause := session.pause_before(number):
            # People who do not act in the first step get the same time for private questions as those who do.
            begun = {turn.group for turn in opening if turn.round == number and not turn.step_number}
            later = session.turns.filter(round=number, group__in=begun, status=Status.WAITING, step_number__gt=0)
            acting = [turn.seat_id for turn in opening]
            waiting = later.filter(seat__kind=Seat.Kind.HUMAN).exclude(seat__in=acting)
            waiting.update(opened_at=now + pause, deadline=now + pause)
    at = {turn.seat_id: (turn.round, turn.step_number) for turn in opening}
    return {row.seat_id: row for row in rows if row.seat_id in at and (row.round, row.step_number) < at[row.seat_id]}


def is_skipped(session: Session, turn: Turn) -> bool:
    game, settings = game_of(session), session.at(turn.round).settings
    acts = turn.group is not None and game.step_of(settings, turn).includes(turn.role)
    return not acts or game.skips(settings, turn)


def rounds_ahead(session: Session, seat: Seat) -> list[int]:
    """Return the rounds that the seat's group has not begun. In flow they are planned once any group needs them."""
    own = set(seat.turns.filter(status=Status.WAITING).values_list("round", "group"))
    opened = session.turns.filter(round__in={number for number, _ in own}, opened_at__isnull=False)
    begun = opened.exclude(group=None).values_list("round", "group")
    return sorted(number for number, _ in own - set(begun))


def hand_over(session: Session, leaver: Seat, agent: Seat, numbers: Sequence[int]) -> None:
    """Give a leaver's turns of those rounds to their replacement."""
    ahead = session.turns.filter(round__in=numbers)
    ahead.filter(seat=leaver).update(seat=agent)
    ahead.filter(partner=leaver).update(partner=agent, told=agent.label)
    session.rounds.filter(number__in=numbers).update(agents=F("agents") + 1)


def take_out(session: Session, leaver: Seat, numbers: Sequence[int]) -> None:
    """Take a leaver out of those rounds. The rest of a group that cannot play without them sits out."""
    game, is_agent = game_of(session), leaver.kind == Seat.Kind.AGENT
    for number, group in set(leaver.turns.filter(round__in=numbers).values_list("round", "group")):
        leaver.turns.filter(round=number).delete()
        settings, rest = session.at(number).settings, session.turns.filter(round=number, group=group)
        held = dict(rest.values_list("seat", "role"))
        if group and not can_play(
            [role for role in held.values() if role not in settings.added_roles], game.roles(settings)
        ):
            rest.exclude(id__in=dict(rest.values_list("seat", "id")).values()).delete()
            rest.update(group=None, partner=None, told="", step=game.steps(settings)[0].name, step_number=0)
    session.rounds.filter(number__in=numbers).update(players=F("players") - 1, agents=F("agents") - int(is_agent))
