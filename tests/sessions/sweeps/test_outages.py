"""A server that fails for a while, or a model that turns unreadable, in the middle of a sweep."""

import json
from concurrent.futures import wait
from datetime import timedelta
from random import Random

import pytest
from django.utils import timezone

from benchmarks.loopback import Answer, error, prompt_text
from calls.caller import Caller
from calls.uses import USES
from questionnaires import building
from questionnaires.models import Answer as Given
from questionnaires.models import Interview
from sessions.models import Seat, Sweep, Turn
from sessions.sweeps import feeding, sweeps
from sessions.sweeps.sweeps import Budget
from studies.models import Endpoint

QUESTIONS = [{"key": "sure", "text": "Are you sure?", "options": ["No", "Yes"]}]
ODD_ONE = {"personas": [{"name": "the odd one"}, {"name": "a nurse"}], "system_prompt": "You are {name}. {statement}"}
OUTAGES = {
    "500": error(500, "Oops"),
    "502": error(502, "Bad gateway"),
    "408": error(408, "Too slow"),
    "429": error(429, "Wait"),
    "401": error(401, "No"),
    "404": error(404, "Not found"),
    "hang-up": Answer(hang_up=True),
    "login page": Answer(body=b"<html>Sign in</html>"),
    "no choices": Answer(body={"id": "x"}),
    "broken off": Answer("I th", "error"),
    "400": error(400, "Down for maintenance"),
}


def is_interview(body):
    return "No other player sees" in prompt_text(body)


def sound(body):
    return json.dumps({"sure": "Yes"}) if is_interview(body) else None


@pytest.fixture
def start(endpoint, make_condition):
    def make(runs=2, asks=False, concurrency=8, **values):
        study = make_condition(**{"game": "opinion", "seats": 3, "agents": 3, "rounds": 1} | values).study
        study.sessions_per_condition = runs
        study.save()
        if asks:
            building.build(study, {"rounds": [0], "questions": QUESTIONS}, is_probe=True)
            building.build(study, {"stage": "after", "title": "T", "agents": True, "questions": QUESTIONS})
        Endpoint.objects.update(concurrency=concurrency)
        return sweeps.create(None, study, Budget())

    return make


@pytest.fixture
def skip(monkeypatch):
    """Moves time on. It also runs by itself, since a turn's calls are told apart by when they began."""
    real, skipped = timezone.now, []
    monkeypatch.setattr(timezone, "now", lambda: real() + timedelta(seconds=sum(skipped)))
    return skipped.append


@pytest.fixture
def play(run_agents, skip):
    """Plays a sweep until it stops, and gives its status."""

    def until_it_stops(sweep):
        for _ in range(60):
            run_agents()
            skip(31)  # past any backoff
            sweep.refresh_from_db()
            if sweep.status != "running":
                break
        return sweep.status

    return until_it_stops


def statuses(model):
    return sorted(model.objects.values_list("status", flat=True))


@pytest.mark.slow
@pytest.mark.parametrize("outage", ["500", "400"])
def test_a_failing_server_pauses_the_sweep_and_a_resume_leaves_no_hole(start, play, loopback, outage):
    sweep = start()
    loopback.respond = lambda body: OUTAGES[outage] if loopback.count > 7 else None
    assert play(sweep) == "paused" and f"HTTP {outage}" in sweep.reason
    loopback.respond = sound
    sweeps.resume(None, sweep, Budget())
    assert play(sweep) == "finished" and statuses(Turn) == ["answered"] * 12


def test_errors_use_up_no_retry_that_an_unreadable_reply_needs(start, play, loopback):
    loopback.script.extend([OUTAGES["500"], OUTAGES["500"], ""])
    assert play(start(runs=1, concurrency=1, retries=1)) == "finished" and statuses(Turn) == ["answered"] * 6


