"""Outcomes that are the mean of a curve's last k rounds, which are spelled `CURVE_last_K`."""

import re
from collections.abc import Iterable, Mapping
from statistics import fmean

from analysis.installed import by_part
from analysis.measures.vectors import mean
from analysis.part_paths import split
from analysis.report.parts import count
from analysis.results import SessionResult, curve_at
from analysis.summaries.groups import groups_of
from analysis.summaries.undefined import Undefined, explain, merged, settle

SPELLING = re.compile(r"(?P<curve>.+)_last_(?P<rounds>[1-9][0-9]{0,5})")


def titled(curves: Mapping[str, str], paths: Iterable[str]) -> dict[str, str]:
    """The title of each of the paths that is the end of one of these curves."""
    return {
        match[0]: f"{curves[match['curve']]}, mean of the last {count(int(match['rounds']), 'round')}"
        for match in filter(None, map(SPELLING.fullmatch, paths))
        if match["curve"] in curves
    }


def with_last_rounds(session: SessionResult, paths: Iterable[str]) -> SessionResult:
    """A session's result with each such outcome under its path, and their titles under `last_rounds`."""
    paths = list(paths)
    for part in by_part([session]):
        for path, title in titled(part.titles(part.game.curves), paths).items():
            curve, _, rounds = split(path)[1].rpartition("_last_")
            groups = groups_of(part.sessions[0])
            means = [_mean(curve_at(own, curve), int(rounds), len(own["rounds"])) for own in groups]
            numbers = [each for each in means if not isinstance(each, Undefined)]
            tree: object = next((each for each in means if isinstance(each, Undefined)), None) or fmean(numbers)
            first, *inner = path.split(".")
            for key in reversed(inner):
                tree = {key: tree}
            settled, reasons = settle({first: tree})
            session = merged(session, settled | {"last_rounds": {path: title}, "undefined": reasons})
    return session


def _mean(curve: list[float | None], rounds: int, played: int) -> float | Undefined:
    if played < rounds:
        return Undefined(f"This needs {rounds} rounds; the session has {played}.")
    values = [value for value in curve[-rounds:] if value is not None]
    return explain(mean(values), f"The curve has no value in the last {count(rounds, 'round')}.")
