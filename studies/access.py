"""Who may do what to a study: the one set of rules behind the admin, the monitor, files and the API."""

from enum import StrEnum

from django.conf import settings
from django.contrib.auth.models import AnonymousUser
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet

from studies.models import Membership, Study, User

Role = Membership.Role


class Right(StrEnum):
    VIEW = "see the study and its design"
    DESIGN = "change the design"
    RUN = "run sessions"
    DATA = "read pseudonymised responses"
    OVERSIGHT = "read the protocol, consents and log"
    MANAGE = "manage the team, the protocol and erasure"
    IDENTIFIERS = "see identifiers"
    CODE = "label texts"


ROLES = {
    Right.VIEW: [Role.OWNER, Role.EXPERIMENTER, Role.ANALYST, Role.AUDITOR],
    Right.DESIGN: [Role.OWNER, Role.EXPERIMENTER],
    Right.RUN: [Role.OWNER, Role.EXPERIMENTER],
    Right.DATA: [Role.OWNER, Role.EXPERIMENTER, Role.ANALYST],
    Right.OVERSIGHT: [Role.OWNER, Role.AUDITOR],
    Right.MANAGE: [Role.OWNER],
    Right.IDENTIFIERS: [Role.OWNER, Role.EXPERIMENTER],
    Right.CODE: [Role.OWNER, Role.EXPERIMENTER, Role.ANALYST, Role.CODER],
}


def studies_for(user: User | AnonymousUser, right: Right) -> QuerySet[Study]:
    if not isinstance(user, User):
        return Study.objects.none()
    studies = _by_role(user, right)
    # Every sign-in and token of someone who has two-factor sign-in was made with a code: older ones have ended.
    if right is Right.IDENTIFIERS and not user.two_factor_since:
        return studies.none() if settings.REQUIRE_TWO_FACTOR else studies.exclude(protocol__requires_two_factor=True)
    return studies


def _by_role(user: User, right: Right) -> QuerySet[Study]:
    if not user.is_active:
        return Study.objects.none()
    if user.is_superuser:
        return Study.objects.all()
    roles = Membership.current().filter(user=user, role__in=ROLES[right])
    if right is Right.IDENTIFIERS:
        roles = roles.filter(sees_identifiers=True)
    return Study.objects.filter(id__in=roles.values("study"))


def may(user: User | AnonymousUser, right: Right, study: Study) -> bool:
    return studies_for(user, right).filter(id=study.source_id or study.id).exists()


def needs_two_factor(user: User, study: Study | None) -> bool:
    """Whether that is all that keeps the user from the study's identifiers. With no study, from those of any."""
    withheld = _by_role(user, Right.IDENTIFIERS).exclude(id__in=studies_for(user, Right.IDENTIFIERS).values("id"))
    return (withheld.filter(id=study.id) if study else withheld).exists()


def refusal(user: User, right: Right, study: Study | None) -> PermissionDenied:
    if right is Right.IDENTIFIERS and needs_two_factor(user, study):
        return PermissionDenied(
            "Seeing identifiers needs two-factor sign-in. Set it up in the admin, under Your account."
        )
    return PermissionDenied(f"Your role does not allow you to {right}.")


def require(actor: User | None, right: Right, study: Study) -> None:
    """Refuse an actor who lacks the right. No actor means the product itself or its command line."""
    if actor is not None and not may(actor, right, study):
        raise refusal(actor, right, study)


def require_superuser(actor: User | None, to: str) -> None:
    if actor is not None and not (actor.is_active and actor.is_superuser):
        raise PermissionDenied(f"Only a superuser can {to}.")
