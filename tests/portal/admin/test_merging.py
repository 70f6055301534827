"""Two people with the same page open."""

from datetime import timedelta
from decimal import Decimal

import pytest
from django.utils import timezone

from studies.design import freeze
from studies.models import Condition, Endpoint, Participant, Protocol, Recruitment, TimeSlot
from studies.participants import wording

CONFLICT = "Someone else changed this"


@pytest.fixture
def routes(team, approve):
    study = team.study
    lab = Endpoint.objects.create(name="lab", url="http://127.0.0.1:1/v1")
    slot = TimeSlot.objects.create(study=study, starts_at=timezone.now() + timedelta(days=1))
    return {
        "condition": ("studies_condition_change", team.condition.id),
        "wording": ("wording", study.id),
        "recruitment": ("studies_recruitment_change", Recruitment.objects.create(study=study).id),
        "consent": ("consent_publish", study.id),
        "protocol": ("studies_protocol_change", approve(study).id),
        "study": ("studies_study_change", study.id),
        "figures": ("studies_figure_choice", study.id),
        "role": ("studies_membership_change", study.team.get(role="analyst").id),
        "account": ("studies_user_change", team.analyst.id),
        "endpoint": ("studies_endpoint_change", lab.id),
        "slot": ("studies_timeslot_change", slot.id),
        "analysis": ("analysis_options", study.id),
    }


# A field with two new values, and another field's edit.
EDITS = {
    "condition": ("turn_prompt", "Say <b>it</b>.\r\nBriefly.", "Say more.", {"temperature": "0.3"}),
    "wording": ("lobby.title", "Soon", "Shortly", {"debrief.title": "Thanks"}),
    "recruitment": ("waiting_pay", "1.25", "2.50", {"booking": "on"}),
    "consent": ("body", "First.\r\n\r\nForm.", "Second.", {"flags_activity": "on"}),
    "protocol": ("expires_on", "2099-01-01", "2098-01-01", {"board": "The board"}),
    "study": ("seed", "7", "8", {"name": "Renamed"}),
    "figures": ("samples", "4", "5", {"background": "white"}),
    "role": ("role", "auditor", "experimenter", {"expires_at_0": "2099-01-01", "expires_at_1": "10:00:00"}),
    "account": ("first_name", "One", "Two", {"is_superuser": "on"}),
    "endpoint": ("concurrency", "3", "4", {"model": "other"}),
    "slot": ("places", "3", "4", {"starts_at_1": "10:00:00"}),
    "analysis": ("seed", "3", "4", {"include_excluded": "on"}),
}


@pytest.mark.slow
@pytest.mark.parametrize("page", EDITS)
def test_both_edits_stand_or_the_conflict_is_shown(routes, tab, page):
    field, theirs, mine, other = EDITS[page]
    first, second, third = (tab(*routes[page], by="superuser") for _ in range(3))

    def stored():
        now = tab(*routes[page], by="superuser")
        return {name: now[name] for name in (field, *other)}

    assert first.save(**{field: theirs}).is_saved and second.save(**other).is_saved
    assert stored() == {field: theirs} | other
    refused = third.save(**{field: mine})
    assert not refused.is_saved and CONFLICT in refused.text and refused[field] == mine
    assert "<b>it" not in refused.text and stored() == {field: theirs} | other
    assert refused.save().is_saved and stored() == {field: mine} | other


@pytest.mark.slow
def test_the_same_edit_twice_is_no_conflict_and_a_program_needs_no_hidden_field(routes, tab):
    first, second, program = (tab(*routes["study"]) for _ in range(3))
    assert first.save(seed=7).is_saved and second.save(seed=7).is_saved
    assert program.save(seed=9, as_opened=None).is_saved and tab(*routes["study"])["seed"] == "9"


def test_a_stale_page_does_not_tick_a_box_again(routes, tab):
    first, second = tab(*routes["protocol"]), tab(*routes["protocol"])
    first.save(endpoints=None)
    assert second.save(board="The board").is_saved and not Protocol.objects.get().endpoints.exists()


@pytest.fixture
def two_conditions(team, make_condition, tab):
    other = make_condition(study=team.study, name="B")
    return [tab("studies_condition_change", each.id) for each in (team.condition, other)]


