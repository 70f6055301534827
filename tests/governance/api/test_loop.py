"""The routes that change a study and run it. tests/portal/test_route_walk.py tries each of them in every role."""

import tomllib

from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client

from accounts.models import ApiToken
from accounts.tokens import revoke_token
from governance.api.urls import of_study
from sessions.models import Sweep
from studies.models import Study
from studies.participants import consent

OURS, JSON = "/api/v1/studies/ours/", "application/json"
FILE = 'name = "New"\nslug = "other"\n[defaults]\ngame = "opinion"\nseats = 3\nrounds = 1\n'


def holder(reply):
    return Client(headers={"Authorization": f"Bearer {reply.json()['token']}"})


def test_no_route_acts_for_a_token_that_only_reads_or_on_another_study(team, api):
    reader, actor, logged = api("superuser"), api("superuser", may_act=True), team.study.audit_entries.count()
    posts = [str(each.pattern) for each in of_study if hasattr(each.callback.view_class, "post")]
    assert len(posts) > 8
    for path in (each.replace("<int:pk>", "1").replace("<slug:pseudonym>", "p") for each in posts):
        assert "only reads" in reader.post(OURS + path).json()["detail"], path
        assert actor.post(f"/api/v1/studies/{team.secret}/{path}").status_code == 404, path
    assert team.study.audit_entries.count() == logged


def test_a_file_updates_the_study_and_is_logged(team, api):
    client = api("experimenter", may_act=True)
    assert "Did you mean 'reason'" in client.post(f"{OURS}file/", {"reasons": "x"}).json()["detail"]
    reply = client.post(f"{OURS}file/", {"file": SimpleUploadedFile("study.toml", FILE.encode())}).json()
    assert ("name" in reply["changed"], reply["amendment"]) == (True, None)
    present = tomllib.loads(client.get(f"{OURS}file/").getvalue().decode())
    assert (present["name"], present["slug"], present["defaults"]["rounds"]) == ("New", "ours", 1)
    assert team.study.audit_entries.filter(action="design changed", actor="experimenter").exists()


def test_a_copy_has_the_design_and_a_token_that_ends_with_the_first(team, api):
    first = api("analyst", may_act=True).post(f"{OURS}copy/", {"name": "A copy"}, JSON)
    second = holder(first).post(f"{first.json()['url']}copy/", {"name": "A copy", "slug": "again"}, JSON)
    copy = Study.objects.get(slug="again")
    assert [each.values for each in copy.conditions.all()] == [team.condition.values]
    assert [(each.user, each.role) for each in copy.team.all()] == [(team.analyst, "owner")]
    assert [holder(second).get(each).status_code for each in (second.json()["url"], OURS)] == [200, 404]
    revoke_token(team.owner, ApiToken.objects.get(study=team.study))
    assert holder(second).get(second.json()["url"]).status_code == 401


def test_a_sweep_is_estimated_paused_resumed_and_cancelled(team, api):
    client, theirs = api("experimenter", may_act=True), Sweep.objects.create(study=team.other)
    assert client.get(f"{OURS}simulations/estimate/").json()["sessions"] == 1
    number = client.post(f"{OURS}simulations/", {"max_calls": 5, "max_tokens": 9}, JSON).json()["id"]
    sweep = f"{OURS}simulations/{number}/"
    assert client.post(f"{sweep}pause/").json()["status"] == "paused"
    resumed = client.post(f"{sweep}resume/", {"max_tokens": None}, JSON).json()
    assert (resumed["status"], resumed["max_calls"], resumed["max_tokens"]) == ("running", 5, None)
    assert client.post(f"{sweep}cancel/").json()["status"] == "cancelled"
    assert client.get(sweep).json()["progress"] == "1 of 1 sessions"
    assert client.post(f"{sweep}resume/").json() == {"detail": "The sweep is already cancelled."}
    assert client.post(f"{OURS}simulations/{theirs.id}/cancel/").status_code == 404


def test_a_session_opens_in_a_condition_of_this_study_only(team, api, approve):
    client = api("experimenter", may_act=True)
    approve(team.study)
    consent.publish(team.study, "Take part.")
    theirs = {"condition": team.other.conditions.get().name}
    assert client.post(f"{OURS}sessions/open/", theirs, JSON).status_code == 400
    opened = client.post(f"{OURS}sessions/open/").json()
    assert (opened["session"], opened["condition"]) == (team.study.sessions.get().name, team.condition.name)
    assert opened["link"].endswith("/join/ours/")


def test_options_change_one_by_one_and_bad_ones_are_named(team, api):
    client, address = api("analyst", may_act=True), f"{OURS}analysis/options/"
    client.post(address, {"seed": 7, "include_rehearsals": True}, JSON)
    client.post(address, {"window": 2}, JSON)
    for name, value in (("shuffles", 1), ("shufles", 200), ("language", "nonsense"), ("seed", "x")):
        assert client.post(address, {name: value}, JSON).json()["detail"].startswith(f"{name}: ")
    options = client.get(address).json()
    assert [options[name] for name in ("seed", "window", "include_rehearsals", "shuffles")] == [7, 2, True, 1000]
    assert team.study.audit_entries.filter(action="analysis options changed").count() == 2


def test_a_replay_takes_only_this_studys_sessions_and_is_reached_only_through_it(team, api, make_session, play_round):
    Study.objects.update(origin="demo")
    session = make_session(study=Study.objects.get(slug="ours"), name="B", game="naming", seats=2, rounds=1)
    play_round(session, "F")
    client, plan = api("experimenter", may_act=True), {"sessions": [session.name], "mode": "rerun", "seats": []}
    for wrong, cause in (
        ({"sessions": [team.other.sessions.get().name]}, "has no session"),
        ({"variants": [{"modle": "A"}]}, "Did you mean 'model'"),
        ({"variants": [5]}, "variants: "),
        ({"seats": [5]}, "seats: "),
    ):
        assert cause in client.post(f"{OURS}replays/", plan | wrong, JSON).json()["detail"]
    path = f"replays/{client.post(f'{OURS}replays/', plan, JSON).json()['id']}/"
    assert api("outsider", study=team.other).get(f"/api/v1/studies/{team.secret}/{path}").status_code == 404
    assert client.post(f"{OURS}{path}pause/").status_code == 200
    assert [each["status"] for each in client.get(f"{OURS}replays/").json()["results"]] == ["paused"]
    assert "has no result" in client.get(f"{OURS}{path}result/").json()["detail"]
    assert client.post(f"{OURS}{path}cancel/").json()["status"] == "cancelled"
    assert client.get(f"{OURS}simulations/").json()["results"] == []


def test_coding_says_why_it_cannot_start_or_stop(team, api):
    client = api("experimenter", may_act=True)
    assert client.get(f"{OURS}coding/").json()["status"] == "empty"
    assert "has no codes" in client.post(f"{OURS}coding/").json()["detail"]
    assert "No model is labelling" in client.post(f"{OURS}coding/stop/").json()["detail"]
    assert client.post(f"{OURS}coding/sample/", {"size": 9}, JSON).json()["detail"].startswith("size: ")
