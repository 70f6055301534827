"""The ethics report: what a board asks at a continuing review. It holds no response and no identifier."""

import json
from collections import Counter
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.core.serializers.json import DjangoJSONEncoder
from django.db.models import Count, F, Max, Min, Q, QuerySet
from django.utils import timezone

from calls.models import CALLING_SESSION, ModelCall
from governance import history, stored_data
from governance.package.columns import Level
from questionnaires.models import Screening
from sessions.game import played_by_models
from sessions.models import Seat, Session
from studies import audit
from studies.design import approval, freeze
from studies.models import AuditEntry, Endpoint, FrozenDesign, Participant, Protocol, Study

Rows = list[dict[str, Any]]


def ethics_report(study: Study) -> dict[str, Any]:
    """The report as plain JSON values. Rehearsals and simulations are left out."""
    people = study.participants.filter(is_rehearsal=False)
    sessions = study.sessions.filter(purpose=Session.Purpose.LIVE, is_rehearsal=False)
    real = Count("consents", filter=Q(consents__participant__is_rehearsal=False))
    versions = study.consent_versions.annotate(consented=real).order_by("number")
    views = identifier_views(study).order_by("actor").values("actor")
    report = {
        "study": {"name": study.name, "slug": study.slug},
        "generated_at": timezone.now(),
        "protocol": protocol_summary(study),
        "protocol_history": history.logged(study, "protocol"),
        "frozen_design": FrozenDesign.objects.filter(study=study).values("at", "sha256").first(),
        "amendments": history.amendments(study),
        "differs_from_last_version": differs_from_last_version(study),
        "flow": _flow(people),
        "sessions": _endings(sessions),
        "exclusions": _exclusions(sessions),
        "exclusion_history": history.exclusions(study, list(sessions)),
        "consent_versions": list(versions.values("number", "created_at", "sha256", "providers", "consented")),
        "withdrawals": _withdrawals(people),
        "erased": stored_data.erased_counts(study, people),
        "identifier_deletions": [row for row in history.logged(study, "identifiers") if row["change"] == "deleted"],
        "deleted_imports": history.logged(study, "imported session"),
        "providers": _providers(study, sessions),
        "exports": _exports(study),
        "identifier_views": list(views.annotate(count=Count("id"), first=Min("at"), last=Max("at"))),
        "team": list(study.team.values("role", "sees_identifiers", "expires_at", name=F("user__username"))),
        "requires_two_factor": settings.REQUIRE_TWO_FACTOR
        or Protocol.objects.filter(study=study, requires_two_factor=True).exists(),
        "team_history": history.roles(study),
        "audit_head": str(audit.head()),
    }
    return dict(json.loads(json.dumps(report, cls=DjangoJSONEncoder)))


def protocol_summary(study: Study) -> dict[str, Any] | None:
    protocol = Protocol.objects.filter(study=study).first()
    if protocol is None:
        return None
    fields = {each.name: getattr(protocol, each.name) for each in Protocol._meta.fields if not each.is_relation}
    del fields["id"]
    return fields | {"is_current": protocol.is_current, "endpoints": [each.name for each in protocol.endpoints.all()]}


def identifier_views(study: Study) -> QuerySet[AuditEntry]:
    """The log's entries for pages that showed identifiers, and for files that held them."""
    exported = Q(action=audit.EXPORTED) & (Q(details__identifiers=True) | Q(details__level=Level.IDENTIFIED))
    return study.audit_entries.filter(Q(action=audit.IDENTIFIERS_VIEWED) | exported)


def differs_from_last_version(study: Study) -> bool:
    """Whether the design was changed around the freeze, as by a hand in the database."""
    latest = freeze.latest_version(study)
    return latest is not None and latest.sha256 != freeze.current_design(study)[1]


def _flow(people: QuerySet[Participant]) -> dict[str, Any]:
    """Everyone who arrived is counted once, under an outcome or under the step that they have reached."""
    arrived = people.exclude(step=Participant.Step.INVITED)
    outcomes = Counter(arrived.exclude(outcome="").values_list("outcome", flat=True))
    steps = Counter(arrived.filter(outcome="").values_list("step", flat=True))
    failed = Screening.objects.filter(participant__in=people, verdict=Screening.Verdict.FAILED)
    faults = Counter(str(fault) for each in failed.values_list("faults", flat=True) for fault in each)
    return {
        "invited_only": people.count() - arrived.count(),
        "arrived": arrived.count(),
        "consented": people.filter(consents__isnull=False).distinct().count(),
        "played": people.filter(seat__isnull=False).distinct().count(),
        "debriefed": people.exclude(debriefed_at=None).count(),
        "outcomes": {outcome: outcomes[outcome] for outcome in Participant.Outcome.values},
        "on_the_way": {step: steps[step] for step in Participant.Step.values if steps[step]},
        "screening_faults": dict(faults.most_common()),
    }


