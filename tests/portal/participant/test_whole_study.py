"""Real browsers, from the link to the completion code, on a site with its real workers and clock."""

import os
import re
import signal
import subprocess
import sys
from datetime import timedelta
from decimal import ROUND_HALF_UP, Decimal

import pytest
from django.db.models import Q
from django.utils import timezone
from playwright.sync_api import expect

from analysis.site.study_tables import answer_rows
from commonground.running.processes import free_port
from payments.ledger import accounts
from payments.prolific.bonus_files import bonus_file
from payments.sheet import payees
from portal.admin.hub import admin_url
from sessions.models import Turn
from studies.models import Study, User
from studies.participants.recruitment import completion_code
from tests import needs
from tests.fixtures.path_browser import (
    PHONE,
    agree,
    await_round,
    choose_everywhere,
    describe,
    heading,
    practise,
    press,
    screen,
)

pytestmark = pytest.mark.slow

DESKTOP = {"viewport": {"width": 1040, "height": 720}}
TEXTS = {
    "steady": ["A person leans forward.", "A person running forward.", "A runner who leans forward."],
    "reloader": ["It is a dancer with one arm up.", "A dancer who leans forward.", "A person who leans forward."],
    "phone": ["A fox, I think.", "Someone running.", "A running person."],
    "dropout": ["Triangles and a square."],
}


def sign_in(page, url, username, password):
    page.goto(f"{url}/admin/")
    page.get_by_label("Username").fill(username)
    page.get_by_label("Password").fill(password)
    press(page, "Log in")
    page.wait_for_url("**/admin/")


def take_step(researcher, step, action):
    """From any page of a study, go back to its checklist and take a step's action."""
    if (back := researcher.get_by_role("link", name="Back to the checklist")).count():
        back.click()
    with researcher.expect_navigation():
        researcher.locator(f"#step-{step} .step").get_by_text(action, exact=True).click()


def fill_in(researcher, values, button):
    for label, value in values.items():
        researcher.get_by_label(re.compile(rf"^{label}:?$")).fill(value)
    with researcher.expect_navigation():
        press(researcher, button)


def test_four_people_and_two_agents_from_a_template_to_payment(site, endpoint, loopback, new_page, picture):
    loopback.respond = lambda body: "A person who runs forward."  # so that any pairing earns someone a bonus
    owner = User.objects.create_user("owner", password="a long password", is_staff=True)
    researcher = new_page(**DESKTOP)
    researcher.on("dialog", lambda dialog: dialog.accept())
    sign_in(researcher, site.url, "owner", "a long password")
    researcher.get_by_role("link", name="Choose a template").click()
    researcher.get_by_label("A first pilot").check()
    fill_in(researcher, {}, "Create")
    study = Study.objects.get()
    take_step(researcher, "design", "Open the timeline")
    researcher.get_by_label("Settings of Description game").click()
    researcher.locator("details:has(#id_drop_after) > summary").click()
    fill_in(researcher, {"Rounds": "3", "Missed turns before dropping": "1", "Seconds per turn": "600"}, "Save")
    take_step(researcher, "consent", "Write the consent form")
    fill_in(researcher, {}, "Publish")
    take_step(researcher, "endpoint", "Check the endpoint")
    expect(researcher.locator("[aria-current=step]")).to_have_id("step-rehearsal")
    picture(researcher.locator("#content"), "checklist")
    take_step(researcher, "approval", "Record the approval")
    researcher.get_by_label(endpoint.name).check()
    today = timezone.now().date()
    dates = {"Approved on": str(today), "Expires on": str(today + timedelta(days=365))}
    fill_in(researcher, {"Approval number": "IRB-1", "Investigator": "The owner", **dates}, "Save")
    take_step(researcher, "run", "Open a session")
    press(researcher, "Open the lobby")
    researcher.wait_for_url("**/monitor/")

    pages = {name: new_page(**(PHONE if name == "phone" else DESKTOP)) for name in TEXTS}
    for name, page in pages.items():
        agree(page, f"{site.url}/join/{study.slug}/?PROLIFIC_PID={name}&STUDY_ID=s1&SESSION_ID=of-{name}")
        screen(page)
        practise(page)
        press(page, "I am ready")
        if name == "steady":
            expect(page.get_by_role("timer")).not_to_be_empty()
            picture(page, "lobby")
    for name, page in pages.items():
        describe(page, 1, TEXTS[name][0])

    await_round(pages["dropout"], 2)
    pages.pop("dropout").close()
    await_round(pages["reloader"], 2)
    pages["reloader"].locator("#text").fill("A dancer who")
    pages["reloader"].reload()
    expect(pages["reloader"].locator("#text")).to_have_value("A dancer who")
    for name, page in pages.items():
        describe(page, 2, TEXTS[name][1])
    turns = Turn.objects.filter(session__study=study)
    turns.filter(round=2, seat__participant__recruitment_id__value="dropout").update(deadline=timezone.now())
    await_round(pages["steady"], 3)
    pages["steady"].locator("#text").fill(TEXTS["steady"][2])
    picture(pages["steady"], "game")
    picture(researcher, "monitor")
    for name, page in pages.items():
        describe(page, 3, TEXTS[name][2])

    for willingness, (name, page) in zip(("Slightly", "Moderately", "Very"), pages.items(), strict=True):
        page.locator("#continue").click()
        heading(page, "About the game")
        choose_everywhere(page, "Agree", "Mostly AI", "Slightly", "A faint one")
        page.get_by_role("spinbutton").fill("60")
        press(page, "Continue")
        heading(page, "Looking back")
        choose_everywhere(page, "An AI" if name == "phone" else "A person", willingness)
        press(page, "Continue")
        press(page, "Finish")
        expect(page.locator("#code")).to_have_text(completion_code(study, "finished"))
    back = new_page()
    back.goto(f"{site.url}/join/{study.slug}/?PROLIFIC_PID=dropout")
    press(back, "Finish")
    expect(back.locator("#code")).to_have_text(completion_code(study, "dropped"))

    bonuses, expected = [], []
    for place, name in enumerate(TEXTS):
        total = 0
        for turn in turns.filter(seat__participant__recruitment_id__value=name).order_by("round"):
            total = max(
                0,
                total
                + (turn.payoff if turn.values.get("similarity") is None else 3 * turn.values.get("similarity") - 1),
            )
            other = turns.filter(~Q(text=""), round=turn.round, seat=turn.partner).first()
            if other and name != "dropout":
                judged = "ai" if name == "phone" else "human"
                expected.append((turn.round, TEXTS[name][turn.round - 1], other.text, judged, place + 2))
        part_fee = Decimal("1.67") if name == "dropout" else 0
        if bonus := part_fee + (Decimal(f"{total:.2f}") / 20).quantize(Decimal("0.01"), ROUND_HALF_UP):
            bonuses.append(f"{name},{bonus}")
    researcher.get_by_role("link", name="Home", exact=True).click()
    picture(researcher.locator("#content"), "home")
    researcher.locator("#needs-you").get_by_role("link", name="Pay").click()
    researcher.get_by_label("Tick everyone whom the sheet marks to approve (3)").check()
    fill_in(researcher, {}, "Record as approved")
    researcher.get_by_role("row", name="Ask for a return").get_by_role("checkbox").check()
    fill_in(researcher, {}, "Returned")
    researcher.get_by_label("Your Prolific study pays in").select_option("USD")
    fill_in(researcher, {}, "Prepare a batch")
    expect(researcher.get_by_text("Ready to pay")).to_be_visible()
    assert bonus_file(owner, study.payment_batches.get()).splitlines() == bonuses
    fill_in(researcher, {}, "Mark as paid")
    take_step(researcher, "recruit", "Close to newcomers")
    expect(researcher.locator("#step-pay")).to_have_attribute("data-state", "done")
    expect(researcher.locator("[aria-current=step]")).to_have_id("step-results")
    fees = [str(row.owed.base_fee) for row in accounts(payees(study))]
    assert fees == ["5.00", "5.00", "5.00", "1.67"]

    ratings, reflections = answer_rows(study.sessions.all())
    columns = ("round", "own_text", "partner_text", "judged", "willingness")
    assert sorted(tuple(row[column] for column in columns) for row in ratings) == sorted(expected)
    assert len(expected) >= 7
    assert [(row["agreement"], row["ai_leadership"]) for row in reflections] == [(4, 4)] * 3
    assert turns.filter(seat__kind="agent", status="answered").count() == 6


