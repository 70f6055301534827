"""The look that all figures share, their grid of panels, and saving them."""

import io
import math
import re
import textwrap
import threading
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from analysis.figures.fonts import FONT, fallbacks

# Okabe and Ito's blue and vermilion mean humans and agents, and nothing else. Other series take Paul Tol's colours.
HUMAN, AGENT, INK, GREY = "#0072B2", "#D55E00", "#222222", "#888888"
KIND_STYLES = {"Humans": (HUMAN, "o"), "Agents": (AGENT, "s")}
COLOURS = ("#332288", "#44AA99", "#999933", "#AA4499", "#117733", "#CC6677", "#882255", "#777777")
MARKERS = "oDs^vPX<"

# Inches: the width of a journal's page.
WIDTH = 7.2
PNG_DPI = 300
MAX_PANELS = 48
STYLE: dict[Any, Any] = {
    "font.sans-serif": [FONT, "Helvetica", "Arial"],
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.labelsize": 8,
    "figure.labelsize": 8,
    "xtick.labelsize": 7.5,
    "ytick.labelsize": 7.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "axes.axisbelow": True,
    "grid.color": "#e8e8e8",
    "grid.linewidth": 0.5,
    "figure.constrained_layout.wspace": 0.05,
    "figure.constrained_layout.w_pad": 0.06,
    "figure.constrained_layout.h_pad": 0.06,
    "legend.columnspacing": 1.4,
    "legend.frameon": False,
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "commonground",
}

Draw = Callable[[Figure, pd.DataFrame], None]

# matplotlib's settings are global, and the site draws from several threads.
_lock = threading.Lock()


def render(draw: Draw, data: pd.DataFrame, formats: Sequence[str] = ("svg", "png")) -> dict[str, bytes]:
    """The figure in each format. The same data give the same bytes."""
    files = {}
    families = ["sans-serif", *fallbacks(data.to_csv())]
    with _lock, matplotlib.rc_context(STYLE | {"font.family": families}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure(figsize=(WIDTH, 3), layout="constrained")
        draw(figure, data)
        for extension in formats:
            buffer = io.BytesIO()
            metadata = {"Date": None, "Creator": None, "Type": None, "Format": None} if extension == "svg" else None
            figure.savefig(buffer, format=extension, dpi=PNG_DPI, metadata=metadata)
            figure.set_layout_engine("none")
            files[extension] = buffer.getvalue()
    return files


def label(text: object, width: int = 28, lines: int = 2) -> str:
    """A user's text, short enough for an axis and free of the control characters that XML forbids."""
    printable = re.sub(r"[\x00-\x1f\ufffe\uffff]", " ", str(text))
    wrapped = textwrap.wrap(printable, width)
    if len(wrapped) > lines:
        # Long names tend to differ at their ends.
        end = printable[-width:]
        wrapped = [*wrapped[: lines - 1], "…" + (end.partition(" ")[2] or end[1:])]
    return "\n".join(wrapped)


def levels(data: pd.DataFrame, column: str | None) -> list[Any]:
    """A column's values in the order of their first rows."""
    return list(dict.fromkeys(data[column])) if column else [None]


def where(data: pd.DataFrame, column: str | None, value: object) -> pd.DataFrame:
    return data[data[column] == value] if column else data


def styles(names: Sequence[Any]) -> dict[Any, tuple[str, str]]:
    """A colour and a marker for each series."""
    if len(names) == 1 and names[0] not in KIND_STYLES:
        return {names[0]: (INK, "o")}
    if set(names) <= set(KIND_STYLES):
        return {name: KIND_STYLES[name] for name in names}
    if set(names) == {"All", *KIND_STYLES}:
        return {"All": (INK, "D"), **KIND_STYLES}
    count = len(COLOURS)
    return {name: (COLOURS[at % count], MARKERS[(at + at // count) % count]) for at, name in enumerate(names)}


def panels(
    figure: Figure,
    data: pd.DataFrame,
    by: str | None,
    height: float,
    columns: int = 4,
    most: int = MAX_PANELS,
    **sharing: Any,
) -> list[tuple[Axes, pd.DataFrame]]:
    """One titled panel for each value of `by`, in rows that are `height` inches high."""
    names = levels(data, by)[:most]
    rows = math.ceil(len(names) / columns)
    columns = math.ceil(len(names) / rows)
    figure.set_size_inches(WIDTH, rows * height + 0.6)
    grid = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for spare in range(len(names), len(grid)):
        grid[spare].remove()
        grid[spare - columns].tick_params(labelbottom=True)
    for axes, name in zip(grid, names, strict=False):
        if by:
            axes.set_title(label(name, 84 // columns, 4))
    if len(names) < len(levels(data, by)):
        figure.suptitle(f"The first {len(names)} of {len(levels(data, by))} panels; the CSV has them all", fontsize=8)
    return [(axes, where(data, by, name)) for axes, name in zip(grid, names, strict=False)]


def facets(
    figure: Figure, data: pd.DataFrame, down: str, across: str, height: float, **sharing: Any
) -> list[tuple[Axes, pd.DataFrame]]:
    """A grid of panels with one variable down and one across, or wrapped panels where a grid would not fit."""
    rows, columns = levels(data, down), sorted(levels(data, across))
    if len(columns) > 6 or len(columns) == 1 or len(rows) * len(columns) > MAX_PANELS:
        titles = data[down].astype(str) + " (" + data[across].astype(str) + f" {across})"
        return panels(figure, data.assign(panel=titles), "panel", height + 0.6, **sharing)
    figure.set_size_inches(WIDTH, len(rows) * height + 0.9)
    grid = figure.subplots(len(rows), len(columns), squeeze=False, **sharing)
    for axes, column in zip(grid[0], columns, strict=True):
        axes.set_title(f"{column} {across}")
    for axes, row in zip(grid[:, -1], rows, strict=True):
        side = {"xycoords": "axes fraction", "ha": "left", "va": "center", "rotation": 270, "fontsize": 7}
        axes.annotate(label(row, int(height * 16), 4), (1.06, 0.5), multialignment="center", **side)
    return [
        (grid[top, left], where(where(data, down, row), across, column))
        for top, row in enumerate(rows)
        for left, column in enumerate(columns)
    ]


def legend(figure: Figure, handles: dict[Any, Any], title: str | None = None) -> None:
    names = [label(name, 44) for name in handles]
    widest = max(len(line) for name in names for line in name.split("\n"))
    fits_one_row = sum(len(name) + 8 for name in names) <= 120
    columns = len(names) if fits_one_row else max(1, min(len(names), 105 // (widest + 8)))
    figure.set_figheight(figure.get_figheight() + 0.2 * math.ceil(len(names) / columns))
    figure.legend(list(handles.values()), names, loc="outside upper center", ncols=columns, title=title)
