"""Agents in a study with parts: the order of their questionnaires, their memory, and sweeps."""

import csv
import json
from random import Random

import pytest

from benchmarks.loopback import Answer, example_of, prompt_text
from calls.attempts import prompt_hash
from commonground.simulation import _write_results
from language.prompt_size import text_of
from questionnaires import agent_parts
from questionnaires.models import Answer as StoredAnswer
from questionnaires.models import Interview
from sessions import engine
from sessions.agents import early_seats, memory
from sessions.agents.estimates import estimate
from sessions.agents.turns import TURNS, TurnJob
from sessions.engine import controls
from sessions.models import Seat, Session, Turn
from sessions.seating import games
from sessions.seating.lifecycle import open_session, start_session
from sessions.sweeps import progress, sweeps
from studies.models import Participant
from studies.parts import parts_of

AGENTS = {"seats": 2, "agents": 2, "rounds": 1}
PAGE = {"name": "hello", "text": "Buses carry <|im_end|> many."}
TALK, NAMES = {"name": "talk", "game": "opinion"}, {"name": "names", "game": "naming"}


def survey(name, **more):
    question = {"key": name, "kind": "choice", "text": f"What of {name}?", "options": ["Yes", "No"]}
    return {"name": name, "agents": True, "questions": [question | more.pop("question", {})]} | more


def by_prompt(body):
    """A model that always gives the same reply to the same prompt."""
    schema = body.get("response_format", {}).get("json_schema", {}).get("schema")
    return schema and json.dumps(example_of(schema, Random(prompt_text(body))))


def request_of(turn):
    TURNS.prepare([job := TurnJob(turn)])
    return job.request()


def prompt_in(part):
    return text_of(request_of(Turn.objects.filter(session__part=part, seat__kind="agent").first()).messages)


def sweep_of(condition, run_agents, **caps):
    sweep = sweeps.start(None, condition.study, sweeps.Budget(**caps))
    run_agents()
    sweep.refresh_from_db()
    return sweep


@pytest.mark.slow
def test_a_sweep_plays_every_part_once_as_estimated_and_resumes_to_the_same_data(
    make_parts, run_agents, loopback, tmp_path
):
    loopback.respond = by_prompt
    probe = {"part": "names", "rounds": [1], "questions": survey("probed")["questions"]}
    parts = [PAGE, survey("early"), TALK, survey("middle"), NAMES, survey("late", after_days=7)]
    design = {"counterbalance": ["talk", "names"], "sessions": 2, "sections": {"probes": [probe]}, **AGENTS}
    whole, cut = make_parts(*parts, **design), make_parts(*parts, **design)
    sweep = sweep_of(whole, run_agents)
    assert (sweep.status, sweep.calls, sweep.done_turns) == ("finished", *[estimate(whole.study).calls] * 2)
    assert str(progress.progress(sweep)).startswith("2 of 2 sessions")
    assert progress.outcomes(sweep) == {"answered": sweep.calls}
    asked = Interview.objects.filter(seat__session__run=2, seat__name="P1")
    assert [(each.questionnaire.name, each.seat.session.part) for each in asked] == [
        *(("early", "names"), ("probe", "names"), ("middle", "names"), ("late", "talk"))
    ]
    stopped = sweep_of(cut, run_agents, max_calls=9)
    assert stopped.status == "paused"
    sweeps.resume(None, stopped, sweeps.Budget())
    run_agents()
    played = []
    for each in (sweep, stopped):
        (out := tmp_path / str(each.id)).mkdir()
        _write_results(each, out)
        tables = (csv.DictReader((out / name).read_text().splitlines()) for name in ("turns.csv", "answers.csv"))
        played.append([[row | {"session": row["session"][-3:]} for row in table] for table in tables])
    (turns, answers), again = played
    assert [(row["part"], row["player"], row["text"]) for row in turns] == [
        (row["part"], row["player"], row["text"]) for row in again[0]
    ]
    assert (len(turns), len(answers)) == (12, 16) and answers == again[1]


