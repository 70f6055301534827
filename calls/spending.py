"""Counting every call against its endpoint and its own budget, and what each still allows."""

import math
from dataclasses import dataclass

from django.db.models import F, Max, Sum
from django.db.models.functions import Greatest

from calls.models import Budgeted, Lease, Spending, UsedFor
from language import chat, prompt_size
from studies.locks import locking
from studies.models import Endpoint


def dearest_cost(endpoint: Endpoint, prompt_tokens: int, reply_tokens: int) -> float:
    """The most that a call can cost. No cache is sure to be hit, and writing to one can cost more than using none."""
    return max(endpoint.cost(prompt_tokens, reply_tokens, 0, written) or 0 for written in (0, prompt_tokens))


@dataclass
class Bill:
    """What some calls add up to. Tokens that a server does not count are estimated."""

    calls: int = 0
    tokens: int = 0
    cost: float = 0
    ended_jobs: int = 0
    largest_tokens: int = 0
    largest_cost: float = 0

    def add(self, endpoint: Endpoint, request: chat.Request, reply: chat.Reply | None) -> None:
        prompt = (reply and reply.prompt_tokens) or prompt_size.estimate_tokens(request.messages)
        written = len(reply.content or "") // prompt_size.CHARACTERS_PER_TOKEN if reply else 0
        completion = (reply and reply.completion_tokens) or written
        cached = (reply.cached_tokens or 0, reply.cache_write_tokens or 0) if reply else (0, 0)
        cost = endpoint.cost(prompt, completion, *cached) or 0
        self.calls, self.tokens, self.cost = self.calls + 1, self.tokens + prompt + completion, self.cost + cost
        self.largest_tokens = max(self.largest_tokens, prompt + completion)
        self.largest_cost = max(self.largest_cost, cost, dearest_cost(endpoint, prompt, completion))

    def charge(self, payer: Endpoint, used_for: UsedFor, budgets: type[Budgeted] | None, budget: int | None) -> None:
        added = {
            "calls": F("calls") + self.calls,
            "tokens": F("tokens") + self.tokens,
            "cost": F("cost") + self.cost,
            "largest_call_cost": Greatest("largest_call_cost", float(self.largest_cost)),
        }
        while self.calls and not Spending.objects.filter(endpoint=payer, purpose=used_for).update(**added):
            Spending.objects.get_or_create(endpoint=payer, purpose=used_for)
        if budgets and budget:
            budgets._default_manager.filter(pk=budget).update(
                done_turns=F("done_turns") + self.ended_jobs,
                largest_call_tokens=Greatest("largest_call_tokens", self.largest_tokens),
                **added,
            )


def room_in(work: Budgeted) -> tuple[float, str]:
    """How many more calls the caps allow if each is as large as can be, and what to say once they allow none."""
    caps = {
        "calls": (work.max_calls, work.calls, 1),
        "tokens": (work.max_tokens, work.tokens, work.largest_call_tokens),
        "cost": (work.max_cost, work.cost, work.largest_call_cost),
    }
    rooms = [((cap - spent) / each, name) for name, (cap, spent, each) in caps.items() if cap is not None and each]
    if not rooms:
        return math.inf, ""
    room, name = min(rooms)
    return room, f"The budget is spent: one more call could pass the cap on {name}, {caps[name][0]:,}."


def affordable(budgets: type[Budgeted] | None, budget: int, wanted: int) -> tuple[int, str]:
    """How many more calls a budget allows if each is as large as can be, and a message if it is spent."""
    assert budgets, "A use whose jobs have a budget must name its model."
    room, message = room_in(locking(budgets._default_manager.all()).get(pk=budget))
    if room == math.inf:
        return wanted, ""
    under_way = Lease.objects.filter(budget=budget).count()
    if room < 1 and not under_way:
        return 0, message
    return max(0, math.floor(min(room, wanted + under_way)) - under_way), ""


def calls_left(payer: Endpoint) -> float:
    """How many more calls an endpoint's budget allows, if each is as large as the largest so far."""
    if payer.budget is None:
        return math.inf
    spent = Spending.objects.filter(endpoint=payer).aggregate(
        all=Sum("cost", default=0.0), each=Max("largest_call_cost", default=0.0)
    )
    left = payer.budget - spent["all"]
    return max(left // spent["each"], 0) if spent["each"] else float(left > 0 and payer.concurrency)


def spent_message(payer: Endpoint) -> str:
    return f"The budget of the endpoint {payer.name!r} is spent. A superuser can raise it on the endpoint's page."
