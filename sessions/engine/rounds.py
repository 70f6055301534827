"""Planning, opening and settling rounds. Everything here runs under the session's row lock."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from datetime import datetime, timedelta
from itertools import groupby

from django.db import transaction
from django.db.models import F, QuerySet

from language.errors import InputError
from sessions import signals
from sessions.engine import erased, events, game_values, groups, hiding, pacing, recorded, recording, steps
from sessions.engine.conversation import closing, lines, timing
from sessions.engine.game_values import SEAT_STATE
from sessions.engine.pacing import Unsettled
from sessions.game import game_of
from sessions.models import Round, Seat, Session, Turn, Turns
from sessions.seat_index import SeatIndex
from studies.bulk import append_rows, update_rows

Seats = dict[int, Seat]

SETTLED = ["values", "payoff", "total", "embedding", "draft", "settled_at"]
OPENED = ["status", "opened_at", "deadline", "paused_for", "values", "text", "is_hidden", "answered_at", "seen"]
REPLAYED = [*OPENED, "erased", "seconds", "settled_at"]


@contextmanager
def locked(session_id: int, *, is_play: bool = False) -> Iterator[Session]:
    """Take the session's row lock, and yield it freshly read. Watchers hear of the change after the commit.

    A change that `is_play` is news only to the players whose own turns it closes, settles or opens.
    """
    with transaction.atomic():
        Session.objects.filter(id=session_id).update(
            version=F("version") + 1, revision=F("revision") + int(not is_play)
        )
        session = Session.objects.get(id=session_id)
        yield session
        transaction.on_commit(lambda: signals.session_changed.send_robust(Session, session=session))


def turns_by_id(ids: Sequence[int]) -> list[Turn]:
    """Return these turns in order. They are read in batches, as SQL has a limit on parameters."""
    return [turn for _, turn in sorted(Turn.objects.in_bulk(ids).items())]


def begin(session: Session, now: datetime) -> None:
    seats, first = SeatIndex(session.seats.in_bulk()), session.design.get("first_round", game_of(session).first_round)
    if not (planned := _plan(session, seats, first, now)):
        raise InputError("The session cannot start, as its players are too few to form a group.")
    _go_on(session, seats, [], planned, [], now)
    update_rows(seats.values(), SEAT_STATE)


def settle(session: Session, seats: Seats, unsettled: list[Unsettled], ready: list[Turn], now: datetime) -> None:
    """Score the ready turns, and go on from there."""
    scored = _score(session, seats, ready, now)
    if not session.source_id:
        _drop_absent(session, seats, ready, now)
    elif ready:
        recorded.drop_leavers(session, seats, now)
    last = session.design.get("last_round", session.settings.rounds)  # A branch ends where its source did.
    of_leavers = [turn for turn in ready if seats[turn.seat_id].left_at]
    if done := {turn.seat_id for turn in scored if turn.round == last or seats[turn.seat_id].left_at}:
        update_rows(seats.values(), SEAT_STATE)  # The session may end below, and pay follows the totals.
    settled = {turn.id for turn in ready}
    rest = pacing.unsettled_turns(session, now) if of_leavers else [t for t in unsettled if t.id not in settled]
    session.rounds.filter(settled_at=None).exclude(number__in={turn.round for turn in rest}).update(settled_at=now)
    if not (any(turn.round < last for turn in of_leavers) and end_if_deserted(session, now)):
        is_next_due = bool(ready) and session.round == ready[-1].round < last
        planned = _plan(session, seats, ready[-1].round + 1, now) if is_next_due else []
        if game_of(session).has_steps and not (planned or rest or session.round == last):
            update_rows(seats.values(), SEAT_STATE)
            end(session, Session.Status.ABORTED, "Too few players were left to form a group.", now)
        else:
            _go_on(session, seats, rest, planned, ready, now)
    update_rows(seats.values(), SEAT_STATE)
    if done and not session.ended_at:
        signals.last_turns_settled.send(Session, session=session, seat_ids=done)


def _score(session: Session, seats: Seats, ready: list[Turn], now: datetime) -> list[Turn]:
    """Return the turns that the game was given. A group's include those that a leaver left, settled at that time."""
    game, scored = game_of(session), list(ready)
    batches = [Turns(turns) for _, turns in groupby(ready, key=lambda turn: turn.round)]
    if game.has_steps:
        keys, leavers = {(t.round, t.group) for t in ready}, [seat for seat in seats.values() if seat.left_at]
        left = session.turns.own().filter(seat__in=leavers, round__in={t.round for t in ready}).exclude(settled_at=None)
        scored += [turn for turn in left if turn.group and (turn.round, turn.group) in keys]
        batches = [turns for _, turns in sorted(groups.by_group(scored, seats).items())]
        lines.attach(session, seats, scored)
    replaying = recorded.scoring(session, seats, scored) if session.source_id and scored else nullcontext()
    with replaying, game_values.saving(game, "settle", [*scored, *seats.values()], SETTLED):
        for turns in batches:
            game.settle(session.at(turns[0].round), seats, turns)
    if game.has_steps:  # Views take a total from a round's last turn, also after a round in which nothing was paid.
        for turn in {(turn.round, turn.seat_id): turn for turn in ready}.values():
            turn.total = seats[turn.seat_id].total if turn.total is None else turn.total
    for turn in scored:
        turn.settled_at, turn.embedding, turn.draft = turn.settled_at or now, None, ""
    update_rows(scored, SETTLED)
    erased.finish(game, scored)
    signals.turns_settled.send(Session, session=session, turns=ready, seats=seats)
    return scored


