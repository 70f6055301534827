"""Every outcome of the reruns, beside that of their source."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean, stdev

import pandas as pd

from analysis.inference.cells import Value, numbers_of, value_of
from analysis.installed import by_part
from analysis.measures.statistics import ALPHA
from analysis.options import Options
from analysis.pipeline import DEFAULTS, Progress, analyse
from analysis.replay.results import About, Departure, Rerun, RerunResult, Spread, mean_difference
from analysis.results import SessionResult, curve_at, games_of, number_at
from analysis.summaries.conditions import compared
from analysis.summaries.undefined import Undefined, reason_at, settle

REAL = "Real"
ROUNDING = 1e-6  # Embeddings are single-precision numbers.
Reruns = Mapping[tuple[str, str], Sequence[SessionResult]]  # by source and variant


def rerun_result(
    source_turns: pd.DataFrame,
    rerun_turns: pd.DataFrame,
    branches: Mapping[str, tuple[str, str]],
    about: About,
    options: Options = DEFAULTS,
    progress: Progress | None = None,
) -> RerunResult:
    """Return the result for two clean tables of turns. `branches` has each rerun's source and variant, by its name.

    A seat counts as the kind that it has in the source, so that a measure of the people is about their seats in both.
    """
    options = options.model_copy(update={"clustering_range": False, "control": "", "condition_groups": ""})
    players = source_turns.drop_duplicates(["session", "player"]).set_index(["session", "player"])
    if "kind" in players:
        seats = zip(rerun_turns["session"], rerun_turns["player"], strict=True)
        kinds = dict(players["kind"].items())
        rerun_turns = rerun_turns.assign(kind=[kinds.get((branches[name][0], player)) for name, player in seats])
    real, again = (analyse(turns, options=options, progress=progress) for turns in (source_turns, rerun_turns))
    reruns = defaultdict(list)
    for name in sorted(again["sessions"], key=lambda name: about["variants"].index(branches[name][1])):
        reruns[branches[name]].append(again["sessions"][name])
    sources = {name: own for name, own in real["sessions"].items() if any(name == source for source, _ in reruns)}
    titles = compared(list(sources.values()))

    def spread(name: str, variant: str, path: str) -> Spread[Undefined]:
        source, own = number_at(sources[name], path), reruns.get((name, variant), [])
        values = [value for each in own if (value := number_at(each, path)) is not None]
        lacking = reason_at(real["undefined"], f"sessions.{name}.{path}") or "The session has no such measure."
        reasons = (reason_at(again["undefined"], f"sessions.{each['name']}.{path}") for each in own)
        return {
            "source": Undefined(lacking) if source is None else source,
            "mean": fmean(values) if values else Undefined(next(filter(None, reasons), "No rerun has this measure.")),
            "spread": stdev(values) if len(values) > 1 else Undefined("A spread needs two reruns with this measure."),
            "values": values,
        }

    sessions: dict[str, Rerun[Undefined]] = {
        name: {
            "rerun": {each: {path: spread(name, each, path) for path in titles} for each in about["variants"]},
            "recorded_seats": len(set(players.loc[name].index) - set(about["seats"].get(name, ()))),
        }
        for name in sources
    }
    departures = [_departure(sources, sessions, variant, path) for variant in about["variants"] for path in titles]
    tree = {"mode": "rerun", "replay": about, "sessions": sessions, "outcomes": titles}
    settled: RerunResult
    settled, reasons = settle(
        tree | {"departures": list(filter(None, departures)), "curves": dict(_curves(sources, reruns))}
    )
    return settled | {"undefined": reasons}


def _departure(
    sources: Mapping[str, SessionResult], sessions: Mapping[str, Rerun[Undefined]], variant: str, path: str
) -> Departure[Undefined] | None:
    """An outcome differs if its interval leaves out 0, or without one if the reruns lie on one side beyond chance.

    If a source is like its n reruns, it is the highest of them all with a chance of at most 1 in n + 1.
    """
    cell, gaps, chance = list[Value](), list[float](), 2.0
    for name, session in sessions.items():
        own = session["rerun"][variant][path]
        if own["values"] and not isinstance(source := own["source"], Undefined):
            gaps += (found := [0 if abs(each - source) < ROUNDING else each - source for each in own["values"]])
            cell += filter(None, [value_of(sources[name], fmean(found))])
            chance /= len(found) + 1
    if not cell:
        return None
    mean = mean_difference(numbers_of(cell), "sessions")
    ends = [end for end in (mean["low"], mean["high"]) if not isinstance(end, Undefined)]
    can_tell = bool(ends) or chance <= ALPHA
    return {
        "variant": variant,
        "outcome": path,
        "differs": can_tell and _on_one_side(ends or gaps),
        "can_tell": can_tell,
        "on_one_side": _on_one_side(gaps),
        **mean,
    }


def _on_one_side(differences: Sequence[float]) -> bool:
    return min(differences) > 0 or max(differences) < 0


def _curves(sources: Mapping[str, SessionResult], reruns: Reruns) -> Iterator[tuple[str, list[dict[str, object]]]]:
    """Yield each curve's title, with its points in the sources and their mean and range in the reruns."""
    lines = {(name, REAL): [own] for name, own in sources.items()} | dict(reruns)
    for played in by_part(list(sources.values())):
        part, game, results = played
        curves = game.curves_in(results)
        for path, title in zip(curves, played.titles(curves).values(), strict=True):
            points: dict[tuple[str, str, int], list[float]] = defaultdict(list)
            for (name, series), own in lines.items():
                for each in filter(None, (games_of(one).get(part) for one in own)):
                    for number, point in zip(each["rounds"], curve_at(each, path), strict=False):
                        points[name, series, number] += [] if point is None else [point]
            rows: list[dict[str, object]] = [
                {"session": name, "group": series, "round": number, "value": fmean(own or [math.nan])}
                | {"least": min(own, default=None), "most": max(own, default=None)}
                for (name, series, number), own in points.items()
            ]
            yield title, rows
