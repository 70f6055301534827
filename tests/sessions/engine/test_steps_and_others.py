"""Where steps meet flow, probes, pauses, leavers, erasure and events."""

import json
from datetime import timedelta

import pytest

from governance import erasure
from governance.purge import purge
from portal.participant.play.state import state_of
from portal.participant.play.watcher import Player, Watcher
from questionnaires.models import Question, Questionnaire
from sessions.engine import controls, holds, views
from sessions.game import GAMES, Move, Step
from sessions.game_packages import GameError
from sessions.pages import in_own_words
from sessions.seating.lifecycle import open_session, start_session
from studies.models import Participant, Withdrawal
from studies.participants import wording
from studies.schema import SettingsError
from tests.fixtures.play import submit
from tests.sessions.engine.test_steps import Punishment, Trust, answer, games, give, open_turns  # noqa: F401


@pytest.fixture
def make_probed(make_condition):
    def make(**values):
        condition = make_condition(game="lending", pacing="flow", **values)
        probe = Questionnaire.objects.create(study=condition.study, stage="probe", rounds=[1], seconds=20)
        Question.objects.create(questionnaire=probe, position=1, key="trust", kind="text", text="Why?")
        people = [Participant.objects.create(study=condition.study) for _ in range(condition.settings.humans)]
        return start_session(None, open_session(None, condition), people)

    return make


def with_a_pair_ahead(make, fits=lambda session: True):
    """A session whose first pair has finished round 1, and their turns of round 2 with partners who have not."""
    for seed in range(60):
        if fits(session := make(seed)):
            for _ in range(2):
                answer(session, 1, group=1, round=1)
            quick = set(session.turns.filter(round=1, group=1).values_list("seat", flat=True))
            if ahead := session.turns.filter(round=2, seat__in=quick).exclude(partner__in=quick):
                return session, {turn.role: turn for turn in ahead}
    raise AssertionError("No seed drew new pairs.")


def test_a_seat_that_is_ahead_is_not_told_that_it_missed_its_turn(make_session, clock):
    _, ahead = with_a_pair_ahead(lambda seed: make_session(game="lending", pacing="flow", seed=seed))
    state = state_of(ahead["investor"].seat_id)
    assert (state["phase"], state["has_no_turn"]) == ("wait", True)


def test_a_seat_that_is_ahead_hears_of_its_probe_when_its_group_begins(make_probed, clock):
    session, ahead = with_a_pair_ahead(lambda seed: make_probed(seed=seed))
    pushed, watcher = [], Watcher()
    watcher.players.add(Player(session.id, ahead["trustee"].seat_id, lambda text: pushed.append(json.loads(text))))
    watcher.push()
    for _ in range(2):
        answer(session, 1, round=1)
    watcher.push()
    assert ["opens_at" in state for state in pushed] == [False, True]


@pytest.mark.slow
def test_a_seat_that_is_ahead_sees_nothing_of_a_held_answer(make_session, clock, monkeypatch):
    def view(self, session, seats, turn, past):
        last = past.get(turn.round - 1, {}).get(turn.partner_id)
        return {"record": last and last.values.get("amount")}

    monkeypatch.setattr(Trust, "view", view)
    monkeypatch.setattr(holds.Pace, "seconds", lambda *_: 30)
    session, ahead = with_a_pair_ahead(
        lambda seed: make_session(game="lending", pacing="flow", seed=seed, agents=1),
        lambda session: session.turns.filter(seat__kind="agent", group=2, role="investor").exists(),
    )
    submit(open_turns(session, seat__kind="agent")[0], give(7))
    assert state_of(ahead["trustee"].seat_id)["view"]["record"] is None
    clock.wait(31)
    answer(session, 1, round=1)
    assert state_of(ahead["trustee"].seat_id)["view"]["record"] == 7


def test_a_round_of_sitting_out_carries_the_total(make_session, clock):
    session = make_session(game="lending", people=3, rounds=4, roles="redrawn")
    while open_turns(session):
        answer(session, 4)
    totals = {}
    for turn in session.turns.order_by("round"):
        totals[turn.seat_id] = totals.get(turn.seat_id, 0) + (turn.payoff or 0)
        assert turn.total == totals[turn.seat_id]
    assert session.turns.filter(group=None, total__gt=0).exists()


@pytest.mark.parametrize("has_returned", [True, False])
def test_an_investors_erasure_costs_the_trustee_nothing(make_session, clock, monkeypatch, has_returned):
    monkeypatch.setattr("governance.purge.clear_free_space", lambda: True)
    session = make_session(game="lending", rounds=2)
    for turn in open_turns(session):
        submit(turn, Move("Ten for you.", values={"amount": 10}))
    returning = open_turns(session)[0]
    if has_returned:
        submit(returning, give(5))
    erasure.erase(None, returning.partner.participant)
    purge()
    sent = returning.partner.turns.filter(round=1)
    assert sent.get().text == "" and Withdrawal.objects.get().purged_at is None
    assert state_of(returning.seat_id)["view"]["seen"] == [10]
    answer(session, 5, round=1)
    purge()
    assert returning.seat.turns.get(round=1).payoff == 25
    assert sent.get().values == {} and Withdrawal.objects.get().purged_at


