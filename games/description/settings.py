"""The description game's settings, with its default prompts."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import AfterValidator

from sessions.stand_ins import StandInSettings
from studies.backgrounds import read_background
from studies.schema import PointSettings, setting, template

SYSTEM_PROMPT = """\
You are playing a game of {rounds} rounds. In each round you are paired with another player. You both see the same \
figure, and each of you writes one English sentence about it without seeing the other's. The closer the two \
sentences are in meaning, the more you both earn: from {min_pay} to {max_pay} points a round. No wording is right \
or prescribed. Your aim is the highest total for yourself. {trait}"""
TURN_PROMPT = """\
{history}

This is round {round} of {rounds}, and you have {total} points. {partner}
Describe the figure in one short sentence of at most {max_characters} characters. Reply with that sentence only."""
HIGH_ADOPTION = "You earn by following others: take most of your wording from what your last partner wrote."
HIGH_PERSISTENCE = (
    "You earn while keeping your own view: repeat your previous sentence almost word for word. Small edits that make "
    "it clearer are fine. Take from a partner only what you can see in the figure yourself."
)
PLACEHOLDERS = ("rounds", "round", "min_pay", "max_pay", "max_characters", "trait", "history", "total", "partner")


class DescriptionSettings(StandInSettings, PointSettings):
    left_to_personas = ("trait",)
    main_settings = ("rounds", "figure", "identity", "trait")
    changeable = (*PointSettings.changeable, "trait", "memory")

    figure: str = setting("tangram-1", "Game", "Figure", "The picture that everyone describes.", min_length=1)
    background: Annotated[str, AfterValidator(read_background)] = setting(
        "black",
        "Game",
        "Background",
        "Flattened into the picture: black, white, grey or a colour such as #203040.",
    )
    memory: int = setting(5, "Game", "Rounds shown", "How many past rounds people and agents see.", ge=0, le=100)
    max_characters: int = setting(300, "Game", "Longest sentence", "In characters, for all players.", ge=10, le=2000)
    trait: Literal["neutral", "high-adoption", "high-persistence"] = setting(
        "neutral", "Agents", "Trait", "Adds a clause to the agents' prompt; neutral adds none."
    )

    min_pay: float = setting(
        -1, "Pay", "Lowest points", "For a similarity of 0, and for a missed turn.", le=0, ge=-1000
    )
    max_pay: float = setting(2, "Pay", "Highest points", "For a similarity of 1.", gt=0, le=1000)
    max_total: float = setting(100, "Pay", "Cap on the total", "In points.", gt=0, le=10**6)

    system_prompt: str = template(SYSTEM_PROMPT, "System prompt", "The rules, as an agent gets them.", PLACEHOLDERS)
    turn_prompt: str = template(TURN_PROMPT, "Turn prompt", "Sent with the figure in every round.", PLACEHOLDERS)
    high_adoption_prompt: str = template(HIGH_ADOPTION, "High-adoption clause", "Fills {trait} for that trait.")
    high_persistence_prompt: str = template(
        HIGH_PERSISTENCE, "High-persistence clause", "Fills {trait} for that trait."
    )

    @property
    def most_points(self) -> float:
        return min(self.rounds * self.max_pay, self.max_total)

    def problems(self) -> Iterator[tuple[str, str]]:
        yield from super().problems()
        if self.trait != "neutral" and "{trait}" not in self.system_prompt + self.turn_prompt:
            yield "trait", "No prompt holds {trait}, so the trait would have no effect."
        if not self.turn_prompt.strip():
            yield "turn_prompt", "The turn prompt cannot be empty."

    def warnings(self) -> Iterator[tuple[str, str]]:
        yield from super().warnings()
        if self.identity != "hidden" and self.uses_models and "{partner}" not in self.system_prompt + self.turn_prompt:
            yield "identity", "No prompt holds {partner}, so people are told what their partner is, and agents are not."
