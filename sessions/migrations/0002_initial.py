import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('play', '0001_initial'),
        ('studies', '0001_initial'),
    ]

    operations = [
        migrations.CreateModel(
            name='Throttle',
            fields=[
                ('endpoint', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='+', serialize=False, to='studies.endpoint')),
                ('allowed', models.FloatField(help_text="The lowered concurrency; null for the endpoint's own.", null=True)),
                ('slowed_at', models.DateTimeField(null=True)),
                ('held_until', models.DateTimeField(null=True)),
                ('strikes', models.PositiveIntegerField(default=0, help_text='Back-offs since the last reply.')),
                ('failures', models.PositiveIntegerField(default=0, help_text='Those of them in which it was not merely busy.')),
            ],
        ),
        migrations.AddField(
            model_name='modelcall',
            name='turn',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='calls', to='play.turn'),
        ),
        migrations.AddField(
            model_name='payment',
            name='participant',
            field=models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='payment', to='studies.participant'),
        ),
        migrations.AddField(
            model_name='paymentbatch',
            name='study',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='payment_batches', to='studies.study'),
        ),
        migrations.AddField(
            model_name='payment',
            name='batch',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='payments', to='play.paymentbatch'),
        ),
        migrations.AddField(
            model_name='scheduleentry',
            name='condition',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='studies.condition'),
        ),
        migrations.AddField(
            model_name='scheduleentry',
            name='study',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='schedule', to='studies.study'),
        ),
        migrations.AddField(
            model_name='turn',
            name='partner',
            field=models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='play.seat'),
        ),
        migrations.AddField(
            model_name='turn',
            name='seat',
            field=models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='turns', to='play.seat'),
        ),
        migrations.AddField(
            model_name='seat',
            name='endpoint',
            field=models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='seats', to='studies.endpoint'),
        ),
        migrations.AddField(
            model_name='seat',
            name='participant',
            field=models.OneToOneField(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, to='studies.participant'),
        ),
        migrations.AddField(
            model_name='turn',
            name='session',
            field=models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='turns', to='play.session'),
        ),
        migrations.AddField(
            model_name='session',
            name='condition',
            field=models.ForeignKey(on_delete=django.db.models.deletion.RESTRICT, related_name='sessions', to='studies.condition'),
        ),
        migrations.AddField(
            model_name='session',
            name='figure',
            field=models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.RESTRICT, related_name='sessions', to='studies.figure'),
        ),
        migrations.AddField(
            model_name='session',
            name='study',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='sessions', to='studies.study'),
        ),
        migrations.AddField(
            model_name='seat',
            name='session',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='seats', to='play.session'),
        ),
        migrations.AddField(
            model_name='scheduleentry',
            name='session',
            field=models.OneToOneField(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='schedule_entry', to='play.session'),
        ),
        migrations.AddField(
            model_name='round',
            name='session',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='rounds', to='play.session'),
        ),
        migrations.AddField(
            model_name='draw',
            name='session',
            field=models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='draw', to='play.session'),
        ),
        migrations.AddField(
            model_name='sweep',
            name='study',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='sweeps', to='studies.study'),
        ),
        migrations.AddField(
            model_name='session',
            name='sweep',
            field=models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.RESTRICT, related_name='sessions', to='play.sweep'),
        ),
        migrations.CreateModel(
            name='Lease',
            fields=[
                ('turn', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='lease', serialize=False, to='play.turn')),
                ('holder', models.CharField(max_length=32)),
                ('expires_at', models.DateTimeField()),
                ('endpoint', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='studies.endpoint')),
            ],
        ),
        migrations.AddIndex(
            model_name='turn',
            index=models.Index(fields=['session', 'round'], name='turns_by_round'),
        ),
        migrations.AddIndex(
            model_name='turn',
            index=models.Index(condition=models.Q(('settled_at', None)), fields=['session', 'settled_at'], name='turns_unsettled'),
        ),
        migrations.AddIndex(
            model_name='turn',
            index=models.Index(condition=models.Q(('status', 'open')), fields=['status', 'id'], name='turns_open'),
        ),
        migrations.AddConstraint(
            model_name='turn',
            constraint=models.UniqueConstraint(fields=('seat', 'round'), name='one_turn_per_round'),
        ),
        migrations.AddConstraint(
            model_name='seat',
            constraint=models.UniqueConstraint(fields=('session', 'name'), name='one_seat_per_name'),
        ),
        migrations.AddConstraint(
            model_name='scheduleentry',
            constraint=models.UniqueConstraint(fields=('study', 'block', 'position'), name='one_entry_per_place'),
        ),
        migrations.AddConstraint(
            model_name='round',
            constraint=models.UniqueConstraint(fields=('session', 'number'), name='one_round_per_number'),
        ),
        migrations.AddConstraint(
            model_name='session',
            constraint=models.UniqueConstraint(fields=('study', 'name'), name='one_session_per_name'),
        ),
    ]
