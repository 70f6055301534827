"""Two real browsers through a page, a quiz, two counterbalanced games and a questionnaire."""

from datetime import timedelta

import pytest
from django.db.models import F
from playwright.sync_api import expect

from sessions.models import Seat
from sessions.seating import lobby
from tests.fixtures.path_browser import PHONE, agree, heading, press
from tests.portal.participant import test_parts

pytestmark = pytest.mark.slow

two_games = test_parts.two_games


def get_ready(page):
    page.locator("#practice [name=text]").fill("Kiki")
    press(page, "Try it")
    press(page, "I am ready to play")


def play(pages):
    for page in pages:
        page.locator("#game[data-now=answer] #text").fill("Kiki")
        page.locator("#text").press("Enter")
    for page in pages:
        page.locator("#continue").click()


def test_two_people_through_every_part_of_whom_one_is_slow(site, two_games, new_page):
    study = two_games('counterbalance = ["talk", "names"]', first=test_parts.NAMING, quiz='correct = "Two"')
    session = lobby.open_next(None, study)
    pages = quick, slow = new_page(viewport={"width": 1040, "height": 720}), new_page(**PHONE)
    for page in pages:
        agree(page, f"{site.url}/join/{study.slug}/")
        heading(page, "Welcome")
        press(page, "Continue")
        page.get_by_label("Two").check()
        press(page, "Check my answers")
        heading(page, "Ready to join the others?")
        press(page, "I am ready")
    for page in pages:
        get_ready(page)
    play(pages)

    quick.get_by_label("How do you feel?").fill("Fine.")
    press(quick, "Continue")
    get_ready(quick)
    expect(quick.locator("#left")).to_contain_text("1:5")
    slow.get_by_label("How do you feel?").fill("Still thinki")
    # Their wait is moved back, in place of letting its two minutes pass.
    first, second = session.games
    session.games.filter(id=first.id).update(ended_at=first.ended_at - timedelta(minutes=2))
    Seat.objects.filter(session=second).update(ready_at=F("ready_at") - timedelta(minutes=2))
    slow.get_by_text("These are its rules").wait_for()
    play(pages)
    for page in pages:
        heading(page, "What this study was about")
        press(page, "Finish and get my code")
        page.locator("#total").wait_for()

    people = study.participants.all()
    assert [each.answers.get(question__key="mood").text for each in people] == ["Fine.", "Still thinki"]
    assert [each.outcome for each in people] == ["finished"] * 2
    assert [game.turns.filter(text="Kiki").count() for game in session.games] == [2, 2]
