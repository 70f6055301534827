"""Every call of a replay, with the prompt that was sent and the reply."""

from collections.abc import Iterator
from itertools import islice

from calls.attempts import next_request, prompt_hash
from calls.models import ModelCall
from language import prompt_size
from sessions.agents.turns import TURNS
from sessions.values import Cell
from studies.models import Study

COLUMNS = (
    *("variant", "session", "part", "player", "round", "step", "message", "attempt", "model", "outcome", "detail"),
    *("prompt", "prompt_is_as_sent", "reply", "prompt_tokens", "completion_tokens"),
)
AT_ONCE = 100


def call_rows(study: Study) -> Iterator[dict[str, Cell]]:
    """Yield the calls for the turns of a replay's study. A prompt is rebuilt, and checked against its call's hash."""
    asked = ModelCall.objects.filter(turn__session__study=study).order_by("turn__session", "turn")
    keys = iter(asked.values_list("turn", flat=True).distinct())
    variants = dict(study.conditions.values_list("id", "name"))
    while batch := list(islice(keys, AT_ONCE)):
        for group in TURNS.load(batch):
            TURNS.prepare(group)
            TURNS.read_calls(group)
            for job in group:
                turn, calls = job.turn, job.earlier
                place = (variants[job.session.condition_id], job.session.name, job.session.part, job.seat.name)
                for number, call in enumerate(calls):
                    job.earlier = calls[:number]
                    request, _ = next_request(job)
                    cells = (
                        *(*place, turn.round, turn.step, turn.message, call.attempt, call.model, call.outcome),
                        *(call.detail, prompt_size.text_of(request.messages), prompt_hash(request) == call.prompt_hash),
                        *(call.reply, call.prompt_tokens, call.completion_tokens),
                    )
                    yield dict(zip(COLUMNS, cells, strict=True))
