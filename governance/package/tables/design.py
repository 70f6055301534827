"""What was planned."""

from collections.abc import Iterator

from django.db.models import Value

from governance.package.columns import Column, Row, Type
from governance.package.table import Table
from governance.package.tables.parts import part_column
from sessions.design_versions import records_of
from sessions.models import Session
from studies.access import Right
from studies.models import Condition, Study

DESIGN_VERSION = Column(
    "design_version",
    "Which of its condition's designs the session played, from 1. Sessions that differ in it are not alike.",
    None,
    Type.INTEGER,
)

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


def _games(study: Study) -> Iterator[Row]:
    for game in (game for condition in study.conditions.all() for game in condition.games):
        yield {"condition": game.name, "part": game.part, "game": game.game, "settings": game.values}


CONDITIONS = Table(
    "conditions",
    "One row per condition, as it is now. Its sessions may have played other settings, which their designs hold.",
    Condition.objects.all(),
    "study",
    Right.VIEW,
    [
        Column("condition", "The condition's name.", "name"),
        Column("part", "The part that is the game. A condition has one row for each.", Value(""), needs_parts=True),
        Column("game", "The game that is played."),
        Column("settings", "All the game's settings and prompts.", "values"),
    ],
    key=["condition", "part"],
    listed=lambda study: _games(study) if study.parts.exists() else None,
)

DESIGNS = Table(
    "designs",
    "One row per session: the copy of its condition that it froze when it opened.",
    Session.objects.all(),
    "study",
    Right.VIEW,
    [
        Column("session", "The session's name.", "name"),
        part_column(""),
        Column("seed", "The seed of the session's random draws."),
        Column("design", "The game, settings, prompts, models and the product's version."),
        Column("condition", "The present name of its condition.", "condition__name"),
        DESIGN_VERSION,
        Column("purpose", "Why the session was run."),
        Column("status", "Where the session stands."),
        Column("rehearsal", "The session is a rehearsal, or has a scripted seat.", "is_rehearsal"),
        Column("renamed_endpoints", "The present name of each endpoint that was renamed since.", None, Type.JSON),
    ],
    key=["session", "part"],
    listed=lambda study: records_of(study.sessions.all()),
)
