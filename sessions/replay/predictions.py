"""Predictions as a use of the queue: a model is asked a recorded turn exactly as an agent in that seat would be."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial

from django.db.models import DateTimeField, Exists, Min, OuterRef, Q, QuerySet, Value
from django.dispatch import receiver

from calls import uses
from calls.models import UsedFor
from language.chat_errors import ChatError
from sessions import signals
from sessions.agents.turns import TurnJob, TurnUse
from sessions.engine import game_values, isolation
from sessions.game import COMMITTED, game_of
from sessions.models import Prediction, Replay, Seat, Session, Sweep, Turn
from sessions.sweeps import feeding

Status = Prediction.Status


def turns_to_predict(session: Session, seats: Collection[str], from_round: int | None = None) -> QuerySet[Turn]:
    """Return the answered turns of the named seats after the first round, and their messages after the first.

    A committed seat is left out, since the design fixes what it says. So is a hidden message.
    """
    first = session.turns.aggregate(first=Min("round"))["first"] or 0
    has_written = Exists(Turn.objects.filter(seat=OuterRef("seat"), message__lt=OuterRef("message")))
    answered = session.turns.filter(seat__name__in=seats, status=Turn.Status.ANSWERED, erased="")
    later = answered.filter(Q(repeat=0, seen=None, round__gt=first) | has_written, round__gte=from_round or first)
    return later.exclude(seat__role=COMMITTED).exclude(is_hidden=True, repeat__gt=0)


@receiver(signals.session_ended)
def plan(session: Session, **_: object) -> None:
    """Queue the predictions of a branch that has been played, and give its chosen seats the model that makes them."""
    if not (source := session.source):
        return
    if not (replay := Replay.objects.filter(study=session.study_id, mode=Replay.Mode.PREDICT).first()):
        return
    chosen, from_round = replay.seats[source.name], replay.from_round if replay.part in ("", session.part) else None
    used = session.design["models"][0]
    Seat.objects.filter(session=session, name__in=chosen).update(endpoint=used["endpoint_id"], model=used["model"])
    turns = turns_to_predict(session, chosen, from_round).values_list("id", flat=True)
    Prediction.objects.bulk_create([Prediction(turn_id=key) for key in turns], batch_size=500, ignore_conflicts=True)


class PredictionJob(TurnJob):
    used_for = UsedFor.PREDICTION

    def __init__(self, turn: Turn) -> None:
        super().__init__(turn)
        self.other_endpoint = None  # A fallback's answers would be scored as those of the model that is compared.

    def read(self, text: str) -> bool:
        move = game_values.check_move(game_of(self.session), self.move_in(text)).with_all_values()
        is_silent = self.turn.repeat and not move.text
        return self._end(status=Status.PASSED if is_silent else Status.ANSWERED, text=move.text, values=move.values)

    def fail(self, cause: str, error: ChatError | None = None) -> bool:
        return self._end(status=Status.FAILED)

    def _end(self, **fields: object) -> bool:
        return bool(Prediction.objects.filter(turn=self.key, status=Status.WAITING).update(**fields))

    def allow(self, seconds: float) -> None:
        self.seconds = self.settings.turn_seconds if self.turn.repeat else seconds

    def set_aside(self, cause: str) -> None:
        """Pause the whole replay, since the turn's session has ended and cannot be paused."""
        assert self.budget
        Sweep.halt(self.budget, f"Session {self.session.name}, round {self.turn.round}: {cause}")


class Predictions(TurnUse):
    used_for = UsedFor.PREDICTION

    def job_for(self, turn: Turn) -> TurnJob:
        return PredictionJob(turn)

    def unanswered(self) -> QuerySet[Turn]:
        waiting = Prediction.objects.filter(status=Status.WAITING).values("turn")
        return Turn.objects.filter(id__in=waiting).annotate(due=Value(None, DateTimeField()))

    def follow_up(self, ended: Sequence[TurnJob], under_way: Sequence[TurnJob]) -> Iterator[partial[None]]:
        idle = {job.budget for job in ended if job.budget} - {job.budget for job in under_way}
        return (partial(feeding.feed, sweep) for sweep in Sweep.active().filter(id__in=idle))

    def set_aside(self, group: Sequence[TurnJob], doing: str, error: Exception) -> None:
        group[0].set_aside(isolation.cause(doing, error))

    def expects_jobs(self, endpoint_id: int) -> bool:
        return self.waiting().filter(at=endpoint_id).exists()


PREDICTIONS = Predictions()
uses.register(PREDICTIONS)
