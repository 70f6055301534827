import json
from collections import Counter
from datetime import timedelta

import pytest

from benchmarks.loopback import Answer, error, prompt_text
from calls.models import ModelCall
from language import endpoint_check, prompt_size
from language.errors import InputError
from sessions.agents import checks, default_endpoint
from sessions.agents.estimates import estimate
from sessions.models import Session, Sweep
from sessions.sweeps import feeding, progress, stops, sweeps
from sessions.sweeps.sweeps import Budget
from studies.endpoints import save_endpoint
from studies.models import Endpoint

SMALL = {"game": "opinion", "seats": 3, "agents": 3, "rounds": 1}
CHECKED = 2  # calls before a sweep on a sound server


@pytest.fixture
def study(endpoint, make_condition):
    """Four sessions of six calls."""
    study = make_condition(**SMALL).study
    make_condition(study=study, name="B", committed=1, **SMALL)
    study.sessions_per_condition = 2
    study.save()
    return study


def priced(endpoint):
    Endpoint.objects.filter(id=endpoint.id).update(input_price=1000, output_price=2000)


def test_the_estimate_counts_the_calls_and_bounds_tokens_and_cost(study, endpoint, run_agents, loopback):
    assert estimate(study).cost is None
    with pytest.raises(InputError, match="needs prices"):
        sweeps.start(None, study, Budget(max_cost=5))
    priced(endpoint)
    planned, sweep = estimate(study), sweeps.start(None, study, Budget(max_calls=24))
    run_agents()
    sweep.refresh_from_db()
    assert (
        sweep.status == "finished"
        and planned.calls == sweep.calls == sweep.done_turns == loopback.count - CHECKED == 24
    )
    used = list(ModelCall.objects.filter(used_for="turn").values_list("prompt_tokens", "completion_tokens"))
    assert sweep.tokens == sum(map(sum, used)) < planned.prompt_tokens + planned.reply_tokens
    assert sweep.cost == pytest.approx(sum(a + 2 * b for a, b in used) / 1000) and sweep.cost < planned.cost


@pytest.mark.parametrize(("name", "cap"), [("calls", 7), ("tokens", 3000), ("cost", 4.0)])
def test_a_cap_is_never_passed_and_resuming_repeats_nothing(study, endpoint, run_agents, loopback, name, cap):
    priced(endpoint)
    sweep = sweeps.start(None, study, Budget(**{f"max_{name}": cap}))
    run_agents()
    sweep.refresh_from_db()
    assert sweep.status == "paused" and f"cap on {name}" in sweep.reason and cap / 2 < getattr(sweep, name) <= cap
    sweeps.resume(None, sweep, Budget())
    run_agents()
    assert Sweep.objects.get().status == "finished" and loopback.count == CHECKED + 24


def test_a_refused_key_stops_the_sweep_with_its_cause(study, run_agents, loopback):
    sweep = sweeps.start(None, study, Budget())
    loopback.respond = lambda body: error(401, "No")
    run_agents()
    sweep.refresh_from_db()
    assert "refused the key" in sweep.reason and loopback.count == CHECKED + 8 and sweep.calls == 0
    loopback.respond = lambda body: None
    sweeps.resume(None, sweep, Budget())
    run_agents()
    assert progress.outcomes(sweep) == {"answered": 24, "error": 8} and not progress.notices(sweep)


def test_pause_time_left_and_cancel(study, run_agents, loopback, clock):
    sweep = sweeps.start(None, study, Budget())
    with pytest.raises(InputError, match="already has a sweep"):
        sweeps.start(None, study, Budget())
    feeding.feed(sweep)
    sweeps.pause(None, sweep)
    run_agents()
    assert loopback.count == CHECKED
    sweeps.resume(None, sweep, Budget())
    sweep.done_turns = 6
    clock.skip(10)
    assert str(progress.progress(sweep)) == "0 of 4 sessions, 6 of 24 agent turns, about 30 s left"
    sweeps.cancel(None, sweep)
    run_agents()
    assert loopback.count == CHECKED and not sweep.sessions.filter(ended_at=None).exists()
    with pytest.raises(InputError, match="already cancelled"):
        sweeps.resume(None, sweep, Budget())


def test_a_sweep_whose_command_died_spends_nothing(study, run_agents, loopback, clock):
    feeding.feed(sweeps.create(None, study, Budget(), clock.now + timedelta(seconds=15)))
    clock.skip(16)
    run_agents()
    assert loopback.count == 0


