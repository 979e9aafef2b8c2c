"""Each kind of mark, drawn on a pair of axes."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from derive.core.picture import Arrows, Contours, Histogram, Mark, Rule, Series

# Okabe and Ito's palette. The lines differ too, for a page that is printed in grey.
_COLOURS = {"main": "#0072B2", "other": "#E69F00", "third": "#009E73", "answer": "#D55E00", "draws": "#8C8C8C"}
_LINES: dict[str, Any] = {"main": "-", "other": "--", "third": ":", "answer": "-.", "draws": "-"}
_MARKERS = {"main": "o", "other": "s", "third": "^", "answer": "D", "draws": "o"}
_LARGEST_BUBBLE = 700
_MOST_DOTTED_STEPS = 60


def draw(axes: Axes, mark: Mark) -> Any:
    """Returns what stands for the mark in the legend."""
    colour, line = _COLOURS[mark.role], _LINES[mark.role]
    if isinstance(mark, Series):
        return _series(axes, mark)
    if isinstance(mark, Histogram):
        return axes.stairs(mark.heights, mark.edges, fill=True, color=colour, alpha=0.4, linewidth=0)
    if isinstance(mark, Rule):
        if len(mark.at) == 1:
            return axes.axvline(mark.at[0], color=colour, linestyle=line, zorder=2.5)
        return axes.axvspan(mark.at[0], mark.at[1], color=colour, alpha=0.13, linewidth=0, zorder=0)
    if isinstance(mark, Arrows):
        axes.quiver(mark.x, mark.y, mark.across, mark.up, angles="xy", color=colour, width=0.004, zorder=3)
        return Line2D([], [], color=colour, marker=">")
    return _contours(axes, mark)


def _contours(axes: Axes, mark: Contours) -> Line2D:
    colour, line, heights = _COLOURS[mark.role], _LINES[mark.role], np.ma.masked_invalid(mark.heights)
    width = 1.6 if mark.label else 0.9
    lines = axes.contour(mark.x, mark.y, heights, mark.levels, colors=colour, linestyles=line, linewidths=width)
    if not mark.label:
        # As many digits as tell the levels apart.
        shown = ([f"{level:.{digits}g}".replace("-", "−") for level in mark.levels] for digits in range(4, 18))
        names = next(names for names in shown if len(set(names)) == len(names))
        axes.clabel(lines, fmt=dict(zip(mark.levels, names, strict=True)), fontsize=7)
    return Line2D([], [], color=colour, linestyle=line)


def _series(axes: Axes, mark: Series) -> Any:
    x, y, colour, marker = mark.x, mark.y, _COLOURS[mark.role], _MARKERS[mark.role]
    for words, *point in zip(mark.texts, x, y, strict=False):
        axes.annotate(words, (point[0], point[1]), (0, 17), textcoords="offset points", ha="center", fontsize=8)
    if mark.kind == "area":
        return axes.fill_between(x, y, color=colour, alpha=0.35, linewidth=0)
    if mark.kind == "bars":
        gap = np.diff(x).min() if len(x) > 1 else 1
        return axes.bar(x, y, max(0.7 * gap, np.ptp(x) / 150), color=colour, alpha=0.4)
    if mark.kind in ("bubbles", "cloud"):
        is_cloud = mark.kind == "cloud"
        largest = _LARGEST_BUBBLE * min(1, 40 / len(x)) ** 0.8
        sizes = (7 if len(x) > 200 else 28) if is_cloud else largest * mark.sizes / mark.sizes.max()
        marker = marker if is_cloud else "o"
        axes.scatter(x, y, sizes, color=colour, marker=marker, alpha=0.4 if len(x) > 200 else 0.65, linewidths=0)
        return Line2D([], [], color=colour, marker=marker, linestyle="", alpha=0.65)
    if mark.kind == "stems":
        axes.vlines(x, 0, y, color=colour, linewidth=1.2)
    points = {"linestyle": "", "marker": marker, "markersize": 5}
    styles: dict[str, dict[str, Any]] = {
        "curve": {},
        "stems": points,
        "dots": points,
        "path": {
            "linestyle": "-",
            "linewidth": 1,
            "marker": "o",
            "markersize": 3,
            "markevery": slice(_MOST_DOTTED_STEPS),
        },
        "star": {"linestyle": "", "marker": "*", "markersize": 14, "markeredgecolor": "white", "zorder": 4},
    }
    style = {"linestyle": _LINES[mark.role], "linewidth": 4 if mark.role == "draws" and mark.label else 1.8} | styles[
        mark.kind
    ]
    return axes.plot(x, y, color=colour, alpha=0.55 if mark.role == "draws" else 1, **style)[0]
