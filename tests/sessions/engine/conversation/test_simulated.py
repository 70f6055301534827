"""Conversations that no person attends."""

import json
import zlib
from concurrent.futures import wait

import pytest

from benchmarks.loopback import prompt_text
from calls import attempts
from calls.caller import Caller
from questionnaires import building
from sessions.agents.estimates import estimate
from sessions.engine import clock as real_clock
from sessions.sweeps import progress, sweeps

pytestmark = pytest.mark.usefixtures("talk_games", "endpoint")


def by_prompt(body):
    return ["pass", "Is it the tall one?", "Yes.", "pick 1"][zlib.crc32(prompt_text(body).encode()) % 4]


def course(session):
    fields = ("round", "seat__position", "repeat", "status", "message", "asked", "seconds", "text", "payoff")
    return list(session.turns.order_by(*fields[:3]).values_list(*fields))


@pytest.mark.slow
def test_the_order_of_the_replies_decides_nothing(make_session, run_agents, loopback, endpoint):
    loopback.respond = by_prompt
    values = {"game": "guessing", "seats": 4, "agents": 4, "rounds": 4, "pacing": "flow", "max_calls": 5}
    first = make_session("simulation", **values)
    run_agents()

    second, caller = make_session("simulation", **values), Caller(endpoint.id)
    real_clock.advance(second.id)
    while caller.step():
        wait([attempt.future for attempt in caller.under_way.values()])
        # The replies are stored one by one, the latest first, and the clock looks in between.
        while caller.under_way:
            attempts.record(endpoint, caller.holder, [caller.under_way.popitem()[1]])
            real_clock.advance(second.id)
    first.refresh_from_db(), second.refresh_from_db()
    assert first.status == second.status == "finished" and first.last_message > 4
    assert course(first) == course(second)


@pytest.mark.slow
def test_scripted_seats_talk_for_minutes_while_the_real_clock_stands_still(make_session, clock):
    session = make_session("simulation", game="chatting", seats=2, rounds=1, step_seconds={"talk": 120})
    for _ in range(100):
        clock.wait(0)
        session.refresh_from_db()
        if session.ended_at:
            break
    times = list(session.turns.messages().order_by("message").values_list("seconds", flat=True))
    assert session.status == "finished" and times == sorted(times) and 60 < times[-1] < 120


@pytest.mark.slow
def test_a_sweep_with_a_mediator_stops_at_its_budget_resumes_and_keeps_within_the_estimate(
    make_condition, run_agents, loopback
):
    loopback.respond = lambda body: "word " * 99
    values = {"seats": 3, "agents": 2, "rounds": 1, "mediator": "visible", "max_calls": 6, "max_tokens": 130}
    study = make_condition("chatting", step_seconds={"talk": 900}, **values).study
    planned, sweep = estimate(study), sweeps.create(None, study, sweeps.Budget(max_calls=4))
    run_agents(), sweep.refresh_from_db()
    assert (sweep.status, loopback.count, planned.calls) == ("paused", 4, 18)
    assert "4 of at most 18 agent turns" in str(progress.progress(sweep))
    assert dict(planned.lines())["Model calls"] == "up to 18, before retries"
    assert dict(planned.lines())["Likely"].startswith("unknown: ")
    sweeps.resume(None, sweep, sweeps.Budget()), run_agents(), sweep.refresh_from_db()
    assert sweep.status == "finished" and progress.progress(sweep).share == 1 and sweep.calls <= 18
    assert max(len(prompt_text(body)) for body in loopback.requests) <= planned.uses[0].most_prompt_tokens


def test_agents_are_shown_the_conversation_after_it_and_not_before(make_condition, run_agents, loopback):
    speech = json.dumps({"speak": True, "message": "Trams are best."})
    loopback.respond = lambda body: None if "No other player sees" in prompt_text(body) else speech
    study = make_condition("discussion", seats=2, agents=2, rounds=1, max_messages=1).study
    for stage in ("before", "after"):
        question = {"key": stage, "text": f"Your view {stage}?", "options": ["For", "Against"]}
        building.build(study, {"stage": stage, "title": stage, "agents": True, "questions": [question]})
    sweeps.create(None, study, sweeps.Budget()), run_agents()
    prompts = [prompt_text(body) for body in loopback.requests]
    shown = {stage: ["Trams" in each for each in prompts if f"view {stage}" in each] for stage in ("before", "after")}
    assert shown == {"before": [False, False], "after": [True, True]}
