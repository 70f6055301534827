import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("play", "0027_parts"),
        ("studies", "0015_waves"),
    ]

    operations = [
        migrations.AddField(
            model_name="prolificstudy",
            name="wave",
            field=models.ForeignKey(
                blank=True,
                help_text="Null for the first visit.",
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="studies.part",
            ),
        ),
        migrations.AlterField(
            model_name="ledgerentry",
            name="reason",
            field=models.CharField(
                choices=[
                    ("base_fee", "Base fee"),
                    ("bonus", "Bonus"),
                    ("waiting_pay", "Waiting pay"),
                    ("screening_pay", "Screening pay"),
                    ("wave_pay", "Pay for later waves"),
                ],
                max_length=14,
            ),
        ),
    ]
