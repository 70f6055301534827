import pytest

from calls.models import ModelCall
from portal.admin.hub import admin_url
from sessions.models import Sweep
from studies.models import AuditEntry, Endpoint

KEY = "sk-never-shown"


def test_only_a_superuser_manages_endpoints_and_the_key_is_write_only(team, loopback):
    values = {"name": "lab", "url": loopback.url, "model": "m", "concurrency": 1, "key": KEY}
    assert team.client("owner").post(admin_url("studies_endpoint_add"), values).status_code == 403
    admin = team.client("superuser")
    assert KEY not in admin.post(admin_url("studies_endpoint_add"), values | {"url": "ftp://x"}).text
    admin.post(admin_url("studies_endpoint_add"), values)
    lab = Endpoint.objects.get(name="lab")
    change, check = admin_url("studies_endpoint_change", lab.id), admin_url("studies_endpoint_check", lab.id)

    admin.post(change, values | {"key": "", "model": "other"})
    assert "never sent to a new address" in admin.post(change, values | {"key": "", "url": loopback.url + "2"}).text
    assert team.client("owner").post(check).status_code == 403 and loopback.count == 0
    shown = admin.post(check, follow=True).text + admin.get(admin_url("studies_endpoint_changelist")).text
    assert "other answered the longest prompt" in shown and "takes the image" in shown
    assert loopback.headers[0]["authorization"] == f"Bearer {KEY}"
    assert KEY not in shown + str([*Endpoint.objects.values(), *AuditEntry.objects.values()])


@pytest.mark.slow
def test_a_sweep_from_its_estimate_to_its_calls(team, make_condition, run_agents, loopback):
    team.condition.delete()
    make_condition(study=team.study, game="opinion", seats=2, agents=2, rounds=1)
    runner, analyst, outsider = map(team.client, ("experimenter", "analyst", "outsider"))
    start = admin_url("play_sweep_start", team.study.id)
    assert "4, before retries" in runner.get(start).text
    assert [client.post(start).status_code for client in (analyst, outsider)] == [403, 404]
    assert "Pause" in runner.post(start, {"max_calls": 2}, follow=True).text
    loopback.script.append("<b>Bold</b> reasons.")
    run_agents()

    sweep = Sweep.objects.get()
    control = admin_url("play_sweep_control", sweep.id)
    shown = analyst.get(admin_url("play_sweep_change", sweep.id)).text
    assert "The budget is spent" in shown and "Resume" not in shown
    assert analyst.post(control, {"do": "cancel"}).status_code == 403
    runner.post(control, {"do": "resume"})
    run_agents()
    assert "1 of 1 sessions, 4 of 4 agent turns" in runner.get(admin_url("play_sweep_change", sweep.id)).text

    calls = admin_url("play_modelcall_changelist", turn__session__sweep=sweep.id)
    assert "round 1" in analyst.get(calls).text and "round 1" not in outsider.get(calls).text
    assert "ours-001" in analyst.get(admin_url("play_session_changelist", sweep=sweep.id)).text
    shown = analyst.get(admin_url("play_modelcall_change", ModelCall.objects.latest("id").id)).text
    assert "&lt;b&gt;Bold" in shown and "has the hash of the prompt that was sent" in shown
