"""Which side of a matched group each player is on, and whom the lobby seats so that every group gets its mix."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from sessions import signals
from sessions.models import Seat, Session
from studies.matching import Match, read_match
from studies.models import Participant


def match_of(session: Session) -> Match | None:
    return read_match(session.design.get("match", {}))


def _sides(session: Session, match: Match, players: Sequence[Participant | Seat]) -> list[str | None]:
    answers = signals.ask(signals.answers_wanted, Session, session=session, key=match.question, players=players)
    return [answer and match.side_of(*answer) for answer in answers]


def sides_of_seats(session: Session, match: Match, seats: Sequence[Seat]) -> dict[str, str | None]:
    """Return the side of each seat that is matched on its answer, by name: the people's, or without any the agents'."""
    kind = Seat.Kind.HUMAN if session.is_attended else Seat.Kind.AGENT
    matched = [seat for seat in seats if seat.kind == kind]
    sides = _sides(session, match, [seat.participant or seat for seat in matched])
    return {seat.name: side for seat, side in zip(matched, sides, strict=True)}


def spare(match: Match, held: Mapping[str | None, int], groups: int) -> int:
    """Return how many of these players no side of that many groups has a place for."""
    quotas = {side.name: side.seats * groups for side in match.sides}
    return sum(max(count - quotas.get(side or "", 0), 0) for side, count in held.items())


def choose(session: Session, people: Sequence[Participant]) -> tuple[list[Participant], bool]:
    """Draw the people to seat, and say whether they give every group its mix.

    The first matched game counts. If its question comes after the lobby, nobody has a side yet, and anyone will do.
    """
    wanted = min(len(people), session.settings.humans)
    for game in session.games if session.part else ():
        match = match_of(game)
        if match and any(sides := _sides(game, match, people)):
            size, held = game.settings.group_size or game.settings.seats, Counter[str | None]()
            groups, fitting, others = game.settings.seats // size, [], []
            for person, side in session.random("draw").sample(list(zip(people, sides, strict=True)), len(people)):
                if spare(match, held + Counter([side]), groups):
                    others.append(person)
                else:
                    held[side] += 1
                    fitting.append(person)
            return (fitting + others)[:wanted], wanted - len(fitting) <= groups * (size - match.seats)
    return session.random("draw").sample(list(people), wanted), True


def awaits_mix(session: Session, people: Sequence[Participant], first_deadline: datetime, now: datetime) -> bool:
    """Whether the lobby should wait for other people. Nobody is sent home for a mix that the fallback would waive."""
    if not session.part or choose(session, people)[1]:
        return False
    game, match = next((game, match) for game in session.games if (match := match_of(game)))
    began = min((person.ready_at or now for person in people), default=now)
    return match.fallback == "wait" or now < min(began + timedelta(minutes=game.design["wait_minutes"]), first_deadline)
