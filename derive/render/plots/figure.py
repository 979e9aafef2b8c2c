"""A picture's panels, legends and words, laid out on one figure."""

from __future__ import annotations

import io
import threading
from textwrap import fill, shorten
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter

from derive.core.picture import Panel, Picture
from derive.render.plots.marks import draw

# Both come with Matplotlib. The second has the mathematical letters that the first lacks.
_FONTS = ["DejaVu Sans", "STIXGeneral"]
# With no date, the same picture is the same bytes.
_UNDATED: dict[str, dict[str, Any]] = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
_DOTS_PER_INCH = 130
_LETTERS_PER_INCH = 13
# Matplotlib's settings and its caches of text are shared between threads.
_LOCK = threading.RLock()


class Plot(Figure):
    """Made without pyplot, so it needs no display and nothing has to close it."""

    def encoded(self, kind: str) -> bytes:
        stream = io.BytesIO()
        with _LOCK, matplotlib.rc_context({"svg.hashsalt": "derive"}):
            self.savefig(stream, format=kind, dpi=_DOTS_PER_INCH, metadata=_UNDATED[kind])
        return stream.getvalue()

    def _repr_png_(self) -> bytes:
        """A notebook shows only pyplot's figures unasked."""
        return self.encoded("png")


def figure_of(picture: Picture) -> Plot:
    count = len(picture.panels)
    columns = 2 if count == 4 else min(count, 3)
    rows, width = -(-count // columns), (6.4, 9.6, 11.4)[columns - 1]
    letters = int(_LETTERS_PER_INCH * width)
    # No line ends in the middle of an equation.
    notes = fill(" ".join(picture.notes).replace(" = ", "\0=\0"), letters).replace("\0", " ")
    height = 1.2 + 3.1 * rows + 0.16 * notes.count("\n")
    with _LOCK:
        figure = Plot((width, height), layout="constrained")
        FigureCanvasAgg(figure)
        for place, panel in enumerate(picture.panels, 1):
            _panel(figure.add_subplot(rows, columns, place), panel, letters // columns)
        is_long = len(picture.title + picture.answer) > 0.7 * letters
        figure.suptitle((":\n" if is_long else ": ").join(filter(None, (picture.title, picture.answer))), fontsize=11)
        if notes:
            figure.supxlabel(notes, fontsize=9, color="#444444")
        for text in figure.findobj(Text):
            # A $ in the user's words is a dollar sign.
            text.set(parse_math=False, usetex=False, fontfamily=_FONTS)
    return figure


def _panel(axes: Axes, panel: Panel, letters: int) -> None:
    for own, axis, scale in ((axes.xaxis, panel.x, axes.set_xscale), (axes.yaxis, panel.y, axes.set_yscale)):
        own.set_label_text(shorten(axis.label, 50, placeholder=" …"))
        if axis.is_log:
            scale("log")
            own.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
            own.set_minor_formatter(NullFormatter())
        elif axis.names:
            own.set_ticks(list(axis.names), list(axis.names.values()))
        else:
            own.set_major_locator(
                MaxNLocator("auto", steps=[1, 2, 5, 10], integer=axis.is_whole, min_n_ticks=3 - 2 * axis.is_whole)
            )
            own.get_major_formatter().set_useMathText(False)  # type: ignore[attr-defined]
    drawn = [(mark.label, draw(axes, mark)) for mark in panel.marks]
    axes.set(xlim=panel.x.window or axes.get_xlim(), ylim=panel.y.window or axes.get_ylim())
    axes.spines[["top", "right"]].set_visible(False)
    if panel.is_square:
        axes.set_aspect("equal")
    handles = {fill(label, letters - 14): handle for label, handle in drawn if label}
    if handles:
        # Above the axes, a legend can cover nothing.
        legend = axes.legend(
            handles.values(),
            handles,
            loc="lower center",
            bbox_to_anchor=(0.5, 1),
            ncols=max(1, min(3, letters // (max(map(len, handles)) + 9))),
            frameon=False,
            fontsize=9,
            columnspacing=1.2,
            borderaxespad=0.1,
        )
        legend.set_title(panel.title)
    else:
        axes.set_title(panel.title, fontsize=10)
