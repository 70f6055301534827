"""What model servers do wrong, and what the queue does about it."""

import threading
from concurrent.futures import wait

import pytest
from django.db import OperationalError

from benchmarks.loopback import Answer, error
from calls import leases
from calls.attempts import prompt_hash
from calls.caller import GENTLE_BATCH, Caller
from calls.models import Lease, ModelCall, Throttle
from calls.uses import Priority, Waiting
from sessions.agents.prompts import image_of, request_for
from sessions.engine import controls
from sessions.engine.views import prompts_of
from studies.endpoints import save_endpoint
from studies.models import Withdrawal


@pytest.fixture
def simulated(endpoint, make_session):
    return lambda **values: make_session(
        "simulation", **{"game": "opinion", "seats": 2, "agents": 2, "rounds": 1} | values
    )


@pytest.fixture
def live(endpoint, make_session):
    return lambda **values: make_session(**{"game": "opinion", "seats": 2, "agents": 1, "rounds": 2} | values)


@pytest.fixture
def held(loopback):
    """Replies wait until this is set."""
    release = threading.Event()
    loopback.respond = lambda body: Answer(release=release)
    yield release
    release.set()


def limit(endpoint, concurrency):
    endpoint.concurrency = concurrency
    endpoint.save()


def finish(caller):
    wait([attempt.future for attempt in caller.under_way.values()])
    caller.step()


def calls(*fields):
    return list(ModelCall.objects.order_by("id").values_list(*fields, flat=len(fields) == 1))


def judge_may_call(endpoint, key=1):
    return bool(leases.ask(endpoint, "judge", [], [Waiting("judge", key, Priority.BACKGROUND)]))


def fresh(row):
    return type(row).objects.get(pk=row.pk)


def test_every_call_is_recorded_and_its_prompt_can_be_rebuilt(simulated, run_agents, loopback, endpoint):
    save_endpoint(None, endpoint, "sk-secret")
    session = simulated(seats=3, agents=3, rounds=2, other_models=["second"])
    run_agents()
    assert fresh(session).status == "finished" and loopback.count == 9 and not Lease.objects.exists()
    assert sorted(calls("model")) == ["second"] * 3 + ["test-model"] * 6
    assert loopback.headers[0]["authorization"] == "Bearer sk-secret"
    for call in ModelCall.objects.all():
        request = request_for(session.settings, prompts_of(session, [call.turn])[0], image_of(session))
        assert call.prompt_hash == prompt_hash(request)
        assert call.turn.text in call.reply and call.prompt_tokens and call.seconds > 0
        assert call.parameters == {"temperature": 0.7, "max_tokens": 300, "response_format": "json_schema"}


def test_an_unreadable_reply_is_retried_three_times_and_the_stance_stays(simulated, run_agents, loopback):
    session = simulated()
    loopback.respond = lambda body: "Agree" if loopback.count > 2 else None
    run_agents()
    for seat in session.seats.all():
        first, last = seat.turns.order_by("round")
        assert (last.status, last.text, last.values.get("stance")) == ("failed", "", first.values.get("stance"))
        assert list(last.calls.values_list("attempt", "outcome")) == [(n, "unreadable") for n in (1, 2, 3, 4)]


def test_a_late_reply_is_logged_and_changes_nothing(live, endpoint, clock, held):
    session, caller = live(), Caller(endpoint.id)
    caller.step()
    clock.wait(181)
    before = list(session.turns.order_by("id").values())
    held.set()
    finish(caller)
    assert calls("outcome", "turn__round", "turn__status") == [("late", 0, "failed")]
    assert list(session.turns.order_by("id").values()) == before


@pytest.mark.parametrize("answer", [Answer(trickle=True), Answer(delay=600)])
def test_the_deadline_ends_a_call_that_never_does(live, run_agents, loopback, clock, answer):
    session = live(turn_seconds=0.2, retries=0)
    loopback.script.append(answer)
    run_agents()
    turn = session.turns.get(seat__kind="agent")
    assert calls("fault") == ["timeout"]
    assert (turn.status, turn.text, turn.held_until) == ("failed", "", turn.deadline)


