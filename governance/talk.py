"""What was said in one game, and who was shown it.

In a conversation a turn was shown the messages up to the number that it had `seen`, and a text that was never
released reached nobody.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from math import inf

from governance.normalise import normalise
from sessions.declarations import text_rules
from sessions.engine import groups
from sessions.game import game_of
from sessions.models import Session, Turn

TIMES = ("opened_at", "deadline", "answered_at", "held_until")  # slow to read, and not needed


def _order_of_play(turn: Turn) -> tuple[int, int, float]:
    """A turn comes after all that it was shown. A seat's own turn lasts to the end of its conversation."""
    return turn.round, turn.step_number, turn.message or ((turn.seen or 0) + 0.5 if turn.repeat else inf)


def _had_seen(turn: Turn, earlier: Turn) -> bool:
    """Whether a turn of the same round, or of one that is remembered, was there to be shown."""
    if earlier.repeat and not earlier.message:
        return False
    if (earlier.round, earlier.step_number) != (turn.round, turn.step_number):
        return (earlier.round, earlier.step_number) < (turn.round, turn.step_number)
    return bool(earlier.message and (not turn.repeat or earlier.message <= (turn.seen or 0)))


class Talk:
    """What was said in a game, and who was shown it. It reuses the unchanged turns of an earlier reading."""

    turns: list[Turn]  # in the order of play
    shown: Callable[[Turn], frozenset[int]]

    def __init__(self, session_id: int, earlier: "Talk | None" = None) -> None:
        session = Session.objects.get(id=session_id)
        self.game, self.seats = game_of(session), session.seats.in_bulk()
        _, self.memory = text_rules(session)
        self.normalise: Callable[[str], str] = earlier.normalise if earlier else cache(normalise)
        unread, turns = session.turns.defer("embedding", "draft", *TIMES), []
        if earlier:
            stored = set(session.turns.values_list("id", "text", "erased"))
            turns = [t for t in earlier.turns if t.settled_at and (t.id, t.text, t.erased) in stored]
            unread = unread.filter(id__in={row[0] for row in stored} - {turn.id for turn in turns})
        self.turns = sorted([*turns, *unread], key=_order_of_play)
        self.announced = [(each.after, self.normalise(each.text)) for each in session.announcements.all()]
        self.of_seat: dict[tuple[int, int], list[Turn]] = defaultdict(list)  # by seat id and round
        for turn in self.turns:
            self.of_seat[turn.seat_id, turn.round].append(turn)
        groups.by_group(self.turns, self.seats)  # sets each turn's `members`
        self.said = {turn.id: self.normalise(turn.text) for turn in self.turns}
        known = dict.fromkeys(turns, earlier.shown) if earlier else {}
        self.shown = cache(lambda turn: known[turn](turn) if turn in known else frozenset(self.shown_before(turn)))

    def shown_before(self, turn: Turn) -> Iterator[int]:
        """The ids of the earlier turns that the turn's player can have had before them, their own included."""
        if turn.status == Turn.Status.FAILED and (turn.text or turn.erased):
            # A stand-in repeats the agent's latest answer, which may be older than its memory.
            own = (each for number in range(turn.round) for each in self.of_seat.get((turn.seat_id, number), ()))
            yield from (each.id for each in own)
        for number in range(turn.round - self.memory, turn.round + bool(turn.step_number or turn.is_conversation)):
            # A replacement has no earlier turn, and starts from what its place hears.
            listener = self.of_seat.get((turn.seat_id, number), [turn])[-1]
            for speaker in {turn.seat_id, *listener.members, *self.game.hears(listener, self.seats)}:
                for heard in self.of_seat.get((speaker, number), ()):
                    if _had_seen(turn, heard):
                        yield heard.id

    def shown_after(self, seat_id: int, number: int) -> set[int]:
        """The ids of the turns that a seat can have had before it once that round was over."""
        shown = set(self.shown_before(Turn(seat_id=seat_id, round=number + 1)))
        for turn in self.of_seat.get((seat_id, number), ()):
            shown |= self.shown(turn) if turn.is_conversation and not turn.repeat else set()
        return shown

    def ever_shown(self, seat_id: int) -> set[int]:
        """The ids of the seat's own turns, and of all that it was shown in the whole game."""
        own = [turn for turn in self.turns if turn.seat_id == seat_id]
        shown = (self.shown(turn) for turn in own if not turn.repeat)  # It has seen what any of its messages had.
        return {turn.id for turn in own}.union(*shown, self.shown_after(seat_id, own[-1].round) if own else ())
