"""The prompts of past calls. None is stored: each is rebuilt, and given only if it has the hash of the one sent."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from django.db.models import Q, QuerySet

from calls.attempts import next_request, prompt_hash
from calls.models import ModelCall, UsedFor
from calls.uses import USES, Job
from language import chat, prompt_size
from language.errors import InputError
from sessions.models import Seat
from studies.models import Study

CALLS_AT_ONCE = 200
CHANGED = (
    "The prompt can no longer be rebuilt as it was sent: a text in it has been erased or hidden, a question was "
    "edited, or the software has changed."
)
COLUMNS = (
    *("call", "used_for", "session", "part", "round", "step", "player", "attempt", "purpose", "model", "outcome"),
    *("system", "prompt", "pictures", "absent_because", "reply"),
)


class SentPrompt(NamedTuple):
    """`prompt` is all that follows the system prompt. In the repair of a questionnaire that is several messages."""

    system: str | None = None
    prompt: str | None = None
    pictures: int | None = None
    absent_because: str | None = CHANGED

    @classmethod
    def checked(cls, request: chat.Request | None, stored_hash: str) -> "SentPrompt":
        if request is None or prompt_hash(request) != stored_hash:
            return cls()
        system = [each for each in request.messages if each["role"] == "system"]
        rest = request.messages[len(system) :]
        texts = [f"[{each['role']}]\n" * (len(rest) > 1) + prompt_size.text_of([each]) for each in rest]
        return cls(prompt_size.text_of(system), "\n\n".join(texts), prompt_size.count_images(rest), None)


def in_studies(studies: QuerySet[Study] | Sequence[Study]) -> Q:
    return Q(turn__session__study__in=studies) | Q(interview__seat__session__study__in=studies)


def seat_of(call: ModelCall) -> Seat:
    subject = call.turn or call.interview
    assert subject, "A call belongs to a study through its turn or its interview."
    return subject.seat


def sent_prompts(calls: Iterable[ModelCall]) -> dict[int, SentPrompt]:
    """By the call's id. A session's views are read together."""
    found, by_use = {}, defaultdict[str, set[int]](set)
    for call in calls:
        found[call.id] = SentPrompt()
        used_for = UsedFor.QUESTIONNAIRE if call.interview_id else call.used_for
        by_use[used_for].add(call.interview_id or call.turn_id or 0)
    for used_for, keys in by_use.items():
        use = USES[used_for]
        for group in use.reload(sorted(keys)):
            with suppress(InputError):  # as for a game that is no longer installed
                use.prepare(group)
                use.read_calls(group)
                found.update(each for job in group for each in _of_job(job))
    return found


def _of_job(job: Job) -> Iterator[tuple[int, SentPrompt]]:
    calls = job.earlier
    for number, call in enumerate(calls):
        job.earlier = calls[:number]
        yield call.id, SentPrompt.checked(next_request(job)[0], call.prompt_hash)


def call_rows(calls: QuerySet[ModelCall]) -> Iterator[dict[str, object]]:
    """A row with the `COLUMNS` for each call."""
    stored = calls.prefetch_related("turn__seat__session", "interview__seat__session").iterator(CALLS_AT_ONCE)
    while batch := list(islice(stored, CALLS_AT_ONCE)):
        prompts = sent_prompts(batch)
        for call in batch:
            seat, turn = seat_of(call), call.turn
            place: dict[str, object] = {"session": seat.session.name, "part": seat.session.part, "player": seat.name}
            probed = call.interview.round if call.interview and call.used_for == UsedFor.PROBE else None
            place |= {"round": turn.round if turn else probed, "step": turn.step if turn else None}
            cells = vars(call) | place | prompts[call.id]._asdict() | {"call": call.id}
            yield {name: cells[name] for name in COLUMNS}
