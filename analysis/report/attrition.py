"""Dropout, exclusions and failed turns: a table by condition, and warnings."""

from collections.abc import Iterator
from operator import itemgetter
from typing import Literal

from analysis.installed import by_game
from analysis.report.parts import Exhibit, Findings, count, some
from analysis.results import Attrition

# Conditions differ in their losses if two shares are this far apart.
WIDEST_GAP = 0.1
FAILED_SHARE = 0.05
BIASED = "A difference between these conditions may come from who was lost, and not from the conditions."


def attrition_exhibits(found: Findings) -> list[Exhibit]:
    """One table, or none if no person played and nothing was excluded."""
    losses = found.result["findings"]["attrition"]
    if not any(row["people"] or row["excluded"] or row["sessions_excluded"] for row in losses):
        return []
    reading = (
        "A person dropped out if they answered none of their last two turns. The people are those of the analysed "
        "sessions, and the share lost counts both those who dropped out and those who were excluded."
    )
    if any(game.has_conversation for game, _ in by_game(found.sessions)):
        reading += " In a conversation, a person dropped out if they left or ended absent, and never by silence."
    rows = [
        {"Condition": row["condition"], "People": row["people"], "Dropped out": row["dropped_out"]}
        | {"Players excluded": row["excluded"], "Share lost": row["lost_share"]}
        | {"Sessions": row["sessions"], "Sessions excluded": row["sessions_excluded"]}
        for row in losses
    ]
    n, caution = count(len(rows), "condition"), " ".join(unequal_losses(found))
    return [Exhibit("attrition", "Dropout and exclusions by condition", reading, n, rows, caution=caution)]


def _far_apart(found: Findings, key: Literal["lost_share", "excluded_share"]) -> list[Attrition]:
    """The conditions with the highest and the lowest share, if those differ."""
    known = ((share, row) for row in found.result["findings"]["attrition"] if (share := row[key]) is not None)
    rows = sorted(known, key=itemgetter(0))
    return [rows[-1][1], rows[0][1]] if rows and round(rows[-1][0] - rows[0][0], 9) >= WIDEST_GAP else []


def unequal_losses(found: Findings) -> Iterator[str]:
    if ends := _far_apart(found, "lost_share"):
        lost = " against ".join(
            f"{row['dropped_out'] + row['excluded']:,} of {row['people']:,} people in {row['condition']}"
            for row in ends
        )
        yield f"Dropout and exclusions differ between the conditions: {lost}. {BIASED}"
    if ends := _far_apart(found, "excluded_share"):
        lost = " against ".join(
            f"{row['sessions_excluded']:,} of {row['sessions']:,} in {row['condition']}" for row in ends
        )
        yield f"The conditions differ in how many sessions were excluded: {lost}. {BIASED}"


def failed_turns(found: Findings) -> Iterator[str]:
    """Warns of the sessions in which over 5% of the agents' turns failed."""
    due = {one["name"]: one["agent_turns"] or one["turns"]["total"] for one in found.sessions}
    if flagged := [one for one in found.sessions if one["turns"]["failed"] > FAILED_SHARE * due[one["name"]]]:
        names, failed = [one["name"] for one in flagged], sum(one["turns"]["failed"] for one in flagged)
        unreadable = sum(model["unreadable"] for one in flagged for model in one["replies"])
        total = sum(due[name] for name in names)
        yield (
            f"Agents failed to answer {failed:,} of their {total:,} turns in: {some(names)}. "
            + f"A model's first reply was unreadable in {count(unreadable, 'turn')}. " * bool(unreadable)
            + "What is measured in these sessions partly shows the failures, and not what the model would do."
        )
