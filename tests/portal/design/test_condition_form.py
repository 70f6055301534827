"""What a condition's form offers and folds, and how it edits one game of a study with parts."""

import json
import re

import pytest

from portal.admin.hub import admin_url
from questionnaires import building
from studies.design import parts
from studies.models import Part

TABLES = {
    "events": [{"round": 2, "temperature": 1.0, "agents": 1}, {"round": 2, "memory": 1}],
    "personas": [{"name": "a", "age": 34, "calm": True, "bio": " two\nlines "}, {"name": "b"}],
    "request_fields": {"seed": 2**62 + 1, "provider": {"only": ["acme"]}},
    "other_models": ["big"],
}


def opened_with(page):
    return re.findall(r'class="setting field-(\w+)', page.text.split("Further settings")[0])


def test_the_form_opens_with_what_defines_the_condition_and_omits_what_is_unused(team, tab, make_condition):
    talk = make_condition("discussion", team.study, name="B", turn_seconds=70)
    make_condition("discussion", team.study, name="C", turn_seconds=70, temperature=0.1)
    page = tab("studies_condition_change", talk.id)
    assert opened_with(page) == ["name", "seats", "agents", "group_size", "topic", "minutes", "mediator", "temperature"]
    assert not page.inputs.keys() & {"roles", "network", "step_seconds"}
    assert page["turn_seconds"] == "70.0", "an unused setting that was changed can still be put back"


def test_an_untouched_choice_is_not_passed_on_to_the_other_conditions(team, tab, make_condition):
    mine, other = (make_condition("opinion", team.study, name=str(anchor), anchor=anchor) for anchor in (2, -2))
    assert tab("studies_condition_change", mine.id).save(words=30, everywhere="on").is_saved
    other.refresh_from_db()
    assert (other.settings.words, other.settings.anchor) == (30, -2)


def test_a_refused_event_opens_its_fold_and_names_the_setting_by_its_label(team, tab):
    page = tab("studies_condition_change", team.condition.id).save(events='[{"round": 2, "max_tokens": 0}]')
    assert re.findall(r'<details class="fold" open>\s*<summary><b>(\w+)', page.text) == ["Events"]
    assert "From round 2, Reply tokens: It must be 1 or more" in page.text


def test_a_conflict_in_a_table_is_shown_in_words(team, tab):
    mine, theirs = (tab("studies_condition_change", team.condition.id) for _ in range(2))
    assert theirs.save(events='[{"round": 2, "max_tokens": 7}]').is_saved
    assert "Round 2: Reply tokens 7" in mine.save(events='[{"round": 3, "agents": 1}]').text


@pytest.mark.slow
def test_one_game_is_edited_for_one_condition_or_for_all(team, tab, make_condition):
    make_condition(study=team.study, name="B", agents=1)
    parts.add_part(team.study, Part(kind="game", game="naming"))

    def stored(name):
        return [[game.values[name] for game in each.games] for each in team.study.conditions.all()]

    assert tab("studies_condition_change", team.condition.id, part="naming").save(memory=2, seats=6).is_saved
    assert (stored("memory"), stored("seats")) == ([[5, 2], [5, 5]], [[6, 6], [4, 4]])
    page = tab("studies_condition_change", team.condition.id, part="naming", all=1)
    assert not page.inputs.keys() & {"memory", "seats", "agents"}
    assert page.save(rounds=9, base_fee="2").is_saved
    assert (stored("rounds"), stored("base_fee")) == ([[3, 9]] * 2, [["2"] * 2] * 2)
    assert stored("agents") == [[0, 0], [1, 1]]
    assert tab("studies_condition_add", study=team.study.id).save(name="C", rounds=4).is_saved
    assert stored("rounds")[2] == [4, 9]


@pytest.mark.slow
def test_tables_are_edited_with_no_syntax_and_untouched_ones_stay(live_server, team, make_condition, page):
    team.condition.delete()
    condition = make_condition(study=team.study, name="B", agents=1, **TABLES)
    question = {"key": "why", "kind": "text", "text": "Why?"}
    part = parts.add_part(team.study, Part(kind="questionnaire", title="First"), index=0)
    building.build(team.study, {"part": part.name, "agents": True, "questions": [question]})
    before, address = json.dumps(condition.values, sort_keys=True), admin_url("studies_condition_change", condition.id)
    page.context.add_cookies(
        [{"name": "sessionid", "value": team.client("owner").cookies["sessionid"].value, "url": live_server.url}]
    )

    def save():
        with page.expect_navigation():
            page.get_by_role("button", name="Save", exact=True).click()
        condition.refresh_from_db()
        page.goto(live_server.url + address)

    page.goto(live_server.url + address)
    save()
    assert json.dumps(condition.values, sort_keys=True) == before
    for fold in ("Agents", "Personas", "Prompts", "Events"):
        page.locator("summary b", has_text=fold).click()
    page.get_by_role("button", name="Add event").click()
    page.get_by_label("From round").last.fill("3")
    page.get_by_label("Setting", exact=True).last.select_option(label="Trait")
    page.get_by_label("New value").last.select_option(label="High adoption")
    page.get_by_role("button", name="Remove persona 1").click()
    for _ in range(3):
        page.get_by_role("button", name="Remove column 2").click()
    page.get_by_label("Add a column").select_option(label="Of your own")
    page.keyboard.type("Home town")
    page.locator(".field-personas td input").last.fill("Ulm")
    page.get_by_label("System prompt").fill("{trait} You are from ")
    page.locator(".field-system_prompt").get_by_role("button", name="Home town").click()
    page.get_by_text("You are from Ulm").first.wait_for()
    page.locator(".field-request_fields").get_by_role("button", name="Add row").last.click()
    page.keyboard.type("user")
    page.locator(".field-turn_prompt").get_by_label("Insert an earlier answer").select_option(label="Why?")
    save()
    assert "{answer.why}" in condition.settings.turn_prompt
    saved = condition.settings
    assert saved.events == [
        {"round": 2, "temperature": 1, "agents": 1, "memory": 1},
        {"round": 3, "trait": "high-adoption"},
    ]
    assert saved.personas == [{"name": "b", "home_town": "Ulm"}]
    assert saved.request_fields == TABLES["request_fields"] | {"user": ""}
