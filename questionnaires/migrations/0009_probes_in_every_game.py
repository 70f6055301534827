from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('play', '0028_waves'),
        ('questionnaires', '0008_quizzes'),
        ('studies', '0016_link_parameters_and_excluded_studies'),
    ]

    operations = [
        migrations.RemoveConstraint(
            model_name='answer',
            name='one_answer_per_row',
        ),
        migrations.RemoveConstraint(
            model_name='display',
            name='one_display_per_person',
        ),
        migrations.AddField(
            model_name='answer',
            name='part_number',
            field=models.PositiveSmallIntegerField(db_default=1, default=1, help_text='That of the game in which a person got a probe, which several games can ask. Otherwise 1.'),
        ),
        migrations.AddField(
            model_name='display',
            name='part_number',
            field=models.PositiveSmallIntegerField(db_default=1, default=1, help_text='That of the game in which a person got a probe, which several games can ask. Otherwise 1.'),
        ),
        migrations.AddConstraint(
            model_name='answer',
            constraint=models.UniqueConstraint(fields=('participant', 'question', 'row', 'round', 'part_number'), name='one_answer_per_row'),
        ),
        migrations.AddConstraint(
            model_name='display',
            constraint=models.UniqueConstraint(fields=('participant', 'question', 'round', 'part_number'), name='one_display_per_person'),
        ),
    ]
