"""Labels in the API, in a person's own copy, in the ethics report and under erasure."""

import io
import json

import pytest
from django.core.management import call_command
from django.utils import timezone

from analysis.models import DrawnText, Label
from analysis.options import Options
from analysis.site import coding, labels, plans, runs
from analysis.site.codes import codes_of, wording_of
from benchmarks.loopback import prompt_text
from governance.erasure import erase
from governance.ethics import ethics_report
from governance.package.columns import Level
from governance.package.exports import export_folder
from governance.personal_copy import personal_copy
from language.errors import InputError
from sessions.models import Seat
from sessions.sweeps.sweeps import Budget
from studies.models import Endpoint
from studies.participants.consent import providers_of

ANIMAL = {"key": "animal", "question": "Is it an animal?", "options": ["No", "Yes"], "context": 2}


@pytest.fixture
def labelled(collected, team):
    """The first turns of two people are drawn, and have the labels of a model and of the analyst."""
    plans.set_codes(None, collected.study, [ANIMAL], "Added later")
    collected.study.consent_versions.update(providers=providers_of(collected.study))
    [code] = codes_of(collected.study)
    turns = [seat.turns.get(round=1) for seat in collected.seats[:2]]
    for turn in turns:
        DrawnText.objects.create(turn=turn, code=code.key, chance=0.25)
        Label.objects.create(
            turn=turn, code=code.key, wording=wording_of(code), coder="model:m", label="No", prompt_hash="abc"
        )
        labels.store_label(collected.study, turn.id, code, team.analyst, "Yes")
    return turns


def test_the_api_names_no_coder(labelled, api):
    rows = api("analyst").get("/api/v1/studies/ours/labels/?player=P1").json()["results"]
    assert [(row["coder"][:6], row["label"], row["chance"]) for row in rows] == [
        ("model:", "No", None),
        ("coder-", "Yes", 0.25),
    ]
    assert api("analyst").get("/api/v1/studies/ours/codes/").json()["results"][0]["options"] == ["No", "Yes"]


def test_erasure_takes_a_persons_labels_and_draws_and_refuses_later_ones(labelled, collected, team):
    own = personal_copy(None, collected.people[0])["labels"]
    assert [(row["question"], row["label"], row["model_labelled"]) for row in own] == [
        (ANIMAL["question"], "No", True),
        (ANIMAL["question"], "Yes", False),
    ]
    erase(team.owner, collected.people[0])
    assert list(Label.objects.values_list("turn", "prompt_hash")) == [(labelled[1].id, "")] * 2
    assert DrawnText.objects.get().turn == labelled[1]
    with pytest.raises(InputError, match="erased"):
        labels.store_label(collected.study, labelled[0].id, codes_of(collected.study)[0], team.analyst, "Yes")


def test_an_endpoint_that_was_approved_after_people_consented_gets_no_text(endpoint, labelled, collected, approve):
    Endpoint.objects.create(name="later", url=endpoint.url, model="m")
    approve(collected.study)
    with pytest.raises(InputError, match=r"consent form .* does not name later \(127.0.0.1\)"):
        coding.start_coding(None, collected.study, "later", "m", Budget())
    assert not collected.study.coding_runs.exists()


def test_the_ethics_report_names_the_model_that_labelled(endpoint, labelled, collected, team):
    coding.start_coding(team.owner, collected.study, endpoint.name, "m", Budget())
    used = ethics_report(collected.study)["providers"]
    assert (endpoint.name, "m", "labelling texts") in [(row["endpoint"], row["model"], row["use"]) for row in used]


@pytest.mark.slow
def test_analyse_gives_the_sites_coded_shares_from_the_package(
    endpoint, loopback, labelled, collected, team, analyse_now, tmp_path
):
    study, options = collected.study, Options(clustering_limit=0, shuffles=100)
    plans.set_plan(None, study, {"outcomes": ["codes.animal.Yes.corrected"]}, "Planned")
    with pytest.raises(InputError, match="plan rests on the code “animal”"):
        plans.set_codes(None, study, [], "Not needed")
    Seat.objects.filter(id=collected.seats[2].id).update(excluded_at=timezone.now())
    runs.set_options(None, study, options)
    loopback.respond = lambda body: json.dumps({"label": "Yes" if "a " in prompt_text(body)[-9:] else "No"})
    coding.start_coding(team.owner, study, endpoint.name, "m", Budget())
    on_site = analyse_now(study)
    assert on_site["sessions"]["s1"]["codes"]["animal"]["Yes"]["corrected"] > 0

    export_folder(None, study, Level.PSEUDONYMISED, tmp_path / "package", xlsx=False)
    turns, out = tmp_path / "package/data/table-turns_data.csv", io.StringIO()
    call_command("analyse", turns, "--json", "--clustering-limit=0", "--shuffles=100", stdout=out)
    again = json.loads(out.getvalue())
    assert (again["codes"], again["sessions"]["s1"]["codes"]) == (on_site["codes"], on_site["sessions"]["s1"]["codes"])
