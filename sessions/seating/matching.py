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


def _first_matched(session: Session, people: Sequence[Participant]) -> tuple[Session, Match, list[str | None]] | None:
    """Return the first matched game whose question the people have answered, with its match and their sides."""
    for game in session.games if session.part else ():
        if (match := match_of(game)) and any(sides := _sides(game, match, people)):
            return game, match, sides
    return None


def choose(session: Session, people: Sequence[Participant]) -> tuple[list[Participant], bool]:
    """Draw the people to seat, and say whether they give every group its mix. Where nobody has a side, any will do."""
    wanted = min(len(people), session.settings.humans)
    if not (matched := _first_matched(session, people)):
        return session.random("draw").sample(list(people), wanted), True
    game, match, sides = matched
    size, held = game.settings.seats_per_group, Counter[str | None]()
    groups, fitting, others = game.settings.seats // size, [], []
    for person, side in session.random("draw").sample(list(zip(people, sides, strict=True)), len(people)):
        if spare(match, held + Counter([side]), groups):
            others.append(person)
        else:
            held[side] += 1
            fitting.append(person)
    return (fitting + others)[:wanted], wanted - len(fitting) <= groups * (size - match.seats)


def awaits_mix(session: Session, people: Sequence[Participant], first_deadline: datetime, now: datetime) -> bool:
    """Whether the lobby should wait for other people. Nobody is sent home for a mix that the fallback would waive."""
    if choose(session, people)[1] or not (matched := _first_matched(session, people)):
        return False
    game, match, _ = matched
    began = min((person.ready_at or now for person in people), default=now)
    return match.fallback == "wait" or now < min(began + timedelta(minutes=game.design["wait_minutes"]), first_deadline)
