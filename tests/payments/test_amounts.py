"""What people are shown, owed and paid, through the pages that they and the researcher use."""

import csv
import re
from decimal import Decimal

import pytest

from governance import erasure
from language.errors import InputError
from payments.batches import mark_paid, prepare_batches
from payments.ledger import owed
from payments.prolific.bonus_files import bonus_file
from payments.sheet import payees, sheet_file
from sessions.engine import controls
from sessions.seating import lobby
from studies.models import Condition, Recruitment

MINUTE = 60
SAME, OTHER = "A fox that sits.", "Quarterly tax returns"


@pytest.fixture
def from_prolific(make_study, visit, wait):
    """`session, people = from_prolific(seats=4)`, with a fee of 6.00 and points worth 0.25."""

    def start(rules=(), **values):
        study = make_study(rules, **{"seats": 4, "base_fee": "6.00", "point_value": "0.25"} | values)
        session = lobby.open_next(None, study)
        people = [visit(study, f"?PROLIFIC_PID=id{n}").agree().get_ready() for n in range(session.settings.humans)]
        wait(people)
        return session, people

    return start


def pay(study):
    """Prepare and pay what is due. Gives the amounts in the files, by id."""
    try:
        batches = prepare_batches(None, study, payees(study), with_part_fees=True)
    except InputError:
        return {}
    files = "".join(bonus_file(None, batch) for batch in batches)
    for batch in batches:
        mark_paid(None, batch)
    return {who: Decimal(amount) for who, amount in csv.reader(files.splitlines())}


def row_of(person):
    row = person.row
    file = sheet_file(None, row.study, payees(row.study), with_identifiers=True)
    return next(line for line in csv.DictReader(file.splitlines()) if line["participant"] == row.pseudonym)


def last_page(person):
    return re.search(r'id="total">([^<]+)', person.send("finish").text)[1]


def only(person, text):
    return lambda turn: text if turn.seat.participant == person.row else None


def all_but(person):
    return lambda turn: None if turn.seat.participant == person.row else SAME


@pytest.mark.slow
@pytest.mark.parametrize("how", ["removed", "leaves"])
def test_no_sum_is_shown_that_the_last_turn_can_still_lower(from_prolific, play_round, how):
    session, (person, *_) = from_prolific(rounds=6)
    play_round(session)
    play_round(session, only(person, OTHER))
    if how == "removed":
        controls.remove_player(None, person.row.seat)
    else:
        person.client.post(f"{person.path}leave/", {"action": "stop"})
    assert 'id="total"' not in person.send("finish").text
    play_round(session)
    assert person.row.seat.total < 2
    total = 2 + session.settings.bonus(person.row.seat.total)
    assert (last_page(person), pay(session.study)) == (f"{total} USD", {"id0": total})
    assert person.client.get(f"{person.path}data/").json()["pay"]["total"] == str(total)


@pytest.mark.slow
def test_a_leaver_goes_into_no_batch_before_their_last_turn_is_scored(from_prolific, play_round):
    session, (person, *_) = from_prolific(rounds=2, base_fee="5.00")
    play_round(session)
    play_round(session, only(person, SAME))
    controls.remove_player(None, person.row.seat)
    assert pay(session.study) == {}
    play_round(session)
    assert [row_of(person)[key] for key in ("total", "approve_in_prolific", "state")] == ["6.00", "", "due"]
    assert pay(session.study)["id0"] == Decimal("6.00")
    assert (row_of(person)["state"], row_of(person)["approve_in_prolific"], pay(session.study)) == ("paid", "", {})


@pytest.mark.slow
@pytest.mark.parametrize("others_are_done", [True, False])
def test_a_fee_that_an_earlier_release_left_to_approval_is_in_no_file(from_prolific, play_round, others_are_done):
    session, (person, *_) = from_prolific(rounds=6)
    play_round(session, lambda turn: OTHER if turn.seat.participant == person.row else SAME)
    controls.remove_player(None, person.row.seat)
    if others_are_done:
        controls.abort(None, session, "Enough.")
    assert (owed(person.row).base_fee, owed(person.row).bonus) == (1, 0)
    assert row_of(person)["approve_in_prolific"] == ""
    person.row.ledger.create(kind="approval", reason="base_fee", amount=1, currency="USD")
    first = pay(session.study)
    assert "id0" not in first and bool(first) == others_are_done
    assert pay(session.study) == {}
    assert row_of(person)["approve_in_prolific"] == "yes"


@pytest.mark.slow
def test_a_finisher_who_withdraws_after_the_sheet_said_to_approve_is_in_no_file(from_prolific, play_round):
    session, (person, *_) = from_prolific(rounds=1, point_value="0")
    play_round(session)
    assert row_of(person)["approve_in_prolific"] == "yes"
    person.client.post(f"{person.path}leave/", {"action": "erase", "keep_id": "on"})
    assert (pay(session.study), row_of(person)["approve_in_prolific"]) == ({}, "yes")


