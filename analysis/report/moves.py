"""Each group's move from before to after."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke

from analysis.figures.canvas import label, legend, levels, panels, styles, where


def moves(figure: Figure, data: pd.DataFrame, *, axis: str) -> None:
    """A thin line from `before` to `after` for each row, and a thick one for the mean, by condition and by kind."""
    looks = styles(levels(data, "kind"))
    drawn = panels(figure, data, "condition" if len(levels(data, "condition")) > 1 else None, 2.6, sharey=True)
    for axes, part in drawn:
        for kind, (colour, marker) in looks.items():
            ends = where(part, "kind", kind)[["before", "after"]].astype(float)
            if len(ends) > 1:
                axes.plot([0, 1], ends.to_numpy().T, color=colour, linewidth=0.7, alpha=max(0.1, 1 / len(ends) ** 0.4))
            mean: dict[str, Any] = {
                "linewidth": 2.2,
                "zorder": 3,
                "path_effects": [withStroke(linewidth=4.5, foreground="white")],
            }
            axes.plot([0, 1], ends.mean(), marker=marker, color=colour, markersize=6, **mean)
        margin = 0.5 if len(drawn) == 1 else 0.25
        axes.set_xticks([0, 1], ["Before", "After"])
        axes.set_xlim(-margin, 1 + margin)
        axes.grid(axis="y")
    figure.supylabel(label(axis, 48))
    legend(figure, {kind: Line2D([], [], color=colour, marker=marker) for kind, (colour, marker) in looks.items()})
