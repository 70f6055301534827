from datetime import datetime, timedelta
from decimal import Decimal

from django.db import models
from django.utils import timezone

from studies.models.participant import RecruitmentId

TIME_TO_FINISH = timedelta(days=1)  # after a wave has closed, for someone who had begun it


class WaveVisit(models.Model):
    """One person's invitation to a later wave, with the times and the pay that they were told, and what came of it."""

    class Status(models.TextChoices):
        UPCOMING = "upcoming", "Not open yet"
        DUE = "due"
        BEGUN = "begun"
        CAME_BACK = "came_back", "Came back"
        MISSED = "missed"

    participant = models.ForeignKey("studies.Participant", models.CASCADE, related_name="wave_visits")
    wave = models.ForeignKey("studies.Part", models.CASCADE, related_name="visits", help_text="Its first part.")
    opens_at = models.DateTimeField()
    closes_at = models.DateTimeField()
    pay = models.DecimalField(max_digits=9, decimal_places=2)
    began_at = models.DateTimeField(null=True, blank=True)
    finished_at = models.DateTimeField(null=True, blank=True)

    listing_id = models.CharField(max_length=200, blank=True, help_text="The recruiter's study that invites them.")
    by_recruiter = models.BooleanField(default=False, help_text="They came by that study, whose reward is their pay.")
    submission_status = models.CharField(max_length=20, choices=RecruitmentId.Status, blank=True)
    reward = models.DecimalField(
        max_digits=9, decimal_places=2, default=Decimal("0.00"), help_text="What the recruiter has paid for it."
    )
    asked_at = models.DateTimeField(null=True, blank=True, help_text="When the site asked for approval or a return.")

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["participant", "wave"], name="one_visit_per_wave")]

    def __str__(self) -> str:
        return f"Wave visit {self.pk}"

    @property
    def ends_at(self) -> datetime:
        """The last moment at which they can work on it."""
        return self.closes_at + (TIME_TO_FINISH if self.began_at else timedelta())

    @property
    def _is_out_of_reach(self) -> bool:
        """Whether they have withdrawn or were erased, or the id by which they would be paid has been deleted."""
        person = self.participant
        has_lost_id = person.source != person.Source.OPEN and not hasattr(person, "recruitment_id")
        return has_lost_id or bool(person.withdrawn_at) or hasattr(person, "withdrawal")

    @property
    def status(self) -> "WaveVisit.Status":
        if self.finished_at:
            return self.Status.CAME_BACK
        if timezone.now() >= self.ends_at or self._is_out_of_reach:
            return self.Status.MISSED
        if self.began_at:
            return self.Status.BEGUN
        return self.Status.DUE if timezone.now() >= self.opens_at else self.Status.UPCOMING
