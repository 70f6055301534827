from django.db import models


class Endpoint(models.Model):
    """A server that speaks the OpenAI chat protocol."""

    name = models.CharField(max_length=100, unique=True)
    url = models.CharField(max_length=500)
    model = models.CharField(max_length=200)
    concurrency = models.PositiveIntegerField(default=8)
    is_default = models.BooleanField(default=False)

    def __str__(self) -> str:
        return self.name
