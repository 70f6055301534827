"""Participants, and what they answered outside the game."""

from collections.abc import Iterator
from functools import partial

from django.db.models import Case, Exists, F, FloatField, OuterRef, Q, QuerySet, Subquery, TextField, Value, When
from django.db.models.functions import Cast

from analysis.models import ImportedAnswers
from governance.package.columns import Column, Row
from governance.package.table import Table
from governance.package.tables.parts import part_column, stage_columns
from governance.package.tables.play import (
    erased_column,
    participant_column,
    rehearsal_column,
    session_column,
    truth,
)
from governance.stored_data import ID_DELETED
from payments.models import LedgerEntry
from questionnaires.models import Answer, Question, Rating, Screening
from questionnaires.results import ON_FIVE_POINTS, SCALES
from sessions.models import Seat
from studies.access import Right
from studies.models import ActivityFlag, LinkParameter, Participant, Study

FIVE_POINTS = "1 (least) to 5 (most)"
PLAIN_STEPS = {step: label for step, label in Participant.Step.choices if step not in ("briefing", "waiting")}


def _seats(path: str) -> QuerySet[Seat]:
    """A person has a seat in each game. A join would repeat their rows, so their seats are read by subqueries."""
    return Seat.objects.filter(participant=OuterRef(f"{path}id"))


def seat_columns(path: str = "participant__") -> list[Column]:
    return [
        participant_column(path),
        Column("session", "The session's name.", Subquery(_seats(path).values("session__name")[:1])),
        Column("player", "The seat's name in its session.", Subquery(_seats(path).values("name")[:1])),
    ]


def mark_columns(path: str = "participant__") -> list[Column]:
    rehearses = Q(**{f"{path}is_rehearsal": True}) | Q(Exists(_seats(path).filter(session__is_rehearsal=True)))
    excluded = Exists(_seats(path).exclude(excluded_at=None, session__excluded_at=None))
    return [
        Column("rehearsal", "A researcher who tried the path, or a player in a rehearsal.", truth(rehearses)),
        Column("excluded", "The seat or its session is excluded.", excluded),
    ]


PARTICIPANTS = Table(
    "participants",
    "One row per person who arrived or was invited.",
    Participant.objects.all(),
    "study",
    Right.DATA,
    [
        *seat_columns(""),
        Column("source", "How they were recruited."),
        Column("recruitment_id", "Their Prolific id, SONA code or invitation's name.", "recruitment_id__value"),
        Column("prolific_study", "Prolific's STUDY_ID.", "recruitment_id__prolific_study"),
        Column("prolific_session", "Prolific's SESSION_ID.", "recruitment_id__prolific_session"),
        Column("step", "How far they came.", categories_without_parts=PLAIN_STEPS),
        Column("part", "The part at which they are, or at which they stopped.", needs_parts=True),
        Column("outcome", "How their visit ended; missing while they are on the way."),
        erased_column(""),
        *mark_columns(""),
        Column("arrived_at", "When they arrived or were invited.", "created_at"),
        Column("consented_at", "When they consented."),
        Column("completed_at", "When they reached their last page."),
        Column("id_deleted", "Their recruitment id was deleted, by an erasure or under retention.", truth(ID_DELETED)),
    ],
    key=["participant"],
)

LEDGER = Table(
    "ledger",
    "One row per amount that a person is owed, has received, or is expected to get from Prolific. Rows are only added.",
    LedgerEntry.objects.all(),
    "participant__study",
    Right.DATA,
    [
        Column("entry", "Its number.", "id"),
        *seat_columns(),
        Column("kind", "What is unpaid is owed, less paid, reward and by_hand. An approval is no money."),
        Column("reason", "What the money is for."),
        Column("amount", "In major units. Negative where it takes back an earlier entry of its kind."),
        Column("currency", "Three capital letters."),
        Column("batch", "The batch that paid it, or left it to approval.", "batch_id"),
        Column("at", "When it was entered."),
    ],
    key=["entry"],
)

QUESTIONS = Table(
    "questions",
    "One row per question of the questionnaires.",
    Question.objects.all(),
    "questionnaire__study",
    Right.VIEW,
    [
        *stage_columns("questionnaire", "questionnaire__part__name"),
        Column("question", "The question's key.", "key"),
        Column("position", "Lower numbers are asked first."),
        Column("question_kind", "The kind of question.", "kind"),
        Column("wording", "The question as it is shown.", "text"),
        Column("required", "It must be answered."),
        Column("options", "One a line. The codebook has their codes. For a slider, the labels of its ends."),
        Column("rows", "The rows of a matrix, one a line, numbered from 1."),
        Column("minimum", "The lowest value of a slider or a number."),
        Column("maximum", "The highest."),
        Column("rounds", "The rounds after which a probe is asked.", "questionnaire__rounds"),
        Column("asks_agents", "Agents answer it too.", "questionnaire__agents"),
    ],
    key=["stage", "question"],
)


def _imported(field: str, study: Study) -> Iterator[Row] | None:
    """The ratings or reflections that came with an imported study."""
    return _imported_rows(field, study) if study.origin == Study.Origin.IMPORTED else None


