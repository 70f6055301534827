"""Seats that enter and leave a running session. Everything here runs under the session's row lock."""

from bisect import insort
from collections import Counter
from collections.abc import Iterable, Iterator, MutableMapping
from itertools import count, takewhile
from random import Random
from string import ascii_lowercase

from sessions.engine import game_values
from sessions.game import COMMITTED, GAMES, draw_label, game_of
from sessions.models import Seat, Session, Turn
from sessions.seating import personas

STARTING = "starting_"  # begins the name of a turn's value that says what its seat came in with


def apply(session: Session, seats: MutableMapping[int, Seat], number: int) -> None:
    """Before round `number` is planned, bring its seats into line with the settings that come into force in it.

    A seat never changes its part. One that becomes committed ends, and a new one takes its place.
    """
    before, after = session.at(number - 1).settings, session.at(number).settings
    if before is after:
        return
    game, random = game_of(session), session.run_random("event", number)
    playing = [seat for seat in seats.values() if seat.plays(number)]
    free = [
        seat for seat in playing if seat.kind == Seat.Kind.AGENT and seat.role not in (COMMITTED, *before.added_roles)
    ]
    had, wanted = Counter(game.added_seats(before)), Counter(game.added_seats(after))
    more_free, more_committed = after.free_agents - before.free_agents, after.committed_seats - before.committed_seats
    # Agents that replaced dropouts are not counted in the settings, but go with the last of the others.
    leaving = _pick(session, free, len(free) if more_free and not after.free_agents else -more_free, random)
    leaving += _pick(session, game.committed_seats(session, playing), -more_committed, random)
    if not session.is_attended:
        scripted = [seat for seat in playing if seat.kind == Seat.Kind.SCRIPTED]
        leaving += _pick(session, scripted, more_committed - len(leaving), random)
    for role, fewer in (had - wanted).items():
        leaving += _pick(session, [seat for seat in playing if seat.role == role], fewer, random)
    for seat in leaving:
        seat.last_round = number - 1
        seat.save(update_fields=["last_round"])

    places, roster = _places(seats.values(), number), _Roster(session, seats.values(), number)
    for role in [COMMITTED] * more_committed + [""] * more_free + list((wanted - had).elements()):
        seat, former = Seat(session=session, kind=Seat.Kind.AGENT, first_round=number), next(places, None)
        if former:
            roster.take_place(seat, former)
        else:
            roster.add_place(seat, random)
        seat.role = role
        if not (role == COMMITTED and after.seats_apart):
            _deal_model(session, seat, 0 if role in wanted else roster.models_dealt)
        if game.has_steps:
            seat.label = draw_label(session.at(number), seat)
        with game_values.saving(game, "admit", [seat]):
            game.admit(session.at(number), seat, former)
        seat.role = role or ("" if seat.role == COMMITTED else seat.role)
        personas.deal(session, [seat], roster.held)
        seat.save()
        seats[seat.id] = seat
        roster.add(seat)


def replace(session: Session, seat: Seat, first_round: int | None) -> Seat:
    """Seat an agent in the place of a person who left. It has no `first_round` if the game has not begun."""
    agent = Seat(session=session, kind=Seat.Kind.AGENT, role=seat.role, first_round=first_round)
    roster = _Roster(session, session.seats.all(), first_round or 0)
    roster.take_place(agent, seat)
    _deal_model(session, agent, 0)
    personas.deal(session, [agent], roster.held, carry_on=True)
    agent.save()
    return agent


def disinherit(session: Session, erased: Seat) -> None:
    """Take from an erased person's replacement what it took over from them. Its own answers stay."""
    later = session.seats.filter(position=erased.position, kind=Seat.Kind.AGENT, id__gt=erased.id)
    if (agent := later.order_by("id").first()) is None or agent.role == COMMITTED or agent.first_round is None:
        return
    turns = list(agent.turns.own().exclude(opened_at=None).order_by("round", "step_number"))
    if not turns:
        agent.values = {}
        if not session.ended_at and (game := GAMES.get(session.design["game"])):
            game.admit(session.at(agent.first_round or 0), agent, None)
            beside = (seat for seat in session.seats.exclude(id=agent.id) if seat.plays(agent.first_round or 0))
            personas.deal(session, [agent], personas.held_by(beside))
        agent.save()
        return
    _forget(turns[0], [name for name in turns[0].values if name.startswith(STARTING)])
    # A response of both the seat and the turn passes from turn to turn. It is the person's until the agent answers.
    responses = {(value.of, value.name) for value in game_of(session).values if value.is_response}
    carried = [name for holder, name in responses if holder == "seat" and ("turn", name) in responses]
    silent = list(takewhile(lambda turn: turn.status != Turn.Status.ANSWERED, turns))
    for turn in silent:
        _forget(turn, carried)
    if all(turn in silent or not turn.settled_at for turn in turns):
        _forget(agent, carried)


