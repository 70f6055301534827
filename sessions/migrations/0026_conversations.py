import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('play', '0025_one_queue'),
    ]

    operations = [
        migrations.CreateModel(
            name='Announcement',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('round', models.IntegerField()),
                ('group', models.PositiveIntegerField()),
                ('after', models.PositiveIntegerField(help_text="The number of the session's last message before it.")),
                ('seconds', models.FloatField(help_text='Since the conversation opened, without pauses.')),
                ('text', models.TextField()),
                ('created_at', models.DateTimeField(auto_now_add=True)),
            ],
            options={
                'ordering': ['id'],
            },
        ),
        migrations.RemoveConstraint(
            model_name='turn',
            name='one_turn_per_step',
        ),
        migrations.AddField(
            model_name='session',
            name='last_message',
            field=models.PositiveIntegerField(db_default=0, default=0, help_text="The latest message's number."),
        ),
        migrations.AddField(
            model_name='session',
            name='resumed_at',
            field=models.DateTimeField(blank=True, help_text='The end of the last pause, outage or step of the system clock.', null=True),
        ),
        migrations.AddField(
            model_name='turn',
            name='asked',
            field=models.FloatField(blank=True, help_text='When in its conversation a machine was asked.', null=True),
        ),
        migrations.AddField(
            model_name='turn',
            name='asked_length',
            field=models.PositiveIntegerField(blank=True, help_text='Asked of an agent, in characters.', null=True),
        ),
        migrations.AddField(
            model_name='turn',
            name='client_key',
            field=models.CharField(blank=True, db_default='', default='', help_text="The browser's idempotency key for a message.", max_length=40),
        ),
        migrations.AddField(
            model_name='turn',
            name='message',
            field=models.PositiveIntegerField(blank=True, help_text='Its number in the session, once released.', null=True),
        ),
        migrations.AddField(
            model_name='turn',
            name='repeat',
            field=models.PositiveIntegerField(db_default=0, default=0, help_text="0 for the seat's own turn of the step."),
        ),
        migrations.AddField(
            model_name='turn',
            name='seconds',
            field=models.FloatField(blank=True, help_text='Since its conversation opened, without pauses.', null=True),
        ),
        migrations.AddField(
            model_name='turn',
            name='seen',
            field=models.PositiveIntegerField(blank=True, help_text='The last message that its author had seen.', null=True),
        ),
        migrations.AlterField(
            model_name='turn',
            name='status',
            field=models.CharField(choices=[('waiting', 'Waiting'), ('open', 'Open'), ('answered', 'Answered'), ('missed', 'Missed'), ('failed', 'Failed'), ('skipped', 'Skipped'), ('passed', 'Passed'), ('cancelled', 'Cancelled')], default='waiting', max_length=10),
        ),
        migrations.AddConstraint(
            model_name='turn',
            constraint=models.UniqueConstraint(fields=('seat', 'round', 'step', 'repeat'), name='one_turn_per_repeat'),
        ),
        migrations.AddConstraint(
            model_name='turn',
            constraint=models.UniqueConstraint(condition=models.Q(('message__isnull', False)), fields=('session', 'message'), name='one_message_per_number'),
        ),
        migrations.AddConstraint(
            model_name='turn',
            constraint=models.UniqueConstraint(condition=models.Q(('client_key', ''), _negated=True), fields=('seat', 'client_key'), name='one_message_per_key'),
        ),
        migrations.AddField(
            model_name='announcement',
            name='session',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='announcements', to='play.session'),
        ),
    ]
