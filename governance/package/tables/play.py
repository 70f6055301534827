"""What happened in sessions."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from django.db.models import Case, Exists, F, FloatField, IntegerField, OuterRef, Q, QuerySet, Subquery, TextField, When
from django.db.models.fields.json import KeyTextTransform
from django.db.models.functions import Cast, Coalesce, NullIf

from governance.package.columns import Column, Level, Row, Type
from governance.package.table import Filter, Table
from governance.package.tables.design import DESIGN_VERSION
from governance.package.tables.game_values import games_in, has_conversation, has_steps, value_columns, with_fractions
from governance.package.tables.message_columns import IN_CONVERSATIONS, OF_CALLS_TO_SPEAK, OF_MESSAGES
from governance.package.tables.parts import part_column, part_number_column
from sessions import conversation_rows, transcript
from sessions.design_versions import version_numbers
from sessions.game import COMMITTED, GAMES, games_named
from sessions.models import Round, Seat, Session, Turn
from sessions.readings import FIRST_REPLIES
from studies.access import Right
from studies.models import Study
from studies.parts import has_parts

TOLD = {"human": "A person", "ai": "An AI"}
ROLES = {"adaptive": "May change its answer", "committed": "Keeps its answer"}
OUTCOMES = {"answered": "Answered in time", "missed": "No answer in time", "failed": "The model gave no usable reply"}
SKIPPED = {"skipped": "Nobody was asked; the row holds the seat's role and payoff"}
PASSED = {"passed": "The player wrote nothing and decided nothing in a conversation, but was there"}
GROUP = "The number of the player's group in the round; missing means that they sat it out."
SESSION_GROUP = "The number of the player's group, where the session is split for a whole game."
SEAT_MARK = "The seat's role, in a game that has roles."
CONDITION = "The condition's name when the session opened."
REHEARSAL = "The session is a rehearsal, or has a scripted seat."
PERSONA = "The name of an agent's row in its condition's personas."
AGENT_SHARE = "The share of the round's players that were agents."


def truth(condition: Q) -> Case:
    return Case(When(condition, then=True), default=False)


def is_set(*paths: str) -> Case:
    """Whether any of these fields has a value."""
    return truth(Q(*((f"{path}__isnull", False) for path in paths), _connector=Q.OR))


def frozen(key: str, path: str = "") -> Cast:
    return Cast(KeyTextTransform(key, f"{path}design"), TextField())


def session_column(path: str = "session") -> Column:
    return Column("session", "The session's name.", f"{path}__name")


def rehearsal_column(path: str = "session") -> Column:
    return Column("rehearsal", REHEARSAL, f"{path}__is_rehearsal")


def participant_column(path: str = "participant__") -> Column:
    return Column("participant", "The participant's pseudonym.", f"{path}pseudonym")


def erased_column(path: str = "participant__") -> Column:
    return Column("erased", "The participant's texts and answers were erased.", is_set(f"{path}withdrawal"))


def step_column(path: str = "") -> Column:
    return Column("step", "The step of the round.", f"{path}step")


def committed_column(path: str = "") -> Column:
    is_committed = truth(Q(**{f"{path}role": COMMITTED}))
    return Column("committed", "The seat keeps its answer, which no player is told.", is_committed, Type.BOOLEAN)


_GROUP = Case(When(step="", then="seat__group"), default="group", output_field=IntegerField())
# A game with steps has roles of its own, and exports the mark that other games call a role as `committed`.
OF_STEPS = [step_column(), Column("group", GROUP, _GROUP, Type.INTEGER), committed_column("seat__")]
TURN_ROLE = Column("role", "The player's role in the round.", Case(When(step="", then="seat__role"), default="role"))
_LATEST = Turn.objects.own().filter(seat=OuterRef("id")).exclude(step="").order_by("-round").values("role")
SEAT_ROLE = Column("role", "The seat's latest role.", Coalesce(Subquery(_LATEST[:1]), F("role")))


def added_columns(study: Study) -> list[str]:
    """The transcript's columns that follow from the study's parts and groups."""
    sessions = study.sessions.all()
    is_split = sessions.filter(design__settings__group_size__gt=0).exists()
    is_matched, is_replay = sessions.filter(design__has_key="matched").exists(), sessions.exclude(source=None).exists()
    return transcript.added_columns(has_parts(study), is_split, is_matched, is_replay)


class OfTurns(Table):
    """A table that names turns. It has the columns of steps and of conversations only in a study with those."""

    def columns_in(self, study: Study, level: Level) -> list[Column]:
        absent = set() if has_steps(study) else {"step"}
        absent |= set() if has_conversation(study) else {column.name for column in OF_CALLS_TO_SPEAK}
        return [column for column in super().columns_in(study, level) if column.name not in absent]


class Seats(Table):
    def columns_in(self, study: Study, level: Level) -> list[Column]:
        values = {column.name for column in value_columns(GAMES, [committed_column()], seat="")}
        columns = {column.name: column for column in self.declared_in(study) if column.name not in values}
        if "group" not in added_columns(study):
            columns.pop("group", None)
        if has_steps(study):
            own = value_columns(games_in(study), [SEAT_ROLE, committed_column()], seat="")
        else:
            own = [replace(SEAT_ROLE, label=SEAT_MARK, categories=ROLES), *value_columns(games_in(study), seat="")]
        columns |= {column.name: column for column in with_fractions(self.completed(own), study)}
        return [column for column in columns.values() if column.is_in(level)]


class Sessions(Table):
    @property
    def filterable(self) -> list[Column]:
        return [column for column in super().filterable if column.source is not None]

    def _read(self, records: QuerySet[Any], columns: Sequence[Column]) -> Iterator[Row]:
        versions = version_numbers(records)
        stored = [column for column in columns if column.source is not None]
        for row in super()._read(records, [*stored, replace(part_column(""), name="_part")]):
            version = versions[row["session"], row.pop("_part")]
            yield row | {DESIGN_VERSION.name: version}


SESSIONS = Sessions(
    "sessions",
    "One row per session.",
    Session.objects.all(),
    "study",
    Right.DATA,
    [
        Column("session", "The session's name.", "name"),
        part_column(""),
        part_number_column(""),
        Column("order", "The visit's parts, in the order that it took.", "design__parts", Type.JSON, needs_parts=True),
        Column("condition", CONDITION, frozen("condition")),
        Column("game", "The game that was played.", frozen("game")),
        Column("run", "Which of the condition's sessions this is, from 1."),
        Column("purpose", "Why the session was run."),
        Column("rehearsal", REHEARSAL, "is_rehearsal"),
        Column("status", "Where the session stands."),
        Column("end_reason", "Why it ended early.", free_text=True),
        Column("last_round", "The latest round that any seat reached.", "round"),
        Column("seed", "The seed of the session's random draws."),
        Column("figure", "The figure that the players saw.", "figure__name"),
        Column("excluded", "The researchers excluded the session.", is_set("excluded_at")),
        Column("exclusion_reason", "Why they excluded it.", free_text=True),
        Column("opened_at", "When its lobby opened.", "created_at"),
        Column("started_at", "When play started."),
        Column("ended_at", "When it ended."),
        DESIGN_VERSION,
    ],
    key=["session", "part"],
)

SEATS = Seats(
    "seats",
    "One row per player in a session, person or agent.",
    Seat.objects.all(),
    "session__study",
    Right.DATA,
    [
        session_column(),
        part_column(),
        Column("player", "The seat's name in its session.", "name"),
        Column("kind", "Who held the seat."),
        participant_column(),
        Column("model", "The model of an agent."),
        Column("endpoint", "The name of the server that ran it.", "endpoint__name"),
        Column("position", "The place in the network, from 1. A replacement inherits it."),
        Column("neighbour_positions", "The positions that the seat can meet; missing means all.", "neighbours"),
        SEAT_ROLE,
        Column("label", "What its neighbours were told that it is; missing means nothing.", categories=TOLD),
        Column("total", "Its points so far.", scale="points"),
        Column("byes", "Rounds in which it had no partner."),
        Column("departure", "How it left before the end."),
        Column("left_at", "When it left."),
        Column("excluded", "The seat or its session is excluded.", is_set("excluded_at", "session__excluded_at")),
        Column("exclusion_reason", "Why the seat was excluded.", free_text=True),
        rehearsal_column(),
        erased_column(),
        Column("first_round", "The round in which it came in; missing means from the start."),
        Column("last_round", "Its last round before an event ended it; missing means that none did."),
        Column("persona", PERSONA),
        Column("group", SESSION_GROUP),
        Column("ready_at", "When its player began to wait for the game.", needs_parts=True),
        Column("waited", "How long they waited.", "waited", scale="seconds", needs_parts=True),
        *value_columns(GAMES, [committed_column()], seat=""),
    ],
    key=["session", "part", "player"],
)

ROUNDS = Table(
    "rounds",
    "One row per round of a session.",
    Round.objects.all(),
    "session__study",
    Right.DATA,
    [
        session_column(),
        part_column(),
        Column("round", "The round's number.", "number"),
        Column("players", "Seats in play."),
        Column("agents", "How many of them agents held."),
        Column(
            "agent_share",
            AGENT_SHARE,
            Cast("agents", FloatField()) / NullIf(Cast("players", FloatField()), 0.0),
            scale="0 to 1",
        ),
        Column("opened_at", "When its first turn opened."),
        Column("settled_at", "When its last turn was settled."),
        rehearsal_column(),
    ],
    key=["session", "part", "round"],
)


class Transcript(Table):
    """The rows come from `sessions.transcript`, as those of the analysis do. The sources give types and filters."""

    @property
    def filterable(self) -> list[Column]:
        return [column for column in super().filterable if column.source is not None]

    def columns_in(self, study: Study, level: Level) -> list[Column]:
        games, declared = games_in(study), {column.name: column for column in self.columns}
        added = added_columns(study)
        if talks := has_conversation(study):
            relabelled = [replace(declared[name], label=label) for name, label in IN_CONVERSATIONS.items()]
            shared = [*OF_STEPS, *OF_MESSAGES, *relabelled]
        elif has_steps(study):
            shared = [*OF_STEPS, replace(declared["status"], categories=OUTCOMES | SKIPPED)]
        else:
            role = replace(TURN_ROLE, label="The seat's role.", categories=ROLES)
            shared = [role, replace(declared["status"], categories=OUTCOMES)]
            shared += [replace(declared["group"], label=SESSION_GROUP)] * ("group" in added)
            declared = {name: column for name, column in declared.items() if name not in transcript.OF_STEPS}
        own = self.completed(value_columns(games, shared, turn="", setting="", seat="seat__"))
        declared |= {column.name: column for column in with_fractions(own, study)}
        # Nothing is known of a column that its game does not declare, so it counts as free text.
        columns = [
            declared.get(name) or Column(name, "A column of the game's own.", None, free_text=True)
            for name in [
                *transcript.columns(games, added),
                *["repeat"] * talks,
                "opened_at",
                "answered_at",
                DESIGN_VERSION.name,
            ]
        ]
        return [column for column in columns if column.is_in(level)]

    def _records(self, study: Study, filters: Sequence[Filter]) -> QuerySet[Any]:
        games = games_named(games_in(study))
        # A message shows the values of its author's own turn, so a filter on a value has to look there.
        values = {value.name for game in games for value in game.values_of("turn")} if has_conversation(study) else ()
        records = super()._records(study, [each for each in filters if each.column not in values])
        if on_values := [each for each in filters if each.column in values]:
            same = {name: OuterRef(name) for name in ("seat", "round", "step")}
            records = records.filter(Exists(super()._records(study, on_values).filter(repeat=0, **same)))
        return conversation_rows.with_a_row(records, games)

    def _read(self, records: QuerySet[Any], columns: Sequence[Column]) -> Iterator[Row]:
        blank = dict.fromkeys(column.name for column in columns)
        sessions = Session.objects.filter(id__in=records.order_by().values("session"))
        versions = version_numbers(sessions)
        for session in sessions.iterator(20):
            # An imported transcript may have come without a column that the site has to fill.
            unrecorded = dict.fromkeys(session.design.get("unrecorded", ()))
            for row in transcript.rows(session, records.filter(session=session)):
                yield blank | row | unrecorded | {DESIGN_VERSION.name: versions[session.name, session.part]}


TURNS = Transcript(
    "turns",
    "The transcript: one row per settled turn.",
    Turn.objects.all(),
    "session__study",
    Right.DATA,
    [
        session_column(),
        part_column(),
        part_number_column(),
        Column("group_size", "The seats of a group, where the session is split for a whole game.", None, Type.INTEGER),
        Column("group_matched", "The group got the mix of answers that its game asks for.", None, Type.BOOLEAN),
        Column("condition", CONDITION, frozen("condition", "session__")),
        Column("round", "The round's number. A game with an opening round starts at 0."),
        Column("player", "The seat's name in its session.", "seat__name"),
        Column("kind", "Who held the seat.", "seat__kind"),
        Column("source_kind", "Who held the seat in the session that is replayed.", "seat__source_kind"),
        Column("recorded", "The turn repeats one of the session that is replayed.", None, Type.BOOLEAN),
        Column("text", "What the player wrote; empty if the turn was not answered, or was erased.", free_text=True),
        Column("status", "How the turn closed.", categories=OUTCOMES | SKIPPED | PASSED),
        Column("answered_by", "The model that gave the answer, as its server named it, with any provider.", None),
        Column("fallback", "The fallback endpoint, if the turn went there.", "fallback__endpoint__name"),
        Column("partner", "The player that they were paired with.", "partner__name"),
        Column("payoff", "What the turn earned.", scale="points"),
        Column("total", "What the player had earned up to and with this turn.", scale="points"),
        Column("told", "What the player was told that the partner is; missing means nothing.", categories=TOLD),
        TURN_ROLE,
        Column("neighbours", "The players that this one hears, as a JSON list; missing means everyone.", None),
        Column("label", "What neighbours were told that it is; missing means nothing.", "seat__label", categories=TOLD),
        Column("model", "The model of an agent.", "seat__model"),
        participant_column("seat__participant__"),
        Column("agent_share", AGENT_SHARE, None, Type.NUMBER, scale="0 to 1"),
        rehearsal_column(),
        Column("excluded", "The seat or its session is excluded.", is_set("seat__excluded_at", "session__excluded_at")),
        Column("hidden", "The researcher hid the text from the other players.", "is_hidden"),
        Column("seconds", "From the turn's opening to its answer.", None, Type.NUMBER, scale="seconds"),
        Column("erased", "Why an erasure emptied the turn; missing means that none did."),
        Column("game", "The game that was played.", frozen("game", "session__")),
        Column("phase", "From 1, and one more from each round in which events came into force.", None, Type.INTEGER),
        Column("run", "Which of the condition's sessions this is. It can be a block in a test.", None, Type.INTEGER),
        Column("persona", PERSONA, "seat__persona"),
        Column("language", "The code of the session's language; missing means that none was recorded.", None),
        Column("embedder", "The model that compares the session's texts.", None),
        *value_columns(GAMES, [*OF_STEPS, *OF_MESSAGES], turn="", setting="", seat="seat__"),
        Column("opened_at", "When the turn opened."),
        Column("answered_at", "When the answer arrived."),
        Column("first_reply", "What came of a model's first reply.", None, categories=FIRST_REPLIES),
        Column("repairs", "How often the model answered what its unreadable reply meant.", None, Type.INTEGER),
        Column("redraws", "How many unreadable replies were replaced by a fresh one.", None, Type.INTEGER),
        DESIGN_VERSION,
    ],
    key=["session", "part", "round", "step", "player", "repeat"],
)