def _imported_rows(field: str, study: Study) -> Iterator[Row]:
    for answers in ImportedAnswers.objects.filter(session__study=study).select_related("session").order_by("session"):
        session = answers.session
        excluded = set(session.seats.exclude(excluded_at=None).values_list("name", flat=True))
        for row in getattr(answers, field):
            is_excluded = bool(session.excluded_at) or row.get("player") in excluded
            yield row | {"session": session.name, "rehearsal": session.is_rehearsal, "excluded": is_excluded}


def _text_of(*kinds: str) -> Case:
    return Case(When(question__kind__in=kinds, then=F("text")), default=Value(None), output_field=TextField())


ANSWER_COLUMNS = [
    Column("question", "The question's key.", "question__key"),
    Column("row", "The row of a matrix, from 1; otherwise 0."),
    Column("number", "The number given, or the code of the option chosen."),
    Column("option", "The label of the option chosen.", _text_of(*Question.WITH_OPTIONS)),
    Column("text", "The answer to a free-text question.", _text_of(Question.Kind.TEXT), free_text=True),
]

ANSWERS = Table(
    "answers",
    "One row per person's answer to a questionnaire, or per row of a matrix. The codebook has each question's scale.",
    Answer.objects.filter(seat=None),
    "participant__study",
    Right.DATA,
    [
        *seat_columns(),
        *stage_columns("question__questionnaire", "question__questionnaire__part__name"),
        *ANSWER_COLUMNS,
        *mark_columns(),
        Column("answered_at", "When the answer arrived."),
    ],
    key=["participant", "stage", "question", "row"],
)

RATINGS = Table(
    "ratings",
    "One row per round of their own that a participant rated after the game.",
    Rating.objects.exclude(willingness=None).exclude(judged=""),
    "participant__study",
    Right.DATA,
    [
        session_column("turn__session"),
        part_column("turn__session__"),
        Column("round", "The round that was rated.", "turn__round"),
        Column("player", "The seat's name in its session.", "turn__seat__name"),
        participant_column(),
        Column("own_text", "What they had written.", "turn__text", free_text=True),
        Column("partner_text", "What their partner had written.", "partner_turn__text", free_text=True),
        Column("judged", "Who they think the partner was."),
        Column(
            "willingness", "Their willingness to use that text.", Cast("willingness", FloatField()), scale=FIVE_POINTS
        ),
        Column("partner_kind", "Who held the partner's seat.", "partner_turn__seat__kind"),
        Column("position", "The order in which the round was shown, from 1."),
        rehearsal_column("turn__session"),
        mark_columns()[1],
        Column("answered_at", "When the answer arrived."),
        Column("partner_erased", "Why an erasure emptied the partner's text, if one did.", "partner_turn__erased"),
    ],
    listed=partial(_imported, "ratings"),
)

_reflected = Answer.objects.filter(
    participant=OuterRef("pk"), question__questionnaire__stage="after", question__key__in=SCALES
)
REFLECTIONS = Table(
    "reflections",
    "One row per player: the two answers after the game that the analysis reads.",
    Participant.objects.filter(Exists(_reflected), Exists(_seats(""))),
    "study",
    Right.DATA,
    [
        *seat_columns(""),
        *(
            Column(
                key,
                f"The answer to the question {key}.",
                Subquery(_reflected.filter(question__key=key).values(point=ON_FIVE_POINTS)[:1]),
                scale=FIVE_POINTS,
            )
            for key in SCALES
        ),
        *mark_columns(""),
    ],
    listed=partial(_imported, "reflections"),
)

SCREENINGS = Table(
    "screenings",
    "One row per participant who began the screening.",
    Screening.objects.all(),
    "participant__study",
    Right.DATA,
    [
        participant_column(),
        Column("sentence", "The sentence that they wrote.", free_text=True),
        Column("descriptions", "Their descriptions, one a line.", free_text=True),
        Column("goal", "What they took the game's goal to be."),
        Column("faults", "The rules that their answers broke.", free_text=True),
        Column("verdict", "The result; missing until it is handed in."),
        *mark_columns(),
        Column("submitted_at", "When it was handed in."),
        erased_column(),
    ],
    key=["participant"],
)

FLAGS = Table(
    "flags",
    "One row per paste from outside the game or loss of focus, where the consent form says that they are noted.",
    ActivityFlag.objects.all(),
    "participant__study",
    Right.DATA,
    [
        *seat_columns(),
        Column("part", "The game in which it happened.", needs_parts=True),
        Column("round", "The round in which it happened."),
        Column("flag", "What happened.", "kind"),
        *mark_columns(),
        Column("at", "When it happened."),
    ],
)

LINK_PARAMETERS = Table(
    "link_parameters",
    "One row per value that a person's link carried, among the parameters that the study keeps.",
    LinkParameter.objects.all(),
    "participant__study",
    Right.DATA,
    [
        *seat_columns(),
        Column("parameter", "Its name in the link.", "name"),
        Column("value", "Its value, as text.", free_text=True),  # A panel's link may carry an id.
        *mark_columns(),
    ],
    key=["participant", "parameter"],
)
