"""Agents answer probes and questionnaires."""

import json
import threading
from concurrent.futures import wait
from datetime import timedelta

import pytest
from django.utils import timezone

from benchmarks import loopback as server
from benchmarks.loopback import error, prompt_text
from calls import leases
from calls.caller import Caller
from calls.models import Lease, ModelCall, Throttle
from commonground.simulation import _write_results
from governance import erasure
from governance.package.tables import interviews, people
from language.errors import InputError
from language.replies import Unreadable
from questionnaires import building, results
from questionnaires.agent_form import AgentForm
from questionnaires.models import Answer, Interview
from sessions.agents.estimates import estimate
from sessions.agents.sent_prompts import call_rows
from sessions.agents.turns import TURNS
from sessions.models import Sweep
from sessions.seating.lifecycle import open_session, start_session
from sessions.sweeps import feeding, sweeps
from sessions.sweeps.progress import progress
from studies.endpoints import delete_endpoint, save_endpoint
from studies.models import Endpoint, Participant

SCALE = ["Not at all", "A little", "Somewhat", "Much", "Fully"]
QUESTIONS = [
    {"key": "agreement", "text": "Do you agree that {statement}", "options": SCALE},
    {"key": "why", "kind": "text", "text": "Why?"},
]
REPLY = {"agreement": "Much", "why": "A private thought."}


def is_interview(body):
    return "No other player sees" in prompt_text(body)


@pytest.fixture
def asking(endpoint, loopback, make_condition):
    loopback.respond = lambda body: json.dumps(REPLY) if is_interview(body) else None

    def make(stages=("before", "after"), **values):
        personas = {"personas": [{"name": "nurse"}], "system_prompt": "You are a {name}. Discuss: {statement}"}
        condition = make_condition(**{"game": "opinion", "seats": 2, "agents": 2, "rounds": 2} | personas | values)
        building.build(condition.study, {"rounds": [0], "questions": QUESTIONS}, is_probe=True)
        for stage in stages:
            building.build(condition.study, {"stage": stage, "title": "T", "agents": True, "questions": QUESTIONS})
        return condition

    return make


def work(caller):
    while caller.step() or caller.under_way:
        wait([attempt.future for attempt in caller.under_way.values()])


def play_turns_only(endpoint, sweep):
    caller = Caller(endpoint.id)
    caller.uses = [TURNS]
    feeding.feed(sweep)
    work(caller)


def asked(*fields):
    return list(ModelCall.objects.exclude(interview=None).order_by("id").values_list(*fields))


@pytest.fixture
def probed(asking, play_round):
    """A live session, in which the agent's probe waits and no turn of its does. Returns it with its person."""

    def make(**values):
        condition = asking(stages=[], agents=1, rounds=1, **values)
        person = Participant.objects.create(study=condition.study)
        session = start_session(None, open_session(None, condition), [person])
        for number in (0, 1):
            play_round(session, lambda turn: "My aunt in Leeds says so." if turn.seat.participant else "Fair.", number)
        return session, person

    return make


def rows(table, study):
    return list(table.rows(study, table.columns))


@pytest.mark.slow
def test_a_sweep_waits_for_the_answers_that_its_estimate_counts(asking, endpoint, loopback, run_agents, tmp_path):
    study = asking(events=[{"round": 2, "agents": 3}]).study
    sweep = sweeps.create(None, study, sweeps.Budget())
    play_turns_only(endpoint, sweep)
    assert Sweep.objects.get().status == "running" and sweep.sessions.get().status == "finished"
    run_agents()
    sweep.refresh_from_db()
    assert sweep.status == "finished"
    assert sweep.calls == sweep.done_turns == estimate(study).calls == loopback.count == 7 + 2 + 3 + 3
    sent = [prompt_text(body) for body in loopback.requests if is_interview(body)]
    assert all("You are a nurse." in text and "agree that Governments" in text for text in sent)
    assert any("Speaker 1" in text for text in sent)
    assert not any("private thought" in prompt_text(body) for body in loopback.requests)
    answers = rows(interviews.AGENT_ANSWERS, study)
    assert {(row["kind"], row["persona"], row["number"]) for row in answers} == {
        ("agent", "nurse", n) for n in (4, None)
    }
    assert (
        rows(people.ANSWERS, study)
        == rows(people.REFLECTIONS, study)
        == results.reflections(study.sessions.all())
        == []
    )
    _write_results(sweep, tmp_path)
    lines = {name: (tmp_path / f"{name}.csv").read_text().count("\n") for name in ("probes", "agent_answers")}
    assert lines == {"probes": 1 + 2 * 2, "agent_answers": 1 + 6 * 2}


