"""Bad values in every field of the admin's forms, and the words that come back."""

import re
from html import unescape

import pytest

from portal.admin.hub import admin_url
from portal.design.condition_form import condition_form
from questionnaires import building
from sessions.game import GAMES
from studies.design import checked_settings
from studies.models import Condition, Endpoint, Recruitment
from studies.schema import SettingsError, validate_settings

BAD = ["-1", "99999999999", "0.00001", "Not this?", "x" * 1001]
JARGON = re.compile(
    r"\^[(\[]|[)\]}]\$|\\[AZdw]|\[[aA]-[zZ]|\bpattern\b|\bslug\b"  # patterns, and Django's word for a short name
    r"|(Input|String|Decimal input|List|Value) should|Value error|pydantic|valid (integer|string|boolean)|\bNone\b"
    r"|\b[a-z]+(_[a-z]+)+\b|\banalysis\.\w|__all__",
    re.ASCII,
)
ERRORS = re.compile(
    r'<(?:ul class="errorlist|li class="error|p class="[^"]*\b(?:error|problem)).*?</(?:ul|li|p)>', re.S
)
# What is typed or shown in these very words: a prompt's placeholder, an example's key, an outcome, a part of a URL.
TYPED = re.compile(r"\{\w+\}|\w+ ?=|The game offers: .*|Did you mean '\w+'")


def jargon_in(errors):
    return {error for error in errors if JARGON.search(TYPED.sub("", error))}


def first_outcome(page):
    return re.search(r'name="outcomes" value="([^"]+)"', page.text)[1]


@pytest.mark.parametrize("game", GAMES)
def test_every_setting_of_a_game_is_refused_in_the_forms_words(team, game):
    kind = condition_form(Condition(study=team.study, game=game))
    usual = {field.name: field.value() for field in kind()} | {"name": "New"}
    refused, errors = set(), set()
    for bad in BAD:
        # All at once for a field's own checks, and then the rest at once for the schema's limits.
        data = usual | dict.fromkeys(kind.stored, bad)
        for _ in range(4):
            found = kind(data).errors
            refused |= found.keys()
            errors |= {error for each in found.values() for error in each}
            data |= {name: usual[name] for name in found if name in usual}
    assert len(refused) > 0.8 * len(kind.stored) and "It must be 1 or more (got '-1')." in errors
    assert jargon_in(errors) == set()


@pytest.mark.slow
def test_the_other_forms_refuse_in_their_own_words(team, tab, approve):
    study = team.study.id
    questions = [{"key": "one", "kind": "text", "text": "One?"}]
    pages = [
        ("studies_study_add",),
        ("studies_study_change", study),
        ("studies_study_load",),
        ("studies_figure_choice", study),
        ("studies_recruitment_change", Recruitment.objects.get_or_create(study=team.study)[0].id),
        ("studies_protocol_change", approve(team.study).id),
        ("studies_membership_change", team.study.team.last().id),
        ("studies_timeslot_add",),
        ("studies_endpoint_change", Endpoint.objects.create(name="e", url="http://127.0.0.1:9/v1").id),
        ("questionnaires_questionnaire_change", building.build(team.study, {"title": "T", "questions": questions}).id),
        ("consent_publish", study),
        ("plan_edit", study),
        ("analysis_options", study),
        ("analysis_transcriptupload_add",),
        ("governance_apitoken_add",),
    ]
    errors = {}
    for route in pages:
        opened = tab(*route, by="superuser")
        usual = {"outcomes": first_outcome(opened)} if route[0] == "plan_edit" else {}
        hidden = set(re.findall(r'type="hidden" name="([^"]+)"', opened.text))
        for bad in ("-1", "Not this?"):
            typed = dict.fromkeys(opened.inputs.keys() - hidden, bad)
            for _ in range(3):
                page = opened.save(**typed | usual)
                found = {unescape(re.sub("<.*?>", " ", each)) for each in ERRORS.findall(page.text)}
                errors.setdefault(route[0], set()).update(found)
                marked = set(re.findall(r'id="id_([\w-]+)_error"', page.text))
                if not marked & typed.keys():
                    break
                typed = {name: value for name, value in typed.items() if name not in marked}
    assert [route for route, found in errors.items() if not found] == []
    assert {route: bad for route, found in errors.items() if (bad := jargon_in(found))} == {}


def test_a_plan_and_its_assumptions_name_the_field_as_the_page_does(team, tab):
    opened = tab("plan_edit", team.study.id)
    page = opened.save(outcomes=first_outcome(opened), player_missed_share="2")
    assert re.search(r'id="id_player_missed_share_error"><li>It must be less than 1', page.text)
    assert page.save(player_missed_share="0.5").is_saved
    needs = team.client("owner").get(admin_url("plan_needs", team.study.id, no_shows="2"))
    assert "No-shows: It must be 0.9 or less" in needs.text


def test_a_background_and_a_currency_are_read_however_they_are_written(team, tab):
    read = checked_settings(team.study, "description", {"background": " Gray", "currency": "gbp"})
    assert (read.background, read.currency) == ("grey", "GBP")
    assert validate_settings("description", {"background": "#AaBbCc"}).background == "#AaBbCc"
    with pytest.raises(SettingsError, match="three letters"):
        validate_settings("description", {"currency": "£"})
    assert tab("studies_figure_choice", team.study.id).save(background="Black").is_saved
    assert team.study.figure_choice.background == "black"
