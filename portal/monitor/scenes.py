"""Turns arranged to be read: who played together in a round, and what each did or said, step by step.

It needs none of a game's code, so it serves imported sessions and uninstalled games too.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from itertools import groupby

from django.db.models import Count

from sessions.conversation_rows import has_conversation
from sessions.game import LABEL_WORDS, game_of
from sessions.models import Announcement, Seat, Session, Turn
from sessions.models.play import AS_IMPORTED, TurnQuerySet
from sessions.transcript import alias_of
from sessions.values import Cell, Value

COLOURS = 8
DEPARTURES = {"dropped": "dropped out", "removed": "was removed", "withdrawn": "withdrew"}
WITHOUT_ANSWER = {
    "open": "No answer yet",
    "missed": "No answer in time",
    "failed": "The model gave no usable reply",
    "skipped": "Was not asked",
    "passed": "Passed",
    "cancelled": "The session ended first",
}

Cells = list[tuple[str, str]]  # a value's name, and the value in words


@dataclass(frozen=True)
class Player:
    """`name` is the alias under which the seat talked, or else the seat's own name."""

    seat: Seat
    name: str
    role: str = ""
    is_recorded: bool = False

    @property
    def kind(self) -> str:
        """A seat that a model takes in a replay is recorded until then."""
        was = "person" if self.seat.source_kind == Seat.Kind.HUMAN else self.seat.source_kind
        return f"recorded {was}".strip() if self.is_recorded else self.seat.kind

    @property
    def colour(self) -> int:
        return self.seat.position % COLOURS

    @property
    def initials(self) -> str:
        return self.name if len(self.name) <= 3 else self.name[:2]


@dataclass
class Entry:
    """A seat's own turn. `counts` has its messages, passes and failures in a conversation."""

    player: Player
    turn: Turn
    cells: Cells
    counts: Counter[str] = field(default_factory=Counter)

    @property
    def told(self) -> str:
        return LABEL_WORDS.get(self.turn.told, "")

    @property
    def was_absent(self) -> bool:
        """Someone who was removed or withdrew misses their turn too, though they were there until then."""
        return self.turn.status == Turn.Status.MISSED and self.player.seat.departure in ("", Seat.Departure.DROPPED)

    @property
    def without_answer(self) -> str:
        return WITHOUT_ANSWER.get(self.turn.status, "")


@dataclass(frozen=True)
class Line:
    """A message, which has a `turn`, an `announcement`, or a `note` that someone left."""

    order: tuple[float, int]
    seconds: float | None = None
    player: Player | None = None
    turn: Turn | None = None
    announcement: Announcement | None = None
    note: str = ""

    @property
    def clock(self) -> str:
        return "" if self.seconds is None else "{}:{:02}".format(*divmod(int(self.seconds), 60))


@dataclass
class Stage:
    """One step of a scene. `cells` are the values that everyone in a conversation shares."""

    step: str
    entries: list[Entry]
    lines: list[Line] = field(default_factory=list)
    cells: Cells = field(default_factory=list)

    @property
    def is_conversation(self) -> bool:
        return self.entries[0].turn.is_conversation

    @property
    def decisions(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.cells or entry.turn.payoff]


@dataclass(frozen=True)
class Scene:
    """The turns of one round of a group, of a pair, or of everyone who has neither."""

    round: int
    group: int | None
    stages: list[Stage]

    @property
    def entries(self) -> list[Entry]:
        return [entry for stage in self.stages for entry in stage.entries]

    @property
    def has_conversation(self) -> bool:
        return any(stage.is_conversation for stage in self.stages)


def scenes_of(session: Session, turns: TurnQuerySet) -> list[Scene]:
    """Arrange those of these turns that have opened, with the messages and announcements of their groups."""
    game, seats = game_of(session), session.seats.in_bulk()
    talks, values = has_conversation(game), game.values_of("turn")

    @cache
    def player(seat_id: int, role: str, alias: str | None, is_recorded: bool) -> Player:
        seat = seats[seat_id]
        return Player(seat, alias or (talks and alias_of(session, seat, role)) or seat.name, role, is_recorded)

    own = turns.own().exclude(status=Turn.Status.WAITING).exclude(status=Turn.Status.CANCELLED, opened_at=None)
    together: dict[tuple[int, int, int], list[Entry]] = defaultdict(list)
    for turn in sorted(own.defer("embedding", "draft"), key=lambda t: (t.step_number, seats[t.seat_id].position)):
        pair = 0
        if game.is_paired:  # Whoever has no partner comes last.
            pair = min(turn.seat_id, turn.partner_id) if turn.partner_id else max(seats) + 1
        alias = turn.values.get(AS_IMPORTED, {}).get("alias")
        who = player(turn.seat_id, turn.role, alias, seats[turn.seat_id].is_recorded(turn.round))
        together[turn.round, turn.group or 0, pair].append(Entry(who, turn, list(_cells(turn, values))))
    scenes = [
        Scene(number, group or None, [Stage(step, list(each)) for step, each in groupby(entries, _step_of)])
        for (number, group, _), entries in sorted(together.items())
    ]
    if talking := [scene for scene in scenes if scene.has_conversation]:
        _add_talk(session, turns, talking)
    return scenes


