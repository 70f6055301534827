"""The texts of a participant's pages, filled in for one game."""

from sessions.game import Game
from sessions.pages import in_own_words
from studies.models import Study
from studies.participants import booking, wording
from studies.participants.recruitment import recruitment_of
from studies.placeholders import in_words
from studies.schema import GameSettings

# The settings from which the number of agents, or their role, would follow.
COUNTS = ("seats", "agents", "committed", "events", "agent_roles", "human_roles", "group_size")


def words_for(
    study: Study, game: Game[GameSettings], settings: GameSettings, language: str, **more: object
) -> dict[str, dict[str, str]]:
    """Return every text by group and name. `more` fills further placeholders."""
    rules = recruitment_of(study)
    given = {"max_characters": settings.longest_text, **dict(settings), "waiting_pay": rules.waiting_pay}
    values = {name: in_words(value, settings.currency) for name, value in given.items() if name not in COUNTS}
    values |= {name: getattr(rules, name) for name in ("wait_minutes", "sentence_words", "descriptions")}
    values["early_minutes"] = booking.EARLY.seconds // 60
    say = in_own_words(game, wording.words_in(language, study, values | more))
    if game.has_conversation(settings):  # There people are also dropped for absence.
        say |= {group: say[group] | {"dropped": say["talk"]["dropped"]} for group in ("game", "exit")}
    return say
