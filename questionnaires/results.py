"""Questionnaire answers as the rows that the analysis reads."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from django.db.models import FloatField, Q, QuerySet
from django.db.models.functions import Coalesce

from questionnaires import quiz
from questionnaires.asked import written_options
from questionnaires.models import Answer, Attempt, Question, Questionnaire, Rating
from sessions.models import Session
from studies.parts import parts_of

Row = tuple[Any, ...]
ANSWER_COLUMNS = ("session", "player", "question", "answer", "stage", "round", "row")
SESSIONS_AT_ONCE = 10_000  # SQLite may take no more than 32,766 values in a query.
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
    """One row per answer of a person or an agent to a numeric or choice question, in the Answers format.

    A quiz's results are rows too. In a study with parts each row has its `part`, which for a probe is the game.
    """
    sessions = list(sessions)
    asked = Question.objects.filter(questionnaire__study__in={each.study_id for each in sessions})
    if not (questions := asked.select_related("questionnaire__part").in_bulk()):
        return []
    rows = [*_given(sessions, questions), *_quiz_results(sessions, questions)]
    if not any(each.part for each in sessions):
        rows.sort(key=lambda row: (*row[:3], row[4], row[5] or 0, row[6] or 0))
        return [dict(zip(ANSWER_COLUMNS, row, strict=False)) for row in rows]
    places = {part.name: place for place, part in enumerate(parts_of(sessions[0].study))}
    rows.sort(key=lambda row: (*row[:3], places.get(row[7], -1), row[5] or 0, row[6] or 0))
    return [dict(zip((*ANSWER_COLUMNS, "part"), row, strict=True)) for row in rows]


def _of_players(rows: QuerySet[Any], sessions: list[Session], *columns: str) -> Iterator[Row]:
    """Yield the session, the player, the game if the row has a seat, and the columns. Several seats repeat no row."""
    for seat, only in (("seat", Q()), ("participant__seat", Q(seat=None))):
        names = (f"{seat}__session__name", f"{seat}__name", "seat__session__part")
        found: dict[Row, None] = {}
        for start in range(0, len(sessions), SESSIONS_AT_ONCE):
            own = rows.filter(only, **{f"{seat}__session__in": sessions[start : start + SESSIONS_AT_ONCE]})
            found |= dict.fromkeys(own.order_by().values_list("pk", *names, *columns))
        yield from (row[1:] for row in found)


def _given(sessions: list[Session], questions: Mapping[int, Question]) -> Iterator[Row]:
    options = {key: written_options(each) for key, each in questions.items() if each.kind != Question.Kind.TEXT}
    given, columns = Answer.objects.filter(question__in=options), ("question", "round", "row", "number", "position")
    for session, player, game, key, after_round, row, number, position in _of_players(given, sessions, *columns):
        question, questionnaire = questions[key], questions[key].questionnaire
        answer = options[key][int(position or number) - 1] if options[key] else number
        probed = after_round if questionnaire.stage == Questionnaire.Stage.PROBE else None
        # A rehearsal may have answered after a round in which the probe is no longer asked.
        if probed is None or probed in questionnaire.rounds:
            part = questionnaire.name if probed is None else game
            yield session, player, question.key, answer, questionnaire.name, probed, row or None, part


def _quiz_results(sessions: list[Session], questions: Mapping[int, Question]) -> Iterator[Row]:
    marks: dict[tuple[str, str, Questionnaire], list[tuple[int, bool]]] = defaultdict(list)
    attempts = Attempt.objects.filter(question__in=[key for key, each in questions.items() if each.correct])
    for session, player, _, key, *mark in _of_players(attempts, sessions, "question", "try_number", "is_right"):
        marks[session, player, questions[key].questionnaire].append((mark[0], mark[1]))
    for (session, player, questionnaire), own in marks.items():
        for key, result in quiz.results_of(own, questionnaire.tries).items():
            yield session, player, key, result, questionnaire.name, None, None, questionnaire.name
