"""What a director and a matcher meet in a browser."""

import pytest
from playwright.sync_api import expect

from sessions.engine.views import views_of
from studies.models import Participant


@pytest.mark.slow
def test_a_figure_is_described_and_picked_on_a_phone(start_site, make_session, new_page):
    site, session = start_site(workers=0), make_session(game="reference", seats=2, minutes=20)
    Participant.objects.update(step="game")
    turns = list(session.turns.talking().order_by("role"))
    director, matcher = pages = new_page(), new_page(viewport={"width": 360, "height": 740})
    for page, turn in zip(pages, turns, strict=True):
        page.goto(f"{site.url}/p/{turn.seat.participant.token}/")
    expect(director.get_by_role("img", name="Target")).to_be_visible()
    director.locator("#composer textarea").fill("The kneeling one.")
    director.keyboard.press("Enter")
    expect(matcher.locator("#lines")).to_contain_text("The kneeling one.")
    confirm = matcher.get_by_role("button", name="Confirm my pick")
    confirm.click()
    expect(matcher.locator("#error")).to_have_text("Please pick one of the figures.")
    order = [each["picture"] for each in views_of(session, turns[1:])[0]["figures"]]
    matcher.locator(".array label").nth(order.index(turns[1].values["target"])).click()
    confirm.click()
    for page in pages:
        expect(page.get_by_role("heading", name="Last round: found")).to_be_visible()
        expect(page.locator("[data-text=total]")).to_have_text("1")
    expect(confirm).to_be_in_viewport(ratio=1)
    assert matcher.evaluate("document.documentElement.scrollWidth <= innerWidth")
