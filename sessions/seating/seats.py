"""Drawing the seats of a session's games. A player has one name, model and persona in all of them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from itertools import count, cycle

from sessions.engine import game_values
from sessions.game import COMMITTED, game_of
from sessions.models import Seat, Session
from sessions.seating import personas
from sessions.seating.networks import draw_network, placement_order
from studies.models import Participant

People = Sequence[Participant | None]  # None stands for someone who is still to come


def draw_all(games: Sequence[Session], people: People) -> list[Seat]:
    """Return the unsaved seats of all the games. A committed or added seat that is no player's has its own name."""
    first, seats = games[0], []
    numbers = count(first.settings.seats + len(game_of(first).added_seats(first.settings)) + 1)
    players: dict[str, list[Seat]] = defaultdict(list)
    for game in games:
        own = draw_seats(game, people, drawn_like(game, games))
        if game is not first:
            _carry_over(own, players, (first.seat_name(number) for number in numbers))
        _deal_personas(game, own)
        known = {seat.name for kind in players.values() for seat in kind}
        for seat in own:
            if not seat.role and seat.name not in known:
                players[seat.kind].append(seat)
        seats += sorted(own, key=lambda seat: seat.position)
    return seats


def drawn_like(game: Session, games: Iterable[Session]) -> Session:
    """Return the game whose draws place this one's seats. Places and neighbours stay until a game regroups."""
    drawing = [each for each in games if each.first_id is None or each.design.get("regroup")]
    return [each for each in drawing if each.part_number <= game.part_number][-1]


def _carry_over(seats: Sequence[Seat], players: dict[str, list[Seat]], names: Iterator[str]) -> None:
    earlier = {kind: iter(each) for kind, each in players.items()}
    for seat in seats:
        if not seat.role and (player := next(earlier.get(seat.kind, iter(())), None)):
            seat.become(player)
        else:
            seat.name = next(names)


def _deal_personas(game: Session, seats: Sequence[Seat]) -> None:
    """Personas are spread over the roles, so copies of the seats are arranged to see which role each will have."""
    if not game.settings.personas or all(seat.persona or not seat.endpoint_id for seat in seats):
        return
    trial = [copy(seat) for seat in seats]
    for seat in trial:
        seat.values = {}
    game_values.arrange(game, trial)
    personas.deal(game, [seat for seat in trial if not seat.persona], personas.held_by(trial))
    for seat, dealt in zip(seats, trial, strict=True):
        seat.become(dealt)


def draw_seats(session: Session, people: People, like: Session | None = None) -> list[Seat]:
    """Return one game's unsaved seats: the committed ones, then the other agents, then people and scripted players."""
    settings, like = session.settings, like or session
    apart, machines = settings.seats_apart, settings.seats - settings.humans
    network = draw_network(settings, like.run_random("network"))
    # A simulation's run k has the same seating at every level. People's seats are drawn afresh for each session.
    order = placement_order(settings, network, (like.random if session.is_attended else like.run_random)("seats"))
    models = cycle(personas.shared_models(session))
    seats = [Seat(position=position, kind=Seat.Kind.AGENT, role=COMMITTED) for position in order[:apart]]
    seats += [
        Seat(position=position, kind=Seat.Kind.AGENT, endpoint_id=model["endpoint_id"], model=model["model"])
        for position, model in zip(order[apart:machines], models, strict=False)
    ]
    free = like.random("people").sample(order[machines:], settings.humans)
    seats += [Seat(position=free.pop(), kind=Seat.Kind.HUMAN, participant=each) for each in people]
    if session.purpose != Session.Purpose.LIVE:
        seats += [Seat(position=position, kind=Seat.Kind.SCRIPTED) for position in free]
    if added := game_of(session).added_seats(settings):
        seats += _added_seats(session, seats, added)
    taken = {seat.position for seat in seats}
    for seat in seats:
        seat.session, seat.name = session, session.seat_name(seat.position)
        if network:
            seat.neighbours = [other for other in network[seat.position] if other in taken]
    return seats


def _added_seats(session: Session, others: Sequence[Seat], roles: Iterable[str]) -> list[Seat]:
    """Return a seat for each added role, on the first model. The others make room, so that no position marks one."""
    model = personas.shared_models(session)[0]
    added = [
        Seat(kind=Seat.Kind.AGENT, role=role, endpoint_id=model["endpoint_id"], model=model["model"]) for role in roles
    ]
    positions = list(range(1, session.settings.seats + len(added) + 1))
    random = session.random("added seats")
    for seat in added:
        seat.position = positions.pop(random.randrange(len(positions)))
    for seat in others:
        seat.position = positions[seat.position - 1]
    return added
