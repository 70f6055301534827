"""One attempt at a job: making the call, and recording what came of it together with the answer."""

import hashlib
import json
import time
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from django.db import transaction
from django.utils import timezone

from calls import fallback, leases, throttle
from calls.models import ModelCall, Throttle, UsedFor
from calls.spending import Bill
from calls.uses import Failure, Job, Use
from language import chat, chat_adjustments, prompt_size, replies, retries
from language.chat_errors import ChatError, Fault
from language.errors import InputError
from language.retries import FREE, OF_ONE_REQUEST, Action
from studies.bulk import append_rows
from studies.endpoints import adjust
from studies.models import Endpoint

Outcome, Purpose = ModelCall.Outcome, ModelCall.Purpose

# A reply that comes just after the deadline is still logged.
GRACE_SHARE, LONGEST_GRACE = 0.25, 5
# A live call is taken to hang after this share of its job's time, unless the endpoint's replies are known to be slow.
HANGS_AFTER, SLOWNESS_ALLOWED = 1 / 3, 3
MAX_STORED_REPLY = 50_000


@dataclass
class Attempt:
    use: Use[Any]
    job: Job
    target: chat.Target
    request: chat.Request
    is_repair: bool
    future: Future[chat.Reply]
    started_at: datetime
    began: float = field(default_factory=time.monotonic)
    may_be_recorded: bool = False

    @property
    def id(self) -> leases.JobId:
        return self.use.used_for, self.job.key

    @property
    def reply(self) -> chat.Reply | None:
        return None if self.future.cancelled() or self.future.exception() else self.future.result()


def prompt_hash(request: chat.Request) -> str:
    return hashlib.sha256(json.dumps(request.messages).encode()).hexdigest()


def next_request(job: Job) -> tuple[chat.Request, bool]:
    """What the job sends after its earlier calls, and whether that is a repair of its latest fresh reply."""
    draw = next((call for call in reversed(job.earlier) if call.purpose != Purpose.REPAIR), None)
    is_unread = draw and draw.outcome == Outcome.UNREADABLE and draw.reply not in ("", ModelCall.ERASED)
    repair = job.repair(draw) if draw and is_unread else None
    return repair or job.request(), repair is not None


def begin(endpoint: Endpoint, use: Use[Any], job: Job, slowest: float) -> Attempt:
    """`slowest` is the time of the endpoint's slowest recent reply."""
    (request, is_repair), now = next_request(job), timezone.now()
    timeout = _live_timeout(job, (job.deadline - now).total_seconds(), slowest) if job.deadline else job.seconds
    try:
        target = job.target(endpoint)
        future = chat.start(target, request, timeout)
    except (InputError, ChatError) as error:
        target, future = chat.Target(endpoint.url, job.model), Future()
        future.set_exception(error if isinstance(error, ChatError) else ChatError(Fault.KEY, str(error)))
    return Attempt(use, job, target, request, is_repair, future, now)


def _live_timeout(job: Job, left: float, slowest: float) -> float:
    """Early enough to try again before the deadline, if that is allowed and there is time. Each hang doubles it."""
    hangs = sum(call.fault == Fault.TIMEOUT for call in job.earlier)
    patient: float = max(job.seconds * HANGS_AFTER, slowest * SLOWNESS_ALLOWED) * 2**hangs
    has_time = left - patient > max(slowest, job.seconds * HANGS_AFTER / 2)
    if has_time and (not _is_last(job) or fallback.is_untried(job)):
        return patient
    return left + min(job.seconds * GRACE_SHARE, LONGEST_GRACE)


def _is_last(job: Job, *, counts_errors: bool = True) -> bool:
    """Whether no retry is left. Errors of the job's other endpoint use up none of this one's."""
    own = [call for call in job.earlier if not call.fault or (counts_errors and call.is_fallback == job.is_fallback)]
    return sum(call.fault not in FREE and call.outcome != Outcome.ABANDONED for call in own) >= job.retries


@transaction.atomic
def record(endpoint: Endpoint, holder: str, attempts: Sequence[Attempt]) -> None:
    """Store finished attempts with the answers that they give, so that a crash keeps both or neither."""
    state, payer = throttle.locked(endpoint), throttle.sharing(endpoint)[0]
    for use in dict.fromkeys(attempt.use for attempt in attempts):
        bills = _record_use(endpoint, state, use, [attempt for attempt in attempts if attempt.use is use])
        for budget, bill in bills.items():
            bill.charge(payer, use.used_for, use.budgets, budget)
    state.save()
    leases.release(holder, [attempt.id for attempt in attempts])


