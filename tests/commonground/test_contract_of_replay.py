"""The contract's checks of replay catch a game that breaks them."""

import pytest

from commonground.contract.checks import can_be_replayed
from sessions.game import GAMES, Closeness


@pytest.mark.slow
@pytest.mark.one_database
def test_a_view_that_is_drawn_by_id_cannot_be_replayed(db, monkeypatch):
    view = GAMES["naming"].view

    def by_id(session, seats, turn, past):
        return view(session, seats, turn, past) | {"lot": session.random(turn.seat_id).random()}

    monkeypatch.setattr(GAMES["naming"], "view", by_id)
    with pytest.raises(AssertionError, match=r"differs in \['lot'\]"):
        can_be_replayed("naming", "lockstep")


@pytest.mark.slow
@pytest.mark.one_database
def test_a_distance_is_no_closeness(db, monkeypatch):
    distance = Closeness("Distance", lambda pairs: [float(guess.text != real.text) for guess, real in pairs])
    monkeypatch.setattr(GAMES["naming"], "closeness", lambda settings, moves: distance)
    with pytest.raises(AssertionError, match="a wrong guess scores higher"):
        can_be_replayed("naming", "lockstep")
