"""Recorded seats: a branch takes its seats, pairs, groups and moves from its source, where a session draws or asks.

Everything here runs under the session's row lock. A branch is always played in lockstep.
"""

from collections.abc import Iterable, Iterator, MutableMapping, Sequence
from contextlib import contextmanager
from datetime import datetime

from django.db.models import Exists, Max, OuterRef, QuerySet

from sessions.engine import game_values, groups, recording
from sessions.game import COMMITTED, Seats, game_of
from sessions.models import Announcement, Seat, Session, Turn
from sessions.models.play import TALKING
from sessions.seating import personas

Status = Turn.Status

KEPT = ("role", "label", "neighbours")  # A game may draw these, and a branch has its source's.
OF_SEAT = (*KEPT, "name", "position", "group", "model", "persona", "first_round", "last_round", "excluded_at")
OF_TURN = ("round", "step", "step_number", "role", "group")
OF_MOVE = ("status", "text", "is_hidden", "erased", "seen", "seconds", "answered_at")
OF_REPEAT = (*OF_TURN, *OF_MOVE, "repeat", "values", "message", "asked", "asked_length")


def ready_to_play() -> QuerySet[Session]:
    """Return the running branches that wait for no model."""
    asked = Turn.objects.filter(session=OuterRef("id"), status=Status.OPEN, settled_at=None).exclude(TALKING)
    return Session.objects.filter(~Exists(asked), status=Session.Status.RUNNING, source__isnull=False)


def seat_like(session: Session, source: Seat) -> Seat:
    """Return the branch's unsaved seat for that one. A committed seat that no model played stays recorded."""
    seat = Seat(session=session, kind=Seat.Kind.RECORDED, source=source, source_kind=source.kind)
    vars(seat).update({name: getattr(source, name) for name in OF_SEAT})
    if source.name in session.design["taken"] and (source.role != COMMITTED or source.endpoint_id):
        models = session.design["models"]
        model = models[session.design["taken"].index(source.name) % len(models)]
        seat.kind, seat.taken_from = Seat.Kind.AGENT, session.design["from_round"]
        seat.endpoint_id, seat.model = model["endpoint_id"], model["model"]
    return seat


def show_kinds(seats: Iterable[Seat], number: int) -> None:
    """Give these objects the kinds that their seats have in that round, since no game knows of recorded ones."""
    for seat in seats:
        if seat.source_id:
            seat.kind = seat.source_kind if seat.is_recorded(number) else Seat.Kind.AGENT


def is_unchanged(session: Session, number: int) -> bool:
    """Whether every move up to and in that round is recorded."""
    return not session.design["taken"] or number < session.design["from_round"]


def arrange(session: Session, seats: Sequence[Seat], drawn: Sequence[Seat]) -> None:
    """Have the game give the seats their starting values again. `drawn` are the seats as the source drew them."""
    order = {seat.position: index for index, seat in enumerate(drawn)}
    roles = {seat.position: seat.role for seat in drawn}
    for seat in seats:
        seat.role, seat.kind = roles.get(seat.position, seat.role), seat.source_kind
    game_values.arrange(session, sorted(seats, key=lambda seat: order.get(seat.position, len(order))))
    for seat in seats:
        _start_as_source(session, seat)


def _start_as_source(session: Session, seat: Seat, *, carry_on: bool = False) -> None:
    """An imported seat has the values of its design from the file, and those that its turns carry from its first."""
    assert seat.source
    vars(seat).update({name: getattr(seat.source, name) for name in KEPT})
    personas.give_starting_values(session, seat, carry_on=carry_on)
    if recording.is_imported(session):
        game, first = game_of(session), seat.source.turns.order_by("round", "step_number").first()
        carried = {value.name for value in game.values_of("turn")}
        for value in game.values_of("seat"):
            holder = first if value.name in carried else None if value.is_response else seat.source
            if holder and (cell := value.read(holder)) is not None:
                value.write(seat, cell)


def plan(session: Session, seats: MutableMapping[int, Seat], number: int) -> list[Turn]:
    """Return the round's turns as the source had them, unsaved, and bring in the seats that came with it."""
    sources = recording.own_turns(session, number) if number <= session.design["last_round"] else {}
    if not sources:
        return []
    game, by_source = game_of(session), {seat.source_id: seat for seat in seats.values()}
    newcomers = {turn.seat_id: turn.seat for turn in sources.values() if turn.seat_id not in by_source}
    for key in sorted(newcomers):
        seat = by_source[key] = _admit(session, seats, newcomers[key], number)
        seats[seat.id] = seat
    show_kinds(seats.values(), number)
    turns = [
        Turn(session=session, seat=by_source[source.seat_id], **{name: getattr(source, name) for name in OF_TURN})
        for source in sources.values()
    ]

    def pair() -> None:
        for turn, source in zip(turns, sources.values(), strict=True):
            turn.partner, turn.told = by_source.get(source.partner_id), source.told

    if game.has_steps:
        pair()
        groups.by_group(turns, seats)
        for seat in {turn.seat for turn in turns if turn.group is None}:
            seat.byes += 1
    with game_values.saving(game, "plan", [*turns, *seats.values()]):
        game.plan(session.at(number), seats, turns)
    pair()
    for turn, source in zip(turns, sources.values(), strict=True):
        turn.values = {name: source.values.get(name, cell) for name, cell in turn.values.items()}
    return turns


