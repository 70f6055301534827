"""Publishing a consent form, and agreeing to it."""

import hashlib
import ipaddress
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from urllib.parse import urlsplit

from django.db import transaction
from django.db.models import Max, QuerySet
from django.utils import timezone
from django.utils.translation import gettext_noop

from language.errors import InputError
from language.services import is_router, pinned_providers
from studies.design.approval import approved_endpoints, check_recruiting
from studies.endpoints import EndpointLog
from studies.languages import language_of
from studies.locks import lock
from studies.models import Consent, ConsentVersion, Endpoint, Participant, Study
from studies.participants import steps
from studies.participants.wording import words
from studies.parts import conditions_of
from studies.request_cache import once_per_design, request_cache
from studies.translation import translated

MAX_BODY = 50_000
THROUGH_ROUTER = " (through OpenRouter)"
OWN_SERVER = gettext_noop("this site's own server")
LAB_SERVER = gettext_noop("the researchers' own server")


def _provider(endpoint: Endpoint) -> str:
    if endpoint.origin == Endpoint.Origin.LOCAL:
        return OWN_SERVER
    host = str(urlsplit(endpoint.url).hostname)
    return f"{endpoint.name} ({host})" if endpoint.origin == Endpoint.Origin.ADMIN else host


@once_per_design
def providers_of(study: Study) -> list[str]:
    """Who runs the models that any condition uses or that the protocol approves."""
    named = {_provider(endpoint) for endpoint in approved_endpoints(study)}
    for settings in (each for condition in conditions_of(study) for each in condition.all_settings):
        # No session can open with an endpoint that is missing, and the form gains a version once it exists.
        for endpoint in filter(None, map(Endpoint.named, settings.endpoint_names if settings.humans else ())):
            behind = pinned_providers(endpoint.url, settings.request_fields)
            named |= {_provider(endpoint), *(name + THROUGH_ROUTER for name in behind)}
    return sorted(named)


def _under_todays_names(providers: Sequence[str], then: datetime) -> set[str]:
    """An endpoint that has been renamed since a form was published is the provider that the form names."""
    log, today = EndpointLog(), set()
    for provider in providers:
        name, bracket, host = provider.rpartition(" (")
        today.add(f"{log.name_today(name, then) or name}{bracket}{host}")
    return today


def _providers_for(study: Study, latest: ConsentVersion | None) -> list[str]:
    """The study's providers, as its published form names them if they are still the same."""
    providers = providers_of(study)
    if latest is None or latest.providers == providers:
        return providers
    is_same = _under_todays_names(latest.providers, latest.created_at) == set(providers)
    return latest.providers if is_same else providers


def _is_private(host: str) -> bool:
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return host == "localhost"


def _in_words(provider: str, language: str, by_address: bool) -> str:
    """A provider as the form's text names it. An address inside the lab tells a participant nothing."""
    if provider == OWN_SERVER:
        return translated(provider, language)
    name, bracket, host = provider.removesuffix(")").rpartition(" (")
    if by_address or not _is_private(host):
        return provider
    server = translated(LAB_SERVER, language)
    return f"{name} ({server})" if bracket else server


def _compose(
    study: Study, body: str, flags_activity: bool, providers: list[str], *, by_address: bool = False
) -> ConsentVersion:
    language = language_of(study)
    named = (_in_words(each, language, by_address) for each in providers)
    say = words(study, providers="; ".join(named))["consent"]
    parts = [body, say["providers"] if providers else "", say["flags"] if flags_activity else ""]
    text = "\n\n".join(filter(None, parts))
    version = ConsentVersion(study=study, body=body, flags_activity=flags_activity, providers=providers, text=text)
    version.sha256 = hashlib.sha256(text.encode()).hexdigest()
    return version


