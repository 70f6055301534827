import django.core.validators
import django.db.models.deletion
from decimal import Decimal
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('studies', '0013_endpoint_cache_prices'),
    ]

    operations = [
        migrations.AddField(
            model_name='condition',
            name='other_games',
            field=models.JSONField(blank=True, default=dict, help_text='The `game` and `values` of each game after the first listed, by part.'),
        ),
        migrations.AddField(
            model_name='participant',
            name='part',
            field=models.CharField(blank=True, db_default='', default='', help_text='The part that they are at.', max_length=30),
        ),
        migrations.AlterField(
            model_name='participant',
            name='step',
            field=models.CharField(choices=[('invited', 'Invited'), ('consent', 'Consent'), ('screening', 'Screening'), ('review', 'Waiting for review'), ('booking', 'Booking'), ('before', 'Questionnaire before the game'), ('instructions', 'Instructions'), ('lobby', 'Lobby'), ('game', 'Game'), ('after', 'Questionnaire after the game'), ('briefing', 'Instructions for the next game'), ('waiting', 'Waiting for the next game'), ('ratings', 'Rating their own rounds'), ('debrief', 'Debrief'), ('exit', 'Last page')], db_index=True, default='consent', max_length=12),
        ),
        migrations.CreateModel(
            name='Part',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('position', models.PositiveSmallIntegerField(default=0)),
                ('name', models.CharField(help_text='Its name in the data.', max_length=30, validators=[django.core.validators.RegexValidator('\\A[a-z][a-z0-9_]*\\Z', 'Use small letters, digits and _, starting with a letter.')])),
                ('kind', models.CharField(choices=[('game', 'Game'), ('questionnaire', 'Questionnaire'), ('page', 'Page of text')], max_length=13)),
                ('title', models.CharField(blank=True, max_length=200)),
                ('text', models.TextField(blank=True, help_text='What a page says, as Markdown.', max_length=20000)),
                ('is_counterbalanced', models.BooleanField(default=False, help_text='Sessions take the orders of such parts in turn.', verbose_name='counterbalanced')),
                ('game', models.CharField(blank=True, max_length=30)),
                ('regroup', models.BooleanField(default=False, help_text='Otherwise the groups of the game before stay together.', verbose_name='draw new groups')),
                ('match', models.JSONField(blank=True, default=dict, help_text='How its groups are formed from an earlier answer.')),
                ('wait_minutes', models.PositiveSmallIntegerField(default=5, help_text='How long people wait for the rest of their session, at most.', validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(60)])),
                ('after_days', models.PositiveSmallIntegerField(default=0, help_text='A later wave begins here, this many days after the visit.', validators=[django.core.validators.MinValueValidator(0), django.core.validators.MaxValueValidator(730)])),
                ('open_days', models.PositiveSmallIntegerField(default=7, help_text='For how many days that wave stays open.', validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(365)])),
                ('pay', models.DecimalField(decimal_places=2, default=Decimal('0.00'), help_text="For finishing that wave, in the conditions' currency.", max_digits=9, validators=[django.core.validators.MinValueValidator(0)])),
                ('study', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='parts', to='studies.study')),
            ],
            options={
                'ordering': ['position', 'id'],
                'constraints': [models.UniqueConstraint(fields=('study', 'name'), name='one_part_per_name')],
            },
        ),
    ]
