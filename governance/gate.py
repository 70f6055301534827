"""The protocol, applied where real participants first come in: at consent, and when their session opens."""

from urllib.parse import urlsplit

from django.db.models.signals import post_save, pre_delete, pre_save
from django.dispatch import receiver

from sessions.models import Session
from sessions.signals import session_opening
from studies import audit
from studies.design import approval
from studies.design.freeze import freeze
from studies.models import Consent, Endpoint


def endpoint_ids(session: Session) -> set[int]:
    """The ids of all endpoints to which the session's frozen design may send a prompt."""
    models = (*session.design.get("models", ()), session.design.get("fallback"))
    return {model["endpoint_id"] for model in models if model}


@receiver(session_opening)
def require_approval(session: Session, **_: object) -> None:
    if session.purpose == Session.Purpose.LIVE and session.settings.humans:
        approval.check_design(session.study, session.settings, Endpoint.objects.filter(id__in=endpoint_ids(session)))


@receiver(post_save, sender=Consent)
def freeze_at_first_consent(instance: Consent, raw: bool, **_: object) -> None:
    if not raw and not instance.participant.is_rehearsal:
        freeze(instance.participant.study)


@receiver(pre_save, sender=Endpoint)
def end_approvals_of_a_moved_endpoint(instance: Endpoint, **_: object) -> None:
    """A board approves a provider. An endpoint that now points at another host is no longer that provider."""
    before = Endpoint.objects.filter(id=instance.id).first()
    if before and urlsplit(before.url).hostname != urlsplit(instance.url).hostname:
        end_approvals(before)


@receiver(pre_delete, sender=Endpoint)
def end_approvals(instance: Endpoint, **_: object) -> None:
    host = urlsplit(instance.url).hostname
    for protocol in instance.protocols.all():
        protocol.endpoints.remove(instance)
        audit.record(None, audit.APPROVAL_LAPSED, protocol.study, endpoint=instance.id, name=instance.name, host=host)
