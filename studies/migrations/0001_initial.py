import django.contrib.auth.models
import django.contrib.auth.validators
import django.core.validators
import django.db.models.deletion
import django.utils.timezone
import studies.models.endpoint
import studies.models.participant
from decimal import Decimal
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
            name='Condition',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=200)),
                ('game', models.CharField(default='description', max_length=30)),
                ('values', models.JSONField(default=dict, help_text="The game's settings, as its schema validated them.")),
            ],
            options={
                'ordering': ['id'],
            },
        ),
        migrations.CreateModel(
            name='Endpoint',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(help_text='What conditions and study files call it.', max_length=100, unique=True, validators=[django.core.validators.RegexValidator('\\|', 'A name cannot hold a |.', inverse_match=True)])),
                ('url', models.CharField(help_text="The API's base; it usually ends in /v1.", max_length=500, validators=[studies.models.endpoint.validate_address], verbose_name='address')),
                ('model', models.CharField(blank=True, help_text='Used by conditions that name no model.', max_length=200)),
                ('sealed_key', models.TextField(blank=True, editable=False)),
                ('concurrency', models.PositiveIntegerField(default=8, help_text='The most calls at once, over all workers.', validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(1000)])),
                ('is_default', models.BooleanField(default=False, help_text='Used by conditions that name no endpoint.', verbose_name='default')),
                ('context_tokens', models.PositiveIntegerField(blank=True, help_text="The model's context. A study whose prompt cannot fit is refused.", null=True)),
                ('input_price', models.FloatField(blank=True, help_text='Per million prompt tokens.', null=True, validators=[django.core.validators.MinValueValidator(0)])),
                ('output_price', models.FloatField(blank=True, help_text="Per million reply tokens. Give all endpoints' prices in one currency.", null=True, validators=[django.core.validators.MinValueValidator(0)])),
                ('origin', models.CharField(choices=[('admin', 'Added in the admin'), ('environment', 'Set by COMMONGROUND_LLM_URL'), ('local', 'The small local model, for trying things out')], default='admin', editable=False, max_length=12)),
                ('adjustments', models.JSONField(default=dict, editable=False, help_text='By model, the settings that it refuses.')),
                ('findings', models.JSONField(default=list, editable=False, help_text='The latest check, as (level, text).')),
                ('checked_at', models.DateTimeField(editable=False, null=True)),
            ],
            options={
                'ordering': ['id'],
            },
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
            name='Participant',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('pseudonym', models.CharField(default=studies.models.participant.new_pseudonym, editable=False, max_length=20, unique=True)),
                ('token', models.CharField(default=studies.models.participant.new_token, editable=False, max_length=40, unique=True)),
                ('source', models.CharField(choices=[('open', 'Open link'), ('invitation', 'Invitation'), ('prolific', 'Prolific'), ('sona', 'SONA')], default='open', max_length=10)),
                ('is_rehearsal', models.BooleanField(default=False, help_text='A researcher who walks the path. Never paid.')),
                ('step', models.CharField(choices=[('invited', 'Invited'), ('consent', 'Consent'), ('screening', 'Screening'), ('review', 'Waiting for review'), ('booking', 'Booking'), ('before', 'Questionnaire before the game'), ('instructions', 'Instructions'), ('lobby', 'Lobby'), ('game', 'Game'), ('after', 'Questionnaire after the game'), ('ratings', 'Rating their own rounds'), ('debrief', 'Debrief'), ('exit', 'Last page')], db_index=True, default='consent', max_length=12)),
                ('outcome', models.CharField(blank=True, choices=[('declined', 'Declined'), ('screened_out', 'Screened out'), ('lobby_timeout', 'Lobby timeout'), ('surplus', 'Surplus'), ('dropped', 'Dropped'), ('removed', 'Removed'), ('withdrawn', 'Withdrawn'), ('finished', 'Finished')], help_text='Empty while on the way.', max_length=14)),
                ('currency', models.CharField(blank=True, help_text='Of the pay for an exit before the game.', max_length=3)),
                ('screening_pay', models.DecimalField(decimal_places=2, default=Decimal('0.00'), max_digits=9)),
                ('waiting_pay', models.DecimalField(decimal_places=2, default=Decimal('0.00'), max_digits=9)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('consented_at', models.DateTimeField(blank=True, null=True)),
                ('practised_at', models.DateTimeField(blank=True, null=True)),
                ('ready_at', models.DateTimeField(blank=True, help_text='When the wait in the lobby began.', null=True)),
                ('seen_at', models.DateTimeField(blank=True, help_text='The last sign of life before the game.', null=True)),
                ('debriefed_at', models.DateTimeField(blank=True, null=True)),
                ('completed_at', models.DateTimeField(blank=True, help_text='When they reached their last page.', null=True)),
                ('withdrawn_at', models.DateTimeField(blank=True, null=True)),
                ('rehearsed_condition', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, to='studies.condition')),
                ('study', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='participants', to='studies.study')),
            ],
            options={
                'ordering': ['id'],
            },
        ),
        migrations.CreateModel(
            name='ActivityFlag',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('kind', models.CharField(choices=[('paste', 'Paste'), ('focus', 'Focus lost')], max_length=5)),
                ('round', models.IntegerField(blank=True, null=True)),
                ('at', models.DateTimeField(default=django.utils.timezone.now)),
                ('participant', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='flags', to='studies.participant')),
            ],
            options={
                'ordering': ['id'],
            },
        ),
        migrations.CreateModel(
            name='Recruitment',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('is_open', models.BooleanField(default=True, help_text='Those who have already begun can always go on.', verbose_name='open to newcomers')),
                ('admits', models.CharField(choices=[('anyone', 'Anyone with the link'), ('invitation', 'Invited people only'), ('prolific', 'People from Prolific'), ('sona', 'People from SONA')], default='anyone', help_text='Personal invitations always work.', max_length=10)),
                ('sona_credit_url', models.CharField(blank=True, help_text="SONA's client-side completion URL, as SONA shows it. The survey code is filled in.", max_length=500, validators=[django.core.validators.URLValidator(['https', 'http']), django.core.validators.RegexValidator('survey_code=', 'It must hold survey_code=.')], verbose_name='SONA credit URL')),
                ('screening', models.CharField(choices=[('none', 'No screening'), ('automatic', 'Marked automatically'), ('review-failures', 'A researcher reviews those who fail'), ('review-all', 'A researcher reviews everyone')], default='automatic', max_length=16)),
                ('sentence_words', models.PositiveIntegerField(default=5, help_text='The fewest words in the sentence about the picture.', validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(50)])),
                ('descriptions', models.PositiveIntegerField(default=3, help_text='How many distinct descriptions of a tangram are asked for.', validators=[django.core.validators.MinValueValidator(2), django.core.validators.MaxValueValidator(10)])),
                ('booking', models.BooleanField(default=False, help_text='Those who pass book a time slot and come back for it.')),
                ('wait_minutes', models.PositiveIntegerField(default=15, help_text='Nobody waits in the lobby for longer.', validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(240)])),
                ('short_start', models.PositiveIntegerField(default=0, help_text='When the wait is over, start with empty seats if this many people are there. 0 means never.', validators=[django.core.validators.MinValueValidator(0), django.core.validators.MaxValueValidator(500)])),
                ('over_recruitment', models.PositiveIntegerField(default=4, help_text='A time slot takes this many more people than the largest condition seats.', validators=[django.core.validators.MinValueValidator(0), django.core.validators.MaxValueValidator(500)])),
                ('gather_seconds', models.PositiveIntegerField(default=0, help_text='Once enough people are there, let latecomers join the draw for this long.', validators=[django.core.validators.MinValueValidator(0), django.core.validators.MaxValueValidator(600)])),
                ('plays_at_once', models.BooleanField(default=False, editable=False, help_text='With no session open, each person gets their own, as in the demo.')),
                ('waiting_pay', models.DecimalField(decimal_places=2, default=Decimal('2.00'), help_text="For those who time out in the lobby or get no seat, in the conditions' currency.", max_digits=9, validators=[django.core.validators.MinValueValidator(0)])),
                ('screening_pay', models.DecimalField(decimal_places=2, default=Decimal('0.00'), help_text='For those who are screened out.', max_digits=9, validators=[django.core.validators.MinValueValidator(0)])),
                ('prorates_base_fee', models.BooleanField(default=True, help_text='Those who leave the game early get the share of the base fee for the rounds that they answered.', verbose_name='prorate the base fee')),
                ('code_finished', models.CharField(blank=True, max_length=40, validators=[django.core.validators.RegexValidator('\\A[A-Za-z0-9_-]*\\Z', 'Use letters, digits, - and _ only.')], verbose_name='code: finished')),
                ('code_declined', models.CharField(blank=True, max_length=40, validators=[django.core.validators.RegexValidator('\\A[A-Za-z0-9_-]*\\Z', 'Use letters, digits, - and _ only.')], verbose_name='code: declined')),
                ('code_screened_out', models.CharField(blank=True, max_length=40, validators=[django.core.validators.RegexValidator('\\A[A-Za-z0-9_-]*\\Z', 'Use letters, digits, - and _ only.')], verbose_name='code: screened out')),
                ('code_lobby_timeout', models.CharField(blank=True, max_length=40, validators=[django.core.validators.RegexValidator('\\A[A-Za-z0-9_-]*\\Z', 'Use letters, digits, - and _ only.')], verbose_name='code: lobby timeout')),
                ('code_surplus', models.CharField(blank=True, max_length=40, validators=[django.core.validators.RegexValidator('\\A[A-Za-z0-9_-]*\\Z', 'Use letters, digits, - and _ only.')], verbose_name='code: surplus')),
                ('code_dropped', models.CharField(blank=True, max_length=40, validators=[django.core.validators.RegexValidator('\\A[A-Za-z0-9_-]*\\Z', 'Use letters, digits, - and _ only.')], verbose_name='code: dropped')),
                ('code_removed', models.CharField(blank=True, max_length=40, validators=[django.core.validators.RegexValidator('\\A[A-Za-z0-9_-]*\\Z', 'Use letters, digits, - and _ only.')], verbose_name='code: removed')),
                ('code_withdrawn', models.CharField(blank=True, max_length=40, validators=[django.core.validators.RegexValidator('\\A[A-Za-z0-9_-]*\\Z', 'Use letters, digits, - and _ only.')], verbose_name='code: withdrawn')),
                ('study', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='recruitment', to='studies.study')),
            ],
            options={
                'verbose_name_plural': 'recruitment',
            },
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
                ('keep_identifiers_days', models.PositiveIntegerField(blank=True, help_text='Then recruitment ids are deleted. Empty keeps them until they are erased.', null=True, validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(36500)], verbose_name='days to keep identifiers')),
                ('keep_responses_days', models.PositiveIntegerField(blank=True, help_text='Then the participant is erased. Empty keeps them until they withdraw.', null=True, validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(36500)], verbose_name='days to keep responses')),
                ('endpoints', models.ManyToManyField(blank=True, help_text="The model servers that may receive participants' text, as agents or as judges.", related_name='protocols', to='studies.endpoint', verbose_name='approved endpoints')),
                ('study', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='protocol', to='studies.study')),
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
            name='ConsentVersion',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('number', models.PositiveIntegerField()),
                ('body', models.TextField(help_text='What the researcher wrote.')),
                ('flags_activity', models.BooleanField(default=False, help_text='Whether pastes and focus losses are noted.')),
                ('providers', models.JSONField(blank=True, default=list, help_text='The model providers that the text names.')),
                ('text', models.TextField(help_text='The whole form: the body, the providers and what is noted.')),
                ('sha256', models.CharField(max_length=64, verbose_name='SHA-256')),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('study', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='consent_versions', to='studies.study')),
            ],
            options={
                'ordering': ['id'],
            },
        ),
        migrations.AddField(
            model_name='condition',
            name='study',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='conditions', to='studies.study'),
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
            name='SupportMessage',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('from_researcher', models.BooleanField(default=False)),
                ('text', models.TextField()),
                ('sent_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('participant', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='messages', to='studies.participant')),
            ],
            options={
                'ordering': ['id'],
            },
        ),
        migrations.CreateModel(
            name='TimeSlot',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('starts_at', models.DateTimeField(help_text='In UTC. Participants see it in their own time zone.')),
                ('minutes', models.PositiveIntegerField(default=60, help_text='The length of the calendar entry.', validators=[django.core.validators.MinValueValidator(5), django.core.validators.MaxValueValidator(600)])),
                ('places', models.PositiveIntegerField(blank=True, help_text="Empty means the largest condition's people plus the over-recruitment.", null=True)),
                ('study', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='slots', to='studies.study')),
            ],
            options={
                'ordering': ['starts_at'],
            },
        ),
        migrations.AddField(
            model_name='participant',
            name='slot',
            field=models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='participants', to='studies.timeslot'),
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
            name='Wording',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('key', models.CharField(max_length=60)),
                ('text', models.TextField()),
                ('study', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='wording', to='studies.study')),
            ],
            options={
                'verbose_name_plural': 'wording',
            },
        ),
        migrations.CreateModel(
            name='Consent',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('sha256', models.CharField(max_length=64, verbose_name='SHA-256')),
                ('given_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('version', models.ForeignKey(on_delete=django.db.models.deletion.RESTRICT, related_name='consents', to='studies.consentversion')),
                ('participant', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='consents', to='studies.participant')),
            ],
            options={
                'ordering': ['id'],
                'constraints': [models.UniqueConstraint(fields=('participant', 'version'), name='one_consent_per_version')],
            },
        ),
        migrations.CreateModel(
            name='RecruitmentId',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('source', models.CharField(choices=[('open', 'Open link'), ('invitation', 'Invitation'), ('prolific', 'Prolific'), ('sona', 'SONA')], max_length=10)),
                ('value', models.CharField(help_text="PROLIFIC_PID, SONA's survey_code, or who was invited.", max_length=200)),
                ('prolific_study', models.CharField(blank=True, max_length=200)),
                ('prolific_session', models.CharField(blank=True, max_length=200)),
                ('participant', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='recruitment_id', to='studies.participant')),
                ('study', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='recruitment_ids', to='studies.study')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('study', 'source', 'value'), name='one_person_once')],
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
            model_name='consentversion',
            constraint=models.UniqueConstraint(fields=('study', 'number'), name='one_consent_version_per_number'),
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
            model_name='timeslot',
            constraint=models.UniqueConstraint(fields=('study', 'starts_at'), name='one_slot_per_time'),
        ),
        migrations.AddConstraint(
            model_name='verdict',
            constraint=models.UniqueConstraint(fields=('figure', 'reviewer'), name='one_verdict_per_reviewer'),
        ),
        migrations.AddConstraint(
            model_name='wording',
            constraint=models.UniqueConstraint(fields=('study', 'key'), name='one_wording_per_key'),
        ),
    ]
