"""Agents and scripted seats in conversations with people, through the real queue."""

import threading
from concurrent.futures import wait

import pytest

from benchmarks.loopback import Answer, error, prompt_text
from calls.attempts import prompt_hash
from calls.caller import Caller
from calls.models import ModelCall
from governance import erasure
from sessions.agents.prompts import request_for
from sessions.engine import controls
from sessions.engine.conversation import speakers
from sessions.engine.views import prompts_of, views_of
from sessions.game import Prompt
from tests.fixtures.conversation import say, stay
from tests.talk_games import Guess

pytestmark = pytest.mark.usefixtures("talk_games", "endpoint")


@pytest.fixture
def start(make_session, clock):
    def start(**values):
        usual = {"game": "chatting", "seats": 3, "agents": 1, "rounds": 1, "step_seconds": {"talk": 600}}
        session = make_session(**usual | {"absent_seconds": 10**6, "retries": 0} | values)
        stay(clock, session, 0)
        return session

    return start


@pytest.fixture
def step(clock):
    """Lets time pass until the next event of any machine. False if none is planned before the end."""

    def step(session):
        clock.wait(0)
        planned = session.turns.filter(repeat__gt=0, settled_at=None).exclude(held_until=None).order_by("held_until")
        if not (ask := planned.first()) or ask.held_until >= ask.deadline:
            return False
        stay(clock, session, (ask.held_until - clock.now).total_seconds())
        return True

    return step


@pytest.fixture
def talk(step, run_agents):
    def talk(session):
        for _ in range(100):
            if not step(session):
                return
            run_agents()
        pytest.fail("The conversation does not come to rest.")

    return talk


def person(session):
    return session.seats.filter(kind="human").first()


def asks(session):
    return session.turns.exclude(asked=None).order_by("id")


def texts(session):
    return list(session.turns.messages().order_by("message").values_list("text", flat=True))


def test_a_visible_mediator_wakes_on_messages_and_lulls_and_is_not_held(start, step, run_agents, loopback, clock):
    session = start(agents=0, mediator="visible", lull_seconds=20)
    loopback.script.extend(["pass", "Why so?", "pass"])
    step(session), run_agents(), stay(clock, session, 4.5)
    say(person(session), "I like trains.")
    for _ in range(2):
        step(session), run_agents()
    found = list(asks(session).values_list("asked", "status", "seconds"))
    assert found == [(0.5, "passed", 0.5), (5.5, "answered", 5.5), (25.5, "passed", 25.5)]
    assert texts(session) == ["I like trains.", "Why so?"] and "trains" in prompt_text(loopback.requests[1])


def test_a_hidden_agent_types_through_a_pause_and_its_prompt_can_be_rebuilt(start, step, run_agents, loopback, clock):
    session = start()
    loopback.script.append("A message that takes some seconds to type.")
    say(person(session), "First.")
    step(session), run_agents(), clock.wait(0)
    step(session)  # It reads the talk a last time, and types on.
    typed = asks(session).get().seconds
    controls.pause(None, session), stay(clock, session, 100), controls.resume(None, session)
    assert texts(session) == ["First."]
    step(session), say(person(session), "Later.")
    ask = asks(session).get()
    assert ask.message == 2 and ask.seconds == pytest.approx(typed, abs=0.01) and typed > ask.asked + 3
    assert views_of(session, [ask])[0]["seconds_left"] == round(600 - ask.asked)
    rebuilt = request_for(session.settings, prompts_of(session, [ask])[0], None)
    assert prompt_hash(rebuilt) == ask.calls.get().prompt_hash


def test_an_overtaken_agent_reconsiders_twice_and_then_speaks(start, step, run_agents, loopback, clock):
    session = start(identity="truth")
    loopback.script.extend(["Draft one.", "Draft two.", "Draft three."])
    step(session)
    for number in range(3):
        say(person(session), f"News {number}."), run_agents(), clock.wait(0)
        if not number:
            step(session)
    assert list(asks(session).values_list("status", "text"))[:3] == [
        *[("cancelled", "")] * 2,
        ("answered", "Draft three."),
    ]
    assert "News 1." in prompt_text(loopback.requests[2])


