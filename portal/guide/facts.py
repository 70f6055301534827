"""All that a checklist is worked out from. The same queries serve any number of studies, sessions and people."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache, cached_property
from typing import ParamSpec

from django.db.models import Count, Max, Min, Q
from django.utils import timezone

from analysis import software
from analysis.models import Analysis, Plan, Result
from calls.models import ModelCall
from governance.endpoint_uses import RENAMING
from language.errors import InputError
from portal.guide import counts
from portal.guide.step import day
from portal.payments.counts import PayCounts, pay_counts
from questionnaires.models import Questionnaire
from sessions.agents.checks import usable_models
from sessions.models import Seat, Session, Sweep, Turn
from studies.access import Right, studies_for
from studies.design.approval import Clearance
from studies.endpoints import EndpointLog, find_endpoint
from studies.models import (
    Amendment,
    AuditEntry,
    Condition,
    ConsentVersion,
    Endpoint,
    FrozenDesign,
    Protocol,
    Recruitment,
    Study,
    TimeSlot,
    User,
)
from studies.schema import GameSettings, schema_of

Arguments = ParamSpec("Arguments")


def refusal(check: Callable[Arguments, object], *arguments: Arguments.args, **named: Arguments.kwargs) -> str:
    """Why the check refuses, or nothing."""
    try:
        check(*arguments, **named)
    except InputError as error:
        return str(error)
    return ""


@dataclass(frozen=True)
class Models:
    """A condition's endpoints with their models, or why its agents cannot play."""

    usable: Sequence[tuple[Endpoint, str]] = ()
    refusal: str = ""


@dataclass(frozen=True)
class RehearsedModel:
    """How one model's seats fared in a rehearsal."""

    endpoint_id: int
    model: str
    answers: int
    failed_turns: int


@dataclass(frozen=True)
class Tally:
    """The sessions of one condition that are alike in purpose and state."""

    condition_id: int
    purpose: str
    status: str
    is_rehearsal: bool
    count: int
    excluded: int
    first_id: int
    last_opened_at: datetime


@dataclass
class Facts:
    study: Study
    is_superuser: bool
    recruitment: Recruitment
    endpoints: dict[str, Endpoint]  # by name; the empty name is the default's
    endpoint_log: EndpointLog
    rights: set[Right] = field(default_factory=set)

    conditions: dict[Condition, GameSettings] = field(default_factory=dict)
    games: dict[Condition, list[GameSettings]] = field(default_factory=dict)  # `conditions` has only the first's
    parts: list[str] = field(default_factory=list)  # their titles, if the study lists any
    unreadable: dict[Condition, str] = field(default_factory=dict)
    edited_at: datetime | None = None  # of anything that a participant would notice
    frozen_at: datetime | None = None
    amendments: int = 0
    has_drifted: bool = False  # it takes the whole study file, so only the study's own page sets it
    questionnaires: list[tuple[str, int]] = field(default_factory=list)  # title, and number of questions
    consent_version: int = 0
    consent_body: str = ""
    plan: Plan | None = None
    checks: dict[tuple[str, str], tuple[datetime, bool]] = field(default_factory=dict)  # by endpoint and model
    protocol: Protocol | None = None
    approved_endpoints: set[int] = field(default_factory=set)

    slots_ahead: int = 0
    people: counts.People = counts.People()
    unanswered: int = 0
    tallies: list[Tally] = field(default_factory=list)
    lobby: Session | None = None  # the live one that fills first
    rehearsed_at: datetime | None = None  # when the last one that has ended was opened
    rehearsed_models: list[RehearsedModel] = field(default_factory=list)
    sweep: Sweep | None = None  # one that has not ended
    pay: PayCounts = field(default_factory=PayCounts)
    analysis: Analysis | None = None
    result_at: datetime | None = None
    has_old_software: bool = False

    @property
    def with_people(self) -> list[Condition]:
        return [condition for condition, settings in self.conditions.items() if settings.humans]

    @property
    def unattended(self) -> list[Condition]:
        return [condition for condition, settings in self.conditions.items() if not settings.humans]

    def settings_of(self, conditions: Iterable[Condition]) -> list[GameSettings]:
        """The settings of every game of these conditions."""
        return [settings for condition in conditions for settings in self.games[condition]]

    def sessions(self, purpose: str, *statuses: str) -> list[Tally]:
        return [each for each in self.tallies if each.purpose == purpose and each.status in statuses]

    @property
    def clearance(self) -> Clearance:
        is_demo = self.study.origin == Study.Origin.DEMO
        return Clearance(is_demo, self.protocol, self.approved_endpoints, bool(self.consent_version))

    def find_endpoint(self, name: str) -> Endpoint:
        return find_endpoint(name, self.endpoints)

    @cached_property
    def models(self) -> dict[Condition, Models]:
        found = {}
        for condition in self.conditions:
            try:
                usable = (each for game in condition.games for each in usable_models(game, self.find_endpoint))
                found[condition] = Models(list(dict.fromkeys(usable)))
            except InputError as error:
                found[condition] = Models(refusal=str(error))
        return found

    def failed_check(self, condition: Condition) -> str:
        """A model that failed its last check, with no edit since that could have mended it."""
        for endpoint, model in self.models[condition].usable:
            if check := self.checks.get((endpoint.name, model)):
                at, has_passed = check
                if not has_passed and at >= max(
                    self.endpoint_log.edited_at.get(endpoint.name, at), self.edited_at or at
                ):
                    return f"{model} at “{endpoint}” failed its check on {day(at)}."
        return ""


