from collections.abc import Callable, Mapping
from copy import copy
from datetime import timedelta
from functools import cached_property
from random import Random
from typing import Any, Self

from django.db import models

from sessions.game_packages import GameError
from studies.events import Phase
from studies.schema import MAX_SEATS, GameSettings, stored_settings

View = dict[str, Any]  # JSON, in a shape of the game's own
AS_IMPORTED = "_as_imported"  # the key in an imported turn's values for cells that a played turn would not store


class SessionQuerySet(models.QuerySet["Session"]):
    def firsts(self) -> Self:
        """Keep one row for each session: that of the game which it plays first."""
        return self.filter(first=None)

    def in_index_order(self) -> Self:
        """Order by the index on status and sweep. Ordered by id alone, a database takes an index that reads more."""
        return self.order_by("first_id", "id")

    def live(self) -> Self:
        """Keep the running sessions that have deadlines, which no simulation has."""
        return self.filter(status=Session.Status.RUNNING).exclude(purpose=Session.Purpose.SIMULATION).order_by()

    def next_up(self) -> Self:
        """Keep the games that wait to begin, and have no unended game before them in their session."""
        own = Session.objects.filter(study=models.OuterRef("study"), name=models.OuterRef("name"))
        earlier = own.filter(part_number__lt=models.OuterRef("part_number"), ended_at=None)
        return self.filter(~models.Exists(earlier), status=Session.Status.WAITING)


