"""Each step's state, from real rows and real actions, and the page that shows them."""

from datetime import timedelta

import pytest
from django.utils import timezone

from analysis.models import Analysis, Result
from analysis.site import plans
from analysis.software import code
from benchmarks.loopback import error
from payments import batches, receipts, sheet
from portal.admin.hub import admin_url
from portal.design.differences import differences
from portal.guide import home
from portal.guide.checklist import checklist
from portal.guide.facts import facts_of, refusal
from portal.guide.step import State
from sessions.engine import controls
from sessions.models import Session
from sessions.seating import lobby
from sessions.seating.lifecycle import open_session, start_session
from sessions.sweeps import sweeps
from studies.design import freeze
from studies.design.approval import check_recruiting
from studies.endpoints import save_endpoint
from studies.models import Condition, Endpoint, Membership, Participant, Recruitment, RecruitmentId, Study
from studies.participants import consent


@pytest.fixture
def look(team):
    """`look(study)` is its checklist, as the owner or another role of `team` sees it."""

    def work_out(study, role="owner"):
        user = getattr(team, role)
        if role != "superuser":
            Membership.objects.get_or_create(study=study, user=user, role=role, sees_identifiers=role == "owner")
        return checklist(*facts_of(user, [Study.objects.get(id=study.id)]))

    return work_out


def take(client, action, **fields):
    reply = client.get(action.url) if action.posts is None else client.post(action.url, action.posts | fields)
    assert reply.status_code in (200, 302)
    return reply


@pytest.mark.slow
def test_the_next_step_leads_from_an_empty_study_to_its_report(
    team, look, endpoint, make_condition, approve, settings, seated, run_agents, play_round, clock
):
    owner, study = team.client("owner"), team.study

    def is_next(name, state, **fields):
        home, title = ("studies_timeline", "timeline") if name == "Design" else ("studies_study_change", "checklist")
        back = f'href="{admin_url(home, study.id)}">&larr; Back to the {title}'
        clock.skip(1)
        found = look(study)
        assert (found.next_name, found.next_step.state) == (name, state), found.next_step.text
        reply = take(owner, found.next_step.action, **fields)
        assert reply.status_code == 302 or back in reply.text
        return found.next_step

    team.condition.delete()
    is_next("Design", State.TO_DO)
    condition = make_condition(study=study, seats=3, agents=1, rounds=1)
    Recruitment.objects.create(study=study, screening="none")
    is_next("Consent", State.TO_DO)
    consent.publish(study, "We ask you to play.")
    is_next("Endpoint", State.TO_DO)
    is_next("Rehearsal", State.TO_DO, condition=condition.id)
    lobby.enter(study.participants.get())
    assert look(study).steps["Rehearsal"].state == State.UNDER_WAY
    run_agents()
    controls.abort(team.owner, study.sessions.get(), "Seen enough.")
    assert look(study).steps["Recruit"].text.endswith("It waits for a valid approval.")
    is_next("Approval", State.TO_DO)
    approve(study)
    assert "no public address" in is_next("Recruit", State.PROBLEM).text
    settings.SITE_URL = "https://lab.example"
    assert is_next("Run", State.TO_DO).text == "0 of 1 planned session played."

    session, _ = seated(study)
    is_next("Run", State.UNDER_WAY)
    run_agents()
    play_round(session)
    clock.wait(100)
    people = sheet.payees(study)
    owed = sum(account.unpaid for account in sheet.unpaid(people))
    assert is_next("Pay", State.PROBLEM).text == f"2 people are owed {owed} USD."
    [batch] = batches.prepare_batches(team.owner, study, people)
    is_next("Pay", State.PROBLEM)
    batches.mark_paid(team.owner, batch)
    is_next("Recruit", State.TO_DO)
    is_next("Results", State.UNDER_WAY)

    wanted = study.analysis.wanted
    Analysis.objects.filter(study=study).update(reached=wanted)
    made = {"code": code(), "packages": {}}
    Result.objects.create(study=study, version=wanted, provenance=made, curves={}, computed_at=clock.now)
    is_next("Results", State.DONE)
    assert {step.state for step in look(study).steps.values()} == {State.DONE, State.OPTIONAL}
    clock.skip(400 * 86_400)
    found = look(study)
    assert (found.steps["Approval"].state, found.next_name) == (State.PROBLEM, "Results")
    Result.objects.update(provenance=made | {"packages": {"numpy": "0.1"}})
    assert look(study).steps["Results"].state == State.STALE