def facts_of(user: User, studies: Sequence[Study]) -> list[Facts]:
    endpoints = {endpoint.name: endpoint for endpoint in Endpoint.objects.all()}
    if default := next((endpoint for endpoint in endpoints.values() if endpoint.is_default), None):
        endpoints[""] = default
    log = EndpointLog()
    found = {
        study.id: Facts(study, user.is_superuser, Recruitment(study_id=study.id), endpoints, log) for study in studies
    }
    for right in Right:
        for study_id in studies_for(user, right).filter(id__in=found).values_list("id", flat=True):
            found[study_id].rights.add(right)
    for read in (_design, _log, _approval, _people, _pay, _sessions, _rehearsals, _results):
        read(found)
    return list(found.values())


def _design(found: dict[int, Facts]) -> None:
    for condition in Condition.objects.filter(study__in=found).prefetch_related("study__parts"):
        facts = found[condition.study_id]
        facts.parts = [str(part) for part in condition.study.parts.all()]
        try:
            for game in condition.games:
                schema_of(game.game)
            facts.games[condition] = [game.settings for game in condition.games]
            facts.conditions[condition] = condition.settings
        except InputError as error:  # such as a game that was uninstalled
            facts.unreadable[condition] = str(error)
    for study, at in FrozenDesign.objects.filter(study__in=found).values_list("study", "at"):
        found[study].frozen_at = at
    for study, count in Amendment.objects.filter(study__in=found).values_list("study").annotate(Count("id")):
        found[study].amendments = count
    for form in Questionnaire.objects.filter(study__in=found).annotate(size=Count("questions")).order_by("id"):
        found[form.study_id].questionnaires.append((form.title, form.size))
    versions = ConsentVersion.objects.filter(study__in=found).order_by("number")
    for study, number, body in versions.values_list("study", "number", "body"):
        found[study].consent_version, found[study].consent_body = number, body
    for plan in Plan.objects.filter(study__in=found):
        found[plan.study_id].plan = plan


def _log(found: dict[int, Facts]) -> None:
    entries = AuditEntry.objects.filter(study__in=found)
    checks = entries.filter(action="endpoint checked").order_by("id")
    for study, details, at in checks.values_list("study", "details", "at"):
        if name := found[study].endpoint_log.name_today(details["endpoint"], at):
            found[study].checks[name, details["model"]] = at, bool(details["passed"])
    unnoticed = Q(details__change="analysis plan") | Q(details__change__startswith=RENAMING)
    edits = entries.filter(action__in=["design changed", "design amended"]).exclude(unnoticed)
    for study, at in edits.values_list("study").annotate(Max("at")):
        found[study].edited_at = at


def _approval(found: dict[int, Facts]) -> None:
    protocols = Protocol.objects.filter(study__in=found)
    for protocol in protocols:
        found[protocol.study_id].protocol = protocol
    for study, endpoint in protocols.exclude(endpoints=None).values_list("study", "endpoints"):
        found[study].approved_endpoints.add(endpoint)


def _people(found: dict[int, Facts]) -> None:
    studies = Study.objects.filter(id__in=found)
    for rules in Recruitment.objects.filter(study__in=found):
        found[rules.study_id].recruitment = rules
    ahead = TimeSlot.objects.filter(study__in=found, starts_at__gt=timezone.now())
    for study, count in ahead.values_list("study").annotate(Count("id")):
        found[study].slots_ahead = count
    for study, people in counts.people(studies).items():
        found[study].people = people
    for study, count in counts.unanswered(studies).items():
        found[study].unanswered = count


def _pay(found: dict[int, Facts]) -> None:
    for study, pay in pay_counts(Study.objects.filter(id__in=found)).items():
        found[study].pay = pay


def _sessions(found: dict[int, Facts]) -> None:
    alike = counts.current_games(Session.objects.filter(study__in=found)).values_list(
        "study", "condition", "purpose", "status", "is_rehearsal"
    )
    for row in alike.annotate(Count("id"), Count("excluded_at"), Min("id"), Max("created_at")):
        found[row[0]].tallies.append(Tally(*row[1:]))
    for sweep in Sweep.objects.filter(study__in=found, status__in=[Sweep.Status.RUNNING, Sweep.Status.PAUSED]):
        found[sweep.study_id].sweep = sweep
    lobbies = Session.objects.filter(study__in=found, purpose=Session.Purpose.LIVE, status=Session.Status.LOBBY)
    for lobby in Session.objects.filter(id__in=lobbies.values("study").annotate(first=Min("id")).values("first")):
        found[lobby.study_id].lobby = lobby


def _rehearsals(found: dict[int, Facts]) -> None:
    ended = Session.objects.filter(
        study__in=found, purpose=Session.Purpose.REHEARSAL, status__in=[Session.Status.FINISHED, Session.Status.ABORTED]
    )
    last = counts.current_games(ended).values("study").annotate(last=Max("id")).values("last")
    for study, at in Session.objects.filter(id__in=last).values_list("study", "created_at"):
        found[study].rehearsed_at = at
    seats = Seat.objects.filter(session__in=last).exclude(endpoint=None)
    for row in seats.values_list("session__study", "endpoint", "model").annotate(
        answered=Count("turns__calls", filter=Q(turns__calls__outcome=ModelCall.Outcome.ANSWERED)),
        failed=Count("turns", distinct=True, filter=Q(turns__status=Turn.Status.FAILED)),
    ):
        found[row[0]].rehearsed_models.append(RehearsedModel(*row[1:]))


def _results(found: dict[int, Facts]) -> None:
    for analysis in Analysis.objects.filter(study__in=found).only("study", "wanted", "reached", "error"):
        found[analysis.study_id].analysis = analysis
    installed = cache(software.installed)
    for study, at, made in Result.objects.filter(study__in=found).values_list("study", "computed_at", "provenance"):
        is_same = all(installed(name) == version for name, version in made["packages"].items())
        found[study].result_at = at
        found[study].has_old_software = made.get("code") != software.code() or not is_same
