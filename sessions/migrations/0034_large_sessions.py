from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('play', '0033_sessions_by_status_and_sweep'),
        ('studies', '0018_replays'),
    ]

    operations = [
        migrations.AddIndex(
            model_name='seat',
            index=models.Index(fields=['session', 'position'], name='seats_by_position'),
        ),
        migrations.AddIndex(
            model_name='turn',
            index=models.Index(condition=models.Q(('group__isnull', False)), fields=['session', 'round', 'group'], name='turns_by_group'),
        ),
    ]
