"""The tries at quizzes, and how shuffled and dependent questions were put. Both hold people and agents."""

from django.db.models import Case, F, Q, TextField, Value, When
from django.db.models.functions import Coalesce

from governance.package.columns import Column
from governance.package.table import Table
from governance.package.tables.parts import stage_columns
from governance.package.tables.people import ANSWER_COLUMNS, mark_columns, seat_columns
from governance.package.tables.play import is_set, truth
from questionnaires.models import Attempt, Display, Question, Questionnaire
from studies.access import Right
from studies.models import Study

STUDY = "question__questionnaire__study"
ORDER = "The listed positions of its {}, from 1, in the order shown; missing if they are not shuffled."


def _whose() -> list[Column]:
    """A row has a participant or, for an agent, a seat."""
    participant, session, player = seat_columns()
    rehearsal, excluded = mark_columns()
    of_seat = Q(seat__isnull=False)
    is_excluded = is_set("seat__excluded_at", "seat__session__excluded_at")
    return [
        participant,
        Column(session.name, session.label, Coalesce("seat__session__name", session.source)),
        Column(player.name, player.label, Coalesce("seat__name", player.source)),
        Column("agent", "An agent was asked, and no person.", truth(Q(participant=None))),
        Column("rehearsal", rehearsal.label, truth(Q(rehearsal.source) | Q(seat__session__is_rehearsal=True))),
        Column("excluded", excluded.label, Case(When(of_seat, then=is_excluded), default=excluded.source)),
        *stage_columns("question__questionnaire", "seat__session__part"),
    ]


def _order(name: str) -> Case:
    return Case(When(**{name: ""}, then=Value(None)), default=F(name), output_field=TextField())


ATTEMPTS = Table(
    "attempts",
    "One row per try of a person or an agent at a quiz, and question that has a right answer.",
    Attempt.objects.all(),
    STUDY,
    Right.DATA,
    [
        *_whose(),
        Column("try_number", "Which try this is, from 1."),
        *(column for column in ANSWER_COLUMNS if column.name != "row"),
        Column("correct", "The answer was right.", "is_right"),
        Column("answered_at", "When the try was handed in."),
    ],
)

DISPLAYS = Table(
    "displays",
    "One row per person or agent, and question that is shuffled or depends on an answer.",
    Display.objects.all(),
    STUDY,
    Right.DATA,
    [
        *_whose(),
        Column(
            "round",
            "The round after which a probe was asked.",
            Case(When(question__questionnaire__stage=Questionnaire.Stage.PROBE, then=F("round"))),
        ),
        Column("question", "The question's key.", "question__key"),
        Column("shown", "It was shown. One that was shown and has no answer was skipped.", "is_shown"),
        Column("option_order", ORDER.format("options"), _order("option_order")),
        Column("row_order", ORDER.format("rows"), _order("row_order")),
    ],
)


def used_in(study: Study) -> list[Table]:
    questions = Question.objects.filter(questionnaire__study=study)
    varying = questions.filter(Q(show_if__isnull=False) | Q(shuffle_options=True) | Q(shuffle_rows=True))
    return [ATTEMPTS] * questions.exclude(correct="").exists() + [DISPLAYS] * varying.exists()
