import json
from collections import Counter
from decimal import Decimal

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from games.description import payoffs
from language.errors import InputError
from sessions import engine
from sessions.engine import controls, outages
from sessions.engine.views import prompts_of, views_of
from sessions.game import HIDDEN_TEXT, Move
from sessions.models import Turn
from tests.fixtures.play import submit
from tests.needs import CASES


def open_turns(session):
    return list(session.turns.filter(status="open").order_by("seat"))


def all_but(*seats):
    return lambda turn: None if turn.seat_id in {seat.id for seat in seats} else "A fox that sits."


def test_the_worked_example_of_pay():
    case = json.loads((CASES / "worked-examples.json").read_text())["payoff"]
    pay = [payoffs.round_pay(score, -1, 2) for score in case["inputs"]["similarity"]]
    totals = [0]
    for each in pay:
        totals.append(payoffs.running_total(totals[-1], each, 100))
    assert pay == pytest.approx(case["outputs"]["round"])
    assert totals[1:] == pytest.approx(case["outputs"]["running_total"])


def test_a_session_plays_to_its_end_and_caps_the_total(make_session, play_round):
    session = make_session(max_total=5, point_value="0.125")
    for _ in range(3):
        play_round(session)
    assert session.status == "finished"
    assert [turn.total for turn in session.seats.first().turns.order_by("round")] == pytest.approx([2, 4, 5], abs=1e-4)
    assert all(turn.partner.turns.get(round=turn.round).partner == turn.seat for turn in session.turns.all())
    assert not session.turns.exclude(embedding=None).exists()
    assert not session.rounds.filter(settled_at=None).exists()
    assert session.settings.bonus(5) == Decimal("0.63")


def test_the_first_answer_stands_and_a_stale_one_changes_nothing(make_session, play_round):
    session = make_session()
    turn = open_turns(session)[0]
    copy = Turn.objects.get(id=turn.id)
    assert submit(turn, Move("First."))
    assert not submit(copy, Move("Second."))
    play_round(session)
    assert not submit(copy, Move("Stale."))
    assert list(turn.seat.turns.order_by("round").values_list("text", flat=True)) == ["First.", ""]


@pytest.mark.parametrize("answer_first", [True, False])
def test_the_last_answer_and_the_deadline_settle_once(clock, make_session, play_round, answer_first):
    session = make_session(seats=2)
    last = open_turns(session)[0]
    play_round(session, all_but(last.seat))
    clock.skip(90)
    if not answer_first:
        engine.advance(session.id)
    accepted = engine.record(last, Move("A fox that sits."))
    clock.wait(0)
    clock.wait(0)
    last.refresh_from_db()
    assert (accepted, last.status) == ((True, "answered") if answer_first else (False, "missed"))
    assert session.seats.get(id=last.seat_id).total == pytest.approx(2 if answer_first else 0, abs=1e-4)
    assert session.rounds.count() == 2


def test_a_missed_turn_pays_the_minimum_and_its_partner_their_mean(clock, make_session, play_round):
    session = make_session(seats=2)
    absent, present = session.seats.all()
    play_round(session, lambda turn: "A fox sits." if turn.seat == absent else "A fox that is sitting down.")
    play_round(session, all_but(absent))
    clock.wait(90)
    first, second = present.turns.filter(round__lte=2).order_by("round")
    assert 0 < first.payoff < 2
    assert (second.payoff, second.values.get("similarity")) == (pytest.approx(first.payoff), None)
    assert absent.turns.get(round=2).payoff == -1


def test_three_misses_drop_a_player_and_the_odd_seat_rotates(clock, make_session, play_round):
    session = make_session(rounds=6, agents=1)
    absent = session.seats.filter(kind="human").first()
    for _ in range(3):
        play_round(session, all_but(absent))
        clock.wait(90)
    for _ in range(3):
        play_round(session)
    absent.refresh_from_db()
    assert (absent.departure, absent.turns.count(), session.status) == ("dropped", 3, "finished")
    assert sorted(Counter(session.turns.filter(partner=None).values_list("seat", flat=True)).values()) == [1, 1, 1]
    assert list(session.rounds.values_list("players", "agents")) == [(4, 1)] * 3 + [(3, 1)] * 3


def test_an_agent_replaces_a_dropout_only_when_the_study_says_so(clock, make_session, play_round):
    session = make_session(drop_after=1, replace_dropouts=True)
    absent = session.seats.first()
    play_round(session, all_but(absent))
    clock.wait(90)
    assert [(t.seat.kind, t.seat.position) for t in open_turns(session)][-1] == ("agent", absent.position)
    assert len(open_turns(session)) == 4


@pytest.mark.parametrize(("absent", "reason"), [(3, "Everyone left."), (2, "Fewer than 2 people were left.")])
def test_a_deserted_session_ends_and_asks_no_model(clock, make_session, play_round, absent, reason):
    session = make_session(agents=1, drop_after=1, min_humans=2)
    play_round(session, all_but(*session.seats.filter(kind="human")[:absent]))
    clock.wait(90)
    session.refresh_from_db()
    assert (session.status, session.end_reason, open_turns(session)) == ("aborted", reason, [])


