import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('play', '0002_initial'),
        ('questionnaires', '0001_initial'),
        ('studies', '0001_initial'),
    ]

    operations = [
        migrations.AddField(
            model_name='answer',
            name='participant',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='answers', to='studies.participant'),
        ),
        migrations.AddField(
            model_name='answer',
            name='question',
            field=models.ForeignKey(on_delete=django.db.models.deletion.RESTRICT, related_name='answers', to='questionnaires.question'),
        ),
        migrations.AddField(
            model_name='questionnaire',
            name='study',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='questionnaires', to='studies.study'),
        ),
        migrations.AddField(
            model_name='question',
            name='questionnaire',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='questions', to='questionnaires.questionnaire'),
        ),
        migrations.AddField(
            model_name='rating',
            name='participant',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='ratings', to='studies.participant'),
        ),
        migrations.AddField(
            model_name='rating',
            name='partner_turn',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='play.turn'),
        ),
        migrations.AddField(
            model_name='rating',
            name='turn',
            field=models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='rating', to='play.turn'),
        ),
        migrations.AddField(
            model_name='screening',
            name='participant',
            field=models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='screening', to='studies.participant'),
        ),
        migrations.AddConstraint(
            model_name='answer',
            constraint=models.UniqueConstraint(fields=('participant', 'question', 'row'), name='one_answer_per_row'),
        ),
        migrations.AddConstraint(
            model_name='questionnaire',
            constraint=models.UniqueConstraint(fields=('study', 'stage'), name='one_questionnaire_per_stage', violation_error_message='The study already has a questionnaire at this stage.'),
        ),
        migrations.AddConstraint(
            model_name='question',
            constraint=models.UniqueConstraint(fields=('questionnaire', 'key'), name='one_question_per_key'),
        ),
    ]
