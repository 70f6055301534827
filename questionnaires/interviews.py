"""Agents' probes and questionnaires as a use of the queue: what is sent, and what is stored.

An interview is built from settled turns, so it can be asked at any later time, and no round waits for it.
"""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

from django.db import transaction
from django.db.models import DateTimeField, Exists, F, OuterRef, Q, QuerySet, Value
from django.db.models.functions import Cast
from django.dispatch import receiver

from calls import uses
from calls.models import Lease, ModelCall, UsedFor
from language import chat
from language.chat_errors import ChatError
from language.errors import InputError
from questionnaires import agent_parts, earlier
from questionnaires.agent_form import AgentForm, Incomplete, repairing
from questionnaires.forms import QuestionnaireForm
from questionnaires.models import FallbackInterview, Interview, Questionnaire
from questionnaires.numbers import write_number
from sessions import signals
from sessions.agents import memory
from sessions.agents.prompts import image_of
from sessions.agents.seat_jobs import SeatJob, SeatUse, pause
from sessions.engine import isolation
from sessions.engine.views import prompts_of, turn_before_play
from sessions.models import Seat, Session, Sweep
from sessions.sweeps import stops
from studies.models import Condition, Part, Study
from studies.signals import data_changed

Stage, Status = Questionnaire.Stage, Interview.Status


def form_of(interview: Interview) -> AgentForm:
    questionnaire, seat = interview.questionnaire, interview.seat
    whose = {"seat": seat, "round": interview.round if questionnaire.stage == Stage.PROBE else 0}
    return AgentForm(questionnaire, seat.session.at(max(interview.round, 0)).settings, whose)


def request_of(interview: Interview) -> chat.Request:
    seat, session, form = interview.seat, interview.seat.session, form_of(interview)
    questionnaire = interview.questionnaire
    if interview.round == agent_parts.NO_ROUND or not agent_parts.comes_with_game(questionnaire, session.settings):
        request = agent_parts.request_without_game(form, seat.persona, session.study)
    else:
        following = turn_before_play(seat, interview.round + 1)
        request = form.request(prompts_of(session, [following])[0], image_of(session), session.study)
    part = None if questionnaire.stage == Stage.PROBE else questionnaire.name
    return memory.preceded(request, memory.account(seat, part))


@receiver(signals.parts_recalled)
def recall(seat: Seat, pages: Mapping[str, str], until: datetime | None, **_: object) -> dict[str, str]:
    """Probes stay private, also from the agent that answered them."""
    own = Interview.objects.filter(seat__session__in=seat.session.games, seat__name=seat.name, try_number=1)
    study = seat.session.study
    recalled = {name: earlier.page_text(seat, Part(study=study, name=name, text=text)) for name, text in pages.items()}
    for interview in own.exclude(questionnaire__stage=Stage.PROBE).select_related("seat__session", "questionnaire"):
        form, answers = form_of(interview).blank, []
        for item, row in form.places.values():
            answer = form.saved.get((item.question.id, row))
            if answer and not (until and answer.answered_at > until):
                asked = f"{item.question.text} {item.question.row_list[row - 1]}" if row else item.question.text
                answers.append((asked, answer.text or write_number(answer.number or 0)))
        recalled[interview.questionnaire.name] = memory.answers_in_words(answers)
    return recalled


def _is_needless(interview: Interview) -> bool:
    """Whether the agent's earlier answers have ruled out every question."""
    return not earlier.has_questions_for(interview.seat, interview.questionnaire)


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

    @transaction.atomic
    def pass_over(self) -> None:
        """End the job with no call."""
        Lease.objects.filter(used_for=Interviews.used_for, key=self.key).delete()
        if self._close(Status.ANSWERED):
            Sweep.objects.filter(id=self.budget or 0).update(done_turns=F("done_turns") + 1)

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
        """A questionnaire can build on the one before, so a seat gets them in order. A further try comes first."""
        waiting = Interview.objects.filter(status=Status.WAITING)
        own = waiting.filter(seat=OuterRef("seat")).exclude(questionnaire__stage=Stage.PROBE)
        is_held_up = Exists(own.filter(Q(id__lt=OuterRef("id")) | Q(try_number__gt=1)))
        ready = waiting.filter(Q(questionnaire__stage=Stage.PROBE) | Q(try_number__gt=1) | ~is_held_up)
        return ready.annotate(due=Cast(Value(None), DateTimeField()))

    def reload(self, keys: Sequence[int]) -> list[list[InterviewJob]]:
        found = Interview.objects.filter(id__in=keys).select_related("seat__session", "questionnaire", "fallback")
        return [[InterviewJob(interview)] for interview in found]

    def load(self, keys: Sequence[int]) -> list[list[InterviewJob]]:
        jobs = []
        for [job] in self.reload(keys):
            if _is_needless(job.interview):
                job.pass_over()
            else:
                jobs.append([job])
        return jobs

    def set_aside(self, group: Sequence[InterviewJob], doing: str, error: Exception) -> None:
        cause = str(error) if isinstance(error, InputError) else isolation.cause(doing, error)
        for job in group:
            if (sweep := job.session.sweep) and not sweep.allows_failures:
                job.set_aside(f"An agent cannot be asked “{job.interview.questionnaire}”. {cause} {stops.GIVE_UP}")
            elif job.fail(cause):
                Sweep.objects.filter(id=job.session.sweep_id or 0).update(done_turns=F("done_turns") + 1)

    def planned(self, condition: Condition) -> Iterator[tuple[chat.Request, float]]:
        return agent_parts.planned(condition)


uses.register(Interviews())
