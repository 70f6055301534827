import re
from decimal import Decimal

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator, URLValidator
from django.db import models

from studies.recruiters import RECRUITERS, recruiter_of

CONNECT_HOME = "https://connect.cloudresearch.com/"
MAX_EXCLUDED_STUDIES, MAX_LINK_PARAMETERS = 100, 10


def _check_names(names: object, most: int, pattern: str, rule: str) -> None:
    if not isinstance(names, list) or len(names) > most:
        raise ValidationError(f"Give a list of {most} names at most.")
    for name in names:
        if not (isinstance(name, str) and re.fullmatch(pattern, name)):
            raise ValidationError(f"{str(name)[:60]!r} cannot be used. {rule}")
    if len({name.lower() for name in names}) < len(names):
        raise ValidationError("Give each name once.")


def validate_short_names(names: list[str]) -> None:
    _check_names(names, MAX_EXCLUDED_STUDIES, r"[A-Za-z0-9_-]{1,100}", "Give a study's short name.")


def validate_link_parameters(names: list[str]) -> None:
    rule = "A name has up to 40 letters, digits, - and _, and starts with a letter."
    _check_names(names, MAX_LINK_PARAMETERS, r"[A-Za-z][A-Za-z0-9_-]{0,39}", rule)
    identifying = {"study_id", "session_id", "assignmentid", *(each.id_parameter for each in RECRUITERS.values())}
    if taken := [name for name in names if name.lower() in identifying]:
        raise ValidationError(f"{taken[0]!r} identifies a person at their recruiter, so it cannot go into the data.")


def _whole(default: int, lowest: int, highest: int, help_text: str) -> "models.PositiveIntegerField[int, int]":
    limits = [MinValueValidator(lowest), MaxValueValidator(highest)]
    return models.PositiveIntegerField(default=default, validators=limits, help_text=help_text)


def _money(default: str, help_text: str) -> "models.DecimalField[Decimal, Decimal]":
    limits = [MinValueValidator(0)]
    return models.DecimalField(
        max_digits=9, decimal_places=2, default=Decimal(default), validators=limits, help_text=help_text
    )


def _code(outcome: str) -> "models.CharField[str, str]":
    plain = RegexValidator(r"\A[A-Za-z0-9_-]*\Z", "Use letters, digits, - and _ only.")
    return models.CharField(f"code: {outcome}", max_length=40, blank=True, validators=[plain])


def _connect_url(outcome: str) -> "models.CharField[str, str]":
    return models.CharField(f"Connect URL: {outcome}", max_length=500, blank=True, validators=[URLValidator(["https"])])


