from django.db import models
from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from studies.access import ROLES, Right
from studies.models import Membership


class TokenManager(models.Manager["ApiToken"]):
    def get_queryset(self) -> models.QuerySet["ApiToken"]:
        role = Membership.current().filter(user=OuterRef("user"), study=OuterRef("study"), role__in=ROLES[Right.VIEW])
        backed = Q(user__is_active=True) & (Q(study=None) | Q(user__is_superuser=True) | Exists(role))
        has_role = models.ExpressionWrapper(backed, models.BooleanField())
        return super().get_queryset().annotate(has_role=has_role)  # type: ignore[no-redef]


class ApiToken(models.Model):
    """A researcher's key to one study. It has their rights as they stand at each request. Only its hash is stored."""

    user = models.ForeignKey("studies.User", models.CASCADE, related_name="api_tokens")
    study = models.ForeignKey(
        "studies.Study",
        models.CASCADE,
        null=True,
        blank=True,
        related_name="api_tokens",
        help_text="Without a study, a token can only create studies, and it gets a token for each.",
    )
    parent = models.ForeignKey(
        "self", models.CASCADE, null=True, related_name="children", help_text="The token that created its study."
    )
    name = models.CharField(max_length=100, help_text="Where it is used, so that you know which one to revoke.")
    may_act = models.BooleanField(
        default=False, help_text="It may also change, copy and run the study, and erase, as far as your role allows."
    )
    sha256 = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField()
    revoked_at = models.DateTimeField(null=True)
    used_at = models.DateTimeField("last used", null=True)

    objects = TokenManager()
    has_role = False  # The manager sets it as the row is read.

    class Meta:
        app_label = "governance"
        verbose_name = "API token"
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.name

    @property
    def state(self) -> str:
        if self.revoked_at:
            return "revoked"
        if self.expires_at <= timezone.now():
            return "expired"
        return "valid" if self.has_role else "ended with its role"
