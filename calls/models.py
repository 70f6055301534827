from django.db import models
from django.db.models.functions import Coalesce

# Expressions for a query of calls.
CALLED_ENDPOINT = Coalesce("endpoint__name", "turn__seat__endpoint__name", "interview__seat__endpoint__name")
CALLING_SESSION = Coalesce("turn__session", "interview__seat__session")


class UsedFor(models.TextChoices):
    TURN = "turn", "Agents' turns"
    PROBE = "probe", "Probes"
    QUESTIONNAIRE = "questionnaire", "Probes and questionnaires"  # they wait, and are charged, together
    JUDGE = "judge", "Judges"
    CODE = "code", "Coding texts"
    FIGURE = "figure", "Figures"
    PREDICTION = "prediction", "Predictions"
    CHECK = "check", "Checks"


class ModelCall(models.Model):
    """One request to a model. The prompt can be rebuilt, so only its hash is kept.

    Erasure finds a call by its turn or interview. A call with neither keeps no hash, reply or detail.
    """

    ERASED = "[erased]"  # in place of a reply that quoted someone who withdrew

    class Outcome(models.TextChoices):
        ANSWERED = "answered"
        UNREADABLE = "unreadable"
        REFUSED = "refused"
        LATE = "late"
        ERROR = "error"
        ABANDONED = "abandoned"

    class Purpose(models.TextChoices):
        FIRST = "first", "First attempt"
        RETRY = "retry"
        REPAIR = "repair"

    used_for = models.CharField(max_length=20, choices=UsedFor, default=UsedFor.TURN)
    turn = models.ForeignKey("play.Turn", models.CASCADE, null=True, related_name="calls")
    interview = models.ForeignKey("questionnaires.Interview", models.CASCADE, null=True, related_name="calls")
    attempt = models.PositiveIntegerField(default=1)
    purpose = models.CharField(
        max_length=6,
        choices=Purpose,
        default=Purpose.FIRST,
        help_text="A retry sends the prompt again; a repair asks what an unreadable reply meant.",
    )
    model = models.CharField(max_length=200, blank=True, help_text="As the server named it, or else as asked for.")
    provider = models.CharField(max_length=200, blank=True, help_text="Who ran the model, if the server says.")
    endpoint = models.ForeignKey(
        "studies.Endpoint", models.SET_NULL, null=True, related_name="+", help_text="Null means that of the seat."
    )
    is_fallback = models.BooleanField(default=False, help_text="The call went to the condition's fallback.")
    parameters = models.JSONField(default=dict, help_text="The settings that were sent, after any adjustment.")
    adjustments = models.JSONField(default=list, help_text="What was changed because the server refuses it.")
    prompt_hash = models.CharField(max_length=64, blank=True, help_text="SHA-256 of the prompt's text and image.")
    outcome = models.CharField(max_length=10, choices=Outcome, default=Outcome.ANSWERED)
    fault = models.CharField(max_length=12, blank=True, help_text="The kind of error.")
    detail = models.TextField(blank=True, help_text="Why the attempt failed. It may quote the server.")
    reply = models.TextField(blank=True)
    finish_reason = models.CharField(max_length=30, blank=True)
    is_truncated = models.BooleanField(default=False, help_text="The server counted far too few prompt tokens.")
    prompt_tokens = models.PositiveIntegerField(null=True, blank=True)
    completion_tokens = models.PositiveIntegerField(null=True, blank=True)
    cached_tokens = models.PositiveIntegerField(null=True, blank=True, help_text="Prompt tokens read from a cache.")
    cache_write_tokens = models.PositiveIntegerField(null=True, blank=True, help_text="Prompt tokens written to one.")
    started_at = models.DateTimeField(null=True)
    seconds = models.FloatField(default=0)

    class Meta:
        app_label = "play"

    def __str__(self) -> str:
        return f"Call {self.pk}"

    @staticmethod
    def answered_by(model: str, provider: str) -> str:
        return f"{model} ({provider})" if provider else model


