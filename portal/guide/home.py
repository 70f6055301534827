"""The admin's home: what needs this person, what is live, and their studies. Each takes a fixed number of queries."""

from dataclasses import dataclass

from django.db.models import Exists, OuterRef, QuerySet
from django.urls import reverse
from django.utils import timezone

from governance.background_failures import background_failures
from payments.models import PaymentSuspension
from portal.admin.hub import admin_url
from portal.guide import counts
from portal.guide.checklist import Checklist, checklist
from portal.guide.counts import some
from portal.guide.facts import facts_of
from portal.guide.preparing import APPROVAL_NOTICE
from portal.guide.step import day
from portal.payments.steps import pay_needs
from sessions.models import Session, Sweep
from studies.access import Right, studies_for
from studies.models import Protocol, Study, User

MOST_SHOWN = 24


@dataclass(frozen=True)
class Need:
    """Something that waits for this person. Without a study it is about the whole site, and has no link."""

    study: Study | None
    text: str
    label: str
    url: str


def my_studies(user: User) -> list[Checklist]:
    latest = list(studies_for(user, Right.VIEW).order_by("-id")[:MOST_SHOWN])
    return [checklist(facts) for facts in facts_of(user, latest)]


def coded_studies(user: User) -> list[int]:
    """The ids of the studies in which this person is a coder, who may not know their names."""
    studies = studies_for(user, Right.CODE).exclude(id__in=studies_for(user, Right.VIEW))
    return list(studies.order_by("-id").values_list("id", flat=True))


def live_sessions(user: User) -> QuerySet[Session]:
    sessions = counts.current_games(Session.objects.filter(study__in=studies_for(user, Right.DATA), sweep=None))
    live = sessions.filter(status__in=[Session.Status.LOBBY, *counts.UNDER_WAY]).select_related("study").defer("design")
    return live.annotate(may_run=Exists(studies_for(user, Right.RUN).filter(id=OuterRef("study"))))[:MOST_SHOWN]


def live_sweeps(user: User) -> QuerySet[Sweep]:
    return Sweep.active().filter(study__in=studies_for(user, Right.DATA)).select_related("study")[:MOST_SHOWN]


def needs(user: User) -> list[Need]:
    """What waits for this person in the studies that they run. People who wait at a screen come first."""
    mine = studies_for(user, Right.RUN)
    lobbies = Session.objects.filter(status=Session.Status.LOBBY, purpose=Session.Purpose.LIVE)
    shut = mine.exclude(id__in=lobbies.values("study")).exclude(recruitment__plays_at_once=True)
    without_lobby, people = set(shut.values_list("id", flat=True)), counts.people(mine)
    found: list[tuple[int, str, str, str]] = []
    for study, each in people.items():
        if each.in_lobby and study in without_lobby:
            text = f"{some(each.in_lobby, 'person is', 'people are')} waiting, and no session is open."
            found.append((study, text, "Open a session", admin_url("play_session_add", study=study)))
    for study, count in counts.unanswered(mine).items():
        text = f"{some(count, 'support message has', 'support messages have')} no answer."
        found.append((study, text, "Answer", admin_url("support_inbox", study)))
    for study, each in people.items():
        if each.to_review:
            url = admin_url("questionnaires_screening_changelist", participant__study=study, participant__step="review")
            found.append(
                (study, f"{some(each.to_review, 'screening waits', 'screenings wait')} for review.", "Review", url)
            )
    found += pay_needs(user)
    today = timezone.now().date()
    ending = Protocol.objects.filter(study__in=mine, expires_on__lte=today + APPROVAL_NOTICE)
    for protocol in ending.exclude(expires_on__lt=today, study__recruitment__is_open=False).order_by("expires_on"):
        verb = "expired" if protocol.expires_on < today else "runs out"
        url = admin_url("studies_protocol_change", protocol.id)
        found.append(
            (protocol.study_id, f"The approval {verb} on {day(protocol.expires_on)}.", "Open the protocol", url)
        )
    owned = studies_for(user, Right.MANAGE)
    for suspension in PaymentSuspension.objects.filter(study__in=owned):
        url = reverse("payment_suspension", args=[suspension.study_id])
        found.append((suspension.study_id, suspension.reason, "Check and confirm", url))
    of_the_site = []
    for failure in background_failures(mine, of_the_site=user.is_superuser or owned.exists()):
        if failure.study_id is None:
            of_the_site.append(Need(None, failure.text, "", ""))
        else:
            url = admin_url("studies_study_change", failure.study_id)
            found.append((failure.study_id, failure.text, "Open the study", url))
    studies = mine.in_bulk()
    return [Need(studies[study], *need) for study, *need in found if study in studies] + of_the_site
