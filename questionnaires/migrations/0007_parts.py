import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('questionnaires', '0006_fallback_interview'),
        ('studies', '0014_parts'),
    ]

    operations = [
        migrations.RemoveConstraint(
            model_name='questionnaire',
            name='one_questionnaire_per_stage',
        ),
        migrations.AddField(
            model_name='questionnaire',
            name='part',
            field=models.ForeignKey(blank=True, help_text='The part that it is. For a probe, the game in which it is asked; null means every game.', null=True, on_delete=django.db.models.deletion.CASCADE, related_name='questionnaires', to='studies.part'),
        ),
        migrations.AlterField(
            model_name='questionnaire',
            name='stage',
            field=models.CharField(choices=[('before', 'Before the game'), ('after', 'After the game'), ('probe', 'A probe, after chosen rounds'), ('part', 'A part of the study')], default='after', max_length=6),
        ),
        migrations.AddConstraint(
            model_name='questionnaire',
            constraint=models.UniqueConstraint(condition=models.Q(('stage__in', ['probe', 'part']), _negated=True), fields=('study', 'stage'), name='one_questionnaire_per_stage', violation_error_message='The study already has a questionnaire at this stage.'),
        ),
    ]
