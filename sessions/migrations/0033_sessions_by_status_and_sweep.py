from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("play", "0032_predictions")]

    operations = [
        migrations.AddIndex(
            model_name="session",
            index=models.Index(fields=["status", "sweep", "first", "id"], name="sessions_by_status_and_sweep"),
        ),
    ]
