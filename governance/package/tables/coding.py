"""A study's codes, and the labels that people and models gave to its texts."""

from collections.abc import Iterator

from analysis.models import Codebook, Label
from analysis.site.codes import codes_of
from analysis.site.labels import label_rows
from governance.package.columns import Column, Row, Type
from governance.package.table import Table
from studies.access import Right
from studies.models import Study

CODE = Column("code", "The code's key.", None)


def _codes(study: Study) -> Iterator[Row]:
    for code in codes_of(study):
        low, high = code.scale or (None, None)
        yield code.model_dump(mode="json") | {"code": code.key, "low": low, "high": high}


CODES = Table(
    "codes",
    "One row per question that is asked about every text.",
    Codebook.objects.none(),
    "study",
    Right.VIEW,
    [
        CODE,
        Column("question", "What a coder is asked.", None),
        Column("options", "The labels to choose from; missing for a scale.", None, Type.JSON),
        Column("low", "The lower end of its scale.", None, Type.NUMBER),
        Column("high", "The upper end.", None, Type.NUMBER),
        Column("context", "How many earlier texts a coder sees.", None, Type.INTEGER),
        Column("sample", "How many texts of each session are drawn for people to label.", None, Type.INTEGER),
    ],
    key=["code"],
    listed=_codes,
)

LABELS = Table(
    "labels",
    "One row per text, code and coder, for the codes as they are worded now. Rows whose coder starts with model: "
    "are model-labelled. A row without a label is a drawn text that no person has labelled yet.",
    Label.objects.none(),
    "turn__session__study",
    Right.DATA,
    [
        Column("session", "The session's name.", None),
        Column("part", "The part that is the game.", None, needs_parts=True),
        Column("message", "The message's number in its session; missing outside conversations.", None, Type.INTEGER),
        Column("round", "The round's number.", None, Type.INTEGER),
        Column("step", "The step of the round; missing in a game without steps.", None),
        Column("player", "The seat's name in its session.", None),
        CODE,
        Column("label", "The option or the number that the coder chose.", None),
        Column("coder", "A person's pseudonym, or model: and the model's name if the row is model-labelled.", None),
        Column("chance", "The probability with which the text was drawn for people to label.", None, Type.NUMBER),
    ],
    listed=label_rows,
)
