"""Finding the copies that agents and scripted players made of one person's texts.

Words travel only in turns that hold them, and only to the seats that are shown those turns. They reach a later game
of the session with the people who read them, and with the agents who remember them.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from heapq import heappop, heappush
from itertools import chain
from typing import NamedTuple

from calls.models import ModelCall
from governance.field_classes import FieldClass, drop_values, fields_of
from governance.normalise import contains, normalise, telling_parts
from governance.notes import ERASED, SHORTEST_QUOTATION
from governance.talk import Talk
from questionnaires.models import Answer, Attempt, Interview, Question, Questionnaire
from sessions.declarations import text_rules
from sessions.models import Seat, Session, Turn

Exposure = dict[int, set[str]]  # turn id > the normalised texts that the turn can have taken from the person
Known = Mapping[int, set[str]]  # seat id > the texts that its player brought along from earlier games


class Reach(NamedTuple):
    """What a person brought into their session's games, and the turns and interviews that it reached."""

    texts: dict[str, int]
    turns: Exposure
    interviews: dict[Interview, set[str]]
    talks: dict[int, Talk]  # by game


def reach(seats: Collection[Seat], earlier: Reach | None = None) -> Reach:
    """Follow the words of the person with these seats, before they are erased. With the earlier answer it is quick."""
    found, own = Reach({}, {}, {}, {}), {seat.session_id: seat for seat in seats}
    heard: dict[str, set[str]] = defaultdict(set)  # by a player's name, in the games so far
    games = list(next(iter(seats)).session.games) if seats else []
    for game in games:
        seat, is_free = own.get(game.id), text_rules(game)[0]
        if not (found.texts or (seat and is_free)):
            continue
        found.talks[game.id] = talk = Talk(game.id, earlier.talks.get(game.id) if earlier else None)
        known = {pk: _remembered(game, each, heard[each.name]) for pk, each in talk.seats.items()}
        # Where players only choose, a choice that equals a short text of theirs is no copy of it.
        brought = {text: 0 for text in found.texts if is_free or len(text) >= SHORTEST_QUOTATION}
        texts = (own_texts(seat, talk) if seat and is_free else {}) | brought
        exposed = exposure(game, seat, texts, talk, known)
        found.texts.update(texts)
        found.turns.update(exposed)
        asked = Interview.objects.filter(seat__session=game, seat__kind=Seat.Kind.AGENT).select_related("questionnaire")
        carried = _carried(texts, exposed, talk) if asked or game != games[-1] else {}
        for each in asked if found.texts else ():
            shown = talk.shown_after(each.seat_id, each.round)
            found.interviews[each] = known[each.seat_id].union(*(carried[pk] for pk in shown & carried.keys()))
        for pk, player in talk.seats.items() if carried and game != games[-1] else ():
            heard[player.name].update(*(carried[turn] for turn in talk.ever_shown(pk) & carried.keys()))
    return found


def _remembered(game: Session, seat: Seat, heard: set[str]) -> set[str]:
    """An agent with no memory of earlier games still has its own earlier answers, which can fill its prompts."""
    if not heard or seat.kind == Seat.Kind.HUMAN or game.design["settings"].get("remember_parts"):
        return set(heard)
    answers = Answer.objects.filter(seat__session__in=game.games, seat__name=seat.name).values_list("text", flat=True)
    return {text for answer in map(normalise, answers) for text in heard if contains(answer, text)}


def _carried(texts: Mapping[str, int], exposed: Exposure, talk: Talk) -> Exposure:
    """Return, by turn, the texts that it passes on to those who are shown it."""
    carried = {}
    for turn in talk.turns:
        is_person, said = talk.seats[turn.seat_id].kind == Seat.Kind.HUMAN, talk.said[turn.id]
        had = (text for text, since in texts.items() if turn.round >= since) if is_person else exposed.get(turn.id, ())
        if own := {text for text in had if turn.erased or (text in said and contains(said, text))}:
            carried[turn.id] = own
    return carried


def own_texts(seat: Seat, talk: Talk) -> dict[str, int]:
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


def exposure(game: Session, seat: Seat | None, texts: Mapping[str, int], talk: Talk, known: Known) -> Exposure:
    """Which of the texts had reached each turn of an agent or a scripted player. Ask before the person is erased."""
    if not (texts and game.seats.exclude(kind=Seat.Kind.HUMAN).exists()):
        return {}
    exposed, replies = defaultdict(set), defaultdict(list)
    calls = ModelCall.objects.filter(turn__session=game)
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
        # In the order of play, only the turns that hold it, were shown a carrier or came knowing it can matter.
        knowing = {pk for pk, brought in known.items() if text in brought}
        ahead = [place for place, words in enumerate(written) if text in words or turns[place].seat_id in knowing]
        queued = set(ahead)
        while ahead:
            turn = turns[heappop(ahead)]
            says_it = contains(talk.said[turn.id], text)
            if seat and turn.seat_id == seat.id:
                if says_it and turn.round >= since:
                    carriers.add(turn.id)
            elif turn.seat_id not in knowing and (
                turn.seat_id in authors or not carriers or carriers.isdisjoint(talk.shown(turn))
            ):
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


def erase_interview_copies(exposed: Mapping[Interview, set[str]]) -> int:
    """Replace agents' free-text answers, and their raw replies, that hold what had reached them."""
    count = 0
    for interview, texts in exposed.items():
        own = {"seat": interview.seat_id, "question__questionnaire": interview.questionnaire_id}
        written = Answer.objects.filter(**own)
        if interview.questionnaire.stage == Questionnaire.Stage.PROBE:
            written = written.filter(round=interview.round)
        written = written.filter(question__kind=Question.Kind.TEXT)
        copied = [each.id for each in written if any(contains(normalise(each.text), text) for text in texts)]
        count += written.filter(id__in=copied).update(text=ERASED)
        tried = Attempt.objects.filter(**own, question__kind=Question.Kind.TEXT)
        repeats = [each.id for each in tried if any(contains(normalise(each.text), text) for text in texts)]
        tried.filter(id__in=repeats).update(text=ERASED)
        calls = interview.calls.all()
        for column in ("reply", "detail"):
            rows = calls.exclude(**{column: ""}).values_list("id", column)
            found = [pk for pk, said in rows if copied or any(contains(normalise(said), text) for text in texts)]
            calls.filter(id__in=found).update(**{column: ERASED})
    return count