def _step_of(entry: Entry) -> str:
    return entry.turn.step


def _cells(turn: Turn, values: Sequence[Value]) -> Iterator[tuple[str, str]]:
    for value in values:
        # An erased person's decision is kept until the round is scored, for the scoring alone.
        if (cell := value.read(turn)) is not None and not (value.is_response and turn.erased == Turn.Erased.AUTHOR):
            yield value.name.replace("_", " "), in_words(cell)


def in_words(cell: Cell) -> str:
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    return f"{cell:.3f}".rstrip("0").rstrip(".") if isinstance(cell, float) else str(cell)


def _add_talk(session: Session, turns: TurnQuerySet, scenes: Sequence[Scene]) -> None:
    stages = [(scene, stage) for scene in scenes for stage in scene.stages if stage.is_conversation]
    places = {
        (each.turn.seat_id, scene.round, stage.step): (stage, each) for scene, stage in stages for each in stage.entries
    }
    for turn in turns.messages().defer("embedding", "draft"):
        if place := places.get((turn.seat_id, turn.round, turn.step)):
            stage, author = place
            stage.lines.append(Line((turn.message or 0, 0), turn.seconds, author.player, turn))
            author.counts["messages"] += 1
    unspoken = turns.filter(repeat__gt=0, status__in=[Turn.Status.PASSED, Turn.Status.FAILED])
    for seat_id, number, step, status, count in unspoken.values_list("seat", "round", "step", "status").annotate(
        Count("id")
    ):
        if place := places.get((seat_id, number, step)):
            place[1].counts[status] = count
    announced: dict[tuple[int, int | None], list[Announcement]] = defaultdict(list)
    for each in session.announcements.filter(round__in={scene.round for scene in scenes}):
        announced[each.round, each.group].append(each)
    for scene, stage in reversed(stages):
        # An announcement belongs to the latest conversation that its group had begun.
        waiting, opened_at = announced[scene.round, scene.group], stage.entries[0].turn.opened_at
        while waiting and (opened_at is None or waiting[-1].created_at >= opened_at or stage is _first_talk(scene)):
            each = waiting.pop()
            stage.lines.append(Line((each.after, each.id), each.seconds, announcement=each))
        stage.lines += _departures(stage)
        stage.lines.sort(key=lambda line: line.order)
        _share_cells(stage)


def _first_talk(scene: Scene) -> Stage:
    return next(stage for stage in scene.stages if stage.is_conversation)


def _departures(stage: Stage) -> list[Line]:
    """Return a line for each seat that left during the conversation, after the last message before that."""

    def last_before(moment: datetime) -> int:
        said = (line.turn for line in stage.lines if line.turn)
        return max((turn.message or 0 for turn in said if turn.settled_at and turn.settled_at <= moment), default=0)

    return [
        Line(
            (last_before(left_at) + 0.5, each.turn.id), player=each.player, note=DEPARTURES[each.player.seat.departure]
        )
        for each in stage.entries
        if (left_at := each.player.seat.left_at) and left_during(each)
    ]


def left_during(entry: Entry) -> bool:
    """Whether its seat left while this conversation was open. The engine ends a leaver's turn in one of two ways."""
    turn, left_at = entry.turn, entry.player.seat.left_at
    if not (left_at and turn.is_conversation):
        return False
    return turn.held_until == turn.opened_at if turn.answered_at else turn.settled_at == left_at and not turn.held_until


def _share_cells(stage: Stage) -> None:
    first, *others = stage.entries
    stage.cells = [cell for cell in first.cells if others and all(cell in other.cells for other in others)]
    for entry in stage.entries:
        entry.cells = [cell for cell in entry.cells if cell not in stage.cells]
