"""Conditions made from factors, and edited as a table."""

import json
from html import unescape

import pytest

from portal.admin.hub import admin_url
from portal.design.condition_changes import settings_of
from portal.design.condition_factors import factors_among
from studies.design import freeze, parts, study_file
from studies.models import Part


def row(condition, name=None, is_new=False, **edits):
    names = {"name": name or condition.name, "opened_name": condition.name}
    return {"source": condition.id, "is_new": is_new, "edits": edits, **names}


def table(*rows, removed=()):
    return json.dumps({"rows": rows, "removed": removed})


def stored(study, *names):
    return {each.name: tuple(each.values[name] for name in names) for each in study.conditions.all()}


def test_factors_are_read_from_a_loaded_study_despite_an_exception_and_settings_that_follow(db):
    file = 'name = "S"\n[grid]\nlanguage = ["en", "de"]\ntrait = ["neutral", "high-adoption", "high-persistence"]'
    conditions = list(study_file.load_study(None, study_file.parse_study_file(file)).conditions.all())
    conditions[0].values["seats"] = 8
    assert [each.label for each in factors_among(settings_of(conditions), 6)] == ["Language", "Trait"]


def test_a_refusal_names_each_cell_and_saves_nothing(team, tab):
    first = team.condition
    rows = row(first, rounds=5), row(first, "Many", True, agents=9), row(first, "A", True)
    page = tab("studies_condition_grid", team.study.id).save(table=table(*rows))
    assert "“Many”, Agents: There are 9 agents but only 4 seats." in page.text
    assert "Row 3, Name: Another condition has this name." in page.text
    assert json.loads(page["table"])["rows"] == list(rows) and stored(team.study, "rounds") == {"A": (3,)}
    many = (row(first, str(number), True) for number in range(201))
    assert "1 to 200 conditions" in page.save(table=table(*many)).text
    foreign = row(team.other.conditions.get(), "Theirs", True)
    assert not page.save(table=table(row(first), foreign)).is_saved


def test_a_condition_with_a_session_is_never_removed(team, tab, make_session):
    played = make_session(study=team.study, name="B", purpose="rehearsal", people=1).condition
    team.study.sessions.update(purpose="live", is_rehearsal=False)
    page = tab("studies_condition_grid", team.study.id).save(table=table(row(team.condition), removed=[played.id]))
    assert "“B” has sessions" in page.text and team.study.conditions.count() == 2


@pytest.mark.slow
def test_the_table_merges_with_another_edit_and_amends_a_frozen_design(team, tab, make_condition):
    first, second = team.condition, make_condition(study=team.study, name="B", agents=1)
    page = tab("studies_condition_grid", team.study.id)
    assert tab("studies_condition_change", first.id).save(rounds=7).is_saved
    freeze.freeze(team.study)
    page = page.save(table=table(row(first, "B", agents=2), row(second, "A")))
    assert "Someone else changed the conditions" in page.text
    assert freeze.NEEDS_REASON in unescape((page := page.save()).text)
    assert page.save(amendment_reason="Swapped.").is_saved
    assert stored(team.study, "agents", "rounds") == {"B": (2, 7), "A": (1, 3)}
    assert team.study.amendments.get().reason == "Swapped."


@pytest.mark.slow
def test_two_by_two_conditions_are_made_across_games_in_a_browser(live_server, team, page):
    parts.add_part(team.study, Part(kind="game", game="discussion"))
    address = live_server.url + admin_url("studies_condition_grid", team.study.id)
    page.context.add_cookies(
        [{"name": "sessionid", "value": team.client("owner").cookies["sessionid"].value, "url": live_server.url}]
    )

    def save():
        with page.expect_navigation():
            page.get_by_role("button", name="Save conditions").click()

    page.goto(address)
    page.get_by_label("Add a factor").select_option(label="Agents")
    page.get_by_label("Add a factor").select_option(label="Discussion: Mediator")
    page.get_by_label("Agents, level 2").fill("9")
    page.get_by_label("Change another setting").select_option(label="Discussion: Minutes")
    page.get_by_label("Minutes in all conditions").fill("5")
    page.get_by_label("Minutes in condition 4").fill("6")
    save()
    assert page.locator("#grid td .errorlist").count() == 2
    page.get_by_label("Agents, level 2").fill("2")
    save()
    found = {each.name: each.games[1].settings for each in team.study.conditions.all()}
    assert {name: (each.agents, each.mediator, each.minutes) for name, each in found.items()} == {
        "Agents 0, Mediator: None": (0, "none", 5),
        "Agents 0, Mediator: Visible": (0, "visible", 5),
        "Agents 2, Mediator: None": (2, "none", 5),
        "Agents 2, Mediator: Visible": (2, "visible", 6),
    }
    page.goto(address)
    assert page.locator("#count").inner_text() == "2 × 2 = 4 conditions"
    page.get_by_label("Remove level 1 of Agents").click()
    page.get_by_label("Agents, level 1").fill("3")
    save()
    assert stored(team.study, "agents") == {"Agents 3, Mediator: None": (3,), "Agents 3, Mediator: Visible": (3,)}