class Session(models.Model):
    """One game of a session. In a study with several games each has a row, and all have the session's name."""

    class Purpose(models.TextChoices):
        LIVE = "live"
        REHEARSAL = "rehearsal"
        SIMULATION = "simulation"
        IMPORTED = "imported"

    class Status(models.TextChoices):
        LOBBY = "lobby"
        WAITING = "waiting"  # for its turn among the session's games
        RUNNING = "running"
        PAUSED = "paused"
        FINISHED = "finished"
        ABORTED = "aborted"
        CANCELLED = "cancelled"

    PLAYING = (Status.RUNNING, Status.PAUSED)
    UNENDED = (Status.LOBBY, Status.WAITING, *PLAYING)

    study = models.ForeignKey("studies.Study", models.CASCADE, related_name="sessions")
    condition = models.ForeignKey("studies.Condition", models.RESTRICT, related_name="sessions")
    sweep = models.ForeignKey("play.Sweep", models.RESTRICT, null=True, blank=True, related_name="sessions")
    name = models.CharField(max_length=200)
    run = models.PositiveIntegerField(default=1, help_text="Which of the condition's sessions this is, from 1.")
    first = models.ForeignKey(
        "self", models.CASCADE, null=True, blank=True, related_name="later", help_text="Null for the first game."
    )
    source = models.ForeignKey(
        "self", models.CASCADE, null=True, blank=True, related_name="branches", help_text="The game that it replays."
    )
    part = models.CharField(max_length=30, blank=True, default="", db_default="", help_text="Empty without parts.")
    part_number = models.PositiveSmallIntegerField(default=1, db_default=1, help_text="In the order played, from 1.")
    purpose = models.CharField(max_length=12, choices=Purpose, default=Purpose.LIVE)
    is_rehearsal = models.BooleanField(default=False, help_text="A rehearsal, or a session with a scripted seat.")
    status = models.CharField(max_length=10, choices=Status, default=Status.LOBBY, db_index=True)
    end_reason = models.CharField(max_length=300, blank=True)

    seed = models.BigIntegerField(default=0)
    design = models.JSONField(default=dict, help_text="The game, settings, seeds and versions, frozen at opening.")
    figure = models.ForeignKey("studies.Figure", models.RESTRICT, null=True, blank=True, related_name="sessions")

    round = models.IntegerField(null=True, blank=True, help_text="The latest round that any seat has reached.")
    version = models.PositiveIntegerField(default=0, help_text="Grows whenever what players see may have changed.")
    revision = models.PositiveIntegerField(
        default=0, db_default=0, help_text="Grows with every such change but a step of play."
    )
    last_message = models.PositiveIntegerField(default=0, db_default=0, help_text="The latest message's number.")
    notice = models.CharField(max_length=1000, blank=True, help_text="The researcher's message to all players.")
    alert = models.CharField(max_length=1000, blank=True, help_text="A fault that the monitor should show.")

    created_at = models.DateTimeField(auto_now_add=True)
    started_at = models.DateTimeField(null=True, blank=True)
    paused_at = models.DateTimeField(null=True, blank=True)
    resumed_at = models.DateTimeField(
        null=True, blank=True, help_text="The end of the last pause, outage or step of the system clock."
    )
    ended_at = models.DateTimeField(null=True, blank=True)
    excluded_at = models.DateTimeField(null=True, blank=True)
    exclusion_reason = models.CharField(max_length=300, blank=True)

    objects = SessionQuerySet.as_manager()

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["study", "name", "part"], name="one_game_per_session_and_part")]
        # By this index the clock finds a sweep's next sessions, and those of no sweep, among all that are waiting.
        indexes = [models.Index(fields=["status", "sweep", "first", "id"], name="sessions_by_status_and_sweep")]

    def __str__(self) -> str:
        return f"{self.name} (rehearsal)" if self.is_rehearsal else self.name

    @property
    def games(self) -> SessionQuerySet:
        """The rows of all the session's games, this one included, in the order played."""
        return Session.objects.filter(study=self.study_id, name=self.name).order_by("part_number")

    @property
    def current(self) -> "Session":
        """The game that the session is playing or will play next, or else its last. It is freshly read."""
        games = list(self.games)
        return next((game for game in games if not game.ended_at), games[-1])

    @property
    def shown_status(self) -> str:
        """Its status, but a game that waits in a paused session counts as paused."""
        return self.Status.PAUSED if self.status == self.Status.WAITING and self.paused_at else self.status

    def seat_name(self, number: int) -> str:
        return f"P{number:0{len(str(self.phases[0].settings.seats))}}"

    @cached_property
    def phases(self) -> list[Phase[GameSettings]]:
        return stored_settings(self.design["game"], self.design["settings"]).phases()

    @cached_property
    def settings(self) -> GameSettings:
        """The frozen settings, as the game's own schema."""
        return self.phases[0].settings

    def phase_of(self, number: int) -> Phase[GameSettings]:
        return next((phase for phase in reversed(self.phases) if phase.start <= number), self.phases[0])

    def at(self, number: int) -> "Session":
        """The session as a game gets it in that round: with the settings that events have put in force."""
        if not self.design["settings"].get("events"):
            return self
        settings, then = self.phase_of(number).settings, copy(self)
        then.settings = settings
        return then

    @property
    def is_attended(self) -> bool:
        """Whether people are waiting on it, so that turns have deadlines and agents must not stand out."""
        return self.purpose != self.Purpose.SIMULATION and self.settings.humans > 0

    @property
    def is_large(self) -> bool:
        """Whether it has more seats than any session but a simulation may have."""
        return any(phase.settings.seats > MAX_SEATS for phase in self.phases)

    @property
    def must_yield(self) -> bool:
        """Whether it has to wait while people play, as one of its rounds would keep the database for seconds."""
        return self.is_large and Session.objects.live().exists()

    def pause_before(self, number: int) -> timedelta:
        """The time that people get for private questions before their turn of that round starts."""
        return timedelta(seconds=self.design.get("pauses", {}).get(str(number), 0) if self.is_attended else 0)

    def pause_of(self, turn: "Turn") -> timedelta:
        """The time for private questions before that turn. It lies before a round's first step, never between steps."""
        return timedelta() if turn.step_number else self.pause_before(turn.round)

    def random(self, *topic: object) -> Random:
        """A generator that depends only on the session's seed and the topic."""
        return Random(repr((self.seed, *topic)))

    def run_random(self, *topic: object) -> Random:
        """A generator that the same run of every condition shares for this game. A branch has its source's."""
        run = self.design.get("source_run", self.run)
        return Random(repr((self.design["study_seed"], run, *filter(None, [self.part]), *topic)))


