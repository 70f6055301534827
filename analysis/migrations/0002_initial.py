import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('analysis', '0001_initial'),
        ('play', '0001_initial'),
        ('studies', '0001_initial'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name='analysis',
            name='study',
            field=models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='analysis', to='studies.study'),
        ),
        migrations.AddField(
            model_name='cachedvalue',
            name='study',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='studies.study'),
        ),
        migrations.AddField(
            model_name='importedanswers',
            name='session',
            field=models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='play.session'),
        ),
        migrations.AddField(
            model_name='result',
            name='study',
            field=models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='result', to='studies.study'),
        ),
        migrations.AddField(
            model_name='transcriptupload',
            name='user',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to=settings.AUTH_USER_MODEL),
        ),
        migrations.AddConstraint(
            model_name='cachedvalue',
            constraint=models.UniqueConstraint(fields=('study', 'kind', 'key'), name='one_cached_value_per_key'),
        ),
    ]
