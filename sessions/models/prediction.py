from django.db import models


class Prediction(models.Model):
    """What a model would have done in a recorded turn of a replay. It never enters the game."""

    class Status(models.TextChoices):
        WAITING = "waiting"
        ANSWERED = "answered"
        PASSED = "passed"  # The model chose silence where the player wrote a message.
        FAILED = "failed"

    turn = models.OneToOneField("play.Turn", models.CASCADE, primary_key=True, related_name="prediction")
    status = models.CharField(max_length=10, choices=Status, default=Status.WAITING, db_index=True)
    text = models.TextField(blank=True)
    values = models.JSONField(default=dict, blank=True, help_text="Those that the move sets.")

    def __str__(self) -> str:
        return f"Prediction {self.pk}"