@pytest.mark.parametrize(("answer", "seconds"), [(error(429, "Wait", retry_after="20"), 20), (error(503, "Busy"), 0.5)])
def test_a_busy_server_gets_a_pause_and_fewer_calls(simulated, endpoint, run_agents, loopback, clock, answer, seconds):
    session = simulated(seats=8, agents=8, retries=0)
    loopback.script.extend([answer] * 8)
    run_agents()
    clock.skip(seconds - 0.1)
    run_agents()
    assert loopback.count == 8
    clock.skip(0.2)
    caller = Caller(endpoint.id)
    caller.step()
    assert len(caller.under_way) == 4
    while caller.under_way:
        finish(caller)
    assert set(session.turns.values_list("status", flat=True)) == {"answered"}
    assert Throttle.objects.get().allowed > 4


@pytest.mark.slow
def test_a_simulation_outwaits_any_number_of_refusals_to_serve(simulated, endpoint, run_agents, loopback, clock):
    limit(endpoint, 1)
    session = simulated()
    loopback.script.extend([error(429, "Wait")] * 15)
    for _ in range(16):
        run_agents()
        clock.skip(31)
    assert fresh(session).status == "finished" and not session.turns.filter(status="failed").exists()


def test_backing_off_never_outlasts_the_deadline(live, run_agents, loopback, clock):
    session = live()
    loopback.script.append(error(429, "Wait", retry_after="200"))
    run_agents()
    clock.wait(181)
    assert session.turns.get(round=0, seat__kind="agent").status == "failed" and loopback.count == 1


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (error(401, "No"), "refused the key"),
        (error(404, "No such model"), "does not know this model"),
        (error(429, "Gone", "insufficient_quota"), "quota"),
    ],
)
def test_a_fatal_fault_alerts_a_live_session_and_pauses_a_simulation(
    live, simulated, run_agents, loopback, answer, cause
):
    attended, unattended = live(), simulated()
    loopback.respond = lambda body: answer
    run_agents()
    assert loopback.count == 3
    assert cause in fresh(attended).alert and fresh(attended).status == "running"
    assert cause in fresh(unattended).alert and fresh(unattended).status == "paused"
    loopback.respond = lambda body: None
    controls.resume(None, unattended)
    run_agents()
    assert set(unattended.turns.values_list("status", flat=True)) == {"answered"}


def test_a_server_that_is_down_stops_a_simulation_and_fails_no_turn(simulated, run_agents, loopback, clock):
    session = simulated()
    loopback.respond = lambda body: Answer(hang_up=True)
    for _ in range(6):
        run_agents()
        clock.skip(31)
    assert fresh(session).status == "paused" and "could not be reached" in fresh(session).alert
    assert set(session.turns.values_list("status", flat=True)) == {"open"}


def test_a_refused_setting_is_changed_shown_and_recorded(simulated, endpoint, run_agents, loopback):
    session = simulated(retries=0)
    refusal = Answer(status=400, body={"error": "max_tokens is not supported"})
    loopback.respond = lambda body: refusal if "max_tokens" in body else None
    run_agents()
    assert fresh(endpoint).adjustments == {"test-model": ["max_completion_tokens"]}
    assert "max_completion_tokens" in fresh(session).alert
    assert calls("adjustments") == [[]] * 2 + [["max_completion_tokens"]] * 4
    assert [call.parameters["max_completion_tokens"] for call in ModelCall.objects.filter(outcome="answered")] == [
        300
    ] * 4


def test_no_usage_is_fine_and_no_choices_is_a_failed_attempt(live, run_agents, loopback, clock):
    live()
    loopback.script.extend([Answer(body={"id": "x"}), Answer(body={"choices": [{"message": {"content": "Why not."}}]})])
    run_agents()
    clock.skip(1)
    run_agents()
    assert calls("outcome", "fault", "prompt_tokens") == [("error", "malformed", None), ("answered", "", None)]


