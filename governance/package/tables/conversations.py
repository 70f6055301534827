"""What the transcript leaves out of conversations: each seat's decision, and what researchers wrote into them."""

from django.db.models import Case, Count, F, OuterRef, Q, Subquery, Value, When
from django.db.models.functions import Coalesce

from governance.package.columns import Column, Level
from governance.package.table import Table
from governance.package.tables.game_values import games_in, value_columns
from governance.package.tables.parts import part_column
from governance.package.tables.play import GROUP, is_set, rehearsal_column, session_column, step_column
from sessions.conversation_rows import own_turns
from sessions.models import Announcement, Turn
from studies.access import Right
from studies.models import Study

Status = Turn.Status
ENDINGS = {
    "answered": "The player made their decision",
    "passed": "The player was there, and made no decision or had none to make",
    "missed": "The player was absent",
    "failed": "The model gave no usable reply",
    "cancelled": "The session ended first",
}


def _count(which: Q) -> Coalesce:
    """Count these among the repeats of the seat's own turn."""
    same = {name: OuterRef(name) for name in ("seat", "round", "step")}
    repeats = Turn.objects.filter(which, repeat__gt=0, **same).values("seat")
    return Coalesce(Subquery(repeats.annotate(count=Count("id")).values("count")), Value(0))


class ConversationTurns(Table):
    def columns_in(self, study: Study, level: Level) -> list[Column]:
        values = self.completed(value_columns(games_in(study), turn=""))
        taken = {column.name for column in self.declared_in(study)}
        columns = (*self.declared_in(study), *(value for value in values if value.name not in taken))
        return [column for column in columns if column.is_in(level)]


CONVERSATION_TURNS = ConversationTurns(
    "conversation_turns",
    "One row per player and conversation, with what they decided and earned, and how often they wrote or passed.",
    own_turns(Turn.objects.all()),
    "session__study",
    Right.DATA,
    [
        session_column(),
        part_column(),
        Column("round", "The round's number."),
        step_column(),
        Column("group", GROUP),
        Column("player", "The seat's name in its session.", "seat__name"),
        Column("kind", "Who held the seat.", "seat__kind"),
        Column("role", "The player's role in the round."),
        Column("status", "How the conversation ended for the player.", categories=ENDINGS),
        Column(
            "seconds",
            "From the conversation's opening to the player's decision; missing means that they made none.",
            Case(When(status=Status.ANSWERED, then=F("seconds"))),
            scale="seconds",
        ),
        Column("messages", "How many of the player's messages reached the group.", _count(Q(message__isnull=False))),
        Column("passes", "How often the agent was asked and chose silence.", _count(Q(status=Status.PASSED))),
        Column("failures", "How often it was asked and gave no usable reply.", _count(Q(status=Status.FAILED))),
        Column("payoff", "What the turn earned.", scale="points"),
        Column("total", "What the player had earned up to and with this turn.", scale="points"),
        Column("erased", "Why an erasure emptied the turn; missing means that none did."),
        Column("excluded", "The seat or its session is excluded.", is_set("seat__excluded_at", "session__excluded_at")),
        rehearsal_column(),
    ],
    key=["session", "part", "round", "step", "player"],
)

ANNOUNCEMENTS = Table(
    "announcements",
    "One row per text that a researcher wrote into a group's conversation. These are no messages.",
    Announcement.objects.all(),
    "session__study",
    Right.DATA,
    [
        session_column(),
        part_column(),
        Column("round", "The round's number."),
        Column("group", "The number of the group that was written to."),
        Column("after_message", "The number of the session's last message before it; 0 means none.", "after"),
        Column("seconds", "Since the conversation opened, without pauses.", scale="seconds"),
        Column("text", "What the researcher wrote."),
        rehearsal_column(),
        Column("sent_at", "When it was sent.", "created_at"),
    ],
)
