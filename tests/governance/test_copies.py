"""Which agents' texts go with a person."""

import csv
import io
from concurrent.futures import wait
from functools import partial
from importlib import import_module

import pytest
from django.apps import apps

from calls import attempts
from calls.caller import Caller
from calls.models import ModelCall
from governance import erasure
from sessions import transcript
from sessions.game import Move
from sessions.models import Turn
from tests.fixtures.play import submit

RABBIT = "The figure is a rabbit sitting upright"
WORDS = "My aunt's old teapot"
OTHER = "A bird in flight."


@pytest.fixture
def chain(make_session, play_round):
    """`chain(lines, people)` plays seats that each hear the one before, the person first. A line is a round's texts."""

    def play(lines, people=1):
        size = len(lines[0])
        session = make_session(game="opinion", seats=size, agents=size - people, rounds=len(lines) - 1)
        seats = list(session.seats.order_by("-kind", "id"))
        for before, seat in zip([None, *seats], seats, strict=False):
            seat.neighbours = [before.position] if before else [seats[-1].position]
            seat.save()
        for line in lines:
            play_round(session, lambda turn, line=line: line[seats.index(turn.seat)], 0)
        return seats

    return play


def texts(seat):
    return list(seat.turns.order_by("round").values_list("text", flat=True))


def test_agents_that_were_writing_the_words_anyway_keep_them(make_session, play_round):
    session = make_session(seats=4, agents=3)
    person = session.seats.get(kind="human")
    for said in ("A rabbit", "A hare", "A hare"):
        play_round(session, lambda turn, said=said: said if turn.seat == person else RABBIT)
    agents = session.turns.exclude(seat=person)
    ModelCall.objects.bulk_create(ModelCall(turn=turn, reply=RABBIT) for turn in agents)
    erasure.erase(None, person.participant)
    assert [turn.text for turn in agents.all()] == [call.reply for call in ModelCall.objects.all()] == [RABBIT] * 9
    assert texts(person) == [""] * 3


def test_words_are_followed_from_seat_to_seat_and_no_faster(chain):
    person, first, second, third = chain(
        [
            [WORDS, OTHER, OTHER, OTHER],
            [OTHER, f"Yes, {WORDS}!", OTHER, WORDS],  # the third has heard only the second, who has not said it
            [OTHER, OTHER, WORDS.upper(), OTHER],
            [OTHER, OTHER, WORDS, WORDS],
        ]
    )
    erasure.erase(None, person.participant)
    assert texts(third) == [OTHER, WORDS, OTHER, WORDS]
    assert texts(first) == [OTHER, "", OTHER, OTHER] and texts(second) == [OTHER, OTHER, "", ""]


def test_words_do_not_pass_through_a_seat_that_never_repeated_them(chain):
    person, _, second = chain([[WORDS, OTHER, OTHER], [OTHER] * 3, [OTHER, OTHER, WORDS]])
    erasure.erase(None, person.participant)
    assert texts(second) == [OTHER, OTHER, WORDS]


@pytest.mark.parametrize("is_erased_first", [False, True])
def test_words_pass_through_another_person(chain, is_erased_first):
    person, between, agent = chain([[WORDS, OTHER, "No."], ["Well.", WORDS, "No."], ["Well.", OTHER, WORDS]], people=2)
    if is_erased_first:
        erasure.erase(None, between.participant)
        assert texts(agent)[2] == WORDS
    erasure.erase(None, person.participant)
    assert texts(agent) == ["No.", "No.", ""] and texts(between)[1] == ("" if is_erased_first else WORDS)


@pytest.mark.parametrize(("memory", "kept"), [(0, WORDS), (1, WORDS), (2, "")])
def test_an_agent_can_copy_only_from_the_rounds_that_it_is_shown(make_session, play_round, memory, kept):
    session = make_session(seats=2, agents=1, memory=memory)
    person, agent = session.seats.order_by("-kind")
    first, second = (WORDS, "A hare") if memory else ("A hare", WORDS)
    for own, other in [(first, OTHER), (second, OTHER), ("A hare", WORDS)]:
        play_round(session, lambda turn, own=own, other=other: own if turn.seat == person else other)
    erasure.erase(None, person.participant)
    assert texts(agent) == [OTHER, OTHER, kept]


