"""A study's stored texts as coders get them, one session at a time."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from django.db.models import QuerySet

from analysis.coding.codebook import Code
from analysis.site import runs
from sessions.models import Session, Turn
from studies.models import Study

if TYPE_CHECKING:
    from analysis.coding.texts import CodedText

Place = tuple[object, ...]


def counted_games(study: Study) -> QuerySet[Session]:
    """The games of the sessions that the analysis counts. A filter takes this, as a sweep has too many names."""
    chosen, sessions = runs.session_choices(study), runs.ended_sessions(study)
    if not chosen["include_rehearsals"]:
        sessions = sessions.filter(is_rehearsal=False)
    if not chosen["include_excluded"]:
        sessions = sessions.filter(excluded_at=None)
    return sessions


def counted_sessions(study: Study) -> list[str]:
    """The names of the sessions that the analysis counts."""
    return list(dict.fromkeys(counted_games(study).values_list("name", flat=True)))


def place_of(session: str, part: str | None, message: int | None, number: int, step: str | None, player: str) -> Place:
    """What tells a text from all others of its study. In a conversation that is the message's number."""
    return (session, part or "", message) if message else (session, part or "", number, step or "", player)


def turn_ids(study: Study, sessions: Collection[str]) -> dict[Place, int]:
    turns = Turn.objects.filter(session__study=study, session__name__in=sessions).exclude(repeat__gt=0, message=None)
    rows = turns.values_list("id", "session__name", "session__part", "message", "round", "step", "seat__name")
    return {place_of(*row[1:]): row[0] for row in rows}


def texts_in(study: Study, session: str, codes: Sequence[Code]) -> dict[str, dict[int, "CodedText"]]:
    """By code and by turn's id, the session's texts in their context.

    Those of excluded players are among them, so that lifting an exclusion leaves no text without a label or a chance.
    """
    from analysis.coding.texts import texts_of
    from analysis.site.study_tables import clean_turns

    turns = clean_turns(list(study.sessions.filter(name=session)))
    ids = turn_ids(study, [session])
    return {
        code.key: {} if turns is None else {ids[place_of(*text.place)]: text for text in texts_of(turns, code)}
        for code in codes
    }