class Recruitment(models.Model):
    """How a study's participants arrive, wait and leave. A study without a row has these defaults."""

    class Admits(models.TextChoices):
        ANYONE = "anyone", "Anyone with the link"
        INVITATION = "invitation", "Invited people only"
        PROLIFIC = "prolific", "People from Prolific"
        SONA = "sona", "People from SONA"
        CONNECT = "connect", "People from CloudResearch Connect"

    class Screening(models.TextChoices):
        NONE = "none", "No screening"
        AUTOMATIC = "automatic", "Marked automatically"
        REVIEW_FAILURES = "review-failures", "A researcher reviews those who fail"
        REVIEW_ALL = "review-all", "A researcher reviews everyone"

    study = models.OneToOneField("studies.Study", models.CASCADE, related_name="recruitment")
    is_open = models.BooleanField(
        "open to newcomers", default=True, help_text="Those who have already begun can always go on."
    )
    admits = models.CharField(
        max_length=10, choices=Admits, default=Admits.ANYONE, help_text="Personal invitations always work."
    )
    excluded_studies = models.JSONField(
        default=list, blank=True, validators=[validate_short_names], help_text="The short names of other studies."
    )
    link_parameters = models.JSONField(
        default=list, blank=True, validators=[validate_link_parameters], help_text="The names of those that are kept."
    )
    sona_credit_url = models.CharField(
        "SONA credit URL",
        max_length=500,
        blank=True,
        validators=[URLValidator(["https", "http"]), RegexValidator("survey_code=", "It must hold survey_code=.")],
        help_text="SONA's client-side completion URL, as SONA shows it. The survey code is filled in.",
    )
    connect_redirect_url = models.CharField(
        "Connect redirect URL",
        max_length=500,
        blank=True,
        validators=[URLValidator(["https"])],
        help_text="The completion redirect of your CloudResearch Connect project. Only those who finish get it.",
    )
    connect_url_declined = _connect_url("declined")
    connect_url_screened_out = _connect_url("screened out")
    connect_url_lobby_timeout = _connect_url("lobby timeout")
    connect_url_surplus = _connect_url("surplus")
    connect_url_dropped = _connect_url("dropped")
    connect_url_removed = _connect_url("removed")
    connect_url_withdrawn = _connect_url("withdrawn")

    screening = models.CharField(max_length=16, choices=Screening, default=Screening.AUTOMATIC)
    sentence_words = _whole(5, 1, 50, "The fewest words in the sentence about the picture.")
    descriptions = _whole(3, 2, 10, "How many distinct descriptions of a tangram are asked for.")
    booking = models.BooleanField(default=False, help_text="Those who pass book a time slot and come back for it.")

    wait_minutes = _whole(15, 1, 240, "Nobody waits in the lobby for longer.")
    short_start = _whole(
        0, 0, 500, "When the wait is over, start with empty seats if this many people are there. 0 means never."
    )
    over_recruitment = _whole(4, 0, 500, "A time slot takes this many more people than the largest condition seats.")
    gather_seconds = _whole(0, 0, 600, "Once enough people are there, let latecomers join the draw for this long.")
    plays_at_once = models.BooleanField(
        default=False, editable=False, help_text="With no session open, each person gets their own, as in the demo."
    )
    admits_strangers = models.BooleanField(
        default=False, editable=False, help_text="Of the demo: its owner has opened it on a site with a public address."
    )

    waiting_pay = _money("2.00", "For those who time out in the lobby or get no seat, in the conditions' currency.")
    screening_pay = _money(
        "0.00", "For those who are screened out. With 0, people from Prolific get 0.30 GBP or 0.40 USD."
    )
    prorates_base_fee = models.BooleanField(
        "prorate the base fee",
        default=True,
        help_text="Those who leave the game early get the share of the base fee for the rounds that they answered.",
    )

    code_finished = _code("finished")
    code_declined = _code("declined")
    code_screened_out = _code("screened out")
    code_lobby_timeout = _code("lobby timeout")
    code_surplus = _code("surplus")
    code_dropped = _code("dropped")
    code_removed = _code("removed")
    code_withdrawn = _code("withdrawn")

    class Meta:
        verbose_name_plural = "recruitment"

    def __str__(self) -> str:
        return f"Recruitment for {self.study}"

    @property
    def screens(self) -> bool:
        return self.screening != self.Screening.NONE

    def screening_pay_for(self, source: str, currency: str) -> Decimal:
        return self.screening_pay or recruiter_of(source).screening_pay.get(currency, self.screening_pay)

    def connect_url(self, outcome: str) -> str:
        """The completion redirect grants the whole reward, so nobody else is ever sent to it."""
        own: str = getattr(self, "connect_redirect_url" if outcome == "finished" else f"connect_url_{outcome}")
        return own or CONNECT_HOME


CONNECT_URLS = tuple(each.name for each in Recruitment._meta.fields if each.name.startswith("connect_"))
# Whoever opens one of these URLs gets the platform's reward.
SECRET_URLS = ("sona_credit_url", *CONNECT_URLS)


class TimeSlot(models.Model):
    study = models.ForeignKey("studies.Study", models.CASCADE, related_name="slots")
    starts_at = models.DateTimeField(help_text="In UTC. Participants see it in their own time zone.")
    minutes = _whole(60, 5, 600, "The length of the calendar entry.")
    places = models.PositiveIntegerField(
        null=True, blank=True, help_text="Empty means the largest condition's people plus the over-recruitment."
    )

    class Meta:
        ordering = ["starts_at"]
        constraints = [models.UniqueConstraint(fields=["study", "starts_at"], name="one_slot_per_time")]

    def __str__(self) -> str:
        return f"{self.starts_at:%Y-%m-%d %H:%M %Z}"


class Wording(models.Model):
    """A study's own words for one of the texts in studies/participants/wording.toml."""

    study = models.ForeignKey("studies.Study", models.CASCADE, related_name="wording")
    key = models.CharField(max_length=60)
    text = models.TextField()

    class Meta:
        verbose_name_plural = "wording"
        constraints = [models.UniqueConstraint(fields=["study", "key"], name="one_wording_per_key")]

    def __str__(self) -> str:
        return self.key
