import uuid

from django.db import models
from django.utils import timezone

from calls.models import Budgeted
from studies.prepared import NOW


class Sweep(Budgeted):
    """An unattended run of all a study's conditions."""

    class Status(models.TextChoices):
        RUNNING = "running"
        PAUSED = "paused"
        FINISHED = "finished"
        CANCELLED = "cancelled"

    study = models.ForeignKey("studies.Study", models.CASCADE, related_name="sweeps")
    uuid = models.UUIDField(default=uuid.uuid4, unique=True, editable=False)
    status = models.CharField(max_length=10, choices=Status, default=Status.RUNNING)
    reason = models.CharField(max_length=1000, blank=True, help_text="Why it stopped by itself.")
    allows_failures = models.BooleanField(
        default=False, help_text="A turn or a questionnaire fails when its retries end, whatever the cause."
    )

    planned_turns = models.PositiveBigIntegerField(default=0, help_text="Turns that ask a model.")
    done_at_resume = models.PositiveBigIntegerField(default=0)

    created_at = models.DateTimeField(auto_now_add=True)
    resumed_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True, blank=True)
    watched_until = models.DateTimeField(
        null=True, blank=True, help_text="A command's sweep runs only while the command keeps moving this on."
    )

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"Sweep {self.pk}"

    @property
    def is_active(self) -> bool:
        return self.status == self.Status.RUNNING and not (self.watched_until and self.watched_until <= timezone.now())

    @classmethod
    def active(cls) -> models.QuerySet["Sweep"]:
        return cls.objects.filter(status=cls.Status.RUNNING).exclude(watched_until__lte=NOW)

    @classmethod
    def idle(cls) -> models.QuerySet["Sweep"]:
        return cls.objects.exclude(id__in=cls.active())

    @classmethod
    def halt(cls, sweep_id: int, reason: str) -> None:
        """Pause a sweep that cannot go on until someone acts."""
        cls.active().filter(id=sweep_id).update(status=cls.Status.PAUSED, reason=reason[:1000])
