"""Splitting a session into groups for a whole game: at random, as in the game before, or matched on an answer."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from heapq import heapify, heappop, heappush
from itertools import groupby
from math import ceil
from random import Random

from sessions.game import COMMITTED, game_of
from sessions.models import Seat, Session
from sessions.seating import matching
from studies.matching import Match

Group = list[Seat]


def form_groups(session: Session, seats: Sequence[Seat]) -> None:
    """Set `group` and `neighbours` on the game's seats, and note in the design which groups got their mix.

    The caller saves the seats. They come in the order of `arrange`, so that committed seats are spread evenly too.
    """
    settings, match = session.settings, matching.match_of(session)
    if not (settings.group_size or match):
        return
    members = [seat for seat in seats if seat.role not in getattr(settings, "added_roles", ())]
    size = settings.seats_per_group
    random = (session.random if session.is_attended else session.run_random)("session groups", session.part)
    sides = matching.sides_of_seats(session, match, members) if match else {}
    kept = {} if match or session.design.get("regroup") else _kept(session, members, size)
    placed = {seat.position for group in kept.values() for seat in group}
    rest = [seat for seat in members if seat.position not in placed]
    groups = kept | dict(enumerate(_deal(rest, size, match, sides, random), max(kept, default=0) + 1))
    if match:
        session.design["matched"] = [n for n, group in groups.items() if _has_mix(group, size, match, sides)]
        session.save(update_fields=["design"])
    for number, group in groups.items() if settings.group_size else ():
        for seat in group:
            seat.group = number
            if not game_of(session).has_steps:
                seat.neighbours = sorted(other.position for other in group if other is not seat)


def _kept(session: Session, members: Sequence[Seat], size: int) -> dict[int, Group]:
    """Return the groups of the game before, if they had this size. Someone who is left alone joins the smallest."""
    before = session.games.filter(part_number__lt=session.part_number).exclude(started_at=None).last()
    if before is None or before.settings.group_size != size:
        return {}
    numbers, groups = dict(before.seats.values_list("name", "group")), defaultdict(list)
    for seat in members:
        groups[numbers.get(seat.name) or 0].append(seat)
    kept = {number: group for number, group in sorted(groups.items()) if number and len(group) > 1}
    loose = [seat for number, group in groups.items() if number not in kept for seat in group]
    for seat in loose:
        if has_room := [group for group in kept.values() if len(group) < size]:
            min(has_room, key=len).append(seat)
    return kept


def _deal(
    seats: Sequence[Seat], size: int, match: Match | None, sides: Mapping[str, str | None], random: Random
) -> list[Group]:
    """Make as few groups as hold the seats, as equal in size and in agents as can be. `sides` is by seat name."""
    groups: list[Group] = [[] for _ in range(ceil(len(seats) / size))]
    machines = [s for s in seats if s.kind == Seat.Kind.AGENT and (s.name not in sides or s.role == COMMITTED)]
    taken = {seat.position for seat in machines}
    others = sorted((seat for seat in seats if seat.position not in taken), key=lambda seat: seat.position)
    random.shuffle(others)
    random.shuffle(order := list(groups))
    _spread(machines, order)
    unplaced = []
    quotas = {side.name: side.seats for side in match.sides} if match else {}
    others.sort(key=lambda seat: sides.get(seat.name) or "")
    for side, own in groupby(others, key=lambda seat: sides.get(seat.name) or ""):
        quota = quotas.get(side, 0)
        held = [sum(sides.get(each.name) == side for each in group) for group in order]
        wanting = sorted((held[at], len(g), at) for at, g in enumerate(order) if len(g) < size and held[at] < quota)
        for seat in own:
            if not wanting:
                unplaced.append(seat)
                continue
            has, length, at = heappop(wanting)
            order[at].append(seat)
            if length + 1 < size and has + 1 < quota:
                heappush(wanting, (has + 1, length + 1, at))
    _spread(unplaced, order)
    return groups


def _spread(seats: Sequence[Seat], groups: Sequence[Group]) -> None:
    """Add each seat to the first of the groups that are smallest by then."""
    sizes = [(len(group), at) for at, group in enumerate(groups)]
    heapify(sizes)
    for seat in seats:
        length, at = heappop(sizes)
        groups[at].append(seat)
        heappush(sizes, (length + 1, at))


def _has_mix(group: Group, size: int, match: Match, sides: Mapping[str, str | None]) -> bool:
    """A seat that is not matched on its answer, such as an agent among people, can hold any place."""
    held = Counter(sides[seat.name] for seat in group if seat.name in sides)
    return len(group) == size and matching.spare(match, held, 1) <= size - match.seats