def _admit(session: Session, seats: Seats, source: Seat, number: int) -> Seat:
    """A dropout's replacement carries on with their values, and the game prepares any other newcomer."""
    seat, game = seat_like(session, source), game_of(session)
    former = max((each for each in seats.values() if each.position == seat.position), key=lambda s: s.id, default=None)
    seat.values = dict(former.values) if former else {}
    kind, is_replacement = seat.kind, former is not None and former.last_round is None
    show_kinds([seat], number)
    if not is_replacement:
        game.admit(session.at(number), seat, former)
    _start_as_source(session, seat, carry_on=is_replacement)
    seat.kind = kind
    seat.save()
    return seat


def replay(session: Session, turn: Turn, source: Turn, now: datetime) -> None:
    """Close an opening turn as its source closed. The caller saves it."""
    vars(turn).update({name: getattr(source, name) for name in OF_MOVE})
    turn.values = {**turn.values, **source.values} if recording.is_imported(session) else dict(source.values)
    if source.status == Status.ANSWERED:
        turn.answered_at = now
    elif source.status == Status.SKIPPED and not is_unchanged(session, turn.round):
        turn.status = Status.MISSED  # The rules now ask for a move that was never made.
    if recording.was_left(source):
        turn.settled_at = now
        depart(turn.seat, source.seat, now)


def copy_conversations(session: Session, own_turns: Sequence[Turn], now: datetime) -> None:
    """Store all that the source had in the conversations of these own turns, which are of one round and step."""
    number, by_source = own_turns[0].round, {turn.seat.source_id: turn for turn in own_turns}
    repeats = []
    for source in recording.turns_of(session, number).where(step=own_turns[0].step):
        if source.repeat and source.seat_id in by_source:
            own, cells = by_source[source.seat_id], {name: getattr(source, name) for name in OF_REPEAT}
            cells |= {"partner_id": own.partner_id, "told": own.told, "opened_at": now, "settled_at": now}
            repeats.append(Turn(session=session, seat=own.seat, **cells))
    Turn.objects.bulk_create(repeats)
    session.last_message = max([session.last_message, *(turn.message or 0 for turn in repeats)])
    session.save(update_fields=["last_message"])
    if not session.announcements.filter(round=number).exists():
        for each in Announcement.objects.filter(session=session.source_id, round=number):
            announce(session, each, each.after)


def announce(session: Session, source: Announcement, after: int | None = None) -> None:
    after = session.last_message if after is None else after
    place = {"round": source.round, "group": source.group, "seconds": source.seconds}
    session.announcements.create(text=source.text, after=after, **place)


def depart(seat: Seat, source: Seat, now: datetime) -> None:
    seat.left_at, seat.departure = now, source.departure
    seat.save(update_fields=["left_at", "departure"])


def drop_leavers(session: Session, seats: Seats, now: datetime) -> None:
    """Let those go who left the source after the latest round."""
    leavers = Seat.objects.filter(session=session.source_id).exclude(left_at=None).annotate(last=Max("turns__round"))
    gone = {source.id: source for source in leavers.filter(last__lte=session.round or 0)}
    for seat in seats.values():
        if seat.source_id in gone and not seat.left_at:
            depart(seat, gone[seat.source_id], now)


class _Values(dict[str, object]):
    """A turn's values, with the names that have been set since."""

    def __init__(self, values: dict[str, object]) -> None:
        super().__init__(values)
        self.written: set[str] = set()

    def __copy__(self) -> dict[str, object]:
        return dict(self)

    def __setitem__(self, name: str, cell: object) -> None:
        self.written.add(name)
        super().__setitem__(name, cell)


@contextmanager
def scoring(session: Session, seats: Seats, turns: Sequence[Turn]) -> Iterator[None]:
    """Have the game score one round inside this block. Until a model has moved, what the players saw stands."""
    number, totals = turns[0].round, {seat.id: seat.total for seat in seats.values()}
    show_kinds(seats.values(), number)
    if not is_unchanged(session, number):
        with _dropping_old_scores(session, seats, turns):
            yield
        return
    for turn in turns:
        turn.keeps_scores = True
    yield
    sources, is_imported = recording.own_turns(session, number), recording.is_imported(session)
    differing = set()
    for turn in sorted(turns, key=lambda turn: turn.step_number):
        seat = seats[turn.seat_id]
        source = sources[seat.source_id, turn.step]
        turn.values = {**turn.values, **source.values} if is_imported else dict(source.values)
        if source.payoff != turn.payoff and (source.payoff is not None or not is_imported):
            turn.payoff = source.payoff
            differing.add(seat.id)
        totals[seat.id] = round(totals[seat.id] + (turn.payoff or 0), 9)
        if source.total is not None:
            turn.total = seat.total = totals[seat.id] = source.total
        elif seat.id in differing and is_imported:
            turn.total = seat.total = totals[seat.id]


@contextmanager
def _dropping_old_scores(session: Session, seats: Seats, turns: Sequence[Turn]) -> Iterator[None]:
    """A recorded turn comes with its old scores, which must not stay where the rules now give none.

    A score is a value that `settle` is seen to write on answers, and that no model's move has set.
    """
    moved = {name for turn in turns if not seats[turn.seat_id].is_recorded(turn.round) for name in turn.values}
    watched = [_Values(turn.values) for turn in turns]
    for turn, values in zip(turns, watched, strict=True):
        turn.values = values
    yield
    answers = (values for turn, values in zip(turns, watched, strict=True) if turn.status == Status.ANSWERED)
    scores = set(session.design.get("scores", ())).union(*(values.written for values in answers)) - moved
    for turn, values in zip(turns, watched, strict=True):
        turn.values = {name: cell for name, cell in turn.values.items() if name not in scores - values.written}
    if sorted(scores) != session.design.get("scores", []):
        session.design["scores"] = sorted(scores)
        session.save(update_fields=["design"])