def test_an_outgrown_context_is_flagged_and_not_retried(simulated, run_agents, loopback):
    refused = simulated()
    loopback.respond = lambda body: error(400, "This exceeds the context length")
    run_agents()
    assert loopback.count == refused.turns.filter(status="failed").count() == 4
    assert "context" in fresh(refused).alert

    cut = simulated(statement="A long statement. " * 20)
    loopback.respond = lambda body: Answer(prompt_tokens=16)
    run_agents()
    assert ModelCall.objects.filter(turn__session=cut, is_truncated=True).count() == 4 and loopback.count == 8
    assert "too few prompt tokens" in fresh(cut).alert


def test_the_limit_holds_over_workers_and_people_come_first(simulated, live, endpoint, held):
    limit(endpoint, 5)
    simulated(seats=10, agents=10)
    first, second = Caller(endpoint.id), Caller(endpoint.id)
    first.step()
    session = live(seats=4, agents=3)
    second.step()
    assert (len(first.under_way), len(second.under_way)) == (5, 0)
    held.set()
    finish(first)
    assert sum(attempt.job.session == session for attempt in first.under_way.values()) == 3
    # While its people type, the live session's places stay free.
    finish(first)
    assert len(first.under_way) == 2


@pytest.mark.parametrize(("people_play", "recorded"), [(True, GENTLE_BATCH), (False, 20)])
def test_a_sweep_takes_small_steps_while_people_play(simulated, live, endpoint, people_play, recorded):
    limit(endpoint, 20)
    simulated(seats=20, agents=20)
    if people_play:
        live(agents=0)
    caller = Caller(endpoint.id)
    caller.step()
    finish(caller)
    assert len(calls("id")) == recorded


def test_a_judge_gets_its_share_from_a_sweep_and_within_the_limit(simulated, endpoint, held, clock):
    limit(endpoint, 3)
    simulated(seats=10, agents=10)
    caller = Caller(endpoint.id)
    caller.step()
    assert not judge_may_call(endpoint)
    held.set()
    finish(caller)
    assert len(caller.under_way) == 2 and judge_may_call(endpoint)
    # A killed judge's place comes back.
    clock.skip(leases.LEASE.seconds + 1)
    finish(caller)
    assert len(caller.under_way) == 3


def test_a_judge_leaves_a_live_session_its_places(live, endpoint):
    limit(endpoint, 3)
    live(seats=3, agents=2)
    assert [judge_may_call(endpoint, key) for key in (1, 2)] == [True, False]
    assert len(leases.take(endpoint, "worker", [])) == 2


def test_a_dead_workers_turns_are_taken_over_and_no_recorded_call_is_repeated(simulated, endpoint, run_agents, clock):
    session = simulated(seats=4, agents=4)
    leases.take(endpoint, "dead", [])
    run_agents()
    assert not calls("id")
    clock.skip(11)
    run_agents()
    assert fresh(session).status == "finished" and calls("attempt") == [1] * 8


def test_replies_outlive_a_lost_database(simulated, endpoint, loopback, monkeypatch):
    simulated()
    caller = Caller(endpoint.id)
    caller.step()
    with monkeypatch.context() as patch, pytest.raises(OperationalError):
        patch.setattr(leases, "release", lambda *_: (_ for _ in ()).throw(OperationalError()))
        finish(caller)
    assert not calls("id")
    caller.is_stopping = True
    caller.run()
    assert calls("outcome") == ["answered"] * 2 and loopback.count == 2


def test_calls_stop_when_the_session_ends(live, endpoint, held, monkeypatch):
    monkeypatch.setattr("calls.caller.CANCEL_SECONDS", 0)
    session, caller = live(), Caller(endpoint.id)
    caller.step()
    controls.remove_player(None, session.seats.get(kind="human"))
    caller.run()
    assert calls("outcome") == ["abandoned"]


def test_a_reply_to_a_prompt_from_before_a_withdrawal_is_not_kept(live, endpoint, held):
    session, caller = live(retries=0), Caller(endpoint.id)
    caller.step()
    Withdrawal.objects.create(participant=session.seats.get(kind="human").participant, at=session.started_at)
    held.set()
    finish(caller)
    finish(caller)
    assert calls("outcome") == ["abandoned", "answered"] and calls("reply")[0] == ""
