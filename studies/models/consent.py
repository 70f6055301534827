from typing import Any

from django.db import models
from django.utils import timezone

from language.errors import InputError


class ConsentVersion(models.Model):
    """A consent form as participants saw it. It never changes: an edit makes the next version."""

    study = models.ForeignKey("studies.Study", models.CASCADE, related_name="consent_versions")
    number = models.PositiveIntegerField()
    body = models.TextField(help_text="What the researcher wrote.")
    flags_activity = models.BooleanField(default=False, help_text="Whether pastes and focus losses are noted.")
    providers = models.JSONField(default=list, blank=True, help_text="The model providers that the text names.")
    text = models.TextField(help_text="The whole form: the body, the providers and what is noted.")
    sha256 = models.CharField("SHA-256", max_length=64)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["study", "number"], name="one_consent_version_per_number")]

    def __str__(self) -> str:
        return f"Version {self.number}"

    def save(self, *args: Any, **kwargs: Any) -> None:
        if not self._state.adding:
            raise InputError("A consent version cannot be changed. Publish a new one.")
        super().save(*args, **kwargs)


class Consent(models.Model):
    """One person's agreement to one version."""

    participant = models.ForeignKey("studies.Participant", models.CASCADE, related_name="consents")
    version = models.ForeignKey(ConsentVersion, models.RESTRICT, related_name="consents")
    sha256 = models.CharField("SHA-256", max_length=64)
    given_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["participant", "version"], name="one_consent_per_version")]

    def __str__(self) -> str:
        return f"Consent {self.pk}"
