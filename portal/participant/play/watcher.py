"""One watcher per web process follows session versions and tells the connected players what changed."""

import asyncio
import gc
import json
import logging
import threading
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from django.db import connection, transaction
from django.utils import timezone

from language import embedder
from language.errors import InputError
from portal.participant import answer_watermark
from portal.participant.play.state import State, line_for_page, states_of
from sessions.engine import embedders, isolation, outages
from sessions.engine.conversation import lines
from sessions.engine.groups import OPENED, current_turns
from sessions.game import game_of
from sessions.models import Seat, Session, Turn, View
from sessions.signals import session_changed
from studies.bulk import update_rows
from studies.locks import locking_free

log = logging.getLogger(__name__)

POLL_SECONDS = 0.04  # how soon a change made by another process is noticed
BATCH_SECONDS = 0.07  # After messages were sent, the next ones gather for this long and share their queries.
HOUSEKEEPING_SECONDS = 2.0


@dataclass(eq=False)
class Player:
    """One open socket."""

    session_id: int
    seat_id: int
    send: Callable[[str], object]
    version: int = -1
    state: State | None = None
    place: object = None  # where their own play stood when their state was last built
    answered: tuple[int, str] | None = None  # the latest round and step of which it was told that its seat has answered
    group: int | None = None  # while they are in an open conversation
    last_message: int = 0  # They have all of their group's messages up to this number of the session.


class Watcher:
    def __init__(self) -> None:
        self.players: set[Player] = set()
        self.drafts: dict[int, tuple[int, str, str]] = {}  # each seat's round, step and text
        self._wake = threading.Event()
        self._stopped = self._has_sent_messages = False

    def wake(self, **_: object) -> None:
        self._wake.set()

    def stop(self) -> None:
        self._stopped = True

    def push(self) -> None:
        """Send each player their state if it differs from the last one sent, and else only their new messages."""
        by_session: dict[int, list[Player]] = defaultdict(list)
        for player in self.players.copy():
            by_session[player.session_id].append(player)
        sessions = Session.objects.filter(id__in=by_session).values_list("id", "version", "last_message")
        for session_id, version, _ in sessions:
            if behind := [player for player in by_session[session_id] if player.version != version]:
                tell = partial(_tell, behind, session_id, version)
                isolation.attempt("Showing players the game", session_id, tell, isolation.set_aside)
        listening = [
            player
            for session_id, version, last_message in sessions
            for player in by_session[session_id]
            if player.group is not None and player.last_message < last_message and player.version == version
        ]
        self._has_sent_messages = bool(listening)
        if listening:
            _send_messages(listening, {session_id: last_message for session_id, _, last_message in sessions})

    def keep_house(self) -> None:
        """Store presence and drafts together, so that typing costs the database one transaction in a while."""
        if not self.players and not self.drafts:
            return
        drafts = {seat_id: self.drafts.pop(seat_id) for seat_id in self.drafts.copy()}
        typing = Turn.objects.own().filter(seat__in=drafts, status=Turn.Status.OPEN)
        present = Seat.objects.filter(id__in={player.seat_id for player in self.players.copy()})
        with transaction.atomic():
            turns = locking_free(typing).values_list("id", "seat", "round", "step")
            typed = [Turn(id=turn, draft=drafts[seat][2]) for turn, seat, *at in turns if drafts[seat][:2] == tuple(at)]
            update_rows(typed, ["draft"])
            Seat.objects.filter(id__in=locking_free(present).values("id")).update(seen_at=timezone.now())

    def tell_of_own_answers(self) -> None:
        """Have a seat's other browsers catch up with its answer. When this is sent depends on nobody else."""
        asked = [
            (player, (state["round"], state.get("step", "")))
            for player in self.players.copy()
            if (state := player.state) and state["phase"] in ("answer", "paused")
        ]
        turns = Turn.objects.own().filter(seat__in={player.seat_id for player, _ in asked}, settled_at=None)
        turns = turns.filter(status=Turn.Status.ANSWERED) | turns.talking().exclude(answered_at=None)
        answered = set(turns.values_list("seat", "round", "step"))
        for player, (number, step) in asked:
            if (player.seat_id, number, step) in answered and player.answered != (number, step):
                player.answered = number, step
                player.send(json.dumps({"answered": number} | ({"step": step} if step else {})))

    def _do_chores(self) -> None:
        embedders.load_ahead()
        self.tell_of_own_answers()

    def heartbeat(self, loop: asyncio.AbstractEventLoop) -> None:
        """Asks the event loop first, so that deadlines also wait for answers that it has yet to read."""
        outages.report_watermark(asyncio.run_coroutine_threadsafe(answer_watermark.stored_until(), loop).result())
        outages.heartbeat()

    def _repeat(self, step: Callable[[], None], pause: Callable[[], object]) -> None:
        while not self._stopped:
            try:
                step()
            except Exception as error:
                log.error("The watcher's %s failed with %s", threading.current_thread().name, type(error).__name__)
                connection.close()
                time.sleep(0.5)
            pause()
        connection.close()

    def _rest(self) -> None:
        if self._has_sent_messages:
            time.sleep(BATCH_SECONDS)
        else:
            self._wake.wait(POLL_SECONDS if self.players else 1)
        self._wake.clear()

    def start(self) -> None:
        session_changed.connect(self.wake)
        loop = asyncio.get_running_loop()
        for name, step, pause in (
            ("push", self.push, self._rest),
            ("chores", self._do_chores, lambda: time.sleep(HOUSEKEEPING_SECONDS)),
            # Absence drops people, so their presence must not wait while an embedder loads.
            ("presence", self.keep_house, lambda: time.sleep(HOUSEKEEPING_SECONDS)),
            (
                "heartbeat",
                partial(self.heartbeat, loop),
                lambda: time.sleep(outages.HEARTBEAT_SECONDS),
            ),
        ):
            threading.Thread(target=self._repeat, name=name, args=(step, pause), daemon=True).start()


