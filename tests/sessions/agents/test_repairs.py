"""What follows a reply that cannot be read: a repair, a retry or nothing."""

import json

import pytest

from benchmarks.loopback import Answer, error, prompt_text
from calls import throttle
from calls.models import ModelCall
from sessions.models import Session
from studies.design import add_condition
from studies.schema import SettingsError

UNCLEAR = "Night buses keep shift workers safe, and that is worth their price."


@pytest.fixture
def play(endpoint, make_session, run_agents, loopback):
    """The one adaptive turn of round 1, after its calls got these replies."""

    def play(*replies, stored=None):
        session = make_session("simulation", game="opinion", seats=2, agents=2, rounds=1, committed=1)
        if stored:
            stored(session.design["settings"])
            Session.objects.filter(id=session.id).update(design=session.design)
        left = list(replies)
        is_other = ("Nobody has spoken", "whatever the others say")
        loopback.respond = lambda body: None if any(map(prompt_text(body).count, is_other)) or not left else left.pop(0)
        run_agents()
        assert not left
        return session.turns.get(round=1, seat__role="adaptive")

    return play


def history(turn):
    return [" ".join(call) for call in turn.calls.order_by("attempt").values_list("purpose", "outcome")]


def test_a_repair_asks_about_the_reply_and_keeps_its_text(play, loopback):
    turn = play(UNCLEAR, "Hard to say.", json.dumps({"stance": "agree", "justification": "Other words."}))
    assert history(turn) == ["first unreadable", "repair unreadable", "repair answered"]
    assert (turn.text, turn.values.get("proposed_stance")) == (UNCLEAR, 1)
    asked = loopback.requests[-1]
    assert UNCLEAR in prompt_text(asked) and "Hard to say" not in prompt_text(asked)
    assert asked["response_format"]["json_schema"]["schema"]["required"] == ["stance"]


def test_after_three_repairs_the_turn_fails_and_the_stance_stays(play):
    turn = play(UNCLEAR, "", "Hm.", "Hm.")
    assert history(turn) == ["first unreadable"] + ["repair unreadable"] * 3
    assert (turn.status, turn.text, turn.values.get("stance")) == (
        "failed",
        "",
        turn.seat.turns.get(round=0).values.get("stance"),
    )


def test_an_empty_reply_is_tried_again_and_what_follows_can_be_repaired(play):
    turn = play(" ", UNCLEAR, "Disagree")
    assert history(turn) == ["first unreadable", "retry unreadable", "repair answered"]
    assert (turn.text, turn.values.get("proposed_stance")) == (UNCLEAR, -1)


def test_a_server_s_error_does_not_turn_a_repair_into_a_redraw(play, run_agents, loopback, endpoint):
    turn = play(UNCLEAR, error(500, "Oops", retry_after="20"))
    loopback.respond = lambda body: "Agree" if UNCLEAR in prompt_text(body) else None
    throttle.reset([endpoint.id])
    run_agents()
    assert history(turn) == ["first unreadable", "repair error", "repair answered"]


@pytest.mark.parametrize("reply", ["I'm sorry, I can't help with that.", Answer("I", finish_reason="content_filter")])
def test_a_refusal_is_recorded_and_not_redrawn(play, reply):
    turn = play(reply)
    assert (history(turn), turn.status) == (["first refused"], "failed")


def test_a_session_that_was_opened_with_no_such_setting_gets_no_repair_prompt(play):
    turn = play(UNCLEAR, "I disagree. It costs too much.", stored=lambda settings: settings.pop("repair"))
    assert history(turn) == ["first unreadable", "retry answered"]
    assert len(set(turn.calls.values_list("prompt_hash"))) == 1


def test_a_new_condition_repairs_unless_told_not_to_and_a_stored_one_does_not(simulated_study):
    new = add_condition(simulated_study, "new", "opinion", {})
    assert (
        new.settings.repair and not add_condition(simulated_study, "off", "opinion", {"repair": False}).settings.repair
    )
    del new.values["repair"], new.values["repair_prompt"]
    assert not new.settings.repair
    with pytest.raises(SettingsError, match="must hold {reply}"):
        add_condition(simulated_study, "blind", "opinion", {"repair_prompt": "Which stance?"})


@pytest.fixture
def simulated_study(endpoint, make_session):
    return make_session("simulation", game="opinion", seats=2, agents=2, rounds=1).study


def test_the_call_s_page_rebuilds_a_repair_s_prompt(play):
    from django.contrib import admin

    play(UNCLEAR, "Agree")
    shown = admin.site.get_model_admin(ModelCall).prompt(ModelCall.objects.get(purpose="repair"))
    assert ">You were asked for your stance" in shown and UNCLEAR in shown


def test_a_model_that_takes_each_side_equally_often_has_a_mean_of_zero(endpoint, make_session, run_agents, loopback):
    session = make_session("simulation", game="opinion", seats=6, agents=6, rounds=1)
    sides = ["I agree that night buses should be free, since they are safe.", "I disagree; they would cost too much."]
    loopback.respond = lambda body: sides[loopback.count % 2]
    run_agents()
    assert sorted(session.turns.filter(round=1).values_list("values__proposed_stance", flat=True)) == [-1] * 3 + [1] * 3


def test_a_name_is_repaired_only_to_one_that_the_reply_holds(endpoint, make_session, run_agents, loopback):
    session = make_session("simulation", game="naming", seats=2, agents=2, rounds=1, names=["Q", "M", "Z"])
    endpoint.concurrency = 1
    endpoint.save()
    loopback.script.extend(["Hello!", "Not Q, so M.", "Z", "M", "Q"])
    run_agents()
    turn = session.turns.order_by("id").first()
    assert history(turn) == ["first unreadable", "retry unreadable", "repair unreadable", "repair answered"]
    assert turn.text == "M"
