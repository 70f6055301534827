"""Pairing seats for a round."""

from collections import deque
from collections.abc import Mapping, Sequence
from random import Random

from sessions.models import Seat
from studies.schema import MAX_SEATS


def draw_pairs(seats: Sequence[Seat], random: Random) -> list[tuple[Seat, Seat]]:
    """A uniform random pairing, or a random largest one along a network's edges. Sitting out rotates."""
    order = random.sample(sorted(seats, key=lambda seat: seat.position), len(seats))
    if all(seat.neighbours is None for seat in order):
        if len(order) % 2:
            order.remove(min(order, key=lambda seat: seat.byes))
        return list(zip(order[::2], order[1::2], strict=True))
    at = {seat.position: seat for seat in order}
    if len(order) > MAX_SEATS:
        links = {seat.position: [other for other in seat.neighbours or () if other in at] for seat in order}
        for others in links.values():
            random.shuffle(others)
        partners = _nearly_largest(sorted(at, key=lambda position: -at[position].byes), links)
        return [(at[a], at[b]) for a, b in sorted(partners.items()) if a < b]

    import networkx as nx

    graph = nx.Graph()
    for seat in order:
        for other in seat.neighbours or ():
            if other in at and other > seat.position:
                # One bye outweighs all the random parts together, so those who sat out most are paired first.
                weight = (seat.byes + at[other].byes) * 1000 * len(order) + random.randrange(1, 1000)
                graph.add_edge(seat.position, other, weight=weight)
    return [(at[a], at[b]) for a, b in sorted(map(sorted, nx.max_weight_matching(graph, maxcardinality=True)))]


def _nearly_largest(order: Sequence[int], links: Mapping[int, Sequence[int]]) -> dict[int, int]:
    """Return each position's partner. The exact method would take minutes a round among thousands of seats.

    Each seat in turn takes a free neighbour, or has a chain of pairs change partners so that one comes free. Chains
    that go round an odd cycle are not searched, so a few seats may sit out that a largest pairing would include.
    """
    partners: dict[int, int] = {}
    hopeless: set[int] = set()  # No later search would get through these either.
    for start in order:
        if start in partners:
            continue
        asked_by, seekers, seen, free = {}, deque([start]), {start}, 0
        while seekers and not free:
            seeker = seekers.popleft()
            for other in links[seeker]:
                if other in seen or other in hopeless:
                    continue
                asked_by[other] = seeker
                if other not in partners:
                    free = other
                    break
                seen |= {other, partners[other]}
                seekers.append(partners[other])
        if not free:
            hopeless |= seen - {start}
        while free:
            seeker, left = asked_by[free], partners.get(asked_by[free], 0)
            partners |= {seeker: free, free: seeker}
            free = left
    return partners
