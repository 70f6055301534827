"""The report's table of how the models' replies were read."""

from collections import Counter, defaultdict
from typing import Literal

from analysis.installed import by_game
from analysis.report.parts import Exhibit, Findings, count, some

HEADINGS: dict[Literal["turns", "read", "unreadable", "empty", "refused", "repaired", "redrawn"], str] = {
    "turns": "First replies",
    "read": "Read at once",
    "unreadable": "Unreadable",
    "empty": "Empty",
    "refused": "Refused",
    "repaired": "Repaired",
    "redrawn": "Redrawn",
}


def reply_exhibits(found: Findings) -> list[Exhibit]:
    """One table, or none where no model played."""
    totals: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    selected, unrecorded = [], []
    for session in found.sessions:
        models = session["replies"]
        for own in models:
            totals[session["condition"], own["model"]].update({key: own[key] for key in HEADINGS})
        if any(own["redrawn"] for own in models):
            selected.append(session["name"])
        if session["seats"]["agent"] and not models:
            unrecorded.append(session["name"])
    if not (totals or unrecorded):
        return []
    rows = [
        {"Condition": condition, "Model": model or "not named", **{title: own[key] for key, title in HEADINGS.items()}}
        for (condition, model), own in totals.items()
    ]
    reading = (
        "Each agent's turn is counted by its first attempt that brought a reply. A repaired turn kept its text, and "
        "the model was asked what it meant; a redrawn turn was answered by a fresh reply in place of an unreadable one."
    )
    if any(game.has_conversation for game, _ in by_game(found.sessions)):
        reading += " In a conversation only messages are counted. Passes and failed calls are not in the transcript."
    return [
        Exhibit(
            "replies",
            "How the models' replies were read",
            reading,
            count(sum(own["turns"] for own in totals.values()), "turn"),
            rows,
            reasons=[f"The transcript records no model replies for: {some(unrecorded)}."] if unrecorded else [],
            caution=f"Retries may have selected the answers of: {some(selected)}." if selected else "",
        )
    ]