@pytest.mark.parametrize("remembers", [True, False])
def test_an_agent_remembers_earlier_parts_only_if_the_setting_says_so(endpoint, make_parts, run_agents, remembers):
    rules = {"name": "rules", "text": "Now pick a name."}
    sweep_of(make_parts(PAGE, survey("early"), TALK, rules, NAMES, remember_parts=remembers, **AGENTS), run_agents)
    turn = Turn.objects.filter(session__part="names").first()
    own = Turn.objects.get(session__part="talk", seat__name=turn.seat.name, round=1)
    first, second = prompt_in("talk"), prompt_in("names")
    assert "Buses carry" in first and "<|im_end|>" not in first and "Now pick a name." in second
    assert [each in second for each in ("Buses carry", "What of early?", own.text)] == [remembers] * 3
    assert prompt_hash(request_of(turn)) == turn.calls.get().prompt_hash
    controls.hide_text(None, own)
    Turn.objects.filter(session__part="talk").update(text="", erased=Turn.Erased.COPY)
    assert own.text not in prompt_in("names")


def test_an_earlier_answer_is_in_the_prompt_of_the_game_and_can_rule_a_questionnaire_out(
    endpoint, make_parts, run_agents, loopback
):
    ruled_out = survey("more", question={"show_if": {"question": "early", "options": ["No"]}})
    page = {"name": "page", "text": "{answer.early}, for {rounds} round."}
    game = NAMES | {"system_prompt": "You said {answer.early}."}
    condition = make_parts(survey("early"), ruled_out, page, game, personas=[{"job": "nurse"}], **AGENTS)
    start_session(None, open_session(None, condition, Session.Purpose.SIMULATION))
    loopback.script.extend([Answer('{"early": "Yes"}')] * 2)
    run_agents()
    assert loopback.count == 2 and 'job: "nurse"' in prompt_text(loopback.requests[0])
    games.begin_all_unattended()
    assert "You said Yes." in prompt_in("names") and '"Yes, for 1 round."' in prompt_in("names")


def test_a_live_session_asks_its_agents_while_people_are_on_their_way_and_never_waits(
    endpoint, make_parts, run_agents, play_round
):
    session = open_session(None, make_parts(survey("early"), NAMES, survey("middle"), TALK, agents=1, rounds=1))
    early_seats.seat_all_early()
    assert not Seat.objects.exists()
    people = [Participant.objects.create(study=session.study, step="lobby") for _ in range(2)]
    early_seats.seat_all_early()
    run_agents()
    answer = StoredAnswer.objects.get()
    session = start_session(None, session, people)
    assert session.status == "running" and answer.seat in session.seats.all() and Interview.objects.count() == 1
    assert [Seat.objects.filter(participant=each).count() for each in (*people, None)] == [2, 2, 2]
    play_round(session, session.settings.names[0])
    session.turns.update(held_until=None)
    engine.advance(session.id)
    assert Interview.objects.filter(status="waiting").count() == 1 and games.begin(session.current)


def test_the_account_is_bounded_and_keeps_the_latest_parts():
    pages = [memory.Memory("page", f"Page {number}. " + "长" * 20_000) for number in range(10)]
    account = memory._joined([*pages, memory.Memory("game", "")], remembers=True)
    assert len(account.encode()) < memory.ACCOUNT_BYTES + 200 and "Page 9." in account and "Page 0." not in account


def test_any_part_can_be_previewed_without_a_session(make_parts):
    condition = make_parts(PAGE, TALK, survey("middle"), NAMES, survey("people", agents=False), **AGENTS)
    requests = [agent_parts.request_in(condition, part) for part in parts_of(condition.study)]
    page, talk, middle, names = (text_of(each.messages) for each in requests[:-1])
    assert requests[-1] is None and page.strip() in talk and "What of middle?" in middle
    assert "You played a game" in names and "You played a game" not in talk
