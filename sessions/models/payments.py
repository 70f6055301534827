from django.db import models


class PaymentBatch(models.Model):
    """People and amounts fixed at one moment, so that what is marked as paid is exactly what was paid."""

    class Channel(models.TextChoices):
        PROLIFIC = "prolific", "Prolific bonus"
        DIRECT = "direct", "Paid directly"

    study = models.ForeignKey("studies.Study", models.CASCADE, related_name="payment_batches")
    channel = models.CharField(max_length=10, choices=Channel)
    currency = models.CharField(max_length=3)
    created_at = models.DateTimeField(auto_now_add=True)
    downloaded_at = models.DateTimeField(null=True, blank=True)
    paid_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        ordering = ["id"]
        verbose_name_plural = "payment batches"

    def __str__(self) -> str:
        return f"Batch {self.pk}"


class Payment(models.Model):
    """A participant can be in one batch only."""

    batch = models.ForeignKey(PaymentBatch, models.CASCADE, related_name="payments")
    participant = models.OneToOneField("studies.Participant", models.CASCADE, related_name="payment")
    amount = models.DecimalField(max_digits=12, decimal_places=2)

    def __str__(self) -> str:
        return f"Payment {self.pk}"
