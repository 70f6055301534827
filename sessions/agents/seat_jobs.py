"""What the queue's jobs for an agent's seat have in common: its session's alerts, fallback, sweep and erasures."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, TypeVar

from django.db.models import F, Q, QuerySet
from django.db.models.functions import Coalesce
from django.utils import timezone

from calls.models import Fallback, ModelCall
from calls.uses import Failure, Job, Use
from language import chat, retries
from language.chat_errors import ChatError, Fault
from language.errors import InputError
from sessions.models import AnsweringModel, Seat, Session, Sweep
from sessions.replay.clearance import check_branch
from sessions.sweeps import stops
from studies.design.approval import check_endpoint
from studies.models import Endpoint, Withdrawal

Outcome = ModelCall.Outcome


def withdrawals(session: Session) -> int:
    """How many of the session's people have had their texts erased. A reply may quote a prompt built before that."""
    if not session.is_attended:
        return 0
    return Withdrawal.objects.filter(participant__seat__session__in=session.games).distinct().count()


def pause(session: Session, cause: str) -> None:
    """Pause a simulation where it is, with every open turn still open."""
    if session.sweep_id:
        Sweep.halt(session.sweep_id, cause)
    else:
        playing = Session.objects.filter(id=session.id, status=Session.Status.RUNNING)
        playing.update(status=Session.Status.PAUSED, paused_at=timezone.now(), alert=cause[:1000])


class SeatJob(Job):
    subject: ClassVar[str]  # as in `Use`
    fallbacks: ClassVar[type[Fallback]]
    topic: str  # starts each alert
    withdrawn = 0  # the session's withdrawals when the prompt was built
    answered_by = ""  # the model and provider, if the reply names a model
    is_understood = False  # the last reply was unusable for a reason that is not the model's failing

    def __init__(self, key: int, seat: Seat, fallback: Fallback | None) -> None:
        self.key, self.seat, self.session = key, seat, seat.session
        self.budget = self.session.sweep_id
        self.model, self.is_fallback = fallback.model if fallback else seat.model, fallback is not None
        spare = self.session.design.get("fallback")
        if fallback:
            self.other_endpoint = seat.endpoint_id
        elif spare and (spare["endpoint_id"], spare["model"]) != (seat.endpoint_id, seat.model):
            self.other_endpoint = spare["endpoint_id"]

    @property
    def can_pause(self) -> bool:
        """Whether a failing server pauses a simulation, which then loses no answer."""
        return not self.session.is_attended

    def target(self, endpoint: Endpoint) -> chat.Target:
        """A replay or a questionnaire can come long after its session, and an approval may have ended meanwhile."""
        try:
            if self.session.source_id:
                check_branch(self.session, endpoint)
            elif self.session.purpose == Session.Purpose.LIVE and self.subject != "turn":
                check_endpoint(self.session.study, endpoint)
        except InputError as error:
            raise ChatError(Fault.FORBIDDEN, str(error)) from None
        return super().target(endpoint)

    def accept(self, reply: chat.Reply) -> bool:
        self.answered_by = ModelCall.answered_by(reply.model, reply.provider) if reply.model else ""
        return super().accept(reply)

    def alert(self, message: str) -> None:
        Session.objects.filter(id=self.session.id).update(alert=f"{self.topic}: {message}"[:1000])

    def switch(self, cause: str) -> None:
        if self.is_fallback:
            return self._leave_fallback()
        spare = self.session.design["fallback"]
        there = {"endpoint_id": spare["endpoint_id"], "model": spare["model"]}
        self.fallbacks._default_manager.get_or_create(pk=self.key, defaults=there)
        return self.alert(f"Agents are using the fallback {spare['endpoint']!r}. {cause}")

    def _leave_fallback(self) -> None:
        self.fallbacks._default_manager.filter(pk=self.key).delete()

    def calls_to_model(self) -> QuerySet[ModelCall]:
        """The calls of the same use that the sweep has made to this seat's model."""
        seat = {"session__sweep": self.budget, "endpoint": self.seat.endpoint_id, "model": self.seat.model}
        return ModelCall.objects.filter(**{f"{self.subject}__seat__{name}": value for name, value in seat.items()})

    def gives_up(self, failure: Failure) -> bool:
        """A simulation is paused if the server fails all calls, and the job set aside if it fails only this one."""
        if not self.can_pause:
            return super().gives_up(failure)
        fault, sweep = failure.error.fault, self.session.sweep
        if failure.is_last and stops.is_lost(sweep, fault, self.earlier, self.calls_to_model()):
            return True
        cause = failure.cause + (stops.advice_on(fault) if sweep else "")
        errors = [call for call in self.earlier if call.fault and call.fault not in retries.FREE]
        lately = [call for call in errors if not (sweep and call.started_at and call.started_at < sweep.resumed_at)]
        patience = retries.patience(has_replied=bool(sweep and stops.has_answers(sweep)))
        if fault in retries.FATAL or (fault is not Fault.BUSY and failure.failures >= patience):
            pause(self.session, cause)
        elif fault not in retries.FREE and len(lately) >= retries.PATIENCE:
            self.set_aside(cause)
        else:
            return False
        self._leave_fallback()  # a resumed job begins at its own endpoint
        return False

    @abstractmethod
    def set_aside(self, cause: str) -> None:
        """Pause as little of the simulation as keeps this job from being sent."""