def test_changes_to_all_conditions_from_stale_pages_both_stand(team, two_conditions):
    a, b = two_conditions
    a.save(base_fee="9.00", everywhere="on")
    b.save(temperature="0.2", everywhere="on")
    found = [(each.settings.base_fee, each.settings.temperature) for each in team.study.conditions.all()]
    assert found == [(Decimal("9.00"), 0.2)] * 2


@pytest.mark.slow
def test_a_change_to_all_conditions_shows_what_it_would_replace_in_another(team, two_conditions):
    a, b = two_conditions
    a.save(temperature="0.2")
    refused = b.save(temperature="1.5", everywhere="on")
    assert "A: 0.2" in refused.text
    assert [each.settings.temperature for each in team.study.conditions.all()] == [0.2, 0.7]
    refused.save()
    assert [each.settings.temperature for each in team.study.conditions.all()] == [1.5, 1.5]


@pytest.mark.slow
def test_a_copy_is_what_its_page_showed(team, tab):
    copy = tab("studies_condition_add", copy=team.condition.id)
    tab("studies_condition_change", team.condition.id).save(temperature="0.2")
    copy.save(name="Copy")
    assert Condition.objects.get(name="Copy").settings.temperature == 0.7


@pytest.mark.slow
def test_two_first_saves_of_the_recruitment_make_one(team, tab):
    first, second, third = (tab("studies_recruitment_add", study=team.study.id) for _ in range(3))
    first.save(wait_minutes=7)
    second.save(booking="on")
    assert Recruitment.objects.values_list("wait_minutes", "booking").get() == (7, True)
    assert third.save(wait_minutes=9).save().is_saved and Recruitment.objects.get().wait_minutes == 9


def test_a_design_that_froze_meanwhile_asks_for_a_reason_and_keeps_the_text(team, routes, tab):
    page = tab(*routes["wording"])
    freeze.freeze(team.study)
    assert page.save(**{"lobby.title": "Soon"}).save(reason="Clearer.").is_saved
    assert wording.texts_of(team.study)["lobby.title"] == "Soon"


def test_an_edit_of_a_field_that_was_fixed_meanwhile_is_not_dropped_in_silence(team, routes, tab):
    page = tab(*routes["slot"])
    Participant.objects.create(study=team.study, slot=TimeSlot.objects.get())
    assert "can no longer be changed" in page.save(starts_at_1="10:00:00").text
    assert page.save(places=5).is_saved


def test_a_refusal_after_validation_changes_nothing_and_keeps_what_was_typed(team, tab):
    role = team.study.team.get(role="owner")
    refused = tab("studies_membership_change", role.id).save(
        role="experimenter", expires_at_0="2099-01-01", expires_at_1="10:00"
    )
    assert "keeps one owner" in refused.text and (refused["role"], refused["expires_at_0"]) == (
        "experimenter",
        "2099-01-01",
    )
    assert team.study.team.get(id=role.id).role == "owner"


def test_the_save_of_a_deleted_condition_gives_the_typed_text_back(team, routes, tab):
    page = tab(*routes["condition"])
    team.condition.delete()
    refused = page.save(turn_prompt="An hour's <work>.")
    assert refused.status == 404 and "was deleted" in refused.text and "s &lt;work&gt;." in refused.text
    assert refused.text.count("<pre") == 1


def test_a_refused_endpoint_gives_no_typed_key_back(routes, tab):
    page = tab(*routes["endpoint"], by="superuser")
    Endpoint.objects.all().delete()
    refused = page.save(key="sk-typed", model="typed-model")
    assert "typed-model" in refused.text and "sk-typed" not in refused.text


@pytest.mark.slow
def test_two_saves_at_the_same_moment_both_stand(races, team, make_condition, tab):
    other = make_condition(study=team.study, name="B")
    for number, race in enumerate(races(every=12), 4):
        a, b = (tab("studies_condition_change", each.id) for each in (team.condition, other))
        race(
            lambda: a.save(rounds=number, everywhere="on").is_saved,  # noqa: B023
            lambda: b.save(max_tokens=number, everywhere="on").is_saved,  # noqa: B023
        )
        found = {(each.settings.rounds, each.settings.max_tokens) for each in team.study.conditions.all()}
        assert found == {(number, number)}
