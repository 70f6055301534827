import secrets
from decimal import Decimal
from typing import Any
from zlib import crc32

from django.conf import settings
from django.db import models


def new_pseudonym() -> str:
    return "p" + secrets.token_hex(6)


def new_token() -> str:
    return secrets.token_urlsafe(24)


def place_of(step: str, part: str) -> str:
    """Return what a page calls its step, by which a stale tab is known. It does not give the part's name away."""
    if part in ("", "before", "after") or step not in ("before", "briefing", "waiting", "game", "after", "exit"):
        return step
    return f"{step}_{crc32(part.encode()):x}"


class Participant(models.Model):
    """One person's way through a study. Nothing here says who they are."""

    class Source(models.TextChoices):
        OPEN = "open", "Open link"
        INVITATION = "invitation"
        PROLIFIC = "prolific"
        SONA = "sona", "SONA"
        CONNECT = "connect", "CloudResearch Connect"

    class Step(models.TextChoices):
        """The steps of a visit, in order."""

        INVITED = "invited"
        CONSENT = "consent"
        SCREENING = "screening"
        REVIEW = "review", "Waiting for review"
        BOOKING = "booking"
        BEFORE = "before", "Questionnaire before the game"
        INSTRUCTIONS = "instructions"
        LOBBY = "lobby"
        GAME = "game"
        AFTER = "after", "Questionnaire after the game"
        BRIEFING = "briefing", "Instructions for the next game"
        WAITING = "waiting", "Waiting for the next game"
        RATINGS = "ratings", "Rating their own rounds"
        DEBRIEF = "debrief"
        EXIT = "exit", "Last page"

    class Outcome(models.TextChoices):
        DECLINED = "declined"
        SCREENED_OUT = "screened_out", "Screened out"
        LOBBY_TIMEOUT = "lobby_timeout", "Lobby timeout"
        SURPLUS = "surplus"
        DROPPED = "dropped"
        REMOVED = "removed"
        WITHDRAWN = "withdrawn"
        FINISHED = "finished"

    study = models.ForeignKey("studies.Study", models.CASCADE, related_name="participants")
    pseudonym = models.CharField(max_length=20, unique=True, default=new_pseudonym, editable=False)
    token = models.CharField(max_length=40, unique=True, default=new_token, editable=False)
    source = models.CharField(max_length=10, choices=Source, default=Source.OPEN)
    is_rehearsal = models.BooleanField(default=False, help_text="A researcher who walks the path. Never paid.")
    rehearsed_condition = models.ForeignKey("studies.Condition", models.SET_NULL, null=True, blank=True)

    step = models.CharField(max_length=12, choices=Step, default=Step.CONSENT, db_index=True)
    part = models.CharField(
        max_length=30, blank=True, db_default="", default="", help_text="The part that they are at."
    )
    outcome = models.CharField(max_length=14, choices=Outcome, blank=True, help_text="Empty while on the way.")
    code_outcome = models.CharField(
        max_length=14, choices=Outcome, blank=True, help_text="The outcome that they had reached before they withdrew."
    )
    slot = models.ForeignKey("studies.TimeSlot", models.SET_NULL, null=True, blank=True, related_name="participants")

    currency = models.CharField(max_length=3, blank=True, help_text="Of the pay for an exit before the game.")
    screening_pay = models.DecimalField(max_digits=9, decimal_places=2, default=Decimal("0.00"))
    waiting_pay = models.DecimalField(max_digits=9, decimal_places=2, default=Decimal("0.00"))

    created_at = models.DateTimeField(auto_now_add=True)
    consented_at = models.DateTimeField(null=True, blank=True)
    practised_at = models.DateTimeField(null=True, blank=True)
    ready_at = models.DateTimeField(null=True, blank=True, help_text="When the wait in the lobby began.")
    seen_at = models.DateTimeField(null=True, blank=True, help_text="The last sign of life before the game.")
    debriefed_at = models.DateTimeField(null=True, blank=True)
    completed_at = models.DateTimeField(null=True, blank=True, help_text="When they reached their last page.")
    withdrawn_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        ordering = ["id"]
        indexes = [
            models.Index(fields=["study", "step"], name="participants_by_step"),
            models.Index(fields=["study", "created_at"], name="participants_by_arrival"),
        ]

    def __str__(self) -> str:
        return self.pseudonym

    @property
    def seat(self) -> Any:
        """Their seat in the latest game that has begun, or else in their first. Without one, an AttributeError."""
        seats = sorted(self.seats.all(), key=lambda seat: seat.session.part_number)
        if not seats:
            raise AttributeError("The participant has no seat.")
        return next((seat for seat in reversed(seats) if seat.session.started_at), seats[0])

    @property
    def place(self) -> str:
        return place_of(self.step, self.part)

    @property
    def completion_outcome(self) -> str:
        """The outcome whose completion code they get. No withdrawal or restore changes one that they had reached."""
        return self.code_outcome or self.outcome

    @property
    def path(self) -> str:
        return f"/p/{self.token}/"

    @property
    def link(self) -> str:
        """Their personal link, which is a secret."""
        return settings.SITE_URL + self.path


class RecruitmentId(models.Model):
    """Who a participant is to the place that sent them. These rows alone link a pseudonym to a person."""

    class Verdict(models.TextChoices):
        REAL = "real", "Confirmed by Prolific"
        UNCHECKED = "unchecked", "Let in while Prolific gave no answer"
        NOT_FOUND = "not_found", "Prolific has no submission of theirs"

    class Status(models.TextChoices):
        """The status of a submission, in the recruiter's words."""

        RESERVED = "RESERVED"
        ACTIVE = "ACTIVE"
        TIMED_OUT = "TIMED-OUT"
        AWAITING_REVIEW = "AWAITING REVIEW"
        APPROVED = "APPROVED"
        PARTIALLY_APPROVED = "PARTIALLY APPROVED"
        RETURNED = "RETURNED"
        REJECTED = "REJECTED"
        SCREENED_OUT = "SCREENED OUT"
        UNKNOWN = "UNKNOWN"

    study = models.ForeignKey("studies.Study", models.CASCADE, related_name="recruitment_ids")
    participant = models.OneToOneField(Participant, models.CASCADE, related_name="recruitment_id")
    source = models.CharField(max_length=10, choices=Participant.Source)
    value = models.CharField(max_length=200, help_text="Their id on the platform, or who was invited.")
    prolific_study = models.CharField(max_length=200, blank=True)
    prolific_session = models.CharField(max_length=200, blank=True)
    verdict = models.CharField(max_length=10, choices=Verdict, blank=True, help_text="Empty if Prolific was not asked.")
    submission_status = models.CharField(max_length=20, choices=Status, blank=True, help_text="As last read.")
    return_requested = models.BooleanField(default=False)
    asked_at = models.DateTimeField(null=True, blank=True, help_text="When the site asked for approval or a return.")
    kept_until = models.DateTimeField(
        null=True, blank=True, help_text="The latest deletion that was promised to someone who withdrew, paid or not."
    )

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "source", "value"], name="one_person_once")]

    def __str__(self) -> str:
        return f"Recruitment id {self.pk}"


class LinkParameter(models.Model):
    """A value that a participant's link carried when they first came, under a name that the study keeps."""

    MAX_LENGTH = 200

    participant = models.ForeignKey(Participant, models.CASCADE, related_name="link_parameters")
    name = models.CharField(max_length=40)
    value = models.CharField(max_length=MAX_LENGTH)

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["participant", "name"], name="one_value_per_parameter")]

    def __str__(self) -> str:
        return self.name
