"""A step is offered, or done, exactly when the action that it stands for works."""

from contextlib import suppress
from datetime import timedelta
from random import Random

import pytest
from django.db import connection, transaction
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from analysis.site import plans
from benchmarks.loopback import error
from language.errors import InputError
from payments import batches, sheet, suspension
from payments.models import PaymentBatch, PaymentSuspension
from portal.admin.hub import admin_url
from portal.guide.checklist import checklist
from portal.guide.facts import facts_of
from portal.guide.step import State
from sessions.agents.checks import check_condition
from sessions.engine import controls
from sessions.seating import lobby
from sessions.seating.lifecycle import start_session
from sessions.sweeps import sweeps
from studies.design import add_condition, freeze
from studies.endpoints import save_endpoint
from studies.models import Endpoint, Participant, Protocol
from studies.participants import consent, recruitment
from studies.participants.steps import leave

PLAN = {"outcomes": ["naming.final_success"], "effect": 0.1, "spread": 0.1}


@pytest.fixture
def look(team):
    return lambda study: checklist(*facts_of(team.superuser, [study]))


def works(action, *arguments):
    """Whether it is not refused. Nothing that it did is kept."""
    with transaction.atomic():
        try:
            result = action(*arguments)
        except InputError:
            result = False
        transaction.set_rollback(True)
    return result is not False


class Lab:
    """A study, and the edits that a lab can make to it and to the site's endpoints."""

    def __init__(self, study, random, approve, loopback):
        self.study, self.random, self.approve = study, random, approve
        self.url = loopback.url
        save_endpoint(None, Endpoint(name="second", url=self.url, model="m"))
        loopback.respond = lambda body: error(404, "No model.", "model_not_found") if body["model"] == "bad" else None

    def some_condition(self):
        return self.random.choice(list(self.study.conditions.all()))

    def edit_endpoint(self, **fields):
        endpoint = self.random.choice(list(Endpoint.objects.all()))
        vars(endpoint).update(fields)
        save_endpoint(None, endpoint)

    def edit_condition(self, **values):
        condition = self.some_condition()
        condition.values |= values
        condition.save()
        freeze.design_changed(None, self.study, "a condition")

    def add_condition(self):
        if (number := self.study.conditions.count()) < 4:
            values = {"seats": 2, "agents": self.random.choice([0, 1, 2]), "rounds": 3 + number % 2}
            add_condition(self.study, f"C{number}", "naming", values)

    def toggle_lobby(self):
        if session := lobby.open_sessions(self.study).first():
            controls.abort(None, session, "Not today.")
        else:
            lobby.open_next(None, self.study)

    def mend(self):
        for endpoint in Endpoint.objects.all():
            endpoint.model, endpoint.context_tokens, endpoint.is_default = "m", None, True
            save_endpoint(None, endpoint)
        self.approve(self.study, incomplete_disclosure=True)
        consent.publish(self.study, "We ask you to play.")
        recruitment.set_open(None, self.study, is_open=True)

    def edit(self):
        random, study, yesterday = self.random, self.study, timezone.now().date() - timedelta(days=1)
        edits = [
            *[self.mend] * 5,
            *[self.toggle_lobby, self.add_condition] * 2,
            lambda: self.edit_endpoint(is_default=random.random() < 0.7),
            lambda: self.edit_endpoint(name=f"name {random.random()}"),
            lambda: self.edit_endpoint(model=random.choice(["", "bad"])),
            lambda: self.edit_endpoint(context_tokens=50),
            lambda: self.edit_condition(identity=random.choice(["random", "hidden"])),
            lambda: self.edit_condition(agents=random.choice([0, 1, 2])),
            lambda: self.edit_condition(endpoint=random.choice(list(Endpoint.objects.all())).name),
            lambda: self.approve(study, expires_on=yesterday),
            lambda: self.approve(study).endpoints.remove(random.choice(list(Endpoint.objects.all()))),
            lambda: Protocol.objects.filter(study=study).delete(),
            lambda: study.consent_versions.all().delete(),
            lambda: recruitment.set_open(None, study, is_open=False),
            lambda: plans.set_plan(None, study, PLAN | random.choice([{}, {"control": "A"}])),
        ]
        with suppress(InputError), transaction.atomic():
            random.choice(edits)()
        # Only a check can find out that a server lacks a model.
        for condition in study.conditions.all() if Endpoint.objects.filter(model="bad") else ():
            with suppress(InputError):
                check_condition(None, condition)


def unpaid(study):
    return sheet.unpaid(sheet.payees(study))


def label(step):
    return step.action and step.action.label


def rehearses(admin, condition):
    return "admin" not in admin.post(admin_url("rehearse", condition.study_id), {"condition": condition.id}).url


def simulates(study):
    """A sweep starts although its check cannot be finished, but then it plays no turn."""
    sweeps.start(None, study, sweeps.Budget())
    return "could not be finished" not in str(study.audit_entries.filter(action="sweep started").last().details)


