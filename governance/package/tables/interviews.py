"""What players answered in private between rounds, and what agents answered to the questionnaires."""

from django.db.models import Case, F, OuterRef, Q, Subquery, When
from django.db.models.functions import Coalesce

from calls.models import CALLED_ENDPOINT, ModelCall
from governance.package.columns import Column
from governance.package.table import Table
from governance.package.tables.parts import part_column, stage_columns
from governance.package.tables.people import ANSWER_COLUMNS
from governance.package.tables.play import (
    CONDITION,
    PERSONA,
    frozen,
    is_set,
    participant_column,
    rehearsal_column,
    session_column,
)
from questionnaires.models import Answer, FallbackInterview, Questionnaire
from studies.access import Right

PROBE = Questionnaire.Stage.PROBE
ROUND = "The round after which the probe was asked."


def _player(seat: str = "seat") -> list[Column]:
    return [
        session_column(f"{seat}__session"),
        Column("condition", CONDITION, frozen("condition", f"{seat}__session__")),
        Column("player", "The seat's name in its session.", f"{seat}__name"),
        Column("kind", "Who held the seat.", f"{seat}__kind"),
        Column("persona", PERSONA, f"{seat}__persona"),
    ]


_FALLBACK = FallbackInterview.objects.filter(
    Q(interview__round=OuterRef("round")) | ~Q(interview__questionnaire__stage=PROBE),
    interview__seat=OuterRef("seat"),
    interview__questionnaire=OuterRef("question__questionnaire"),
)
_LAST = [
    Column("model", "The model of an agent.", Coalesce(Subquery(_FALLBACK.values("model")[:1]), "seat__model")),
    rehearsal_column("seat__session"),
    Column(
        "excluded", "The seat or its session is excluded.", is_set("seat__excluded_at", "seat__session__excluded_at")
    ),
    Column("answered_at", "When the answer arrived."),
]

PROBES = Table(
    "probes",
    "One row per answer of a person or an agent to a probe, or per row of a matrix.",
    Answer.objects.filter(question__questionnaire__stage=PROBE),
    "seat__session__study",
    Right.DATA,
    [*_player(), part_column("seat__session__"), participant_column(), Column("round", ROUND), *ANSWER_COLUMNS, *_LAST],
    key=["session", "part", "player", "round", "question", "row"],
)

AGENT_ANSWERS = Table(
    "agent_answers",
    "One row per answer of an agent to a questionnaire before or after the game, or per row of a matrix.",
    Answer.objects.filter(participant=None).exclude(question__questionnaire__stage=PROBE),
    "seat__session__study",
    Right.DATA,
    [*_player(), *stage_columns("question__questionnaire", "seat__session__part"), *ANSWER_COLUMNS, *_LAST],
    key=["session", "player", "stage", "question", "row"],
)

CALL_DETAILS = [
    Column("adjustments", "What was changed in the request because the server refuses it."),
    Column("cached_tokens", "The prompt tokens that were read from the server's cache.", scale="tokens"),
    Column("cache_write_tokens", "The prompt tokens that were written to the server's cache.", scale="tokens"),
]

INTERVIEW_CALLS = Table(
    "interview_calls",
    "One row per attempt to get an agent's answers to a probe or a questionnaire.",
    ModelCall.objects.all(),
    "interview__seat__session__study",
    Right.DATA,
    [
        *_player("interview__seat"),
        *stage_columns("interview__questionnaire", "interview__seat__session__part"),
        Column("title", "The title of the probe or the questionnaire.", "interview__questionnaire__title"),
        Column("round", ROUND, Case(When(interview__questionnaire__stage=PROBE, then=F("interview__round")))),
        Column("attempt", "Which attempt this is, from 1."),
        Column("model", "The model, as the server named it."),
        Column("parameters", "The settings that were sent."),
        Column("prompt_hash", "The SHA-256 of the prompt's text and image.", free_text=True),
        Column("outcome", "What came of the attempt."),
        Column("fault", "The kind of error."),
        Column("detail", "Why the attempt failed."),
        Column("reply", "The model's raw reply."),
        Column("prompt_tokens", "As the server counted them.", scale="tokens"),
        Column("completion_tokens", "As the server counted them.", scale="tokens"),
        Column("seconds", "How long the call took.", scale="seconds"),
        rehearsal_column("interview__seat__session"),
        Column("started_at", "When the call began."),
        Column("endpoint", "The name of the server that was asked.", CALLED_ENDPOINT),
        Column("fallback", "The call went to the condition's fallback.", "is_fallback"),
        Column("truncated", "The server counted far too few prompt tokens.", "is_truncated"),
        *CALL_DETAILS,
    ],
)