def publish(study: Study, body: str, flags_activity: bool = False) -> ConsentVersion:
    """The form's next version, or its latest if nothing differs."""
    body = body.replace("\r\n", "\n").strip()
    if not body or "\0" in body or len(body) > MAX_BODY:
        raise InputError(f"A consent form is plain text of 1 to {MAX_BODY:,} characters.")
    with request_cache():  # An earlier reading of the providers or the wording could bring an old form back.
        latest = study.consent_versions.last()
        # This reads every condition, so it comes before the lock.
        providers = _providers_for(study, latest if latest and latest.body == body else None)
        version = _compose(study, body, flags_activity, providers)
    with transaction.atomic():
        lock(study)  # one at a time, so that numbers differ
        latest = study.consent_versions.last()
        if latest and (latest.sha256, latest.flags_activity) == (version.sha256, flags_activity):
            return latest
        version.number = latest.number + 1 if latest else 1
        version.save()
    return version


def current_form(study: Study) -> ConsentVersion:
    """The form to show. A change of providers makes a new version. With none published, an unsaved starter."""
    latest = study.consent_versions.last()
    providers = _providers_for(study, latest)
    if latest is None:
        return _compose(study, words(study)["consent"]["starter"], False, providers)
    for by_address in (False, True):  # A published form that gives a private address stands as it was approved.
        if (
            _compose(study, latest.body, latest.flags_activity, providers, by_address=by_address).sha256
            == latest.sha256
        ):
            return latest
    afresh = Study._base_manager.get(id=study.id)  # without the conditions that a page has prefetched
    return publish(afresh, latest.body, latest.flags_activity)


def agree(participant: Participant, sha256: str) -> bool:
    """Record consent to the form with that hash. False if the form changed while they were reading it."""
    study = participant.study
    if not participant.is_rehearsal:
        check_recruiting(study)
    form = current_form(study)
    if form.sha256 != sha256:
        return False
    with transaction.atomic():
        now, latest = timezone.now(), study.consent_versions.last()
        if latest and latest != form:
            return False
        if steps.move_to_next(participant, consented_at=participant.consented_at or now) and form.pk:
            given = {"sha256": sha256, "given_at": now}
            Consent.objects.get_or_create(participant=participant, version=form, defaults=given)
    return True


def is_covered(participant: Participant) -> bool:
    """Whether the form that they agreed to, perhaps days ago, names every provider that may now get their texts."""
    last_agreed = participant.consents.order_by("-id").values_list("version__providers", "version__created_at")[:1]
    return all(
        (needed := set(providers_of(participant.study))) <= set(named) or needed <= _under_todays_names(named, then)
        for named, then in last_agreed
    )


@dataclass(frozen=True)
class Agreement:
    """The providers that are named in the last form of each of some people, for a later use of their texts."""

    forms: list[set[str]]

    @classmethod
    def of(cls, people: QuerySet[Participant]) -> "Agreement":
        last = Consent.objects.filter(participant__in=people).values("participant").annotate(at=Max("id")).values("at")
        versions = ConsentVersion.objects.filter(id__in=Consent.objects.filter(id__in=last).values("version"))
        return cls([_under_todays_names(*each) for each in versions.values_list("providers", "created_at")])

    def pinned(self, endpoint: Endpoint, request_fields: Mapping[str, object]) -> dict[str, object]:
        """Where the forms name the providers behind a router and the fields name none, pin those that all name."""
        behind = [{name for name in form if name.endswith(THROUGH_ROUTER)} for form in self.forms]
        shared = set.intersection(*(list(filter(None, behind)) or [set()]))
        pins = {"provider": {"only": sorted(name.removesuffix(THROUGH_ROUTER) for name in shared)}}
        is_needed = pinned_providers(endpoint.url, pins) and not pinned_providers(endpoint.url, request_fields)
        return {**request_fields, **(pins if is_needed else {})}

    def lacks(self, endpoint: Endpoint, request_fields: Mapping[str, object]) -> str | None:
        """A provider that could get such a request, and that a form does not name. The site has the texts anyway."""
        behind = pinned_providers(endpoint.url, request_fields)
        needed = {_provider(endpoint), *(name + THROUGH_ROUTER for name in behind)} - {OWN_SERVER}
        is_free = is_router(endpoint.url) and not behind
        for form in self.forms:
            if missing := needed - form:
                return min(missing)
            if is_free and any(name.endswith(THROUGH_ROUTER) for name in form):
                return "every provider that OpenRouter may choose"
        return None
