from django.db import models

from sessions.models.sweep import Sweep


class Replay(models.Model):
    """What was asked of a replay. Its own study has a condition for each variant, one sweep, and the branches."""

    class Mode(models.TextChoices):
        PREDICT = "predict"
        RERUN = "rerun"

    study = models.OneToOneField("studies.Study", models.CASCADE, related_name="replay")
    mode = models.CharField(max_length=10, choices=Mode)
    seats = models.JSONField(default=dict, help_text="The names of the chosen seats, by the source session's name.")
    part = models.CharField(max_length=30, blank=True, help_text="The game that `from_round` counts in.")
    from_round = models.IntegerField(null=True, blank=True, help_text="Null means from the first that is possible.")
    runs = models.PositiveIntegerField(default=1, help_text="How often each variant reruns each session.")
    variants = models.JSONField(default=list, help_text="The name, endpoint, model and changed settings of each.")
    sources = models.JSONField(default=list, help_text="The names of the sessions that were chosen.")
    erased = models.JSONField(default=list, help_text="Those of them whose branches an erasure has since deleted.")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"Replay {self.pk}"

    @property
    def sweep(self) -> Sweep:
        return self.study.sweeps.get()
