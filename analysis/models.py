from django.db import models

from analysis import software
from analysis.coding.codebook import MODEL
from analysis.packed import PackedText
from calls.models import Budgeted


class Analysis(models.Model):
    """How a study is analysed, and how far that has come. The row is the queue; a Celery message is only a hint."""

    study = models.OneToOneField("studies.Study", models.CASCADE, related_name="analysis")
    options = models.JSONField(default=dict, help_text="The values of `analysis.options.Options` that were chosen.")
    include_rehearsals = models.BooleanField(default=False)
    include_excluded = models.BooleanField(default=False)
    judges = models.JSONField(default=list, help_text="The endpoint's name and the model of each judge.")
    judge_scores = models.JSONField(default=list, help_text="Scores by text, from a file.")
    norms = models.JSONField(default=dict, help_text="Concreteness by word, from a file.")

    wanted = models.PositiveIntegerField(default=0, help_text="Grows whenever the data or the options change.")
    reached = models.PositiveIntegerField(default=0, help_text="The `wanted` that the last finished run began with.")
    hinted_at = models.DateTimeField(null=True)
    lease = models.CharField(max_length=32, blank=True, help_text="Only the run that holds this may write.")
    leased_until = models.DateTimeField(null=True)
    attempts = models.PositiveIntegerField(default=0, help_text="Runs begun since one last finished.")
    finished_at = models.DateTimeField(null=True)

    done = models.PositiveIntegerField(default=0)
    total = models.PositiveIntegerField(default=0)
    step = models.TextField(blank=True)
    error = models.TextField(blank=True)

    class Meta:
        verbose_name_plural = "analyses"

    def __str__(self) -> str:
        return f"Analysis of {self.study}"


class Plan(models.Model):
    """A study's `[analysis]` section. It is text, as PostgreSQL would reorder the contrasts."""

    study = models.OneToOneField("studies.Study", models.CASCADE, related_name="+")
    section = models.TextField(help_text="JSON, with each condition's id in the place of its name.")

    def __str__(self) -> str:
        return f"Analysis plan of {self.study}"


class Result(models.Model):
    """A study's latest result. JSON that must come back exactly is kept as text, as PostgreSQL reorders keys."""

    study = models.OneToOneField("studies.Study", models.CASCADE, related_name="result")
    version = models.PositiveIntegerField(help_text="The `Analysis.wanted` that it answers.")
    input_hash = models.CharField(max_length=64)
    provenance = models.JSONField(help_text="The options, the seed, and the versions of models and packages.")
    computed_at = models.DateTimeField()
    curves = models.JSONField(help_text="Rounds and their consensus, by session.")
    data = PackedText(help_text="The JSON that `analyse --json` prints.")
    report = PackedText(help_text="The self-contained HTML report.")

    def __str__(self) -> str:
        return f"Result of {self.study}"

    @property
    def is_stale(self) -> bool:
        """Whether the data, the options or the software have changed since."""
        return (
            self.provenance.get("code") != software.code()
            or any(software.installed(name) != version for name, version in self.provenance["packages"].items())
            or not Analysis.objects.filter(study=self.study_id, wanted=self.version).exists()
        )


class CachedValue(models.Model):
    """A session's result or a model's answer, under a hash of all that went into it. It can always be dropped."""

    class Kind(models.TextChoices):
        SESSION = "session"
        JUDGE = "judge"
        CODE = "code"

    study = models.ForeignKey("studies.Study", models.CASCADE, related_name="+")
    kind = models.CharField(max_length=10, choices=Kind)
    key = models.CharField(max_length=200)
    value = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "kind", "key"], name="one_cached_value_per_key")]

    def __str__(self) -> str:
        return f"Cached {self.kind} value"


class ImportedAnswers(models.Model):
    """The ratings and reflections that came with an imported session."""

    session = models.OneToOneField("play.Session", models.CASCADE, related_name="+")
    ratings = models.JSONField(default=list)
    reflections = models.JSONField(default=list)

    class Meta:
        verbose_name_plural = "imported answers"

    def __str__(self) -> str:
        return f"Answers of {self.session}"


class TranscriptUpload(models.Model):
    """Files between their preview and their import. They are deleted on import, or after an hour."""

    user = models.ForeignKey("studies.User", models.CASCADE, related_name="+")
    name = models.CharField(max_length=200)
    slug = models.SlugField(max_length=60)
    mapping = models.JSONField(default=dict)
    layout = models.JSONField(default=dict)
    factors = models.CharField(max_length=1000, blank=True, default="")
    transcript = models.BinaryField()
    ratings = models.BinaryField(null=True)
    reflections = models.BinaryField(null=True)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.name


class Codebook(models.Model):
    """A study's `[[codes]]`."""

    study = models.OneToOneField("studies.Study", models.CASCADE, related_name="+")
    section = models.JSONField()

    def __str__(self) -> str:
        return f"Codebook of {self.study}"


class Label(models.Model):
    """One coder's answer to one wording of a code. It stays when the code is edited, but then no longer counts."""

    turn = models.ForeignKey("play.Turn", models.CASCADE, related_name="labels", db_index=False)
    code = models.CharField(max_length=200, help_text="The code's key.")
    wording = models.CharField(max_length=64, help_text="A hash of the code's question, answers and context.")
    coder = models.CharField(max_length=300, help_text="A person's pseudonym in the study, or model:NAME.")
    user = models.ForeignKey("studies.User", models.SET_NULL, null=True, related_name="+")
    name_in_file = models.CharField(max_length=300, blank=True, help_text="What an imported file called the person.")
    prompt_hash = models.CharField(max_length=64, blank=True, help_text="SHA-256 of what a model was sent.")
    label = models.TextField(blank=True, help_text="An option or a number. It is empty if a model gave neither.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["turn", "code", "wording", "coder"], name="one_label_per_coder")]

    def __str__(self) -> str:
        return f"Label {self.pk}"


class DrawnText(models.Model):
    """A text in the sample that people label for a code. The draw outlasts an edit of the code."""

    turn = models.ForeignKey("play.Turn", models.CASCADE, related_name="draws", db_index=False)
    code = models.CharField(max_length=200, help_text="The code's key.")
    chance = models.FloatField(help_text="The probability with which it was drawn.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["turn", "code"], name="one_draw_per_text")]

    def __str__(self) -> str:
        return f"Drawn text {self.pk}"


class CodingRun(Budgeted):
    """A model's labelling of the texts that it had not labelled at the start. Resuming begins another run."""

    class Status(models.TextChoices):
        RUNNING = "running"
        STOPPED = "stopped"
        FINISHED = "finished"

    study = models.ForeignKey("studies.Study", models.CASCADE, related_name="coding_runs")
    endpoint = models.ForeignKey("studies.Endpoint", models.SET_NULL, null=True, related_name="+")
    model = models.CharField(max_length=200)
    status = models.CharField(max_length=10, choices=Status, default=Status.RUNNING)
    reason = models.TextField(blank=True, help_text="Why it stopped.")
    sessions = models.JSONField(default=list, help_text="The names of the sessions that it has still to label.")
    done = models.PositiveIntegerField(default=0)
    total = models.PositiveIntegerField(default=0)
    started_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"Coding by {self.model}"

    @property
    def coder(self) -> str:
        return MODEL + self.model

    @property
    def stop_reason(self) -> str:
        return self.reason
