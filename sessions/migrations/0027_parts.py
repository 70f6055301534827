import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('play', '0026_conversations'),
        ('studies', '0014_parts'),
    ]

    operations = [
        migrations.RemoveConstraint(
            model_name='session',
            name='one_session_per_name',
        ),
        migrations.AddField(
            model_name='seat',
            name='group',
            field=models.PositiveIntegerField(blank=True, help_text='Where the session is split for a whole game.', null=True),
        ),
        migrations.AddField(
            model_name='seat',
            name='ready_at',
            field=models.DateTimeField(blank=True, help_text='When its player began to wait for this game.', null=True),
        ),
        migrations.AddField(
            model_name='seat',
            name='waited',
            field=models.DurationField(blank=True, help_text='How long they waited for it, once that is over.', null=True),
        ),
        migrations.AddField(
            model_name='session',
            name='first',
            field=models.ForeignKey(blank=True, help_text='Null for the first game.', null=True, on_delete=django.db.models.deletion.CASCADE, related_name='later', to='play.session'),
        ),
        migrations.AddField(
            model_name='session',
            name='part',
            field=models.CharField(blank=True, db_default='', default='', help_text='Empty without parts.', max_length=30),
        ),
        migrations.AddField(
            model_name='session',
            name='part_number',
            field=models.PositiveSmallIntegerField(db_default=1, default=1, help_text='In the order played, from 1.'),
        ),
        migrations.AlterField(
            model_name='seat',
            name='participant',
            field=models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='seats', related_query_name='seat', to='studies.participant'),
        ),
        migrations.AlterField(
            model_name='session',
            name='status',
            field=models.CharField(choices=[('lobby', 'Lobby'), ('waiting', 'Waiting'), ('running', 'Running'), ('paused', 'Paused'), ('finished', 'Finished'), ('aborted', 'Aborted'), ('cancelled', 'Cancelled')], db_index=True, default='lobby', max_length=10),
        ),
        migrations.AddConstraint(
            model_name='seat',
            constraint=models.UniqueConstraint(fields=('participant', 'session'), name='one_seat_per_game'),
        ),
        migrations.AddConstraint(
            model_name='session',
            constraint=models.UniqueConstraint(fields=('study', 'name', 'part'), name='one_game_per_session_and_part'),
        ),
    ]
