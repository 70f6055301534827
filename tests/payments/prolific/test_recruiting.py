"""The token, the draft, arrivals and places, against a stand-in that holds requests to Prolific's reference."""

import logging
from decimal import Decimal

import pytest
from django.conf import settings
from django.core import serializers
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from governance import erasure
from payments.prolific import api, arrivals
from payments.prolific.models import ProlificToken
from studies.models import AuditEntry, Membership, RecruitmentId
from studies.participants import recruitment, steps
from tests.prolific_server import TOKEN, No


def test_no_test_can_reach_the_real_service():
    assert "prolific.com" not in settings.PROLIFIC_URL
    with pytest.raises(api.Refused, match="cannot be reached"):
        api.Prolific(TOKEN).check_token()


def test_the_token_is_checked_sealed_and_never_shown(make_lab, prolific, caplog):
    caplog.set_level(logging.DEBUG)
    lab = make_lab()
    assert lab.press("token", token="tok-wrong").told == "Prolific does not accept the token."
    assert "cannot be sent" in lab.press("token", token="tök").told

    def echo(act):
        raise No(400, f"{TOKEN} has a problem")

    prolific.trouble["counts"] = echo
    told = lab.press("read").told
    assert "has a problem" in told and lab.press("read").told == "Read from Prolific."
    stored = serializers.serialize("json", [*ProlificToken.objects.all(), *AuditEntry.objects.all()])
    assert "Prolific token saved" in stored and TOKEN not in told + stored + lab.page + caplog.text
    assert "has not been tried with the real service" in lab.page


def test_only_those_who_see_identifiers_use_it_and_it_ends_with_its_owners_right(make_lab, team):
    lab = make_lab()
    role = Membership.objects.create(study=lab.study, user=team.experimenter, role="experimenter")
    colleague = team.client("experimenter")
    assert colleague.post(lab.url, {"do": "read"}).status_code == 403
    Membership.objects.filter(id=role.id).update(sees_identifiers=True)
    assert "The study on Prolific" in colleague.get(lab.url).text
    lab.owner.memberships.all().delete()
    Membership.objects.create(study=lab.study, user=lab.owner, role="owner", sees_identifiers=True)
    assert "The study on Prolific" not in colleague.get(lab.url).text and not ProlificToken.objects.exists()


def test_the_log_says_that_ids_were_seen_only_if_the_page_showed_them(make_lab):
    lab = make_lab()
    [unconfirmed] = lab.owe_waiting_pay(1)
    views = lab.study.audit_entries.filter(action="identifiers viewed")
    assert (unconfirmed in lab.page, views.count()) == (True, 1)
    lab.press("remove_token")
    assert (unconfirmed in lab.page, views.count()) == (False, 1)


@pytest.mark.slow
def test_the_draft_has_the_link_the_codes_and_the_reward_in_pence_and_is_made_once(make_lab, prolific):
    lab = make_lab(draft=False)
    form = lab.client.get(lab.draft_url).context["form"]
    assert (form.fields["project"].choices, form.initial["places"]) == ([("in-pounds", "Pounds: Games")], 6)
    assert "valid choice" in lab.create_draft(project="in-dollars").text
    assert "reward: The hourly rate is too low." in lab.create_draft(minutes=90).text
    lab.create_draft(description="Play <b>live</b>.\n\nWait a little.")
    assert "no second one" in lab.create_draft().told
    [draft] = prolific.studies.values()
    assert (draft["reward"], draft["total_available_places"], draft["status"]) == (600, 6, "UNPUBLISHED")
    assert draft["description"] == "<p>Play &lt;b&gt;live&lt;/b&gt;.</p><p>Wait a little.</p>"
    assert draft["external_study_url"].startswith(f"https://lab.example.org/join/{lab.study.slug}/?PROLIFIC_PID={{{{%")
    actions = {each["code"]: each["actions"][0]["action"] for each in draft["completion_codes"]}
    assert actions.pop(recruitment.completion_code(lab.study, "finished")) == "MANUALLY_REVIEW"
    assert list(actions.values()) == ["REQUEST_RETURN"] * 7
    assert "another address" not in lab.page and "These codes" not in lab.page

    draft["completion_codes"][0]["actions"] = [{"action": "AUTOMATICALLY_APPROVE"}]
    draft["external_study_url"] = draft["external_study_url"].replace("lab.", "old.")
    lab.press("read")
    assert "another address" in lab.page and "another action: declined" in lab.page


def test_no_draft_points_at_an_address_that_nobody_can_reach(make_lab, prolific, settings):
    lab = make_lab(draft=False)
    settings.SITE_URL = "http://127.0.0.1:8000"
    assert "public address" in lab.create_draft().told and not prolific.studies