def _endings(sessions: QuerySet[Session]) -> Rows:
    """A session of several games counts once, and stands as the first of them that has not finished."""
    standing: dict[str, tuple[str, str]] = {}
    for name, status, reason in sessions.order_by("-part_number").values_list("name", "status", "end_reason"):
        if status != Session.Status.FINISHED or name not in standing:
            standing[name] = status, reason
    counts = sorted(Counter(standing.values()).items())
    return [{"status": status, "end_reason": reason, "count": count} for (status, reason), count in counts]


def _withdrawals(people: QuerySet[Participant]) -> Rows:
    erased = people.exclude(withdrawal=None).order_by("withdrawal__id")
    rows = erased.values_list(
        "withdrawal__at", "withdrawal__source", "withdrawal__purged_at", "pseudonym", stored_data.ID_STATE
    )
    return [dict(zip(("at", "source", "purged_at", "pseudonym", "recruitment_id"), row, strict=True)) for row in rows]


def _exclusions(sessions: QuerySet[Session]) -> Rows:
    """The exclusions that have not been lifted."""
    marks = {"at": F("excluded_at"), "reason": F("exclusion_reason")}
    seats = Seat.objects.filter(session__in=sessions).exclude(excluded_at=None)
    names = {"in_session": F("session__name"), "player": F("name"), "pseudonym": F("participant__pseudonym")}
    return [
        *(
            dict(row, player=None, pseudonym=None)
            for row in sessions.filter(first=None).exclude(excluded_at=None).values(**marks, in_session=F("name"))
        ),
        *{(row["in_session"], row["player"]): row for row in map(dict, seats.values(**marks, **names))}.values(),
    ]


def _exports(study: Study) -> Rows:
    """One row for each person and kind of export, since a script that pages through the API logs many."""
    rows: dict[tuple[str, str], dict[str, Any]] = {}
    for at, actor, details in study.audit_entries.filter(action=audit.EXPORTED).values_list("at", "actor", "details"):
        what = ", ".join(str(details[key]) for key in ("what", "level", "format") if details.get(key))
        what += ", with identifiers" if details.get("identifiers") else ""
        row = rows.setdefault((actor, what), {"actor": actor, "what": what, "count": 0, "first": at})
        row.update(count=row["count"] + 1, last=at)
    return list(rows.values())


def _providers(study: Study, sessions: QuerySet[Session]) -> Rows:
    """The models that played with people, and those that judged, labelled or replayed their texts."""
    with_people = sessions.filter(seats__kind=Seat.Kind.HUMAN)
    agents = played_by_models(Seat.objects.filter(session__in=with_people)).order_by("endpoint", "model")
    used = [
        (row["endpoint"], row["model"], f"agents in {row['count']} session{'s' * (row['count'] != 1)}")
        for row in agents.values("endpoint", "model").annotate(count=Count("session__name", distinct=True))
    ]
    spare = ModelCall.objects.alias(of=CALLING_SESSION).filter(of__in=with_people, is_fallback=True)
    calls = spare.order_by("endpoint", "model").values_list("endpoint", "model", CALLING_SESSION).distinct()
    names = dict(sessions.values_list("id", "name"))
    served = dict.fromkeys((endpoint, model, names[game]) for endpoint, model, game in calls)
    for (endpoint, model), count in Counter(each[:2] for each in served).items():
        used.append((endpoint, model, f"fallback in {count} session{'s' * (count != 1)}"))
    for action, use in ((audit.TEXTS_JUDGED, "judge"), (audit.CODING_STARTED, "labelling texts")):
        sent = study.audit_entries.filter(action=action).values_list("details", flat=True)
        used += sorted({(each["endpoint"], each["model"], use) for each in sent})
    replays = study.audit_entries.filter(action=audit.REPLAY_STARTED, details__of_people=True)
    sent_to = {(pk, model) for each in replays.values_list("details", flat=True) for pk, model, _ in each["models"]}
    used += [(pk, model, "replaying sessions") for pk, model in sorted(sent_to)]
    moved = study.audit_entries.filter(action=audit.APPROVAL_LAPSED).values_list("details", flat=True)
    endpoints, approved = Endpoint.objects.in_bulk(), set(approval.approved_endpoints(study))
    return [
        {
            "endpoint": endpoints[pk].name if pk in endpoints else "deleted",
            "host": urlsplit(endpoints[pk].url).hostname if pk in endpoints else None,
            "former_hosts": sorted({each["host"] for each in moved if each["endpoint"] == pk}),
            "model": model,
            "use": use,
            "is_approved": endpoints.get(pk) in approved,
        }
        for pk, model, use in used
    ]
