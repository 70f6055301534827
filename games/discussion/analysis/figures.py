"""The discussion's figures."""

import math

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from analysis.figures.canvas import AGENT, GREY, HUMAN, INK, label, legend, levels, panels
from analysis.figures.dots import dots

COLOURS = {"Humans": HUMAN, "Agents": AGENT, "Mediator": INK, "Members": GREY}
MOST_SPEAKERS = 13


def timeline(figure: Figure, data: pd.DataFrame, *, sessions: list[str], axis: str) -> None:
    """Draw a panel for each of the sessions, with a line for each seat and a dot for each message."""
    data = data[data["session"].isin(sessions)]
    words = data["words"].astype(float)
    data = data.assign(area=6 + 70 * words.fillna(0) / max(np.nanmax([*words, 0]), 30))
    height = 0.55 + 0.2 * min(data.groupby("session")["player"].nunique().max(), MOST_SPEAKERS)
    for axes, part in panels(figure, data, "row", height, 1 if len(sessions) < 3 else 2):
        names = levels(part, "player")[:MOST_SPEAKERS]
        said = part[part["player"].isin(names)].dropna(subset="place")
        for start in said.groupby("round")["place"].min()[1:]:
            axes.axvline(start, color=GREY, linewidth=0.7, linestyle=":")
        rows, colours = [names.index(name) for name in said["player"]], [COLOURS[kind] for kind in said["kind"]]
        axes.scatter(said["place"], rows, said["area"], colours, alpha=0.75, edgecolors="white", linewidths=0.4)
        axes.set_yticks(range(len(names)), [label(name, 16, 1) for name in names])
        axes.set_ylim(len(names) - 0.4, -0.6)
        axes.set_xlim(left=-0.02 * axes.get_xlim()[1])
        axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, steps=[1, 2, 5, 10]))
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_visible(False)
        axes.grid(axis="y")
    figure.supxlabel(axis)
    kinds = levels(data.dropna(subset="place"), "kind")
    _key(figure, {kind: Line2D([], [], color=COLOURS[kind], marker="o", linestyle="") for kind in kinds})


def from_zero(figure: Figure, data: pd.DataFrame, *, axis: str, end: float | None) -> None:
    """Draw a dot plot whose axis includes 0, so that a small difference looks small."""
    dots(figure, data, row="row", series="series", axis=axis)
    values = data["value"].astype(float)
    figure.axes[0].set_xlim(min(0, 1.1 * values.min()), end or 1.1 * values.max() or 1)


def shares(figure: Figure, data: pd.DataFrame, *, sessions: list[str]) -> None:
    """Draw a bar for each of the sessions, divided among its members."""
    data = data[data["session"].isin(sessions)]
    names = levels(data, "row")
    [(axes, _)] = panels(figure, data, None, 0.28 * len(names) + 0.2)
    for place, name in enumerate(names):
        members = data[data["row"] == name].dropna(subset="value").sort_values("value", ascending=False)
        widths, colours = members["value"].astype(float), [COLOURS[kind] for kind in members["kind"]]
        bars = axes.barh(place, widths, 0.72, widths.cumsum() - widths, color=colours, edgecolor="white", linewidth=1.2)
        fitting = [math.floor(width * 90) for width in widths]
        texts = [label(player, 40, 1) for player in members["player"]]
        texts = [text if len(text) < room else "" for text, room in zip(texts, fitting, strict=True)]
        axes.bar_label(bars, texts, label_type="center", color="white", fontsize=7)
    axes.set_yticks(range(len(names)), [label(name, 34) for name in names])
    axes.set(xlim=(0, 1), ylim=(len(names) - 0.5, -0.5), xlabel="Share of the members' words")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    _key(figure, {kind: Patch(color=COLOURS[kind]) for kind in levels(data[data["value"].astype(float) > 0], "kind")})


def _key(figure: Figure, handles: dict[str, Artist]) -> None:
    if len(handles) > 1:
        legend(figure, {kind: handles[kind] for kind in COLOURS if kind in handles})
