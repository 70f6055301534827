"""All that a player's browser is ever sent about the game."""

import re
import time
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from typing import Any

from django.db.models import Max, QuerySet
from django.utils.crypto import salted_hmac

from sessions.engine.groups import current_turns
from sessions.engine.nearby import seats_for
from sessions.engine.views import prompt_for, views_of
from sessions.game import Game, View, game_of
from sessions.models import Seat, Session, Turn
from sessions.pages import template_of
from sessions.pictures import Picture, can_show_pictures, pictures_in, with_pictures_as
from sessions.seating.departures import ending_of
from studies.schema import GameSettings

State = dict[str, Any]
Status = Turn.Status


def seats_played(token: str, game: str) -> QuerySet[Seat]:
    """Return a person's seats in the games that have begun, the latest first.

    A game's page names its own `game` by number, so that a tab left open never acts on a later one.
    """
    seats = Seat.objects.filter(participant__token=token, session__started_at__isnull=False)
    if game:
        return seats.filter(session__part_number=game) if re.fullmatch(r"[0-9]{1,3}", game) else seats.none()
    return seats.order_by("-session__part_number")


def states_of(session: Session, seat_ids: Collection[int]) -> dict[int, State]:
    """Each seat's state, in a fixed number of queries.

    A state changes only when its own player acts or gets feedback, so not even its timing depends on who else is there.
    """
    now, game, states = time.time(), game_of(session), {}
    current = current_turns(session, seat_ids)
    turns = _turns_to_show(session, seat_ids, current)
    seats = seats_for(session, turns)
    missed = _missed_turns(session, turns) if game.has_steps else {}
    for turn, view in zip(turns, views_of(session, turns, seats), strict=True):
        has_answered = turn.status == Status.ANSWERED or bool(turn.is_talking and turn.answered_at)
        seat, is_open = seats[turn.seat_id], turn.status == Status.OPEN and not has_answered
        if session.ended_at or seat.left_at or seat.id not in current:
            phase = "over"
        elif session.status == Session.Status.PAUSED:
            phase = "paused"
        else:
            phase = "answer" if is_open else "wait"
        state = states[seat.id] = {
            "phase": phase,
            "round": min(turn.round, session.settings.rounds),
            "deadline": turn.deadline.timestamp() if phase == "answer" and turn.deadline else None,
            "answer": turn.text,
            "has_answered": has_answered,
            "draft": turn.draft,
            "missed": seat.missed_in_a_row,
            "notice": session.notice,
            "view": _for_page(session, turn, view),
            "now": now,
        }
        if game.has_steps:
            seconds = game.seconds_for(session.at(turn.round).settings, turn.step, turn.role)
            state |= {"step": turn.step, "role": turn.role, "turn_seconds": seconds}
            state |= {"has_no_turn": not turn.acts, "sits_out": turn.group is None, "missed_turns": missed[seat.id]}
        if turn.is_conversation and phase != "over":
            state["talk"] = _talk_of(session, turn)
        if phase == "over":
            state["why_over"] = ending_of(session, seat, seat.id in current)
        elif phase == "paused" and is_open and _had_begun(session, turn):
            state["takes_answer"] = True
        # It stays once it has passed. Were it dropped with the session's next change, that would show when others act.
        if turn.opened_at and session.pause_of(turn):
            state["opens_at"] = turn.opened_at.timestamp()
    return states


def _talk_of(session: Session, turn: Turn) -> dict[str, object]:
    """A conversation's clock runs on for a seat that has decided, since it may go on writing."""
    is_running = turn.is_talking and session.status == Session.Status.RUNNING
    return {
        "is_open": turn.is_talking,
        "deadline": turn.deadline.timestamp() if is_running and turn.deadline else None,
        "max_characters": session.at(turn.round).settings.longest_text,
    }


def line_for_page(line: View) -> View:
    """Leave out the line's time, which is worked out for an agent and measured for a person."""
    return {key: value for key, value in line.items() if key != "seconds"}


def _turns_to_show(session: Session, seat_ids: Collection[int], current: Mapping[int, Turn]) -> list[Turn]:
    """A seat whose play is over gets an unsaved turn after the last round. With steps, its last scored one."""
    last = {each: session.round or 0 for each in seat_ids if each not in current}
    if last and game_of(session).has_steps:
        scored = (
            session.turns.own().filter(seat__in=last).exclude(total=None).values_list("seat").annotate(Max("round"))
        )
        last = dict.fromkeys(last, 0) | dict(scored)
    return [current.get(each) or Turn(seat_id=each, round=last[each] + 1) for each in seat_ids]


def _missed_turns(session: Session, turns: Sequence[Turn]) -> dict[int, list[str]]:
    """List each seat's own latest missed turns as "ROUND STEP", so that its page can tell of a late answer.

    A conversation that closed without the seat's decision is among them.
    """
    since = {turn.seat_id: turn.round - 2 for turn in turns}
    unanswered = session.turns.own().filter(seat__in=since, status__in=(Status.MISSED, Status.PASSED))
    rows = unanswered.filter(round__gte=min(since.values(), default=0))
    missed: dict[int, list[str]] = {seat_id: [] for seat_id in since}
    for seat_id, number, step in rows.order_by("id").values_list("seat", "round", "step"):
        if number >= since[seat_id]:
            missed[seat_id].append(f"{number} {step}")
    return missed


def _for_page(session: Session, turn: Turn, view: View) -> View:
    """Replace the view's pictures by addresses. A game with no page of its own shows its prompt."""
    game, settings = game_of(session), session.at(turn.round).settings
    if has_talk := "messages" in view and any(game.has_conversation(phase.settings) for phase in session.phases):
        view = view | {"messages": [line_for_page(line) for line in view["messages"]]}
    if turn.acts and not _has_page(game):
        # The messenger shows what was said, and the clock what time is left.
        at_start = {"messages": [], "seconds_left": round(game.seconds_for(settings, turn.step, turn.role))}
        prompt = prompt_for(game, settings, view | at_start if has_talk else view)
        view = view | {"prompt": f"{prompt.system}\n\n{prompt.user}".strip(), "prompt_pictures": pictures_in(view)}
    if can_show_pictures(game.lineage, settings):
        return with_pictures_as(lambda name: f"pictures/{_code_of(turn.seat_id, name)}.png", view)
    return view


def _code_of(seat_id: int, name: Picture) -> str:
    """The code differs by seat, so that players cannot pass on a picture's address in place of describing it."""
    return salted_hmac("pictures", f"{seat_id} {name}", algorithm="sha256").hexdigest()[:24]


def pictures_shown(session: Session, seat_id: int) -> dict[str, Picture]:
    """Return the pictures of the seat's current view, by the code in their address."""
    [turn] = _turns_to_show(session, [seat_id], current_turns(session, [seat_id]))
    return {_code_of(seat_id, name): name for name in pictures_in(views_of(session, [turn])[0])}


def _had_begun(session: Session, turn: Turn) -> bool:
    """False if the pause fell in the time for private questions before the turn."""
    return not (turn.opened_at and session.paused_at and turn.opened_at > session.paused_at)


@cache
def _has_page(game: Game[GameSettings]) -> bool:
    return template_of(game, "play") is not None


def state_of(seat_id: int) -> State:
    return states_of(Session.objects.get(seats=seat_id), [seat_id])[seat_id]
