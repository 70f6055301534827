"""Finding the copies that agents and scripted players made of one person's texts.

Words travel only in turns that hold them, and only to the seats that are shown those turns. In a conversation a
turn was shown the messages up to the number that it had `seen`, and a text that was never released reached nobody.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from heapq import heappop, heappush
from itertools import chain
from math import inf
from typing import NamedTuple

from calls.models import ModelCall
from governance.field_classes import FieldClass, drop_values, fields_of
from governance.normalise import contains, normalise, telling_parts
from governance.notes import ERASED
from questionnaires.models import Answer, Interview, Question, Questionnaire
from sessions.declarations import text_rules
from sessions.engine import groups
from sessions.game import game_of
from sessions.models import Seat, Session, Turn

Exposure = dict[int, set[str]]  # turn id > the normalised texts that the turn can have taken from the person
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


class _Talk:
    """What was said in a session, and who was shown it. It reuses the unchanged turns of an earlier reading."""

    turns: list[Turn]  # in the order of play
    shown: Callable[[Turn], frozenset[int]]

    def __init__(self, session_id: int, earlier: "_Talk | None" = None) -> None:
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


class Reach(NamedTuple):
    """What a person brought into the game, and the turns and interviews that it reached."""

    texts: dict[str, int]
    turns: Exposure
    interviews: dict[Interview, set[str]]
    talk: _Talk | None = None


def reach(seat: Seat | None, earlier: Reach | None = None) -> Reach:
    """Ask before the person is erased. Asking again with the earlier answer is quick."""
    if seat is None or not text_rules(seat.session)[0]:
        return Reach({}, {}, {})
    talk = _Talk(seat.session_id, earlier.talk if earlier else None)
    texts = own_texts(seat, talk)
    exposed = exposure(seat, texts, talk)
    return Reach(texts, exposed, interview_exposure(seat, texts, exposed, talk), talk)


def own_texts(seat: Seat, talk: _Talk) -> dict[str, int]:
    """The normalised texts that a person wrote before being shown them, each with its first round."""
    turns = [turn for turn in talk.turns if turn.seat_id == seat.id]
    theirs = {turn.id for turn in turns}
    seen: set[int] = set()
    texts: dict[str, int] = {}
    for turn in turns:
        seen |= talk.shown(turn) - theirs
        announced = [text for after, text in talk.announced if after < (turn.message or 0)]
        for own in telling_parts(turn.text) if turn.repeat else [talk.said[turn.id]] * bool(turn.text):
            if not any(
                contains(other, own) for other in chain((talk.said[pk] for pk in seen), announced) if own in other
            ):
                texts.setdefault(own, turn.round)
    return texts


def exposure(seat: Seat, texts: Mapping[str, int], talk: _Talk) -> Exposure:
    """Which of the texts had reached each turn of an agent or a scripted player. Ask before the person is erased."""
    if not (texts and Seat.objects.filter(session=seat.session_id).exclude(kind=Seat.Kind.HUMAN).exists()):
        return {}
    exposed, replies = defaultdict(set), defaultdict(list)
    calls = ModelCall.objects.filter(turn__session=seat.session_id)
    for turn_id, reply in calls.values_list("turn", "reply"):
        replies[turn_id].append(talk.normalise(reply))
    turns, audience = talk.turns, defaultdict(list)
    with_detail = set(calls.exclude(detail="").values_list("turn", flat=True))
    for place, turn in enumerate(turns):
        # Hundreds of messages follow each message. One that is final and whole matters only if it holds the words.
        if turn.repeat and turn.settled_at and not turn.erased and turn.id not in with_detail:
            continue
        for shown in talk.shown(turn):
            audience[shown].append(place)
    written = [" ".join([talk.said[turn.id], *replies[turn.id]]) for turn in turns]
    for text, since in texts.items():
        carriers: set[int] = set()
        authors: set[int] = set()  # the seats that wrote it before it could reach them
        # In the order of play, only the turns that hold it or were shown a carrier. No other can matter.
        ahead = [place for place, words in enumerate(written) if text in words]
        queued = set(ahead)
        while ahead:
            turn = turns[heappop(ahead)]
            says_it = contains(talk.said[turn.id], text)
            if turn.seat_id == seat.id:
                if says_it and turn.round >= since:
                    carriers.add(turn.id)
            elif turn.seat_id in authors or not carriers or carriers.isdisjoint(talk.shown(turn)):
                if says_it or any(contains(reply, text) for reply in replies[turn.id]):
                    authors.add(turn.seat_id)
            else:
                if says_it or turn.erased:  # what an earlier erasure emptied may have passed the words on
                    carriers.add(turn.id)
                if talk.seats[turn.seat_id].kind != Seat.Kind.HUMAN:
                    exposed[turn.id].add(text)
            for place in audience[turn.id] if turn.id in carriers else ():
                if place not in queued:
                    queued.add(place)
                    heappush(ahead, place)
    return dict(exposed)


def erase_exposed(exposed: Exposure) -> int:
    """Empty and mark the turns and raw replies that hold what had reached them. A partial text would be misread."""

    def is_copy(turn_id: int, text: str) -> bool:
        normalised = normalise(text)
        return any(contains(normalised, part) for part in exposed[turn_id])

    turns, calls = Turn.objects.filter(id__in=exposed), ModelCall.objects.filter(turn__in=exposed)
    copied = {pk for pk, text in turns.values_list("id", "text") if is_copy(pk, text)}
    for column in (field.name for field in fields_of(FieldClass.REPLY) if field.model is ModelCall):
        rows = calls.exclude(**{f"{column}__in": ["", ERASED]}).values_list("id", "turn", column)
        found = [pk for pk, turn, text in rows if turn in copied or is_copy(turn, text)]
        ModelCall.objects.filter(id__in=found).update(**{column: ERASED})
    drop_values(Turn.objects.filter(id__in=copied), lambda value: value.is_free_text)
    return Turn.objects.filter(id__in=copied).update(text="", embedding=None, erased=Turn.Erased.COPY)


def interview_exposure(
    seat: Seat, texts: Mapping[str, int], exposed: Exposure, talk: _Talk
) -> dict[Interview, set[str]]:
    """Which of the texts each agent had before it as it answered questions. Ask before the person is erased."""
    asked = Interview.objects.filter(seat__session=seat.session_id, seat__kind=Seat.Kind.AGENT)
    if not (texts and asked.exists()):
        return {}
    turns = {turn.id: turn for turn in talk.turns}

    def carries(turn: Turn, text: str) -> bool:
        is_person = talk.seats[turn.seat_id].kind == Seat.Kind.HUMAN and turn.round >= texts[text]
        has_it = bool(turn.erased) or contains(talk.said[turn.id], text)
        return has_it and (is_person or text in exposed.get(turn.id, ()))

    found = {}
    for each in asked.select_related("questionnaire"):
        shown = set(talk.shown_before(Turn(seat_id=each.seat_id, round=each.round + 1)))
        for turn in talk.of_seat.get((each.seat_id, each.round), ()):
            shown |= talk.shown(turn) if turn.is_conversation and not turn.repeat else set()
        found[each] = {text for text in texts if any(carries(turns[pk], text) for pk in shown)}
    return found


def erase_interview_copies(exposed: Mapping[Interview, set[str]]) -> int:
    """Replace agents' free-text answers, and their raw replies, that hold what had reached them."""
    count = 0
    for interview, texts in exposed.items():
        written = Answer.objects.filter(seat=interview.seat_id, question__questionnaire=interview.questionnaire)
        if interview.questionnaire.stage == Questionnaire.Stage.PROBE:
            written = written.filter(round=interview.round)
        written = written.filter(question__kind=Question.Kind.TEXT)
        copied = [each.id for each in written if any(contains(normalise(each.text), text) for text in texts)]
        count += written.filter(id__in=copied).update(text=ERASED)
        calls = interview.calls.all()
        for column in ("reply", "detail"):
            rows = calls.exclude(**{column: ""}).values_list("id", column)
            found = [pk for pk, said in rows if copied or any(contains(normalise(said), text) for text in texts)]
            calls.filter(id__in=found).update(**{column: ERASED})
    return count
