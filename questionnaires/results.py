"""Questionnaire answers as the rows that the analysis reads."""

from collections.abc import Iterable
from typing import Any

from django.db.models import FloatField, Q
from django.db.models.functions import Coalesce

from questionnaires.asked import written_options
from questionnaires.models import Answer, Question, Questionnaire, Rating
from sessions.models import Session

ANSWER_COLUMNS = ("session", "player", "question", "answer", "stage", "round", "row")
SCALES = ("agreement", "ai_leadership")
# The analysis reads these scales from 1 to 5, whatever numbers their options state.
ON_FIVE_POINTS = Coalesce("position", "number", output_field=FloatField())


def ratings(sessions: Iterable[Session]) -> list[dict[str, Any]]:
    """One row per item of part 2 that has both its answers, in the Ratings format."""
    answered = Rating.objects.filter(turn__session__in=sessions, willingness__isnull=False).exclude(judged="")
    columns = {
        "session": "turn__session__name",
        "round": "turn__round",
        "player": "turn__seat__name",
        "own_text": "turn__text",
        "partner_text": "partner_turn__text",
        "partner_kind": "partner_turn__seat__kind",
        "judged": "judged",
        "willingness": "willingness",
    }
    rows = answered.order_by("turn__seat", "turn__round")
    return [dict(zip(columns, row, strict=True)) for row in rows.values_list(*columns.values())]


def reflections(sessions: Iterable[Session]) -> list[dict[str, Any]]:
    """One row per player who answered either of the two scales of part 1 that the analysis uses."""
    answers = Answer.objects.filter(
        participant__seat__session__in=sessions, question__questionnaire__stage="after", question__key__in=SCALES
    ).values_list("participant__seat__session__name", "participant__seat__name", "question__key", ON_FIVE_POINTS)
    rows: dict[tuple[str, str], dict[str, Any]] = {}
    for session, player, key, number in answers:
        blank = {"session": session, "player": player} | dict.fromkeys(SCALES)
        rows.setdefault((session, player), blank)[key] = number
    return [rows[key] for key in sorted(rows)]


def answers(sessions: Iterable[Session]) -> list[dict[str, Any]]:
    """One row per answer of a person or an agent to a numeric or choice question, in the Answers format."""
    sessions = list(sessions)
    asked = Question.objects.filter(questionnaire__study__in={each.study_id for each in sessions})
    questions = asked.exclude(kind=Question.Kind.TEXT).select_related("questionnaire").in_bulk()
    options, rows = {key: written_options(question) for key, question in questions.items()}, []
    for seat, only in (("seat", Q()), ("participant__seat", Q(seat=None))) if questions else ():
        given = Answer.objects.filter(only, question__in=questions, **{f"{seat}__session__in": sessions})
        columns = (f"{seat}__session__name", f"{seat}__name", "question", "round", "row", "number", "position")
        for session, player, key, after_round, row, number, position in given.values_list(*columns):
            question, stage = questions[key], questions[key].questionnaire.stage
            answer = options[key][int(position or number) - 1] if options[key] else number
            probed = after_round if stage == Questionnaire.Stage.PROBE else None
            # A rehearsal may have answered after a round in which the probe is no longer asked.
            if probed is None or probed in question.questionnaire.rounds:
                rows.append((session, player, question.key, answer, stage, probed, row or None))
    rows.sort(key=lambda row: (*row[:3], row[4], row[5] or 0, row[6] or 0))
    return [dict(zip(ANSWER_COLUMNS, row, strict=True)) for row in rows]