def test_a_copy_is_erased_from_the_stand_in_that_repeats_it_after_the_agents_memory(make_session, play_round):
    session = make_session(seats=2, agents=1, memory=1, rounds=4)
    person, agent = session.seats.order_by("-kind")
    for own, other in [(WORDS, OTHER), ("A hare", WORDS), ("A hare", OTHER), ("A hare", OTHER)]:
        play_round(session, lambda turn, own=own, other=other: own if turn.seat == person else other)
    agent.turns.filter(round=3).update(status="skipped", text="")
    agent.turns.filter(round=4).update(status="failed", text=WORDS)
    erasure.erase(None, person.participant)
    assert texts(agent) == [OTHER, "", "", ""]


@pytest.fixture
def copied(chain):
    person, first, _ = chain([[WORDS, OTHER, WORDS], ["Well.", WORDS, OTHER]])
    erasure.erase(None, person.participant)
    return person, first


def marks(session):
    transcript.write_csv([session], file := io.StringIO(newline=""))
    rows = list(csv.DictReader(io.StringIO(file.getvalue())))
    assert all(row["status"] == "answered" and bool(row["text"]) != bool(row["erased"]) for row in rows)
    return {(row["player"], int(row["round"])): row["erased"] for row in rows if row["erased"]}


def test_every_emptied_turn_says_why(copied):
    person, copier = copied
    assert marks(person.session) == {(person.name, 0): "author", (person.name, 1): "author", (copier.name, 1): "copy"}


def test_turns_that_were_emptied_without_a_mark_are_given_one(copied, make_session):
    person, copier = copied
    Turn.objects.update(erased="")
    untouched = make_session(game="opinion", agents=1)
    untouched.turns.update(status="answered")
    import_module("sessions.migrations.0005_mark_erased_turns").mark(apps, None)
    assert marks(person.session) == {(person.name, 0): "author", (person.name, 1): "author", (copier.name, 1): "match"}
    assert not untouched.turns.exclude(erased="").exists()


def holds_the_words(session):
    stored = [*session.turns.values(), *ModelCall.objects.filter(turn__session=session).values()]
    return any(WORDS in str(value) for row in stored for value in row.values())


@pytest.mark.slow
@pytest.mark.parametrize(("cut_into", "every"), [("answer", 3), ("erasure", 6)])
def test_a_person_is_erased_as_their_answer_closes_the_round(races, make_session, play_round, cut_into, every):
    outcomes = set()
    for race in races(every):
        session = make_session(game="opinion", seats=3)
        last = session.turns.order_by("seat").last()
        play_round(session, lambda turn, last=last: None if turn == last else OTHER, 1)
        answer, erase = partial(submit, last, Move(WORDS, -2)), partial(erasure.withdraw, last.seat.participant)

        outcomes.add(race(answer, erase)[0] if cut_into == "answer" else race(erase, answer)[1])

        assert not holds_the_words(session) and not last.seat.turns.filter(erased="").exists()
        rows = [row for row in transcript.rows(session) if row["player"] == last.seat.name]
        assert {(row["stance"], row["proposed_stance"]) for row in rows} == {(None, None)}
        assert list(session.turns.filter(status="open").values_list("round", flat=True)) == [1, 1]
    assert outcomes == {True, False}


@pytest.mark.slow
@pytest.mark.parametrize(("cut_into", "every"), [("reply", 2), ("erasure", 6)])
def test_a_person_is_erased_as_an_agents_copy_is_stored(
    races, make_session, play_round, endpoint, loopback, cut_into, every
):
    loopback.respond = lambda body: f'{{"stance": "neutral", "value": 0, "justification": "{WORDS}"}}'
    outcomes = set()
    for race in races(every):
        session = make_session(game="opinion", seats=3, agents=1)
        person = session.seats.filter(kind="human").first()
        play_round(session, lambda turn, person=person: WORDS if turn.seat == person else OTHER, 0)
        caller = Caller(endpoint.id)
        caller.step()
        replies = list(caller.under_way.values())
        wait([each.future for each in replies])
        store = partial(attempts.record, endpoint, caller.holder, replies)
        erase = partial(erasure.withdraw, person.participant)

        race(*((store, erase) if cut_into == "reply" else (erase, store)))

        assert not holds_the_words(session)
        outcomes.add(ModelCall.objects.get(turn__session=session).outcome)
        session.turns.filter(status="open").update(status="cancelled")
    assert outcomes == {"answered", "abandoned"}