class Lease(models.Model):
    """A worker's claim on one of an endpoint's places, for one job. It lapses unless the worker renews it."""

    used_for = models.CharField(max_length=20)
    key = models.BigIntegerField(help_text="Names the job within its use: the id of a turn, for example.")
    endpoint = models.ForeignKey("studies.Endpoint", models.CASCADE, related_name="+")
    priority = models.PositiveSmallIntegerField()
    study = models.BigIntegerField(null=True, help_text="The id of the study whose share of the places it takes.")
    budget = models.BigIntegerField(null=True, help_text="The id of the sweep that pays for the call.")
    is_granted = models.BooleanField(default=True, help_text="False while the holder still waits for the place.")
    holder = models.CharField(max_length=32)
    expires_at = models.DateTimeField()

    class Meta:
        app_label = "play"
        constraints = [models.UniqueConstraint(fields=["used_for", "key"], name="one_lease_per_job")]

    def __str__(self) -> str:
        return f"Lease of {self.used_for} {self.key}"


class Throttle(models.Model):
    """How far all workers back off from an endpoint in trouble. Leases are taken under this row's lock."""

    endpoint = models.OneToOneField("studies.Endpoint", models.CASCADE, primary_key=True, related_name="+")
    allowed = models.FloatField(null=True, help_text="The lowered concurrency; null for the endpoint's own.")
    slowed_at = models.DateTimeField(null=True)
    backoff_until = models.DateTimeField(null=True)
    live_backoff_until = models.DateTimeField(null=True, help_text="Live turns wait only for their own failures.")
    strikes = models.PositiveIntegerField(default=0, help_text="Back-offs since the last reply.")
    failures = models.PositiveIntegerField(default=0, help_text="Those of them in which it was not merely busy.")
    slowest = models.FloatField(default=0, help_text="The seconds that the slowest of the recent replies took.")

    class Meta:
        app_label = "play"

    def __str__(self) -> str:
        return f"Throttle of endpoint {self.pk}"


class Fallback(models.Model):
    """A job went to this endpoint in place of its own. A subclass adds the job's row, where it is called `fallback`."""

    endpoint = models.ForeignKey("studies.Endpoint", models.PROTECT, related_name="+")
    model = models.CharField(max_length=200, blank=True)

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return f"Fallback {self.pk}"


class Spending(models.Model):
    """What the site has asked of an endpoint for one purpose. Tokens that a server does not count are estimated."""

    endpoint = models.ForeignKey("studies.Endpoint", models.CASCADE, related_name="+")
    purpose = models.CharField(max_length=20, choices=UsedFor)
    calls = models.PositiveBigIntegerField(default=0)
    tokens = models.PositiveBigIntegerField(default=0)
    cost = models.FloatField(default=0, help_text="At the prices when each call was made.")
    largest_call_cost = models.FloatField(default=0)
    since = models.DateTimeField(auto_now_add=True)

    class Meta:
        app_label = "play"
        constraints = [models.UniqueConstraint(fields=["endpoint", "purpose"], name="one_spending_per_purpose")]

    def __str__(self) -> str:
        return f"Spending {self.pk}"


class Budgeted(models.Model):
    """Work with caps on its calls, such as a sweep. The queue keeps the caps and counts what is used."""

    max_calls = models.PositiveBigIntegerField("cap on calls", null=True, blank=True)
    max_tokens = models.PositiveBigIntegerField("cap on tokens", null=True, blank=True)
    max_cost = models.FloatField("cap on cost", null=True, blank=True)
    calls = models.PositiveBigIntegerField(default=0, help_text="Those that a server may have charged for.")
    tokens = models.PositiveBigIntegerField(default=0)
    cost = models.FloatField(default=0)
    largest_call_tokens = models.PositiveIntegerField(default=0, help_text="Set aside for each call under way.")
    largest_call_cost = models.FloatField(default=0)
    done_turns = models.PositiveBigIntegerField(default=0)

    class Meta:
        abstract = True

    @property
    def stop_reason(self) -> str:
        """Why code that waits for this work's calls may begin no more of them, apart from the caps."""
        return ""
