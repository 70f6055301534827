"""What was planned."""

from governance.package.columns import Column
from governance.package.table import Table
from sessions.models import Session
from studies.access import Right
from studies.models import Condition, Study

STUDIES = Table(
    "studies",
    "One row per study that you can reach.",
    Study.objects.all(),
    "pk",
    Right.VIEW,
    [
        Column("slug", "The short name in addresses."),
        Column("name", "The study's name."),
        Column("origin", "How it came to be."),
        Column("seed", "Every random draw of the study follows from this number."),
        Column("sessions_per_condition", "How many sessions are planned for each condition."),
        Column("created_at", "When it was created."),
    ],
)

CONDITIONS = Table(
    "conditions",
    "One row per condition, as it is now.",
    Condition.objects.all(),
    "study",
    Right.VIEW,
    [
        Column("condition", "The condition's name.", "name"),
        Column("game", "The game that is played."),
        Column("settings", "All the game's settings and prompts.", "values"),
    ],
    key=["condition"],
)

DESIGNS = Table(
    "designs",
    "One row per session: the copy of its condition that it froze when it opened.",
    Session.objects.all(),
    "study",
    Right.VIEW,
    [
        Column("session", "The session's name.", "name"),
        Column("seed", "The seed of the session's random draws."),
        Column("design", "The game, settings, prompts, models and the product's version."),
    ],
    key=["session"],
)
