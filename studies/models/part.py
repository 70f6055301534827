from decimal import Decimal

from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models

MAX_PARTS = 30


def _between(lowest: int, highest: int) -> list[MinValueValidator | MaxValueValidator]:
    return [MinValueValidator(lowest), MaxValueValidator(highest)]


class Part(models.Model):
    """One game, questionnaire or page of text in a study's sequence. Each condition holds a game's settings."""

    class Kind(models.TextChoices):
        GAME = "game"
        QUESTIONNAIRE = "questionnaire"
        PAGE = "page", "Page of text"

    study = models.ForeignKey("studies.Study", models.CASCADE, related_name="parts")
    position = models.PositiveSmallIntegerField(default=0)
    name = models.CharField(
        max_length=30,
        validators=[RegexValidator(r"\A[a-z][a-z0-9_]*\Z", "Use small letters, digits and _, starting with a letter.")],
        help_text="Its name in the data.",
    )
    kind = models.CharField(max_length=13, choices=Kind)
    title = models.CharField(max_length=200, blank=True)
    text = models.TextField(blank=True, max_length=20_000, help_text="What a page says, as Markdown.")
    is_counterbalanced = models.BooleanField(
        "counterbalanced", default=False, help_text="Sessions take the orders of such parts in turn."
    )

    game = models.CharField(max_length=30, blank=True)
    regroup = models.BooleanField(
        "draw new groups", default=False, help_text="Otherwise the groups of the game before stay together."
    )
    match = models.JSONField(default=dict, blank=True, help_text="How its groups are formed from an earlier answer.")
    wait_minutes = models.PositiveSmallIntegerField(
        default=5, validators=_between(1, 60), help_text="How long people wait for the rest of their session, at most."
    )

    after_days = models.PositiveSmallIntegerField(
        default=0, validators=_between(0, 730), help_text="A later wave begins here, this many days after the visit."
    )
    open_days = models.PositiveSmallIntegerField(
        default=7, validators=_between(1, 365), help_text="For how many days that wave stays open."
    )
    pay = models.DecimalField(
        max_digits=9,
        decimal_places=2,
        default=Decimal("0.00"),
        validators=[MinValueValidator(0)],
        help_text="For finishing that wave, in the conditions' currency.",
    )

    class Meta:
        ordering = ["position", "id"]
        constraints = [models.UniqueConstraint(fields=["study", "name"], name="one_part_per_name")]

    def __str__(self) -> str:
        return self.title or self.name.replace("_", " ").capitalize()

    @property
    def is_game(self) -> bool:
        return self.kind == self.Kind.GAME
