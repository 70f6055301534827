"""However a step of the system clock falls among people's answers, no answer is held as if it had been typing time."""

import pytest

from sessions import engine
from sessions.engine import outages
from sessions.game import Move

# A number is a step of the clock. An answer arrives, and is stored later, as it is on a busy machine.
ORDERS = {
    "opened since the last heartbeat": "beat 1 open 1 {far} arrive store beat",
    "stored after the step was noticed": "open beat 1 {far} arrive 2 beat store",
    "between a step back and its heartbeat": "open beat {far} beat 1 -{near} arrive store beat",
    "stored across a step back": "open beat 1 arrive -{near} beat store",
    "held to a model's time across a step back": "open beat 1 agents arrive -{near} beat store",
    "held to a model's time that includes the step": "open beat 1 {near} agents arrive store beat",
    "looked at before the heartbeat": "open beat 1 {near} arrive store agents advance beat",
    "settled before the heartbeat": "open beat 1 {near} arrive store agents drawn advance beat arrive store agents",
}


def agents_answer(session):
    for turn in session.turns.filter(seat__kind="agent", status="open"):
        assert engine.record(turn, Move("A goose."))


@pytest.mark.slow
@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize(("pacing", "near", "far"), [("lockstep", 1500, 2000), ("flow", 200, 400)])
def test_a_round_is_not_held_for_as_long_as_a_step(clock, make_session, order, pacing, near, far):
    for action in ORDERS[order].format(near=near, far=far).split():
        if action == "beat":
            outages.heartbeat()
        elif action == "open":
            session = make_session(seats=6, agents=2, pacing=pacing, turn_seconds=600)
        elif action == "arrive":
            arrived_at, turns = clock.now, list(session.turns.filter(seat__kind="human", status="open"))
        elif action == "store":
            for turn in turns:
                assert engine.record(turn, Move("A fox that sits."), arrived_at)
        elif action == "agents":
            agents_answer(session)
        elif action == "drawn":
            session.turns.filter(seat__kind="agent").update(held_until=clock.now)
        elif action == "advance":
            engine.advance(session.id)
        else:
            clock.skip(int(action))
    agents_answer(session)
    played = session.turns.filter(status="answered").latest("round").round
    for _ in range(6):
        clock.skip(2)
        outages.heartbeat()
        engine.advance(session.id)
    assert not session.turns.filter(round=played, settled_at=None).exists()
