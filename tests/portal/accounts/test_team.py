from datetime import timedelta

import pytest
from axes.models import AccessAttempt
from django.db.models import F
from django.test import Client

from governance import erasure
from studies.access import Right, may
from studies.models import AuditEntry, Membership, User

ROLES = "/admin/studies/membership/"


@pytest.mark.parametrize(
    ("name", "rights"),
    [
        ("owner", set(Right)),
        ("superuser", set(Right)),
        ("experimenter", {Right.VIEW, Right.DESIGN, Right.RUN, Right.DATA, Right.CODE}),
        ("analyst", {Right.VIEW, Right.DATA, Right.CODE}),
        ("auditor", {Right.VIEW, Right.OVERSIGHT}),
        ("outsider", set()),
    ],
)
def test_the_rights_of_each_role(team, name, rights):
    assert {right for right in Right if may(getattr(team, name), right, team.study)} == rights


def test_an_owner_gives_a_role_that_expires(team, clock):
    ends = clock.now + timedelta(hours=1)
    form = {"study": team.study.id, "user": "outsider", "role": "analyst"}
    form |= {"expires_at_0": ends.date(), "expires_at_1": f"{ends:%H:%M:%S}"}
    assert team.client("experimenter").post(ROLES + "add/", form).status_code == 403
    assert "never sees" in team.client("owner").post(ROLES + "add/", form | {"sees_identifiers": "on"}).text
    team.client("owner").post(ROLES + "add/", form)
    entry = team.study.audit_entries.last()
    assert (entry.actor, entry.action, entry.details["user"]) == ("owner", "role added", "outsider")
    assert may(team.outsider, Right.DATA, team.study)
    clock.skip(3600)
    assert not may(team.outsider, Right.VIEW, team.study)


def test_a_study_keeps_an_owner(team):
    client, page = team.client("owner"), f"{ROLES}{team.owner.memberships.get().pk}/"
    assert "keeps one owner" in client.post(page + "change/", {"role": "analyst"}, follow=True).text
    assert "keeps one owner" in client.post(page + "delete/", {"post": "yes"}, follow=True).text
    client.post(f"{ROLES}{team.analyst.memberships.get().pk}/change/", {"role": "owner"})
    client.post(page + "delete/", {"post": "yes"})
    assert not may(team.owner, Right.VIEW, team.study)
    assert team.study.audit_entries.last().action == "role deleted"


def test_an_owner_records_the_protocol(team):
    form = {"study": team.study.id, "approval_number": "7", "investigator": "The investigator"}
    form |= {"approved_on": "2030-01-02", "expires_on": "2030-01-01"}
    assert "cannot expire before" in team.client("owner").post("/admin/studies/protocol/add/", form).text
    team.client("owner").post("/admin/studies/protocol/add/", form | {"expires_on": "2031-01-01"})
    assert team.study.audit_entries.get(action="protocol added").details["expires_on"] == "2031-01-01"


def sign_in(password, address="127.0.0.1"):
    form = {"username": "newcomer", "password": password}
    return Client().post("/admin/login/?next=/admin/", form, REMOTE_ADDR=address).status_code


@pytest.fixture
def locked_out(team):
    form = {"username": "newcomer", "password1": "a long phrase", "password2": "a long phrase"}
    team.client("superuser").post("/admin/studies/user/add/", form)
    assert AuditEntry.objects.last().action == "account added"
    assert sign_in("a long phrase") == 302
    assert [sign_in("wrong") for _ in range(5)] == [200, 200, 200, 200, 429]
    assert sign_in("a long phrase") == 429


def test_a_lockout_ends_by_itself(locked_out):
    AccessAttempt.objects.update(attempt_time=F("attempt_time") - timedelta(minutes=15))
    assert sign_in("a long phrase") == 302


def test_a_superuser_lifts_a_lockout(locked_out, team):
    form = {"action": "unlock", "_selected_action": User.objects.get(username="newcomer").pk}
    assert team.client("owner").post("/admin/studies/user/", form).status_code == 403
    team.client("superuser").post("/admin/studies/user/", form)
    assert sign_in("a long phrase") == 302


def test_a_studys_empty_list_shows_nothing_of_my_other_study(team):
    Membership.objects.create(study=team.other, user=team.owner, role="owner")
    gone = erasure.withdraw(team.other.participants.first()).participant.pseudonym
    owner, address = team.client("owner"), "/admin/studies/withdrawal/?participant__study__id__exact="
    assert gone in owner.get(f"{address}{team.other.id}").text
    assert gone not in owner.get(f"{address}{team.study.id}").text


@pytest.mark.parametrize("page", ["studies/membership", "governance/apitoken"])
def test_an_add_page_reached_from_a_studys_list_has_that_study_chosen(team, page):
    query = f"_changelist_filters=study%3D{team.study.id}&expires_at=x"
    assert f'<option value="{team.study.id}" selected>' in team.client("owner").get(f"/admin/{page}/add/?{query}").text


@pytest.mark.parametrize(("page", "action"), [("play/turn", "hide"), ("governance/apitoken", "revoke")])
def test_a_key_that_is_no_number_or_too_large_is_no_server_error(team, page, action):
    owner, address = team.client("owner"), f"/admin/{page}/"
    for key in ("x", "9" * 30):
        assert owner.post(address, {"action": action, "_selected_action": key}).status_code < 500
        assert owner.get(f"{address}?study={key}").status_code < 500