def test_a_failed_agent_looks_like_a_missed_turn_and_is_never_dropped(clock, make_session, play_round):
    session = make_session(seats=2, agents=1, rounds=5)
    agent = session.seats.get(kind="agent")
    for number in range(1, 5):
        engine.record_failure(agent.turns.get(round=number))
        play_round(session)
        clock.wait(89)
        assert session.rounds.count() == number
        clock.wait(1)
    assert len(open_turns(session)) == 2


def test_the_clock_finishes_what_a_killed_process_left(clock, make_session):
    session = make_session()
    for turn in open_turns(session):
        engine.record(turn, Move("A fox that sits."))
    clock.wait(1)
    assert [turn.values.get("similarity") for turn in session.turns.filter(round=1)] == pytest.approx([1] * 4, abs=1e-4)


def test_an_outage_is_not_counted_against_players(clock, make_session):
    session = make_session()
    clock.skip(30)
    outages.heartbeat()
    clock.wait(600)
    assert len(open_turns(session)) == 4
    outages.heartbeat()
    assert {(turn.deadline - clock.now).total_seconds() for turn in open_turns(session)} == {60}


def test_pausing_and_extending_move_the_deadline(clock, make_session):
    session = make_session()
    clock.wait(20)
    controls.pause(None, session)
    clock.wait(500)
    controls.resume(None, session)
    controls.extend(None, session, 15)
    assert {(turn.round, (turn.deadline - clock.now).total_seconds()) for turn in open_turns(session)} == {(1, 85)}
    with pytest.raises(InputError, match="running"):
        controls.resume(None, session)


def test_removing_the_last_one_to_answer_settles_the_round_at_no_cost(make_session, play_round):
    session = make_session()
    play_round(session)
    slow = session.seats.first()
    play_round(session, all_but(slow))
    controls.remove_player(None, slow)
    slow.refresh_from_db()
    assert [turn.round for turn in open_turns(session)] == [3, 3, 3]
    assert slow.total == pytest.approx(2, abs=1e-4)


def test_aborting_keeps_the_answers_given(make_session, play_round):
    session = make_session(seats=2)
    play_round(session, all_but(session.seats.first()))
    controls.abort(None, session, "Fire alarm")
    assert sorted(session.turns.values_list("status", "text")) == [("answered", "A fox that sits."), ("cancelled", "")]


def test_a_prompt_holds_the_last_five_rounds_and_can_be_rebuilt(make_session, play_round):
    session = make_session(rounds=8, agents=2)
    agent = session.seats.filter(kind="agent").first()
    for _ in range(6):
        play_round(session, lambda turn: f"({turn.seat_id}:{turn.round}) {{rounds}}\nRound 9")
    turn = agent.turns.get(round=7)
    [prompt] = prompts_of(session, [turn])
    seen = {f"({who}:{t.round})" for t in agent.turns.filter(round__range=(2, 6)) for who in (t.seat_id, t.partner_id)}
    every = {f"({t.seat_id}:{t.round})" for t in session.turns.all()}
    assert {mark for mark in every if mark in prompt.user} == seen
    assert "{rounds}" in prompt.user and "\nRound 9" not in prompt.user
    play_round(session)
    assert prompts_of(session, [turn]) == [prompt]


def test_a_hidden_text_reaches_nobody_else(make_session, play_round):
    session = make_session(seats=2)
    play_round(session, lambda turn: f"Words of {turn.seat.name}")
    controls.hide_text(None, session.turns.get(round=1, seat__name="P1"))
    rows = [view["history"][0] for view in views_of(session, open_turns(session))]
    assert [(row["own"], row["partner"]) for row in rows] == [
        ("Words of P1", "Words of P2"),
        ("Words of P2", HIDDEN_TEXT),
    ]


@pytest.mark.parametrize("identity", ["hidden", "truth", "random"])
def test_what_each_player_was_told_is_recorded(make_session, identity):
    turns = make_session(seats=40, agents=20, identity=identity).turns.all()
    expected = {
        "hidden": {("human", ""), ("agent", "")},
        "truth": {("human", "human"), ("agent", "ai")},
        "random": {(kind, told) for kind in ("human", "agent") for told in ("human", "ai")},
    }
    assert {(turn.partner.kind, turn.told) for turn in turns} == expected[identity]


def test_scripted_seats_play_a_marked_rehearsal_the_same_way_twice(clock, make_session):
    sessions = [make_session("simulation", seats=5) for _ in range(2)]
    for _ in range(6):
        clock.wait(0)
    played = [list(s.turns.order_by("round", "seat").values_list("text", "partner__name")) for s in sessions]
    assert played[0] == played[1] and len(played[0]) == 15 and all(text for text, _ in played[0])
    assert all(session.is_rehearsal for session in sessions)


def test_queries_per_answer_do_not_grow_with_the_round_or_the_study(make_session, play_round):
    def most_queries(session):
        counts = []
        for turn in open_turns(session):
            with CaptureQueriesContext(connection) as queries:
                submit(turn, Move("A fox."))
            counts.append(len(queries))
        return max(counts)

    session = make_session(rounds=12)
    early = most_queries(session)
    for _ in range(8):
        play_round(session)
    assert most_queries(session) == early
    assert most_queries(make_session(seats=12, study=session.study, name="B")) == early