S = TypeVar("S", bound=SeatJob)


class SeatUse(Use[S]):
    """A use whose rows have a `seat` and a `fallback`."""

    budgets = Sweep
    session_path = "seat__session"

    @abstractmethod
    def rows(self) -> QuerySet[Any]:
        """The rows for which a call may be recorded."""

    @abstractmethod
    def unanswered(self) -> QuerySet[Any]:
        """The rows that may be asked now, with the annotation `due`."""

    @property
    def _is_kept(self) -> Q:
        """What was deleted or erased waits in a hidden study. Nothing is asked or recorded for it."""
        return Q(**{f"{self.session_path}__study__discard_after": None})

    def waiting(self) -> QuerySet[Any]:
        sweep, study = f"{self.session_path}__sweep", f"{self.session_path}__study"
        rows = self.unanswered().filter(self._is_kept).exclude(**{f"{sweep}__in": Sweep.idle()})
        return rows.annotate(
            at=Coalesce("fallback__endpoint", "seat__endpoint"), study_key=F(study), budget_key=F(sweep)
        )

    def prepare(self, group: Sequence[S]) -> None:
        withdrawn = withdrawals(group[0].session)
        for job in group:
            job.withdrawn, job.retries = withdrawn, job.session.settings.retries

    def _kept(self, keys: Sequence[int]) -> set[int]:
        return set(self.rows().filter(self._is_kept, pk__in=keys).values_list("pk", flat=True))

    def cancelled(self, keys: Sequence[int]) -> Iterable[int]:
        return set(keys) - self._kept(keys)

    def refresh(self, jobs: Sequence[S]) -> list[S]:
        existing = self._kept([job.key for job in jobs])
        withdrawn = {session: withdrawals(session) for session in {job.session for job in jobs}}
        for job in jobs:
            job.is_outdated = withdrawn[job.session] > job.withdrawn
        return [job for job in jobs if job.key in existing]

    def review(self, endpoint: Endpoint, recorded: Sequence[tuple[S, ModelCall]]) -> set[int]:
        """Note who answered, and spare the jobs of a model that gives a sweep nothing but unusable replies."""
        answering = {(job.session, job.model, job.answered_by): None for job, _ in recorded if job.answered_by}
        rows = [AnsweringModel(session=of, endpoint=endpoint, asked=asked, name=name) for of, asked, name in answering]
        AnsweringModel.objects.bulk_create(rows, ignore_conflicts=True)
        suspects: dict[object, list[S]] = {}
        for job, call in recorded:
            is_unusable = call.outcome in (Outcome.UNREADABLE, Outcome.REFUSED) or call.fault == Fault.CONTEXT
            if is_unusable and not job.is_understood:
                suspects.setdefault((job.budget, job.seat.endpoint_id, job.seat.model), []).append(job)
        spared: set[int] = set()
        for first, *others in suspects.values():
            sweep = first.session.sweep
            if sweep and stops.halt_if_unreadable(sweep, first.seat.model, first.calls_to_model(), self.subject):
                spared.update(job.key for job in (first, *others))
        return spared

    def stop(self, keys: Sequence[int], cause: str) -> None:
        for first, *_ in self.load(keys):
            if first.can_pause:
                pause(first.session, cause)
            else:
                self._alert([first.session.id], cause)

    def stranded(self, waiting: QuerySet[Any], cause: str) -> Iterable[S]:
        self._alert(waiting.exclude(due=None).values_list(self.session_path, flat=True), cause)
        backed = waiting.filter(**{f"{self.session_path}__design__has_key": "fallback"})
        return [job for group in self.load(list(backed.values_list("pk", flat=True))) for job in group]

    def _alert(self, sessions: Iterable[int], cause: str) -> None:
        """Look first, as this is repeated for as long as the jobs wait."""
        if unaware := list(Session.objects.filter(id__in=sessions, alert="").values_list("id", flat=True)):
            Session.objects.filter(id__in=unaware).update(alert=cause)
