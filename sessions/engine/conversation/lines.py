"""What was said in conversations, as players read it: messages under their aliases, and announcements among them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from django.db.models import Q
from django.utils.translation import gettext_noop

from sessions.engine.conversation import asks
from sessions.game import Seats, View, game_of, shown_text
from sessions.models import Announcement, Seat, Session, Turn, Turns

ERASED_TEXT = gettext_noop("[erased]")


class Line(NamedTuple):
    """A message, or an announcement, which has no step, seat, number or speaker."""

    session_id: int
    round: int
    group: int | None
    step: str | None
    seat_id: int | None
    number: int | None
    speaker: str | None
    text: str
    seconds: float | None

    def shown_to(self, seat_id: int) -> View:
        """Return the line as it stands in that seat's view."""
        shown = {name: getattr(self, name) for name in ("number", "round", "speaker", "text", "seconds")}
        return shown | {"own": self.seat_id == seat_id}


class Aliases:
    """The aliases of one session, each worked out once."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self._known: dict[tuple[int, str, int], str] = {}

    def of(self, seat: Seat, role: str, number: int) -> str:
        """Return the alias of a seat that has this role in that round."""
        if changed := self.session.design.get("later_aliases", {}).get(str(number), {}).get(seat.name):
            return str(changed)  # in a transcript that is replayed
        if (key := (seat.id, role, self.session.phase_of(number).start)) not in self._known:
            self._known[key] = game_of(self.session).alias(self.session.at(number), seat, role)
        return self._known[key]


def after(numbers: Mapping[int, int]) -> list[Line]:
    """Return in one query the messages that follow a number in each of these sessions, which are given by id."""
    wanted = Q(*(Q(session=key, message__gt=number) for key, number in numbers.items()), _connector=Q.OR)
    found = Turn.objects.filter(wanted).select_related("seat", "session").order_by("session", "message")
    return [_line(turn, Aliases(turn.session)) for turn in found] if numbers else []


def of_session(session: Session) -> list[Line]:
    """Return the lines of all the session's groups, in order."""
    return _merged(session.turns.messages().select_related("seat"), session.announcements.all(), Aliases(session))


def _line(turn: Turn, aliases: Aliases) -> Line:
    speaker, text = aliases.of(turn.seat, turn.role, turn.round), shown_text(turn) or ERASED_TEXT
    place = (turn.session_id, turn.round, turn.group, turn.step)
    return Line(*place, turn.seat_id, turn.message, speaker, text, turn.seconds)


def _merged(messages: Iterable[Turn], announcements: Iterable[Announcement], aliases: Aliases) -> list[Line]:
    lines = {(turn.message or 0, 0): _line(turn, aliases) for turn in messages}
    for each in announcements:
        line = Line(each.session_id, each.round, each.group, None, None, None, None, each.text, each.seconds)
        lines[each.after, each.id] = line
    return [lines[key] for key in sorted(lines)]


def attach(session: Session, seats: Seats, turns: Collection[Turn]) -> None:
    """Give each of these turns all its group's messages of its round."""
    if not (turns and any(game_of(session).has_conversation(phase.settings) for phase in session.phases)):
        return
    said: dict[tuple[int, int | None], Turns] = defaultdict(Turns)
    stored = session.turns.messages().filter(round__in={t.round for t in turns}, group__in={t.group for t in turns})
    wanted = {(turn.round, turn.group) for turn in turns}
    for message in sorted(stored, key=lambda message: message.message or 0):
        if (message.round, message.group) in wanted:
            message.seat = seats[message.seat_id]
            said[message.round, message.group].append(message)
    for turn in turns:
        turn.messages = said[turn.round, turn.group]


class Reader:
    """Adds the conversations to views. `rows` are the own turns of the rounds that those views show."""

    def __init__(self, session: Session, seats: Seats, turns: Sequence[Turn], rows: Iterable[Turn]) -> None:
        self.session, self.seats, self.aliases = session, seats, Aliases(session)
        rows, readers = list(rows), {turn.seat_id for turn in turns}
        groups = {(row.round, row.group) for row in rows if row.seat_id in readers}
        attach(session, seats, [row for row in rows if (row.round, row.group) in groups])
        talks = [row for row in rows if row.seat_id in readers and row.is_conversation]
        self.talks: dict[int, list[Turn]] = defaultdict(list)  # by seat
        for row in sorted(talks, key=lambda row: (row.round, row.step_number)):
            self.talks[row.seat_id].append(row)
        self.announcements = list(session.announcements.filter(round__in={row.round for row in talks}))

    def additions(self, turn: Turn, since: int) -> View:
        """Return what the turn's view gains, from that round on, and set `turn.messages`."""
        # A turn with no group, such as the one that a leaver is shown, reads nothing of its own round.
        last = (turn.round, turn.step_number if turn.group else -1)
        talks = [row for row in self.talks[turn.seat_id] if (since, 0) <= (row.round, row.step_number) <= last]
        messages = [each for row in talks for each in row.messages if each.step == row.step and _had_read(turn, each)]
        groups = {(row.round, row.group) for row in talks}
        announced = [each for each in self.announcements if (each.round, each.group) in groups and _knew(turn, each)]
        turn.messages = Turns(each for each in messages if each.round == turn.round)
        members = turn.members or (talks[-1].members if talks else {})
        # The order of the aliases says nothing of anyone's position, role or kind.
        speakers = sorted((self.aliases.of(self.seats[key], role, turn.round), key) for key, role in members.items())
        view: View = {
            "alias": self.aliases.of(self.seats[turn.seat_id], turn.role, turn.round),
            "speakers": [alias for alias, _ in speakers],
            "labels": {alias: self.seats[key].label for alias, key in speakers if self.seats[key].label},
            "messages": [line.shown_to(turn.seat_id) for line in _merged(messages, announced, self.aliases)],
        }
        return view | asks.view_of(self.session, turn, talks[-1]) if turn.repeat else view


def _had_read(turn: Turn, message: Turn) -> bool:
    """A repeat's view ends where its author had read to, so that a prompt can be rebuilt later."""
    return not turn.repeat or (message.message or 0) <= (turn.seen or 0) or message.topic != turn.topic


def _knew(turn: Turn, announcement: Announcement) -> bool:
    if not turn.repeat or announcement.round < turn.round or announcement.after < (turn.seen or 0):
        return True
    return announcement.seconds <= asks.time_of(turn)
