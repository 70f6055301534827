"""The ledger and its batches. A model's `app_label` names the app that has its table and its migrations."""

from decimal import Decimal

from django.db import models

from studies.models.audit import AppendOnly


class PaymentBatch(models.Model):
    """People and amounts fixed at one moment, so that what is marked as paid is exactly what was paid."""

    class Channel(models.TextChoices):
        BONUS = "prolific", "Prolific bonus"
        DIRECT = "direct", "Paid directly"

    study = models.ForeignKey("studies.Study", models.CASCADE, related_name="payment_batches")
    channel = models.CharField(max_length=10, choices=Channel)
    currency = models.CharField(max_length=3)
    created_at = models.DateTimeField(auto_now_add=True)
    downloaded_at = models.DateTimeField(null=True, blank=True)
    paid_at = models.DateTimeField(null=True, blank=True)
    bonus_id = models.CharField(max_length=200, blank=True, help_text="Prolific's id of the bonus set up for it.")
    bonus_seal = models.CharField(max_length=64, blank=True, help_text="A digest of that bonus's people and amounts.")
    sent_at = models.DateTimeField(null=True, blank=True, help_text="Stored before Prolific is told to pay.")

    class Meta:
        app_label = "play"
        ordering = ["id"]
        verbose_name_plural = "payment batches"

    def __str__(self) -> str:
        return f"Batch {self.pk}"


class Payment(models.Model):
    """One person's line in a batch. It becomes entries of the ledger when the batch is marked as paid."""

    batch = models.ForeignKey(PaymentBatch, models.CASCADE, related_name="payments")
    participant = models.ForeignKey(
        "studies.Participant", models.CASCADE, related_name="payments", related_query_name="payment"
    )
    amount = models.DecimalField(max_digits=12, decimal_places=2)
    fee = models.DecimalField(
        max_digits=12, decimal_places=2, default=Decimal("0.00"), help_text="The part of the amount that is their fee."
    )

    class Meta:
        app_label = "play"
        constraints = [models.UniqueConstraint(fields=["batch", "participant"], name="one_line_per_person")]

    def __str__(self) -> str:
        return f"Payment {self.pk}"


class LedgerEntry(AppendOnly):
    """An amount that someone is owed or has received. A fee that is left to approval is noted, and is neither."""

    class Kind(models.TextChoices):
        OWED = "owed"
        PAID = "paid", "Paid in a batch"
        REWARD = "reward", "Paid by the recruiter for a submission that it approved or screened out"
        BY_HAND = "by_hand", "Paid as a bonus through the recruiter, outside the batches that are marked as paid"
        APPROVAL = "approval", "Left to Prolific, which has not paid it yet"

    RECEIVED = (Kind.PAID, Kind.REWARD, Kind.BY_HAND)

    class Reason(models.TextChoices):
        BASE_FEE = "base_fee", "Base fee"
        BONUS = "bonus"
        WAITING_PAY = "waiting_pay", "Waiting pay"
        SCREENING_PAY = "screening_pay", "Screening pay"
        WAVE_PAY = "wave_pay", "Pay for later waves"

    participant = models.ForeignKey("studies.Participant", models.PROTECT, related_name="ledger")
    kind = models.CharField(max_length=10, choices=Kind)
    reason = models.CharField(max_length=14, choices=Reason)
    amount = models.DecimalField(max_digits=12, decimal_places=2)
    currency = models.CharField(max_length=3)
    on_top_of = models.DecimalField(
        max_digits=12,
        decimal_places=2,
        default=Decimal("0.00"),
        help_text="What they were already owed for this reason, so that two processes cannot enter the same rise.",
    )
    # No constraint: the entries of a discarded batch keep its number.
    batch = models.ForeignKey(
        PaymentBatch, models.DO_NOTHING, null=True, blank=True, db_constraint=False, related_name="entries"
    )
    at = models.DateTimeField(auto_now_add=True)

    class Meta:
        app_label = "play"
        ordering = ["id"]
        verbose_name_plural = "ledger"
        constraints = [
            models.UniqueConstraint(
                fields=["participant", "reason", "on_top_of"], condition=models.Q(kind="owed"), name="owed_once"
            ),
            models.UniqueConstraint(
                fields=["participant", "reason", "batch"], condition=models.Q(kind="paid"), name="paid_once"
            ),
            models.CheckConstraint(
                condition=models.Q(amount__gte=0) | ~models.Q(kind__in=["owed", "paid"]),
                name="owed_and_paid_never_fall",
            ),
        ]

    def __str__(self) -> str:
        return f"Ledger entry {self.pk}"


class PaymentSuspension(models.Model):
    """The study came from a backup whose journal was missing or may be incomplete, so its debts may have been paid."""

    study = models.OneToOneField("studies.Study", models.CASCADE, related_name="payment_suspension")
    known_until = models.DateTimeField(help_text="Payments and erasures after this time are unknown.")

    class Meta:
        app_label = "studies"

    def __str__(self) -> str:
        return f"Payment suspension {self.pk}"

    @property
    def reason(self) -> str:
        return (
            "Payment is suspended: the study was restored from a backup, and no journal says who was paid or erased "
            f"after {self.known_until:%Y-%m-%d %H:%M} UTC."
        )