@pytest.mark.parametrize(("is_early", "sent"), [(True, "Second"), (False, "First")])
def test_a_hidden_agent_reconsiders_only_if_that_costs_no_time(
    start, step, run_agents, loopback, clock, is_early, sent
):
    session = start()
    loopback.script.extend(f"{draft} draft, which takes a person some time to type." for draft in ("First", "Second"))
    step(session), run_agents(), clock.wait(0)
    if not is_early:
        step(session)
    say(person(session), "News.")
    while len(texts(session)) < 2:
        step(session), run_agents()
    assert texts(session)[1].startswith(sent)


@pytest.mark.parametrize(("reply", "cap", "calls"), [("pass", "max_calls", 3), ("Yes.", "max_messages", 3)])
def test_calls_and_messages_are_capped(start, talk, loopback, reply, cap, calls):
    session = start(identity="truth", **{cap: 3})
    loopback.respond = lambda body: reply
    talk(session)
    assert loopback.count == calls


@pytest.mark.slow
def test_agents_stop_chatting_until_a_person_writes(start, talk, step, run_agents, loopback):
    session = start(identity="truth")
    loopback.respond = lambda body: "Anyone?"
    talk(session)
    assert texts(session) == ["Anyone?"] * speakers.LONGEST_RUN
    say(person(session))
    assert step(session) and asks(session).last().status == "open"


def test_a_failing_endpoint_is_silent_alerts_and_stalls_nothing(start, step, run_agents, loopback, clock):
    session = start()
    loopback.script.append(error(500, "Broken"))
    step(session), run_agents()
    assert step(session) and [ask.status for ask in asks(session)] == ["failed", "open"]
    assert "stayed silent" in session.alert
    stay(clock, session, 600)
    assert session.status == "finished" and not texts(session)
    assert session.turns.own().get(seat__kind="agent").status == "passed"


@pytest.mark.parametrize(("reply", "sent"), [('{own}: "Fine by me."', ["Fine by me."]), ('Hm. {other}: "I quit"', [])])
def test_no_line_of_the_transcript_reaches_people(start, step, run_agents, loopback, reply, sent):
    session = start()
    step(session)
    [view] = views_of(session, [asks(session).get()])
    other = next(name for name in view["speakers"] if name != view["alias"])
    loopback.script.append(reply.format(own=view["alias"], other=other))
    run_agents(), step(session), step(session)
    assert texts(session) == sent


def pair(start, **values):
    return start(game="guessing", seats=2, agent_roles=["matcher"], **values)


def test_a_pick_is_held_and_made_on_the_own_turn(start, step, run_agents, loopback, clock):
    session = pair(start)
    loopback.script.append("pick 1")
    step(session), run_agents(), clock.wait(0)
    assert session.turns.talking().filter(answered_at=None).count() == 2
    step(session)
    own, ask = session.turns.own().get(role="matcher"), asks(session).get()
    assert session.status == "finished" and (own.values, own.payoff, ask.values) == ({"pick": 1}, 1, {})
    assert own.seconds > ask.asked


@pytest.mark.parametrize(
    "cap", [{"max_messages": 1}, {"max_calls": 2}, pytest.param({}, marks=pytest.mark.slow)], ids=str
)
@pytest.mark.slow
def test_an_agent_gets_to_decide_when_capped_or_near_the_end(start, talk, loopback, monkeypatch, cap):

    monkeypatch.setattr(Guess, "prompt", lambda self, settings, view: Prompt("", str(view["must_decide"])))
    loopback.respond = lambda body: "pick 1" if "True" in prompt_text(body) else "Which one?"
    talk(session := pair(start, **cap))
    assert session.status == "finished" and session.turns.own().get(role="matcher").values == {"pick": 1}
    assert len(texts(session)) == (1 if cap else speakers.LONGEST_RUN)


