from copy import copy
from time import monotonic_ns
from typing import Any

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from studies.models.part import Part
from studies.schema import DEFAULT_GAME, GameSettings, stored_settings

MAX_SESSIONS_PER_CONDITION = 50_000


class ShownStudies(models.Manager["Study"]):
    """It leaves out hidden studies and those of replays, so that no list, link or job takes one for a lab's study."""

    def get_queryset(self) -> models.QuerySet["Study"]:
        return super().get_queryset().filter(discard_after=None, source=None)


class Study(models.Model):
    class Origin(models.TextChoices):
        DESIGNED = "designed"
        DEMO = "demo"
        IMPORTED = "imported"
        REPLAY = "replay"

    name = models.CharField(max_length=200)
    slug = models.SlugField(
        "short name", max_length=60, unique=True, help_text="Participants see it in their link: /join/SHORT-NAME/."
    )
    seed = models.PositiveIntegerField(
        default=1,
        validators=[MaxValueValidator(2**31 - 1)],
        help_text="Every random draw of the study follows from this number.",
    )
    sessions_per_condition = models.PositiveIntegerField(
        default=1,
        validators=[MinValueValidator(1), MaxValueValidator(MAX_SESSIONS_PER_CONDITION)],
        help_text="Conditions are compared session by session, so a test needs at least two.",
    )
    origin = models.CharField(max_length=10, choices=Origin, default=Origin.DESIGNED, editable=False)
    source = models.ForeignKey(
        "self", models.CASCADE, null=True, editable=False, related_name="+", help_text="The study that it replays."
    )
    created_at = models.DateTimeField(auto_now_add=True)
    discard_after = models.DateTimeField(
        null=True, blank=True, editable=False, help_text="One that is half made or half deleted is hidden until then."
    )

    parts_cache: tuple[int, list[Part]] = (0, [])  # for `Condition.listed_parts`: when they were read, and the parts

    objects = ShownStudies()

    class Meta:
        verbose_name_plural = "studies"
        ordering = ["id"]

    def __str__(self) -> str:
        return self.name

    @property
    def governing(self) -> "Study":
        """The study whose team, protocol, log and figures apply. For a replay that is its source."""
        return self.source or self


class Condition(models.Model):
    study = models.ForeignKey(Study, models.CASCADE, related_name="conditions")
    name = models.CharField(max_length=200)
    game = models.CharField(max_length=30, default=DEFAULT_GAME)
    values = models.JSONField(default=dict, help_text="The game's settings, as its schema validated them.")
    other_games = models.JSONField(
        default=dict, blank=True, help_text="The `game` and `values` of each game after the first listed, by part."
    )

    part = ""  # the name of the game's part, in a copy that `games` has made
    _whole: "Condition | None" = None  # the condition of which it is such a copy

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["study", "name"], name="one_condition_per_name")]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._read_at = monotonic_ns()

    def __str__(self) -> str:
        return self.name

    @property
    def settings(self) -> GameSettings:
        return stored_settings(self.game, self.values)

    def refresh_from_db(self, *args: Any, **kwargs: Any) -> None:
        super().refresh_from_db(*args, **kwargs)
        self._read_at = monotonic_ns()

    @property
    def listed_parts(self) -> list[Part]:
        """Conditions that were read together share one query. The parts are never older than the condition itself."""
        read_at, parts = self.study.parts_cache
        if read_at <= self._read_at:
            parts = list(self.study.parts.all())
            self.study.parts_cache = monotonic_ns(), parts
        return parts

    @property
    def games(self) -> list["Condition"]:
        """The condition as each of the study's games has it, as listed. These are copies, and must not be saved."""
        whole, found = self._whole or self, []
        for part in [each for each in self.listed_parts if each.is_game]:
            found.append(one := copy(whole))
            own = whole.other_games.get(part.name, {"game": whole.game, "values": whole.values})
            one._whole, one.part, one.game, one.values = whole, part.name, own["game"], own["values"]
        return found or [self]

    @property
    def stored_games(self) -> list[tuple[str, dict[str, Any]]]:
        """The name and the values of each of its games, with no query. Only the first is in its listed place."""
        whole = self._whole or self
        return [(whole.game, whole.values), *((each["game"], each["values"]) for each in whole.other_games.values())]

    @property
    def all_settings(self) -> list[GameSettings]:
        return [stored_settings(game, values) for game, values in self.stored_games]