@pytest.mark.slow
def test_a_budget_stops_the_questions_and_a_lapsed_lease_is_taken_up(asking, endpoint, loopback, run_agents):
    sweep = sweeps.create(None, asking().study, sweeps.Budget(max_calls=8))
    run_agents()
    assert (loopback.count, Sweep.objects.get().status) == (8, "paused")
    sweeps.resume(None, sweep, sweeps.Budget())
    play_turns_only(endpoint, sweep)
    assert {job.used_for for job in leases.take(endpoint, "a worker that dies", [])} == {"questionnaire"}
    Lease.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    run_agents()
    assert (loopback.count, Sweep.objects.get().status) == (12, "finished")


def test_an_unreadable_reply_is_shown_again_and_a_wrong_key_pauses_the_sweep(asking, endpoint, loopback, run_agents):
    endpoint.concurrency = 1
    endpoint.save()
    play_turns_only(endpoint, sweeps.create(None, asking(stages=()).study, sweeps.Budget()))
    loopback.script.extend(["Rather a lot, I would say.", json.dumps(REPLY), error(401, "Bad key")])
    run_agents()
    assert asked("purpose", "outcome") == [("first", "unreadable"), ("repair", "answered"), ("first", "error")]
    assert "Rather a lot" in prompt_text(loopback.requests[-2])
    first, repair, _ = call_rows(ModelCall.objects.exclude(interview=None).order_by("id"))
    assert first["prompt"] in repair["prompt"] and "[assistant]\nRather a lot" in repair["prompt"]
    assert Sweep.objects.get().status == "paused"


def test_an_agents_copy_of_an_erased_persons_words_goes_too(asking, run_agents, loopback, play_round):
    condition = asking(stages=["before"], agents=1, rounds=1)
    person = Participant.objects.create(study=condition.study)
    session = start_session(None, open_session(None, condition), [person])
    play_round(session, lambda turn: "My aunt in Leeds says so." if turn.seat.participant else "It is fair.", 1)
    loopback.respond = lambda body: json.dumps(REPLY | {"why": "As was said, my aunt in Leeds says so!"})
    run_agents()
    erasure.withdraw(person)
    texts = dict(Answer.objects.filter(question__key="why").values_list("question__questionnaire__stage", "text"))
    assert texts["probe"] == "[erased]"
    assert "Leeds" in texts["before"]  # the words had not reached it
    assert ModelCall.objects.get(used_for="probe").reply == "[erased]"


def test_every_kind_of_question_is_read_and_nothing_is_guessed(make_condition):
    condition = make_condition()
    questions = [
        {"key": "a", "kind": "matrix", "text": "Rate", "options": [0, 1, 2], "rows": ["x", "y"]},
        {"key": "b", "kind": "slider", "text": "Sure?", "minimum": 0, "maximum": 10},
        {"key": "c", "kind": "choice", "text": "Which?", "options": ["Red", "Blue"]},
    ]
    form = AgentForm(building.build(condition.study, {"title": "T", "questions": questions}), condition.settings)
    good = {"a-1": 0, "a-2": "2", "b": 0, "c": "blue"}
    assert form.read(f"```json\n{json.dumps(good)}\n```").given() == {"q-a-1": "1", "q-a-2": "3", "q-b": 0, "q-c": "2"}
    for bad in ({"b": 11}, {"b": 1.5}, {"c": 1}, {"c": ["Red"]}, {"a-2": None}):
        with pytest.raises(Unreadable):
            form.read(json.dumps(good | bad))