def _tell(players: list[Player], session_id: int, version: int) -> None:
    session = Session.objects.get(id=session_id)
    places = _places(session, {player.seat_id for player in players})
    moved = [player for player in players if player.place != places[player.seat_id]]
    states = states_of(session, {player.seat_id for player in moved}) if moved else {}
    groups = _groups_of(session, states)
    for player in moved:
        state, player.group = states[player.seat_id], groups.get(player.seat_id)
        # New messages always go alone. Were one sent in a state, that would show that more had happened with it.
        known = state if player.group is None else _without_messages_after(player.last_message, state)
        if player.state is None or _is_news(player.state, known):
            player.send(json.dumps(state))
            player.state = state
            if player.group is not None:
                numbers = (line["number"] or 0 for line in state["view"]["messages"])
                player.last_message = max([session.last_message, *numbers])
        player.place = places[player.seat_id]
    for player in players:
        player.version = version


def _places(session: Session, seat_ids: set[int]) -> dict[int, object]:
    """What each seat's state depends on. In flow most steps concern two players, and only their states are built."""
    if session.settings.pacing == "lockstep":
        return dict.fromkeys(seat_ids, session.version)
    if game_of(session).has_steps:
        begun = set(session.turns.own().filter(OPENED, settled_at=None).values_list("round", "group"))
        current = {
            seat: (turn.round, turn.step, turn.status, (turn.round, turn.group) in begun)
            for seat, turn in current_turns(session, seat_ids).items()
        }
    else:
        unsettled = session.turns.filter(settled_at=None).values_list("round", "seat", "status")
        current = {seat: (number, "", status, True) for number, seat, status in sorted(unsettled, reverse=True)}
    return {seat: (session.revision, session.status, current.get(seat)) for seat in seat_ids}


def _is_news(last: State, state: State) -> bool:
    """Whether more changed than the player's own answer or draft.

    Those are known to them. Were they pushed with the session's next change, the timing would show when others act.
    """
    has_answered = (last["phase"], state["phase"]) == ("answer", "wait")
    own = {"draft", "answer", "has_answered", "phase", "deadline"} if has_answered else {"draft"}
    return any(state[key] != last.get(key) for key in state.keys() - own - {"now"})


def _send_messages(players: Collection[Player], last_messages: Mapping[int, int]) -> None:
    """Bring the players up to their sessions' last messages, in one query for all of them."""
    since: dict[int, int] = {}
    for player in players:
        since[player.session_id] = min(player.last_message, since.get(player.session_id, player.last_message))
    said, reached = defaultdict(list), dict(last_messages)
    for line in lines.after(since):
        said[line.session_id, line.round, line.step, line.group].append(line)
        reached[line.session_id] = max(reached[line.session_id], line.number or 0)
    for player in players:
        assert player.state
        room = said[player.session_id, player.state["round"], player.state["step"], player.group]
        lacking = (line for line in room if (line.number or 0) > player.last_message)
        if new := [line_for_page(line.shown_to(player.seat_id)) for line in lacking]:
            player.send(json.dumps({"messages": new}))
            player.state = _with_messages(player.state, [*player.state["view"]["messages"], *new])
        player.last_message = max(player.last_message, reached[player.session_id])


def _groups_of(session: Session, states: Mapping[int, State]) -> dict[int, int | None]:
    """Return the group of each seat whose state is of an open conversation. No browser is told that number."""
    talking = {seat_id: state for seat_id, state in states.items() if state.get("talk", {}).get("is_open")}
    turns = session.turns.own().filter(seat__in=talking, round__in={state["round"] for state in talking.values()})
    rows = turns.values_list("seat", "round", "group")
    return {seat_id: group for seat_id, number, group in rows if number == talking[seat_id]["round"]}


def _without_messages_after(number: int, state: State) -> State:
    return _with_messages(state, [line for line in state["view"]["messages"] if (line["number"] or 0) <= number])


def _with_messages(state: State, messages: list[View]) -> State:
    """Return a copy, since a seat's two tabs share one state."""
    return state | {"view": state["view"] | {"messages": messages}}


watcher = Watcher()


async def lifespan(
    scope: dict[str, Any], receive: Callable[[], Awaitable[Any]], send: Callable[[Any], Awaitable[None]]
) -> None:
    """Load the embedder before the first request, and run the watcher for as long as the process serves."""
    await receive()
    try:
        await asyncio.to_thread(embedder.load)
    except InputError as error:
        log.error("%s", error)
    gc.freeze()  # Searching all the libraries' objects for garbage would stop every player for a moment.
    gc.set_threshold(20_000)  # A page makes thousands of objects, and nearly all are freed without a search.
    watcher.start()
    await send({"type": "lifespan.startup.complete"})
    await receive()
    watcher.stop()
    await send({"type": "lifespan.shutdown.complete"})