def test_an_erasure_is_finished_when_the_session_ends_unscored(make_session, clock):
    session = make_session(game="lending")
    investor = open_turns(session)[0].seat
    answer(session, 10)
    erasure.erase(None, investor.participant)
    controls.abort(None, session, "A mistake.")
    assert investor.turns.get().values == {}


def test_with_fixed_groups_an_agent_sits_out_and_not_a_person(make_session):
    settings = {"game": "lending", "seats": 8, "agents": 4, "agent_roles": ["trustee"], "groups": "fixed"}
    for seed in range(6):
        turns = make_session(people=3, seed=seed, **settings).turns
        assert turns.get(group=None).seat.kind == "agent"
        assert {turn.seat.kind for turn in turns.filter(role="trustee").exclude(group=None)} == {"agent"}


def test_a_pause_is_not_charged_to_a_step_that_had_not_opened(make_probed, clock):
    session = make_probed(seats=2)
    for _ in range(2):
        answer(session, 1)
    clock.wait(25)
    controls.pause(None, session)
    clock.wait(300)
    controls.resume(None, session)
    answer(session, 1)
    assert [(turn.step, turn.paused_for) for turn in open_turns(session)] == [("return", timedelta())]


def test_a_group_is_settled_whole_though_one_role_hears_other_groups(make_session, monkeypatch, clock):
    sizes = []
    monkeypatch.setattr(Trust, "hears", lambda self, turn, seats: seats if turn.role == "investor" else [])
    monkeypatch.setattr(Trust, "settle", lambda self, session, seats, turns: sizes.append(len(turns)))
    session = make_session(game="lending", pacing="flow", groups="fixed")
    for group in (1, 1, 2, 2):
        answer(session, 1, group=group, round=1)
    assert sizes == [2, 2]


def test_a_value_that_read_form_sets_on_the_turn_is_refused(make_session, monkeypatch):
    monkeypatch.setattr(Trust, "read_form", lambda self, settings, turn, form: turn.values.update(amount=3) or give(1))
    [turn] = open_turns(make_session(game="lending", seats=2))
    with pytest.raises(GameError, match="sets turn.values. Return it in the Move"):
        views.read_form(turn, {})


def test_every_group_finishes_its_round_before_too_few_players_end_the_session(make_session, clock):
    session = make_session(game="lending", pacing="flow", groups="fixed")
    investors = [turn.seat for turn in open_turns(session)]
    answer(session, 10)
    for seat in investors:
        controls.remove_player(None, seat)
    answer(session, 1, group=1)
    assert session.status == "running"
    answer(session, 2, group=2)
    assert (session.status, session.end_reason) == ("aborted", "Too few players were left to form a group.")
    assert sorted(seat.total for seat in session.seats.filter(left_at=None)) == [28, 29]


def test_a_step_that_an_event_brings_in_can_have_a_time(make_condition, monkeypatch):
    monkeypatch.setattr(Punishment, "steps", lambda self, s: [Step("give"), *[Step("punish")] * (s.temperature == 0.1)])
    settings = {"game": "punishing", "seats": 3, "step_seconds": {"punish": 30}}
    assert make_condition(events=[{"round": 2, "temperature": 0.1}], **settings).settings.step_seconds["punish"] == 30
    with pytest.raises(SettingsError, match="no step 'punish'"):
        make_condition(**settings)


def test_a_person_is_dropped_after_as_many_rounds_as_they_are_told(make_session, clock):
    session = make_session(game="punishing", seats=3, rounds=4, drop_after=2)
    absent, counts = open_turns(session)[0].seat, []
    for _ in range(4):
        answer(session, 1, seat__in=session.seats.exclude(id=absent.id))
        clock.wait(91)
        absent.refresh_from_db()
        counts.append((absent.missed_in_a_row, absent.departure))
    assert counts == [(0, ""), (1, ""), (1, ""), (2, "dropped")]


def test_a_leaver_keeps_the_view_of_their_own_last_round(make_session):
    session = make_session(game="punishing", seats=3, rounds=4)
    for amount in (1, 2):
        answer(session, amount)
    controls.remove_player(None, leaver := session.seats.first())
    for _ in range(4):
        answer(session, 3)
    assert state_of(leaver.id)["view"]["last"] == [1, 1, 1, 2, 2, 2]


def test_an_agents_answer_never_comes_at_the_very_deadline(make_session, clock, monkeypatch):
    monkeypatch.setattr(holds.Pace, "seconds", lambda *_: 500)
    session = make_session(game="lending", seats=2, agents=1, agent_roles=["investor"], turn_seconds=100)
    answer(session, 1)
    turn = session.turns.get(step="send")
    assert 70 <= (turn.held_until - turn.opened_at).total_seconds() <= 97


def test_points_add_up_without_noise(make_session, monkeypatch):
    monkeypatch.setattr(Trust, "settle", lambda self, session, seats, turns: turns.pay(turns[0].seat, 0.1))
    session = make_session(game="lending", seats=2)
    while open_turns(session):
        answer(session, 1)
    assert sorted(session.seats.values_list("total", flat=True)) == [0, 0.3]


def test_the_debrief_of_a_game_with_steps_describes_no_other_study():
    assert "how people decide" in in_own_words(GAMES["lending"], wording.GROUPS)["debrief"]["body"]
    assert "comes to agree" in in_own_words(GAMES["description"], wording.GROUPS)["debrief"]["body"]
