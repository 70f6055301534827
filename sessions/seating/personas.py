"""Dealing a condition's personas to the seats that models play."""

from collections import Counter
from collections.abc import Iterable

from sessions.game import COMMITTED, game_of
from sessions.models import Seat, Session
from studies import personas

Held = Counter[tuple[str, object]]


def held_by(playing: Iterable[Seat]) -> Held:
    """Count each persona's holders: overall, in each role and on each model."""
    return Counter((seat.persona, group) for seat in playing if seat.persona for group in _groups(seat))


def deal(session: Session, newcomers: Iterable[Seat], held: Held, *, carry_on: bool = False) -> None:
    """Give each agent the persona that the fewest hold: overall, then in its role, then on its model, then by seed.

    A committed seat keeps its game's values, and so does a seat that has to `carry_on` from a person who left.
    The seat of an added role, such as a mediator, gets no persona.
    """
    settings = session.settings
    if not (table := personas.by_name(settings)):
        return
    held = held.copy()
    # As with the seating, a simulation's run k is dealt alike at every level.
    random = session.random if session.is_attended else session.run_random
    for seat in newcomers:
        if seat.endpoint_id is None or seat.role in session.at(seat.first_round or 0).settings.added_roles:
            continue
        order = random("persona", seat.position, seat.first_round).sample(list(table), len(table))
        seat.persona = min((([held[n, g] for g in _groups(seat)], at, n) for at, n in enumerate(order)))[-1]
        held.update((seat.persona, group) for group in _groups(seat))
        if entry := personas.model_of(table[seat.persona]):
            model = session.design["models"][settings.models.index(settings.model_named(entry))]
            seat.endpoint_id, seat.model = model["endpoint_id"], model["model"]
        give_starting_values(session, seat, carry_on=carry_on)


def give_starting_values(session: Session, seat: Seat, *, carry_on: bool = False) -> None:
    """Set the values of this game that the seat's persona has columns for."""
    if not seat.persona or seat.role == COMMITTED or not (row := personas.by_name(session.settings).get(seat.persona)):
        return
    starts = personas.starting_values(session.settings, row)
    for value in game_of(session).values_of("seat"):
        if value.name in starts and not (carry_on and value.read(seat) is not None):
            value.write(seat, starts[value.name])


def _groups(seat: Seat) -> list[object]:
    return [None, seat.role, (seat.endpoint_id, seat.model)]


def shared_models(session: Session) -> list[dict[str, int | str]]:
    """The frozen models that are dealt in turn. Where every persona names its own, one that dealing replaces."""
    return list(session.design["models"][: len(session.settings.shared_models) or 1])