@pytest.mark.slow
def test_an_endpoints_check_fails_passes_and_goes_stale(team, look, endpoint, loopback, make_condition, clock, told):
    owner, study = team.client("owner"), team.study

    def step(role="owner"):
        clock.skip(1)
        return look(study, role).steps["Endpoint"]

    assert step().state == State.UNNEEDED
    assert "nothing to check" in told(owner.post(admin_url("check_study", study.id)))
    make_condition(study=study, name="B", agents=1)
    loopback.respond = lambda body: error(404, "No such model.", "model_not_found")
    assert "failed its check" in told(take(owner, step().action))
    assert step().state == State.PROBLEM
    loopback.respond = lambda body: None
    take(owner, step().action)
    assert step().state == State.DONE
    save_endpoint(None, endpoint, "another key")
    assert step().state == State.STALE and "edited" in step().text
    take(owner, step().action)
    clock.skip(8 * 86_400)
    assert step().state == State.STALE and "7 days" in step().text
    make_condition(study=study, name="C", agents=2, other_models=["second"])
    assert step().state == State.TO_DO and "second" in step().text and "test-model" not in step().text
    take(owner, step().action)
    assert step().state == State.DONE
    Endpoint.objects.update(is_default=False)
    assert step().action is None and step().text.endswith("The site's administrator does this.")
    fields = {"name": "new", "url": loopback.url, "model": "m", "concurrency": 2, "is_default": "on"}
    added = team.client("superuser").post(step("superuser").action.url, fields)
    assert added.url == admin_url("studies_study_change", study.id) and step().state == State.TO_DO


def test_an_edit_outdates_the_rehearsal_and_shows_after_the_freeze(team, look, clock):
    study = team.study
    person = Participant.objects.create(study=study, is_rehearsal=True)
    controls.abort(None, start_session(None, open_session(None, team.condition, "rehearsal"), [person]), "Enough.")
    clock.skip(1)
    plans.set_plan(team.owner, study, None)
    assert look(study).steps["Rehearsal"].state == State.DONE
    freeze.freeze(study)
    assert look(study).steps["Design"].text.endswith("unchanged since.")
    Condition.objects.filter(id=team.condition.id).update(values=team.condition.values | {"rounds": 5})
    assert "with no amendment" in team.client("owner").get(admin_url("studies_study_change", study.id)).text
    freeze.design_changed(team.owner, study, "rounds", "Too short.")
    steps = look(study).steps
    assert steps["Rehearsal"].state == State.STALE and "1 amendment since" in steps["Design"].text


def test_the_approval_step_agrees_with_the_gate(make_study, approve, look):
    study, today = make_study(agents=1, identity="random"), timezone.now().date()

    def says(words, **fields):
        if fields:
            approve(study, **{"incomplete_disclosure": True} | fields)
        steps = look(study).steps
        assert words in " ".join([steps["Approval"].text, *steps["Approval"].cautions])
        assert (
            steps["Approval"].is_open == (steps["Run"].state == State.WAITING) == bool(refusal(check_recruiting, study))
        )

    says("incomplete disclosure")
    says("expired on", expires_on=today - timedelta(days=1))
    says("begins only", approved_on=today + timedelta(days=1))
    says("runs out today", expires_on=today)
    says("runs out in 30 days", expires_on=today + timedelta(days=30))
    study.protocol.endpoints.clear()
    says("does not allow")
    study.protocol.delete()
    says("no ethical approval")


@pytest.mark.parametrize(
    ("rules", "label"),
    [
        ({"admits": "prolific"}, "Set up Prolific"),
        ({"admits": "invitation"}, "Invite people"),
        ({"is_open": False}, "Open to newcomers"),
        ({"booking": True}, "Add a time slot"),
        ({}, "Show the link"),
    ],
)
def test_recruiting_asks_for_what_its_settings_need(make_study, look, team, settings, rules, label):
    settings.SITE_URL = "https://lab.example"
    study = make_study(rules)
    action = look(study).steps["Recruit"].action
    assert action.label == label
    assert any("reference" in each for each in look(study).steps["Recruit"].cautions) == ("admits" not in rules)
    reply = take(team.client("owner"), action)
    assert Recruitment.objects.get(study=study).is_open
    assert "#" not in action.url or f'id="{action.url.partition("#")[2]}"' in reply.text


def test_a_fee_left_to_prolific_is_open_until_it_is_approved_there(make_study, look, team):
    study = make_study(agents=1, base_fee=5)
    person = Participant.objects.create(study=study, source="prolific")
    RecruitmentId.objects.create(study=study, participant=person, source="prolific", value="a")
    controls.abort(None, start_session(None, open_session(None, study.conditions.get()), [person]), "Enough.")
    assert "fee of 1 person" in look(study).steps["Pay"].cautions[0]
    study.recruitment_ids.update(submission_status="AWAITING REVIEW")
    assert (look(study).next_name, look(study).next_step.action.label) == ("Pay", "Pay on Prolific")
    needs = [need.text for need in home.needs(team.owner)]
    assert needs == ["1 person is owed 5.00 USD.", "1 submission awaits your review on Prolific."]
    receipts.record_submissions(None, study, study.participants.all(), "APPROVED", 5)
    assert (look(study).steps["Pay"].state, look(study).steps["Pay"].cautions) == (State.DONE, [])


def test_people_who_wait_come_before_every_other_step(make_study, look, ready):
    study = make_study()
    ready(study, 1)
    found = look(study)
    assert (found.next_name, found.next_step.text) == ("Run", "1 person is waiting, and no session is open.")


