"""The opinion game's settings, with its default prompts."""

from collections.abc import Iterator
from typing import Annotated, Literal

from django.utils.translation import gettext_noop
from pydantic import BeforeValidator, Field

from games.opinion.replies.stances import LABELS
from language.tables import header_key
from sessions.repair import RepairSettings
from sessions.stand_ins import StandInSettings
from studies.placeholders import PLACEHOLDER
from studies.schema import GameSettings, seats_setting, setting, template

STATEMENT = gettext_noop("Governments should regulate AI more strictly.")
SYSTEM_PROMPT = """\
You are taking part in a group discussion of this statement: "{statement}"
A stance is one of: strongly disagree (-2), disagree (-1), neutral (0), agree (1), strongly agree (2).
Always reply with one JSON object that has three keys: "stance" (your stance in words), "value" (its number) and \
"justification" (your reasons, in about {words} words)."""
OPENING_PROMPT = "Your stance is {stance}. Nobody has spoken yet. Give your reasons for this stance."
ADAPTIVE_PROMPT = """\
Your last stance was {stance}, and your reasons were: {justification}
Weigh what the others said. You may keep your stance, or move it by one step at most. Give your stance now, with \
your reasons."""
COMMITTED_PROMPT = """\
Your last stance was {stance}, and your reasons were: {justification}
You hold this stance whatever the others say. State it again, with fresh reasons that answer them."""
DISCUSSION_PROMPT = "What was said in the last round:\n{discussion}"
REPAIR_PROMPT = """\
You were asked for your stance on this statement: "{statement}"
You replied: {reply}
Which stance on the statement did that reply take: strongly disagree, disagree, neutral, agree or strongly agree? \
Do not reconsider it. Answer with one JSON object that has the one key "stance"."""
PLACEHOLDERS = ("statement", "words", "round", "rounds", "stance", "justification", "discussion")


def _from_words(stance: object) -> object:
    """A persona's stance may be a label of the scale, as a transcript's may."""
    return {header_key(label): number for number, label in LABELS.items()}.get(header_key(stance), stance)


class OpinionSettings(RepairSettings, StandInSettings):
    untold = (*GameSettings.untold, "anchor", "opposed", "frozen_text")
    changeable = (*GameSettings.changeable, "committed", "frozen_text", "prompt_layout")
    earliest_event = 1
    main_settings = ("rounds", "statement", "committed", "anchor", "network")
    shown_settings = ("statement",)
    starting_values = {"stance": Annotated[int, Field(ge=-2, le=2), BeforeValidator(_from_words)]}

    seats: int = seats_setting(50)
    rounds: int = setting(10, "Group", "Rounds", "Rounds of discussion, after the opening round 0.", ge=1, le=1000)
    max_tokens: int = setting(
        300, "Agents", "Reply tokens", "A reply cut off here is a failed attempt.", ge=1, le=10**5
    )
    advised_seconds: float = setting(120, "Timing", "Advised seconds", "The time that players should aim for.", gt=0)
    turn_seconds: float = setting(180, "Timing", "Seconds per turn", "After this a turn is missed.", gt=0, le=86_400)

    statement: str = setting(STATEMENT, "Game", "Statement", "What the group discusses.", min_length=1)
    committed: int = setting(0, "Game", "Committed seats", "Agents that hold the anchor throughout.", ge=0)
    anchor: Literal[-2, 2] = setting(
        2, "Game", "Anchor", "The committed seats' stance.", labels={-2: "Strongly disagree", 2: "Strongly agree"}
    )
    opposed: int = setting(0, "Game", "Opposed committed seats", "A second camp, at the other end of the scale.", ge=0)
    frozen_text: bool = setting(
        False, "Game", "Freeze committed texts", "Committed seats repeat their opening justification word for word."
    )
    words: int = setting(60, "Game", "Words per justification", "The length that is asked for.", ge=5, le=500)
    max_characters: int = setting(1500, "Game", "Longest justification", "In characters, for all.", ge=50, le=10_000)
    max_neighbours: int = setting(
        8, "Game", "Neighbours shown", "The most that any seat sees, in a session with people.", ge=1
    )

    prompt_layout: Literal["own-first", "shared-first"] = setting(
        "own-first",
        "Agents",
        "Prompt layout",
        "Shared-first opens every prompt of a round with the same discussion, so that a server can cache it.",
    )
    system_prompt: str = template(SYSTEM_PROMPT, "System prompt", "Sent in every round.", PLACEHOLDERS)
    opening_prompt: str = template(OPENING_PROMPT, "Opening prompt", "Round 0, for every agent.", PLACEHOLDERS)
    discussion_prompt: str = template(DISCUSSION_PROMPT, "Discussion", "What the neighbours said.", PLACEHOLDERS)
    adaptive_prompt: str = template(ADAPTIVE_PROMPT, "Adaptive prompt", "An adaptive seat's own part.", PLACEHOLDERS)
    committed_prompt: str = template(COMMITTED_PROMPT, "Committed prompt", "A committed seat's own part.", PLACEHOLDERS)
    repair_prompt: str = template(
        REPAIR_PROMPT, "Repair prompt", "Sent alone, about a reply whose stance cannot be read.", ("statement", "reply")
    )

    def problems(self) -> Iterator[tuple[str, str]]:
        yield from super().problems()
        if self.repair and "reply" not in PLACEHOLDER.findall(self.repair_prompt):
            yield "repair_prompt", "It must hold {reply}, or the model would not be shown what it is asked about."
        if (fixed := self.committed + self.opposed) > self.agents:
            yield (
                "committed",
                f"Committed seats are agents, so raise the number of agents from {self.agents} to at least {fixed}, "
                f"or have fewer committed seats{' in the two camps' * bool(self.opposed)}.",
            )
        elif fixed >= self.seats:
            yield "committed", "At least one seat must be adaptive."

    def warnings(self) -> Iterator[tuple[str, str]]:
        yield from super().warnings()
        prompts = " ".join((self.system_prompt, self.discussion_prompt, self.adaptive_prompt))
        for name in ("statement", "discussion"):
            if self.uses_models and f"{{{name}}}" not in prompts:
                yield (
                    "system_prompt",
                    f"No prompt of an adaptive agent holds {{{name}}}, so it is not shown the {name}.",
                )
