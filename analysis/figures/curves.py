"""Values by round, as lines with bands."""

from itertools import islice
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from analysis.figures.canvas import INK, legend, levels, panels, styles, where

MOST_SESSIONS = 200


def curves(
    figure: Figure,
    data: pd.DataFrame,
    *,
    axis: str,
    series: str | None = None,
    panel: str | None = None,
    ordered: bool = False,
    share_scale: bool = True,
    limits: tuple[float, float] | None = None,
    cosines: bool = False,
    along: str = "Round",
    bars: bool = False,
) -> None:
    """Plots `value` against `round`, in a band from `low` to `high`. `ordered` series run from light to dark.

    With few points, `bars` show each interval in place of the band.
    """
    names = sorted(levels(data, series)) if ordered else levels(data, series)
    looks = styles(names)
    if ordered and len(names) > 1:
        ramp = matplotlib.colormaps["viridis"](np.linspace(0.8, 0, len(names)))
        looks = {name: (colour, looks[name][1]) for name, colour in zip(names, ramp, strict=True)}
    handles = {}
    for axes, part in panels(figure, data, panel, 2.0 if panel else 2.8, sharex=True, sharey=share_scale):
        for at, (name, (colour, marker)) in enumerate(looks.items()):
            line = where(part, series, name)
            if bars:
                line = line.assign(round=line["round"] + (at - (len(looks) - 1) / 2) * 0.04)
                axes.vlines(line["round"], line["low"].astype(float), line["high"].astype(float), colour, alpha=0.5)
                line = line.drop(columns=["low", "high"])
            handles[name] = draw_line(axes, line, colour, marker=marker, markersize=2.6)
        frame(axes, limits)
    if cosines:
        # The t interval of two sessions can reach far past anything that a cosine can be.
        for axes in figure.axes:
            bottom, top = axes.get_ylim()
            axes.set_ylim(max(bottom, min(0, data["value"].min()) - 0.03), min(top, 1.03))
    name_axes(figure, axis, along)
    if series:
        legend(figure, handles, None if series == "kind" else series.capitalize())


def session_curves(figure: Figure, data: pd.DataFrame, *, axis: str) -> None:
    """A thin line for each session, in a panel for each condition."""
    for axes, part in panels(figure, data, "condition", 1.7, sharex=True, sharey=True):
        draw_sessions(axes, part, INK, alpha=0.55, linewidth=0.7)
        frame(axes, None)
    name_axes(figure, axis)


def draw_sessions(axes: Axes, rows: pd.DataFrame, colour: str, **look: float) -> None:
    """A line for each session, or for the first of very many."""
    for _, line in islice(sessions := rows.groupby("session"), MOST_SESSIONS):
        draw_line(axes, line, colour, **look)
    if sessions.ngroups > MOST_SESSIONS:
        axes.set_title(f"{axes.get_title()}\n(lines of {MOST_SESSIONS} of {sessions.ngroups:,} sessions)")


def draw_line(axes: Axes, rows: pd.DataFrame, colour: Any, **look: Any) -> Any:
    """A line in its band, with a dotted upright wherever `phase_starts` is true."""
    if "phase_starts" in rows:
        for start in rows.loc[rows["phase_starts"], "round"]:
            axes.axvline(start, color=colour, linewidth=0.8, linestyle=":", zorder=1)
    if "low" in rows:
        low, high = rows["low"].astype(float), rows["high"].astype(float)
        axes.fill_between(rows["round"], low, high, color=colour, alpha=0.16, linewidth=0)
    return axes.plot(rows["round"], rows["value"].astype(float), color=colour, **{"linewidth": 1.2, **look})[0]


def frame(axes: Axes, limits: tuple[float, float] | None) -> None:
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    axes.grid(axis="y")
    if limits:
        axes.set_ylim(limits)


def name_axes(figure: Figure, axis: str, along: str = "Round") -> None:
    if len(figure.axes) == 1:
        figure.axes[0].set(xlabel=along, ylabel=axis)
    else:
        figure.supxlabel(along)
        figure.supylabel(axis)
