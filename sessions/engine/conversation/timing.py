"""A conversation's clock, which counts seconds from its opening and stands still in pauses and outages."""

from datetime import datetime, timedelta

from sessions.game import game_of
from sessions.models import Seat, Session, Turn


def length(session: Session, turn: Turn) -> float:
    """Return how many seconds the turn's conversation may last, with any extension."""
    if turn.opened_at and turn.deadline:
        return (turn.deadline - turn.opened_at - turn.paused_for).total_seconds()
    planned = game_of(session).seconds_for(session.at(turn.round).settings, turn.step, turn.role)
    return float(session.design.get("lengths", {}).get(key(turn), planned))


def key(turn: Turn) -> str:
    """Name the turn's conversation in a branch's `lengths`, which has those that lasted longer than planned."""
    return f"{turn.round} {turn.step} {turn.group}"


def elapsed(session: Session, turn: Turn, now: datetime) -> float:
    """Return what the clock shows at that time, in a session that people attend."""
    now = min(now, session.paused_at or now)
    seconds = (now - (turn.opened_at or now) - turn.paused_for).total_seconds()
    return min(max(seconds, 0), length(session, turn))


def last_present(session: Session, seat: Seat) -> datetime:
    """Return when a person's page was last heard from. Nobody counts as gone before a pause or an outage has ended."""
    return max(filter(None, (seat.seen_at, session.resumed_at, session.started_at)))


def time_at(turn: Turn, seconds: float) -> datetime:
    """Return when the clock shows those seconds, unless it is stopped before."""
    assert turn.opened_at
    return turn.opened_at + turn.paused_for + timedelta(seconds=seconds)
