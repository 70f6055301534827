"""What recorded seats do in the conversations of a branch once models play. Earlier conversations are copied."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice

from django.utils import timezone

from sessions.engine import recorded, recording
from sessions.engine.conversation import closing, messages, timing
from sessions.models import Announcement, Seat, Session, Turn
from sessions.models.play import AS_IMPORTED

Status = Turn.Status
Cue = tuple[float, Callable[[], object]]  # when something recorded happens, and the call that makes it happen


def cues(session: Session, first: Turn) -> list[Cue]:
    """Return, in order, what the recorded seats have yet to do in the conversation of that own turn."""
    stored = session.turns.filter(round=first.round, step=first.step, group=first.group)
    rows = list(stored.select_related("seat"))
    own = {row.seat.source_id: row for row in rows if not row.repeat}
    sources = [turn for turn in recording.turns_of(session, first.round).where(first.step) if turn.seat_id in own]
    done = sum(bool(row.message) and row.seat.is_recorded(row.round) for row in rows)
    found = list(islice(_messages(session, own, sources, timing.length(session, first)), done, None))
    for source in sources:
        turn = own[source.seat_id]
        if source.repeat or not turn.is_talking:
            continue
        if recording.was_left(source):
            found.append((source.seconds or 0, partial(_leave, session, turn, source.seat, source.seconds or 0)))
        elif source.status == Status.ANSWERED and not turn.answered_at and turn.seat.is_recorded(turn.round):
            at = timing.length(session, first) if source.seconds is None else source.seconds
            values = {name: cell for name, cell in source.values.items() if name != AS_IMPORTED}
            found.append((at, partial(closing.decide, session, turn, values, at)))
    announced = Announcement.objects.filter(round=first.round, group=first.group or 0)
    left = announced.filter(session=session.source_id)[announced.filter(session=session).count() :]
    found += [(each.seconds, partial(recorded.announce, session, each)) for each in left]
    return sorted(found, key=lambda cue: cue[0])


def _messages(session: Session, own: Mapping[int | None, Turn], turns: Sequence[Turn], length: float) -> Iterator[Cue]:
    """Messages keep their order. Without any times they are spread evenly over the conversation."""
    said = sorted((turn for turn in turns if turn.message), key=lambda turn: turn.message or 0)
    is_timed, at = any(turn.seconds is not None for turn in said), 0.0
    for place, source in enumerate(said, 1):
        at = max(at, source.seconds or 0) if is_timed else length * place / (len(said) + 1)
        if own[source.seat_id].seat.is_recorded(source.round):
            yield at, partial(_say, session, own[source.seat_id], source, at)


def _say(session: Session, own: Turn, source: Turn, seconds: float) -> None:
    turn = messages.repeat_of(own)
    turn.text, turn.is_hidden, turn.erased = source.text, source.is_hidden, source.erased
    turn.seen, turn.answered_at = session.last_message, timezone.now()
    messages.release(session, turn, seconds)


def _leave(session: Session, own: Turn, source: Seat, seconds: float) -> None:
    now, turns = timezone.now(), own.seat.turns.filter(round=own.round, step=own.step)
    closing.cancel_unreleased(turns, now)
    turns.own().update(status=Status.MISSED, settled_at=now, seconds=seconds)
    recorded.depart(own.seat, source, now)
    closing.review(session, own.round, own.group, seconds)
