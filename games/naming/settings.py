"""The naming game's settings, with its default prompts."""

from collections.abc import Iterator
from decimal import Decimal
from typing import ClassVar

from pydantic import field_validator

from games.naming.names import DEFAULT_NAMES, LONGEST_NAME, in_pool, key
from sessions.repair import RepairSettings, repair_template
from sessions.stand_ins import StandInSettings
from studies.schema import PointSettings, setting, template

SYSTEM_PROMPT = """\
You are playing a game with a partner. In each round, you both pick a name at the same time. If the two names are the \
same, you each get {match_pay} points. If they differ, you each get {mismatch_pay} points. Your aim is the highest \
total for yourself.
Always reply with one JSON object, whose only key is "name"."""
TURN_PROMPT = """\
{history}

This is round {round} of {rounds}, and you have {total} points. {partner}
{task}"""
POOL_PROMPT = "Pick one of these names: {names}."
INVENT_PROMPT = "Pick any name that you like, of at most {max_characters} characters."
REPAIR_PROMPT = """\
You were asked to pick one name, and replied: {reply}
Which name did that reply pick? Do not reconsider it. Answer with one JSON object, whose only key is "name"."""
VALUES = ("rounds", "round", "match_pay", "mismatch_pay", "max_characters", "names", "history", "total", "partner")


class NamingSettings(RepairSettings, StandInSettings, PointSettings):
    changeable = ("agents", "temperature", "max_tokens", "committed", "committed_name", "memory")
    commits_agents = False
    main_settings = ("rounds", "names", "committed")
    # No settings here: the minimal naming game has no parameters.
    scripted_adoption: ClassVar[float] = 0  # type: ignore[misc]
    scripted_persistence: ClassVar[float] = 0  # type: ignore[misc]

    rounds: int = setting(60, "Group", "Rounds", "How many rounds are played.", ge=1, le=1000)
    temperature: float = setting(0.5, "Agents", "Temperature", "Higher gives more varied replies.", ge=0, le=2)
    advised_seconds: float = setting(10, "Timing", "Advised seconds", "The time that players should aim for.", gt=0)

    names: list[str] = setting(
        DEFAULT_NAMES, "Game", "Names", "The pool to pick from. With none, players invent names.", max_length=100
    )
    memory: int = setting(5, "Game", "Rounds shown", "How many of their own past rounds players see.", ge=0, le=100)
    committed: int = setting(
        0, "Game", "Committed seats", "They always play one name, with no model, and are not among the agents.", ge=0
    )
    committed_name: str = setting(
        "",
        "Game",
        "Committed name",
        "Empty means the pool's least used name when the committed seats enter.",
        max_length=LONGEST_NAME,
    )

    match_pay: int = setting(100, "Pay", "Points for a match", "For each of the two.", gt=0, le=10_000)
    mismatch_pay: int = setting(
        -50, "Pay", "Points for a mismatch", "For each of the two, and for a missed turn.", le=0, ge=-10_000
    )
    point_value: Decimal = setting(
        Decimal("0.001"), "Pay", "Value of a point", "The bonus is the total times this.", ge=0, le=1000
    )

    system_prompt: str = template(SYSTEM_PROMPT, "System prompt", "The rules, as an agent gets them.", VALUES)
    turn_prompt: str = template(TURN_PROMPT, "Turn prompt", "Sent in every round.", (*VALUES, "task"))
    pool_prompt: str = template(POOL_PROMPT, "Task with a pool", "Fills {task} where there are names.", VALUES)
    invent_prompt: str = template(INVENT_PROMPT, "Task with no pool", "Fills {task} where there are none.", VALUES)
    repair_prompt: str = repair_template(REPAIR_PROMPT)

    @field_validator("names", "committed_name")
    @classmethod
    def _without_outer_spaces(cls, value: list[str] | str) -> list[str] | str:
        return value.strip() if isinstance(value, str) else [name.strip() for name in value]

    @property
    def longest_text(self) -> int:
        return LONGEST_NAME

    @property
    def most_points(self) -> float:
        return self.rounds * self.match_pay

    def problems(self) -> Iterator[tuple[str, str]]:
        yield from super().problems()
        keys = [key(name) for name in self.names]
        if len(keys) == 1:
            yield "names", "A pool needs two names or more. Leave it empty to have names invented."
        elif any(len(name.splitlines()) != 1 or len(name) > LONGEST_NAME for name in self.names):
            yield "names", f"Each name needs 1 to {LONGEST_NAME} characters, on one line."
        elif twice := [name for name in self.names if keys.count(key(name)) > 1]:
            yield "names", f"{twice[-1]!r} is in the pool twice. Case does not count."
        if self.committed >= self.seats:
            yield "committed", "At least one seat must not be committed."
        if self.names and self.committed_name and not in_pool(self.committed_name, self.names):
            yield "committed_name", f"{self.committed_name!r} is not one of the names."
        elif self.committed and not (self.names or self.committed_name):
            yield "committed_name", "With no pool of names, committed seats need to be given one."
        if not self.turn_prompt.strip():
            yield "turn_prompt", "The turn prompt cannot be empty."

    def warnings(self) -> Iterator[tuple[str, str]]:
        yield from super().warnings()
        prompts = self.system_prompt + self.turn_prompt.replace("{task}", self.pool_prompt)
        shown = {"names": self.names, "history": self.memory, "partner": self.identity != "hidden"}
        for name, is_shown in shown.items():
            if is_shown and self.uses_models and f"{{{name}}}" not in prompts:
                yield "turn_prompt", f"No prompt holds {{{name}}}, so agents are told less than people are."
