import django.utils.timezone
import uuid
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
    ]

    operations = [
        migrations.CreateModel(
            name='Draw',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('called_at', models.DateTimeField(blank=True, help_text='Everyone drawn gave a sign of life after this.', null=True)),
                ('drawn_at', models.DateTimeField(blank=True, null=True)),
                ('present', models.JSONField(default=list, help_text='Pseudonyms, sorted.')),
                ('seated', models.JSONField(default=list, help_text="Pseudonyms, in the order drawn from the session's seed.")),
            ],
        ),
        migrations.CreateModel(
            name='Turn',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('round', models.IntegerField()),
                ('told', models.CharField(blank=True, help_text='What it was told of its partner: human, ai or nothing.', max_length=5)),
                ('status', models.CharField(choices=[('waiting', 'Waiting'), ('open', 'Open'), ('answered', 'Answered'), ('missed', 'Missed'), ('failed', 'Failed'), ('cancelled', 'Cancelled')], default='waiting', max_length=10)),
                ('text', models.TextField(blank=True)),
                ('draft', models.TextField(blank=True)),
                ('is_hidden', models.BooleanField(default=False, help_text='The researcher hid the text from the other players.')),
                ('embedding', models.BinaryField(help_text='A cache, kept only until the turn is settled.', null=True)),
                ('similarity', models.FloatField(blank=True, null=True)),
                ('payoff', models.FloatField(blank=True, null=True)),
                ('total', models.FloatField(blank=True, null=True)),
                ('stance', models.SmallIntegerField(blank=True, null=True)),
                ('proposed_stance', models.SmallIntegerField(blank=True, null=True)),
                ('opened_at', models.DateTimeField(blank=True, null=True)),
                ('deadline', models.DateTimeField(blank=True, null=True)),
                ('answered_at', models.DateTimeField(blank=True, null=True)),
                ('held_until', models.DateTimeField(blank=True, help_text="An agent's outcome counts only from then.", null=True)),
                ('settled_at', models.DateTimeField(blank=True, null=True)),
            ],
        ),
        migrations.CreateModel(
            name='ModelCall',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('attempt', models.PositiveIntegerField(default=1)),
                ('model', models.CharField(blank=True, help_text='As the server named it, or else as asked for.', max_length=200)),
                ('parameters', models.JSONField(default=dict, help_text='The settings that were sent, after any adjustment.')),
                ('prompt_hash', models.CharField(blank=True, help_text="SHA-256 of the prompt's text and image.", max_length=64)),
                ('outcome', models.CharField(choices=[('answered', 'Answered'), ('unreadable', 'Unreadable'), ('late', 'Late'), ('error', 'Error'), ('abandoned', 'Abandoned')], default='answered', max_length=10)),
                ('fault', models.CharField(blank=True, help_text='The kind of error.', max_length=12)),
                ('detail', models.TextField(blank=True, help_text='Why the attempt failed. It may quote the server.')),
                ('reply', models.TextField(blank=True)),
                ('finish_reason', models.CharField(blank=True, max_length=30)),
                ('is_truncated', models.BooleanField(default=False, help_text='The server counted far too few prompt tokens.')),
                ('prompt_tokens', models.PositiveIntegerField(blank=True, null=True)),
                ('completion_tokens', models.PositiveIntegerField(blank=True, null=True)),
                ('started_at', models.DateTimeField(null=True)),
                ('seconds', models.FloatField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name='Payment',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('amount', models.DecimalField(decimal_places=2, max_digits=12)),
            ],
        ),
        migrations.CreateModel(
            name='PaymentBatch',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('channel', models.CharField(choices=[('prolific', 'Prolific bonus'), ('direct', 'Paid directly')], max_length=10)),
                ('currency', models.CharField(max_length=3)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('downloaded_at', models.DateTimeField(blank=True, null=True)),
                ('paid_at', models.DateTimeField(blank=True, null=True)),
            ],
            options={
                'verbose_name_plural': 'payment batches',
                'ordering': ['id'],
            },
        ),
        migrations.CreateModel(
            name='Pulse',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('at', models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name='Round',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('number', models.IntegerField()),
                ('players', models.PositiveIntegerField()),
                ('agents', models.PositiveIntegerField()),
                ('opened_at', models.DateTimeField(null=True)),
                ('settled_at', models.DateTimeField(null=True)),
            ],
            options={
                'ordering': ['id'],
            },
        ),
        migrations.CreateModel(
            name='ScheduleEntry',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('block', models.PositiveIntegerField()),
                ('position', models.PositiveIntegerField(help_text='Within the block, from 1.')),
                ('drawn_at', models.DateTimeField(auto_now_add=True)),
            ],
            options={
                'verbose_name_plural': 'schedule',
                'ordering': ['block', 'position'],
            },
        ),
        migrations.CreateModel(
            name='Seat',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('position', models.PositiveIntegerField(help_text='The place in the network, from 1. A replacement inherits it.')),
                ('name', models.CharField(max_length=200)),
                ('kind', models.CharField(blank=True, choices=[('human', 'Human'), ('agent', 'Agent'), ('scripted', 'Scripted')], max_length=10)),
                ('model', models.CharField(blank=True, max_length=200)),
                ('neighbours', models.JSONField(blank=True, help_text='The positions that it can meet; null for all.', null=True)),
                ('role', models.CharField(blank=True, max_length=12)),
                ('label', models.CharField(blank=True, help_text='What its neighbours are told: human, ai or nothing.', max_length=5)),
                ('stance', models.SmallIntegerField(blank=True, null=True)),
                ('total', models.FloatField(default=0)),
                ('byes', models.PositiveIntegerField(default=0, help_text='Rounds without a partner.')),
                ('missed_in_a_row', models.PositiveIntegerField(default=0)),
                ('seen_at', models.DateTimeField(blank=True, null=True)),
                ('left_at', models.DateTimeField(blank=True, null=True)),
                ('departure', models.CharField(blank=True, choices=[('dropped', 'Dropped'), ('removed', 'Removed'), ('withdrawn', 'Withdrawn')], max_length=10)),
                ('excluded_at', models.DateTimeField(blank=True, null=True)),
                ('exclusion_reason', models.CharField(blank=True, max_length=300)),
            ],
            options={
                'ordering': ['id'],
            },
        ),
        migrations.CreateModel(
            name='Session',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=200)),
                ('run', models.PositiveIntegerField(default=1, help_text="Which of the condition's sessions this is, from 1.")),
                ('purpose', models.CharField(choices=[('live', 'Live'), ('rehearsal', 'Rehearsal'), ('simulation', 'Simulation'), ('imported', 'Imported')], default='live', max_length=12)),
                ('is_rehearsal', models.BooleanField(default=False, help_text='A rehearsal, or a session with a scripted seat.')),
                ('status', models.CharField(choices=[('lobby', 'Lobby'), ('running', 'Running'), ('paused', 'Paused'), ('finished', 'Finished'), ('aborted', 'Aborted'), ('cancelled', 'Cancelled')], db_index=True, default='lobby', max_length=10)),
                ('end_reason', models.CharField(blank=True, max_length=300)),
                ('seed', models.BigIntegerField(default=0)),
                ('design', models.JSONField(default=dict, help_text='The game, settings, seeds and versions, frozen at opening.')),
                ('round', models.IntegerField(blank=True, help_text='The latest round that any seat has reached.', null=True)),
                ('version', models.PositiveIntegerField(default=0, help_text='Grows whenever what players see may have changed.')),
                ('notice', models.CharField(blank=True, help_text="The researcher's message to all players.", max_length=1000)),
                ('alert', models.CharField(blank=True, help_text='A fault that the monitor should show.', max_length=1000)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('started_at', models.DateTimeField(blank=True, null=True)),
                ('paused_at', models.DateTimeField(blank=True, null=True)),
                ('ended_at', models.DateTimeField(blank=True, null=True)),
                ('excluded_at', models.DateTimeField(blank=True, null=True)),
                ('exclusion_reason', models.CharField(blank=True, max_length=300)),
            ],
            options={
                'ordering': ['id'],
            },
        ),
        migrations.CreateModel(
            name='Sweep',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('uuid', models.UUIDField(default=uuid.uuid4, editable=False, unique=True)),
                ('status', models.CharField(choices=[('running', 'Running'), ('paused', 'Paused'), ('finished', 'Finished'), ('cancelled', 'Cancelled')], default='running', max_length=10)),
                ('reason', models.CharField(blank=True, help_text='Why it stopped by itself.', max_length=1000)),
                ('max_calls', models.PositiveBigIntegerField(blank=True, null=True, verbose_name='cap on calls')),
                ('max_tokens', models.PositiveBigIntegerField(blank=True, null=True, verbose_name='cap on tokens')),
                ('max_cost', models.FloatField(blank=True, null=True, verbose_name='cap on cost')),
                ('calls', models.PositiveBigIntegerField(default=0, help_text='Those that a server may have charged for.')),
                ('tokens', models.PositiveBigIntegerField(default=0)),
                ('cost', models.FloatField(default=0)),
                ('largest_call_tokens', models.PositiveIntegerField(default=0, help_text='Set aside for each call under way.')),
                ('largest_call_cost', models.FloatField(default=0)),
                ('planned_turns', models.PositiveBigIntegerField(default=0, help_text='Turns that ask a model.')),
                ('done_turns', models.PositiveBigIntegerField(default=0)),
                ('done_at_resume', models.PositiveBigIntegerField(default=0)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('resumed_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('ended_at', models.DateTimeField(blank=True, null=True)),
                ('watched_until', models.DateTimeField(blank=True, help_text="A command's sweep runs only while the command keeps moving this on.", null=True)),
            ],
            options={
                'ordering': ['id'],
            },
        ),
    ]
