"""What participants are told when things do not go as planned."""

import json
import re
from datetime import timedelta
from decimal import Decimal

import pytest

from payments.ledger import owed
from portal.participant.play.state import state_of
from portal.participant.play.watcher import Player, Watcher
from sessions.engine import controls
from sessions.game import Move
from sessions.seating import lobby
from studies.participants import wording
from tests.fixtures.play import submit


def title(person):
    return re.search("<title>(.*)</title>", person.page)[1]


@pytest.mark.slow
def test_a_cancelled_lobby_is_told_and_can_leave_with_the_waiting_pay(make_study, ready, visit, clock):
    study = make_study(seats=4)
    session, (leaver, stayer) = lobby.open_next(None, study), ready(study, 2)
    leaver.send("stop")
    assert (leaver.step, leaver.poll()["missed"]) == ("lobby", "")

    controls.abort(None, session, "The lab is flooded.")
    assert leaver.poll()["missed"] == "cancelled" and "has cancelled" in title(leaver)
    page = leaver.send("stop").text
    assert "has cancelled" in title(leaver) and "flooded" not in page
    assert (leaver.row.outcome, owed(leaver.row).total) == ("lobby_timeout", Decimal("2.00"))

    clock.skip(1)
    assert visit(study).agree().get_ready().poll()["missed"] == ""
    lobby.open_next(None, study)
    assert stayer.poll()["missed"] == "" and "Waiting" in title(stayer)


@pytest.mark.slow
def test_whoever_was_away_at_the_start_is_told_so_at_once_or_on_their_last_page(make_study, ready, visit, wait, clock):
    study = make_study()
    away, gone, reader = *ready(study, 2), visit(study).agree()
    clock.skip(60)
    lobby.open_next(None, study)
    wait(present := ready(study, 3))
    [unlucky] = [person for person in present if person.step == "exit"]
    assert title(unlucky) == "The game started without you"

    assert away.poll()["missed"] == reader.get_ready().poll()["missed"] == "away"
    away.send("stop")
    assert (away.row.outcome, owed(away.row).total) == ("surplus", Decimal("2.00"))
    clock.wait(16 * 60)
    assert gone.step == "exit" and title(gone) == title(away) == "The game started while you were away"


@pytest.mark.slow
def test_another_slot_is_offered_from_the_instructions_and_from_the_lobby(make_study, visit, clock, wait):
    study = make_study({"booking": True})
    first, second = (study.slots.create(starts_at=clock.now + timedelta(minutes=each)) for each in (5, 600))
    reader, late, *players = people = [visit(study).agree() for _ in range(4)]
    for person in people:
        person.send("book", slot=first.id)
    lobby.open_next(None, study)
    wait([person.get_ready() for person in players], 300)
    assert "while you were away" in title(late.get_ready())
    late.send("book")
    assert (late.step, reader.step) == ("booking", "instructions")

    clock.skip(20 * 60)
    assert "The time that you booked has passed" in reader.send("ready").text
    for person in (reader, late):
        assert "Your place is booked" in person.send("book", slot=second.id).text


def test_each_end_of_a_game_has_its_reason(make_session, play_round, clock):
    def reasons(session):
        return [state_of(seat.id).get("why_over") for seat in session.seats.order_by("id")]

    session = make_session(seats=5, drop_after=1)
    removed, withdrawn, dropped, *_ = session.seats.order_by("id")
    controls.remove_player(None, removed)
    controls.remove_player(None, withdrawn, withdrawn.Departure.WITHDRAWN)
    play_round(session, lambda turn: None if turn.seat == dropped else "A fox.")
    clock.wait(91)
    assert reasons(session) == ["removed", "withdrawn", "dropped", None, None]
    controls.abort(None, session, "Too few people.")
    assert reasons(session) == ["removed", "withdrawn", "dropped", "aborted", "aborted"]
    assert "Too few" not in str(state_of(session.seats.last().id))

    session = make_session(rounds=1, pacing="flow")
    first = session.turns.first()
    play_round(session, lambda turn: "A fox." if first.seat_id in (turn.seat_id, turn.partner_id) else None)
    controls.abort(None, session, "Enough.")
    assert sorted(reasons(session)) == ["aborted", "aborted", "finished", "finished"]


@pytest.mark.parametrize(("game", "text"), [("description", "A fox."), ("naming", "Q")])
def test_sitting_out_differs_from_a_partner_who_gave_no_answer(make_session, play_round, clock, game, text):
    session = make_session(game=game, seats=3)
    silent, out = session.turns.exclude(partner=None).first(), session.turns.get(partner=None)
    assert "sat_out" not in str(state_of(out.seat_id))
    play_round(session, lambda turn: None if turn == silent else text)
    clock.wait(91)
    rows = [state_of(seat)["view"]["history"][0] for seat in (out.seat_id, silent.partner_id)]
    assert [(row["partner"], row["sat_out"]) for row in rows] == [(None, True), (None, False)]


def test_a_seats_other_browsers_hear_of_its_answer_and_nobody_else_does(make_session):
    session, watcher = make_session(), Watcher()
    mine, theirs = session.turns.all()[:2]
    heard = {mine: [], theirs: []}
    watcher.players |= {Player(session.id, turn.seat_id, heard[turn].append) for turn in heard}
    watcher.push()
    submit(mine, Move("A fox."))
    for _ in range(2):
        watcher.tell_of_own_answers()
    assert [list(map(json.loads, each[1:])) for each in heard.values()] == [[{"answered": 1}], []]


@pytest.mark.parametrize(
    ("language", "number", "expected"),
    [
        ("en", 1, ["1 minute at", "**1 round**", "miss 1 round,", "1 word,", "1 point a", "for 1 second."]),
        ("en", 11, ["11 minutes at", "**11 rounds**", "miss 11 in a row", "11 words,", "11 points a", "11 seconds."]),
        ("de", 1, ["1 Minute.", "**1 Runde**", "1 Runde verpassen", "1 Wort und", "1 Punkt pro", "1 Sekunde."]),
    ],
)
def test_one_takes_the_singular(make_condition, language, number, expected):
    names = ("wait_minutes", "rounds", "drop_after", "sentence_words", "max_pay", "advised_seconds")
    said = str(wording.words_in(language, make_condition().study, dict.fromkeys(names, number)))
    assert [each for each in expected if each not in said] == []
