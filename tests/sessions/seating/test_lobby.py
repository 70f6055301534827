from decimal import Decimal

import pytest

from benchmarks.loopback import error
from language.errors import InputError
from payments.ledger import owed
from portal.monitor.board import snapshot
from sessions.engine import controls
from sessions.seating import lobby, schedule
from studies.models import Participant, Protocol
from studies.participants.recruitment import completion_code

MINUTE = 60


@pytest.fixture
def crowd(clock):
    """People put straight into the lobby, where their pages do not matter."""

    def make(study, number):
        people = [Participant.objects.create(study=study, step="instructions") for _ in range(number)]
        for person in people:
            lobby.enter(person)
        return people

    return make


def status(session):
    session.refresh_from_db()
    return session.status


@pytest.mark.slow
@pytest.mark.parametrize("says_goodbye", [True, False])
def test_a_closed_tab_stops_counting(make_study, ready, wait, says_goodbye):
    study = make_study(seats=3)
    session = lobby.open_next(None, study)
    gone, *others = ready(study, 3)
    if says_goodbye:
        gone.client.post(f"{gone.path}away/")
    wait(others, 1)
    assert status(session) == "lobby"
    wait(others, 20)
    assert status(session) == "lobby"

    others += ready(study, 1)
    wait(others)
    assert {seat.participant for seat in session.seats.all()} == {person.row for person in others}
    assert gone.row.pseudonym not in session.draw.present


@pytest.mark.slow
def test_a_lobby_that_never_fills_ends_with_a_code_and_waiting_pay(make_study, ready, wait):
    study = make_study({"wait_minutes": 10, "waiting_pay": "1.25"}, seats=3, currency="GBP")
    lobby.open_next(None, study)
    people = ready(study, 2)
    assert "10 minutes at most" in people[0].page
    wait(people, 10 * MINUTE - 5)
    assert people[0].poll()["seconds_left"] == 3
    wait(people, 3)
    for person in people:
        assert completion_code(study, "lobby_timeout") in person.page and "1.25 GBP" in person.page
        pay = owed(person.row)
        assert (pay.outcome, pay.waiting_pay, pay.total) == ("lobby_timeout", Decimal("1.25"), Decimal("1.25"))


@pytest.mark.slow
def test_a_short_start_seats_the_nine_and_explains_it_to_the_tenth(make_study, visit, ready, wait):
    study = make_study({"short_start": 9}, seats=10)
    session = lobby.open_next(None, study)
    nine, reader = ready(study, 9), visit(study).agree()
    wait([*nine, reader], 14 * MINUTE)
    assert status(session) == "lobby"
    wait([*nine, reader], MINUTE)
    assert (status(session), session.seats.count()) == ("running", 9)
    assert "The game started without you" in reader.page
    assert owed(reader.row).waiting_pay == Decimal("2.00")


def test_too_few_for_a_short_start_time_out(make_study, ready, wait):
    study = make_study({"short_start": 3}, seats=4)
    session = lobby.open_next(None, study)
    people = ready(study, 2)
    wait(people, 15 * MINUTE)
    assert status(session) == "lobby"
    assert {person.row.outcome for person in people} == {"lobby_timeout"}


@pytest.mark.parametrize("has_next", [True, False])
def test_the_25th_person_gets_the_next_session_or_a_paid_exit(make_study, crowd, clock, has_next):
    study = make_study(seats=24)
    session = lobby.open_next(None, study)
    following = has_next and lobby.open_next(None, study)
    crowd(study, 25)
    clock.wait(0)
    draw, extra = session.draw, study.participants.get(seat=None)
    assert (len(draw.present), set(draw.present) - set(draw.seated)) == (25, {extra.pseudonym})
    assert draw.seated == session.random("draw").sample(draw.present, 24)
    if has_next:
        crowd(study, 23)
        clock.wait(0)
        assert following.seats.filter(participant=extra).exists()
    else:
        assert (extra.outcome, owed(extra).total) == ("surplus", Decimal("2.00"))


def test_after_a_cancellation_everyone_joins_the_new_session_of_the_same_condition(
    make_study, make_condition, ready, wait
):
    study = make_study()
    make_condition(study=study, name="B", seats=2)
    first, early = lobby.open_next(None, study), ready(study, 1)
    controls.abort(None, first, "Wrong hour.")
    second = lobby.open_next(None, study)
    wait(early + ready(study, 1))
    assert (status(first), status(second), second.seats.count()) == ("cancelled", "running", 2)
    assert second.condition == first.condition


