from django.contrib.auth.models import AbstractUser
from django.core.exceptions import ValidationError
from django.db import models
from django.utils import timezone
from django.utils.crypto import salted_hmac

from studies.locks import locking


class User(AbstractUser):
    """A researcher. Participants have no account."""

    two_factor_since = models.DateTimeField(null=True, editable=False)

    def locked(self) -> "User":
        """The account as it is now, locked. Unlike `locks.lock`, it also works on a request's lazy user."""
        return locking(User.objects.all()).get(pk=self.pk)

    def get_session_auth_hash(self) -> str:
        """Switching two-factor sign-in on ends the sign-ins that gave no code, as a new password would."""
        usual = super().get_session_auth_hash()
        if self.two_factor_since is None:
            return usual
        return salted_hmac("two-factor", f"{usual}{self.two_factor_since.timestamp()}", algorithm="sha256").hexdigest()


class Membership(models.Model):
    class Role(models.TextChoices):
        OWNER = "owner"
        EXPERIMENTER = "experimenter"
        ANALYST = "analyst"
        AUDITOR = "auditor"
        CODER = "coder"

    study = models.ForeignKey("studies.Study", models.CASCADE, related_name="team")
    user = models.ForeignKey(User, models.CASCADE, related_name="memberships")
    role = models.CharField(
        max_length=20,
        choices=Role,
        help_text="An owner does everything. An experimenter designs and runs. An analyst reads pseudonymised data. "
        "An auditor reads the protocol, consents and log, and no responses. A coder labels a sample of texts, and "
        "sees nothing else.",
    )
    sees_identifiers = models.BooleanField(
        default=False, help_text="Recruitment ids and payment files. For owners and experimenters; each view is logged."
    )
    expires_at = models.DateTimeField(null=True, blank=True, help_text="The role ends then (UTC). Empty means never.")

    class Meta:
        verbose_name = "team role"
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["study", "user"], name="one_role_per_study")]

    def __str__(self) -> str:
        return f"{self.user} ({self.role})"

    @classmethod
    def current(cls) -> "models.QuerySet[Membership]":
        return cls.objects.filter(models.Q(expires_at=None) | models.Q(expires_at__gt=timezone.now()))

    def clean(self) -> None:
        if self.sees_identifiers and self.role in (self.Role.ANALYST, self.Role.AUDITOR, self.Role.CODER):
            article = "A" if self.role == self.Role.CODER else "An"
            raise ValidationError({"sees_identifiers": f"{article} {self.role} never sees identifiers."})
