"""Agents' probes and questionnaires as a use of the queue: when they are due, what is sent, and what is stored.

An interview is built from settled turns, so it can be asked at any later time, and no round waits for it.
"""

from collections.abc import Iterator, Mapping, Sequence

from django.db.models import DateTimeField, F, Max, QuerySet, Value
from django.db.models.functions import Cast
from django.dispatch import receiver

from calls import uses
from calls.models import ModelCall, UsedFor
from language import chat
from language.chat_errors import ChatError, Fault
from language.errors import InputError
from questionnaires.agent_form import AgentForm, Incomplete, repairing
from questionnaires.forms import QuestionnaireForm
from questionnaires.models import FallbackInterview, Interview, Questionnaire
from sessions import signals
from sessions.agents.prompts import figure_of, image_of, longest_prompt
from sessions.agents.seat_jobs import SeatJob, SeatUse, pause
from sessions.engine import isolation
from sessions.engine.views import prompts_of, turn_before_play
from sessions.game import GAMES, game_of
from sessions.models import Seat, Session, Sweep, Turn
from sessions.sweeps import stops
from studies.design import approval
from studies.models import Condition, Endpoint, Study
from studies.schema import GameSettings
from studies.signals import data_changed

Stage, Status = Questionnaire.Stage, Interview.Status


def _for_agents(study_id: int) -> QuerySet[Questionnaire]:
    return Questionnaire.objects.filter(study=study_id, agents=True).exclude(questions=None)


@receiver(signals.turns_settled)
def queue_during_game(session: Session, turns: Sequence[Turn], seats: Mapping[int, Seat], **_: object) -> None:
    asked = [turn for turn in turns if seats[turn.seat_id].endpoint_id]
    if not (asked and session.design.get("interviews")):
        return
    # A seat that was added to its group, such as a mediator, is no member and is not asked.
    asked = [turn for turn in asked if seats[turn.seat_id].role not in session.settings.added_roles]
    first, due = game_of(session).first_round, []
    for questionnaire in _for_agents(session.study_id):
        for turn in asked:
            if turn.round in questionnaire.rounds:
                due.append(Interview(seat_id=turn.seat_id, questionnaire=questionnaire, round=turn.round))
            elif questionnaire.stage == Stage.BEFORE and turn.round == (seats[turn.seat_id].first_round or first):
                due.append(Interview(seat_id=turn.seat_id, questionnaire=questionnaire, round=turn.round - 1))
    Interview.objects.bulk_create(due, ignore_conflicts=True)


@receiver(signals.session_ended)
def queue_after_game(session: Session, **_: object) -> None:
    for questionnaire in _for_agents(session.study_id).filter(stage=Stage.AFTER):
        played = session.turns.own().exclude(settled_at=None).exclude(seat__endpoint=None)
        played = played.exclude(seat__role__in=session.settings.added_roles)
        last = played.values_list("seat").annotate(Max("round"))
        due = [Interview(seat_id=seat, questionnaire=questionnaire, round=number) for seat, number in last]
        Interview.objects.bulk_create(due, ignore_conflicts=True)


def form_of(interview: Interview) -> AgentForm:
    questionnaire, seat = interview.questionnaire, interview.seat
    whose = {"seat": seat, "round": interview.round if questionnaire.stage == Stage.PROBE else 0}
    return AgentForm(questionnaire, seat.session.at(max(interview.round, 0)).settings, whose)


def request_of(interview: Interview) -> chat.Request:
    seat, number = interview.seat, interview.round + 1
    following = turn_before_play(seat, number)
    return form_of(interview).request(
        prompts_of(seat.session, [following])[0], image_of(seat.session), seat.session.study
    )


def _interviews(questionnaire: Questionnaire, settings: GameSettings, first_round: int) -> int:
    """How many one session has. Each seat that an event brings in answers a questionnaire too."""
    phases = settings.phases()
    if questionnaire.stage == Stage.PROBE:
        played = [number for number in questionnaire.rounds if first_round <= number <= settings.rounds]
        return sum([each for each in phases if each.start <= number][-1].settings.agents for number in played)
    counts = [(each.settings.free_agents, each.settings.agents - each.settings.free_agents) for each in phases]
    pairs = zip([(0, 0), *counts], counts, strict=False)
    return sum(max(now - then, 0) for before, after in pairs for then, now in zip(before, after, strict=True))