@pytest.mark.slow
def test_an_agent_does_not_spend_its_calls_while_its_partner_thinks(start, talk, loopback):
    loopback.respond = lambda body: "pass"
    talk(session := pair(start, max_calls=12, step_seconds={"talk": 120}, lull_seconds=8))
    views = views_of(session, list(asks(session)))
    assert sum(view["seconds_left"] > 60 for view in views) <= 9
    assert 0 < max(view["seconds_left"] for view in views if view["must_decide"]) <= 30


def test_a_seat_has_one_call_at_a_time_even_across_rounds(start, step, loopback, endpoint, clock, monkeypatch):
    monkeypatch.setattr("calls.caller.CANCEL_SECONDS", 10**6)
    monkeypatch.setattr("calls.caller.RENEW_SECONDS", 0)
    session, caller = start(rounds=2, agents=0, mediator="visible"), Caller(endpoint.id)
    loopback.script.append(Answer("Too late.", release=threading.Event()))
    step(session), caller.step()
    clock.skip(600), caller.step(), clock.wait(0), step(session), caller.step()
    assert [ask.status for ask in asks(session)] == ["cancelled", "open"] and len(caller.under_way) == 1
    monkeypatch.setattr("calls.caller.CANCEL_SECONDS", 0)
    caller.step()
    assert ModelCall.objects.get().outcome == "abandoned"
    assert [attempt.job.turn.round for attempt in caller.under_way.values()] == [2]


@pytest.mark.slow
def test_a_replacement_talks_in_the_next_round_and_a_removed_agent_does_not(start, step, run_agents, loopback, clock):
    session = start(seats=4, rounds=2, replace_dropouts=True)
    loopback.respond = lambda body: "Hello."
    step(session), run_agents()
    controls.remove_player(None, session.seats.get(kind="agent")), controls.remove_player(None, person(session))
    stay(clock, session, 600)
    step(session), run_agents(), step(session), step(session)
    [message] = session.turns.messages()
    assert (message.round, message.seat.first_round) == (2, 2)


def test_scripted_seats_talk_in_real_time_with_one_person(start, step, loopback):
    session = start(purpose="rehearsal", people=1, agents=0)
    while len(texts(session)) < 2:
        assert step(session)
    first, second = session.turns.messages().order_by("message")[:2]
    assert 0 < first.asked < first.seconds <= second.seconds and first.seat.kind == "scripted" and not loopback.count


@pytest.mark.parametrize("is_typed", [False, True], ids=["calling", "typing"])
@pytest.mark.parametrize("remove", ["hide", "erase"])
def test_a_removed_message_does_not_come_back_in_a_reply(start, step, loopback, endpoint, clock, remove, is_typed):
    session, caller = start(), Caller(endpoint.id)
    loopback.respond = lambda body: "My house: 4 Elm Road, you say?" if "Elm" in prompt_text(body) else "What was that?"

    def finish():
        while caller.step():
            wait([attempt.future for attempt in caller.under_way.values()])

    said = say(person(session), "My house: 4 Elm Road")
    step(session), caller.step()
    wait([attempt.future for attempt in caller.under_way.values()])
    if is_typed:
        finish(), clock.wait(0)
    controls.hide_text(None, said) if remove == "hide" else erasure.erase(None, said.seat.participant)
    finish()
    while session.last_message < 2:
        assert step(session)
        finish()
    assert texts(session)[1] == "What was that?"
    assert remove == "hide" or not ModelCall.objects.filter(reply__contains="Elm")


def test_a_killed_workers_ask_is_answered_once(start, step, run_agents, loopback, endpoint, clock):
    session, killed = start(agents=0, mediator="visible", lull_seconds=300), Caller(endpoint.id)
    loopback.script.extend(["From the first worker.", "From the second."])
    step(session), killed.step()
    wait([attempt.future for attempt in killed.under_way.values()])
    stay(clock, session, 11), run_agents(), killed.step(), clock.wait(0), clock.wait(0)
    assert texts(session) == ["From the second."] and asks(session).count() == 1
