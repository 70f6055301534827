"""What a renamed, deleted or newly default endpoint does to open forms, checks, consent and open lobbies."""

import pytest

from portal.guide.checklist import checklist
from portal.guide.facts import facts_of
from portal.guide.step import State
from sessions.agents.checks import check_study
from sessions.engine import controls
from sessions.seating import lobby
from studies import audit
from studies.endpoints import delete_endpoint, save_endpoint
from studies.models import Condition, Endpoint, FigureChoice, Membership
from studies.participants import consent

URL = "http://127.0.0.1:1/v1"


@pytest.fixture
def lab(team):
    return save_endpoint(None, Endpoint(name="lab", url=URL, model="m"))


@pytest.fixture
def look(team):
    return lambda study: checklist(*facts_of(team.superuser, [study]))


def edit(endpoint, **fields):
    endpoint.refresh_from_db()
    vars(endpoint).update(fields)
    save_endpoint(None, endpoint)


@pytest.mark.parametrize("is_new", [False, True])
@pytest.mark.parametrize("is_name_reused", [False, True])
def test_an_open_form_follows_a_renaming(team, tab, lab, is_new, is_name_reused):
    new = tab("studies_condition_add", study=team.study.id, game="description")
    page = new if is_new else tab("studies_condition_change", team.condition.id)
    edit(lab, name="cluster")
    if is_name_reused:
        save_endpoint(None, Endpoint(name="lab", url=URL, model="other"))
    typed = {"endpoint": "lab", "fallback_endpoint": "lab", "other_models": '["lab | big"]'}
    typed |= {"personas": '[{"name": "a", "model": "lab | small"}, {"name": "b"}]', "name": "B", "agents": 3}
    assert page.save(**typed, rounds="x").save(rounds=3).is_saved
    saved = Condition.objects.get(name="B").settings
    assert saved.models == [("cluster", ""), ("cluster", "big"), ("cluster", "small")]
    assert saved.fallback_endpoint == "cluster"


@pytest.mark.slow
@pytest.mark.parametrize("is_name_reused", [False, True])
def test_an_open_form_asks_after_a_deletion_until_another_is_chosen(team, tab, lab, is_name_reused):
    page = tab("studies_condition_change", team.condition.id)
    delete_endpoint(None, lab)
    if is_name_reused:
        save_endpoint(None, Endpoint(name="lab", url=URL, model="other"))
    page = page.save(endpoint="lab", agents=1)
    for _ in range(2):
        assert not page.is_saved and "Choose another" in page.text
        page = page.save()
    assert page.save(endpoint="").is_saved


def test_no_list_falls_back_to_its_first_choice(team, tab, lab, make_condition):
    figures, opening = tab("studies_figure_choice", team.study.id), tab("play_session_add", study=team.study.id)
    gone, endpoint_id = make_condition(study=team.study, name="B"), lab.id
    condition_id = gone.id
    gone.delete()
    delete_endpoint(None, lab)
    assert "Choose another" in figures.save(endpoint=endpoint_id).save().text and not FigureChoice.objects.exists()
    assert "Choose another" in opening.save(condition=condition_id).save().text


def test_a_renaming_keeps_the_check_the_rehearsal_and_the_consent(make_study, endpoint, look, visit, run_agents, clock):
    from studies.participants.recruitment import rehearse

    study = make_study(agents=1, endpoint=endpoint.name)
    # As earlier releases logged it.
    audit.record(None, "endpoint checked", study, endpoint=endpoint.name, model="test-model", passed=True)
    lobby.enter(rehearse(None, study.conditions.get()))
    run_agents()
    controls.abort(None, study.sessions.get(), "Seen enough.")
    person, form = visit(study).agree(), consent.current_form(study)
    for fields in ({"name": "cluster"}, {"name": "a (b)", "input_price": 1, "output_price": 2}):
        clock.skip(1)
        edit(endpoint, **fields)
        steps = look(study).steps
        assert (steps["Endpoint"].state, steps["Rehearsal"].state) == (State.DONE, State.DONE)
        assert consent.current_form(study) == consent.publish(study, form.body) == form
        assert person.step == "instructions"
    assert "a (b)" in consent.publish(study, "Another text.").text
    clock.skip(1)
    edit(endpoint, name="next", model="other")
    assert (look(study).steps["Endpoint"].state, look(study).steps["Rehearsal"].state) == (State.TO_DO, State.STALE)


def test_another_endpoint_under_an_old_name_inherits_nothing(make_study, endpoint, loopback, approve, look, clock):
    study, name = make_study(agents=1), endpoint.name
    check_study(None, study)
    clock.skip(1)
    edit(endpoint, name="old")
    clock.skip(1)
    save_endpoint(None, Endpoint(name=name, url=loopback.url, model="test-model", is_default=True))
    approve(study)
    assert look(study).steps["Endpoint"].state == State.TO_DO and consent.current_form(study).number == 2


def test_an_unapproved_default_stops_the_link_and_says_so(team, make_study, tab, look, loopback, approve, client):
    study, unaffected = make_study(agents=1), make_study()
    Membership.objects.create(study=study, user=team.owner, role="owner")
    lobby.open_next(None, study)
    assert "Share the link" in look(study).next_step.text
    saved = tab("studies_endpoint_add", by="superuser").save(name="new", url=loopback.url, model="m", is_default="on")
    [warning] = [line for line in saved.text.splitlines() if "cannot join" in line]
    assert f"/{study.id}/change/" in warning and f"/{unaffected.id}/change/" not in warning
    assert client.get(f"/join/{study.slug}/").status_code == 403
    found = look(study)
    assert found.next_name == "Approval" and "'new'" in found.next_step.text
    assert "Share the link" not in found.steps["Run"].text
    approve(study).endpoints.set(Endpoint.objects.filter(name="new"))
    assert "It cannot start" in look(study).next_step.text
    approve(study)
    assert "Share the link" in look(study).next_step.text
