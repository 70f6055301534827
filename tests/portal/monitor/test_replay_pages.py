import csv
import io
import re

import pytest
from django.urls import reverse

from calls.models import ModelCall
from governance import erasure
from portal.admin.hub import admin_url
from sessions import engine
from sessions.models import Replay

CHOICES = {"seats": "named", "named": "P1", "from_round": 2, "runs": 1, "variants": 1}


@pytest.mark.slow
def test_a_rerun_from_the_sessions_page_to_its_prompts(team, played, endpoint):
    runner, analyst = team.client("experimenter"), team.client("analyst")
    set_up = admin_url("replay_set_up", played.session.id, "rerun")
    assert set_up in runner.get(admin_url("play_session_change", played.session.id)).text
    variant = runner.get(set_up).context["form"].variants[0]
    sent = CHOICES | {field.html_name: field.value() or "" for field in variant} | {"variant0-endpoint": endpoint.name}
    assert "variant1-model" in runner.post(set_up, sent | {"do": "add"}).text
    wrong = runner.post(set_up, sent | {"do": "estimate", "variant0-system_prompt": "{nothing}"}).text
    assert "System prompt: " in wrong and "Start the rerun" not in wrong
    sent["estimated"] = re.search(r'"estimated" value="(\w+)', runner.post(set_up, sent | {"do": "estimate"}).text)[1]
    assert "Nothing has started" in runner.post(set_up, sent | {"do": "start", "runs": 2}).text
    assert "Pause" in runner.post(set_up, sent | {"do": "start"}, follow=True).text

    replay = Replay.objects.get()
    assert replay.variants[0]["settings"] == {}
    for action, state in (("pause", "paused"), ("resume", "running")):
        shown = runner.post(admin_url("play_sweep_control", replay.sweep.id), {"do": action}, follow=True).text
        assert "Rerun 1" in shown and f">{state}<" in shown
    played.finish()
    branch, call = replay.study.sessions.get(), ModelCall.objects.exclude(turn=None).get()
    kinds = re.findall(r'class="kind">([\w ]+)', analyst.get(admin_url("play_session_reading", branch.id)).text)
    assert sorted(kinds) == ["agent"] + ["recorded person"] * 5
    assert played.words in analyst.get(admin_url("play_modelcall_change", call.id)).text
    assert team.client("outsider").get(admin_url("play_modelcall_change", call.id)).status_code == 404
    assert "Run 1<" in analyst.post(admin_url("replay", replay.id), follow=True).text
    assert "Rerun 1" in analyst.get(admin_url("replays", team.study.id)).text

    root = team.client("superuser")
    for name in ("index", *(f"play_{model}_changelist" for model in ("session", "turn", "seat", "modelcall"))):
        assert not re.search(f"Rerun 1|{branch.name}", root.get(admin_url(name)).text)
    for name in ("studies_study_change", "play_sweep_start", "analysis_results", "studies_timeline"):
        assert root.get(admin_url(name, replay.study_id)).status_code == 404
    assert root.get(admin_url("play_session_monitor", branch.id)).status_code == 404


def test_a_prompt_is_exported_only_as_it_was_sent(
    team, endpoint, approve, consent_form, make_session, play_round, run_agents
):
    approve(team.study), consent_form(team.study)
    session = make_session(study=team.study, name="B", game="opinion", seats=2, agents=1, rounds=1)
    for _ in range(2):
        play_round(session, lambda turn: "My own words." if turn.seat.participant_id else None, 2)
        run_agents()
        session.turns.update(held_until=None)
        engine.advance(session.id)

    def exported(level="pseudonymised"):
        sent = team.client("analyst").get(reverse("api:prompts", args=["ours"]), {"format": "csv", "level": level})
        return list(csv.DictReader(io.StringIO(sent.getvalue().decode())))

    assert ["My own words." in row["prompt"] for row in exported()] == [False, True]
    assert not {"system", "prompt", "reply"} & set(exported("deidentified")[1])
    erasure.withdraw(session.seats.get(kind="human").participant)
    first, second = exported()
    assert first["prompt"] and not second["prompt"] and "has been erased" in second["absent_because"]