def test_one_link_opened_three_times_on_two_devices_is_one_participant(make_study, visit):
    study, query = make_study(), "?PROLIFIC_PID=5f0a&STUDY_ID=s1&SESSION_ID=x1"
    laptop = visit(study, query).agree()
    assert laptop.client.get(f"/join/{study.slug}/{query}").url == laptop.path
    phone = visit(study, "?prolific_pid=5f0a&SESSION_ID=x2")
    assert (phone.path, phone.step, study.participants.count()) == (laptop.path, "instructions", 1)


def test_whoever_returns_after_their_wait_ran_out_may_wait_afresh(make_study, ready, wait, clock):
    study = make_study()
    lobby.open_next(None, study)
    [person] = ready(study, 1)
    clock.wait(60 * MINUTE)
    assert person.poll()["seconds_left"] == 15 * MINUTE


@pytest.mark.slow
def test_latecomers_join_the_draw_while_the_lobby_gathers(make_study, ready, wait):
    study = make_study({"gather_seconds": 30})
    session = lobby.open_next(None, study)
    people = ready(study, 2)
    wait(people)
    people += ready(study, 1)
    assert status(session) == "lobby"
    wait(people, 30)
    assert (len(session.draw.present), len(session.draw.seated)) == (3, 2)


def test_the_lobby_is_the_same_whatever_the_number_of_agents(make_study, ready, clock):
    seen = []
    for agents in (0, 18):
        study = make_study(seats=24, agents=agents)
        lobby.open_next(None, study)
        [person] = ready(study, 1)
        seen.append((person.page.replace(person.path, ""), person.poll()))
    assert seen[0] == seen[1]


def test_the_schedule_is_drawn_ahead_in_blocks_and_turnout_does_not_change_it(make_study, make_condition, crowd, clock):
    study = make_study(seats=24)
    study.sessions_per_condition = 4
    for seats in (2, 3, 4):
        make_condition(study=study, name=f"{seats} seats", seats=seats)
    make_condition(study=study, name="no people", seats=2, agents=2)
    schedule.draw_schedule(study)
    planned = [entry.condition.name for entry in study.schedule.all()]
    blocks = [tuple(planned[start : start + 4]) for start in range(0, 16, 4)]
    assert all(sorted(block) == ["2 seats", "3 seats", "4 seats", "A"] for block in blocks) and len(set(blocks)) > 1

    crowd(study, 2)
    opened = [lobby.open_next(None, study).condition.name for _ in range(17)]
    assert opened[:16] == planned
    assert study.schedule.count() == 20


def test_no_lobby_opens_when_the_endpoint_fails_its_check(make_study, loopback):
    study = make_study(agents=1)
    loopback.respond = lambda body: error(401, "Bad key")
    with pytest.raises(InputError, match="failed its check"):
        lobby.open_next(None, study)
    assert not study.sessions.exists()


def test_a_session_that_may_not_start_alerts_its_monitor_and_people_are_still_let_go(make_study, ready, wait):
    study = make_study()
    session, people = lobby.open_next(None, study), ready(study, 2)
    Protocol.objects.update(expires_on="2020-01-01", approved_on="2019-01-01")
    wait(people)
    assert status(session) == "lobby" and "expired" in session.alert
    wait(people, 15 * MINUTE)
    assert {person.row.outcome for person in people} == {"lobby_timeout"}


def test_a_researcher_starts_with_those_present(make_study, ready, clock):
    study = make_study(seats=5)
    session, (gone, *_) = lobby.open_next(None, study), ready(study, 3)
    gone.client.post(f"{gone.path}away/")
    assert lobby.start_now(None, session).seats.count() == 2
    assert gone.row.step == "lobby"


def test_the_monitor_counts_arrivals_and_says_when_people_wait_for_nothing(make_study, seated, visit, ready, clock):
    session, _ = seated(study := make_study())
    visit(study).poll()
    ready(study, 1)
    shown = snapshot(session)["lobby"]
    assert (shown["arriving"], shown["present"], shown["is_open"]) == (1, 1, False)
    clock.skip(16 * MINUTE)
    assert snapshot(session)["lobby"]["waiting"] == []
