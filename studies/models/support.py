from django.db import models
from django.utils import timezone


class SupportMessage(models.Model):
    """One line of the chat between a participant and the researchers."""

    participant = models.ForeignKey("studies.Participant", models.CASCADE, related_name="messages")
    from_researcher = models.BooleanField(default=False)
    text = models.TextField()
    sent_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"Message {self.pk}"


class ActivityFlag(models.Model):
    """A paste from outside the game, or a loss of focus. It excludes nobody, and what was pasted is not kept."""

    class Kind(models.TextChoices):
        PASTE = "paste"
        FOCUS = "focus", "Focus lost"

    participant = models.ForeignKey("studies.Participant", models.CASCADE, related_name="flags")
    kind = models.CharField(max_length=5, choices=Kind)
    part = models.CharField(max_length=30, blank=True, default="", db_default="", help_text="The game's part.")
    round = models.IntegerField(null=True, blank=True)
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"Flag {self.pk}"
