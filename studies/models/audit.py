from django.db import models
from django.utils import timezone


class AuditEntry(models.Model):
    study = models.ForeignKey("studies.Study", models.PROTECT, null=True, related_name="audit_entries")
    actor = models.CharField(max_length=150)
    action = models.CharField(max_length=60)
    details = models.JSONField(default=dict)
    at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.action
