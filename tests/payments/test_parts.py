"""Pay in a study with two games: one fee, each game's bonus, and the wait between them."""

from decimal import Decimal

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import invariant, rule

from payments import rates
from payments.ledger import accounts, owed
from payments.prolific import rewards
from payments.sheet import on_sheet
from portal.participant.route import catch_up
from sessions.engine import controls
from sessions.seating import departures, lifecycle, lobby, waiting_room
from studies.design import parts
from studies.models import Part, Participant
from studies.participants.waits import most_waiting_pay
from tests.payments.test_any_order import ANYONE, SAME, Lab, try_orders

SECOND = {"rounds": 2, "point_value": "0.10"}


def add_second_game(study, **values):
    first = study.conditions.get()
    part = Part(kind="game", game=first.game, title="Again", wait_minutes=3)
    parts.add_part(study, part, values=SECOND | values)


def go_and_wait(person):
    """Return whether they have come to the wait for the next game."""
    person.refresh_from_db()
    seats = catch_up(person)
    if person.step == "briefing":
        waiting_room.enter(person, next(seat for seat in seats if seat.session.part == person.part))
    lobby.call_in(person)
    return person.step == "waiting"


@pytest.fixture
def study(make_study):
    study = make_study(seats=4, rounds=1, base_fee="6.00", point_value="0.25")
    add_second_game(study)
    return study


@pytest.fixture
def between(study, clock, play_round):
    """The second game, and four people who have just played the first."""
    people = [Participant.objects.create(study=study, step="lobby") for _ in range(4)]
    first = lifecycle.start_session(None, lobby.open_next(None, study), people)
    play_round(first, SAME)
    return first.games.last(), people


def entered(person):
    return dict(person.ledger.values_list("reason", "amount"))


def test_everyone_is_paid_for_what_they_did_and_nobody_before_it_is_over(between, study, clock, play_round):
    second, (early, late, leaver, quitter) = between
    points = Decimal(f"{early.seats.first().total:.2f}")
    assert points > 0 and not owed(early).is_final and not entered(early)
    assert go_and_wait(early) and go_and_wait(leaver)
    clock.skip(45)
    departures.stop(leaver)
    assert entered(leaver) == {"base_fee": 2, "bonus": points / 4, "waiting_pay": Decimal("0.10")}

    clock.skip(45)
    assert go_and_wait(late) and go_and_wait(quitter) and go_and_wait(early)
    clock.wait(0)
    play_round(second, SAME)
    departures.stop(quitter)
    study.recruitment.waiting_pay, study.recruitment.prorates_base_fee = 20, False
    assert entered(quitter)["base_fee"] == 4 and not entered(early)
    play_round(second, SAME)
    more = Decimal(f"{early.seats.last().total:.2f}")
    assert entered(early) == {"base_fee": 6, "bonus": points / 4 + more / 10, "waiting_pay": Decimal("0.20")}

    study.recruitment.save()
    sheet = accounts(on_sheet(study))
    assert [row.owed.total for row in sheet] == [sum(entered(each).values()) for each in between[1]]
    assert on_sheet(study).count() == 4


def test_a_later_game_that_is_called_off_costs_no_fee(between):
    second, people = between
    controls.abort(None, second, "The lab closes.")
    assert [entered(each)["base_fee"] for each in people] == [6] * 4


def test_a_long_game_counts_for_more_of_the_fee_than_a_short_one(make_study, clock, play_round):
    study = make_study(seats=3, rounds=1, base_fee="6.00", advised_seconds=60)
    add_second_game(study, advised_seconds=10)
    people = [Participant.objects.create(study=study, step="lobby") for _ in range(3)]
    play_round(lifecycle.start_session(None, lobby.open_next(None, study), people), SAME)
    departures.stop(people[0])
    assert entered(people[0])["base_fee"] == Decimal("4.50")


def test_planned_times_cover_every_game_and_wait(study, make_study):
    alone = make_study(seats=4, rounds=3, base_fee="6.00")
    assert rates.rate_of(study.conditions.get()).minutes == rates.rate_of(alone.conditions.get()).minutes + 3
    assert rewards.longest_minutes(study) == rewards.longest_minutes(alone) + 3 + 2 * 3
    assert (most_waiting_pay(study), most_waiting_pay(alone)) == (Decimal("0.40"), 0)


class LabWithParts(Lab):
    def open_study(self, seats, rounds, prorates):
        return super().open_study(seats, rounds, prorates=True)

    def design(self):
        add_second_game(self.study, pacing=self.pacing, drop_after=2)

    @rule(numbers=st.sets(ANYONE, min_size=3), seconds=st.sampled_from([20, 200]))
    def wait_for_the_next_game(self, numbers, seconds):
        for _ in range(2):
            self.answer([SAME] * 4)
        people = {self.person(number) for number in numbers}
        waiting = [each for each in people if each.seats.exists() and go_and_wait(each)]
        self.clock.skip(seconds)
        lobby.call_in(*waiting)
        self.clock.wait(0)
        self.reached["second game"] += bool(self.study.sessions.last().started_at)
        if waiting:
            departures.stop(min(waiting, key=lambda person: person.id))

    @rule(number=ANYONE, gives_code=st.booleans())
    def see_last_page(self, number, gives_code):
        catch_up(self.person(number))
        super().see_last_page(number, gives_code)

    def end_play(self):
        """Whatever came before, people try to get to the second game."""
        self.wait_for_the_next_game({0, 1, 2, 3}, seconds=200)
        super().end_play()
        self.pay_follows_from_both_games()

    @invariant()
    def pay_follows_from_both_games(self):
        for account in self.accounts.values():
            seats, pay = list(account.participant.seats.all()), account.owed
            if seats and pay.is_final:
                assert pay.bonus == sum(seat.session.settings.bonus(seat.total) for seat in seats)
                has_left = any(seat.left_at for seat in seats)
                assert pay.base_fee <= 6 if has_left else pay.base_fee == 6
                assert has_left or seats[-1].session.ended_at or not departures.has_turn_left(seats[-1])
                self.reached["paid wait"] += pay.waiting_pay > 0
                self.reached["share"] += 0 < pay.base_fee < 6


@pytest.mark.slow
@pytest.mark.parametrize(("pacing", "has_token"), [("lockstep", True), ("flow", False)])
def test_the_promises_hold_in_any_order_with_two_games(make_lab, prolific, clock, pacing, has_token):
    reached = try_orders(2, 12, make_lab, prolific, clock, pacing=pacing, has_token=has_token, lab=LabWithParts)
    assert {"second game", "paid wait", "share"} <= reached
