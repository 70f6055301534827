import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
    ]

    operations = [
        migrations.CreateModel(
            name='ApiToken',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(help_text='Where it is used, so that you know which one to revoke.', max_length=100)),
                ('may_act', models.BooleanField(default=False, help_text='It may also start a simulation, recompute and erase, as far as your role allows.')),
                ('sha256', models.CharField(max_length=64, unique=True)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('expires_at', models.DateTimeField()),
                ('revoked_at', models.DateTimeField(null=True)),
                ('used_at', models.DateTimeField(null=True, verbose_name='last used')),
                ('parent', models.ForeignKey(help_text='The token that created its study.', null=True, on_delete=django.db.models.deletion.CASCADE, related_name='children', to='governance.apitoken')),
            ],
            options={
                'verbose_name': 'API token',
                'ordering': ['-id'],
            },
        ),
    ]
