from django.db import models


class Sweep(models.Model):
    """An unattended run of all a study's conditions."""

    study = models.ForeignKey("studies.Study", models.CASCADE, related_name="sweeps")

    def __str__(self) -> str:
        return f"Sweep {self.pk}"


class ModelCall(models.Model):
    """One attempt to get a turn's answer from a model."""

    turn = models.ForeignKey("play.Turn", models.CASCADE, related_name="calls")

    def __str__(self) -> str:
        return f"Call {self.pk}"
