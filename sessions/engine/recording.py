"""The turns that a branch replays. Those of an imported file are completed with what the engine would have stored."""

from collections.abc import Sequence
from copy import copy

from django.db.models import F, OuterRef, Subquery
from django.db.models.functions import Abs

from language.errors import InputError
from sessions.game import game_of
from sessions.models import Seat, Session, Turn, Turns
from sessions.models.play import AS_IMPORTED

Status = Turn.Status


def source_of(session: Session) -> Session:
    assert session.source
    return session.source


def is_imported(session: Session) -> bool:
    return source_of(session).purpose == Session.Purpose.IMPORTED


def turns_of(session: Session, number: int) -> Turns:
    """Return the source's turns of that round with their seats, messages included. They must not be saved."""
    stored = Turn.objects.filter(session=session.source_id, round=number).select_related("seat")
    turns = Turns(stored.defer("embedding", "draft").order_by("id"))
    return _completed(session, turns) if is_imported(session) else turns


def own_turns(session: Session, number: int) -> dict[tuple[int | None, str], Turn]:
    """Return the source's own turns of that round, by the id of their seat and their step."""
    return {(turn.seat_id, turn.step): turn for turn in turns_of(session, number) if not turn.repeat}


def was_left(turn: Turn) -> bool:
    """Whether its player left before it closed, so that it cost them nothing."""
    is_unscored = turn.status == Status.MISSED and turn.payoff is None and turn.total is None
    return is_unscored and turn.seat.left_at is not None and turn.settled_at == turn.seat.left_at


def _completed(session: Session, turns: Turns) -> Turns:
    """Complete one round of an imported session for that branch, or raise an InputError that says what it lacks."""
    game, settings = game_of(session), session.settings
    for turn in turns:
        told = turn.values.get(AS_IMPORTED, {}).get("told")
        turn.told = told if told in ("human", "ai") else ""
    if not (game.has_steps and turns):
        return turns
    steps, roles = game.steps(settings), list(game.roles(settings)) or [""]
    names, has_groups = [step.name for step in steps], any(turn.group for turn in turns)
    responses = {value.name for value in game.values_of("turn") if value.is_response}
    latest = max((turn.seconds for turn in turns if turn.seconds is not None), default=None)
    for turn in turns:
        if turn.step not in names and len(names) > 1:
            raise InputError(f"A turn of round {turn.round} names none of the game's steps: {', '.join(names)}.")
        turn.step_number = names.index(turn.step) if turn.step in names else 0
        turn.step = names[turn.step_number]
        turn.role = turn.role or (roles[0] if len(roles) == 1 else "")
        turn.group = turn.group if has_groups else turn.seat.group or 1
        if turn.message:
            turn.seen = turn.message - 1 if turn.seen is None else min(turn.seen, turn.message - 1)
        elif turn.status == Status.PASSED and game.decides(settings, turn.role) and responses & turn.values.keys():
            turn.status, turn.seconds = Status.ANSWERED, latest
    if len(steps) == 1 and steps[0].repeats:
        turns += _silent(session, turns, roles)
    for group in {turn.group for turn in turns if turn.group and len(roles) > 1}:
        if lacking := _lacking(roles, turns, group):
            raise InputError(f"A group of round {turns[0].round} has no row with the role {lacking[0]!r}.")
    return turns


def _lacking(roles: Sequence[str], turns: Sequence[Turn], group: int | None) -> list[str]:
    return [role for role in roles if not any(turn.group == group and turn.role == role for turn in turns)]


def _silent(session: Session, turns: Sequence[Turn], roles: Sequence[str]) -> list[Turn]:
    """Return an own turn for each seat that only read in this round's conversation, where its group is known."""
    number, groups, found = turns[0].round, {turn.group for turn in turns}, Turns()
    nearest = Turn.objects.filter(seat=OuterRef("id")).order_by(Abs(F("round") - number), "round")
    others = Seat.objects.filter(session=session.source_id).exclude(id__in={turn.seat_id for turn in turns})
    others = others.exclude(first_round__gt=number).exclude(last_round__lt=number)
    for seat in others.annotate(
        near_role=Subquery(nearest.values("role")[:1]), near_group=Subquery(nearest.values("group")[:1])
    ):
        group = seat.group or seat.near_group or 1
        if group in groups:
            role = next(iter(_lacking(roles, [*turns, *found], group)), seat.near_role or roles[0])
            if game_of(session).decides(session.settings, role):
                raise InputError(
                    f"The transcript does not say what {seat.name}, as {role!r}, decided in round {number}."
                )
            place = {"round": number, "step": turns[0].step, "group": group, "role": role}
            found.append(Turn(seat=seat, status=Status.PASSED, seen=0, **place))
    return found


def of_own_rounds(session: Session, turns: Sequence[Turn], memory: int) -> list[tuple[Turn, list[Turn]]]:
    """Return each turn with the turns of its seat's latest rounds, as copies that are numbered by the seat's own count.

    Where only some players meet in a round, the others know nothing of it, and remember the rounds that they played.
    """
    played: dict[int, list[int]] = {turn.seat_id: [] for turn in turns}
    for seat_id, number in session.turns.filter(seat__in=played).order_by("round").values_list("seat", "round"):
        played[seat_id].append(number)
    earlier = [list(enumerate((n for n in played[turn.seat_id] if n < turn.round), 1)) for turn in turns]
    shown = [own[max(len(own) - memory, 0) :] for own in earlier]
    rows: dict[int, Turns] = {number: Turns() for own in shown for _, number in own}
    for row in session.turns.filter(round__in=rows).defer("embedding"):
        rows[row.round].append(row)
    return [
        (_as_round(turn, len(own) + 1), [_as_round(row, n) for n, number in latest for row in rows[number]])
        for turn, own, latest in zip(turns, earlier, shown, strict=True)
    ]


def _as_round(turn: Turn, number: int) -> Turn:
    turn = copy(turn)
    turn.round = number
    return turn
