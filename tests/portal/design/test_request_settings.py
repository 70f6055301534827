"""Further settings of a request, from the form and the study file to the call's record."""

import pytest

from benchmarks.loopback import Answer
from calls.models import ModelCall
from language.errors import InputError
from portal.admin.hub import admin_url
from studies.design import study_file
from studies.models import Endpoint
from studies.participants.consent import providers_of

FIELDS = {"top_k": 40, "provider": {"only": ["acme"], "require_parameters": True}}
TYPED = '{"top_k": 40, "provider": {"only": ["acme"], "require_parameters": true}}'


@pytest.mark.slow
def test_they_are_edited_in_the_form_and_travel_in_the_study_file(team, tab, make_condition):
    condition = make_condition("opinion", team.study, name="B", agents=1)
    before = condition.values
    assert tab("studies_condition_change", condition.id).save().is_saved
    condition.refresh_from_db()
    assert condition.values == before and condition.settings.top_p is None
    assert not tab("studies_condition_change", condition.id).save(request_fields='{"model": "x"}').is_saved
    opened = tab("studies_condition_change", condition.id)
    assert opened.save(top_p="0.9", reasoning_effort="low", request_fields=TYPED).is_saved
    loaded = study_file.parse_study_file(study_file.dump_study(team.study)).conditions[-1]
    assert (loaded["top_p"], loaded["reasoning_effort"], loaded["request_fields"]) == (0.9, "low", FIELDS)
    assert tab("studies_condition_change", condition.id).save(top_p="").is_saved
    condition.refresh_from_db()
    assert (condition.settings.top_p, condition.settings.request_fields) == (None, FIELDS)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("request_fields = {stream = true}", "'stream' cannot be set"),
        ("request_fields = {messages = []}", "'messages' cannot be set"),
        ("request_fields = {a = [nan]}", "request_fields"),
        ("request_fields = {a = 2026-01-01}", "request_fields"),
        ("top_p = 1.5", "1 or less"),
        ("top_p = true", "yes-or-no"),
        ('fallback_model = "m"', "needs a fallback endpoint"),
    ],
)
def test_what_cannot_be_sent_is_refused(line, cause):
    with pytest.raises(InputError, match=cause):
        study_file.parse_study_file(f'name = "S"\n[defaults]\n{line}')


def test_they_are_sent_and_recorded_and_a_healthy_call_looks_it(team, endpoint, make_session, run_agents, loopback):
    Endpoint.objects.update(input_price=1, output_price=0)
    settings = {"top_p": 0.9, "reasoning_effort": "low"}
    loopback.respond = lambda body: Answer(prompt_tokens=4000)
    make_session(
        "simulation",
        study=team.study,
        name="B",
        game="opinion",
        seats=2,
        agents=2,
        rounds=1,
        request_fields=FIELDS,
        **settings,
    )
    run_agents()
    call = ModelCall.objects.first()
    assert (FIELDS | settings).items() <= call.parameters.items() and (FIELDS | settings).items() <= loopback.requests[
        0
    ].items()
    page = team.client("owner").get(admin_url("play_modelcall_change", call.id)).text
    assert ">0.004<" in page and "icon-no" not in page and "truncated" not in page.lower()


def test_the_consent_form_names_pinned_providers(team, make_condition):
    Endpoint.objects.create(name="router", url="https://openrouter.ai/api/v1")
    make_condition("opinion", team.study, name="B", agents=1, endpoint="router", request_fields=FIELDS)
    assert {"acme (through OpenRouter)", "router (openrouter.ai)"} <= set(providers_of(team.study))
