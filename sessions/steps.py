"""The steps of a round, and whether a condition's settings fit a game's steps and roles."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from studies.schema import RoleSettings

NAME = re.compile(r"[a-z][a-z0-9_]{0,29}")
LONGEST_ADDED_ROLE = 12  # It is stored as the role of its seat.


@dataclass(frozen=True)
class Step:
    """A stage of a round. Seats with one of its `roles` get a turn, or every seat if it names none.

    `seconds` is the time for those turns, in place of the setting `turn_seconds`. A step that `repeats` is a
    conversation, in which those seats write freely until the time is up or the game ends it.
    """

    name: str
    roles: Sequence[str] = ()
    seconds: float | None = None
    repeats: bool = False

    def includes(self, role: str) -> bool:
        return not self.roles or role in self.roles


def declaration_problems(steps: Sequence[Step], roles: Mapping[str, int], added: Sequence[str] = ()) -> Iterator[str]:
    """Yield what is wrong with the steps and roles that a game declares."""
    if not isinstance(roles, Mapping) or any(type(seats) is not int or seats < 1 for seats in roles.values()):
        yield "`roles` must give each role's number of seats in a group, such as {'investor': 1, 'trustee': 1}."
    if not (isinstance(steps, Sequence) and steps and all(isinstance(step, Step) for step in steps)):
        yield "`steps` must give a list of at least one Step."
        return
    names = [step.name for step in steps]
    if unfit := [role for role in added if role in roles or len(role) > LONGEST_ADDED_ROLE]:
        yield f"the added role {unfit[0]!r} needs a name of up to {LONGEST_ADDED_ROLE} letters that `roles` lacks."
    for name in (*names, *roles, *added):
        if not (isinstance(name, str) and NAME.fullmatch(name)):
            yield f"the step or role {name!r} needs a name of up to 30 small letters, digits and underscores."
    for step in steps:
        if names.count(step.name) > 1:
            yield f"two of its steps are called {step.name!r}."
        elif isinstance(step.roles, str):
            yield f"the step {step.name!r} needs a list of roles, such as [{step.roles!r}]."
        elif unknown := [role for role in step.roles if role not in (*roles, *added)]:
            yield f"the step {step.name!r} names the role {unknown[0]!r}, which `roles` does not declare."
        elif step.seconds is not None and not step.seconds > 0:
            yield f"the step {step.name!r} needs more than 0 seconds."


def name_problems(settings: RoleSettings, steps: Collection[str], roles: Collection[str]) -> Iterator[tuple[str, str]]:
    """Yield (field, message) for each setting that names none of these steps or roles."""
    for field in ("agent_roles", "human_roles", "role_seconds", "step_seconds"):
        kind, known = ("step", steps) if field == "step_seconds" else ("role", roles)
        if unknown := [name for name in getattr(settings, field) if name not in known]:
            yield field, f"The game has no {kind} {unknown[0]!r}. Its {kind}s are: {', '.join(known) or 'none'}."


def group_problems(settings: RoleSettings, roles: Mapping[str, int]) -> Iterator[tuple[str, str]]:
    """Yield (field, message) for each setting with which groups of these roles cannot be formed."""
    if settings.network != "complete":
        yield "network", "This game is played in groups, so its network must be complete."
    if both := set(settings.agent_roles) & set(settings.human_roles):
        yield "human_roles", f"The role {min(both)!r} cannot be given both to agents and to people."
        return
    if settings.roles == "rotated" and (settings.agent_roles or settings.human_roles):
        yield "roles", "Roles cannot be rotated while one of them is only for agents or only for people."
    if roles and settings.group_size not in (0, sum(roles.values())):
        yield "group_size", f"This game is played in groups of {sum(roles.values())}."
        return
    groups, spare = divmod(settings.seats, size := sum(roles.values()) or settings.seats)
    if spare:
        fitting = " or ".join(str(count * size) for count in (groups, groups + 1) if count)
        yield "seats", f"{settings.seats} seats do not divide into groups of {size}. {fitting} would."
        return
    for field, holders, at_hand in (
        ("agent_roles", "agents", settings.seats - settings.humans),
        ("human_roles", "people", settings.humans),
    ):
        if (needed := groups * sum(roles.get(role, 0) for role in set(getattr(settings, field)))) > at_hand:
            yield field, f"These roles have {needed} of the {settings.seats} seats, and {at_hand} are for {holders}."
