from functools import cached_property
from typing import ClassVar

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models
from django.utils import timezone

from calls.models import Fallback
from questionnaires import placeholders
from questionnaires.numbers import option_codes
from sessions.game import GAMES

MAX_LINES = 50
MAX_ROUND = 1000
PROBE_SECONDS = 30


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


class Questionnaire(models.Model):
    class Stage(models.TextChoices):
        BEFORE = "before", "Before the game"
        AFTER = "after", "After the game"
        PROBE = "probe", "A probe, after chosen rounds"
        PART = "part", "A part of the study"

    WORDED: ClassVar[tuple[str, ...]] = ("title", "introduction")

    study = models.ForeignKey("studies.Study", models.CASCADE, related_name="questionnaires")
    stage = models.CharField(max_length=6, choices=Stage, default=Stage.AFTER)
    part = models.ForeignKey(
        "studies.Part",
        models.CASCADE,
        null=True,
        blank=True,
        related_name="questionnaires",
        help_text="The part that it is. For a probe, the game in which it is asked; null means every game.",
    )
    title = models.CharField(max_length=200)
    introduction = models.TextField(blank=True, max_length=5000)
    rates_rounds = models.BooleanField(
        "add part 2",
        default=False,
        help_text="After a game in pairs, each person also rates their own first, middle and last three rounds.",
    )
    agents = models.BooleanField(
        "agents answer too", default=False, help_text="One model call for each agent, with the game as it last saw it."
    )
    rounds = models.JSONField(default=list, blank=True, help_text="For a probe: the rounds after which it is asked.")
    seconds = models.PositiveSmallIntegerField(
        default=PROBE_SECONDS,
        blank=True,
        validators=[MinValueValidator(1), MaxValueValidator(3600)],
        help_text="For a probe: how long people have for it, before their next turn starts.",
    )

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(
                fields=["study", "stage"],
                condition=~models.Q(stage__in=["probe", "part"]),
                name="one_questionnaire_per_stage",
                violation_error_message="The study already has a questionnaire at this stage.",
            )
        ]

    def __str__(self) -> str:
        return self.title

    def clean(self) -> None:
        self.seconds = PROBE_SECONDS if self.seconds is None else self.seconds
        problems = self.placeholder_problems(self)
        if self.rates_rounds and self.stage != self.Stage.AFTER:
            problems["rates_rounds"] = "Rounds can be rated only after the game."
        if problem := self._problem_with_rounds():
            problems["rounds"] = problem
        if problems:
            raise ValidationError(problems)

    def placeholder_problems(self, row: placeholders.Worded) -> dict[str, str]:
        return placeholders.problems(row, getattr(self, "study", None), self.stage == self.Stage.BEFORE)

    def _problem_with_rounds(self) -> str:
        if self.stage != self.Stage.PROBE:
            return "Only a probe has rounds." if self.rounds else ""
        rounds = self.rounds if isinstance(self.rounds, list) else []
        if not rounds or any(type(each) is not int for each in rounds) or len(set(rounds)) < len(rounds):
            return "Give the rounds after which it is asked, each once, as whole numbers."
        conditions = list(self.study.conditions.all()) if self.study_id else []
        first = min((GAMES[each.game].first_round for each in conditions), default=0)
        last = max((each.settings.rounds for each in conditions), default=MAX_ROUND)
        unplayed = [each for each in rounds if not first <= each <= last]
        return f"There is no round {unplayed[0]}; rounds run from {first} to {last}." if unplayed else ""


class Question(models.Model):
    class Kind(models.TextChoices):
        LIKERT = "likert"
        CHOICE = "choice"
        SLIDER = "slider"
        MATRIX = "matrix"
        NUMBER = "number"
        TEXT = "text", "Free text"

    WORDED: ClassVar[tuple[str, ...]] = ("text", "options", "rows")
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
        help_text="One a line. Numbers are coded as themselves, and words as 1, 2, 3 and so on. "
        "For a slider, the labels of its two ends.",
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

    @cached_property
    def codes(self) -> list[float | None]:
        """The number that the data hold for each option."""
        return [int(code) if code is not None and code % 1 == 0 else code for code in option_codes(self.option_list)]

    @property
    def row_list(self) -> list[str]:
        return _lines(self.rows)

    def clean(self) -> None:
        kind, options, problems = self.kind, len(self.option_list), self._problems_in_study()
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

    def _problems_in_study(self) -> dict[str, str]:
        if (part_of := getattr(self, "questionnaire", None)) is None:
            return {}
        problems = part_of.placeholder_problems(self)
        alike = Question.objects.filter(questionnaire__study=part_of.study_id, questionnaire__stage=part_of.stage)
        if part_of.stage == part_of.Stage.PROBE and alike.filter(key=self.key).exclude(questionnaire=part_of.pk):
            problems["key"] = "Another probe has a question with this key."
        return problems


class Answer(models.Model):
    """One answer, or one row of a matrix. An option is stored as its code, with its label as the text.

    An agent's has no participant, so whatever reaches answers through participants finds people's alone.
    """

    participant = models.ForeignKey("studies.Participant", models.CASCADE, null=True, related_name="answers")
    seat = models.ForeignKey(
        "play.Seat", models.CASCADE, null=True, related_name="answers", help_text="For an agent, or a probe."
    )
    round = models.PositiveSmallIntegerField(default=0, help_text="The round after which a probe was asked.")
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
            models.UniqueConstraint(fields=["participant", "question", "row", "round"], name="one_answer_per_row"),
            models.UniqueConstraint(fields=["seat", "question", "row", "round"], name="one_answer_per_seat"),
        ]

    def __str__(self) -> str:
        return f"Answer {self.pk}"


class Interview(models.Model):
    """One putting of a questionnaire to a seat. Agents' waiting ones are a queue; a person's is a probe handed in."""

    class Status(models.TextChoices):
        WAITING = "waiting"
        ANSWERED = "answered"
        FAILED = "failed"

    seat = models.ForeignKey("play.Seat", models.CASCADE, related_name="interviews")
    questionnaire = models.ForeignKey(Questionnaire, models.CASCADE, related_name="interviews")
    round = models.SmallIntegerField(help_text="The latest round of which the seat knows.")
    status = models.CharField(max_length=8, choices=Status, default=Status.WAITING, db_index=True)

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["seat", "questionnaire", "round"], name="one_interview")]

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