class Seat(models.Model):
    class Kind(models.TextChoices):
        HUMAN = "human"
        AGENT = "agent"
        SCRIPTED = "scripted"
        RECORDED = "recorded"

    class Departure(models.TextChoices):
        DROPPED = "dropped"
        REMOVED = "removed"
        WITHDRAWN = "withdrawn"

    session = models.ForeignKey(Session, models.CASCADE, related_name="seats")
    position = models.PositiveIntegerField(help_text="The place in the network, from 1. A replacement inherits it.")
    name = models.CharField(max_length=200)
    kind = models.CharField(max_length=10, choices=Kind, blank=True)
    participant = models.ForeignKey(
        "studies.Participant", models.SET_NULL, null=True, blank=True, related_name="seats", related_query_name="seat"
    )
    endpoint = models.ForeignKey("studies.Endpoint", models.PROTECT, null=True, blank=True, related_name="seats")
    model = models.CharField(max_length=200, blank=True)
    persona = models.CharField(max_length=200, blank=True, help_text="The name of its row in the personas.")
    neighbours = models.JSONField(null=True, blank=True, help_text="The positions that it can meet; null for all.")
    group = models.PositiveIntegerField(null=True, blank=True, help_text="Where the session is split for a whole game.")
    role = models.CharField(max_length=12, blank=True)
    label = models.CharField(max_length=5, blank=True, help_text="What its neighbours are told: human, ai or nothing.")

    first_round = models.IntegerField(null=True, blank=True, help_text="Null for a seat that is there from the start.")
    last_round = models.IntegerField(null=True, blank=True, help_text="Set when an event ends the seat.")

    source = models.ForeignKey(
        "self", models.CASCADE, null=True, blank=True, related_name="branches", help_text="The seat that it replays."
    )
    source_kind = models.CharField(max_length=10, choices=Kind, blank=True, default="", db_default="")
    taken_from = models.IntegerField(null=True, blank=True, help_text="A model plays a replayed seat from this round.")

    values = models.JSONField(default=dict, blank=True, help_text="Those that its game declares.")
    total = models.FloatField(default=0)
    byes = models.PositiveIntegerField(default=0, help_text="Rounds without a partner.")
    missed_in_a_row = models.PositiveIntegerField(default=0)
    ready_at = models.DateTimeField(null=True, blank=True, help_text="When its player began to wait for this game.")
    waited = models.DurationField(null=True, blank=True, help_text="How long they waited for it, once that is over.")
    seen_at = models.DateTimeField(null=True, blank=True)
    left_at = models.DateTimeField(null=True, blank=True)
    departure = models.CharField(max_length=10, choices=Departure, blank=True)
    excluded_at = models.DateTimeField(null=True, blank=True)
    exclusion_reason = models.CharField(max_length=300, blank=True)

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(fields=["session", "name"], name="one_seat_per_name"),
            models.UniqueConstraint(fields=["participant", "session"], name="one_seat_per_game"),
        ]
        indexes = [models.Index(fields=["session", "position"], name="seats_by_position")]

    def __str__(self) -> str:
        return self.name

    def become(self, player: "Seat") -> None:
        """Take on what a player keeps through all the games of a session."""
        self.name, self.kind, self.persona = player.name, player.kind, player.persona
        self.endpoint_id, self.model = player.endpoint_id, player.model

    def is_recorded(self, number: int) -> bool:
        """Whether it plays its source's moves in that round."""
        return self.source_id is not None and (self.taken_from is None or number < self.taken_from)

    def plays(self, number: int) -> bool:
        """Whether it gets a turn in a round that is being planned."""
        return not self.left_at and (self.last_round is None or number <= self.last_round)


class Round(models.Model):
    session = models.ForeignKey(Session, models.CASCADE, related_name="rounds")
    number = models.IntegerField()
    players = models.PositiveIntegerField()
    agents = models.PositiveIntegerField()
    opened_at = models.DateTimeField(null=True)
    settled_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["session", "number"], name="one_round_per_number")]

    def __str__(self) -> str:
        return f"Round {self.number}"


