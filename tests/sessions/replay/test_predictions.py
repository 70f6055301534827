import json

import pandas as pd
import pytest

from analysis.models import TranscriptUpload
from analysis.replay.prediction import prediction_result
from analysis.site import importing
from benchmarks.loopback import error, prompt_text
from calls.models import ModelCall
from sessions.models import Prediction, Turn
from sessions.replay import scoring
from sessions.replay.branching import play_recorded
from sessions.replay.predictions import turns_to_predict
from sessions.replay.replays import Plan, Variant, start_replay
from sessions.sweeps import sweeps
from tests import needs

NAMING = """game,round,player,kind,partner,text
naming,1,a,human,b,Kim
naming,1,b,agent,a,Lou
naming,2,a,human,b,Lou
naming,2,b,agent,a,Max
naming,3,a,human,b,Lou
naming,3,b,agent,a,Zed
"""


@pytest.fixture
def imported(admin_user, endpoint):
    def make(text):
        upload = TranscriptUpload.objects.create(user=admin_user, name="n", slug="n", transcript=text.encode())
        return list(importing.import_upload(admin_user, upload).sessions.all())

    return make


@pytest.fixture
def predict(imported, run_agents, loopback, monkeypatch):
    monkeypatch.setattr("sessions.agents.checks.require_usable", lambda uses: [])

    def run(text, reply, budget=None, **plan):
        loopback.respond = reply if callable(reply) else lambda body: reply
        replay = start_replay(None, Plan(imported(text), "predict", **plan), budget or sweeps.Budget())
        for branch in replay.study.sessions.all():
            play_recorded(branch)
        run_agents()
        return replay

    return run


def scores(replay, *more):
    names = (*more, "model", "repeat_own", "copy_partner")
    return [tuple(row[name] for name in names) for row in scoring.prediction_rows(replay.study)]


def test_a_model_sees_what_the_player_saw_and_its_move_never_enters_the_game(predict, loopback):
    replay = predict(NAMING, '{"name": "lou"}')
    assert replay.sweep.status == "finished" and (replay.sweep.done_turns, replay.sweep.planned_turns) == (2, 2)
    assert scores(replay, "round", "real") == [(2, "Lou", 1, 0, 1), (3, "Lou", 1, 1, 0)]
    second, third = sorted(map(prompt_text, loopback.requests), key=len)
    assert 'you picked "Kim"; your partner picked "Lou"; you got -50' in second and "Round 2:" not in second
    assert 'Round 2: you picked "Lou"; your partner picked "Max"' in third and "Round 3:" not in third
    played = Turn.objects.filter(session__study=replay.study, seat__name="a").order_by("round")
    assert [turn.text for turn in played] == ["Kim", "Lou", "Lou"]


def test_a_budget_pauses_and_an_unreadable_reply_is_asked_again_and_then_fails(predict, run_agents):
    replay = predict(NAMING, lambda body: "" if "Round 2:" in prompt_text(body) else "Lou", sweeps.Budget(max_calls=1))
    assert (replay.sweep.status, ModelCall.objects.count()) == ("paused", 1)
    sweeps.resume(None, replay.sweep, sweeps.Budget())
    run_agents()
    assert replay.sweep.status == "finished" and scores(replay, "status")[1] == ("failed", None, 1, 0)
    assert [ModelCall.objects.filter(turn__round=number, used_for="prediction").count() for number in (2, 3)] == [1, 4]


def test_a_wrong_key_pauses_the_replay_and_loses_no_turn(predict):
    replay = predict(NAMING, lambda body: error(401, "Incorrect API key"))
    assert replay.sweep.status == "paused" and {each.status for each in Prediction.objects.all()} == {"waiting"}


def test_copying_several_neighbours_scores_their_mean(predict):
    stances = {"a": (0, 1), "b": (2, 2), "c": (-2, -1)}
    rows = [f"{n},{p},{'human' if p == 'a' else 'agent'},{own[n]},Why" for n in (0, 1) for p, own in stances.items()]
    reply = json.dumps({"stance": "strongly agree", "value": 2, "justification": "Because it helps everyone."})
    assert scores(predict("\n".join(["round,player,kind,stance,text", *rows]), reply)) == [(-1, -1, -2)]


def test_with_steps_a_partners_move_is_that_of_their_own_step(trust_game, predict):
    moves = [(1, 4, 6), (2, 5, 9)]
    rows = [f"trusting,{n},send,1,a,investor,{sent},{sent}," for n, sent, _ in moves]
    rows += [f"trusting,{n},return,1,b,trustee,{back},,{back}" for n, _, back in moves]
    replay = predict("\n".join(["game,round,step,group,player,role,text,sent,returned", *rows]), "2")
    assert scores(replay, "step") == [("send", -3, -1, -1), ("return", -7, -3, -5)]


def test_a_message_is_set_beside_the_last_own_one_and_the_last_of_another(predict, loopback, monkeypatch):
    monkeypatch.setattr("sessions.closeness.embed", lambda texts, _: pd.get_dummies([t[0] for t in texts]).to_numpy())
    said = [("Ann", "apples"), ("Bob", "berries"), ("Ann", "bananas"), ("Ann", "beans"), ("Bob", "cherries")]
    text = "message,player,text\n" + "".join(f"{n},{who},{words}\n" for n, (who, words) in enumerate(said, 1))
    replay = predict(text, lambda body: json.dumps({"speak": "beans" not in prompt_text(body), "message": "beets"}))
    assert sorted(scores(replay, "message", "status")) == [
        (3, "answered", 1, 0, 1),
        (4, "answered", 1, 1, 1),
        (5, "passed", None, 0, 0),
    ]
    shown = sorted(sum(words in prompt_text(body) for _, words in said) for body in loopback.requests)
    assert shown == [2, 3, 4]


def test_variants_are_asked_the_same_turns_with_their_own_model_and_prompt(predict, loopback):
    variants = [Variant(model="one"), Variant("terse", model="two", settings={"system_prompt": "Be terse."})]
    replay = predict(NAMING, lambda body: {"one": "Lou", "two": "Kim"}[body["model"]], variants=variants, from_round=3)
    assert scores(replay, "variant", "round") == [("one", 3, 1, 1, 0), ("terse", 3, 0, 1, 0)]
    assert {(body["model"], "Be terse." in prompt_text(body)) for body in loopback.requests} == {
        ("one", False),
        ("two", True),
    }


@pytest.mark.slow
@pytest.mark.one_database
def test_the_published_people_have_the_published_baselines(imported):
    """The baselines need no model and no view, so each imported session stands in for its own branch."""
    rows = []
    for session in imported(needs.shared_data("consensus/turns.csv").read_text(encoding="utf-8")):
        people = session.seats.filter(kind="human").values_list("name", flat=True)
        turns = turns_to_predict(session, people)
        Prediction.objects.bulk_create(Prediction(turn=turn, status="answered", text=turn.text) for turn in turns)
        session.source, session.design["own_rounds"] = session, False
        rows += [row | {"variant": "oracle"} for row in scoring.rows_of(session)]
    about = {"variants": ["oracle"], "seats": {}, "from_round": None, "runs": 1, "notes": []}
    found = [each["prediction"] for each in prediction_result(pd.DataFrame(rows), about)["sessions"].values()]
    assert [[round(each[key], 3) for key in ("turns", "repeat_own", "copy_partner", "model")] for each in found] == [
        [816, 0.865, 0.698, 1],
        [623, 0.884, 0.516, 1],
        [468, 0.726, 0.518, 1],
        [234, 0.752, 0.573, 1],
    ]