def _drop_absent(session: Session, seats: Seats, settled: list[Turn], now: datetime) -> None:
    """A round is missed if each of the seat's turns is. A skipped one says nothing of whether its player is there."""
    asked = [turn for turn in settled if turn.status != Turn.Status.SKIPPED]
    present = {(turn.round, turn.seat_id) for turn in asked if not _is_missed(session, turn)}
    for number, seat_id in dict.fromkeys((turn.round, turn.seat_id) for turn in asked):
        seats[seat_id].missed_in_a_row = 0 if (number, seat_id) in present else seats[seat_id].missed_in_a_row + 1
    for seat in [seats[turn.seat_id] for turn in asked]:
        if seat.missed_in_a_row >= session.settings.drop_after and not seat.left_at:
            seats.update({new.id: new for new in leave(session, seat, Seat.Departure.DROPPED, now)})


def _is_missed(session: Session, turn: Turn) -> bool:
    """Silence is no dropout, unless a person owes a decision and lets others write to them until the time is up."""
    if turn.status != Turn.Status.PASSED or turn.seat.kind != Seat.Kind.HUMAN:
        return turn.status == Turn.Status.MISSED
    writers = {message.seat_id for message in turn.messages if message.step == turn.step}
    has_ignored = bool(writers) and turn.seat_id not in writers
    is_time_up = (turn.seconds or 0) >= round(timing.length(session, turn), 3)
    return has_ignored and is_time_up and game_of(session).decides(session.at(turn.round).settings, turn.role)


def _go_on(
    session: Session, seats: Seats, rest: list[Unsettled], planned: list[Turn], settled: list[Turn], now: datetime
) -> None:
    """Store the planned turns, open what can open, and end the session if nothing is left."""
    if planned and not rest and not game_of(session).has_steps:
        _open(session, seats, planned, settled, now)
        return
    stored = Turn.objects.bulk_create(planned)
    rest = rest + [Unsettled(t.round, t.seat_id, t.id, t.status, t.step_number, t.group) for t in stored]
    if opening := pacing.can_open(session, rest):
        _open(session, seats, turns_by_id(opening), settled, now)
    if not rest:
        end(session, Session.Status.FINISHED, "", now)


def _plan(session: Session, seats: Seats, number: int, now: datetime) -> list[Turn]:
    """Return the round's turns, unsaved, or none if no group can be formed."""
    if turns := (recorded.plan if session.source_id else _draw)(session, seats, number):
        playing = {turn.seat for turn in turns}
        agents = sum(seat.kind == Seat.Kind.AGENT for seat in playing)
        Round.objects.create(session=session, number=number, players=len(playing), agents=agents, opened_at=now)
        session.round = number
        session.save(update_fields=["round"])
    return turns


def _draw(session: Session, seats: Seats, number: int) -> list[Turn]:
    """Apply the round's events and draw who meets whom. If no group can be formed, the events are undone."""
    game = game_of(session)
    with transaction.atomic(savepoint=game.has_steps):
        events.apply(session, seats, number)
        playing = [seat for seat in seats.values() if seat.plays(number)]
        if not game.has_steps:
            turns = [Turn(session=session, round=number, seat=seat) for seat in playing]
        elif not (turns := steps.plan(session, seats, playing, number)):
            transaction.set_rollback(True)
            return []
    with game_values.saving(game, "plan", [*turns, *seats.values()]):
        game.plan(session.at(number), seats, turns)
    return turns


def _open(session: Session, seats: Seats, opening: list[Turn], settled: Sequence[Turn], now: datetime) -> None:
    """Open these turns and save them, whether they are new or were waiting."""
    game = game_of(session)
    recorded.show_kinds(seats.values(), opening[0].round)
    previous = steps.prepare(session, seats, opening, now) if game.has_steps else {t.seat_id: t for t in settled}
    for turn in opening:
        then, seat, pause = session.at(turn.round), seats[turn.seat_id], session.pause_of(turn)
        # A model works during the pause for private questions, which nobody can see. It has a person's deadline.
        turn.seat, turn.status, turn.deadline, turn.paused_for = seat, Turn.Status.OPEN, None, timedelta()
        repeats = game.step_of(then.settings, turn).repeats
        turn.opened_at = now + pause if repeats or seat.kind == Seat.Kind.HUMAN else now
        if game.has_steps and steps.is_skipped(session, turn):
            turn.status, turn.deadline = Turn.Status.SKIPPED, turn.opened_at if pause else None
            continue
        if session.is_attended:
            turn.deadline = now + pause + timedelta(seconds=game.seconds_for(then.settings, turn.step, turn.role))
        with game_values.saving(game, "open", [turn, seat], OPENED):
            move = game.open(then, seat, turn, previous.get(turn.seat_id))
        if repeats:
            turn.seen = 0
            if move and (values := game_values.check_move(game, move).values):
                turn.values, turn.answered_at = {**turn.values, **values}, now
        elif move:
            move = game_values.check_move(game, move)
            turn.text, turn.status, turn.answered_at = move.text, Turn.Status.ANSWERED, now
            turn.opened_at, turn.values = now, {**turn.values, **move.values}
            turn.is_hidden = hiding.is_hidden(then, move.text)
    if session.source_id:
        _replay(session, opening, now)
    update_rows([turn for turn in opening if turn.pk], REPLAYED if session.source_id else OPENED)
    append_rows([turn for turn in opening if not turn.pk])
    if any(turn.is_talking for turn in opening) and any(seat.left_at for seat in seats.values()):
        closing.review_after_leaving(session, now)  # Someone may have left during an earlier step of the round.


