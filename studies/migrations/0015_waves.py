import django.db.models.deletion
from decimal import Decimal
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("studies", "0014_parts"),
    ]

    operations = [
        migrations.CreateModel(
            name="WaveVisit",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("opens_at", models.DateTimeField()),
                ("closes_at", models.DateTimeField()),
                ("pay", models.DecimalField(decimal_places=2, max_digits=9)),
                ("began_at", models.DateTimeField(blank=True, null=True)),
                ("finished_at", models.DateTimeField(blank=True, null=True)),
                (
                    "listing_id",
                    models.CharField(blank=True, help_text="The recruiter's study that invites them.", max_length=200),
                ),
                (
                    "by_recruiter",
                    models.BooleanField(default=False, help_text="They came by that study, whose reward is their pay."),
                ),
                (
                    "submission_status",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("RESERVED", "Reserved"),
                            ("ACTIVE", "Active"),
                            ("TIMED-OUT", "Timed Out"),
                            ("AWAITING REVIEW", "Awaiting Review"),
                            ("APPROVED", "Approved"),
                            ("PARTIALLY APPROVED", "Partially Approved"),
                            ("RETURNED", "Returned"),
                            ("REJECTED", "Rejected"),
                            ("SCREENED OUT", "Screened Out"),
                            ("UNKNOWN", "Unknown"),
                        ],
                        max_length=20,
                    ),
                ),
                (
                    "reward",
                    models.DecimalField(
                        decimal_places=2,
                        default=Decimal("0.00"),
                        help_text="What the recruiter has paid for it.",
                        max_digits=9,
                    ),
                ),
                (
                    "asked_at",
                    models.DateTimeField(
                        blank=True, help_text="When the site asked for approval or a return.", null=True
                    ),
                ),
                (
                    "participant",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="wave_visits",
                        to="studies.participant",
                    ),
                ),
                (
                    "wave",
                    models.ForeignKey(
                        help_text="Its first part.",
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="visits",
                        to="studies.part",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
                "constraints": [models.UniqueConstraint(fields=("participant", "wave"), name="one_visit_per_wave")],
            },
        ),
    ]
