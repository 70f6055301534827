"""Building a study on the timeline, with the pages' scripts."""

import pytest
from playwright.sync_api import expect

from portal.admin.hub import admin_url
from studies.design.study_file import EXAMPLES, load_study, read_study_file
from studies.models import User
from tests.fixtures.path_browser import press
from tests.portal.participant.test_whole_study import sign_in

pytestmark = pytest.mark.slow


def test_a_part_is_moved_by_keyboard_matched_and_previewed(site, page):
    owner = User.objects.create_user("owner", password="a long password", is_staff=True)
    study = load_study(owner, read_study_file(EXAMPLES["talk-then-name"]))
    sign_in(page, site.url, "owner", "a long password")
    page.goto(site.url + admin_url("studies_timeline", study.id))
    page.get_by_label("Move What will happen later").focus()
    for place in (1, 2):
        page.keyboard.press("Enter")
        expect(page.locator(".part h3").nth(place)).to_contain_text("What will happen")
        expect(page.get_by_label("Move What will happen later")).to_be_focused()

    page.locator("#part-talk").get_by_role("link", name="Groups and waiting").click()
    page.get_by_label("Match groups on an earlier answer").select_option("aim")
    for side, option in zip(page.locator(".side:visible").all(), ("the same name", "nobody else"), strict=True):
        side.get_by_label(option).check()
    press(page, "Save")
    page.get_by_label("Preview Discussion").click()
    assert study.parts.get(name="talk").match["question"] == "aim"
    page.locator(".tabs a").last.click()
    expect(page.frame_locator("iframe").locator("#composer")).to_be_visible()