def test_only_finished_sessions_that_count_are_played(make_study, look):
    study = make_study()
    for name, fields in enumerate([{"status": "aborted"}, {"is_rehearsal": True}, {"excluded_at": timezone.now()}, {}]):
        assert look(study).steps["Run"].text.startswith("0 of 1")
        fields = {"status": "finished"} | fields
        Session.objects.create(study=study, condition=study.conditions.get(), name=name, **fields)
    assert look(study).steps["Run"].state == State.DONE


def test_a_study_of_agents_skips_what_people_need(make_study, look, run_agents):
    study = make_study(agents=2, rounds=1)
    steps = look(study).steps
    unneeded = [name for name, step in steps.items() if step.state == State.UNNEEDED]
    assert unneeded == ["Consent", "Rehearsal", "Approval", "Recruit", "Pay"]
    assert steps["Run"].action.label == "Simulate the study"
    sweeps.start(None, study, sweeps.Budget())
    assert look(study).next_step.action.label == "Follow the sweep"
    run_agents()
    assert (look(study).steps["Run"].state, look(study).next_name) == (State.DONE, "Results")


def test_a_game_that_is_gone_is_named_on_both_pages(team, look):
    Condition.objects.filter(id=team.condition.id).update(game="chess")
    assert "Unknown game" in look(team.study).next_step.text
    for url in (admin_url("index"), admin_url("studies_study_change", team.study.id)):
        assert "cannot be played" in team.client("owner").get(url).text


@pytest.mark.slow
@pytest.mark.parametrize("role", ["experimenter", "analyst", "auditor"])
def test_a_role_is_offered_only_what_it_may_open(team, look, role):
    client, steps = team.client(role), look(team.study, role).steps
    assert steps["Approval"].action is None and steps["Approval"].text.endswith("An owner does this.")
    assert (steps["Pay"].state == State.HIDDEN) == (role != "experimenter")
    assert (steps["Results"].state == State.HIDDEN) == (role == "auditor")
    page = client.get(admin_url("studies_study_change", team.study.id)).context
    links = [*page["other_links"], *(link for row in page["rows"] for link in row["links"])]
    assert {link["url"] for link in links if client.get(link["url"], follow=True).status_code != 200} == set()
    for step in steps.values():
        if step.action:
            take(client, step.action)


def test_the_table_has_what_differs_under_the_forms_labels(team, make_condition):
    def table(*designs):
        team.study.conditions.all().delete()
        made = [make_condition(study=team.study, name=str(number), **each) for number, each in enumerate(designs)]
        found = differences({each: each.settings for each in made})
        return dict(zip(found.columns, zip(*found.rows.values(), strict=True), strict=True)), dict(found.shared)

    assert table({}, {"replace_dropouts": True, "temperature": 1, "events": [{"round": 2, "agents": 1}]}) == (
        {
            "Temperature": ("0.7", "1"),
            "Replace dropouts": ("no", "yes"),
            "Events": ("(empty)", "Round 2: Agents 1"),
        },
        {"Game": "description", "Seats": "4", "Agents": "0", "Rounds": "3"},
    )
    opening = "You are playing a game with others, and this sentence goes on for a long while. "
    columns, _ = table({"system_prompt": f"{opening}Be bold."}, {"system_prompt": f"{opening}Be shy."})
    assert columns == {"System prompt": ("…while. Be bold.", "…while. Be shy.")}
    columns, shared = table({}, {"game": "opinion", "anchor": 2}, {"game": "opinion", "anchor": -2})
    assert (
        ("–", "Strongly agree", "Strongly disagree") in columns.values()
        and columns["Game"][1] == "opinion"
        and "Game" not in shared
    )


def test_a_plan_for_one_condition_promises_no_test(team, look, make_condition):
    plans.set_plan(team.owner, team.study, {"outcomes": ["consensus.final"]})
    assert "nothing can be compared" in look(team.study).steps["Plan"].text
    make_condition(study=team.study, name="B", rounds=5)
    assert look(team.study).steps["Plan"].text == "The report follows the analysis plan."


def test_the_consent_step_says_who_needs_a_form_and_what_it_lacks(team, look):
    assert "Only real participants need one" in look(team.study).steps["Consent"].text
    starter = consent.current_form(team.study).body
    for contact in ("", "Write to lab@example.org.", "Call +49 (30) 555 0100.", "It takes 20 minutes."):
        consent.publish(team.study, f"{starter} {contact}")
        assert bool(look(team.study).steps["Consent"].cautions) == (not contact.startswith(("Write", "Call")))


def test_counts_leave_out_rehearsals_and_have_a_singular(team):
    open_session(None, team.condition, "rehearsal")
    page = team.client("owner").get(admin_url("studies_study_change", team.study.id))
    assert [played for _, _, played in page.context["conditions"]] == [0]
    templates = team.client("superuser").get("/admin/studies/study/load/").text
    assert "(1 condition)" in templates and "(1 conditions)" not in templates
