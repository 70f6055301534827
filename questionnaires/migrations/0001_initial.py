import django.core.validators
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
    ]

    operations = [
        migrations.CreateModel(
            name='Answer',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('row', models.PositiveSmallIntegerField(default=0, help_text='The row of a matrix, from 1; otherwise 0.')),
                ('number', models.FloatField(blank=True, null=True)),
                ('text', models.TextField(blank=True)),
                ('answered_at', models.DateTimeField(default=django.utils.timezone.now)),
            ],
            options={
                'ordering': ['id'],
            },
        ),
        migrations.CreateModel(
            name='Question',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('position', models.PositiveSmallIntegerField(default=0, help_text='Lower numbers come first.')),
                ('key', models.CharField(help_text='Its name in the data. The analysis reads agreement and ai_leadership, on five points.', max_length=40, validators=[django.core.validators.RegexValidator('\\A[a-z][a-z0-9_]*\\Z', 'Use small letters, digits and _, starting with a letter.')])),
                ('kind', models.CharField(choices=[('likert', 'Likert'), ('choice', 'Choice'), ('slider', 'Slider'), ('matrix', 'Matrix'), ('number', 'Number'), ('text', 'Free text')], default='likert', max_length=6)),
                ('text', models.CharField(max_length=1000)),
                ('required', models.BooleanField(default=True)),
                ('options', models.TextField(blank=True, help_text='One a line, coded 1, 2, 3 and so on. For a slider, the labels of its two ends.', max_length=5000)),
                ('rows', models.TextField(blank=True, help_text='For a matrix: what is rated, one a line.', max_length=5000)),
                ('minimum', models.IntegerField(blank=True, help_text='For a slider or a number.', null=True)),
                ('maximum', models.IntegerField(blank=True, null=True)),
            ],
            options={
                'ordering': ['position', 'id'],
            },
        ),
        migrations.CreateModel(
            name='Questionnaire',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('stage', models.CharField(choices=[('before', 'Before the game'), ('after', 'After the game')], default='after', max_length=6)),
                ('title', models.CharField(max_length=200)),
                ('introduction', models.TextField(blank=True, max_length=5000)),
                ('rates_rounds', models.BooleanField(default=False, help_text='After a description game, each person also rates their own first, middle and last three rounds.', verbose_name='add part 2')),
            ],
            options={
                'ordering': ['id'],
            },
        ),
        migrations.CreateModel(
            name='Rating',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('position', models.PositiveSmallIntegerField(help_text='The order in which it was shown, from 1.')),
                ('judged', models.CharField(blank=True, choices=[('human', 'Human'), ('ai', 'AI'), ('unsure', 'Unsure')], max_length=6)),
                ('willingness', models.PositiveSmallIntegerField(blank=True, help_text='1 to 5.', null=True)),
                ('answered_at', models.DateTimeField(blank=True, null=True)),
            ],
            options={
                'ordering': ['id'],
            },
        ),
        migrations.CreateModel(
            name='Screening',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('sentence', models.TextField(blank=True)),
                ('descriptions', models.TextField(blank=True, help_text='One a line.')),
                ('goal', models.CharField(blank=True, max_length=20)),
                ('faults', models.JSONField(blank=True, default=list, help_text='The rules that the answers broke.')),
                ('verdict', models.CharField(blank=True, choices=[('pending', 'Waiting for review'), ('passed', 'Passed'), ('failed', 'Failed')], help_text='Empty until it is handed in.', max_length=7)),
                ('submitted_at', models.DateTimeField(blank=True, null=True)),
                ('reviewed_at', models.DateTimeField(blank=True, null=True)),
            ],
            options={
                'ordering': ['id'],
            },
        ),
    ]