def test_an_erased_persons_words_are_neither_sent_again_nor_stored_from_a_call_under_way(probed, endpoint, loopback):
    (_, person), caller, release = probed(), Caller(endpoint.id), threading.Event()
    loopback.script.append(server.Answer(json.dumps(REPLY | {"why": "Her aunt in Leeds."}), release=release))
    caller.step()
    [first] = caller.under_way.values()
    assert "Leeds" in str(first.request.messages)
    erasure.withdraw(person)
    release.set()
    work(caller)
    assert asked("outcome", "reply") == [("abandoned", ""), ("answered", json.dumps(REPLY))]
    assert "Leeds" not in prompt_text(loopback.requests[-1])


@pytest.mark.parametrize(
    "answer", [error(400, "You have reached your specified API usage limits"), error(429, "Wait", retry_after="600")]
)
def test_questions_go_to_the_fallback_and_the_data_say_so(probed, endpoint, loopback, run_agents, answer):
    with server.Loopback() as spare_server:
        spare = save_endpoint(None, Endpoint(name="spare", url=spare_server.url, model="spare-model"))
        session, _ = probed(fallback_endpoint="spare")
        loopback.respond, spare_server.respond = lambda body: answer, lambda body: json.dumps(REPLY)
        run_agents()
        work(Caller(spare.id))
    calls = rows(interviews.INTERVIEW_CALLS, session.study)
    assert [(row["outcome"], row["endpoint"], row["fallback"]) for row in calls] == [
        ("error", endpoint.name, False),
        ("answered", "spare", True),
    ]
    assert [row["model"] for row in rows(interviews.PROBES, session.study)] == ["spare-model"] * 2
    with pytest.raises(InputError, match="the record of the sessions"):
        delete_endpoint(None, spare)


def test_a_busy_server_slows_down_all_questions_and_the_sweep_says_why(asking, endpoint, loopback, run_agents, clock):
    sweep = sweeps.create(None, asking(stages=(), seats=8, agents=8, rounds=1).study, sweeps.Budget())
    play_turns_only(endpoint, sweep)
    loopback.script.extend([error(429, "Daily limit", retry_after="86400")] * 8)
    run_agents()
    clock.skip(600)
    run_agents()
    assert asked("fault") == [("busy",)] * 8 and Throttle.objects.get().allowed == 4
    said = str(progress(sweep))
    assert "waiting 50 min before the next call" in said and "Daily limit" in said and "24" in said
    clock.skip(3000)
    caller = Caller(endpoint.id)
    caller.step()
    assert len(caller.under_way) == 4


def test_a_cut_prompt_is_flagged_and_not_sent_again(probed, loopback, run_agents):
    session, _ = probed()
    loopback.respond = lambda body: server.Answer("Which questions?", prompt_tokens=16)
    run_agents()
    session.refresh_from_db()
    assert asked("is_truncated", "interview__status") == [(True, "failed")]
    assert "too few prompt tokens" in session.alert


@pytest.mark.parametrize("pets", ["I cannot say", None, ["a", "b"]])
def test_a_question_that_an_agent_cannot_answer_costs_no_other_answer(asking, endpoint, loopback, run_agents, pets):
    study = asking(stages=(), rounds=1, retries=1).study
    questions = [
        {"key": "sure", "text": "How sure?", "options": list(range(11))},
        {"key": "pets", "kind": "number", "text": "How many pets?", "required": False},
        {"key": "pi", "kind": "number", "text": "What is pi?"},
    ]
    study.questionnaires.all().delete()
    building.build(study, {"title": "T", "agents": True, "questions": questions})
    replies = iter([{"sure": "7", "pets": pets, "pi": 3.142}, {"sure": "0", "pi": "?"}, {"pi": "?"}])
    loopback.respond = lambda body: json.dumps(next(replies)) if is_interview(body) else None
    endpoint.concurrency = 1
    endpoint.save()
    sweeps.create(None, study, sweeps.Budget())
    run_agents()
    found = [(row["question"], row["number"]) for row in rows(interviews.AGENT_ANSWERS, study)]
    assert sorted(found) == [("pi", 3.142), ("sure", 0), ("sure", 7)]
    assert list(Interview.objects.values_list("status", flat=True)) == ["answered", "failed"]
    assert "How many pets? Answer with a number, or with null" in prompt_text(loopback.requests[-1])
