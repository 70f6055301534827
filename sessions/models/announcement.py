from django.db import models

from sessions.models.play import Session


class Announcement(models.Model):
    """What a researcher wrote into a group's conversation. It is no message, and counts in no measure."""

    session = models.ForeignKey(Session, models.CASCADE, related_name="announcements")
    round = models.IntegerField()
    group = models.PositiveIntegerField()
    after = models.PositiveIntegerField(help_text="The number of the session's last message before it.")
    seconds = models.FloatField(help_text="Since the conversation opened, without pauses.")
    text = models.TextField()
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"Announcement {self.pk}"
