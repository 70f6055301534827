"""Simulations of thousands of seats. Most tests lower the size from which a session counts as large."""

from collections import Counter
from random import Random

import networkx as nx
import pytest
from django.db.models.signals import post_init
from django.urls import reverse

from language.errors import InputError, SettingsError
from sessions import engine
from sessions.engine import clock, controls
from sessions.engine.scripted import play_scripted
from sessions.engine.views import views_of
from sessions.game import GAMES, Move
from sessions.models import Seat, Turn
from sessions.seating.lifecycle import open_session
from sessions.seating.networks import draw_network
from sessions.seating.pairing import draw_pairs
from studies.schema import validate_settings

RING = {"network": "ring", "degree": 2}


@pytest.fixture
def large_from_five(monkeypatch):
    monkeypatch.setattr("sessions.models.play.MAX_SEATS", 4)


def play_until(session, number):
    for _ in range(200):
        session.refresh_from_db()
        if session.ended_at or (session.round == number and session.turns.filter(round=number, status="open").exists()):
            return
        play_scripted(session)
    raise AssertionError("The session does not move on.")


@pytest.mark.parametrize(
    ("game", "values"),
    [
        ("opinion", {}),
        ("naming", {"network": "two-communities"}),
        ("naming", {"network": "ring", "degree": 100}),
    ],
)
def test_a_dense_design_is_refused_among_thousands(game, values):
    with pytest.raises(SettingsError, match=r"Each of the 10,000 seats would be linked to .* the limit is 25"):
        validate_settings(game, {"seats": 10_000, "agents": 10_000} | values)


def test_an_event_cannot_grow_a_dense_design():
    with pytest.raises(SettingsError, match="From round 2: Each of the 900 seats"):
        validate_settings("opinion", {"seats": 50, "agents": 50, "events": [{"round": 2, "agents": 900}]})


@pytest.mark.parametrize("purpose", ["live", "rehearsal"])
def test_only_a_simulation_has_thousands_of_seats(make_condition, purpose):
    condition = make_condition(game="naming", seats=10_000, agents=0)
    assert "can only be simulated" in dict(condition.settings.warnings())["seats"]
    with pytest.raises(InputError, match="over 500 seats"):
        open_session(None, condition, purpose)
    assert open_session(None, condition, "simulation").is_large


@pytest.mark.parametrize("network", ["ring", "small-world", "scale-free"])
def test_many_seats_are_paired_along_links_and_sitting_out_rotates(network):
    links = draw_network(validate_settings("naming", {"seats": 601, "network": network}), Random(1))
    seats, left_out = [Seat(position=at, neighbours=near) for at, near in links.items()], []
    for number in range(2):
        pairs = [(a.position, b.position) for a, b in draw_pairs(seats, Random(number))]
        assert nx.is_maximal_matching(nx.Graph(links), set(pairs))
        left_out.append(links.keys() - {at for pair in pairs for at in pair})
        for seat in seats:
            seat.byes += seat.position in left_out[-1]
    assert len(left_out[0]) <= (90 if network == "scale-free" else 5)
    assert len(left_out[0] & left_out[1]) <= len(left_out[0]) / 2


@pytest.mark.parametrize(
    ("game", "values", "most"),
    [("naming", {}, 4), ("opinion", RING, 3), pytest.param("reference", {}, 9, marks=pytest.mark.slow)],
)
def test_a_view_reads_only_its_neighbourhood(make_session, large_from_five, monkeypatch, game, values, most):
    session = make_session("simulation", game=game, seats=12, agents=0, rounds=3, **values)
    play_until(session, 2 if game == "reference" else 3)
    turns, read = list(session.turns.filter(status="open").order_by("id")), Counter()

    def note(sender, instance, **_):
        read[sender] += not getattr(instance, "repeat", 0)

    post_init.connect(note)
    views_of(session, turns[-1:])
    post_init.disconnect(note)
    assert 0 < read[Turn] <= most and read[Seat] <= 4
    local = [views_of(session, [turn])[0] for turn in turns]
    monkeypatch.setattr(type(GAMES[game]), "is_local", False)
    assert [views_of(session, [turn])[0] for turn in turns] == local


@pytest.mark.parametrize("pacing", ["lockstep", "flow"])
def test_a_large_session_embeds_answers_as_they_come_and_settles_them_together(make_session, large_from_five, pacing):
    session = make_session("simulation", game="description", seats=6, agents=0, rounds=2, pacing=pacing)
    *early, last = session.turns.order_by("id")
    for turn in early:
        engine.record(turn, Move("A fox."))
    engine.advance(session.id)
    assert session.turns.filter(settled_at=None, embedding__isnull=False).count() == 5
    engine.record(last, Move("A fox."))
    engine.advance(session.id)
    assert [turn.values["similarity"] for turn in session.turns.filter(round=1)] == pytest.approx([1] * 6)
    assert session.turns.filter(round=2, status="open").count() == 6


@pytest.mark.slow
@pytest.mark.parametrize("pacing", ["lockstep", "flow"])
def test_a_large_session_plays_its_conversations_a_few_at_a_time(make_session, large_from_five, monkeypatch, pacing):
    monkeypatch.setattr("sessions.engine.conversation.simulated.MOST_AT_ONCE", 2)
    session = make_session("simulation", game="reference", seats=6, agents=0, rounds=2, pacing=pacing)
    engine.advance(session.id)
    assert set(session.turns.filter(repeat__gt=0).values_list("group", flat=True)) == {1, 2}
    play_until(session, None)
    assert session.status == "finished" and not session.turns.own().filter(payoff=None).exists()


@pytest.mark.slow
@pytest.mark.parametrize("page", ["monitor", "change"])
def test_the_pages_of_a_large_session_list_some_seats_and_say_so(make_session, admin_client, page):
    session = make_session("simulation", game="description", seats=502, agents=0, rounds=2)
    play_until(session, 2)
    shown = admin_client.get(reverse(f"admin:play_session_{page}", args=[session.id])).text
    assert "the first 200 of 502 seats" in shown and "a random sample of 100 seats" in shown


def test_a_large_simulation_waits_while_people_play(make_session, large_from_five):
    large = make_session("simulation", game="naming", seats=6, agents=0, rounds=2)
    live = make_session(game="naming", name="People", seats=2, agents=0)
    play_scripted(large)
    assert not large.turns.exclude(settled_at=None).exists()
    controls.abort(None, live, "They are done.")
    clock.run_periodic_jobs()
    assert large.turns.exclude(settled_at=None).count() == 6
