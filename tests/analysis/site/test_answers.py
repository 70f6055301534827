"""A rating before and after a discussion, from the plan's page to the report and the package's scripts."""

import json
import subprocess
import sys
from io import StringIO

import pytest
from django.core.management import call_command
from django.urls import reverse
from scipy import stats

from analysis.models import Analysis, Result
from analysis.site import plans, runs
from benchmarks.loopback import prompt_text
from commonground import run_folder
from commonground.simulation import _write_results
from governance import erasure
from language.errors import InputError
from questionnaires.forms import QuestionnaireForm
from questionnaires.models import Interview
from sessions.seating.lifecycle import open_session, start_session
from sessions.sweeps import sweeps
from studies.design import freeze
from studies.design.study_file import load_study, parse_study_file
from studies.models import Participant, Study
from studies.participants.wording import GROUPS
from tests import needs
from tests.fixtures.conversation import say, stay

pytestmark = pytest.mark.django_db

ASKED = """agents = true
questions = [{key = "like", text = "Do you like tea?", options = ["No", "For {rounds} round", "Mostly", "Yes"]}]
"""
STUDY = f"""name = "Tea"
[defaults]
game = "discussion"
seats = 3
agents = 1
minutes = 1
mediator = "visible"
[[questionnaires]]
stage = "before"
title = "Before"
{ASKED}[[questionnaires]]
title = "After"
{ASKED}"""
PLAN = """[analysis]
outcomes = ["changes.gain.mean"]
effect = 1
spread = 1
changes = {gain = ["like", "like"]}
"""


def loaded(text):
    return load_study(None, parse_study_file(text))


@pytest.mark.slow
def test_the_page_defines_a_change_by_wording_and_keeps_its_questions(admin_client):
    study = loaded(STUDY)
    address = reverse("admin:plan_edit", args=[study.id])
    assert "Before the game: “Do you like tea?”</option>" in admin_client.get(address).text
    sent = {"change_0_1": "like.before", "change_0_3": "on", "effect": "1", "spread": "1"}
    assert "Choose both questions" in admin_client.post(address, sent).text
    sent |= {"change_0_2": "like.after", "of_answers": ["answers.like.after.shares.Yes"]}
    needed = admin_client.post(address, sent, follow=True)
    assert plans.section_of(study)["outcomes"] == ["changes.change_1.mean", "answers.like.after.shares.Yes"]
    assert needed.context["needs"]["sessions_per_condition"] == 10  # a one-sample t test of d = 1
    draft = admin_client.get(reverse("admin:plan_needs", args=[study.id]), {"preregistration": 1}).text
    assert "“Do you like tea?” after the game (`like.after`) minus" in draft and "against zero" in draft
    study.questionnaires.first().delete()
    with pytest.raises(InputError, match="does not fit.*like.before"):
        freeze.design_changed(None, study, "a questionnaire deleted")


def test_saving_a_frozen_plan_as_it_is_shown_amends_nothing(admin_client):
    freeze.freeze(study := loaded(STUDY + PLAN))
    address = reverse("admin:plan_edit", args=[study.id])
    shown = admin_client.get(address).context["form"]
    sent = {f"change_0_{at}": part for at, part in enumerate(shown["change_0"].value())}
    sent |= {name: shown[name].value() for name in ("effect", "spread", "power", "alpha", "as_opened")}
    assert admin_client.post(address, sent | {"change_1_3": "on", "reason": "None."}).status_code == 302
    assert not study.amendments.exists()


def rate(person, stage, option):
    asked = person.study.questionnaires.get(stage=stage)
    form = QuestionnaireForm(person, asked, GROUPS, {"q-like": str(option)}, person.study.conditions.get().settings)
    assert form.is_valid()
    form.store(form.given())


@pytest.mark.slow
def test_a_planned_change_reaches_the_report_and_the_package(clock, loopback, run_agents, analyse_now, tmp_path):
    def respond(body):
        if "No other player sees" not in (prompt := prompt_text(body)):
            return '{"speak": false, "message": ""}'
        return json.dumps({"like": "Yes" if "Tea is grand." in prompt else "No"})

    loopback.respond = respond
    study = loaded(STUDY + PLAN)
    Study.objects.update(origin=Study.Origin.DEMO)  # which needs no ethical approval
    study.refresh_from_db()
    for moves in ([(1, 4), (2, 3)], [(1, 2), (2, 3)], [(4, 4), (1, 4)]):
        people = [Participant.objects.create(study=study) for _ in moves]
        session = start_session(None, open_session(None, study.conditions.get()), people)
        say(session.seats.filter(kind="human").first(), "Tea is grand.")
        stay(clock, session, 60)
        for person, (before, after) in zip(people, moves, strict=True):
            rate(person, "before", before), rate(person, "after", after)
    asked_for = Analysis.objects.get().wanted
    run_agents()
    assert Analysis.objects.get().wanted > asked_for
    assert not Interview.objects.filter(seat__role="mediator").exists()
    erasure.withdraw(people[1])
    runs.request(study.id)
    result = analyse_now(study)

    # An agent has read the discussion when it answers afterwards, and not when it answers before.
    assert [one["changes"]["gain"]["agent"]["mean"] for one in result["sessions"].values()][:2] == [3, 3]
    (test,) = result["findings"]["planned"]
    assert (test["estimate"], test["p"]) == pytest.approx((1, stats.ttest_1samp([2, 1, 0], 0).pvalue))
    first_screen = Result.objects.get().report.partition("</section>")[0]
    assert "The change in “Do you like tea?” was +1.000: people’s mean answer rose from 2.333 to" in first_screen

    call_command("export", study.slug, "--out", tmp_path / "package", "--no-xlsx", stdout=StringIO())
    for program, script in {needs.program("Rscript"): "recompute.R", sys.executable: "recompute.py"}.items():
        done = subprocess.run([program, tmp_path / "package" / script], capture_output=True, text=True)
        assert "Every planned test agrees" in done.stderr
    run_folder.write_answers(tmp_path, study.sessions.all())
    for flags in ([], ["--answers", tmp_path / "answers.csv"]):
        again = call_command(
            "analyse", tmp_path / "package/data/table-turns_data.csv", "--json", *flags, stdout=StringIO()
        )
        assert json.loads(again)["findings"]["planned"] == [test]


@pytest.mark.slow
def test_a_simulations_answers_are_found_beside_its_transcript(loopback, run_agents, tmp_path):
    def respond(body):
        if "No other player sees" not in (prompt := prompt_text(body)):
            return '{"speak": true, "message": "Tea is grand."}'
        return json.dumps({"like": "Mostly" if "Tea is grand." in prompt else "No"})

    loopback.respond = respond
    study = loaded(STUDY.replace("seats = 3\nagents = 1", "seats = 2\nagents = 2\nmax_messages = 1") + PLAN)
    sweep = sweeps.create(None, study, sweeps.Budget())
    run_agents()
    _write_results(sweep, tmp_path)
    call_command("analyse", tmp_path / "turns.csv", "--out", tmp_path, stdout=StringIO(), stderr=StringIO())
    first_screen = (tmp_path / "report.html").read_text().partition("</section>")[0]
    assert "agents’ mean answer rose from 1.000 to 3.000 (2 agents in 1 session). One session only" in first_screen
