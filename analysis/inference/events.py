"""The change in a curve across an event, taken within each session."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from analysis.inference.cells import Value, value_of
from analysis.installed import by_part
from analysis.measures.vectors import mean
from analysis.part_paths import split
from analysis.results import SessionResult, curve_at


class Change(NamedTuple):
    """An outcome: by session, the mean of `window` rounds from the event on, minus that of as many before it."""

    outcome: str
    title: str
    window: int
    values: dict[str, Value]
    with_event: set[str]


def changes(sessions: Sequence[SessionResult], longest: int) -> Iterator[Change]:
    """A change for each curve and event. If the event has one round, a session without it is measured there too."""
    for part in by_part(sessions):
        own = part.sessions
        for event in range(1, max(len(one["phase_starts"]) for one in own)):
            spans = {one["name"]: _span(one, event) for one in own if len(one["phase_starts"]) > event}
            window = min(longest, *(room for _, room in spans.values()))
            starts = {name: start for name, (start, _) in spans.items()}
            when = f"across event {event}"
            if len(rounds := set(starts.values())) == 1:
                start = rounds.pop()
                when = f"at round {start}"
                starts |= {one["name"]: start for one in own if _is_quiet(one, start, window)}
            for path, title in part.titles(part.game.curves_in(own)).items():
                values = {
                    one["name"]: value
                    for one in own
                    if one["name"] in starts and (value := _change(one, split(path)[1], starts[one["name"]], window))
                }
                yield Change(f"{path}@{event}", f"{title}, change {when}", window, values, set(spans))


def _span(session: SessionResult, event: int) -> tuple[int, int]:
    """The event's round, and the length of the shorter phase beside it."""
    edges = [*(phase["round"] for phase in session["phase_starts"]), session["rounds"][-1] + 1]
    before, start, after = edges[event - 1 : event + 2]
    return start, min(start - before, after - start)


def _is_quiet(session: SessionResult, start: int, window: int) -> bool:
    return not any(abs(phase["round"] - start) < window for phase in session["phase_starts"][1:])


def _change(session: SessionResult, path: str, start: int, window: int) -> Value | None:
    curve, at = curve_at(session, path), start - session["rounds"][0]
    if not window <= at <= len(curve) - window:
        return None
    numbers = [float("nan") if point is None else point for point in curve]
    return value_of(session, float(mean(numbers[at : at + window]) - mean(numbers[at - window : at])))
