"""The part of `Game` that says who acts when: roles, steps, their times and conversations."""

from collections import Counter
from collections.abc import Mapping, Sequence
from math import inf
from typing import ClassVar, Generic, TypeVar

from sessions.aliases import neutral_alias
from sessions.models import Seat, Session, Turn, Turns
from sessions.steps import Step
from studies.schema import GameSettings, RoleSettings

S = TypeVar("S", bound=GameSettings)


class StepRules(Generic[S]):
    has_steps: ClassVar[bool] = False  # set for a game that defines `roles` or `steps`

    def roles(self, settings: S) -> Mapping[str, int]:
        """How many seats of one group have each role. With no roles, the whole session is one group."""
        return {}

    def all_roles(self, settings: S) -> dict[str, int]:
        """How many seats of one group have each role, with the added ones. Without roles, the role is empty."""
        return {
            **(self.roles(settings) or {"": settings.seats_per_group}),
            **Counter(settings.added_roles),
        }

    def added_seats(self, settings: S) -> list[str]:
        """The role of each further seat of a session, which has the `added_roles` once for every group."""
        size = sum(self.roles(settings).values()) or settings.seats_per_group
        return list(settings.added_roles) * (settings.seats // size)

    def steps(self, settings: S) -> Sequence[Step]:
        """The steps of a round, in order."""
        return [Step("play" if self.has_steps else "")]

    def step_of(self, settings: S, turn: Turn) -> Step:
        return self.steps(settings)[turn.step_number]

    def regroups(self, settings: S, number: int) -> bool:
        """Whether groups and roles may change before this round, as far as the settings of those names say so."""
        return True

    def skips(self, settings: S, turn: Turn) -> bool:
        """Whether the closed steps, in `turn.group_turns`, leave this turn with nothing to decide."""
        return False

    def seconds_for(self, settings: S, step: str, role: str) -> float:
        """A turn's time: the condition's for the role, else for the step, else the game's, else `turn_seconds`."""
        if not isinstance(settings, RoleSettings):
            return settings.turn_seconds
        own = next((each for each in self.steps(settings) if each.name == step), Step(step))
        of_role = None if own.repeats else settings.role_seconds.get(role)  # A conversation has one clock for all.
        return of_role or settings.step_seconds.get(step) or own.seconds or settings.turn_seconds

    def round_seconds(self, settings: S, at_most: float = inf) -> float:
        """How long a round lasts if every turn takes its whole time, or `at_most` seconds.

        A conversation that nothing ends early takes its whole time in any case.
        """
        roles, total = self.all_roles(settings), 0.0
        for step in self.steps(settings):
            longest = max(self.seconds_for(settings, step.name, role) for role in roles if step.includes(role))
            total += longest if step.repeats and not self.can_end_early else min(longest, at_most)
        return total

    # Conversations

    def has_conversation(self, settings: S) -> bool:
        return any(step.repeats for step in self.steps(settings))

    @property
    def can_end_early(self) -> bool:
        return type(self).ends is not StepRules.ends

    def ends(self, settings: S, turns: Turns) -> bool:
        """Whether a conversation is over before its time. `turns` are the own turns of those who are still in it."""
        return False

    def decides(self, settings: S, role: str) -> bool:
        """Whether the role has a decision to make. Its agent is then told in time, by `view["must_decide"]`."""
        return False

    def alias(self, session: Session, seat: Seat, role: str) -> str:
        """The name under which the seat's messages appear."""
        return neutral_alias(session, seat)

    def speaks_at_once(self, settings: S, role: str) -> bool:
        """Whether players know that a model has this role, so that it need not keep a person's pace."""
        return False
