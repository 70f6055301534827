from dataclasses import replace
from random import Random
from statistics import fmean, median

import pytest

from sessions.engine.conversation.pace import Habits, Pace, Record, Replies, Sent
from sessions.engine.conversation.pace_times import pace_of
from sessions.seating.lifecycle import open_session, start_session
from studies.models import Participant
from tests.fixtures.conversation import say, stay


def paces(count=200, **given):
    return [Pace(lambda *topic, seat=seat: Random(repr((seat, topic))), (1, "talk"), **given) for seat in range(count)]


def people(every, keys=20, count=4, seconds=120):
    """People who each write at that interval, one after another."""
    times = [[at + index * every / count for at in range(every, seconds, every)] for index in range(count)]
    return [
        Record([Sent(at, keys) for at in own], sorted(at for other in times if other != own for at in other), seconds)
        for own in times
    ]


def wait(**given):
    return median(pace.next_ask() - 120 for pace in paces(own=[Sent(100, 20)], others=[120], **given))


def test_an_agent_writes_as_often_as_the_people_around_it():
    assert 0 < 3 * wait(people=people(every=8)) < wait(people=people(every=60))


def test_earlier_people_set_the_first_message_and_the_lengths():
    quick = Habits.of([Record([Sent(5, 0)], [], 5)] * 30)
    assert median(pace.next_ask() for pace in paces(habits=quick)) < 7 < median(pace.next_ask() for pace in paces())
    wordy = Habits.of(people(every=10, keys=200))
    assert median(pace.length() for pace in paces()) < 25 < 100 < median(pace.length() for pace in paces(habits=wordy))


def test_an_agent_that_passes_is_asked_sooner_and_one_that_overshoots_is_asked_for_less():
    assert 2 * wait(passes=[120]) < wait() and 1.5 * wait(replies=Replies(spoken=5, passed=30)) < wait()
    [plain], [overshooting] = paces(1), paces(1, replies=Replies(written=4000, asked=2000))
    assert overshooting.length() == pytest.approx(plain.length() / 2, abs=1)


def test_a_slow_model_makes_up_its_delay_from_the_next_wait():
    def gap(latency):
        return fmean(
            min(each.next_ask(), 80) for each in paces(own=[Sent(50, 5)], replies=Replies(latencies=[latency]))
        )

    assert 50 < gap(10) < gap(1) - 2 and gap(1) == gap(0)


def test_typing_follows_the_length_and_the_script():
    [pace] = paces(1)
    chinese = replace(pace, keys_per_character=3)
    assert 10 < pace.release_at(10, "") < pace.release_at(10, "Yes.") < pace.release_at(10, "x" * 60)
    assert chinese.release_at(10, "字" * 20) == pace.release_at(10, "x" * 60)
    assert chinese.length() == pytest.approx(pace.length() / 3, abs=1)


def own_turn(session, kind="agent"):
    return session.turns.own().filter(seat__kind=kind).select_related("seat").first()


def test_a_partner_who_is_waited_for_is_asked_within_a_lull(talk_games, make_session):
    pair = make_session(game="guessing", seats=2, agents=1, lull_seconds=5)
    group = make_session(game="chatting", seats=4, agents=1, lull_seconds=5)
    assert 0 < pace_of(pair, own_turn(pair)).next_ask() <= 5
    assert pace_of(group, own_turn(group)).longest_wait > 60


def test_a_later_session_follows_the_conditions_people_and_a_simulation_does_not(talk_games, clock, make_session):
    first = make_session(game="chatting", seats=3, agents=1, rounds=1, absent_seconds=10**6)
    for person in first.seats.filter(kind="human"):
        clock.skip(5)
        say(person, "x" * 77)
    stay(clock, first, 60)
    newcomers = [Participant.objects.create(study=first.study) for _ in range(2)]
    second = start_session(None, open_session(None, first.condition), newcomers)
    assert list(pace_of(second, own_turn(second)).habits.lengths) == [77, 77]
    simulated = start_session(None, open_session(None, first.condition, "simulation"), [])
    pace = pace_of(simulated, own_turn(simulated))
    assert pace.habits == Habits() and pace.length() is None
