"""A study's data from the database, as the same clean tables that files give."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd
from django.db.models import QuerySet

from analysis.inference.factors import factor_columns
from analysis.limits import too_many_turns
from analysis.models import Analysis, ImportedAnswers
from analysis.options import Options
from analysis.questions import AskedQuestion
from analysis.reading.answer_file import Answers, clean_answers
from analysis.reading.answers import clean_ratings, clean_reflections
from analysis.reading.exclusions import Tables, without_excluded
from analysis.reading.transcript import clean_transcript
from analysis.site.runs import ended_sessions
from analysis.summaries.waves import Visit
from language.errors import InputError
from questionnaires import results
from sessions import transcript
from sessions.models import Seat, Session, Turn
from studies.models import Study
from studies.participants.waves import visits_in

Rows = list[dict[str, Any]]


def answer_rows(sessions: Iterable[Session]) -> tuple[Rows, Rows]:
    """The sessions' ratings and reflections, whether they were given here or imported."""
    sessions = sessions if isinstance(sessions, QuerySet) else list(sessions)
    ratings, reflections = list(results.ratings(sessions)), list(results.reflections(sessions))
    for imported in ImportedAnswers.objects.filter(session__in=sessions).order_by("session"):
        ratings += imported.ratings
        reflections += imported.reflections
    return ratings, reflections


def study_tables(analysis: Analysis) -> Tables | None:
    """The sessions that have ended, without rehearsals and exclusions unless they were asked for."""
    ended = ended_sessions(analysis.study)
    sessions = ended if analysis.include_rehearsals else ended.filter(is_rehearsal=False)
    if refusal := too_many_turns(Turn.objects.filter(session__in=sessions).count()):
        raise InputError(refusal)
    chosen = list(sessions)
    turns = _turns(chosen)
    if turns.empty or (turns["excluded"].all() and not analysis.include_excluded):
        return None
    turns = clean_transcript(turns, factor_columns(Options(**analysis.options)))
    turns.attrs["notes"] = [*_notes(analysis, ended, sessions), *turns.attrs.get("notes", [])]
    prepared = (sentence for session in chosen for sentence in session.design.get("preparation", ()))
    turns.attrs["preparation"] = list(dict.fromkeys(prepared))
    played = set(turns["session"])
    # SQLite may refuse a list of a large sweep's ids, so the answers are read by a subquery.
    ratings, reflections = ([row for row in rows if row["session"] in played] for rows in answer_rows(sessions))
    answers: list[pd.DataFrame | None] = []
    for rows, clean in ((ratings, clean_ratings), (reflections, clean_reflections)):
        try:
            answers.append(clean(pd.DataFrame(rows)) if rows else None)
        except InputError as error:
            # A questionnaire can be edited to another scale, which must not cost the study its whole report.
            answers.append(None)
            turns.attrs["notes"].append(f"Some questionnaire answers were left out. {error}")
    tables = Tables(turns, *answers)
    return tables if analysis.include_excluded else without_excluded(tables)


def clean_turns(sessions: list[Session]) -> pd.DataFrame | None:
    """The turns alone of these sessions, excluded ones too, or None if they have none."""
    turns = _turns(sessions)
    return None if turns.empty else clean_transcript(turns)


def study_answers(study: Study, turns: pd.DataFrame, questions: Sequence[AskedQuestion]) -> Answers | None:
    """The answers given in the sessions of these turns. Only those of players with a turn will be measured."""
    if not questions:
        return None
    names = set(turns["session"])
    rows = results.answers([each for each in study.sessions.only("name", "study", "part") if each.name in names])
    table = pd.DataFrame(rows, columns=[*results.ANSWER_COLUMNS, "part"], dtype=object)
    answers = clean_answers([table], turns, questions)
    people = study.sessions.filter(seats__kind=Seat.Kind.HUMAN)
    return replace(answers, with_people=set(people.values_list("name", flat=True)))


def study_visits(study: Study) -> list[Visit]:
    seated = ((getattr(visit.participant, "seat", None), visit) for visit in visits_in(study))
    return [Visit(seat.session.name, seat.name, visit.wave.name, visit.status) for seat, visit in seated if seat]


def _turns(sessions: list[Session]) -> pd.DataFrame:
    exported = transcript.columns_for(sessions)
    imported = [column for session in sessions for column in session.design.get("levels", ())]
    columns: dict[str, list[Any]] = {column: [] for column in (*exported, *imported)}
    for session in sessions:
        # A turn needs a status, but an imported one that came without must not count as one that did not fail.
        unknown = dict.fromkeys(session.design.get("unrecorded", ()))
        levels = session.design.get("levels", {})
        for row in transcript.rows(session):
            for column, cells in columns.items():
                cells.append(None if column in unknown else levels.get(column, row.get(column)))
    turns = pd.DataFrame(columns, dtype=object)
    # An imported session may have no part numbers, and then nothing else need show that its rows belong to a part.
    turns.attrs["has_parts"] = any(session.part for session in sessions)
    return turns


def _notes(analysis: Analysis, ended: QuerySet[Session], chosen: QuerySet[Session]) -> list[str]:
    notes = []
    if left_out := len({*ended.values_list("name")} - {*chosen.values_list("name")}):
        notes.append(f"Rehearsals were left out: {left_out:,}.")
    if analysis.include_excluded and (
        chosen.exclude(excluded_at=None).exists() or chosen.filter(seats__excluded_at__isnull=False).exists()
    ):
        notes.append("Excluded sessions and players are included, as the options ask.")
    return notes
