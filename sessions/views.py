"""What a seat is shown. People and agents get the same view, built from earlier turns alone."""

from collections import defaultdict
from collections.abc import Sequence

from sessions.game import Prompt, Seats, View, game_of
from sessions.models import Session, Turn


def views_of(session: Session, turns: Sequence[Turn], seats: Seats | None = None) -> list[View]:
    """The view of each turn of one session, in two queries. It also rebuilds the view of a past turn."""
    if not turns:
        return []
    game = game_of(session)
    seats = seats or session.seats.in_bulk()
    memory, rounds = game.memory(session.settings), [turn.round for turn in turns]
    past: dict[int, dict[int, Turn]] = defaultdict(dict)
    earlier = session.turns.filter(round__gte=min(rounds) - memory, round__lt=max(rounds))
    for turn in earlier.defer("embedding", "draft", "opened_at", "deadline", "answered_at", "held_until"):
        past[turn.round][turn.seat_id] = turn
    return [
        game.view(session, seats, turn, {r: past[r] for r in range(turn.round - memory, turn.round) if r in past})
        for turn in turns
    ]


def prompts_of(session: Session, turns: Sequence[Turn]) -> list[Prompt]:
    return [game_of(session).prompt(session.settings, view) for view in views_of(session, turns)]