@pytest.mark.slow
def test_a_call_that_hangs_is_made_again(start, play, loopback):
    loopback.script.append(Answer(delay=600))
    assert play(start(runs=1, retries=0, turn_seconds=0.3)) == "finished" and statuses(Turn) == ["answered"] * 6


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("seed", range(6))
def test_no_schedule_of_outages_leaves_a_hole(start, play, loopback, seed):
    """Turns and questions each meet outages of any kind and length, in which all calls fail or only most do."""
    draw = Random(seed)

    def schedule():
        for _ in range(3):
            yield from [None] * draw.randint(0, 5)
            kind = draw.choice(list(OUTAGES))
            share = 1 if kind == "400" else draw.choice([1, 0.7])
            yield from [OUTAGES[kind] if draw.random() < share else None for _ in range(draw.randint(1, 16))]

    faults = {True: iter(list(schedule())), False: iter(list(schedule()))}
    loopback.respond = lambda body: next(faults[is_interview(body)], None) or sound(body)
    shape = {"retries": draw.choice([0, 1, 3]), "pacing": draw.choice(["lockstep", "flow"])}
    sweep = start(asks=True, concurrency=draw.choice([1, 3, 8]), **shape)
    for _ in range(100):
        if play(sweep) != "paused":
            break
        sweeps.resume(None, sweep, Budget())
    assert sweep.status == "finished" and sweep.done_turns == sweep.planned_turns == 24
    assert statuses(Turn) == statuses(Interview) == ["answered"] * 12 and Given.objects.count() == 12


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
def test_a_key_that_cannot_be_read_pauses_the_questions(start, run_agents, play, loopback, monkeypatch):
    loopback.respond = sound
    sweep = start(runs=1, asks=True)
    with monkeypatch.context() as patch:
        patch.delitem(USES, "questionnaire")
        run_agents()
    Sweep.objects.update(status="running")  # It looked finished without the questions.
    Endpoint.objects.update(sealed_key="not a sealed key")
    assert play(sweep) == "paused" and statuses(Interview) == ["waiting"] * 6


def fail_the_odd_one(loopback, answer):
    """Of all requests, only those of one persona's opening turn fail."""
    loopback.respond = lambda body: answer if "the odd one" in str(body) and "Speaker" not in str(body) else None


@pytest.mark.slow
def test_a_turn_that_the_server_always_fails_is_given_up_only_on_request(start, play, loopback):
    sweep = start(runs=1, seats=2, agents=2, **ODD_ONE)
    fail_the_odd_one(loopback, OUTAGES["500"])
    assert play(sweep) == "paused" and statuses(Turn).count("open") == 1
    assert "--allow-failures" in sweep.reason
    sweeps.resume(None, sweep, Budget(), allows_failures=True)
    assert play(sweep) == "finished" and statuses(Turn) == ["answered"] * 3 + ["failed"]


@pytest.mark.slow
@pytest.mark.parametrize(("status", "ends"), [(400, "failed"), (500, "open")])
def test_one_failing_turn_does_not_hold_up_the_other_sessions(start, endpoint, loopback, skip, status, ends):
    """A refusal is the request's own fault once other calls are answered meanwhile. An error may never be."""
    sweep, caller = start(runs=2, rounds=12, seats=2, agents=2, **ODD_ONE), Caller(endpoint.id)
    feeding.feed(sweep)
    stuck = Turn.objects.filter(session__run=1, seat__persona="the odd one").get(round=0)
    Seat.objects.filter(session__run=2).update(persona="a nurse")
    fail_the_odd_one(loopback, error(status, "No"))
    for _ in range(40):
        caller.step()
        wait([attempt.future for attempt in caller.under_way.values()])
        skip(2)
    assert Turn.objects.get(id=stuck.id).status == ends and sweep.sessions.get(run=2).status == "finished"


@pytest.mark.slow
@pytest.mark.parametrize("retries", [0, 3])
def test_a_model_that_turns_unreadable_pauses_the_sweep_before_a_turn_is_lost(start, play, loopback, retries):
    sweep = start(runs=1, seats=8, agents=8, rounds=4, retries=retries)
    loopback.respond = lambda body: "" if loopback.count > 24 else None
    assert play(sweep) == "paused" and "replies of test-model could be read" in sweep.reason
    sweeps.resume(None, sweep, Budget())
    assert play(sweep) == "paused", "The model is as it was."
    loopback.respond = sound
    sweeps.resume(None, sweep, Budget())
    assert play(sweep) == "finished" and statuses(Turn) == ["answered"] * 40


@pytest.mark.slow
def test_a_model_that_is_often_unreadable_plays_on(start, play, loopback):
    """Half of its replies cannot be read, and once that happens fourteen times in a row."""
    loopback.script.extend([None, ""] * 8 + [""] * 13)
    assert play(start(runs=1, seats=8, agents=8, rounds=2, concurrency=1)) == "finished"


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
def test_a_model_that_turns_unreadable_in_the_questions_pauses_the_sweep(start, play, loopback):
    sweep = start(runs=1, seats=4, agents=4, asks=True)
    loopback.respond = lambda body: "" if is_interview(body) else None
    assert play(sweep) == "paused" and "could be read" in Sweep.objects.get().reason
    loopback.respond = sound
    sweeps.resume(None, sweep, Budget())
    assert play(sweep) == "finished" and statuses(Interview) == ["answered"] * 8
