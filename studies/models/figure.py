from django.db import models


class Figure(models.Model):
    """A picture that players describe, as a PNG that keeps its transparency. One without a study is built in."""

    study = models.ForeignKey("studies.Study", models.CASCADE, null=True, related_name="figures")
    name = models.CharField(max_length=100)
    png = models.BinaryField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["study", "name"], name="one_figure_per_name"),
            models.UniqueConstraint(fields=["name"], condition=models.Q(study=None), name="one_built_in_per_name"),
        ]

    def __str__(self) -> str:
        return self.name
