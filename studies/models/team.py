from django.contrib.auth.models import AbstractUser
from django.db import models


class User(AbstractUser):
    """A researcher. Participants have no account."""


class Membership(models.Model):
    class Role(models.TextChoices):
        OWNER = "owner"
        EXPERIMENTER = "experimenter"
        ANALYST = "analyst"
        AUDITOR = "auditor"

    study = models.ForeignKey("studies.Study", models.CASCADE, related_name="team")
    user = models.ForeignKey(User, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=20, choices=Role)
    sees_identifiers = models.BooleanField(default=False)
    expires_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "user"], name="one_role_per_study")]

    def __str__(self) -> str:
        return f"{self.user} ({self.role})"
