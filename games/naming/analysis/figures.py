"""The naming game's figures."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from analysis.figures.canvas import GREY, INK, label, legend, levels, panels, styles, where
from analysis.figures.curves import draw_line, draw_sessions, frame, name_axes
from games.naming.analysis.summary import THEORY

SHARES = (-0.04, 1.04)
NAMES_IN_PANEL = 6
NAMES_IN_LEGEND = 8


def success(figure: Figure, data: pd.DataFrame) -> None:
    """A panel for each condition, with its sessions, and their mean as far as all of them go."""
    for axes, part in panels(figure, data, "condition", 1.7, 3, sharey=True):
        draw_sessions(axes, part, GREY, alpha=0.45, linewidth=0.6)
        blocks = part.astype({"value": float}).groupby("block")
        mean = blocks[["round", "value"]].mean()[blocks.size() == part["session"].nunique()]
        draw_line(axes, mean, INK, linewidth=1.6)
        frame(axes, SHARES)
    name_axes(figure, "Share of pairs that match")


def shares(figure: Figure, data: pd.DataFrame, *, sessions: list[str]) -> None:
    """A panel for each of the sessions. Invented names differ between sessions, so each panel has its own key."""
    data = data[data["session"].isin(sessions)]
    everywhere = sorted(levels(data, "name"))
    is_shared = len(everywhere) <= NAMES_IN_LEGEND
    handles: dict[str, Line2D] = {}
    for axes, part in panels(figure, data, "panel", 1.7, 3, sharey=True):
        names = levels(part, "name") if is_shared else sorted(levels(part, "name")[:NAMES_IN_PANEL])
        looks = styles(everywhere if is_shared else names)
        own = {name: draw_line(axes, where(part, "name", name), looks[name][0]) for name in names}
        handles |= own
        if not is_shared:
            axes.legend(own.values(), [label(name, 14, 1) for name in own], fontsize=6, handlelength=1)
        frame(axes, SHARES)
    name_axes(figure, "Share of uncommitted turns")
    if is_shared:
        legend(figure, handles, "Name")


def tipping(figure: Figure, data: pd.DataFrame) -> None:
    """The theory is dashed. Curves are set a little apart, so that their intervals do not hide each other."""
    [(axes, _)] = panels(figure, data, None, 2.8)
    looks, handles = styles(levels(data, "series")), {}
    widest = data["committed_share"].max()
    for at, (name, (colour, marker)) in enumerate(looks.items()):
        line = where(data, "series", name).dropna(subset="value")
        x = line["committed_share"] + (at - (len(looks) - 1) / 2) * widest * 0.008
        dashes = "--" if name.startswith(THEORY) else "-"
        axes.vlines(x, line["low"], line["high"], color=colour, linewidth=1, alpha=0.6)
        [handles[name]] = axes.plot(x, line["value"], color=colour, marker=marker, markersize=4.5, linestyle=dashes)
        mass = line["is_critical_mass"]
        axes.plot(x[mass], line["value"][mass], "o", color=colour, markersize=11, fillstyle="none")
    axes.set(xlim=(0, widest * 1.08), ylim=SHARES, xlabel="Committed share", ylabel="Share of sessions that flip")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="y")
    legend(figure, handles)
