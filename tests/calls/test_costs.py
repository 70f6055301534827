"""The queue's work for a turn does not grow with the number of turns."""

from concurrent.futures import wait

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from calls.caller import Caller
from calls.models import Lease, ModelCall


def naming(make_session, agents):
    return make_session("simulation", game="naming", seats=agents, agents=agents, rounds=1)


def step_after_replies(caller):
    wait([attempt.future for attempt in caller.under_way.values()])
    with CaptureQueriesContext(connection) as queries:
        caller.step()
    return [query["sql"] for query in queries]


def test_a_batch_of_replies_takes_one_more_query_for_each(endpoint, make_session):
    naming(make_session, 40)
    caller, counts = Caller(endpoint.id), {}
    for places in (2, 2, 12, 2):
        endpoint.concurrency, recorded = places, len(caller.under_way)
        endpoint.save()
        caller._checked = caller._renewed = float("inf")
        counts[recorded] = len(step_after_replies(caller))
    step_after_replies(caller)
    assert ModelCall.objects.count() == 18
    assert counts[12] <= counts[2] + 10 <= 45


@pytest.mark.sqlite
def test_a_lease_reads_no_more_rows_among_many_open_turns(endpoint, make_session):
    def steps_of_the_database():
        steps = []
        connection.connection.set_progress_handler(lambda: steps.append(1), 10)
        try:
            caller = Caller(endpoint.id)
            assert len(caller.lease(endpoint, 2)) == 2
        finally:
            connection.connection.set_progress_handler(None, 0)
        Lease.objects.all().delete()
        return len(steps)

    small = naming(make_session, 4)
    steps_of_the_database()
    among_few = steps_of_the_database()
    small.delete()
    naming(make_session, 200)
    assert steps_of_the_database() < 1.2 * among_few


def test_a_worker_keeps_to_its_own_limit_and_leaves_the_rest_to_others(endpoint, make_session):
    endpoint.concurrency = 5
    endpoint.save()
    naming(make_session, 8)
    first, second = Caller(endpoint.id, most_calls=3), Caller(endpoint.id, most_calls=3)
    first.step(), second.step()
    assert (len(first.under_way), len(second.under_way)) == (3, 2)
    wait([attempt.future for caller in (first, second) for attempt in caller.under_way.values()])


def test_a_worker_keeps_places_for_live_agents_within_its_own_limit(endpoint, make_session):
    endpoint.concurrency = 20
    endpoint.save()
    live = make_session(seats=4, agents=2)
    live.turns.filter(seat__kind="agent").update(status="answered")
    naming(make_session, 8)
    caller = Caller(endpoint.id, most_calls=5)
    taken = caller.lease(endpoint, 5)
    assert len(taken) == 3
    caller.under_way = dict.fromkeys((job.used_for, job.key) for job in taken)
    assert caller.lease(endpoint, 2) == []
