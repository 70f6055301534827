"""The messenger in Chromium, against a real site."""

import re

import pytest
from django.utils import timezone
from playwright.sync_api import expect

from sessions.engine import controls
from studies.models import Participant
from tests.fixtures.conversation import say
from tests.fixtures.screen_audit import SMALL_PHONE, is_in_view

pytestmark = pytest.mark.slow

MARKUP = '<img src=x onerror="alert(1)"> & <b>bold</b>'
TALK = [
    (1, "Fares cost me 80 a month. That is a lot on my wage."),
    (2, "My bus comes once an hour. I would rather have more buses than free ones."),
    (0, "Fares pay a third of the cost, so taxes would have to rise."),
    (3, "Free passes for those who need them, then?"),
    (1, "Maybe, but many people never claim them."),
]
# A keyboard that covers the lower half of a phone's screen.
OPEN_KEYBOARD = """() => {
    Object.defineProperty(visualViewport, "height", { value: 330, configurable: true });
    visualViewport.dispatchEvent(new Event("resize"));
}"""


def join(site, page, seat):
    Participant.objects.filter(id=seat.participant_id).update(step="game")
    page.goto(site.url + seat.participant.path)
    expect(field(page)).to_be_visible()


def field(page):
    return page.locator("#composer textarea")


def write(page, text):
    field(page).fill(text)
    field(page).press("Enter")


def bubbles(page):
    return page.locator("#messenger").get_by_role("log").locator(".bubble")


def test_people_talk_on_a_laptop_and_on_a_phone_without_a_socket(start_site, make_session, new_page, audit):
    site = start_site(workers=0)
    session = make_session(game="discussion", seats=3, rounds=1, max_characters=50)
    first, second, third = session.seats.all()
    laptop, phone = new_page(), new_page(viewport=SMALL_PHONE, has_touch=True, is_mobile=True)
    phone.route_web_socket(re.compile("socket"), lambda socket: socket.close())
    join(site, laptop, first)
    join(site, phone, second)

    expect(field(laptop)).to_be_focused()
    laptop.keyboard.type("One")
    for unsent in ({"isComposing": True}, {"keyCode": 229}):
        field(laptop).dispatch_event("keydown", {"key": "Enter", "bubbles": True} | unsent)
    laptop.keyboard.press("Shift+Enter")
    laptop.keyboard.type("two\n")
    expect(bubbles(phone)).to_have_text(["One\ntwo"])
    write(phone, MARKUP)
    expect(bubbles(laptop)).to_have_text(["One\ntwo", MARKUP])
    write(laptop, "x" * 51)
    expect(laptop.locator("#talk-error")).to_contain_text("50 characters at most")
    expect(laptop.locator("#talk-count")).to_have_text("51 / 50")
    expect(field(laptop)).to_have_value("x" * 51)

    # Lines that a screen reader has read out stay the same elements when the whole list is sent again.
    read = bubbles(laptop).nth(1).element_handle()
    controls.hide_text(None, say(third, "Rude."))
    controls.announce(None, session, None, "Please be kind.")
    expect(laptop.locator(".researcher")).to_have_text("The researcher Please be kind.")
    expect(laptop.locator(".withheld .bubble")).to_have_text("[hidden by the researcher]")
    assert read.evaluate("node => node.isConnected")
    audit(laptop, "Discussion")

    for number in range(20):
        say(third, f"Line {number}")
    expect(bubbles(phone).last).to_have_text("Line 19")
    expect(bubbles(phone).last).to_be_in_viewport()
    phone.locator("#scroller").evaluate(
        "node => new Promise((done) => { node.onscroll = () => node.scrollTop || done(); node.scrollTop = 0; })"
    )
    say(third, "שלום, מה דעתכם?")
    expect(bubbles(phone).last).to_have_css("direction", "rtl")
    expect(bubbles(phone).last).not_to_be_in_viewport()
    phone.get_by_role("button", name="New messages").tap()
    expect(bubbles(phone).last).to_be_in_viewport()
    assert is_in_view(field(phone)) and phone.evaluate("document.documentElement.scrollWidth") == SMALL_PHONE["width"]
    field(phone).tap()
    phone.evaluate(OPEN_KEYBOARD)
    box = field(phone).bounding_box()
    assert box["y"] + box["height"] <= 330
    expect(bubbles(phone).last).to_be_in_viewport()


def test_a_member_sees_the_topic_and_the_talk_so_far(start_site, make_session, new_page, picture):
    site = start_site(workers=0)
    session = make_session(game="discussion", seats=4, rounds=1, private_information=["Fares pay a third of the cost."])
    seats, page = list(session.seats.all()), new_page(viewport={"width": 1200, "height": 750})
    for place, line in TALK:
        say(seats[place], line)
    join(site, page, seats[0])
    expect(bubbles(page)).to_have_text([line for _, line in TALK])
    for told in ("Should buses be free?", "Fares pay a third of the cost."):
        expect(page.get_by_text(told)).to_be_in_viewport()
    picture(page, "discussion")


def test_messages_outlast_a_lost_receipt_a_reload_a_killed_process_and_a_pause(start_site, make_session, page):
    site = start_site(workers=0)
    session = make_session(game="discussion", seats=3, rounds=1)
    me = session.seats.first()
    stored = session.turns.messages().order_by("message").values_list("text", flat=True)

    def lose_receipt(route):
        route.fetch()
        route.abort()

    second_tab = page.context.new_page()
    join(site, second_tab, me)
    page.route_web_socket(re.compile("socket"), lambda socket: socket.close())
    page.route("**/message/", lose_receipt)
    join(site, page, me)
    for text in ("First", "Second", "Second"):
        write(page, text)
    field(page).fill("Half a")
    expect(bubbles(second_tab)).to_have_text(["First"])
    page.reload()
    expect(page.locator(".bubble")).to_have_text(["First", "Second", "Second"])
    expect(field(page)).to_have_value("Half a")
    page.unroute_all(behavior="ignoreErrors")
    expect(bubbles(second_tab)).to_have_text(["First", "Second", "Second"])

    site.supervisor.kill("web1")
    write(second_tab, "Third")
    for tab in (page, second_tab):
        expect(tab.locator(".bubble")).to_have_text(["First", "Second", "Second", "Third"])
        expect(tab.locator("#pending .bubble")).to_have_count(0)

    controls.pause(None, session)
    expect(page.locator("#composer button")).to_be_disabled()
    field(page).press("Enter")
    controls.resume(None, session)
    expect(page.locator("#composer button")).to_be_enabled()
    session.turns.talking().update(deadline=timezone.now())
    expect(page.locator("#unsent blockquote")).to_have_text("Half a")
    expect(page.locator("#continue")).to_be_visible()
    assert list(stored) == ["First", "Second", "Second", "Third"]
