import hashlib
from datetime import timedelta

import pytest
from django.core.exceptions import PermissionDenied
from django.utils import timezone
from django.utils.html import strip_tags

from governance import exclusions
from governance.ethics import ethics_report
from language.errors import InputError
from sessions import transcript
from sessions.seating.lifecycle import open_session, start_session
from studies.design import approval, freeze
from studies.design.study_file import dump_study
from studies.endpoints import save_endpoint
from studies.models import Consent, Endpoint, Participant


def test_real_participants_need_a_current_approval_and_a_consent_form(team, approve, consent_form):
    today, day = timezone.now().date(), timedelta(days=1)

    def refuses(why):
        for attempt in (
            lambda: open_session(team.owner, team.condition),
            lambda: approval.check_recruiting(team.study),
        ):
            with pytest.raises(InputError, match=why):
                attempt()

    refuses("no ethical approval")
    approve(team.study)
    refuses("no consent form")
    consent_form(team.study)
    approve(team.study, expires_on=today - day)
    refuses("expired on")
    approve(team.study, approved_on=today + day)
    refuses("begins only")
    assert not team.study.sessions.exists()
    approve(team.study, approved_on=today, expires_on=today)
    assert open_session(team.owner, team.condition).status == "lobby"


def test_an_approval_that_expires_in_the_lobby_stops_the_start(team, approve, consent_form, clock):
    approve(team.study, expires_on=clock.now.date())
    consent_form(team.study)
    session = open_session(None, team.condition)
    clock.skip(86_400)
    with pytest.raises(InputError, match="expired"):
        start_session(None, session, [Participant.objects.create(study=team.study) for _ in range(4)])


def test_false_labels_and_each_endpoint_need_approval(team, approve, consent_form, make_condition):
    consent_form(team.study)
    approve(team.study)
    labelled = make_condition(study=team.study, name="Labels", identity="random", agents=1)
    with pytest.raises(InputError, match="incomplete disclosure"):
        open_session(None, labelled)
    approve(team.study, incomplete_disclosure=True)
    open_session(None, labelled)

    elsewhere = Endpoint.objects.create(name="elsewhere", url="http://127.0.0.1:9/v1", model="m")
    for name, values in {
        "Second model": {"agents": 2, "other_models": ["elsewhere | m"]},
        "Replacements": {"replace_dropouts": True, "endpoint": "elsewhere"},
    }.items():
        with pytest.raises(InputError, match="'elsewhere'"):
            open_session(None, make_condition(study=team.study, name=name, **values))
    with pytest.raises(InputError, match="'elsewhere'"):
        approval.check_endpoint(team.study, elsewhere)


def test_an_endpoint_that_moves_to_another_host_needs_a_new_approval(team, approve, consent_form, make_session):
    consent_form(team.study)
    approve(team.study)
    session, endpoint = make_session(study=team.study, name="Mixed", agents=1), Endpoint.objects.get()
    endpoint.url = "http://127.0.0.1:10/v1"  # the local model has a new port at each start
    approval.check_endpoint(team.study, save_endpoint(None, endpoint))
    endpoint.url = "http://localhost:9/v1"
    save_endpoint(None, endpoint)
    with pytest.raises(InputError, match="does not allow the endpoint"):
        open_session(None, session.condition)
    [used] = ethics_report(team.study)["providers"]
    assert (used["former_hosts"], used["is_approved"]) == (["127.0.0.1"], False)


def test_rehearsals_simulations_and_the_demo_are_exempt(team, make_condition):
    assert open_session(None, team.condition, "rehearsal").pk
    assert open_session(None, team.condition, "simulation").pk
    assert open_session(None, make_condition(study=team.study, name="Agents", agents=4)).pk
    assert open_session(None, make_condition(identity="random")).pk


def test_the_first_real_consent_freezes_the_design(team, consent_form):
    form = consent_form(team.study)

    def consent(**fields):
        Consent.objects.create(participant=Participant.objects.create(study=team.study, **fields), version=form)

    consent(is_rehearsal=True)
    assert not freeze.is_frozen(team.study)
    preregistered = hashlib.sha256(dump_study(team.study).encode()).hexdigest()
    consent()
    consent()
    assert team.study.audit_entries.filter(action="design frozen").count() == 1
    file = team.client("auditor").get(f"/admin/studies/frozendesign/{team.study.frozen_design.pk}/file/")
    assert hashlib.sha256(file.content).hexdigest() == team.study.frozen_design.sha256 == preregistered


def test_an_amendment_shows_what_changed(team):
    freeze.freeze(team.study)
    team.study.conditions.update(values=team.condition.values | {"rounds": 7})
    with pytest.raises(PermissionDenied):
        freeze.design_changed(team.analyst, team.study, "rounds", "More rounds.")
    with pytest.raises(InputError, match="Give a reason"):
        freeze.design_changed(team.owner, team.study, "rounds", "  ")
    freeze.design_changed(team.owner, team.study, "rounds", "More rounds.")
    page = team.client("auditor").get(f"/admin/studies/amendment/{team.study.amendments.get().pk}/change/")
    assert "All conditions › Rounds 3 7" in " ".join(strip_tags(page.text.replace("<", " <")).split())


def test_an_exclusion_marks_and_deletes_nothing(team, make_session, play_round):
    session = make_session("rehearsal", study=team.study, name="Played", game="opinion", seats=2, people=2)
    play_round(session, stance=1)
    seat = session.seats.first()
    with pytest.raises(InputError, match="reason"):
        exclusions.exclude(team.owner, seat, " ")
    with pytest.raises(PermissionDenied):
        exclusions.exclude(team.analyst, seat, "Inattentive.")
    team.client("experimenter").post(f"/admin/studies/withdrawal/exclude-seat/{seat.pk}/", {"reason": "Inattentive."})
    assert [row["excluded"] for row in transcript.rows(session)] == [True, False]
    with pytest.raises(InputError, match="already"):
        exclusions.exclude(team.owner, seat, "Again.")
    exclusions.include(team.owner, seat)
    assert [row["excluded"] for row in transcript.rows(session)] == [False, False]
    assert [entry.action for entry in team.study.audit_entries.all()][-2:] == ["excluded", "exclusion lifted"]
    assert team.study.analysis.wanted == 2
