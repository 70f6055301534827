from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
    ]

    operations = [
        migrations.CreateModel(
            name='Analysis',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('options', models.JSONField(default=dict, help_text='The values of `analysis.options.Options` that were chosen.')),
                ('include_rehearsals', models.BooleanField(default=False)),
                ('include_excluded', models.BooleanField(default=False)),
                ('judges', models.JSONField(default=list, help_text="The endpoint's name and the model of each judge.")),
                ('judge_scores', models.JSONField(default=list, help_text='Scores by text, from a file.')),
                ('norms', models.JSONField(default=dict, help_text='Concreteness by word, from a file.')),
                ('wanted', models.PositiveIntegerField(default=0, help_text='Grows whenever the data or the options change.')),
                ('reached', models.PositiveIntegerField(default=0, help_text='The `wanted` that the last finished run began with.')),
                ('hinted_at', models.DateTimeField(null=True)),
                ('lease', models.CharField(blank=True, help_text='Only the run that holds this may write.', max_length=32)),
                ('leased_until', models.DateTimeField(null=True)),
                ('attempts', models.PositiveIntegerField(default=0, help_text='Runs begun since one last finished.')),
                ('finished_at', models.DateTimeField(null=True)),
                ('done', models.PositiveIntegerField(default=0)),
                ('total', models.PositiveIntegerField(default=0)),
                ('step', models.TextField(blank=True)),
                ('error', models.TextField(blank=True)),
            ],
            options={
                'verbose_name_plural': 'analyses',
            },
        ),
        migrations.CreateModel(
            name='CachedValue',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('kind', models.CharField(choices=[('session', 'Session'), ('judge', 'Judge')], max_length=10)),
                ('key', models.CharField(max_length=200)),
                ('value', models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name='ImportedAnswers',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('ratings', models.JSONField(default=list)),
                ('reflections', models.JSONField(default=list)),
            ],
            options={
                'verbose_name_plural': 'imported answers',
            },
        ),
        migrations.CreateModel(
            name='Result',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('version', models.PositiveIntegerField(help_text='The `Analysis.wanted` that it answers.')),
                ('input_hash', models.CharField(max_length=64)),
                ('provenance', models.JSONField(help_text='The options, the seed, and the versions of models and packages.')),
                ('computed_at', models.DateTimeField()),
                ('curves', models.JSONField(help_text='Rounds and their consensus, by session.')),
                ('data', models.TextField(help_text='The JSON that `analyse --json` prints.')),
                ('report', models.TextField(help_text='The self-contained HTML report.')),
            ],
        ),
        migrations.CreateModel(
            name='TranscriptUpload',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=200)),
                ('slug', models.SlugField(max_length=60)),
                ('mapping', models.JSONField(default=dict)),
                ('transcript', models.BinaryField()),
                ('ratings', models.BinaryField(null=True)),
                ('reflections', models.BinaryField(null=True)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
            ],
        ),
    ]
