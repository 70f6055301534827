"""Issuing, finding and revoking personal API tokens."""

from datetime import datetime, timedelta

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from accounts.hashed_secrets import hashed, secret_for
from accounts.models import ApiToken
from language.errors import InputError
from studies import audit
from studies.access import Right, require, studies_for
from studies.models import Study, User

PREFIX = "cg_"
MAX_DAYS = 366
USE_NOTED_EVERY = timedelta(minutes=1)


@transaction.atomic
def issue_token(
    actor: User,
    study: Study | None,
    name: str,
    expires_at: datetime,
    may_act: bool = False,
    parent: ApiToken | None = None,
    form_key: str = "",
) -> str:
    """A new token of the actor's own. This is the only time that its secret is known."""
    if study:
        require(actor, Right.VIEW, study)
    if expires_at > timezone.now() + timedelta(days=MAX_DAYS):
        raise InputError(f"A token may last {MAX_DAYS} days at most.")
    secret = PREFIX + secret_for(actor.locked(), "token", form_key)
    if find_token(secret):
        raise InputError("That token was already made, and cannot be shown again. If it is lost, revoke it.")
    token = ApiToken(user=actor, study=study, parent=parent, name=name, expires_at=expires_at, sha256=hashed(secret))
    token.may_act = may_act or study is None
    token.save()
    audit.record(actor, "token issued", study, token=token.id, may_act=token.may_act, expires_at=expires_at)
    return secret


def find_token(secret: str) -> ApiToken | None:
    return ApiToken.objects.select_related("user").filter(sha256=hashed(secret)).first()


def note_use(token: ApiToken) -> None:
    if token.used_at is None or timezone.now() - token.used_at > USE_NOTED_EVERY:
        ApiToken.objects.filter(id=token.id).update(used_at=timezone.now())


def tokens_for(user: User) -> QuerySet[ApiToken]:
    """The tokens that a person may see and revoke: their own, and all for the studies that they manage."""
    if user.is_superuser:
        return ApiToken.objects.all()
    own = Q(user=user) & (Q(study=None) | Q(study__in=studies_for(user, Right.VIEW)))
    return ApiToken.objects.filter(own | Q(study__in=studies_for(user, Right.MANAGE)))


@transaction.atomic
def revoke_token(actor: User, token: ApiToken) -> None:
    """End a token for good, along with those that it got by creating studies, and those that they got."""
    if not tokens_for(actor).filter(id=token.id).exists():
        raise PermissionDenied("Only its holder or the study's owner can revoke a token.")
    generation = [token]
    while generation:
        end_tokens(actor, generation)
        generation = list(ApiToken.objects.filter(parent__in=generation))


def unexpired(user: User) -> QuerySet[ApiToken]:
    return ApiToken.objects.filter(user=user, revoked_at=None, expires_at__gt=timezone.now())


def end_tokens(actor: User | None, tokens: list[ApiToken], because: str = "") -> None:
    unended = ApiToken.objects.filter(revoked_at=None)
    for each in [each for each in tokens if unended.filter(id=each.id).update(revoked_at=timezone.now())]:
        audit.record(actor, "token revoked", each.study, token=each.id, **({"because": because} if because else {}))
