"""The type of a setting that holds paragraphs, such as a task. The condition's form gives it a box of several lines."""

from typing import Annotated

from pydantic import Field

MAX_LONG_TEXT = 4000

LongText = Annotated[str, Field(min_length=1, max_length=MAX_LONG_TEXT)]
