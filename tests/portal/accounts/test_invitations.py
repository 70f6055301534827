import re
from datetime import timedelta
from urllib.parse import urlsplit

import pytest
from axes.models import AccessAttempt
from django.core import serializers
from django.test import Client
from django.urls import reverse

from accounts import invitations
from accounts.models import Invitation
from governance.log.sentences import sentences
from studies.access import Right, may
from studies.models import AuditEntry, Membership, User

ROLES = "/admin/studies/membership/"
NEWCOMER = {"username": "newcomer", "password1": "a long phrase", "password2": "a long phrase"}


def send(team, who="owner", **form):
    address = reverse("admin:invite_colleague", args=[team.study.pk])
    return team.client(who).post(address, {"name": "A student", "role": "analyst"} | form, follow=True).text


def link(team, **form):
    return urlsplit(re.search(r'id="link">(.+?)<', send(team, **form))[1]).path


def test_a_colleague_makes_an_account_and_lands_on_the_study(team, settings):
    settings.SITE_URL = "https://lab.example.org"
    address = re.search(r'id="link">https://lab.example.org(.+?)<', send(team, role_expires_at="2099-05-06"))[1]
    stored = serializers.serialize("json", [*Invitation.objects.all(), *AuditEntry.objects.all()])
    assert address.split("/")[-2] not in stored

    colleague = Client()
    assert all("Join Our study" in each.get(address).text for each in (Client(), colleague))
    for wrong in ({"password2": "another"}, {"username": "OWNER"}):
        assert colleague.post(address, NEWCOMER | wrong).context["form"].errors
    landed = colleague.post(address, NEWCOMER, follow=True)
    assert landed.redirect_chain == [(reverse("admin:studies_study_change", args=[team.study.pk]), 302)]
    user = User.objects.get(username="newcomer")
    assert {right for right in Right if may(user, right, team.study)} == {Right.VIEW, Right.DATA, Right.CODE}
    assert not may(user, Right.VIEW, team.other)
    assert sentences([team.study.audit_entries.last()]) == [
        "newcomer accepted the invitation that owner made for “A student”, and became an analyst, "
        "until 2099-05-06 23:59 UTC."
    ]
    assert "has been used" in Client().post(address, NEWCOMER | {"username": "second"}).text
    assert not User.objects.filter(username="second").exists()


def test_a_colleague_signs_in_to_the_account_that_they_have(team):
    team.outsider.set_password("a long phrase")
    team.outsider.save()
    address, colleague = link(team), Client()
    sign_in = re.search(r'href="(/admin/login/\?next=.+?)"', colleague.get(address).text)[1]
    colleague.post(sign_in, {"username": "outsider", "password": "a slip", "next": address})
    assert address.split("/")[-2] not in serializers.serialize("json", [AccessAttempt.objects.get()])
    back = colleague.post(sign_in, {"username": "outsider", "password": "a long phrase"}, follow=True)
    assert "Join as outsider" in back.text and not may(team.outsider, Right.VIEW, team.study)
    colleague.post(address)
    assert may(team.outsider, Right.DATA, team.study)


def test_an_invitation_changes_no_role_but_renews_one_that_has_ended(team, clock):
    address = link(team, role="owner", sees_identifiers="on")
    assert "already have a role" in team.client("analyst").post(address).text
    team.analyst.memberships.update(expires_at=clock.now)
    team.client("analyst").post(address)
    assert may(team.analyst, Right.IDENTIFIERS, team.study)


@pytest.mark.parametrize("ending", ["expired", "withdrawn", "can no longer give", "no invitation"])
def test_a_dead_link_says_why_and_gives_nothing(team, clock, ending):
    address = link(team)
    if ending == "expired":
        clock.skip(7 * 86_400)
    elif ending == "withdrawn":
        send(team, revoke=Invitation.objects.get().pk)
    elif ending == "no invitation":
        address = address[:-2] + "/"
    else:
        team.owner.memberships.update(expires_at=clock.now)
    assert ending in Client().get(address).text and ending in Client().post(address, NEWCOMER).text
    assert not User.objects.filter(username="newcomer").exists()


def test_a_link_stays_dead_when_its_makers_role_comes_back(team, clock):
    address, role = link(team), team.owner.memberships.get()
    team.owner.memberships.update(expires_at=clock.now)
    team.client("superuser").post(f"{ROLES}{role.pk}/change/", {"role": "owner", "sees_identifiers": "on"})
    assert may(team.owner, Right.MANAGE, team.study) and "withdrawn" in Client().get(address).text


def test_another_studys_owner_cannot_revoke_it(team):
    link(team)
    theirs = reverse("admin:invite_colleague", args=[team.other.pk])
    assert team.client("outsider").post(theirs, {"revoke": Invitation.objects.get().pk}).status_code == 404
    assert Invitation.objects.get().state == "open"


def test_bad_terms_a_reload_and_too_many_are_refused(team, monkeypatch):
    assert "never sees identifiers" in send(team, sees_identifiers="on")
    assert "has passed" in send(team, role_expires_at="2001-01-01")
    link(team, form_key="one page")
    assert "already made" in send(team, form_key="one page")
    monkeypatch.setattr(invitations, "MOST_WAITING", 1)
    assert "Revoke some first" in send(team)
    assert Invitation.objects.count() == 1


def test_an_owner_who_does_not_see_identifiers_cannot_give_that_right(team, clock):
    earlier = link(team, role="experimenter", sees_identifiers="on")
    team.owner.memberships.update(sees_identifiers=False)
    team.experimenter.memberships.update(sees_identifiers=True, expires_at=clock.now - timedelta(days=1))
    owner, seeing = team.client("owner"), {"role": "owner", "sees_identifiers": "on"}
    refused = [
        owner.post(f"{ROLES}{team.owner.memberships.get().pk}/change/", seeing).text,
        owner.post(f"{ROLES}{team.experimenter.memberships.get().pk}/change/", seeing).text,
        owner.post(ROLES + "add/", seeing | {"study": team.study.pk, "user": "outsider"}).text,
        send(team, **seeing),
    ]
    assert all("Only someone who sees identifiers can give that right" in page for page in refused)
    Client().post(earlier, NEWCOMER)
    assert not Membership.current().filter(study=team.study, sees_identifiers=True).exists()

    team.client("superuser").post(f"{ROLES}{team.owner.memberships.get().pk}/change/", seeing)
    assert may(team.owner, Right.IDENTIFIERS, team.study)
