"""Who is kept out because of another study, and what is kept of a link."""

import pytest
from django.test import Client

from governance import erasure
from governance.personal_copy import personal_copy
from portal.admin.hub import admin_url
from studies.design.study_file import dump_study, load_study, parse_study_file
from studies.models import Membership, Participant, Recruitment
from studies.participants.recruitment import invite
from studies.schema import SettingsError
from tests.fixtures.path import Visitor


def test_whoever_consented_in_an_excluded_study_is_turned_away_and_not_stored(make_study, visit):
    pilot, other = make_study(), make_study()
    study = make_study({"excluded_studies": [pilot.slug]})
    visit(pilot, "?PROLIFIC_PID=veteran").agree()
    visit(pilot, "?PROLIFIC_PID=onlooker")
    visit(other, "?PROLIFIC_PID=elsewhere").agree()
    pilot.slug = "renamed"
    pilot.save()

    refused = Client().get(f"/join/{study.slug}/?PROLIFIC_PID=veteran")
    assert refused.status_code == 403 and "You have done nothing wrong" in refused.text
    assert not study.participants.exists() and not refused.cookies
    for query in ("?PROLIFIC_PID=onlooker", "?PROLIFIC_PID=elsewhere", "?survey_code=veteran"):
        assert visit(study, query).step == "consent"


def test_an_invitation_is_recognised_by_its_address(make_study):
    pilot = make_study()
    study = make_study({"excluded_studies": [pilot.slug], "link_parameters": ["source"]})
    invite(None, pilot, ["Ada <ada@example.org>"])
    Visitor(pilot.participants.get().path).agree()
    invite(None, study, ["ADA@example.org", "bo@example.org"])
    ada, bo = study.participants.all()
    stored = Participant.objects.values().get(id=ada.id)
    assert Client().get(f"{ada.path}?source=mail").status_code == 403
    assert Participant.objects.values().get(id=ada.id) == stored and not ada.link_parameters.exists()
    assert Visitor(f"{bo.path}?source=mail").step == "consent" and bo.link_parameters.get().value == "mail"


def test_named_parameters_are_kept_once_exported_and_erased(team, api, visit, make_study):
    study = make_study({"link_parameters": ["source", "Arm"]})
    person = visit(study, f"?PROLIFIC_PID=a&SOURCE=<b>%00{'x' * 300}&arm=007&other=1")
    visit(study, "?PROLIFIC_PID=a&arm=2").agree()
    kept = [{"name": "source", "value": "<b>" + "x" * 197}, {"name": "Arm", "value": "007"}]
    assert personal_copy(None, person.row)["link_parameters"] == kept
    Membership.objects.create(study=study, user=team.owner, role="owner")
    rows = api("owner", study=study).get(f"/api/v1/studies/{study.slug}/link-parameters/").json()["results"]
    assert [{"name": row["parameter"], "value": row["value"]} for row in rows] == kept
    erasure.withdraw(person.row, keep_id_for_pay=False)
    assert not person.row.link_parameters.exists()


@pytest.mark.slow
def test_the_page_and_the_file_offer_only_studies_that_the_researcher_can_see(team, tab):
    hidden = team.other_session.study
    text = dump_study(team.study).replace(f'slug = "{team.study.slug}"', 'slug = "sequel"')

    def load(lines):
        return load_study(team.owner, parse_study_file(text.replace("[recruitment]", f"[recruitment]\n{lines}")))

    with pytest.raises(SettingsError, match="You can see no study"):
        load(f'excluded_studies = ["{hidden.slug}"]')
    with pytest.raises(SettingsError, match="identifies a person"):
        load('link_parameters = ["PROLIFIC_PID"]')
    sequel = load("")
    row = Recruitment.objects.filter(study=sequel)
    page = team.client("owner").get(admin_url("studies_recruitment_change", row.get().id)).text
    assert f'value="{team.study.slug}"' in page and hidden.slug not in page and 'value="sequel"' not in page
    tab("studies_recruitment_change", row.get().id).save(excluded_studies=[hidden.slug])
    assert row.get().excluded_studies == []
    tab("studies_recruitment_change", row.get().id).save(excluded_studies=[team.study.slug], link_parameters="a, b c")
    table = parse_study_file(dump_study(sequel)).sections["recruitment"]
    assert (table["excluded_studies"], table["link_parameters"]) == ([team.study.slug], ["a", "b", "c"])
