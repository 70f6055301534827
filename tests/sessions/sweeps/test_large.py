"""Sweeps of many sessions, and scripted play. Work is counted in queries and in SQLite's steps."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from sessions.engine import clock
from sessions.models import Session, Turn
from sessions.seating.lifecycle import open_session
from sessions.sweeps import feeding, progress, sweeps

TINY = {"game": "naming", "seats": 2, "rounds": 1}
TWO_GAMES = ({"name": "a", "game": "naming"}, {"name": "b", "game": "naming"})


def sweep_of(condition, sessions):
    condition.study.sessions_per_condition = sessions
    condition.study.save()
    return sweeps.create(None, condition.study, sweeps.Budget())


def steps_of(work):
    steps = []
    connection.connection.set_progress_handler(lambda: steps.append(1), 1)
    try:
        work()
    finally:
        connection.connection.set_progress_handler(None, 1)
    return len(steps)


def test_one_tick_plays_scripted_sessions_and_starts_the_next_ones(make_parts, monkeypatch):
    monkeypatch.setattr(clock, "TICK_SECONDS", 600)
    monkeypatch.setattr(clock, "MOST_ANSWERS", 1)
    monkeypatch.setattr(feeding, "STARTED_AT_ONCE", 1)
    sweep = sweep_of(make_parts(*TWO_GAMES, seats=2, rounds=1), 3)
    feeding.feed(sweep)
    assert str(progress.progress(sweep)) == "0 of 3 sessions"
    clock.tick()
    sweep.refresh_from_db()
    assert sweep.status == "finished" and str(progress.progress(sweep)) == "3 of 3 sessions"
    assert Turn.objects.filter(status="answered").count() == 12


def test_simulations_get_only_their_share_of_a_tick_while_people_play(make_condition, make_session, monkeypatch):
    monkeypatch.setattr(clock, "TICK_SECONDS", 600)
    monkeypatch.setattr(clock, "SHARE_BESIDE_PEOPLE", 0)
    make_session(**TINY)
    feeding.feed(sweep := sweep_of(make_condition(**TINY | {"rounds": 5}), 1))
    clock.tick()
    assert sweep.sessions.get().round == 2
    monkeypatch.setattr("sessions.models.play.MAX_SEATS", 1)
    clock.tick()
    assert sweep.sessions.get().round == 2


def test_a_tick_makes_two_queries_while_it_waits_for_models(endpoint, make_condition, django_assert_num_queries):
    feeding.feed(sweep_of(make_condition(agents=2, **TINY), 1))
    with django_assert_num_queries(2):
        clock.tick()


@pytest.mark.slow
@pytest.mark.sqlite
def test_the_periodic_jobs_read_no_waiting_sessions_and_cancelling_takes_them_together(make_parts, monkeypatch):
    monkeypatch.setattr(feeding, "STARTED_AT_ONCE", 2)
    monkeypatch.setattr(feeding, "MOST_AT_ONCE", 5)
    steps, queries = [], []
    for sessions in (10, 410):
        sweep = sweep_of(make_parts(*TWO_GAMES, seats=2, rounds=1), sessions)
        clock.run_periodic_jobs()
        steps.append(steps_of(clock.run_periodic_jobs))
        with CaptureQueriesContext(connection) as made:
            sweeps.cancel(None, sweep)
        queries.append(len(made))
        assert sweep.sessions.filter(status="cancelled").count() == 2 * (sessions - 2)
        assert sweep.sessions.filter(status="aborted").count() == 4
    assert steps[1] - steps[0] < 400 and queries[1] == queries[0]


def test_a_session_takes_the_next_name_that_is_free(make_condition):
    condition = make_condition(**TINY)
    slug = condition.study.slug
    Session.objects.filter(id=open_session(None, condition).id).update(name=f"{slug}-003")
    assert [each.name for each in sweep_of(condition, 3).sessions.all()] == [f"{slug}-00{n}" for n in (2, 4, 5)]