def _replay(session: Session, opening: list[Turn], now: datetime) -> None:
    """Close the recorded ones among a step's turns. Once models play, conversations run and the rules skip."""
    number = opening[0].round
    sources, is_unchanged = recording.own_turns(session, number), recorded.is_unchanged(session, number)
    talking = [turn for turn in opening if turn.is_talking]
    for turn in opening:
        source, is_recorded = sources[turn.seat.source_id, turn.step], turn.seat.is_recorded(number)
        if recording.was_left(source):
            is_due = is_unchanged or not (turn.is_talking and source.is_conversation)
        elif turn.is_talking:
            is_due = is_unchanged or (is_recorded and source.status == Turn.Status.MISSED)
        else:
            is_due = is_unchanged or (is_recorded and turn.status != Turn.Status.SKIPPED)
        if is_due:
            recorded.replay(session, turn, source, now)
    if talking and is_unchanged:
        recorded.copy_conversations(session, talking, now)


def leave(session: Session, seat: Seat, departure: Seat.Departure, now: datetime) -> list[Seat]:
    """Take a seat out of play, at no cost for the turns that it leaves. Returns its replacement, if there is one."""
    seat.left_at, seat.departure = now, departure
    seat.save(update_fields=["left_at", "departure", *SEAT_STATE])
    if is_waiting := session.status == Session.Status.WAITING:
        end_waits(session.seats.filter(id=seat.id), now)
    ahead = steps.rounds_ahead(session, seat) if game_of(session).has_steps else []
    first_round, agents = min(ahead, default=(session.round or 0) + 1), []
    if session.settings.replace_dropouts and seat.kind != Seat.Kind.AGENT and first_round <= session.settings.rounds:
        agents.append(events.replace(session, seat, None if is_waiting else first_round))
    if ahead and agents:
        steps.hand_over(session, seat, agents[0], ahead)
    elif ahead:
        steps.take_out(session, seat, ahead)
    closing.take_out(session, seat, now)
    seat.turns.filter(status=Turn.Status.WAITING).update(opened_at=None, deadline=None)
    seat.turns.filter(status__in=Turn.UNCLOSED).update(status=Turn.Status.MISSED, settled_at=now, draft="")
    signals.seat_left.send(Session, session=session, seat=seat)
    return agents


def end_waits(seats: QuerySet[Seat], now: datetime) -> None:
    """Record how long these seats' players have waited for their game."""
    waiting = list(seats.filter(ready_at__isnull=False, waited=None))
    for seat in waiting:
        seat.waited = max(now - (seat.ready_at or now), timedelta())
    update_rows(waiting, ["waited"])


def end_if_deserted(session: Session, now: datetime) -> bool:
    """End a session that people have left, so that no model is called for nobody."""
    staying = session.seats.filter(left_at=None)
    people = staying.exclude(kind=Seat.Kind.AGENT).count()
    if not session.is_attended:
        return False
    if not staying.filter(kind=Seat.Kind.HUMAN).exists():
        end(session, Session.Status.ABORTED, "Everyone left.", now)
    elif people < session.settings.min_humans:
        end(session, Session.Status.ABORTED, f"Fewer than {session.settings.min_humans} people were left.", now)
    return session.ended_at is not None


def end(session: Session, status: Session.Status, reason: str, now: datetime) -> None:
    """Close the session. Answers of an unfinished round are kept, but neither scored nor paid."""
    if session.status == Session.Status.WAITING:
        end_waits(session.seats.all(), now)
    session.status, session.end_reason, session.ended_at = status, reason, now
    session.save(update_fields=["status", "end_reason", "ended_at"])
    if (unsettled := session.turns.filter(settled_at=None)).exists():
        closing.cancel_unreleased(unsettled, now)
        unsettled.talking().exclude(answered_at=None).update(status=Turn.Status.ANSWERED)
        unsettled.filter(status__in=Turn.UNCLOSED).update(status=Turn.Status.CANCELLED)
        unsettled.update(embedding=None, draft="")
        erased.finish(game_of(session), unsettled.filter(erased=Turn.Erased.AUTHOR))
    signals.session_ended.send(Session, session=session)
