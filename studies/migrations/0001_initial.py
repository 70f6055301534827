import django.contrib.auth.models
import django.contrib.auth.validators
import django.core.validators
import django.db.models.deletion
import django.utils.timezone
import studies.models.participant
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('auth', '0012_alter_user_first_name_max_length'),
    ]

    operations = [
        migrations.CreateModel(
            name='AuditHead',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('number', models.BigIntegerField(default=0)),
                ('hash', models.CharField(default='0000000000000000000000000000000000000000000000000000000000000000', max_length=64)),
            ],
        ),
        migrations.CreateModel(
            name='Endpoint',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=100, unique=True)),
                ('url', models.CharField(max_length=500)),
                ('model', models.CharField(max_length=200)),
                ('concurrency', models.PositiveIntegerField(default=8)),
                ('is_default', models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name='Study',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=200)),
                ('slug', models.SlugField(help_text='The short name in links: /join/SLUG/.', max_length=60, unique=True)),
                ('seed', models.PositiveIntegerField(default=1, help_text='Every random draw of the study follows from this number.', validators=[django.core.validators.MaxValueValidator(2147483647)])),
                ('sessions_per_condition', models.PositiveIntegerField(default=1, help_text='Conditions are compared session by session, so a test needs at least two.', validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(1000)])),
                ('origin', models.CharField(choices=[('designed', 'Designed'), ('demo', 'Demo'), ('imported', 'Imported')], default='designed', editable=False, max_length=10)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
            ],
            options={
                'verbose_name_plural': 'studies',
                'ordering': ['id'],
            },
        ),
        migrations.CreateModel(
            name='User',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('password', models.CharField(max_length=128, verbose_name='password')),
                ('last_login', models.DateTimeField(blank=True, null=True, verbose_name='last login')),
                ('is_superuser', models.BooleanField(default=False, help_text='Designates that this user has all permissions without explicitly assigning them.', verbose_name='superuser status')),
                ('username', models.CharField(error_messages={'unique': 'A user with that username already exists.'}, help_text='Required. 150 characters or fewer. Letters, digits and @/./+/-/_ only.', max_length=150, unique=True, validators=[django.contrib.auth.validators.UnicodeUsernameValidator()], verbose_name='username')),
                ('first_name', models.CharField(blank=True, max_length=150, verbose_name='first name')),
                ('last_name', models.CharField(blank=True, max_length=150, verbose_name='last name')),
                ('email', models.EmailField(blank=True, max_length=254, verbose_name='email address')),
                ('is_staff', models.BooleanField(default=False, help_text='Designates whether the user can log into this admin site.', verbose_name='staff status')),
                ('is_active', models.BooleanField(default=True, help_text='Designates whether this user should be treated as active. Unselect this instead of deleting accounts.', verbose_name='active')),
                ('date_joined', models.DateTimeField(default=django.utils.timezone.now, verbose_name='date joined')),
                ('groups', models.ManyToManyField(blank=True, help_text='The groups this user belongs to. A user will get all permissions granted to each of their groups.', related_name='user_set', related_query_name='user', to='auth.group', verbose_name='groups')),
                ('user_permissions', models.ManyToManyField(blank=True, help_text='Specific permissions for this user.', related_name='user_set', related_query_name='user', to='auth.permission', verbose_name='user permissions')),
            ],
            options={
                'verbose_name': 'user',
                'verbose_name_plural': 'users',
                'abstract': False,
            },
            managers=[
                ('objects', django.contrib.auth.models.UserManager()),
            ],
        ),
        migrations.CreateModel(
            name='Protocol',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('approval_number', models.CharField(max_length=100)),
                ('board', models.CharField(blank=True, max_length=200, verbose_name='ethics board')),
                ('investigator', models.CharField(max_length=200)),
                ('approved_on', models.DateField()),
                ('expires_on', models.DateField(help_text='The last day on which a session may start, in UTC.')),
                ('incomplete_disclosure', models.BooleanField(default=False, help_text='Needed to give players labels (person or AI) that may be false.', verbose_name='incomplete disclosure is approved')),
                ('keep_identifiers_days', models.PositiveIntegerField(blank=True, help_text='Then recruitment ids are deleted. Empty keeps them until they are erased.', null=True, validators=[django.core.validators.MaxValueValidator(36500)], verbose_name='days to keep identifiers')),
                ('keep_responses_days', models.PositiveIntegerField(blank=True, help_text='Then the participant is erased. Empty keeps them until they withdraw.', null=True, validators=[django.core.validators.MaxValueValidator(36500)], verbose_name='days to keep responses')),
                ('endpoints', models.ManyToManyField(blank=True, help_text="The model servers that may receive participants' text, as agents or as judges.", related_name='protocols', to='studies.endpoint', verbose_name='approved endpoints')),
                ('study', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='protocol', to='studies.study')),
            ],
        ),
        migrations.CreateModel(
            name='Participant',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('pseudonym', models.CharField(default=studies.models.participant.new_pseudonym, editable=False, max_length=20, unique=True)),
                ('token', models.CharField(default=studies.models.participant.new_token, editable=False, max_length=40, unique=True)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('study', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='participants', to='studies.study')),
            ],
        ),
        migrations.CreateModel(
            name='FrozenDesign',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('design', models.TextField(help_text='The study file as it then stood.')),
                ('sha256', models.CharField(help_text='The hash of that file, for a preregistration.', max_length=64, verbose_name='SHA-256')),
                ('at', models.DateTimeField()),
                ('study', models.OneToOneField(on_delete=django.db.models.deletion.PROTECT, related_name='frozen_design', to='studies.study')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='FigureChoice',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('low', models.FloatField(default=0.65, validators=[django.core.validators.MinValueValidator(0), django.core.validators.MaxValueValidator(1)], verbose_name='shortlist from')),
                ('high', models.FloatField(default=0.7, validators=[django.core.validators.MinValueValidator(0), django.core.validators.MaxValueValidator(1)], verbose_name='shortlist up to')),
                ('background', models.CharField(default='black', help_text='Black, white, grey or a colour such as #203040, in lower case. Use the one that players will see.', max_length=7, validators=[django.core.validators.RegexValidator('^(black|white|grey|#[0-9a-fA-F]{6})\\Z')])),
                ('model', models.CharField(blank=True, help_text="Empty means the endpoint's own model.", max_length=200)),
                ('prompt', models.TextField(default='Describe the figure in one short sentence.', max_length=2000)),
                ('samples', models.PositiveIntegerField(default=10, validators=[django.core.validators.MinValueValidator(2), django.core.validators.MaxValueValidator(100)], verbose_name='descriptions per figure')),
                ('temperature', models.FloatField(default=0.7, help_text='At 0 a model repeats itself, and every figure looks unambiguous.', validators=[django.core.validators.MinValueValidator(0), django.core.validators.MaxValueValidator(2)])),
                ('max_tokens', models.PositiveIntegerField(default=100, validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(100000)], verbose_name='reply tokens')),
                ('endpoint', models.ForeignKey(blank=True, help_text='It must take images.', null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='studies.endpoint')),
                ('study', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='figure_choice', to='studies.study')),
            ],
        ),
        migrations.CreateModel(
            name='Figure',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=100)),
                ('png', models.BinaryField()),
                ('descriptions', models.JSONField(blank=True, default=list, help_text='The texts behind the index.')),
                ('described_by', models.CharField(blank=True, help_text='The model or the file that gave them.', max_length=400)),
                ('index', models.FloatField(blank=True, help_text='Their mean pairwise cosine; high is unambiguous.', null=True)),
                ('problem', models.CharField(blank=True, help_text='Why there is no index.', max_length=1000)),
                ('queued_at', models.DateTimeField(blank=True, help_text='Since when it waits for its index.', null=True)),
                ('study', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='figures', to='studies.study')),
            ],
        ),
        migrations.CreateModel(
            name='Condition',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=200)),
                ('game', models.CharField(default='description', max_length=30)),
                ('values', models.JSONField(default=dict, help_text="The game's settings, as its schema validated them.")),
                ('study', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='conditions', to='studies.study')),
            ],
            options={
                'ordering': ['id'],
            },
        ),
        migrations.CreateModel(
            name='AuditEntry',
            fields=[
                ('id', models.BigIntegerField(primary_key=True, serialize=False, verbose_name='number')),
                ('actor', models.CharField(blank=True, help_text='Empty for the product itself or its command line.', max_length=150)),
                ('action', models.CharField(max_length=60)),
                ('details', models.JSONField(default=dict)),
                ('at', models.DateTimeField()),
                ('previous', models.CharField(max_length=64, verbose_name='previous hash')),
                ('hash', models.CharField(max_length=64)),
                ('study', models.ForeignKey(db_constraint=False, null=True, on_delete=django.db.models.deletion.DO_NOTHING, related_name='audit_entries', to='studies.study')),
            ],
            options={
                'verbose_name_plural': 'audit log',
                'ordering': ['id'],
            },
        ),
        migrations.CreateModel(
            name='Amendment',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('design', models.TextField(help_text='The study file as it then stood.')),
                ('sha256', models.CharField(help_text='The hash of that file, for a preregistration.', max_length=64, verbose_name='SHA-256')),
                ('at', models.DateTimeField()),
                ('number', models.PositiveIntegerField()),
                ('change', models.CharField(max_length=300)),
                ('reason', models.TextField(max_length=2000)),
                ('actor', models.CharField(blank=True, max_length=150, verbose_name='made by')),
                ('study', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='amendments', to='studies.study')),
            ],
            options={
                'ordering': ['id'],
            },
        ),
        migrations.CreateModel(
            name='Verdict',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('is_suitable', models.BooleanField()),
                ('note', models.CharField(blank=True, max_length=500)),
                ('at', models.DateTimeField(auto_now_add=True)),
                ('figure', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='verdicts', to='studies.figure')),
                ('reviewer', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL)),
            ],
            options={
                'ordering': ['id'],
            },
        ),
        migrations.CreateModel(
            name='Withdrawal',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('source', models.CharField(choices=[('participant', 'The participant withdrew'), ('researcher', 'A researcher erased them'), ('retention', 'The retention period ended')], max_length=12)),
                ('at', models.DateTimeField()),
                ('purged_at', models.DateTimeField(blank=True, help_text="When stored files and the database's free pages were cleared too.", null=True)),
                ('participant', models.OneToOneField(on_delete=django.db.models.deletion.PROTECT, related_name='withdrawal', to='studies.participant')),
            ],
            options={
                'ordering': ['id'],
            },
        ),
        migrations.CreateModel(
            name='Membership',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('role', models.CharField(choices=[('owner', 'Owner'), ('experimenter', 'Experimenter'), ('analyst', 'Analyst'), ('auditor', 'Auditor')], help_text='An owner does everything. An experimenter designs and runs. An analyst reads pseudonymised data. An auditor reads the protocol, consents and log, and no responses.', max_length=20)),
                ('sees_identifiers', models.BooleanField(default=False, help_text='Recruitment ids and payment files. For owners and experimenters; each view is logged.')),
                ('expires_at', models.DateTimeField(blank=True, help_text='The role ends then (UTC). Empty means never.', null=True)),
                ('user', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='memberships', to=settings.AUTH_USER_MODEL)),
                ('study', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='team', to='studies.study')),
            ],
            options={
                'verbose_name': 'team role',
                'ordering': ['id'],
                'constraints': [models.UniqueConstraint(fields=('study', 'user'), name='one_role_per_study')],
            },
        ),
        migrations.AddConstraint(
            model_name='figure',
            constraint=models.UniqueConstraint(fields=('study', 'name'), name='one_figure_per_name'),
        ),
        migrations.AddConstraint(
            model_name='figure',
            constraint=models.UniqueConstraint(condition=models.Q(('study', None)), fields=('name',), name='one_built_in_per_name'),
        ),
        migrations.AddConstraint(
            model_name='condition',
            constraint=models.UniqueConstraint(fields=('study', 'name'), name='one_condition_per_name'),
        ),
        migrations.AddConstraint(
            model_name='amendment',
            constraint=models.UniqueConstraint(fields=('study', 'number'), name='one_amendment_per_number'),
        ),
        migrations.AddConstraint(
            model_name='verdict',
            constraint=models.UniqueConstraint(fields=('figure', 'reviewer'), name='one_verdict_per_reviewer'),
        ),
    ]
