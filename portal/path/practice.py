"""The practice turn. It is read and scored as a real one is, against a made-up player, and no text is kept."""

from collections.abc import Mapping
from typing import Any

from django.utils import timezone

from language.embedder import embed
from language.stances import LABELS
from sessions import payoffs
from sessions.game import GAMES
from sessions.models import Turn
from studies.models import Participant


def stances(labels: Mapping[str, str]) -> list[tuple[str, str]]:
    return [(str(stance), labels[name.lower().replace(" ", "_")]) for stance, name in sorted(LABELS.items())]


def play(
    participant: Participant, game: str, settings: Any, words: Mapping[str, str], form: Mapping[str, str]
) -> dict[str, str]:
    """The feedback, or an InputError for an answer that the game would refuse."""
    answer = GAMES[game].read_form(settings, Turn(), form)
    feedback = {"own": answer.text, "partner": words.get(f"{game}_partner", "")}
    if GAMES[game].needs_embeddings:
        score = payoffs.similarity(*embed([answer.text, feedback["partner"]]))
        pay = payoffs.round_pay(score, settings.min_pay, settings.max_pay)
        feedback |= {"similarity": f"{score:.2f}", "pay": f"{round(pay, 2) + 0:+.2f}"}
    participant.practised_at = timezone.now()
    participant.save(update_fields=["practised_at"])
    return feedback
