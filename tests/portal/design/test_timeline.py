"""The timeline and a part's own page, used as a browser would."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from portal.admin.hub import admin_url
from questionnaires import building
from studies.design import freeze
from studies.design import parts as editing
from studies.design.study_file import EXAMPLES, load_study, read_study_file
from studies.models import Part, Recruitment, Study

pytestmark = pytest.mark.django_db

SUPPORT = {"key": "support", "kind": "choice", "text": "Free buses?", "options": ["Yes", "No"]}


@pytest.fixture
def study(admin_client):
    made = admin_client.post(
        admin_url("studies_study_add"), {"name": "Buses", "slug": "buses", "sessions_per_condition": 2, "seed": 1}
    )
    study = Study.objects.get(slug="buses")
    assert "Begin with a game" in admin_client.get(made.url).text
    assert admin_client.post(admin_url("studies_part_add", study.id), {"game": "discussion"}).status_code == 302
    return study


def listed(study):
    return list(study.parts.values_list("title", flat=True))


def add_pages(study, *titles, **first):
    for place, title in enumerate(titles):
        editing.add_part(study, Part(kind="page", title=title, text="Text.", **({} if place else first)))


def test_parts_are_added_matched_and_counterbalanced(study, admin_client):
    assert not study.parts.exists()
    for kind, sent in (
        ("game", {"game": "naming", "place": 1}),
        ("questionnaire", {"title": "Views", "place": 0}),
        ("follow-up", {"title": "Later", "after_days": 7, "open_days": 3, "pay": "1.50"}),
    ):
        assert admin_client.post(admin_url("studies_part_add", study.id, kind=kind), sent).status_code == 302
    assert listed(study) == ["Views", "Discussion game", "Naming game", "Later"]
    study.questionnaires.get(title="Views").delete()
    building.build(study, {"part": "views", "questions": [SUPPORT]})

    address = admin_url("studies_part", study.id, part="discussion")
    sent = {"title": "Talk", "wait_minutes": 4, "group_size": 2, "partners": ["naming_game"], "question": "support"}
    sent |= {"side_0_0": "for", "side_0_1": 1, "side_0_4": ["Yes"], "side_1_0": "against", "side_1_1": 1}
    assert "answer could belong to both" in admin_client.post(address, sent | {"side_1_4": ["Yes"]}).text
    page = admin_client.post(address, sent | {"side_1_4": ["No"], "fallback": "wait"}, follow=True).text
    talk = study.parts.get(name="discussion")
    assert [side["options"] for side in talk.match["sides"]] == [["Yes"], ["No"]] and talk.match["fallback"] == "wait"
    assert "groups of 2 · matched: 1 for, 1 against" in page and "the 2 orders" in page
    assert "Follow-up after 7 days" in page and page.index("Views") < page.index("<b>Lobby") < page.index("<h3>Talk")


def test_a_follow_up_asks_a_questionnaire_again(study, admin_client):
    editing.use_parts(study)
    part = editing.add_part(study, Part(kind="questionnaire", title="Views"), 0)
    views = building.build(study, {"part": part.name, "questions": [SUPPORT]})
    address = admin_url("studies_part_add", study.id, kind="follow-up")
    assert "Ask “Views” again" in admin_client.get(address).text
    sent = {"title": "Later", "after_days": 7, "open_days": 3, "pay": "1.50", "template": f"again-{views.id}"}
    assert admin_client.post(address, sent).status_code == 302
    again = study.questionnaires.get(title="Later").questions.get()
    assert (again.key, again.text, again.option_list) == ("support", "Free buses?", ["Yes", "No"])


def test_the_timeline_shows_the_screening_while_it_is_on(study, admin_client):
    address = admin_url("studies_timeline", study.id)
    assert "<b>Screening" in admin_client.get(address).text
    Recruitment.objects.update_or_create(study=study, defaults={"screening": "none"})
    assert "<b>Screening" not in admin_client.get(address).text


def test_a_move_keeps_a_waves_days_and_is_an_amendment_once_frozen(study, admin_client):
    add_pages(study, "One", "Two", after_days=7)
    freeze.freeze(study)
    address = admin_url("studies_timeline", study.id)
    assert "required" in admin_client.post(address, {"earlier": "two"}).text
    assert "cannot move further" in admin_client.post(address, {"earlier": "one", "reason": "Flow."}).text
    assert admin_client.post(address, {"earlier": "two", "reason": "Flow."}).status_code == 302
    assert list(study.parts.values_list("name", "after_days")) == [("discussion", 0), ("two", 7), ("one", 0)]
    assert study.amendments.get().change == "part “Two” moved earlier"


def test_a_stale_timeline_changes_nothing(study, admin_client):
    add_pages(study, "One")
    address = admin_url("studies_timeline", study.id)
    opened = admin_client.get(address).context["form"]["as_opened"].value()
    add_pages(study, "Two")
    refused = admin_client.post(address, {"remove": "one", "as_opened": opened})
    assert "Someone else changed the parts" in refused.text and "One" in listed(study)
    admin_client.post(address, {"remove": "one", "as_opened": refused.context["form"]["as_opened"].value()})
    assert "One" not in listed(study)


@pytest.mark.slow
def test_every_part_of_the_template_is_previewed_and_nothing_is_stored(admin_client):
    study = load_study(None, read_study_file(EXAMPLES["talk-then-name"]))
    condition, shown = study.conditions.last(), {}
    admin_client.get(admin_url("index"))
    with CaptureQueriesContext(connection) as queries:
        for part in study.parts.all():
            page = admin_client.get(admin_url("studies_part_preview", study.id, part=part.name, condition=condition.id))
            screens = [admin_client.get(url).text for _, url in page.context["screens"]]
            shown[part.name] = page.text, screens
    assert not [each["sql"] for each in queries if each["sql"].startswith(("INSERT", "UPDATE", "DELETE"))]
    assert "two tasks with other players" in shown["welcome"][1][0]
    assert all("support free buses" in text for text in (shown["views"][0], *shown["views"][1]))
    assert all("Should buses be free?" in text for text in (shown["talk"][0], shown["talk"][1][-1]))
    assert "Insert an earlier answer" in admin_client.get(admin_url("studies_part", study.id, part="welcome")).text
    assert "made-up-state" in shown["names"][1][1] and "/p/" not in shown["names"][1][1]
