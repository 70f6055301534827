from django.db import models


class ScheduleEntry(models.Model):
    """One place in a study's block-randomised order of conditions. Each block holds every condition once."""

    study = models.ForeignKey("studies.Study", models.CASCADE, related_name="schedule")
    block = models.PositiveIntegerField()
    position = models.PositiveIntegerField(help_text="Within the block, from 1.")
    condition = models.ForeignKey("studies.Condition", models.CASCADE, related_name="+")
    session = models.OneToOneField(
        "play.Session", models.SET_NULL, null=True, blank=True, related_name="schedule_entry"
    )
    drawn_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["block", "position"]
        verbose_name_plural = "schedule"
        constraints = [models.UniqueConstraint(fields=["study", "block", "position"], name="one_entry_per_place")]

    def __str__(self) -> str:
        return f"Block {self.block}, place {self.position}"


class Draw(models.Model):
    """Who was in the lobby when a session started, and who of them got a seat."""

    session = models.OneToOneField("play.Session", models.CASCADE, related_name="draw")
    called_at = models.DateTimeField(null=True, blank=True, help_text="Everyone drawn gave a sign of life after this.")
    drawn_at = models.DateTimeField(null=True, blank=True)
    present = models.JSONField(default=list, help_text="Pseudonyms, sorted.")
    seated = models.JSONField(default=list, help_text="Pseudonyms, in the order drawn from the session's seed.")

    def __str__(self) -> str:
        return f"Draw {self.pk}"