def _record_use(endpoint: Endpoint, state: Throttle, use: Use[Any], attempts: list[Attempt]) -> dict[int | None, Bill]:
    existing = use.refresh([attempt.job for attempt in attempts])
    use.read_calls(existing)
    kept, recorded, unreadable, bills = set(existing), [], [], defaultdict[int | None, Bill](Bill)
    for attempt in attempts:
        job = attempt.job
        # A commit can succeed though its connection was lost.
        is_recorded = attempt.may_be_recorded and any(call.started_at == attempt.started_at for call in job.earlier)
        attempt.may_be_recorded = True
        if is_recorded or job not in kept:
            continue
        call = _new_call(endpoint, attempt)
        bills[job.budget].ended_jobs += _conclude(endpoint, state, attempt, call)
        if call.fault not in FREE:
            bills[job.budget].add(endpoint, attempt.request, attempt.reply)
        # Where no deadline presses, a server's errors leave a model all its tries at a readable reply.
        is_last = call.is_truncated or _is_last(job, counts_errors=job.deadline is not None)
        if call.outcome == Outcome.UNREADABLE and is_last:
            unreadable.append((job, call.detail))
        if not use.subject:
            call.prompt_hash = call.reply = call.detail = ""
        job.earlier = [*job.earlier, call]
        recorded.append((job, call))
    append_rows([call for _, call in recorded])
    spared = use.review(endpoint, recorded)
    for job, cause in unreadable:
        bills[job.budget].ended_jobs += job.key not in spared and job.fail(cause)
    return bills


def _new_call(endpoint: Endpoint, attempt: Attempt) -> ModelCall:
    job, subject = attempt.job, attempt.use.subject
    return ModelCall(
        used_for=job.used_for,
        attempt=len(job.earlier) + 1,
        purpose=Purpose.REPAIR if attempt.is_repair else Purpose.RETRY if job.earlier else Purpose.FIRST,
        model=attempt.target.model,
        endpoint_id=endpoint.id,
        is_fallback=job.is_fallback,
        parameters=chat.recorded(attempt.target, attempt.request),
        adjustments=sorted(name for name in chat.in_force(attempt.target, attempt.request) if ":" not in name),
        prompt_hash=prompt_hash(attempt.request),
        started_at=attempt.started_at,
        seconds=round(time.monotonic() - attempt.began, 4),
        **({f"{subject}_id": job.key} if subject else {}),
    )


def _conclude(endpoint: Endpoint, state: Throttle, attempt: Attempt, call: ModelCall) -> bool:
    """Fill in the call's outcome and act on it. True if that ended the job."""
    job = attempt.job
    if job.is_outdated or attempt.future.cancelled():
        call.outcome = Outcome.ABANDONED
        call.detail = "A player withdrew during the call." if job.is_outdated else "The reply was not needed."
        return False
    if error := attempt.future.exception():
        if not isinstance(error, ChatError):
            error = ChatError(Fault.MALFORMED, f"The call failed ({type(error).__name__}).")
        call.outcome = Outcome.REFUSED if error.fault is Fault.FILTERED else Outcome.ERROR
        call.fault, call.detail = error.fault, str(error)
        return _gives_up(endpoint, state, attempt, error) and job.fail(str(error), error)
    reply = attempt.future.result()
    throttle.recover(state, endpoint)
    throttle.time_reply(state, reply.seconds)
    call.model, call.finish_reason = reply.model or call.model, reply.finish_reason or ""
    call.provider, call.seconds = reply.provider, round(reply.seconds, 4)
    call.reply = (reply.content or "")[-MAX_STORED_REPLY:]
    call.prompt_tokens, call.completion_tokens = reply.prompt_tokens, reply.completion_tokens
    call.cached_tokens, call.cache_write_tokens = reply.cached_tokens, reply.cache_write_tokens
    call.is_truncated = prompt_size.was_truncated(attempt.request.messages, reply.prompt_tokens)
    if call.is_truncated:
        job.alert("The server counted far too few prompt tokens, so it may be cutting prompts to fit its context.")
    try:
        call.outcome = Outcome.ANSWERED if job.accept(reply) else Outcome.LATE
    except replies.Refused as refusal:
        call.outcome, call.detail = Outcome.REFUSED, str(refusal)
        return job.fail(call.detail)
    except (replies.Unreadable, InputError) as problem:
        call.outcome, call.detail = Outcome.UNREADABLE, str(problem)
    return call.outcome == Outcome.ANSWERED


def _gives_up(endpoint: Endpoint, state: Throttle, attempt: Attempt, error: ChatError) -> bool:
    """Adjust, back off or fall back after a failed call. True if the job fails; otherwise it waits again."""
    job, action, now = attempt.job, retries.action_for(error), timezone.now()
    if job.used_for == UsedFor.CHECK:  # It provokes errors, and must see each one.
        return True
    if action is Action.ADJUST:
        adjust(endpoint.id, attempt.target.model, frozenset([error.adjustment]))
        job.alert(chat_adjustments.describe(error.adjustment))
        return False
    if action is Action.FAIL:
        job.alert(str(error))
        return True
    # A judge or a figure has many texts, and the refusal of one says nothing of the server.
    if action is not Action.STOP and (attempt.use.subject or error.fault not in OF_ONE_REQUEST):
        throttle.slow_down(state, endpoint, error, attempt.started_at, now, is_live=bool(job.deadline))
    is_out = action is Action.STOP or throttle.is_out(state, now, is_live=bool(job.deadline))
    failure = Failure(error, f"Endpoint {endpoint.name!r}: {error}", _is_last(job), is_out, state.failures)
    is_lost = is_out or error.fault is Fault.TIMEOUT or (failure.is_last and action is Action.RETRY)
    if is_lost and error.fault not in OF_ONE_REQUEST and fallback.is_untried(job):
        job.switch(failure.cause)
        return False
    return job.gives_up(failure)