def test_a_prompt_that_cannot_fit_is_refused_before_the_start(endpoint, make_condition, loopback):
    study = make_condition(game="opinion", seats=50, agents=50).study
    for answer in (error(400, "Over the context length"), Answer(prompt_tokens=2048)):
        loopback.respond = lambda body, answer=answer: answer if len(prompt_text(body)) > 1000 else None
        with pytest.raises(InputError, match="does not fit"):
            sweeps.start(None, study, Budget())
    Endpoint.objects.update(context_tokens=4096)
    with pytest.raises(InputError, match="context of 4,096"):
        sweeps.start(None, study, Budget())
    assert not Sweep.objects.exists() and not Session.objects.exists()


def in_turns(reply):
    """The check's own question gets a sound answer."""
    return lambda body: None if endpoint_check.OPEN_QUESTION in prompt_text(body) else reply(body)


@pytest.mark.slow
@pytest.mark.parametrize("letter", ["a", "ä", "兔"])
def test_the_estimate_holds_with_the_longest_texts_and_every_retry(
    endpoint, make_condition, run_agents, loopback, letter
):
    """The server counts a token for each byte, and only a turn's last attempt can be read."""
    priced(endpoint)
    values = {"seats": 12, "agents": 12, "rounds": 3, "max_characters": 600, "max_tokens": 2000, "retries": 1}
    study = make_condition(game="opinion", words=5, **values).study
    text, asked = " ".join([letter * 9] * 60), Counter()

    def reply(body):
        asked[prompt := prompt_text(body)] += 1
        content = json.dumps({"stance": "agree", "value": 1, "justification": text}, ensure_ascii=False)
        return Answer("" if asked[prompt] % 2 else content, prompt_tokens=len(prompt.encode()))

    loopback.respond = in_turns(reply)
    planned, sweep = estimate(study), sweeps.start(None, study, Budget())
    run_agents()
    sweep.refresh_from_db()
    counted = list(ModelCall.objects.filter(used_for="turn").values_list("prompt_tokens", flat=True))
    assert sweep.status == "finished" and sweep.calls > 1.5 * planned.calls
    assert planned.likely_prompt_tokens < sum(counted) <= planned.prompt_tokens and sweep.cost <= planned.cost
    assert max(counted) <= planned.uses[0].most_prompt_tokens
    assert dict(planned.lines())["Prompt tokens"].startswith(f"up to about {planned.prompt_tokens:,} (")


def test_a_server_that_takes_no_cap_gets_no_bound(study):
    Endpoint.objects.update(adjustments={"test-model": ["no_token_limit"]})
    assert "takes no cap" in dict(estimate(study).lines())["Reply tokens"]


@pytest.mark.parametrize(("answer", "cause"), [(Answer(""), "empty replies"), (Answer("", "length"), "on thinking")])
def test_a_model_that_says_nothing_starts_no_sweep(study, loopback, answer, cause):
    loopback.respond = lambda body: answer
    with pytest.raises(InputError, match=cause):
        sweeps.start(None, study, Budget())
    assert not Sweep.objects.exists() and loopback.count <= 6


def test_a_model_without_the_figure_starts_no_sweep(endpoint, make_condition, loopback):
    def respond(body):
        counted = len(prompt_text(body)) // 4 + 7 * prompt_size.count_images(body["messages"])
        return Answer("Blue.", prompt_tokens=counted)

    loopback.respond = respond
    with pytest.raises(InputError, match="takes no images"):
        sweeps.start(None, make_condition(seats=2, agents=2, rounds=1).study, Budget())


def test_a_sweep_keeps_the_warning_of_a_server_that_does_not_sample(study, run_agents, loopback):
    loopback.script.extend(["Always this."] * 4)
    sweep = sweeps.start(None, study, Budget())
    run_agents()
    assert "test-model: The server seems to ignore the temperature" in progress.notices(sweep)[0]


def test_a_sweep_whose_first_replies_are_all_unreadable_stops(study, run_agents, loopback):
    loopback.respond = in_turns(lambda body: Answer("", "length"))
    sweep = sweeps.start(None, study, Budget())
    run_agents()
    sweep.refresh_from_db()
    assert sweep.status == "paused" and "thinking counts against" in sweep.reason
    assert stops.UNREADABLE_IN_A_ROW <= sweep.calls <= 24 and not sweep.done_turns
    loopback.respond = lambda body: None
    sweeps.resume(None, sweep, Budget())
    run_agents()
    assert Sweep.objects.get().status == "finished"


