"""Starting a sweep's sessions as there is room for them. No query here reads more than the few that are at hand."""

from collections.abc import Sequence

from django.utils import timezone

from calls.uses import USES
from language.errors import InputError
from sessions.engine import clock
from sessions.game import game_of
from sessions.models import Seat, Session, Sweep, Turn
from sessions.seating import games
from sessions.seating.lifecycle import start_session
from sessions.sweeps import stops
from studies.models import Endpoint

# Enough sessions play at once for their agents to fill the endpoints this many times, so that one session's wait for
# its slowest reply leaves no place idle.
OVERBOOKING = 3
FEWEST_AT_ONCE, MOST_AT_ONCE = 2, 200
# The clock starts so many sessions, or as many as have so many seats, and must not be held up.
STARTED_AT_ONCE, SEATED_AT_ONCE = 10, 1000


def feed(sweep: Sweep) -> None:
    """Start as many sessions as keep the endpoints full, and end the sweep after the last."""
    sessions = sweep.sessions.in_index_order()
    waiting = sessions.firsts().filter(status=Session.Status.LOBBY)
    following = list(waiting[:STARTED_AT_ONCE])
    between = _between_games(sweep, following)
    try:
        for game in between:
            if games.begin_unattended(game):
                _set_going(game)
    except InputError as error:
        Sweep.halt(sweep.id, str(error))
        return
    running = list({*between, *sessions.filter(status=Session.Status.RUNNING)})
    seated = 0
    for session in following:
        if seated >= SEATED_AT_ONCE or session.must_yield:
            return
        seated += session.settings.seats
        # The last few join the others, since by themselves they would leave places idle between rounds.
        if _is_full(running, session) and not waiting[:MOST_AT_ONCE].count() < len(running) < MOST_AT_ONCE:
            return
        try:
            running.append(start_session(None, session))
        except InputError as error:
            # Another process may just have started it.
            if sweep.sessions.filter(id=session.id, status=Session.Status.LOBBY).exists():
                Sweep.halt(sweep.id, str(error))
            return
        _set_going(session)
    if running or any(use.waiting().filter(budget_key=sweep.id).exists() for use in USES.values()):
        return
    unended = list(sessions.filter(status__in=Session.UNENDED).defer("design"))
    at_hand = [game for game in unended if game.status != Session.Status.WAITING]
    if not unended and (reason := stops.fruitless_end(sweep)):
        Sweep.halt(sweep.id, reason)
    elif not unended:
        Sweep.active().filter(id=sweep.id).update(status=Sweep.Status.FINISHED, ended_at=timezone.now())
    elif at_hand and all(game.status == Session.Status.PAUSED and game.alert for game in at_hand):
        Sweep.halt(sweep.id, f"Session {at_hand[0].name} cannot go on. {at_hand[0].alert}")


def _between_games(sweep: Sweep, following: Sequence[Session]) -> list[Session]:
    """Return the games that are next in sessions that have started. Those all come before the following ones."""
    games = sweep.sessions.next_up().filter(paused_at=None).order_by()
    later = games.filter(first__lt=following[0].id) if following else games.exclude(first=None)
    return list(games.firsts().union(later, all=True).order_by("id"))


def _set_going(game: Session) -> None:
    if game_of(game).has_conversation(game.settings) and not game.source_id:  # The clock's ticks play a branch.
        clock.advance(game.id)


def _is_full(running: list[Session], following: Session) -> bool:
    """Whether the endpoints that the following session uses have enough to do."""
    if not FEWEST_AT_ONCE <= len(running) < MOST_AT_ONCE:
        return len(running) >= MOST_AT_ONCE
    if not endpoint_ids(following):  # The clock plays these in turn, and starts the next ones in one go.
        return len(running) >= STARTED_AT_ONCE
    places = Endpoint.objects.filter(id__in=endpoint_ids(following)).values_list("concurrency", flat=True)
    agents = Seat.objects.filter(session__in=running, endpoint__in=endpoint_ids(following))
    # A simulated conversation makes one call at a time, however many agents are in it.
    talks = set(Turn.objects.talking().filter(seat__in=agents).values_list("session", "group"))
    return len(talks) + agents.exclude(session__in={key for key, _ in talks}).count() >= OVERBOOKING * sum(places)


def endpoint_ids(session: Session) -> set[int]:
    has_agents = session.settings.most_agents or session.source_id
    return {model["endpoint_id"] for model in session.design["models"]} if has_agents else set()
