"""Drawing a round's groups and roles, for a game with steps.

Seats are shuffled first, so neither a role nor a group says what kind a seat is, unless the condition ties them.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Collection, Mapping, Sequence
from itertools import count, product
from math import ceil
from random import Random
from typing import NamedTuple

from sessions.models import Seat
from studies.schema import RoleSettings

Group = dict[int, str]  # each member's role, by position


class Place(NamedTuple):
    """Where a seat plays in one round. It sits out if it has no group."""

    group: int | None
    role: str


def can_play(held: Collection[str], roles: Mapping[str, int]) -> bool:
    """A group that leavers have made short plays on while it has two seats and every role."""
    return set(held) >= roles.keys() and len(held) >= min(sum(roles.values()), 2)


def draw_places(
    settings: RoleSettings,
    roles: Mapping[str, int],
    playing: Sequence[Seat],
    people: Collection[int],
    before: Mapping[int, Place],
    random: Random,
    first_number: int,
) -> dict[int, Place]:
    """Return each playing seat's place, by position. `before` is the last round's, which a replacement inherits.

    `people` are the positions that count as a person's. New groups are numbered from `first_number`.
    """
    if not roles:
        return {seat.position: Place(1, "") for seat in playing}
    order = random.sample(sorted(playing, key=lambda seat: seat.position), len(playing))
    pool = [seat.position for seat in sorted(order, key=lambda seat: -seat.byes)]  # Sitting out rotates.
    kept = {at: before[at].role for at in pool if settings.roles != "redrawn" and at in before and before[at].role}
    former: dict[int, list[int]] = defaultdict(list)
    for position in pool:
        if settings.groups == "fixed" and position in before and (number := before[position].group):
            former[number].append(position)

    places: dict[int, Place] = {}
    for number, members in sorted(former.items()):
        [group] = _deal(settings, roles, members, people, kept, random)
        if can_play(group.values(), roles):
            places |= {position: Place(number, role) for position, role in group.items()}
    pool, numbers = [position for position in pool if position not in places], count(first_number)
    for group in _deal(settings, roles, pool, people, kept, random):
        number = next(numbers) if can_play(group.values(), roles) else None
        places |= {position: Place(number, role) for position, role in group.items()}
    places = {position: Place(None, kept.get(position, "")) for position in pool} | places
    # With fixed groups a person would sit out the whole session, so an agent does so in their stead.
    for person in (at for at in pool if settings.groups == "fixed" and at in people and not places[at].group):
        for agent in (at for at in pool if at not in people and places[at].group):
            if (role := places[agent].role) not in settings.agent_roles and kept.get(person, role) == role:
                places[person], places[agent] = places[agent], Place(None, kept.get(agent, ""))
                break
    return places


def rotated(before: Mapping[int, Place], playing: Collection[int]) -> dict[int, Place]:
    """Pass each role on to the next seat of its group, by position. A group that has lost a seat draws them anew."""
    places = {position: place._replace(role="") for position, place in before.items()}
    groups: dict[int | None, list[int]] = defaultdict(list)
    for position in sorted(before):
        groups[before[position].group].append(position)
    for number, members in groups.items():
        if number and all(position in playing for position in members):
            places |= {position: before[members[index - 1]] for index, position in enumerate(members)}
    return places


def place_added(
    roles: Sequence[str], added: Sequence[Seat], places: Mapping[int, Place], before: Mapping[int, Place]
) -> dict[int, Place]:
    """Share out the seats of added roles among the groups. Each stays with its group's number while that exists."""
    numbers = sorted({place.group for place in places.values() if place.group})
    placed = {seat.position: Place(None, seat.role) for seat in added}
    for role in set(roles):
        free, waiting = Counter(numbers * roles.count(role)), []
        for position in sorted(seat.position for seat in added if seat.role == role):
            if position in before and (number := before[position].group) and free[number]:
                placed[position] = Place(number, role)
                free[number] -= 1
            else:
                waiting.append(position)
        left = (number for least in range(roles.count(role), 0, -1) for number in numbers if free[number] >= least)
        placed |= {position: Place(number, role) for position, number in zip(waiting, left, strict=False)}
    return placed


def _deal(
    settings: RoleSettings,
    roles: Mapping[str, int],
    pool: list[int],
    people: Collection[int],
    kept: Mapping[int, str],
    random: Random,
) -> list[Group]:
    """Fill one group after another. Kept roles go first, then the roles that are tied to a kind, then the rest."""
    one_group = [*roles, *(role for role, seats in roles.items() for _ in range(seats - 1))]
    groups: list[Group] = [{} for _ in range(ceil(len(pool) / len(one_group)))]
    keepers: dict[str, deque[int]] = defaultdict(deque)
    for position in pool:
        if position in kept:
            keepers[kept[position]].append(position)
    free = []
    for index, role in product(range(len(groups)), one_group):
        if keepers[role]:
            groups[index][keepers[role].popleft()] = role
        else:
            free.append((index, role))
    rest = [position for position in pool if position not in kept]
    tied = dict.fromkeys(settings.agent_roles, False) | dict.fromkeys(settings.human_roles, True)
    filled = free[: len(rest)]
    if settings.roles == "redrawn":  # Whoever is left over is last in the pool, and needs no role.
        short = [role for index, role in filled if index == len(groups) - 1]
        filled = filled if can_play(short, roles) else filled[: len(filled) - len(short)]
    of_kind = {True: (at for at in rest if at in people), False: (at for at in rest if at not in people)}
    taken = set()
    for index, role in filled:
        if role in tied and (position := next(of_kind[tied[role]], 0)):
            taken.add(position)
            groups[index][position] = role
    untied = [(index, role) for index, role in filled if role not in tied]
    chosen = [position for position in rest if position not in taken][: len(untied)]
    random.shuffle(chosen)  # Taking seats of one kind has left the others nearer the front.
    for (index, role), position in zip(untied, chosen, strict=True):
        groups[index][position] = role
    return groups
