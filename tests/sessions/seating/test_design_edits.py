"""What an edit of a condition does to the sessions whose lobbies are open."""

import tomllib
from decimal import Decimal

import pytest

from portal.admin.hub import admin_url
from portal.admin.scoping import REASON
from sessions.seating import lobby


@pytest.fixture
def edit(admin_client, form_data):
    def save(study, refusal=None, **changes):
        address = admin_url("studies_condition_change", study.conditions.get().id)
        sent = form_data(admin_client.get(address)) | {REASON: "A reason."} | changes
        page = admin_client.post(address, sent)
        assert refusal in page.text if refusal else page.status_code == 302

    return save


def fees(study):
    return [session.settings.base_fee for session in study.sessions.all()]


@pytest.mark.slow
def test_a_lobby_that_nobody_has_entered_follows_the_edit(make_study, edit, visit, wait, play_round):
    study = make_study(rounds=1, point_value="0")
    session = lobby.open_next(None, study)
    edit(study, base_fee="9.00")
    people = [visit(study).agree() for _ in range(2)]
    assert "9.00" in people[0].page
    assert tomllib.loads(study.frozen_design.design)["defaults"]["base_fee"] == "9.00"
    wait([person.get_ready() for person in people])
    play_round(session)
    assert {sum(entry.amount for entry in person.row.ledger.all()) for person in people} == {Decimal(9)}


def test_a_lobby_that_was_behind_its_condition_catches_up_at_the_freeze(make_study, visit):
    study = make_study()
    lobby.open_next(None, study)
    study.conditions.update(values=study.conditions.get().values | {"base_fee": "9.00"})
    assert "9.00" in visit(study).agree().page
    assert fees(study) == [9]


def test_people_keep_what_they_were_told_and_later_lobbies_follow(make_study, edit, visit, clock):
    study = make_study()
    first, _ = (lobby.open_next(None, study) for _ in range(2))
    reader = visit(study).agree()
    edit(study, base_fee="3.00")
    first.refresh_from_db()
    assert fees(study) == [5, 3] and "5.00" in reader.page
    assert "keeps its design" in first.alert

    clock.wait(3600)  # They never came back.
    first.refresh_from_db()
    assert (fees(study), first.alert) == ([3, 3], "")


def test_a_lobby_is_cancelled_when_no_seat_is_left_for_a_person(make_study, edit):
    study = make_study()
    lobby.open_next(None, study)
    edit(study, agents=2)
    assert study.sessions.get().status == "cancelled"


@pytest.mark.slow
def test_a_lobby_that_follows_an_edit_still_needs_its_approval(make_study, edit, ready, wait, approve):
    study = make_study()
    session = lobby.open_next(None, study)
    approve(study, incomplete_disclosure=True)
    edit(study, identity="random")
    people = ready(study, 2)
    approve(study, incomplete_disclosure=False)
    wait(people)
    session.refresh_from_db()
    assert session.status == "lobby" and "incomplete disclosure" in session.alert


@pytest.mark.slow
def test_a_fee_is_not_lowered_for_someone_who_was_told_it_and_has_no_lobby(make_study, edit, visit):
    study = make_study()
    visit(study).agree()
    edit(study, refusal="told the higher fee", base_fee="3.00")
    edit(study, base_fee="6.00")
    lobby.open_next(None, study)
    edit(study, base_fee="3.00")
    assert fees(study) == [6]