TALKING = models.Q(repeat=0, seen__isnull=False, status="open")


class TurnQuerySet(models.QuerySet["Turn"]):
    def own(self) -> Self:
        """Leave out what is said in conversations, so that each seat has one turn in a step."""
        return self.filter(repeat=0)

    def messages(self) -> Self:
        """Keep the messages that have reached their group."""
        return self.filter(message__isnull=False)

    def talking(self) -> Self:
        """Keep the own turns of the conversations that are open. Nobody is asked to answer those."""
        return self.filter(TALKING)


class Turn(models.Model):
    """One seat's part in one step of a round. It waits, opens, closes, and is settled when the round is scored.

    A skipped turn was put to nobody. It records the seat's role, group and payoff where there was nothing to decide.
    In a conversation the seat's own turn stays open, and each message or call to speak is a further turn, a `repeat`.
    """

    class Status(models.TextChoices):
        WAITING = "waiting"
        OPEN = "open"
        ANSWERED = "answered"
        MISSED = "missed"
        FAILED = "failed"
        SKIPPED = "skipped"
        PASSED = "passed"
        CANCELLED = "cancelled"

    class Erased(models.TextChoices):
        AUTHOR = "author", "Its player's data were erased"
        COPY = "copy", "Its text held words that had reached it from an erased person"
        MATCH = "match", "Its text held an erased person's words; whether they had reached it was not checked"

    UNCLOSED = (Status.WAITING, Status.OPEN)
    NOT_STORED = ("group_turns", "members", "messages", "view", "build_view")

    session = models.ForeignKey(Session, models.CASCADE, related_name="turns", db_index=False)
    round = models.IntegerField()
    seat = models.ForeignKey(Seat, models.CASCADE, related_name="turns", db_index=False)
    step = models.CharField(max_length=30, blank=True, help_text="Empty in a game without steps.")
    step_number = models.PositiveSmallIntegerField(default=0, help_text="The step's place in the round, from 0.")
    repeat = models.PositiveIntegerField(default=0, db_default=0, help_text="0 for the seat's own turn of the step.")
    role = models.CharField(max_length=30, blank=True, help_text="What the seat does in this round. It is no secret.")
    group = models.PositiveIntegerField(null=True, blank=True, help_text="Null without steps, or if it sits out.")
    partner = models.ForeignKey(Seat, models.CASCADE, null=True, blank=True, related_name="+")
    told = models.CharField(
        max_length=5, blank=True, help_text="What it was told of its partner: human, ai or nothing."
    )
    status = models.CharField(max_length=10, choices=Status, default=Status.WAITING)

    text = models.TextField(blank=True)
    draft = models.TextField(blank=True)
    is_hidden = models.BooleanField(default=False, help_text="The researcher hid the text from the other players.")
    erased = models.CharField(max_length=6, choices=Erased, blank=True, help_text="Why its values were emptied.")
    embedding = models.BinaryField(null=True, help_text="A cache, kept only until the turn is settled.")
    values = models.JSONField(default=dict, blank=True, help_text="Those that its game declares.")
    payoff = models.FloatField(null=True, blank=True)
    total = models.FloatField(null=True, blank=True)

    message = models.PositiveIntegerField(null=True, blank=True, help_text="Its number in the session, once released.")
    seen = models.PositiveIntegerField(null=True, blank=True, help_text="The last message that its author had seen.")
    seconds = models.FloatField(null=True, blank=True, help_text="Since its conversation opened, without pauses.")
    asked_length = models.PositiveIntegerField(null=True, blank=True, help_text="Asked of an agent, in characters.")
    asked = models.FloatField(null=True, blank=True, help_text="When in its conversation a machine was asked.")
    client_key = models.CharField(
        max_length=40, blank=True, default="", db_default="", help_text="The browser's idempotency key for a message."
    )

    opened_at = models.DateTimeField(null=True, blank=True)
    deadline = models.DateTimeField(null=True, blank=True)
    answered_at = models.DateTimeField(null=True, blank=True)
    held_until = models.DateTimeField(null=True, blank=True, help_text="An agent's outcome counts only from then.")
    paused_for = models.DurationField(
        default=timedelta, editable=False, help_text="The time for which its clock stood still."
    )
    settled_at = models.DateTimeField(null=True, blank=True)

    build_view: Callable[[], View]

    objects = TurnQuerySet.as_manager()

    keeps_scores = False  # True while a replay settles a round that no model has changed. It is not stored.

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["seat", "round", "step", "repeat"], name="one_turn_per_repeat"),
            models.UniqueConstraint(
                fields=["session", "message"], condition=models.Q(message__isnull=False), name="one_message_per_number"
            ),
            models.UniqueConstraint(
                fields=["seat", "client_key"], condition=~models.Q(client_key=""), name="one_message_per_key"
            ),
        ]
        indexes = [
            models.Index(fields=["session", "round"], name="turns_by_round"),
            models.Index(
                fields=["session", "round", "group"], condition=models.Q(group__isnull=False), name="turns_by_group"
            ),
            models.Index(fields=["session", "settled_at"], condition=models.Q(settled_at=None), name="turns_unsettled"),
            models.Index(fields=["status", "id"], condition=models.Q(status="open"), name="turns_open"),
            models.Index(fields=["session"], condition=models.Q(is_hidden=True), name="turns_hidden"),
        ]

    def __str__(self) -> str:
        return f"Turn {self.pk}"

    @cached_property
    def view(self) -> View:
        """What its player was shown. `read_form` can read it."""
        return self.build_view()

    @cached_property
    def group_turns(self) -> "Turns":
        """The group's turns in the round's closed steps. The engine sets them before it hands a game the turn."""
        return Turns()

    @cached_property
    def members(self) -> Mapping[int, str]:
        """The role of each seat of its group, by id. The engine sets them too."""
        return {}

    @cached_property
    def messages(self) -> "Turns":
        """The messages of its group in this round, in their order. The engine sets them too."""
        return Turns()

    @property
    def is_conversation(self) -> bool:
        """Whether it belongs to a conversation that has opened. An own turn of one has 0 for `seen`."""
        return self.seen is not None

    @property
    def is_talking(self) -> bool:
        """Whether it is an own turn of a conversation that is open. It has `answered_at` once its seat has decided."""
        return self.is_conversation and not self.repeat and self.status == self.Status.OPEN

    @property
    def topic(self) -> tuple[int] | tuple[int, str]:
        """The turn's round and step, to seed a draw with."""
        return (self.round, self.step) if self.step else (self.round,)

    @property
    def acts(self) -> bool:
        """False in the view of a seat that has nothing to decide in this step, or whose group has not begun it."""
        is_early = self.step and self.status == self.Status.WAITING
        return self.pk is not None and self.status != self.Status.SKIPPED and not is_early


class Turns(list[Turn]):
    """Turns of one group and round, in the order of their steps."""

    def where(self, step: str | None = None, role: str | None = None, seat: int | None = None) -> "Turns":
        return Turns(t for t in self if step in (None, t.step) and role in (None, t.role) and seat in (None, t.seat_id))

    def value(self, name: str, default: Any = None) -> Any:
        """Return the first turn's value of that name, or the default if it was missed, skipped or erased."""
        return next((turn.values[name] for turn in self if turn.values.get(name) is not None), default)

    def pay(self, seat: Seat, points: float) -> None:
        """Add points to the seat's total, and to the payoff of its last turn. Whoever left before acting gets none."""
        if not (own := self.where(seat=seat.id)):
            raise GameError(f"The seat {seat.name} cannot be paid from turns of which none is its own.")
        if unsettled := [turn for turn in own if not turn.settled_at]:
            last = unsettled[-1]
            # Rounding keeps the noise of floating-point sums off the page.
            last.payoff = round((last.payoff or 0) + points, 9)
            last.total = last.seat.total = round(last.seat.total + points, 9)