def test_a_sweep_too_small_to_stop_early_does_not_pass_for_finished(endpoint, make_condition, run_agents, loopback):
    loopback.respond = in_turns(lambda body: "")
    sweeps.start(None, make_condition(retries=0, **SMALL).study, Budget())
    run_agents()
    assert "No agent's turn was answered" in Sweep.objects.get(status="paused").reason


def know_only(loopback, model):
    loopback.respond = lambda body: None if body["model"] == model else error(404, "No such model")


@pytest.mark.slow
def test_a_sweep_on_a_mistyped_model_says_how_to_go_on(study, endpoint, run_agents, loopback):
    know_only(loopback, "right")
    sweep = sweeps.start(None, study, Budget())
    run_agents()
    sweep.refresh_from_db()
    assert "Cancel the sweep and start a new one" in progress.notices(sweep)[0]
    endpoint.model = "right"
    save_endpoint(None, endpoint)
    with pytest.raises(InputError, match=r"keeps the model 'test-model'.*start a new one"):
        sweeps.resume(None, sweep, Budget())
    sweeps.cancel(None, sweep)
    anew = sweeps.start(None, study, Budget())
    run_agents()
    assert progress.outcomes(anew) == {"answered": 24}


def test_an_endpoints_check_is_about_its_own_model(endpoint, make_condition, loopback):
    know_only(loopback, "test-model")
    checks.check_endpoint(None, endpoint)
    with pytest.raises(InputError, match="does not know this model"):
        checks.check_condition(None, make_condition(agents=1, model="mistyped"))
    endpoint.refresh_from_db()
    assert {level for level, _ in endpoint.findings} == {"ok"}
    endpoint.concurrency = 2
    assert save_endpoint(None, endpoint).checked_at
    endpoint.model = "another"
    save_endpoint(None, endpoint).refresh_from_db()
    assert (endpoint.findings, endpoint.checked_at) == ([], None)


def test_the_check_before_a_lobby_uses_the_real_figure(endpoint, make_condition, loopback):
    condition = make_condition(agents=1)
    loopback.respond = lambda body: "Always this."
    assert "ignore the temperature" in " ".join(checks.check_condition(None, condition))
    assert loopback.requests[0]["messages"][1]["content"][0]["image_url"]["url"].startswith("data:image/png")
    loopback.respond = lambda body: error(400, "Images are not supported")
    with pytest.raises(InputError, match="takes no images"):
        checks.check_condition(None, condition)


def test_the_environment_sets_the_default_endpoint(db, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "ambient")
    assert default_endpoint.configure() is None
    assert default_endpoint.configure(1234).origin == "local"
    for name, value in {"URL": "http://127.0.0.1:1/v1", "MODEL": "m", "KEY": "sk-own", "CONCURRENCY": "3"}.items():
        monkeypatch.setenv(f"COMMONGROUND_LLM_{name}", value)
    found = default_endpoint.configure(1234)
    assert (found.model, found.concurrency, found.target().key) == ("m", 3, "sk-own")
    assert "sk-own" not in str(list(Endpoint.objects.values()))
    monkeypatch.setenv("COMMONGROUND_LLM_CONCURRENCY", "many")
    with pytest.raises(InputError, match="COMMONGROUND_LLM_CONCURRENCY"):
        default_endpoint.configure()


@pytest.mark.parametrize(("runs", "started"), [(3, 3), (4, 2)])
def test_the_last_session_does_not_play_alone(endpoint, make_condition, runs, started):
    Endpoint.objects.update(concurrency=1)
    study = make_condition(**SMALL).study
    study.sessions_per_condition = runs
    study.save()
    feeding.feed(sweeps.start(None, study, Budget()))
    assert Session.objects.filter(status="running").count() == started


def test_a_sweep_that_was_cut_short_while_opening_plays_nothing_and_says_how_to_go_on(study, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(sweeps, "store_sessions", lambda *_: 1 / 0)
        sweeps.create(None, study, Budget())
    assert not Sweep.active().exists()
    with pytest.raises(InputError, match="cancel the sweep and start it again"):
        sweeps.resume(None, Sweep.objects.get(), Budget())
    sweeps.cancel(None, Sweep.objects.get())
    whole = sweeps.create(None, study, Budget())
    assert whole.is_active and [each.run for each in whole.sessions.all()] == [1, 1, 2, 2]
