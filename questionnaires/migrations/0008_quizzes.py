import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('play', '0027_parts'),
        ('questionnaires', '0007_parts'),
        ('studies', '0014_parts'),
    ]

    operations = [
        migrations.CreateModel(
            name='Attempt',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('try_number', models.PositiveSmallIntegerField()),
                ('number', models.FloatField(blank=True, null=True)),
                ('text', models.TextField(blank=True)),
                ('is_right', models.BooleanField()),
                ('answered_at', models.DateTimeField(default=django.utils.timezone.now)),
            ],
            options={
                'ordering': ['id'],
            },
        ),
        migrations.CreateModel(
            name='Display',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('round', models.PositiveSmallIntegerField(default=0)),
                ('is_shown', models.BooleanField()),
                ('option_order', models.CharField(blank=True, help_text='Their listed positions, as shown: 3 1 2.', max_length=150)),
                ('row_order', models.CharField(blank=True, max_length=150)),
            ],
            options={
                'ordering': ['id'],
            },
        ),
        migrations.RemoveConstraint(
            model_name='interview',
            name='one_interview',
        ),
        migrations.AddField(
            model_name='interview',
            name='try_number',
            field=models.PositiveSmallIntegerField(db_default=1, default=1, help_text='Each try at a quiz is one.'),
        ),
        migrations.AddField(
            model_name='question',
            name='correct',
            field=models.TextField(blank=True, db_default='', default='', help_text='If several, one a line.', max_length=5000, verbose_name='right answer'),
        ),
        migrations.AddField(
            model_name='question',
            name='explanation',
            field=models.CharField(blank=True, db_default='', default='', help_text='Shown after a wrong answer.', max_length=1000),
        ),
        migrations.AddField(
            model_name='question',
            name='show_if',
            field=models.JSONField(blank=True, help_text='The earlier answer on which it depends.', null=True),
        ),
        migrations.AddField(
            model_name='question',
            name='shuffle_options',
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name='question',
            name='shuffle_rows',
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name='questionnaire',
            name='on_failure',
            field=models.CharField(choices=[('continue', 'They see the right answers and go on'), ('screen_out', 'Their visit ends as screened out')], db_default='continue', default='continue', max_length=10, verbose_name='after the last wrong try'),
        ),
        migrations.AddField(
            model_name='questionnaire',
            name='tries',
            field=models.PositiveSmallIntegerField(db_default=2, default=2, help_text='How often a quiz may be handed in. It is passed when every answer is right.', validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(20)]),
        ),
        migrations.AddConstraint(
            model_name='interview',
            constraint=models.UniqueConstraint(fields=('seat', 'questionnaire', 'round', 'try_number'), name='one_interview'),
        ),
        migrations.AddField(
            model_name='attempt',
            name='participant',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='attempts', to='studies.participant'),
        ),
        migrations.AddField(
            model_name='attempt',
            name='question',
            field=models.ForeignKey(on_delete=django.db.models.deletion.RESTRICT, related_name='attempts', to='questionnaires.question'),
        ),
        migrations.AddField(
            model_name='attempt',
            name='seat',
            field=models.ForeignKey(help_text='For an agent.', null=True, on_delete=django.db.models.deletion.CASCADE, related_name='attempts', to='play.seat'),
        ),
        migrations.AddField(
            model_name='display',
            name='participant',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='displays', to='studies.participant'),
        ),
        migrations.AddField(
            model_name='display',
            name='question',
            field=models.ForeignKey(on_delete=django.db.models.deletion.RESTRICT, related_name='displays', to='questionnaires.question'),
        ),
        migrations.AddField(
            model_name='display',
            name='seat',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='displays', to='play.seat'),
        ),
        migrations.AddConstraint(
            model_name='attempt',
            constraint=models.UniqueConstraint(fields=('participant', 'question', 'try_number'), name='one_attempt_per_person'),
        ),
        migrations.AddConstraint(
            model_name='attempt',
            constraint=models.UniqueConstraint(fields=('seat', 'question', 'try_number'), name='one_attempt_per_seat'),
        ),
        migrations.AddConstraint(
            model_name='display',
            constraint=models.UniqueConstraint(fields=('participant', 'question', 'round'), name='one_display_per_person'),
        ),
        migrations.AddConstraint(
            model_name='display',
            constraint=models.UniqueConstraint(fields=('seat', 'question', 'round'), name='one_display_per_seat'),
        ),
    ]