def compare(study, steps, admin):
    """For each action that the checklist speaks of now, what it says and what happens."""
    with_people = [each for each in study.conditions.all() if each.settings.humans]
    admits = works(lambda: Client().get(f"/join/{study.slug}/").status_code == 302)
    yield "link", label(steps["Recruit"]) == "Show the link", admits
    if session := lobby.open_sessions(study).first():
        people = [Participant(study=study) for _ in range(session.settings.humans)]
        starts = works(lambda: start_session(None, session, Participant.objects.bulk_create(people)))
        yield "share", "Share the link" in steps["Run"].text, admits and starts
    else:
        opens = bool(with_people) and all(works(lobby.open_next, None, study, each) for each in with_people)
        yield "open", label(steps["Run"]) == "Open a session", opens
        if not opens and len(with_people) < study.conditions.count():
            yield "simulate", label(steps["Run"]) == "Simulate the study", works(simulates, study)
    offered = dict(steps["Rehearsal"].action.conditions) if steps["Rehearsal"].action else {}
    for each in with_people[-1:]:
        yield "rehearse", each.id in offered, works(rehearses, admin, each)
    if plans.section_of(study) and study.conditions.count() > 1:
        is_sized = "problem" not in admin.get(admin_url("plan_needs", study.id)).context
        yield "plan", steps["Plan"].state == State.DONE, is_sized


@pytest.mark.slow
def test_after_any_edits_the_checklist_agrees_with_the_actions(
    team, make_study, approve, loopback, look, settings, clock
):
    settings.SITE_URL = "https://lab.example"
    admin, seen = team.client("superuser"), set()
    for seed in range(3):
        with transaction.atomic():
            study = make_study(game="naming", agents=1)
            plans.set_plan(None, study, PLAN)
            lab = Lab(study, Random(seed), approve, loopback)
            for number in range(20):
                clock.skip(1)
                lab.edit()
                steps = look(study).steps
                for action, is_offered, does_work in compare(study, steps, admin):
                    assert is_offered == does_work, f"{seed} {number} {action}: {steps['Run'].text}"
                    seen.add((action, does_work))
            transaction.set_rollback(True)
    actions = ["link", "share", "open", "simulate", "rehearse", "plan"]
    assert seen == {(action, does_work) for action in actions for does_work in (True, False)}


@pytest.mark.slow
def test_payment_is_offered_exactly_while_it_can_be_made(make_study, look):
    study, random, seen = make_study({"waiting_pay": 1}), Random(1), set()

    def pay(people):
        batches.prepare_batches(None, study, people)
        for batch in PaymentBatch.objects.filter(study=study, paid_at=None):
            batches.mark_paid(None, batch)

    for event in ["come", "pay", *random.sample(["come", "pay", "suspension"] * 3, 9)]:
        match event:
            case "come":
                person = Participant.objects.create(study=study, step="lobby", currency="USD")
                leave(person, Participant.Outcome.SURPLUS)
            case "pay":
                with suppress(InputError):
                    pay(sheet.payees(study).filter(id__in=[each.participant.id for each in unpaid(study)[:2]]))
            case "suspension" if suspension.is_suspended(study):
                suspension.lift(None, study)
            case "suspension":
                PaymentSuspension.objects.create(study=study, known_until=timezone.now())
        step, can_pay = look(study).steps["Pay"], works(pay, sheet.payees(study))
        assert (label(step) == "Pay them") == can_pay
        assert step.state != State.DONE or not unpaid(study)
        seen.add(label(step))
    assert seen >= {"Pay them", "Check and confirm", "See the pay sheet"}


def test_a_seventh_condition_reopens_the_plan_of_a_grid(team, look, make_condition):
    team.condition.delete()
    for seats in (4, 6):
        for rounds in (3, 4, 5):
            make_condition(study=team.study, game="naming", name=f"{seats} {rounds}", seats=seats, rounds=rounds)
    plans.set_plan(None, team.study, PLAN)
    assert look(team.study).steps["Plan"].state == State.DONE
    make_condition(study=team.study, game="naming", name="Seventh", seats=8)
    step = look(team.study).steps["Plan"]
    assert step.state == State.TO_DO and "not a full grid" in step.text


def test_a_rehearsal_counts_once_its_agents_have_answered(make_study, look, loopback, run_agents):
    study = make_study(game="naming", agents=1)

    def rehearsed():
        lobby.enter(recruitment.rehearse(None, study.conditions.get()))
        run_agents()
        controls.abort(None, study.sessions.last(), "Seen enough.")
        return look(study).steps["Rehearsal"]

    loopback.respond = lambda body: '{"name": "Q"}'
    assert rehearsed().state == State.DONE
    loopback.respond = lambda body: error(400, "Not that.", "bad_request")
    step = rehearsed()
    assert step.state == State.TO_DO and "test-model gave no answer" in step.text


def test_people_who_wait_for_a_session_that_cannot_open_lead_to_its_obstacle(make_study, look, ready):
    study = make_study()
    ready(study, 1)
    study.protocol.delete()
    found = look(study)
    assert (found.next_name, found.steps["Run"].action) == ("Approval", None)


def test_the_checks_make_no_query(team, make_study, make_condition, endpoint):
    Endpoint.objects.update(context_tokens=100_000)
    study = make_study(game="naming", agents=1)
    make_condition(study=study, name="B", agents=4, game="naming")
    plans.set_plan(None, study, PLAN)
    lobby.open_next(None, study)
    [facts] = facts_of(team.superuser, [study])
    with CaptureQueriesContext(connection) as queries:
        checklist(facts)
    assert not queries