@pytest.fixture
def fresh_site(tmp_path):
    """What `serve` prints on a first start with no key, by the label of each line."""
    env = {name: value for name, value in os.environ.items() if not name.startswith(("COMMONGROUND_", "DJANGO_"))}
    env |= {"COMMONGROUND_HOME": str(tmp_path), "DATABASE_URL": "", "CELERY_BROKER_URL": ""}
    command = [sys.executable, "-m", "commonground", "serve", "--port", str(free_port())]
    with subprocess.Popen(command, env=env, cwd=needs.ROOT, stdout=subprocess.PIPE, text=True) as site:
        try:
            printed = {}
            for line in site.stdout:
                label, _, value = line.strip().partition(":  ")
                printed[label] = value.split()[0] if value else ""
                if label == "Play":
                    break
            assert "small local model" in site.stdout.readline() + site.stdout.readline()
            yield printed
        finally:
            site.send_signal(signal.SIGINT)


def test_the_demo_with_the_real_local_model_for_one_person_and_for_two(fresh_site, new_page):
    researcher = new_page()
    sign_in(
        researcher, url := fresh_site["Sign in"].removesuffix("/admin/"), fresh_site["Username"], fresh_site["Password"]
    )

    def play(pages):
        for page in pages:
            agree(page, fresh_site["Play"])
            practise(page)
            press(page, "I am ready")
        for number in (1, 2, 3):
            for page in pages:
                describe(page, number, TEXTS["steady"][number - 1])
        for page in pages:
            page.locator("#continue").click(timeout=240_000)
            page.get_by_label("Agree", exact=True).check()
            press(page, "Continue")
            heading(page, "Looking back")
            choose_everywhere(page, "Not sure", "Very")
            press(page, "Continue")
            page.get_by_text(f"a language model played {4 - len(pages)}").wait_for()
            press(page, "Finish")
            expect(page.locator("#code")).not_to_be_empty()
        results = pages[0].get_by_role("link", name="See the results").get_attribute("href")
        researcher.goto(url + results)
        expect(researcher.locator("#curve svg")).to_be_visible()
        transcript = researcher.request.get(url + results.replace("change/", "turns.csv")).text()
        assert any(",agent," in line and ",answered," in line for line in transcript.splitlines())

    play([new_page()])
    researcher.goto(url + admin_url("play_session_add", study=1))
    researcher.get_by_label("Condition").select_option(label="Two people")
    researcher.get_by_role("button", name="Open the lobby").click(timeout=240_000)
    researcher.wait_for_url("**/monitor/")
    play([new_page(), new_page()])