def _forget(row: Turn | Seat, names: list[str]) -> None:
    row.values = {name: cell for name, cell in row.values.items() if name not in names}
    row.save(update_fields=["values"])


def _pick(session: Session, seats: list[Seat], wanted: int, random: Random) -> list[Seat]:
    order = random.sample(sorted(seats, key=lambda seat: seat.position), len(seats))
    if session.settings.placement == "hubs":
        order.sort(key=lambda seat: -len(seat.neighbours or ()))
    return order[: max(wanted, 0)]


def _places(seats: Iterable[Seat], number: int) -> Iterator[Seat]:
    """Return the last holders of the places that events have emptied, those just emptied first."""
    holders = {seat.position: seat for seat in sorted(seats, key=lambda seat: seat.id)}.values()
    gone = [seat for seat in holders if seat.last_round is not None and seat.last_round < number]
    return iter(sorted(gone, key=lambda seat: (-(seat.last_round or 0), seat.position)))


class _Roster:
    """What seating a newcomer in that round needs to know of all the seats. One event may bring in thousands."""

    def __init__(self, session: Session, seats: Iterable[Seat], number: int) -> None:
        self.session, self.number = session, number
        # A name means one player in all the games of a session.
        self.names = set(Seat.objects.filter(session__in=session.games).values_list("name", flat=True))
        self.first_names: dict[int, str] = {}  # by position
        self.linked: list[Seat] = []  # those who play in a network, in the order of their positions
        self.held: personas.Held = Counter()
        self.last_position, self.links, self.models_dealt = session.phases[0].settings.seats, 0, 0
        for seat in sorted(seats, key=lambda seat: seat.id):
            self.add(seat)

    def add(self, seat: Seat) -> None:
        self.names.add(seat.name)
        self.first_names.setdefault(seat.position, seat.name)
        self.last_position = max(self.last_position, seat.position)
        self.models_dealt += seat.endpoint_id is not None
        if seat.plays(self.number):
            self.held.update(personas.held_by([seat]))
            if seat.neighbours is not None:
                insort(self.linked, seat, key=lambda each: each.position)
                self.links += len(seat.neighbours)

    def take_place(self, seat: Seat, former: Seat) -> None:
        suffixes = (letter * times for times in count(1) for letter in ascii_lowercase[1:])
        seat.position, seat.group, seat.neighbours = former.position, former.group, former.neighbours
        seat.name = self._first_free(self.first_names[former.position] + suffix for suffix in suffixes)
        seat.values = dict(former.values)
        seat.label = former.label and draw_label(self.session, seat)

    def add_place(self, seat: Seat, random: Random) -> None:
        """Give the seat a new position. In a network it is linked at random, to the mean number of seats."""
        seat.position = self.last_position + 1
        seat.name = self._first_free(map(self.session.seat_name, count(seat.position)))
        if self.linked:
            degree = round(self.links / len(self.linked))
            near = random.sample(self.linked, min(max(degree, 1), len(self.linked)))
            seat.neighbours = sorted(each.position for each in near)
            self.links += len(near)
            for each in near:
                each.neighbours = [*(each.neighbours or ()), seat.position]
                each.save(update_fields=["neighbours"])

    def _first_free(self, names: Iterable[str]) -> str:
        return next(name for name in names if name not in self.names)


def _deal_model(session: Session, seat: Seat, dealt: int) -> None:
    models = personas.shared_models(session)
    model = models[dealt % len(models)]
    seat.endpoint_id, seat.model = model["endpoint_id"], model["model"]