class InterviewJob(SeatJob):
    subject, fallbacks, topic = "interview", FallbackInterview, "Questions"

    def __init__(self, interview: Interview) -> None:
        super().__init__(interview.id, interview.seat, getattr(interview, "fallback", None))
        self.interview = interview
        self.used_for = UsedFor.PROBE if interview.questionnaire.stage == Stage.PROBE else UsedFor.QUESTIONNAIRE

    @property
    def can_pause(self) -> bool:
        """A session may have ended before its agents are asked, so only a sweep can wait to be resumed."""
        return self.budget is not None

    def request(self) -> chat.Request:
        self.seconds = max(self.seconds, self.session.settings.turn_seconds)
        return request_of(self.interview)

    def target(self, endpoint: Endpoint) -> chat.Target:
        """Questions can wait long after their session, and an endpoint that moves meanwhile loses its approval."""
        try:
            if self.session.purpose == Session.Purpose.LIVE:
                approval.check_endpoint(self.session.study, endpoint)
        except InputError as error:
            raise ChatError(Fault.FORBIDDEN, str(error)) from None
        return super().target(endpoint)

    def repair(self, draw: ModelCall) -> chat.Request:
        return repairing(self.request(), draw.reply, draw.detail)

    def read(self, text: str) -> bool:
        try:
            form = form_of(self.interview).read(text)
        except Incomplete as problem:
            self.is_understood = True
            _store(problem.form)
            raise
        if is_first := self._close(Status.ANSWERED):
            _store(form)
            if form.mark_try() and not form.is_review:
                done = self.interview
                Interview.objects.create(
                    seat=done.seat, questionnaire=done.questionnaire, round=done.round, try_number=done.try_number + 1
                )
        return is_first

    def fail(self, cause: str, error: ChatError | None = None) -> bool:
        self.alert(f"An agent did not answer “{self.interview.questionnaire}”. {cause}")
        return self._close(Status.FAILED)

    def alert(self, message: str) -> None:
        """An alert about a turn matters more, so it stays."""
        Session.objects.filter(id=self.session.id, alert="").update(alert=f"{self.topic}: {message}"[:1000])

    def _close(self, status: Interview.Status) -> bool:
        is_first = bool(Interview.objects.filter(id=self.key, status=Status.WAITING).update(status=status))
        # The session's end has asked for an analysis, which may have run before these answers were there.
        if is_first and Session.objects.filter(id=self.session.id, ended_at__isnull=False).exists():
            data_changed.send(Study, study=self.session.study)
        return is_first

    def set_aside(self, cause: str) -> None:
        pause(self.session, cause)


def _store(form: QuestionnaireForm) -> None:
    """Where this reply has no valid answer, that of an earlier attempt stands."""
    form.store({name: value for name, value in form.given().items() if value not in (None, "")})


class Interviews(SeatUse[InterviewJob]):
    used_for, subject = UsedFor.QUESTIONNAIRE, "interview"

    def rows(self) -> QuerySet[Interview]:
        return Interview.objects.all()

    def unanswered(self) -> QuerySet[Interview]:
        return Interview.objects.filter(status=Status.WAITING).annotate(due=Cast(Value(None), DateTimeField()))

    def load(self, keys: Sequence[int]) -> list[list[InterviewJob]]:
        found = Interview.objects.filter(id__in=keys).select_related("seat__session", "questionnaire", "fallback")
        return [[InterviewJob(interview)] for interview in found]

    def set_aside(self, group: Sequence[InterviewJob], doing: str, error: Exception) -> None:
        cause = str(error) if isinstance(error, InputError) else isolation.cause(doing, error)
        for job in group:
            if (sweep := job.session.sweep) and not sweep.allows_failures:
                job.set_aside(f"An agent cannot be asked “{job.interview.questionnaire}”. {cause} {stops.GIVE_UP}")
            elif job.fail(cause):
                Sweep.objects.filter(id=job.session.sweep_id or 0).update(done_turns=F("done_turns") + 1)

    def planned(self, condition: Condition) -> Iterator[tuple[chat.Request, int]]:
        settings = condition.settings
        widest = max((each.settings for each in settings.phases()), key=lambda each: each.max_tokens)
        for questionnaire in _for_agents(condition.study_id):
            form = AgentForm(questionnaire, widest)
            request = form.request(
                longest_prompt(condition.game, settings), figure_of(condition.study, settings), condition.study
            )
            yield request, _interviews(questionnaire, settings, GAMES[condition.game].first_round)


uses.register(Interviews())
