"""What a sweep will take, worked out before any call is made."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

from calls import spending
from calls.uses import USES
from language import chat, endpoint_check, prompt_size
from language.errors import InputError
from sessions.agents import memory
from sessions.agents.prompts import longest_request
from sessions.engine.views import prompt_for
from sessions.game import GAMES, Game, View, quoted
from studies import personas
from studies.models import Condition, Endpoint, Study
from studies.schema import GameSettings
from studies.talk_settings import TalkSettings

MOST_BYTES_PER_CHARACTER = 4
# Scripted players write plain English.
SCRIPTED_CHARACTERS_PER_TOKEN = 3
# A string this long in a game's made-up view is taken for a player's text.
SHORTEST_TEXT = 20
LINE_BYTES = 50  # around the text of a message: its speaker, the quotes and a heading


@dataclass(frozen=True)
class Use:
    """The use of one model in one game of a condition. Without an endpoint there is no price or known context.

    `growth` is how many tokens a real prompt can have beyond the bound on `request`. `spare` is how many more calls
    than `calls` an uneven deal of personas can bring to the model.
    """

    condition: Condition
    endpoint: Endpoint | None
    model: str
    request: chat.Request
    calls: float
    growth: int = 0
    spare: float = 0

    @property
    def prompt_tokens(self) -> int:
        return prompt_size.estimate_tokens(self.request.messages)

    @property
    def reply_tokens(self) -> int:
        return self.request.max_tokens or 0

    @property
    def cost(self) -> float | None:
        """The cost of one call that uses no cache."""
        return self.endpoint.cost(self.prompt_tokens, self.reply_tokens) if self.endpoint else None

    @property
    def dearest_cost(self) -> float:
        """What a budget sets aside for one call."""
        return spending.dearest_cost(self.endpoint, self.prompt_tokens, self.reply_tokens) if self.endpoint else 0

    @property
    def most_calls(self) -> int:
        """The number of calls with every retry, among which repairs count, and the check before the sweep."""
        return math.ceil(self.calls + self.spare) * (1 + self.condition.settings.retries) + endpoint_check.MOST_CALLS

    @property
    def most_prompt_tokens(self) -> int:
        """The bound for one call. A server may write the schema into the prompt, and a repair quotes a reply."""
        schema = len(json.dumps(self.request.schema)) if self.request.schema else 0
        return prompt_size.most_tokens(self.request.messages, self.model) + self.growth + schema + self.reply_tokens

    @property
    def is_capped(self) -> bool:
        return not (self.endpoint and "no_token_limit" in self.endpoint.adjustments.get(self.model, ()))


@dataclass(frozen=True)
class Estimate:
    """The tokens and the cost are bounds. The likely figures take the usual longest prompt, and no retries."""

    sessions: int
    uses: list[Use]
    size: Sequence[tuple[str, str]] = ()  # further lines, on the turns, the disk and any limit

    @property
    def calls(self) -> int:
        return round(sum(use.calls for use in self.uses))

    @property
    def has_conversations(self) -> bool:
        """Whether `calls` is itself a bound, since agents are asked only as often as their conversations need."""
        return any(GAMES[use.condition.game].has_conversation(use.condition.settings) for use in self.uses)

    @property
    def prompt_tokens(self) -> int:
        return sum(use.most_calls * use.most_prompt_tokens for use in self.uses)

    @property
    def reply_tokens(self) -> int:
        return sum(use.most_calls * use.reply_tokens for use in self.uses)

    @property
    def cost(self) -> float | None:
        if self.likely_cost is None:
            return None
        return sum(
            use.most_calls * spending.dearest_cost(use.endpoint, use.most_prompt_tokens, use.reply_tokens)
            for use in self.uses
            if use.endpoint
        )

    @property
    def likely_prompt_tokens(self) -> int:
        return round(sum(use.calls * use.prompt_tokens for use in self.uses))

    @property
    def likely_reply_tokens(self) -> int:
        return round(sum(use.calls * use.reply_tokens for use in self.uses))

    @property
    def likely_cost(self) -> float | None:
        if not self.uses or any(use.cost is None for use in self.uses):
            return None
        return sum(use.calls * (use.cost or 0) for use in self.uses)

    def lines(self) -> list[tuple[str, str]]:
        calls = f"{'up to ' * self.has_conversations}{self.calls:,}, before retries"
        counts = [("Sessions", f"{self.sessions:,}"), ("Model calls", calls)]
        if not self.uses:
            return [*counts, *self.size]
        longest = max(use.most_prompt_tokens for use in self.uses)
        replies = f"up to {self.reply_tokens:,}"
        cost = "unknown: no prices are set" if self.cost is None else f"up to about {_money(self.cost)}"
        if not all(use.is_capped for use in self.uses):
            replies = cost = "unknown: the server takes no cap on a reply's length"
        likely = (
            f"about {self.likely_prompt_tokens:,} prompt tokens ({max(use.prompt_tokens for use in self.uses):,} in "
            f"the longest prompt) and {self.likely_reply_tokens:,} reply tokens or fewer"
            + ("" if self.likely_cost is None else f", costing about {_money(self.likely_cost)}")
        )
        if self.has_conversations:
            likely = (
                "unknown: the figures above take every agent to be asked as often as it may be, but a conversation "
                "asks it only as the talk needs. Simulate one session to see what the others will take"
            )
        return [
            *counts,
            ("Prompt tokens", f"up to about {self.prompt_tokens:,} ({longest:,} in the longest prompt)"),
            ("Reply tokens", replies),
            ("Cost", cost),
            ("Likely", likely),
            *self.size,
        ]


def _money(amount: float) -> str:
    return f"{math.ceil(amount * 100) / 100:,.2f}"


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)


def _growth(game: Game[GameSettings], settings: GameSettings, text_tokens: int) -> int:
    """What the made-up texts of the longest view lack of real ones, and room for the words of the other prompts."""
    persona = next(iter(personas.by_name(settings)), "")
    longest = max(game.longest_views(settings), key=lambda view: len(prompt_for(game, settings, view, persona).user))
    others = [
        prompt_for(game, settings, view, persona) for view in game.sample_views(settings).values() if view != longest
    ]
    growth = max((len((prompt.system + prompt.user).encode()) for prompt in others), default=0)
    if not game.has_free_text(settings):
        return growth
    prompt = prompt_for(game, settings, longest, persona)
    words = prompt.system + prompt.user
    for text in set(_strings(longest)):
        if len(text) >= min(SHORTEST_TEXT, settings.longest_text - 1):
            shown = max(words.count(text), words.count(quoted(text)))
            growth += shown * max(text_tokens - len(text.encode()), 0)
    return growth + _further_messages(game, settings, longest) * (text_tokens + LINE_BYTES)


def _further_messages(game: Game[GameSettings], settings: GameSettings, view: View) -> int:
    """How many more messages than the made-up view a simulation can show, if every seat writes all that it may."""
    if not (isinstance(settings, TalkSettings) and "messages" in view):
        return 0
    rounds = min(game.memory(settings), settings.rounds - game.first_round) + 1
    talks = rounds * sum(step.repeats for step in game.steps(settings))
    most = talks * sum(game.all_roles(settings).values()) * min(settings.max_messages, settings.max_calls)
    return max(most - len(view["messages"]), 0)


def _text_tokens(settings: GameSettings, reply_tokens: int, is_own: bool) -> int:
    """The most tokens in one player's text. The cap on replies bounds only what the reading model wrote itself."""
    most = settings.longest_text * MOST_BYTES_PER_CHARACTER
    return min(most, max(reply_tokens, settings.longest_text // SCRIPTED_CHARACTERS_PER_TOKEN)) if is_own else most


def _agent_turns(game: Game[GameSettings], settings: GameSettings) -> int:
    """Each phase's turns are those of a session that ends with it, less those of one that ends before it."""

    def until(phase: GameSettings, last: int) -> int:
        return game.agent_turns(phase.model_copy(update={"rounds": last}))

    phases = settings.phases()
    ends = [*(phase.start - 1 for phase in phases[1:]), settings.rounds]
    return sum(
        until(phase.settings, end) - (until(phase.settings, phase.start - 1) if phase.start else 0)
        for phase, end in zip(phases, ends, strict=True)
    )


def uses_of(condition: Condition, sessions: int = 1) -> Iterator[Use]:
    """Yield the uses of all the condition's games. The `condition` of each is the copy for its game."""
    for game in condition.games:
        if game.settings.uses_models:
            yield from _uses_in_game(game, sessions)


def _uses_in_game(condition: Condition, sessions: int) -> Iterator[Use]:
    settings, recalled = condition.settings, memory.most_growth(condition)
    request = longest_request(condition.study, condition.game, settings)
    request = memory.preceded(request, memory.sample(condition, condition.part))
    game, phases = GAMES[condition.game], [phase.settings for phase in settings.phases()]
    further = [each for use in USES.values() for each in use.planned(condition) if each[1]]
    is_uneven = any(map(personas.model_of, settings.personas)) and len(settings.models) > 1
    for (sent, count), (index, share) in product(
        [(request, _agent_turns(game, settings)), *further], enumerate(settings.model_shares())
    ):
        (name, model), calls = settings.models[index], count * sessions
        endpoint = Endpoint.named(name)
        if share or not index:
            use = Use(condition, endpoint, model or (endpoint.model if endpoint else ""), sent, calls * share)
            is_own = len(settings.models) == 1 and use.is_capped
            growth = max(_growth(game, each, _text_tokens(each, use.reply_tokens, is_own)) for each in phases)
            yield replace(use, growth=growth + recalled, spare=calls - use.calls if is_uneven else 0)


def use_in_replay(condition: Condition, endpoint: Endpoint | None, model: str, calls: int, *, remembers: bool) -> Use:
    """The unsaved condition has the settings of one game. Its prompts hold people's texts, which no cap bounds."""
    game, settings = GAMES[condition.game], condition.settings
    growth = max(_growth(game, each.settings, _text_tokens(each.settings, 0, False)) for each in settings.phases())
    request = longest_request(condition.study, condition.game, settings)
    return Use(condition, endpoint, model, request, calls, growth + memory.ACCOUNT_BYTES * remembers)


def estimate(study: Study) -> Estimate:
    conditions, each = list(study.conditions.all()), study.sessions_per_condition
    return Estimate(len(conditions) * each, [use for c in conditions for use in uses_of(c, each) if use.calls])


def require_fit(use: Use) -> None:
    """Refuse a prompt that cannot fit the context that the endpoint declares."""
    context = use.endpoint.context_tokens if use.endpoint else None
    if context and use.prompt_tokens + use.reply_tokens > context:
        raise InputError(
            f"Condition {use.condition.name!r}: the longest prompt (about {use.prompt_tokens:,} tokens) and its reply "
            f"({use.reply_tokens:,}) cannot fit the model's context of {context:,} tokens. Use fewer seats, "
            "neighbours, words or rounds shown, or a model with a longer context."
            + " Pages of text and the memory of earlier parts count too."
            * bool(use.condition.part)
        )