@pytest.mark.slow
@pytest.mark.parametrize("pacing", ["lockstep", "flow"])
def test_the_last_round_can_drop_a_player(from_prolific, play_round, clock, pacing):
    values = {"rounds": 4, "drop_after": 3, "min_humans": 4, "replace_dropouts": True, "pacing": pacing}
    session, (person, *_) = from_prolific(**values)
    play_round(session)
    for _ in range(3):
        play_round(session, all_but(person))
        clock.wait(session.settings.turn_seconds + 1)
    session.refresh_from_db()
    assert (person.row.outcome, owed(person.row).base_fee) == ("dropped", Decimal("1.50"))
    assert (session.status, session.seats.count()) == ("finished", 4)


def test_the_last_player_to_be_removed_gets_a_leavers_fee_and_code(from_prolific, play_round):
    session, people = from_prolific(seats=2, rounds=3)
    play_round(session)
    for person in people:
        controls.remove_player(None, person.row.seat)
    assert [(last_page(person), person.row.outcome) for person in people] == [("2.50 USD", "removed")] * 2


@pytest.mark.parametrize("way_out", ["lobby_timeout", "surplus", "screened_out"])
def test_an_exit_before_the_game_is_paid_in_the_currency_that_was_promised(
    make_study, make_condition, visit, wait, way_out
):
    study = make_study({"screening": "automatic", "screening_pay": "2.00"})
    make_condition(study=study, name="B", seats=2, currency="GBP")
    lobby.open_next(None, study, Condition.objects.get(study=study, name="B"))
    if way_out == "screened_out":
        people = [visit(study).agree().screen(sentence="No")]
    else:
        people = [visit(study).agree().screen().get_ready() for _ in range(3 if way_out == "surplus" else 1)]
        assert "2.00 GBP" in people[0].page
        wait(people, 0 if way_out == "surplus" else 15 * MINUTE)
    [person] = [each for each in people if each.row.outcome == way_out]
    assert (last_page(person), row_of(person)["currency"]) == ("2.00 GBP", "GBP")


@pytest.mark.parametrize("says_goodbye", [True, False])
def test_a_tab_closed_just_before_the_wait_ends_is_on_the_sheet(make_study, ready, wait, clock, says_goodbye):
    lobby.open_next(None, study := make_study())
    [person] = ready(study, 1)
    wait([person], 15 * MINUTE - 16)
    if says_goodbye:
        person.client.post(f"{person.path}away/")
    clock.wait(13)
    assert person.row.outcome == ""
    clock.wait(1)
    assert person.row.outcome == "lobby_timeout"
    assert row_of(person)["waiting_pay"] == "2.00"


def test_a_tab_closed_at_once_is_on_the_sheet_when_its_wait_is_over(make_study, ready, clock):
    lobby.open_next(None, study := make_study())
    [person] = ready(study, 1)
    clock.wait(14 * MINUTE)
    assert not payees(study).exists()
    clock.wait(MINUTE)
    assert (row_of(person)["outcome"], row_of(person)["total"]) == ("lobby_timeout", "2.00")


@pytest.mark.slow
@pytest.mark.parametrize("how", ["erases", "is erased", "is removed"])
def test_a_player_who_finished_ahead_of_the_others_keeps_the_whole_fee(from_prolific, play_round, clock, how):
    session, _ = from_prolific(rounds=2, base_fee="5.00", pacing="flow", seats=6)
    last = session.turns.filter(round=1).first()
    play_round(session, lambda turn: None if turn == last else SAME)
    clock.wait(session.settings.turn_seconds + 1)
    last = session.turns.get(round=2, seat=last.seat)
    play_round(session, lambda turn: SAME if last.seat_id in (turn.seat_id, turn.partner_id) else None)
    person = last.seat.participant
    assert session.status == "running"
    if how == "is removed":
        controls.remove_player(None, last.seat)
    else:
        erasure.withdraw(person) if how == "erases" else erasure.erase(None, person)
    person.refresh_from_db()
    assert (owed(person).base_fee, owed(person).is_final) == (5, True)


@pytest.mark.slow
@pytest.mark.parametrize(("prorates", "fee"), [(True, 2), (False, 6)])
def test_a_later_setting_does_not_move_a_leavers_fee(from_prolific, play_round, prorates, fee):
    session, (person, *_) = from_prolific({"prorates_base_fee": prorates}, rounds=3)
    play_round(session)
    controls.remove_player(None, person.row.seat)
    Recruitment.objects.update(prorates_base_fee=not prorates)
    assert owed(person.row).base_fee == fee
