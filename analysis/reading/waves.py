"""A data package's table of who was asked to each later wave."""

from pathlib import Path

from analysis.reading.cells import read_frame
from analysis.summaries.waves import Visit

COLUMNS = ("session", "player", "wave", "status")


def read_visits(path: Path) -> list[Visit]:
    table = read_frame(path, None, COLUMNS, (), None)
    return [Visit(*row) for row in zip(*(table[column] for column in COLUMNS), strict=True)]
