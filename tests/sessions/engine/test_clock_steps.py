"""The system clock steps, and the site looks before any web process has noticed."""

from datetime import timedelta

import pytest
from django.utils import timezone

from calls import leases, throttle
from calls.models import Lease
from sessions import engine
from sessions.engine import controls, outages
from sessions.game import Move
from sessions.models import Turn
from sessions.seating import lobby
from sessions.seating.lifecycle import open_session
from studies.models import Endpoint, Participant, Recruitment

HOUR = 3600
either_way = pytest.mark.parametrize("step", [-HOUR, -20, 20, HOUR])


def serve(clock, seconds, *waiting):
    for _ in range(seconds // 2):
        clock.skip(2)
        outages.heartbeat()
        lobby.call_in(*Participant.objects.filter(id__in=[each.id for each in waiting]))
        clock.wait(0)


def seconds_left(clock, session):
    return {(turn.deadline - clock.now).total_seconds() for turn in session.turns.filter(status="open")}


@either_way
@pytest.mark.slow
def test_a_turn_keeps_the_time_that_it_had_left(clock, make_session, step):
    session = make_session(turn_seconds=60)
    outages.heartbeat()
    serve(clock, 50)
    clock.wait(step)
    outages.heartbeat()
    assert seconds_left(clock, session) == {10}
    serve(clock, 8)
    assert not session.turns.filter(status="missed")
    serve(clock, 2)
    assert session.turns.filter(status="missed").count() == 4


@either_way
def test_turns_that_open_before_the_step_is_noticed_have_their_whole_time(clock, make_session, step):
    playing = make_session(turn_seconds=60)
    outages.heartbeat()
    clock.skip(step)
    for turn in playing.turns.all():
        engine.record(turn, Move("A fox that sits."))
    engine.advance(playing.id)
    starting = make_session(turn_seconds=60)
    outages.heartbeat()
    assert playing.turns.filter(round=2, status="open").count() == 4
    assert seconds_left(clock, playing) == seconds_left(clock, starting) == {60}


@either_way
@pytest.mark.parametrize("is_noticed", [True, False])
def test_a_pause_keeps_the_time_that_was_left(clock, make_session, step, is_noticed):
    session = make_session(turn_seconds=60)
    outages.heartbeat()
    serve(clock, 20)
    controls.pause(None, session)
    clock.skip(step)
    if is_noticed:
        outages.heartbeat()
    controls.resume(None, session)
    outages.heartbeat()
    assert seconds_left(clock, session) == {40}


def test_holds_leases_and_back_offs_are_no_longer_after_a_step_back(clock, make_session):
    session, endpoint = make_session(agents=2), Endpoint.objects.get()
    outages.heartbeat()
    assert len(leases.take(endpoint, "a worker that dies", [])) == 2
    state = throttle.locked(endpoint)
    state.backoff_until = clock.now + timedelta(seconds=6)
    state.save()
    held = session.turns.filter(seat__kind="human")
    held.update(status=Turn.Status.ANSWERED, answered_at=clock.now, held_until=clock.now + timedelta(seconds=30))
    clock.skip(-HOUR)
    outages.heartbeat()
    assert set(held.values_list("answered_at", "held_until")) == {(clock.now, clock.now + timedelta(seconds=30))}
    serve(clock, 8)
    assert not leases.take(endpoint, "another", [])
    serve(clock, 2)
    assert len(leases.take(endpoint, "another", [])) == 2


@pytest.mark.slow
@either_way
def test_a_wait_in_the_lobby_keeps_its_length(clock, make_condition, step):
    condition = make_condition()
    Recruitment.objects.create(study=condition.study, wait_minutes=1)
    open_session(None, condition)
    early, late = (Participant.objects.create(study=condition.study, step="instructions") for _ in range(2))

    def outcomes():
        return [Participant.objects.get(id=each.id).outcome for each in (early, late)]

    outages.heartbeat()
    lobby.enter(early)
    serve(clock, 50, early)
    clock.skip(step)
    lobby.call_in(Participant.objects.get(id=early.id))
    lobby.enter(late)
    clock.wait(0)
    outages.heartbeat()
    serve(clock, 8, early, late)
    assert outcomes() == ["", ""]
    serve(clock, 2, early, late)
    assert outcomes() == ["lobby_timeout", ""]
    serve(clock, 48, late)
    assert outcomes() == ["lobby_timeout", ""]
    serve(clock, 2, late)
    assert outcomes() == ["lobby_timeout"] * 2


@pytest.mark.parametrize("pacing", ["lockstep", "flow"])
def test_a_step_forward_is_not_taken_for_typing_time(clock, make_session, pacing):
    session = make_session(agents=2, pacing=pacing)

    def answer_all():
        for turn in session.turns.filter(status="open").order_by("seat__kind"):
            engine.record(turn, Move("A fox that sits."))
        engine.advance(session.id)

    outages.heartbeat()
    clock.skip(HOUR)
    answer_all()
    outages.heartbeat()
    for _ in range(3):
        answer_all()
        serve(clock, 2)
    session.refresh_from_db()
    assert session.status == "finished"


def test_a_lease_that_lapses_while_turns_are_being_taken_changes_hands(clock, make_session, monkeypatch):
    make_session(agents=2)
    endpoint = Endpoint.objects.get()
    turns = leases.take(endpoint, "a worker that dies", [])
    times = iter([clock.now])
    clock.skip(20)
    monkeypatch.setattr(timezone, "now", lambda: next(times, clock.now))
    assert leases.take(endpoint, "another", []) == turns
    assert set(Lease.objects.values_list("holder", flat=True)) == {"another"}


@pytest.mark.slow
@pytest.mark.parametrize("pacing", ["lockstep", "flow"])
@pytest.mark.parametrize("first", ["human", "agent"])
def test_an_answer_that_comes_before_a_step_is_noticed_sets_no_hold_as_long_as_the_step(
    clock, make_session, play_round, pacing, first
):
    session = make_session(seats=8, agents=4, pacing=pacing, turn_seconds=600)
    outages.heartbeat()
    serve(clock, 12 if first == "human" else 0)
    clock.skip(HOUR)
    for turn in session.turns.filter(seat__kind=first):
        engine.record(turn, Move("A fox that sits."))
    clock.skip(1)
    outages.heartbeat()
    serve(clock, 0 if first == "human" else 12)
    play_round(session, lambda turn: "A fox." if turn.round == 1 else None)
    serve(clock, 40)
    assert not session.turns.filter(round=1, settled_at=None).exists()
