"""Agents' turns as a use of the queue: the game's prompt is sent, and its reading of the reply is the answer."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import lru_cache, partial
from itertools import groupby

from django.db.models import F, Q, QuerySet
from django.utils import timezone

from calls import uses
from calls.models import Lease, ModelCall, UsedFor
from language import chat, replies
from language.chat_errors import ChatError
from language.errors import InputError
from sessions import engine, talk
from sessions.agents import memory
from sessions.agents.prompts import image_of, request_for
from sessions.agents.seat_jobs import SeatJob, SeatUse
from sessions.engine import clock, embedders, isolation, scripted
from sessions.engine.views import prompt_for, quoted_answers, views_of
from sessions.game import Move, View, clean_text, game_of
from sessions.models import FallbackTurn, Seat, Session, Sweep, Turn
from sessions.models.play import TALKING
from sessions.pictures import pngs_of
from sessions.repair import RepairingGame, RepairSettings
from sessions.sweeps import feeding
from studies import personas
from studies.placeholders import also_filling
from studies.prepared import NOW, prepared
from studies.schema import GameSettings


class TurnJob(SeatJob):
    used_for, subject, fallbacks = UsedFor.TURN, "turn", FallbackTurn
    settings: GameSettings
    view: View
    image: bytes | None
    answers: dict[str, str]  # its own earlier ones that the prompts quote
    _read: Callable[[str], Move]

    def __init__(self, turn: Turn) -> None:
        turn.seat.session = turn.session
        super().__init__(turn.id, turn.seat, getattr(turn, "fallback", None))
        self.turn, self.topic, self.deadline = turn, f"Round {turn.round}", turn.deadline

    def request(self) -> chat.Request:
        game = game_of(self.session)
        self._read = partial(game.read_reply, self.settings, self.view)
        with also_filling(self.answers):
            prompt = prompt_for(game, self.settings, self.view, self.seat.persona)
        pictures = pngs_of(self.session.study, self.settings, prompt.pictures) if prompt.pictures else []
        return memory.preceded(request_for(self.settings, prompt, self.image, pictures), memory.account(self.seat))

    def repair(self, draw: ModelCall) -> chat.Request | None:
        game, settings = game_of(self.session), self.settings
        if not (isinstance(game, RepairingGame) and isinstance(settings, RepairSettings) and settings.repair):
            return None
        try:
            reply = replies.answer_text(draw.reply, draw.finish_reason)
            with also_filling(personas.words_of(settings, self.seat.persona) | self.answers):
                prompt = game.repair_prompt(settings, self.view, reply)
        except (replies.Unreadable, InputError):
            return None
        self._read = partial(game.read_repair, settings, self.view, reply)
        return request_for(settings, prompt, None)

    def move_in(self, text: str) -> Move:
        """Return the move in a reply. A message must be in the seat's own voice."""
        move = self._read(text)
        if not (self.turn.repeat and move.text):
            return move
        is_known = game_of(self.session).speaks_at_once(self.settings, self.turn.role)
        is_hidden = self.session.is_attended and self.settings.identity != "truth" and not is_known
        said = talk.in_own_voice(move.text, self.view, is_hidden=is_hidden)
        return replace(move, text=clean_text(said, self.settings.longest_text))

    def read(self, text: str) -> bool:
        return engine.record(self.turn, self.move_in(text))

    def fail(self, cause: str, error: ChatError | None = None) -> bool:
        return engine.record_failure(self.turn)

    def allow(self, seconds: float) -> None:
        """Set the job's time from that of its step."""
        self.seconds = seconds

    def set_aside(self, cause: str) -> None:
        isolation.set_aside(self.session.id, f"{self.topic}: {cause}"[:1000])


class AskJob(TurnJob):
    """An agent's chance to speak in a conversation."""

    def fail(self, cause: str, error: ChatError | None = None) -> bool:
        """Nobody can tell a failure from silence, so the researcher is told, unless another alert stands."""
        if self.deadline:
            alert = f"{self.topic}: An agent was asked to speak, and stayed silent after a failure. {cause}"
            Session.objects.filter(id=self.session.id, alert="").update(alert=alert[:1000])
        return super().fail(cause, error)

    def allow(self, seconds: float) -> None:
        """A call has a turn's time. One that hangs must not silence its seat for a whole conversation."""
        self.seconds = self.settings.turn_seconds
        if self.deadline:
            self.seconds = min(self.seconds, seconds)
            self.deadline = min(self.deadline, timezone.now() + timedelta(seconds=self.seconds))


@lru_cache(maxsize=feeding.MOST_AT_ONCE)
def _image_of(session: Session, created_at: datetime) -> bytes | None:
    """The time tells the session from a deleted one that had its id."""
    return image_of(session)


def _attended() -> QuerySet[Session]:
    return Session.objects.live().filter(seats__kind=Seat.Kind.HUMAN)


def _playing() -> QuerySet[Session]:
    return Session.objects.filter(status=Session.Status.RUNNING).exclude(sweep__in=Sweep.idle()).order_by()


@prepared
def _attended_sessions() -> QuerySet[Session, tuple[int]]:
    return _attended().values_list("id")


