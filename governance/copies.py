"""Finding the copies of one person's texts that agents, scripted players and researchers made."""

import json
import re
import unicodedata
from collections.abc import Iterable
from typing import Any

from django.db.models import QuerySet

from questionnaires.models import Question
from sessions.models import ModelCall, Seat, Session, Turn
from studies.models import Participant, RecruitmentId

ERASED = "[erased]"
# Shorter texts, such as "cat", occur inside other words by chance, so they must be the whole reply.
SHORTEST_PART = 5
# The reason "Wrote nothing" does not quote someone who answered "Nothing".
SHORTEST_QUOTATION = 12
_JSON_ESCAPES = re.compile(r"(?:\\u[0-9a-fA-F]{4}|\\[nrtbf])+")


def fold(text: str) -> str:
    """A text without what a model changes as it copies: case, spacing, punctuation, markdown and JSON escapes."""
    text = unicodedata.normalize("NFKC", _JSON_ESCAPES.sub(lambda found: json.loads(f'"{found[0]}"'), text)).casefold()
    return "".join(char for char in text if unicodedata.category(char)[0] not in "PZC" and char != "`") or text.strip()


def _holds(folded: str, part: str) -> bool:
    return part in folded if len(part) >= SHORTEST_PART else part == folded


def own_texts(seat: Seat) -> dict[str, int]:
    """What a person brought into the game, folded, with its first round. What they took from others is not theirs."""
    turns = seat.session.turns.exclude(text="").order_by("round").values_list("seat", "round", "text")
    said = [(who, number, fold(text)) for who, number, text in turns]
    first = {text: number for who, number, text in reversed(said) if who == seat.id}
    return {
        text: since
        for text, since in first.items()
        if not any(number < since and who != seat.id and _holds(other, text) for who, number, other in said)
    }


def erase_copies(seat: Seat, texts: dict[str, int]) -> int:
    """Empty the turns and raw replies that hold one of the texts. A text with a hole in it would be misread."""

    def is_copy(text: str, number: int) -> bool:
        folded = fold(text)
        return any(number >= since and _holds(folded, part) for part, since in texts.items())

    if not texts:
        return 0
    turns = seat.session.turns.exclude(seat__kind=Seat.Kind.HUMAN)
    copied = {pk for pk, text, number in turns.values_list("id", "text", "round") if is_copy(text, number)}
    Turn.objects.filter(id__in=copied).update(text="", embedding=None)
    calls = ModelCall.objects.filter(turn__session=seat.session_id)
    for column in ("reply", "detail"):
        rows = calls.exclude(**{f"{column}__in": ["", ERASED]}).values_list("id", "turn", "turn__round", column)
        found = [pk for pk, turn, number, text in rows if turn in copied or is_copy(text, number)]
        ModelCall.objects.filter(id__in=found).update(**{column: ERASED})
    return len(copied)


def erase_notes(person: Participant, texts: Iterable[str]) -> int:
    """Replace each reason, broadcast and server's complaint that names the person or quotes one of their texts."""
    typed = [
        *person.messages.filter(from_researcher=False).values_list("text", flat=True),
        *person.answers.filter(question__kind=Question.Kind.TEXT).values_list("text", flat=True),
    ]
    parts = [part for part in (*texts, *map(fold, typed)) if len(part) >= SHORTEST_QUOTATION]
    parts += map(fold, RecruitmentId.objects.filter(participant=person).values_list("value", flat=True))

    def erase(rows: QuerySet[Any], column: str) -> int:
        notes = rows.exclude(**{column: ""}).values_list("id", column)
        found = [pk for pk, note in notes if any(_holds(fold(note), part) for part in parts)]
        return rows.filter(id__in=found).update(**{column: ERASED})

    sessions = Session.objects.filter(study=person.study_id)
    of_sessions = sum(erase(sessions, column) for column in ("exclusion_reason", "end_reason", "notice", "alert"))
    return of_sessions + erase(Seat.objects.filter(session__in=sessions), "exclusion_reason")
