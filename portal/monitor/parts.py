"""Where a session stands among its parts, for its monitor and its pages."""

from collections import Counter
from dataclasses import dataclass

from sessions.models import Session
from studies.models import Part, Participant
from studies.parts import parts_of

Step = Participant.Step
IN_A_PART = (Step.GAME, Step.AFTER, Step.RATINGS, Step.BRIEFING, Step.WAITING)


@dataclass(frozen=True)
class Stop:
    """One part of the session's order, with its row if it is a game, and the number of people who are at it."""

    part: Part
    game: Session | None
    people: int


def stops_of(session: Session) -> list[Stop]:
    if not session.part:
        return []
    parts, games = (
        {part.name: part for part in parts_of(session.study.governing)},
        {row.part: row for row in session.games},
    )
    seated = Participant.objects.filter(seat__session__in=games.values(), step__in=IN_A_PART)
    people = Counter(dict(seated.values_list("id", "part")).values())
    names = session.design.get("parts") or games
    return [Stop(parts.get(name) or Part(name=name), games.get(name), people[name]) for name in names]
