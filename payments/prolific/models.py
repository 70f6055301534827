import uuid

from django.db import models


class ProlificToken(models.Model):
    """A researcher's API token, lent to one study for as long as they may see its identifiers."""

    study = models.OneToOneField("studies.Study", models.CASCADE, related_name="prolific_token")
    owner = models.ForeignKey("studies.User", models.CASCADE, related_name="+")
    sealed = models.TextField(editable=False)
    saved_at = models.DateTimeField(auto_now=True)
    turned_away = models.PositiveIntegerField(default=0, help_text="Visits with no real submission behind them.")

    class Meta:
        app_label = "play"

    def __str__(self) -> str:
        return f"Prolific token {self.pk}"


class ProlificStudy(models.Model):
    """A study on Prolific that links here, as last read. With no `remote_id` it is a draft that was asked for."""

    study = models.ForeignKey("studies.Study", models.CASCADE, related_name="prolific_studies")
    wave = models.ForeignKey(
        "studies.Part", models.CASCADE, null=True, blank=True, related_name="+", help_text="Null for the first visit."
    )
    marker = models.UUIDField(default=uuid.uuid4, help_text="In a draft's internal name, to find it again by.")
    project = models.CharField(max_length=200, blank=True)
    remote_id = models.CharField(max_length=200, blank=True)
    name = models.TextField(blank=True)
    status = models.CharField(max_length=40, blank=True)
    link = models.TextField(blank=True)
    codes = models.JSONField(default=dict, help_text="Each completion code's actions.")
    places = models.PositiveIntegerField(default=0)
    places_added = models.PositiveIntegerField(default=0)
    minutes_allowed = models.PositiveIntegerField(default=0, help_text="Until a submission times out; 0 if unknown.")
    paused_here = models.BooleanField(default=False, help_text="The site paused it, and so may start it again.")
    reward = models.DecimalField(max_digits=12, decimal_places=2, default=0)
    screen_out_reward = models.DecimalField(max_digits=12, decimal_places=2, default=0)
    currency = models.CharField(max_length=3, blank=True)
    strangers = models.PositiveIntegerField(default=0, help_text="Submissions that await review and are nobody's here.")
    created_at = models.DateTimeField(auto_now_add=True)
    read_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        app_label = "play"
        ordering = ["id"]
        verbose_name_plural = "Prolific studies"
        constraints = [models.UniqueConstraint(fields=["study", "remote_id"], name="one_row_per_prolific_study")]

    def __str__(self) -> str:
        return self.name
