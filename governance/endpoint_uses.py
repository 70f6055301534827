"""Whatever names an endpoint follows its renaming, and keeps it from being deleted."""

from typing import Any

from django.db.models import Q
from django.dispatch import receiver

from analysis.models import Analysis, CodingRun
from calls.models import CALLING_SESSION, ModelCall
from language.errors import InputError
from questionnaires.models import Interview
from sessions.models import FallbackTurn, Seat, Session
from studies.design.endpoint_names import with_endpoints_renamed
from studies.design.freeze import design_changed
from studies.locks import locking
from studies.models import Condition, Endpoint, FigureChoice, Study, User
from studies.ownership import with_replays
from studies.personas import model_of
from studies.signals import endpoint_deleting, endpoint_renamed

NAMING_ENDPOINTS = ("endpoint", "fallback_endpoint", "other_models", "personas")  # the settings that can
RENAMING = "endpoint "  # how the change of design that follows a renaming starts in the log


def endpoints_named(values: dict[str, Any]) -> set[str]:
    """The names of the endpoints in a condition's settings, whether or not it has agents."""
    entries = [*values.get("other_models", ()), *map(model_of, values.get("personas", ()))]
    named = {values.get("endpoint", ""), values.get("fallback_endpoint", "")}
    return named.union(entry.rpartition("|")[0].strip() for entry in entries) - {""}


def _lock_studies() -> None:
    """Take every study's row lock, since a design that is being saved may be about to name the endpoint."""
    list(locking(Study.objects.all()).values_list("id"))


@receiver(endpoint_renamed)
def follow_the_name(endpoint: Endpoint, old_name: str, actor: User | None, **_: object) -> None:
    """A frozen design gains an amendment. Its earlier files, and its sessions, keep the name that they had."""
    _lock_studies()
    for analysis in locking(Analysis.objects.all()).exclude(judges=[]).only("judges"):
        judges = [[endpoint.name if name == old_name else name, model] for name, model in analysis.judges]
        Analysis.objects.filter(id=analysis.id).update(judges=judges)
    changed: dict[Study, None] = {}
    for condition in Condition.objects.select_related("study"):
        names = {old_name: endpoint.name}
        if (values := with_endpoints_renamed(condition.values, names)) != condition.values:  # All its games agree.
            others = {
                part: own | {"values": with_endpoints_renamed(own["values"], names)}
                for part, own in condition.other_games.items()
            }
            Condition.objects.filter(id=condition.id).update(values=values, other_games=others)
            changed[condition.study] = None
    change = f"{RENAMING}“{old_name}” renamed “{endpoint.name}”"
    reason = "The site renamed an endpoint, and the conditions that use it followed."
    for study in Study.objects.filter(id__in=[each.id for each in changed]):
        design_changed(actor, study, change, reason, check=False)


def _may_ask_a_model(values: dict[str, Any]) -> bool:
    return bool(values.get("agents") or values.get("replace_dropouts"))


def uses_of(endpoint: Endpoint) -> list[str]:
    """Each use of the endpoint, in words. The default one is also used by conditions with agents that name no other."""
    uses = []
    for condition in Condition.objects.select_related("study"):
        values, use = condition.values, f"the condition “{condition}” of “{condition.study}”"
        if endpoint.name in endpoints_named(values):
            uses.append(use)
        elif (
            endpoint.is_default
            and not values.get("endpoint")
            and any(map(_may_ask_a_model, (own for _, own in condition.stored_games)))
        ):
            uses.append(f"{use}, as the site's default")
    for choice in FigureChoice.objects.filter(endpoint=endpoint).select_related("study"):
        uses.append(f"the measuring of figures in “{choice.study}”")
    for study, judges in Analysis.objects.values_list("study__name", "judges"):
        if any(name == endpoint.name for name, _ in judges):
            uses.append(f"a judge in the analysis of “{study}”")
    for run in CodingRun.objects.filter(endpoint=endpoint, status=CodingRun.Status.RUNNING).select_related("study"):
        uses.append(f"the labelling of texts in “{run.study}”")
    asking = Seat.objects.filter(interviews__status=Interview.Status.WAITING).values("session")
    unfinished = Session.objects.filter(Q(ended_at=None) | Q(id__in=asking))
    for name, models, fallback in unfinished.values_list("name", "design__models", "design__fallback"):
        if any(model["endpoint_id"] == endpoint.id for model in [*(models or ()), fallback] if model):
            uses.append(f"the session {name}, which has not ended or has questions to ask")
    seated = Seat.objects.filter(endpoint=endpoint).values("session__study")
    sent = FallbackTurn.objects.filter(endpoint=endpoint).values("turn__session__study")
    calling = ModelCall.objects.filter(endpoint=endpoint).values(of=CALLING_SESSION)
    asked = Q(id__in=calling) | Q(seats__interviews__fallback__endpoint=endpoint)
    called = Session.objects.filter(asked).values("study")
    played = with_replays(Study.objects.all()).filter(Q(id__in=seated) | Q(id__in=sent) | Q(id__in=called))
    for each in played:
        uses.append(f"the record of the {'replays' if each.source_id else 'sessions'} of “{each.governing}”")
    return list(dict.fromkeys(uses))


@receiver(endpoint_deleting)
def keep_while_used(endpoint: Endpoint, **_: object) -> None:
    _lock_studies()
    if uses := uses_of(endpoint):
        raise InputError(f"The endpoint {endpoint.name!r} cannot be deleted, as it is used by {'; '.join(uses)}.")
