"""Questionnaires and their questions."""

import re
from functools import cached_property
from typing import ClassVar

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models

from questionnaires import placeholders
from questionnaires.dependencies import Dependency, problem_with
from questionnaires.numbers import option_codes
from sessions.game import GAMES

MAX_LINES = 50
MAX_ROUND = 1000
PROBE_SECONDS = 30
MAX_TRIES = 20
QUIZ_KEYS = SCORE, PASSED, TRIES = "quiz_score", "quiz_passed", "quiz_tries"  # what a quiz adds to the answers


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


class Questionnaire(models.Model):
    class Stage(models.TextChoices):
        BEFORE = "before", "Before the game"
        AFTER = "after", "After the game"
        PROBE = "probe", "A probe, after chosen rounds"
        PART = "part", "A part of the study"

    class OnFailure(models.TextChoices):
        CONTINUE = "continue", "They see the right answers and go on"
        SCREEN_OUT = "screen_out", "Their visit ends as screened out"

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
    tries = models.PositiveSmallIntegerField(
        default=2,
        db_default=2,
        validators=[MinValueValidator(1), MaxValueValidator(MAX_TRIES)],
        help_text="How often a quiz may be handed in. It is passed when every answer is right.",
    )
    on_failure = models.CharField(
        "after the last wrong try", max_length=10, choices=OnFailure, default="continue", db_default="continue"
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

    @property
    def name(self) -> str:
        """Its `stage` in the data, which for a part is the part's name."""
        return self.part.name if self.part and self.stage == self.Stage.PART else self.stage

    def clean(self) -> None:
        self.seconds = PROBE_SECONDS if self.seconds is None else self.seconds
        problems = self.placeholder_problems(self)
        if self.rates_rounds and self.stage != self.Stage.AFTER:
            problems["rates_rounds"] = "Rounds can be rated only after the game."
        if self.stage == self.Stage.PART and not (self.part and self.part.kind == self.part.Kind.QUESTIONNAIRE):
            problems["stage"] = "Only a questionnaire that is listed among the study's parts has this stage."
        if problem := self._problem_with_rounds():
            problems["rounds"] = problem
        if problems:
            raise ValidationError(problems)

    def placeholder_problems(self, row: placeholders.Worded) -> dict[str, str]:
        if (study := getattr(self, "study", None)) is None:
            return {}
        texts, game = {name: getattr(row, name) for name in row.WORDED}, self.part.name if self.part else None
        return placeholders.problems(texts, study, self.stage == self.Stage.BEFORE, game)

    def _problem_with_rounds(self) -> str:
        if self.stage != self.Stage.PROBE:
            return "Only a probe has rounds." if self.rounds else ""
        rounds = self.rounds if isinstance(self.rounds, list) else []
        if not rounds or any(type(each) is not int for each in rounds) or len(set(rounds)) < len(rounds):
            return "Give the rounds after which it is asked, each once, as whole numbers."
        games = [game for each in self.study.conditions.all() for game in each.games] if self.study_id else []
        conditions = [game for game in games if self.part is None or game.part == self.part.name]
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

    WORDED: ClassVar[tuple[str, ...]] = ("text", "options", "rows", "explanation")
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
    correct = models.TextField(
        "right answer", blank=True, max_length=5000, default="", db_default="", help_text="If several, one a line."
    )
    explanation = models.CharField(
        max_length=1000, blank=True, default="", db_default="", help_text="Shown after a wrong answer."
    )
    show_if = models.JSONField(null=True, blank=True, help_text="The earlier answer on which it depends.")
    shuffle_options = models.BooleanField(default=False, db_default=False)
    shuffle_rows = models.BooleanField(default=False, db_default=False)

    class Meta:
        ordering = ["position", "id"]
        constraints = [models.UniqueConstraint(fields=["questionnaire", "key"], name="one_question_per_key")]

    def __str__(self) -> str:
        return self.text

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

    @property
    def correct_list(self) -> list[str]:
        return _lines(self.correct)

    @cached_property
    def dependency(self) -> Dependency | None:
        return Dependency.model_validate(self.show_if) if self.show_if else None

    def clean(self) -> None:
        kind, options = self.kind, len(self.option_list)
        problems = self._problems_in_study() | self._problems_as_quiz()
        if problem := problem_with(self.show_if):
            problems["show_if"] = problem
        if self.shuffle_options and kind not in self.WITH_OPTIONS:
            problems["shuffle_options"] = "This kind of question has no options to shuffle."
        if self.shuffle_rows and kind != self.Kind.MATRIX:
            problems["shuffle_rows"] = "Only a matrix has rows to shuffle."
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

    def _problems_as_quiz(self) -> dict[str, str]:
        if not self.correct_list:
            return (
                {"explanation": "Only a question with a right answer has an explanation."} if self.explanation else {}
            )
        if self.kind == self.Kind.MATRIX:
            return {"correct": "A matrix has no right answer. Ask each row as a question of its own."}
        for answer in self.correct_list:
            if self.kind in self.WITH_OPTIONS and answer not in self.option_list:
                return {"correct": f"“{answer}” is not one of the options."}
            if self.kind in (self.Kind.NUMBER, self.Kind.SLIDER) and not self._can_be_given(answer):
                return {"correct": f"“{answer}” is not a number that can be given here. Write it like 12 or 1.5."}
        return {} if self.required else {"required": "A question with a right answer must be answered."}

    def _can_be_given(self, answer: str) -> bool:
        if not re.fullmatch(r"-?[0-9]+" if self.kind == self.Kind.SLIDER else r"-?[0-9]+(\.[0-9]+)?", answer):
            return False
        number = float(answer)
        return (self.minimum is None or self.minimum <= number) and (self.maximum is None or number <= self.maximum)

    def _problems_in_study(self) -> dict[str, str]:
        if (part_of := getattr(self, "questionnaire", None)) is None:
            return {}
        problems = part_of.placeholder_problems(self)
        alike = Question.objects.filter(questionnaire__study=part_of.study_id, questionnaire__stage=part_of.stage)
        if part_of.stage == part_of.Stage.PROBE and alike.filter(key=self.key).exclude(questionnaire=part_of.pk):
            problems["key"] = "Another probe has a question with this key."
        if part_of.stage == part_of.Stage.PROBE and self.correct:
            problems["correct"] = "A probe is timed and has one try, so it has no right answers."
        return problems