@pytest.mark.parametrize("was_made", [True, False])
def test_a_draft_that_got_no_answer_is_looked_for_and_not_made_again(make_lab, prolific, clock, was_made):
    lab = make_lab(draft=False)
    prolific.trouble["create"] = lambda act: (was_made and act(), None)[1]
    assert "may exist" in lab.create_draft().told and "Outcome unknown" in lab.page
    assert "no second one" in lab.create_draft(studies_seen=1).told
    if was_made:
        assert "did make" in lab.press("look").told
    else:
        assert "Look again" in lab.press("look").told
        clock.skip(301)
        assert "made no draft" in lab.press("look").told
        lab.create_draft()
    assert list(prolific.studies) == [lab.remote.remote_id]


def test_only_a_running_submission_of_ones_own_in_this_study_gets_in(make_lab, prolific):
    lab, other = make_lab(), make_lab()
    person = lab.arrive()
    assert person.row.recruitment_id.verdict == "real"
    returned, elsewhere = prolific.accept(lab.remote.remote_id), prolific.accept(other.remote.remote_id)
    returned["status"] = "RETURNED"
    for query in (
        "PROLIFIC_PID=test",
        f"PROLIFIC_PID=test&SESSION_ID={'f' * 24}",
        f"PROLIFIC_PID=test&SESSION_ID={person.submission['id']}",
        *(each["link"].partition("?")[2] for each in (returned, elsewhere)),
    ):
        refusal = Client().get(f"/join/{lab.study.slug}/?{query}")
        assert refusal.status_code == 403 and "no running submission" in refusal.text
    assert (lab.study.participants.count(), ProlificToken.objects.get(study=lab.study).turned_away) == (1, 5)

    prolific.studies["copy"] = prolific.studies[lab.remote.remote_id] | {"id": "copy"}
    assert lab.arrive("copy").row.recruitment_id.verdict == "real" and lab.remote.remote_id == "copy"


@pytest.mark.slow
@pytest.mark.parametrize("trouble", ["hangs", 500, 429, 401, 200])
def test_when_prolific_fails_people_get_in_and_are_checked_later(make_lab, prolific, monkeypatch, trouble):
    lab = make_lab()
    if trouble == "hangs":
        monkeypatch.setattr(arrivals, "PATIENCE_SECONDS", 0.5)
    prolific.trouble["submission"] = lambda act: prolific.released.wait() and None if trouble == "hangs" else trouble
    person = lab.arrive()
    Client().get(f"/join/{lab.study.slug}/?PROLIFIC_PID=test&SESSION_ID=test")
    verdicts = lab.study.recruitment_ids.order_by("id").values_list("verdict", flat=True)
    assert (person.step, list(verdicts.all())) == ("consent", ["unchecked"] * 2)
    assert prolific.calls["submission"] <= 1, "The second did not wait for Prolific."

    for each in lab.study.participants.all():
        steps.leave(each, "surplus")
    person.submission["status"] = "RETURNED"
    lab.press("prepare")
    assert list(verdicts.all()) == ["real", "not_found"] and "has not confirmed" in lab.page
    assert lab.study.payment_batches.get().payments.get().participant == person.row


def test_places_are_added_once_for_those_who_still_hold_one(make_lab, prolific):
    lab = make_lab()
    lab.owe_waiting_pay(3)
    for submission in list(prolific.submissions.values())[:2]:
        submission["status"] = "AWAITING REVIEW"
    lab.press("read")
    assert lab.client.get(lab.url).context["studies"][0]["more"] == 2
    offer, confirm = lab.offer("places", row=lab.remote.id, more=2)
    study = prolific.studies[lab.remote.remote_id]
    assert (offer.amount, offer.total, study["total_available_places"]) == (12, Decimal("16.00"), 6)
    assert "has 8 places" in confirm() and "have changed" in confirm()
    assert study["total_available_places"] == 8 and lab.client.get(lab.url).context["studies"][0]["more"] == 0


def test_erasure_takes_what_was_read_of_a_person(make_lab):
    lab = make_lab()
    person = lab.arrive()
    person.submission["status"] = "AWAITING REVIEW"
    lab.press("read")
    erasure.erase(None, person.row)
    lab.press("read")
    rows = [*RecruitmentId.objects.all(), *lab.study.prolific_studies.all(), *AuditEntry.objects.all()]
    stored = serializers.serialize("json", rows)
    assert person.id not in stored and person.submission["id"] not in stored
    assert "belong to nobody here, or to someone erased: 1" in lab.page


@pytest.mark.slow
def test_the_page_costs_the_same_for_more_people_and_asks_prolific_nothing(make_lab, prolific):
    lab, counts = make_lab(), []
    for number in (2, 9):
        lab.owe_waiting_pay(number)
        next(reversed(prolific.submissions.values()))["status"] = "SCREENED OUT"
        lab.press("prepare")
        calls = prolific.calls.total()
        with CaptureQueriesContext(connection) as queries:
            assert "Review and pay" in lab.page
        counts.append(len(queries))
        assert prolific.calls.total() == calls
    assert counts[0] == counts[1]
