from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("governance", "0008_coder_role")]

    operations = [
        migrations.AlterField(
            model_name="apitoken",
            name="may_act",
            field=models.BooleanField(
                default=False,
                help_text="It may also change, copy and run the study, and erase, as far as your role allows.",
            ),
        ),
    ]
