"""Who may do what to a study: the one set of rules behind the admin, the monitor, files and the API."""

from enum import StrEnum

from django.contrib.auth.models import AnonymousUser
from django.core.exceptions import PermissionDenied
from django.db.models import Q, QuerySet
from django.utils import timezone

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


ROLES = {
    Right.VIEW: list(Role),
    Right.DESIGN: [Role.OWNER, Role.EXPERIMENTER],
    Right.RUN: [Role.OWNER, Role.EXPERIMENTER],
    Right.DATA: [Role.OWNER, Role.EXPERIMENTER, Role.ANALYST],
    Right.OVERSIGHT: [Role.OWNER, Role.AUDITOR],
    Right.MANAGE: [Role.OWNER],
    Right.IDENTIFIERS: [Role.OWNER, Role.EXPERIMENTER],
}


def studies_for(user: User | AnonymousUser, right: Right) -> QuerySet[Study]:
    if not isinstance(user, User) or not user.is_active:
        return Study.objects.none()
    if user.is_superuser:
        return Study.objects.all()
    roles = user.memberships.filter(Q(expires_at=None) | Q(expires_at__gt=timezone.now()), role__in=ROLES[right])
    if right is Right.IDENTIFIERS:
        roles = roles.filter(sees_identifiers=True)
    return Study.objects.filter(id__in=roles.values("study"))


def may(user: User | AnonymousUser, right: Right, study: Study) -> bool:
    return studies_for(user, right).filter(id=study.id).exists()


def require(actor: User | None, right: Right, study: Study) -> None:
    """Refuse an actor who lacks the right. No actor means the product itself or its command line."""
    if actor is not None and not may(actor, right, study):
        raise PermissionDenied(f"Your role does not allow you to {right}.")
