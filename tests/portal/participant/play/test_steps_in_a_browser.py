"""Installed games with steps in Chromium, against a real site."""

import re

import pytest
from django.utils import timezone
from playwright.sync_api import expect

from questionnaires import building
from sessions.engine import controls
from sessions.game import Move
from sessions.seating.lifecycle import open_session, start_session
from studies.models import Participant
from tests.fixtures.outside import GALLERY, install
from tests.fixtures.play import submit

pytestmark = pytest.mark.slow


def join(site, page, participant, step="game"):
    Participant.objects.filter(id=participant.id).update(step=step)
    page.goto(site.url + participant.path)


def test_a_person_learns_the_trust_game_and_plays_it_with_a_hidden_agent(
    trust_game, tmp_path, start_site, endpoint, loopback, make_session, page, audit
):
    install(tmp_path, tmp_path / "source")
    site = start_site(env={"PYTHONPATH": str(tmp_path / "installed")})
    loopback.respond = lambda body: "4"
    values = {"seats": 2, "agents": 1, "rounds": 2, "advised_seconds": 10, "turn_seconds": 300}
    session = make_session(game="trusting", agent_roles=["trustee"], **values)
    points, send = page.locator("#points"), page.get_by_role("button", name="Send")

    join(site, page, Participant.objects.create(study=session.study, is_rehearsal=True), "instructions")
    expect(page.locator(".roles h2")).to_have_text(["Investor", "Trustee"])
    for role in ("Investor", "Trustee"):
        expect(page.locator("#practice .notice").first).to_contain_text(role)
        expect(points).to_have_value("")
        expect(page.get_by_role("button", name="I am ready")).to_have_count(0)
        audit(page, "How the game works")
        points.fill("3")
        points.press("Enter")
    expect(page.get_by_role("button", name="I am ready")).to_be_visible()

    me = session.seats.get(kind="human")
    join(site, page, me.participant)
    # Until its first state has come, the page holds every role. Only a list lets Playwright wait for that.
    expect(page.locator(".role summary")).to_have_text(["Your role: Investor"])
    send.click()
    expect(page.locator("#error")).to_have_text("Please give one whole number from 0 to 10.")
    points.fill("5")
    page.reload()
    expect(points).to_have_value("5")
    audit(page, "Round 1")
    send.click()
    expect(page.locator("#history li")).to_have_text(re.compile(r"Sent 5\s+Returned 4\s+You earned 9"))
    expect(points).to_have_value("")
    expect(points).to_be_focused()
    audit(page, "Round 2")

    session = make_session(game="trusting", seats=2, rounds=1, turn_seconds=300)
    sending, returning = session.turns.order_by("step_number")
    join(site, page, returning.seat.participant)
    expect(page.get_by_text("You have nothing to decide just now")).to_be_visible()
    expect(points).to_be_hidden()
    expect(page.get_by_role("timer")).to_be_hidden()
    page.locator(".role summary").click()
    audit(page, "Round 1")
    submit(sending, Move("6", values={"sent": 6}))
    expect(page.locator("#announcer")).to_contain_text("Your role: Trustee. The trustee returns. Your turn")
    page.get_by_label("How many points do you return?").fill("18")
    audit(page, "Round 1")
    send.click()
    expect(page.locator("#continue")).to_be_focused()
    assert list(session.turns.order_by("step_number").values_list("payoff", flat=True)) == [22, 10]


def test_forms_without_a_text_are_sent_whole_and_outlast_a_reload(
    gallery_game, tmp_path, start_site, make_session, page
):
    install(tmp_path, GALLERY)
    site = start_site(workers=0, env={"PYTHONPATH": str(tmp_path / "installed")})
    session = make_session(game="gallery", seats=3, turn_seconds=300)
    me, *others = session.seats.all()
    join(site, page, me.participant)

    page.get_by_role("button", name="Send").click()
    expect(page.locator("#error")).to_have_text("Please pick one.")
    for role, name in (("radio", "2"), ("checkbox", "Shape"), ("checkbox", "Colour")):
        page.get_by_role(role, name=name).check()
    page.reload()
    expect(page.locator(":checked")).to_have_count(3)
    page.wait_for_function("() => [...document.querySelectorAll('.pictures img')].every((each) => each.naturalWidth)")
    page.get_by_role("button", name="Send").click()
    expect(page.get_by_text("Your answer is saved")).to_be_visible()
    assert me.turns.get(step="pick").values == {"place": 2, "reasons": "shape\ncolour"}

    # Another player's text fills an attribute as text, and never becomes an address.
    said = ["/static/mark.svg", '" onfocus="alert(1)']
    for other, text in zip(others, said, strict=True):
        submit(other.turns.get(step="pick"), Move(text))
    expect(page.locator("[name=to_2]")).to_have_attribute("title", said[1])
    expect(page.locator("#answer img[src]")).to_have_count(0)
    expect(page.get_by_role("button", name="Send")).to_be_hidden()
    page.locator("[name=to_1]").fill("1,0")
    page.locator("[name=to_2]").fill("7")
    page.locator("[name=to_2]").press("Enter")
    controls.hide_text(None, others[1].turns.get(step="pick"))  # The rows are drawn anew.
    expect(page.locator("[name=to_2]")).not_to_have_attribute("title", said[1])
    expect(page.locator("[name=to_2]")).to_have_value("7")
    page.reload()
    page.get_by_role("button", name="Secretly").click()
    expect(page.get_by_text("Your answer is saved")).to_be_visible()
    assert me.turns.get(step="give").values == {"to_1": 1, "to_2": 7, "signed": False}


def test_a_seat_that_waits_is_probed_and_told_of_a_turn_that_it_missed(
    trust_game, tmp_path, start_site, make_condition, page
):
    install(tmp_path, tmp_path / "source")
    site = start_site(workers=0, env={"PYTHONPATH": str(tmp_path / "installed")})
    condition = make_condition(game="trusting", seats=2, turn_seconds=300)
    question = {"key": "why", "kind": "text", "text": "Why?"}
    building.build(condition.study, {"rounds": [1], "seconds": 600, "questions": [question]}, is_probe=True)
    people = [Participant.objects.create(study=condition.study) for _ in range(2)]
    session = start_session(None, open_session(None, condition), people)
    sending, returning = session.turns.order_by("step_number")
    submit(sending, Move("6", values={"sent": 6}))

    page.route_web_socket(re.compile("socket"), lambda socket: socket.close())
    page.route("**/answer/", lambda route: route.abort())
    join(site, page, returning.seat.participant)
    page.locator("#points").fill("9")
    page.get_by_role("button", name="Send").click()
    session.turns.filter(id=returning.id).update(deadline=timezone.now())
    expect(page.get_by_text("Your answer arrived too late")).to_be_visible()

    page.get_by_label("Why?").fill("No reason.")
    page.get_by_role("button", name="Continue").click()
    expect(page.locator("#probed")).to_be_visible()
    assert returning.seat.participant.answers.get().round == 1
    assert list(returning.seat.turns.order_by("round").values_list("status", flat=True)) == ["missed", "waiting"]