@prepared
def _playing_studies() -> QuerySet[Session, tuple[int, str]]:
    return _playing().values_list("study", "purpose").distinct()


@prepared
def _playing_seats(endpoint_id: int, *, with_people: bool) -> QuerySet[Seat, tuple[int]]:
    """The seats that the endpoint plays, or may have to as their fallback."""
    playing = _playing().filter(id__in=_attended()) if with_people else _playing()
    backed = playing.filter(design__fallback__endpoint_id=endpoint_id)
    seats = Seat.objects.filter(session__in=playing, endpoint__isnull=False, left_at=None)
    return seats.filter(Q(endpoint=endpoint_id) | Q(session__in=backed)).order_by().values_list("id")


def _awaits_agents(session: Session) -> bool:
    """Whether a simulation's step has turns that are still to be asked, so that nothing can move on."""
    turns = Turn.objects.filter(session=session, status=Turn.Status.OPEN, seat__kind=Seat.Kind.AGENT)
    return not session.is_attended and turns.exclude(TALKING).exists()


def _advance(session: Session) -> None:
    clock.advance(session.id)
    if session.is_rehearsal and not session.is_attended and scripted.is_asked(session):
        clock.play_scripted(session)
    for sweep in Sweep.active().filter(sessions=session, sessions__ended_at__isnull=False) if session.sweep_id else ():
        feeding.feed(sweep)


class TurnUse(SeatUse[TurnJob]):
    """A use that sends the prompt of a turn."""

    subject, session_path = "turn", "session"

    def rows(self) -> QuerySet[Turn]:
        return Turn.objects.all()

    def job_for(self, turn: Turn) -> TurnJob:
        return AskJob(turn) if turn.repeat else TurnJob(turn)

    def load(self, keys: Sequence[int]) -> Iterator[list[TurnJob]]:
        turns = list(Turn.objects.filter(id__in=keys).select_related("seat", "fallback").order_by("session_id", "id"))
        sessions = Session.objects.in_bulk({turn.session_id for turn in turns})
        for turn in turns:
            turn.session = sessions[turn.session_id]
        jobs = [self.job_for(turn) for turn in turns]
        return (list(own) for _, own in groupby(jobs, key=lambda job: job.session.id))

    def prepare(self, group: Sequence[TurnJob]) -> None:
        super().prepare(group)
        session = group[0].session
        image, turns = _image_of(session, session.created_at), [job.turn for job in group]
        answers = quoted_answers(session, turns)
        for job, view in zip(group, views_of(session, turns), strict=True):
            job.answers = answers.get(job.seat.id, {})
            job.settings, job.view, job.image = session.at(job.turn.round).settings, view, image
            job.allow(game_of(session).seconds_for(job.settings, job.turn.step, job.turn.role))


class AgentTurns(TurnUse):
    used_for = UsedFor.TURN

    def unanswered(self) -> QuerySet[Turn]:
        turns = Turn.objects.filter(status=Turn.Status.OPEN, seat__kind=Seat.Kind.AGENT, settled_at=None)
        # A seat has one call at a time, so its next ask waits until the call for a cancelled one has been ended.
        leased = Lease.objects.filter(used_for=self.used_for, expires_at__gt=NOW).values("key")
        calling = Turn.objects.filter(id__in=leased, status=Turn.Status.CANCELLED).values("seat")
        running = turns.filter(session__status=Session.Status.RUNNING).exclude(TALKING).exclude(seat__in=calling)
        return running.exclude(deadline__lte=NOW).annotate(due=F("deadline"))

    def follow_up(self, ended: Sequence[TurnJob], under_way: Sequence[TurnJob]) -> Iterable[Callable[[], object]]:
        calling, answered = {job.session for job in under_way}, {job.session for job in ended}
        eager = {each for each in answered if each.settings.pacing == "flow" or each.is_large}
        due = [each for each in answered if each in eager or not (each in calling or _awaits_agents(each))]
        return [partial(_advance, each) for each in due]

    def queues(self) -> dict[int, bool]:
        playing = _playing_studies().rows()
        attended = {study for study, purpose in playing if purpose != Session.Purpose.SIMULATION}
        return {study: study in attended for study, _ in playing}

    def cancelled(self, keys: Sequence[int]) -> Iterable[int]:
        ended = Turn.objects.filter(id__in=keys, status=Turn.Status.CANCELLED).values_list("id", flat=True)
        return {*ended, *super().cancelled(keys)}

    def set_aside(self, group: Sequence[TurnJob], doing: str, error: Exception) -> None:
        for job in group:
            isolation.set_aside(job.session.id, isolation.cause(doing, error))
            if job.deadline:
                engine.record_failure(job.turn)

    def kept_places(self, endpoint_id: int) -> int:
        """People's sessions keep a place free for each of their agents, even between rounds."""
        return len(_playing_seats(endpoint_id, with_people=True).rows()) if self.is_live() else 0

    def expects_jobs(self, endpoint_id: int) -> bool:
        return _playing_seats(endpoint_id, with_people=False).exists()

    def is_live(self) -> bool:
        return _attended_sessions().exists()

    def warm_up(self) -> None:
        embedders.load_ahead()


TURNS = AgentTurns()
uses.register(TURNS)
