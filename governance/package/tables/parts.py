"""What the tables gain in a study with parts."""

from collections.abc import Iterator

from django.db.models import Case, F, When

from governance.package.columns import Column, Row, Type
from governance.package.table import OF_A_GAME, Table
from questionnaires.models import Questionnaire
from studies.access import Right
from studies.models import Part, Study
from studies.parts import parts_of, waves

Stage = Questionnaire.Stage
PART_NUMBER = "The game's place among the parts of the visit, from 1, in the order that the session took."


def part_column(path: str = "session__") -> Column:
    return Column("part", OF_A_GAME, f"{path}part", needs_parts=True)


def part_number_column(path: str = "session__") -> Column:
    return Column("part_number", PART_NUMBER, f"{path}part_number", needs_parts=True)


def stage_columns(path: str, probed: str) -> list[Column]:
    """When the questionnaire at this path is asked, and in which part. `probed` leads to a probe's game."""
    name = Case(When(**{f"{path}__stage": Stage.PART}, then=F(f"{path}__part__name")), default=F(f"{path}__stage"))
    part = Case(When(**{f"{path}__stage": Stage.PROBE}, then=F(probed)), default=name)
    stages = {value: label for value, label in Stage.choices if value != Stage.PART}
    return [
        Column("stage", "When the questionnaire is asked.", name, categories_without_parts=stages),
        Column("part", "The part that is the questionnaire, or the game of a probe.", part, needs_parts=True),
    ]


def _parts(study: Study) -> Iterator[Row]:
    numbered = ((number, part) for number, wave in enumerate(waves(parts_of(study)), 1) for part in wave)
    for position, (wave, part) in enumerate(numbered, 1):
        row = {"part": part.name, "position": position, "title": str(part), "kind": part.kind, "wave": wave}
        row |= {"counterbalanced": part.is_counterbalanced, "after_days": part.after_days or None}
        yield row | ({"game": part.game, "regroup": part.regroup, "match": part.match or None} if part.is_game else {})


PARTS = Table(
    "parts",
    "One row per game, questionnaire or page of a study with parts, as it is now.",
    Part.objects.all(),
    "study",
    Right.VIEW,
    [
        Column("part", "The part's name.", None),
        Column("position", "Its place as listed, from 1.", None, Type.INTEGER),
        Column("title", "Its title.", None),
        Column("kind", "The kind of part.", None, categories=dict(Part.Kind.choices)),
        Column("game", "The game that is played.", None),
        Column("counterbalanced", "Sessions take the orders of such parts in turn.", None, Type.BOOLEAN),
        Column("regroup", "Its groups are drawn anew.", None, Type.BOOLEAN),
        Column("match", "How its groups are formed from an earlier answer.", None, Type.JSON),
        Column("wave", "1 for the first visit, and one more for each later wave.", None, Type.INTEGER),
        Column("after_days", "A wave begins with it, this many days after the first visit.", None, Type.INTEGER),
    ],
    key=["part"],
    listed=lambda study: _parts(study) if study.parts.exists() else (),
)
