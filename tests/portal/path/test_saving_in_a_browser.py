"""A questionnaire in Chromium, on a quiet site and on one that asks its pages to rest."""

import pytest
from playwright.sync_api import expect

from questionnaires import building
from studies.models import Participant

pytestmark = pytest.mark.slow

QUESTIONS = [
    {"key": "mood", "text": "How are you?", "options": ["Badly", "Well"]},
    {"key": "sure", "kind": "slider", "text": "How sure are you?", "minimum": 0, "maximum": 100},
    {"key": "why", "kind": "text", "text": "Why?"},
]


def test_a_resting_page_loses_nothing_to_a_reload_an_error_or_a_hidden_tab(start_site, make_study, page):
    site, study = start_site(workers=0), make_study()
    building.build(study, {"stage": "before", "title": "First", "questions": QUESTIONS})
    me, saves = Participant.objects.create(study=study, step="before"), []

    def await_stored(*answers):
        stored = me.answers.order_by("question").values_list("number", "text")
        site.supervisor.wait_until(lambda: tuple(stored.all()) == answers, "the saved answers", timeout=30)

    def as_if_busy(route):
        reply = route.fetch()
        route.fulfill(response=reply, body=reply.text().replace('data-rest="0"', 'data-rest="600"'))

    page.goto(site.url + me.path)
    page.get_by_label("Badly").check()
    await_stored((1, "Badly"))

    page.route(site.url + me.path, as_if_busy, times=1)
    page.reload()
    page.on("request", lambda request: "action=save" in (request.post_data or "") and saves.append(request))
    page.get_by_label("Well").check()
    page.locator("[type=range]").fill("80")
    page.wait_for_timeout(2500)
    assert not saves
    page.route(site.url + me.path, as_if_busy, times=1)
    page.reload()
    expect(page.get_by_label("Well")).to_be_checked()
    expect(page.locator("[type=range]")).to_have_value("80")

    page.get_by_label("Why?").fill("It rains.")
    page.route(site.url + me.path, lambda route: route.fulfill(status=502, body="Down"), times=1)
    page.get_by_role("button", name="Continue").click()
    expect(page.get_by_text("Down")).to_be_visible()
    page.route(site.url + me.path, as_if_busy, times=1)
    page.goto(site.url + me.path)
    expect(page.get_by_label("Why?")).to_have_value("It rains.")
    page.evaluate("""Object.defineProperty(document, "hidden", { value: true });
                     document.dispatchEvent(new Event("visibilitychange"))""")
    await_stored((2, "Well"), (80, ""), (None, "It rains."))
