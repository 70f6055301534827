"""What people and agents were asked, and what they answered."""

from django.db import models
from django.utils import timezone

from calls.models import Fallback
from questionnaires.models.design import Question, Questionnaire

OF_PROBES = "That of the game in which a person got a probe, which several games can ask. Otherwise 1."


class Answer(models.Model):
    """One answer, or one row of a matrix. An option is stored as its code, with its label as the text.

    An agent's has no participant, so whatever reaches answers through participants finds people's alone.
    """

    participant = models.ForeignKey("studies.Participant", models.CASCADE, null=True, related_name="answers")
    seat = models.ForeignKey(
        "play.Seat", models.CASCADE, null=True, related_name="answers", help_text="For an agent, or a probe."
    )
    round = models.PositiveSmallIntegerField(default=0, help_text="The round after which a probe was asked.")
    part_number = models.PositiveSmallIntegerField(default=1, db_default=1, help_text=OF_PROBES)
    question = models.ForeignKey(Question, models.RESTRICT, related_name="answers")
    row = models.PositiveSmallIntegerField(default=0, help_text="The row of a matrix, from 1; otherwise 0.")
    number = models.FloatField(null=True, blank=True)
    position = models.PositiveSmallIntegerField(
        null=True, blank=True, help_text="Of the option chosen, from 1, where that is not its number."
    )
    text = models.TextField(blank=True)
    answered_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(
                fields=["participant", "question", "row", "round", "part_number"], name="one_answer_per_row"
            ),
            models.UniqueConstraint(fields=["seat", "question", "row", "round"], name="one_answer_per_seat"),
        ]

    def __str__(self) -> str:
        return f"Answer {self.pk}"

    @property
    def label(self) -> str:
        """The chosen option as the design lists it, or an empty text for another kind of question."""
        has_options = self.question.kind in Question.WITH_OPTIONS
        return self.question.option_list[int(self.position or self.number or 0) - 1] if has_options else ""


class Attempt(models.Model):
    """What a person or an agent gave, in one try at a quiz, to one question that has a right answer."""

    participant = models.ForeignKey("studies.Participant", models.CASCADE, null=True, related_name="attempts")
    seat = models.ForeignKey("play.Seat", models.CASCADE, null=True, related_name="attempts", help_text="For an agent.")
    question = models.ForeignKey(Question, models.RESTRICT, related_name="attempts")
    try_number = models.PositiveSmallIntegerField()
    number = models.FloatField(null=True, blank=True)
    text = models.TextField(blank=True)
    is_right = models.BooleanField()
    answered_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(fields=["participant", "question", "try_number"], name="one_attempt_per_person"),
            models.UniqueConstraint(fields=["seat", "question", "try_number"], name="one_attempt_per_seat"),
        ]

    def __str__(self) -> str:
        return f"Attempt {self.pk}"


class Display(models.Model):
    """How a question that is shuffled, or depends on an answer, was put to a person or an agent."""

    participant = models.ForeignKey("studies.Participant", models.CASCADE, null=True, related_name="displays")
    seat = models.ForeignKey("play.Seat", models.CASCADE, null=True, related_name="displays")
    round = models.PositiveSmallIntegerField(default=0)
    part_number = models.PositiveSmallIntegerField(default=1, db_default=1, help_text=OF_PROBES)
    question = models.ForeignKey(Question, models.RESTRICT, related_name="displays")
    is_shown = models.BooleanField()
    option_order = models.CharField(max_length=150, blank=True, help_text="Their listed positions, as shown: 3 1 2.")
    row_order = models.CharField(max_length=150, blank=True)

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(
                fields=["participant", "question", "round", "part_number"], name="one_display_per_person"
            ),
            models.UniqueConstraint(fields=["seat", "question", "round"], name="one_display_per_seat"),
        ]

    def __str__(self) -> str:
        return f"Display {self.pk}"


class Interview(models.Model):
    """One putting of a questionnaire to a seat. Agents' waiting ones are a queue; a person's is a probe handed in."""

    class Status(models.TextChoices):
        WAITING = "waiting"
        ANSWERED = "answered"
        FAILED = "failed"

    seat = models.ForeignKey("play.Seat", models.CASCADE, related_name="interviews")
    questionnaire = models.ForeignKey(Questionnaire, models.CASCADE, related_name="interviews")
    round = models.SmallIntegerField(help_text="The latest round of which the seat knows.")
    try_number = models.PositiveSmallIntegerField(default=1, db_default=1, help_text="Each try at a quiz is one.")
    status = models.CharField(max_length=8, choices=Status, default=Status.WAITING, db_index=True)

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(fields=["seat", "questionnaire", "round", "try_number"], name="one_interview")
        ]

    def __str__(self) -> str:
        return f"Interview {self.pk}"


class FallbackInterview(Fallback):
    interview = models.OneToOneField(Interview, models.CASCADE, primary_key=True, related_name="fallback")


class Rating(models.Model):
    """One item of part 2: a participant's own round. The two texts stay in their turns."""

    class Judged(models.TextChoices):
        HUMAN = "human"
        AI = "ai", "AI"
        UNSURE = "unsure"

    participant = models.ForeignKey("studies.Participant", models.CASCADE, related_name="ratings")
    turn = models.OneToOneField("play.Turn", models.CASCADE, related_name="rating")
    partner_turn = models.ForeignKey("play.Turn", models.CASCADE, related_name="+")
    position = models.PositiveSmallIntegerField(help_text="The order in which it was shown, from 1.")
    judged = models.CharField(max_length=6, choices=Judged, blank=True)
    willingness = models.PositiveSmallIntegerField(null=True, blank=True, help_text="1 to 5.")
    answered_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"Rating {self.pk}"


class Screening(models.Model):
    class Verdict(models.TextChoices):
        PENDING = "pending", "Waiting for review"
        PASSED = "passed"
        FAILED = "failed"

    participant = models.OneToOneField("studies.Participant", models.CASCADE, related_name="screening")
    sentence = models.TextField(blank=True)
    descriptions = models.TextField(blank=True, help_text="One a line.")
    goal = models.CharField(max_length=20, blank=True)
    faults = models.JSONField(default=list, blank=True, help_text="The rules that the answers broke.")
    verdict = models.CharField(max_length=7, choices=Verdict, blank=True, help_text="Empty until it is handed in.")
    submitted_at = models.DateTimeField(null=True, blank=True)
    reviewed_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"Screening of {self.participant}"
