"""What a session of more than `MAX_SEATS` seats must be like, so that a turn costs no more than in a small one."""

from collections.abc import Iterator

from sessions.game import Game
from studies.schema import MAX_LINKS, MAX_SEATS, GameSettings


def problems(game: Game[GameSettings], settings: GameSettings) -> Iterator[tuple[str, str]]:
    """Yield (field, message) if the seats, as they begin or after an event, would hear too many others."""
    for phase in settings.phases():
        seats = phase.settings.seats
        if seats <= MAX_SEATS or seats * (heard := _heard(game, phase.settings)) <= 2 * MAX_LINKS:
            continue
        remedy = "smaller groups" if game.has_steps else "a sparser network, such as a ring, or smaller groups"
        message = (
            f"Each of the {seats:,} seats would be linked to {heard:,.0f} others, and among so many the limit is "
            f"{2 * MAX_LINKS // seats:,}. Choose {remedy}, or at most {MAX_SEATS} seats."
        )
        yield ("events", f"From round {phase.start}: {message}") if phase.start else ("seats", message)


def _heard(game: Game[GameSettings], settings: GameSettings) -> float:
    """Return the mean number of others that a seat hears, or that its partner is drawn from on a network."""
    if game.has_steps:
        return sum(game.all_roles(settings).values()) - 1
    match settings.network:
        case "complete":
            return 1 if game.is_paired and not settings.group_size else settings.seats_per_group - 1
        case "two-communities":
            return settings.seats / 2 * (1 + settings.rewiring) - 1
        case "edge-list":
            return 2 * len(settings.edges) / settings.seats
    return settings.degree
