"""Taking answers and moving a session on. Everything here is safe to repeat, from any process."""

from datetime import datetime
from operator import attrgetter

from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from language.embedder import embed_one
from sessions import stand_ins
from sessions.engine import embedders, game_values, hiding, holds, nearby, outages, pacing, rounds
from sessions.engine.conversation import asks, closing, messages, simulated, speakers, timing
from sessions.game import Move, game_of, is_playable
from sessions.models import Seat, Session, Turn
from studies.bulk import update_if


def follow_up(turn: Turn) -> None:
    """Embed a recorded answer now, so that the round's last answer finds the others done, and settle if it is last."""
    session, vectors = turn.session, _embed(turn.session, [turn], {})
    is_flow = session.settings.pacing == "flow"
    is_last = not is_flow and not session.turns.own().filter(round=turn.round, status=Turn.Status.OPEN).exists()
    if vectors and not is_last:
        Turn.objects.filter(id=turn.id, settled_at=None, text=turn.text).update(embedding=vectors[turn.text])
    if is_flow or is_last:
        advance(session.id, vectors)


def record(turn: Turn, answer: Move, arrived_at: datetime | None = None) -> bool:
    """Store an answer and no more, so that it can share a transaction. `advance` must follow the commit."""
    session = turn.session
    if turn.is_conversation:
        return asks.record(turn, answer) if turn.repeat else _record_decision(turn, answer)
    answered_at = arrived_at or timezone.now()
    fields = game_values.outcome(game_of(session), turn, answer) | {
        "status": Turn.Status.ANSWERED,
        "answered_at": answered_at,
        "held_until": holds.of_person(session, turn),
        "draft": "",
    }
    with transaction.atomic(savepoint=False):
        fields["is_hidden"] = hiding.is_hidden(session, answer.text)
        if not update_if(Turn, fields, id=turn.id, status=Turn.Status.OPEN):
            return False
        # The system clock may have stepped back since the turn was read, or since the answer arrived.
        if fields["held_until"]:
            Turn.objects.filter(id=turn.id, opened_at__lt=turn.opened_at).update(held_until=None)
        if answered_at > (now := timezone.now()) + outages.OUTAGE:
            Turn.objects.filter(id=turn.id).update(answered_at=now)
            fields["answered_at"] = now
    vars(turn).update(fields)
    return True


def _record_decision(turn: Turn, answer: Move) -> bool:
    with messages.locked(turn.session_id) as session:
        turn.refresh_from_db(fields=["opened_at", "deadline", "paused_for", "values"])
        values = game_values.check_move(game_of(session), answer).values
        return closing.decide(session, turn, values, timing.elapsed(session, turn, outages.counted_now()))


def record_failure(turn: Turn) -> bool:
    """Give up on an agent's turn. Without a stand-in it ends at the deadline, as if missed. `advance` must follow."""
    if turn.repeat:
        return asks.end(turn, Turn.Status.FAILED)
    open_turn = Turn.objects.filter(id=turn.id, status=Turn.Status.OPEN)
    stand_in = stand_ins.fields_for(turn.session, turn) if holds.applies(turn.session) else {}
    return bool(open_turn.update(status=Turn.Status.FAILED, **stand_in or {"held_until": F("deadline")}))


def advance(session_id: int, vectors: dict[str, bytes] | None = None) -> None:
    """Close overdue turns, settle all that are ready and open the next ones. `vectors` are embeddings at hand."""
    known = dict(vectors or {})
    while _advance_once(session_id, known):
        pass


def _advance_once(session_id: int, vectors: dict[str, bytes]) -> bool:
    """Look without a lock, since most answers complete nothing. True if there may be more to do. `vectors` grows."""
    session = Session.objects.filter(id=session_id, status=Session.Status.RUNNING).first()
    if not session or not is_playable(session) or session.must_yield:
        return False
    if session.is_large and pacing.awaits_answers(session):  # A look at all its turns pays only once for them all.
        embedders.embed_answers(session)
        return False
    now = timezone.now()
    unsettled = pacing.unsettled_turns(session, now)
    if any(turn.state == pacing.OVERDUE for turn in unsettled) and _overdue(session).exists():
        _close_overdue(session_id)
        unsettled = pacing.unsettled_turns(session, now)
    untimed = pacing.to_be_timed(session, unsettled)
    # People's times include a gap until a heartbeat has taken it out of them, so no hold is drawn meanwhile.
    if untimed and not outages.start_of_gap() and holds.draw(session, untimed, timezone.now()):
        unsettled = pacing.unsettled_turns(session, now)
    ready = pacing.ready_turns(session, unsettled)
    if unsettled and not ready and not pacing.can_open(session, unsettled):
        return _let_machines_talk(session) and _may_go_on(session)
    needs_embeddings = game_of(session).needs_embeddings
    if needs_embeddings:
        lacking = Turn.objects.filter(embedding=None).only("text", "embedding").in_bulk(ready)
        vectors |= _embed(session, list(lacking.values()), vectors)

    with rounds.locked(session_id, is_play=True) as session:
        if session.status != Session.Status.RUNNING:
            return False
        unsettled = pacing.unsettled_turns(session, timezone.now())
        found = rounds.turns_by_id(pacing.ready_turns(session, unsettled))
        seats = nearby.seats_to_settle(session, unsettled, found)
        turns = pacing.confirmed(
            session, unsettled, sorted(found, key=attrgetter("round", "step_number", "seat_id")), seats
        )
        for turn in turns:
            turn.embedding = turn.embedding or vectors.get(turn.text)
        if needs_embeddings and any(turn.text and not turn.embedding for turn in turns):
            return True
        if not (turns or not unsettled or pacing.can_open(session, unsettled)):
            return False
        rounds.settle(session, seats, unsettled, turns, outages.steady_now() if session.is_attended else timezone.now())
    return _may_go_on(session)


def _may_go_on(session: Session) -> bool:
    """A branch takes one step at a time, since it could go on to its end while other sessions wait."""
    return not session.source_id and (session.settings.pacing == "flow" or game_of(session).has_steps)


def _let_machines_talk(session: Session) -> bool:
    if not any(game_of(session).has_conversation(phase.settings) for phase in session.phases):
        return False
    return speakers.move_on(session.id) if session.is_attended else simulated.move_on(session)


def _overdue(session: Session) -> QuerySet[Turn]:
    served = outages.last_served(timezone.now())
    return session.turns.own().filter(status=Turn.Status.OPEN, settled_at=None, deadline__lte=served)


def _close_overdue(session_id: int) -> None:
    with rounds.locked(session_id, is_play=True) as session:
        if session.status == Session.Status.RUNNING:
            overdue = _overdue(session)  # Found before the lock, they could be from before a step of the clock.
            closing.close_overdue(session, overdue)
            people = Q(seat__in=session.seats.filter(kind=Seat.Kind.HUMAN))
            overdue.filter(people).update(status=Turn.Status.MISSED)
            for turn in overdue.filter(~people):
                turn.session = session
                record_failure(turn)


def _embed(session: Session, turns: list[Turn], vectors: dict[str, bytes]) -> dict[str, bytes]:
    """Return `vectors` with the embeddings that the turns still lack, by text."""
    if not game_of(session).needs_embeddings:
        return {}
    texts = {turn.text for turn in turns if turn.text and not turn.embedding} - vectors.keys()
    return vectors | {text: embed_one(text, session.design["embedder"]).tobytes() for text in texts}
