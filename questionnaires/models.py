from django.core.exceptions import ValidationError
from django.core.validators import RegexValidator
from django.db import models
from django.utils import timezone

MAX_LINES = 50


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


class Questionnaire(models.Model):
    class Stage(models.TextChoices):
        BEFORE = "before", "Before the game"
        AFTER = "after", "After the game"

    study = models.ForeignKey("studies.Study", models.CASCADE, related_name="questionnaires")
    stage = models.CharField(max_length=6, choices=Stage, default=Stage.AFTER)
    title = models.CharField(max_length=200)
    introduction = models.TextField(blank=True, max_length=5000)
    rates_rounds = models.BooleanField(
        "add part 2",
        default=False,
        help_text="After a description game, each person also rates their own first, middle and last three rounds.",
    )

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(
                fields=["study", "stage"],
                name="one_questionnaire_per_stage",
                violation_error_message="The study already has a questionnaire at this stage.",
            )
        ]

    def __str__(self) -> str:
        return self.title

    def clean(self) -> None:
        if self.rates_rounds and self.stage == self.Stage.BEFORE:
            raise ValidationError({"rates_rounds": "Rounds can be rated only after the game."})


class Question(models.Model):
    class Kind(models.TextChoices):
        LIKERT = "likert"
        CHOICE = "choice"
        SLIDER = "slider"
        MATRIX = "matrix"
        NUMBER = "number"
        TEXT = "text", "Free text"

    WITH_OPTIONS = (Kind.LIKERT, Kind.CHOICE, Kind.MATRIX)

    questionnaire = models.ForeignKey(Questionnaire, models.CASCADE, related_name="questions")
    position = models.PositiveSmallIntegerField(default=0, help_text="Lower numbers come first.")
    key = models.CharField(
        max_length=40,
        validators=[RegexValidator(r"\A[a-z][a-z0-9_]*\Z", "Use small letters, digits and _, starting with a letter.")],
        help_text="Its name in the data. The analysis reads agreement and ai_leadership, on five points.",
    )
    kind = models.CharField(max_length=6, choices=Kind, default=Kind.LIKERT)
    text = models.CharField(max_length=1000)
    required = models.BooleanField(default=True)
    options = models.TextField(
        blank=True,
        max_length=5000,
        help_text="One a line, coded 1, 2, 3 and so on. For a slider, the labels of its two ends.",
    )
    rows = models.TextField(blank=True, max_length=5000, help_text="For a matrix: what is rated, one a line.")
    minimum = models.IntegerField(null=True, blank=True, help_text="For a slider or a number.")
    maximum = models.IntegerField(null=True, blank=True)

    class Meta:
        ordering = ["position", "id"]
        constraints = [models.UniqueConstraint(fields=["questionnaire", "key"], name="one_question_per_key")]

    def __str__(self) -> str:
        return self.key

    @property
    def option_list(self) -> list[str]:
        return _lines(self.options)

    @property
    def row_list(self) -> list[str]:
        return _lines(self.rows)

    def clean(self) -> None:
        kind, options, problems = self.kind, len(self.option_list), {}
        if kind in self.WITH_OPTIONS and not 2 <= options <= MAX_LINES:
            problems["options"] = f"Give 2 to {MAX_LINES} options, one a line."
        elif kind == self.Kind.SLIDER and options not in (0, 2):
            problems["options"] = "A slider has labels for its two ends, or none."
        elif kind in (self.Kind.NUMBER, self.Kind.TEXT) and options:
            problems["options"] = "This kind of question has no options."
        if (kind == self.Kind.MATRIX) != bool(self.row_list) or len(self.row_list) > MAX_LINES:
            problems["rows"] = f"A matrix needs 1 to {MAX_LINES} rows, and no other kind has any."
        if kind not in (self.Kind.SLIDER, self.Kind.NUMBER) and (self.minimum, self.maximum) != (None, None):
            problems["minimum"] = "Only a slider or a number has a minimum and a maximum."
        elif self.minimum is None or self.maximum is None:
            if kind == self.Kind.SLIDER:
                problems["minimum"] = "A slider needs a minimum and a maximum."
        elif self.minimum >= self.maximum:
            problems["maximum"] = "The maximum must be above the minimum."
        if self.key in ("agreement", "ai_leadership") and (kind, options) != (self.Kind.LIKERT, 5):
            problems["key"] = "The analysis reads this key, so it must be a Likert question with five options."
        if problems:
            raise ValidationError(problems)


class Answer(models.Model):
    """One answer, or one row of a matrix. An option is stored as its number from 1, with its label as the text."""

    participant = models.ForeignKey("studies.Participant", models.CASCADE, related_name="answers")
    question = models.ForeignKey(Question, models.RESTRICT, related_name="answers")
    row = models.PositiveSmallIntegerField(default=0, help_text="The row of a matrix, from 1; otherwise 0.")
    number = models.FloatField(null=True, blank=True)
    text = models.TextField(blank=True)
    answered_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["participant", "question", "row"], name="one_answer_per_row")]

    def __str__(self) -> str:
        return f"Answer {self.pk}"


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
