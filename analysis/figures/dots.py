"""Dot plots: one row for each thing compared, with intervals."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from analysis.figures.canvas import GREY, label, legend, levels, panels, styles, where

MAX_ROWS = 60


def dots(
    figure: Figure,
    data: pd.DataFrame,
    *,
    row: str,
    axis: str,
    panel: str | None = None,
    series: str | None = None,
    reference: float | dict[str, float] | None = None,
    limits: dict[str, tuple[float, float]] | None = None,
    logarithmic: str | None = None,
    share_scale: bool = True,
    columns: int = 4,
) -> None:
    """Plots `value`, with a bar from `low` to `high`. Several values in one place are small dots around their mean.

    A grey band runs from `chance_low` to `chance_high`. `reference` is a dashed line, for all panels or by panel;
    `limits` and `logarithmic` set the scale of the panels that they name.
    """
    rows, looks = levels(data, row)[:MAX_ROWS], styles(levels(data, series))
    height = len(rows) * (0.2 + 0.07 * len(looks)) + 0.5
    for axes, part in panels(figure, data, panel, height, columns, sharex=share_scale, sharey=True):
        name = levels(part, panel)[0]
        for at, (group, (colour, marker)) in enumerate(looks.items()):
            offset = (at - (len(looks) - 1) / 2) * 0.66 / len(looks)
            for place, values in where(part, series, group).groupby(row, sort=False):
                if place in rows:
                    _mark(axes, values, rows.index(place) + offset, colour, marker)
        line = reference.get(name) if isinstance(reference, dict) else reference
        if line is not None:
            axes.axvline(line, color=GREY, linewidth=0.7, linestyle="--", zorder=1)
        axes.xaxis.set_major_locator(MaxNLocator(4 if panel else 8, steps=[1, 2, 2.5, 5, 10]))
        if limits and name in limits:
            low, high = limits[name]
            axes.set_xlim(low - 0.06 * (high - low), high + 0.06 * (high - low))
            axes.set_xticks([low, (low + high) / 2, high])
        if logarithmic and name == logarithmic:
            ratios = pd.Series(part.reindex(columns=["value", "low", "high"]).to_numpy(float).ravel()).dropna()
            reach = max(4.0, *(1.5 * max(ratio, 1 / ratio) for ratio in [1, *ratios]))
            ticks = [0.25, 0.5, 1, 2, 4] if reach < 10 else [0.1, 1, 10]
            axes.set(xscale="log", xlim=(1 / reach, reach))
            axes.set_xticks(ticks, map(str, ticks))
            axes.minorticks_off()
        if part["value"].isna().all():
            axes.text(0.5, 0.5, "not available", color=GREY, ha="center", transform=axes.transAxes)
        for stripe in range(0, len(rows), 2):
            axes.axhspan(stripe - 0.5, stripe + 0.5, color="#f4f4f4", linewidth=0, zorder=0)
        axes.set_yticks(range(len(rows)), [label(place, 34) for place in rows])
        axes.set_ylim(len(rows) - 0.5, -0.5)
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_visible(False)
    cut = f" (the first {len(rows)} rows; the CSV has them all)" if len(rows) < len(levels(data, row)) else ""
    (figure.supxlabel if panel else axes.set_xlabel)(axis + cut)
    if series:
        keys = {name: Line2D([], [], color=colour, marker=mark, linestyle="") for name, (colour, mark) in looks.items()}
        legend(figure, keys)


def _mark(axes: Axes, rows: pd.DataFrame, height: float, colour: str, marker: str) -> None:
    values = rows["value"].dropna().astype(float)
    if values.empty:
        return
    if len(values) > 1:
        spread = np.random.default_rng(0).uniform(-0.09, 0.09, len(values))
        axes.plot(values, height + spread, marker, color=colour, markersize=2.8, alpha=0.4, markeredgewidth=0)
    for prefix, shade, width in (("chance_", "#d4d4d4", 9), ("", colour, 1.3)):
        ends = rows.reindex(columns=[f"{prefix}low", f"{prefix}high"]).drop_duplicates()
        if len(ends) == 1 and ends.notna().all(axis=None):
            axes.plot(ends.iloc[0], [height, height], color=shade, linewidth=width, solid_capstyle="butt")
    axes.plot(values.mean(), height, marker, color=colour, markersize=6, markeredgecolor="white", markeredgewidth=0.6)
