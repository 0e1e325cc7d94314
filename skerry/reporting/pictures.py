"""Draws charts with matplotlib, which needs neither pyplot nor a display for it.

A small fit would spend most of its time here, so the layout is fixed in inches and there are few
axes, ticks and artists. Nothing is typeset as mathematics: names are shown as they were typed.
"""

import io
import math
import warnings
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import XAxis, YAxis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from skerry.console.wording import printable
from skerry.reporting.charts import INK, Axis, Chart, ChartGrid, Legend, Mark

_DPI = 100
_LETTER, _ROW = 0.072, 0.19  # inches: the width of a character, and the height of a named row
_STYLE: Any = {
    "font.size": 9,
    "text.parse_math": False,
    "text.usetex": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titley": 1.0,  # a fixed position saves measuring every label
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "savefig.bbox": None,
    "pdf.fonttype": 42,  # journals refuse the default, Type 3
}
_DOT: Any = {"ls": "", "mew": 0, "alpha": 0.85}
_LINES: dict[str, Any] = {
    "line": {"lw": 1.3},
    "faint": {"lw": 0.8, "alpha": 0.35},
    "dashed": {"lw": 0.9, "ls": "--"},
    "bars": {"lw": 0.7, "alpha": 0.5},
    "points": {**_DOT, "marker": "o", "ms": 3.5},
    "below": {"ls": "", "marker": "v", "ms": 5, "mfc": "none"},
    "above": {"ls": "", "marker": "^", "ms": 5, "mfc": "none"},
    "levels": {"ls": "", "marker": "_", "ms": 12, "mew": 1.5},
}


class Picture(Figure):
    """A figure that a notebook shows even if pyplot has never been used."""

    def saved(self, form: str, dpi: int = _DPI) -> bytes:
        buffer = io.BytesIO()
        options: Any = {"pil_kwargs": {"compress_level": 3}} if form == "png" else {}
        with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            self.savefig(buffer, format=form, dpi=dpi, **options)
        return buffer.getvalue()

    def _repr_png_(self) -> bytes:
        return self.saved("png")


def draw(sheet: ChartGrid) -> Picture:
    charts = sheet.charts
    # A legend goes below the figure, unless there are several.
    legends = {chart.legend for chart in charts if chart.legend}
    legend = sheet.legend or (next(iter(legends)) if len(legends) == 1 else ())
    rows_named = max((len(chart.y.names) for chart in charts), default=0)
    left = max([0.8, *(0.3 + _LETTER * len(_label(n)) for c in charts for n in c.y.names)])
    is_matrix = any(mark.kind == "cells" for chart in charts for mark in chart.marks)
    below = 0.75 * left if is_matrix else 0.5
    above = 0.5 if any(chart.subtitle for chart in charts) else 0.35
    columns = min(math.ceil(math.sqrt(len(charts))), 2 if rows_named else 6) or 1
    columns = 3 if len(charts) == 3 and not rows_named else columns
    rows = math.ceil(len(charts) / columns) or 1
    wide, high = (
        max(2.3, 8 / columns - 1),
        max(1.65, 4.4 / max(rows, columns) - 0.85),
    )  # of the axes, in inches
    if rows_named:
        high = max(3.0 if is_matrix else 1.2, _ROW * rows_named)
        wide = high + 0.8 if is_matrix else wide
    width = columns * (left + wide + 0.2)
    longest = max((len(_label(label)) for label, _ in legend), default=0)
    across = max(1, int(width // (0.65 + _LETTER * longest)))
    foot = 0.05 + 0.22 * math.ceil(len(legend) / across)
    height = rows * (below + high + above) + foot + 0.05 + 0.18 * len(sheet.title.splitlines())
    with matplotlib.rc_context(_STYLE):
        figure = Picture((width, height), dpi=_DPI)
        FigureCanvasAgg(figure)
        figure.text(0.5, 1 - 0.1 / height, sheet.title, ha="center", va="top", size=10)
        for place, chart in enumerate(charts):
            row, column = divmod(place, columns)
            x = column * width / columns + left
            y = (rows - 1 - row) * (below + high + above) + foot + below
            axes = figure.add_axes((x / width, y / height, wide / width, high / height))
            _chart(axes, chart, wide, high)
            if chart.legend and chart.legend != legend:
                axes.legend(*_keys(chart.legend), fontsize=7, handlelength=1, framealpha=0.6)
        if legend:
            figure.legend(*_keys(legend), loc="lower center", ncols=across, frameon=False)
    return figure


def _chart(axes: Axes, chart: Chart, wide: float, high: float) -> None:
    for scale, choose in ((chart.x, axes.set_xscale), (chart.y, axes.set_yscale)):
        if scale.least:
            choose("symlog", linthresh=scale.least, linscale=0.5)
        elif scale.log:
            choose("log")
    for mark in chart.marks:
        _mark(axes, mark)
    axes.autoscale_view()
    lines = [
        _label(text, int(wide / _LETTER) + 2) for text in (chart.title, chart.subtitle) if text
    ]
    axes.set_title("\n".join(lines), fontsize=9 if chart.subtitle else 10)
    axes.set_xlabel(_label(chart.x.label))
    axes.set_ylabel(_label(chart.y.label, 40))
    axes.xaxis.set_label_coords(0.5, -0.26 / high)
    axes.yaxis.set_label_coords(-0.6 / wide, 0.5)
    if names := chart.y.names:
        axes.set_yticks(range(len(names)), [_label(name) for name in names])
        axes.set_ylim(len(names) - 0.5, -0.5)
    else:
        _ticks(axes.yaxis, chart.y, 7)
    if not (names := chart.x.names):
        _ticks(axes.xaxis, chart.x, 5)
    elif chart.y.names:
        labels = [_label(name) for name in names]
        axes.set_xticks(range(len(names)), labels, rotation=45, ha="right", rotation_mode="anchor")
    else:
        room = wide / len(names) / _LETTER  # letters
        step = math.ceil((min(8, max(map(len, names))) + 1) / room)
        shown, letters = range(0, len(names), step), int(step * room) - 1
        axes.set_xticks(shown, [_label(names[place], letters) for place in shown])
    if names:
        axes.set_xlim(-0.5, len(names) - 0.5)


def _mark(axes: Axes, mark: Mark) -> None:
    colour, x, y = _colour(mark.colour), mark.x, mark.y
    if mark.z is not None and mark.kind == "cells":
        side = math.isqrt(len(mark.z))
        edges = np.arange(side + 1) - 0.5
        cells = axes.pcolormesh(edges, edges, mark.z.reshape(side, -1), cmap="RdBu_r", clim=(-1, 1))
        axes.figure.colorbar(cells, ax=axes, fraction=0.12, ticks=[-1, -0.5, 0, 0.5, 1])
    elif mark.z is not None and mark.kind != "bars":
        known = np.flatnonzero(np.isfinite(y) & np.isfinite(mark.z))
        runs = np.split(known, np.flatnonzero(np.diff(known) > 1) + 1) if len(known) else []
        shapes = [np.c_[np.r_[x[r], x[r][::-1]], np.r_[y[r], mark.z[r][::-1]]] for r in runs]
        alpha = 0.25 if mark.kind == "band" else 0.1
        axes.add_collection(PolyCollection(shapes, fc=colour, lw=0, alpha=alpha), autolim=False)
        if mark.framed and shapes:
            axes.update_datalim(np.concatenate(shapes))
    else:
        if mark.z is not None:
            x, y = np.repeat(x, 3), np.ravel([y, mark.z, np.full(len(y), np.nan)], "F")
        style = _LINES[mark.kind] | ({"ms": 2} if len(x) > 500 else {})
        line = Line2D(x, y, color=colour, **style)
        (axes.add_line if mark.framed else axes.add_artist)(line)


def _ticks(axis: XAxis | YAxis, scale: Axis, most: int) -> None:
    low, high = axis.get_view_interval()
    if scale.least:
        high = max(high, 1.2 * scale.least)
        decades = np.arange(math.ceil(math.log10(scale.least) - 1e-9), math.log10(high))
        axis.set_ticks([0, *10.0 ** decades[::-1][:: 1 + len(decades) // most]])
        axis.set_view_interval(-scale.least / 4, high, ignore=True)
    elif scale.log and high > 10 * low:
        axis.set_major_locator(LogLocator(subs=(1, 3) if high < 300 * low else (1,), numticks=most))
    else:
        axis.set_major_locator(
            MaxNLocator(5, steps=[1, 2, 5, 10], integer=scale.whole, min_n_ticks=2 - scale.whole)
        )
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(_number)


def _number(value: float, _: float) -> str:
    mantissa, power = f"{value:.11e}".split("e")
    plain, short = f"{value:.12g}", f"{float(mantissa):.12g}e{int(power)}"
    return plain if len(plain) <= 5 and "e" not in plain else min(plain, short, key=len)


def _keys(legend: Legend) -> tuple[list[Line2D], list[str]]:
    lines = [Line2D([], [], color=_colour(colour), lw=3) for _, colour in legend]
    return lines, [_label(label) for label, _ in legend]


def _colour(colour: str) -> str:
    return matplotlib.rcParams["text.color"] if colour == INK else colour


def _label(name: str, most: int = 32) -> str:
    text = printable(name).replace("\n", " ")
    half = max(2, most // 2)
    return text if len(text) <= max(most, 4) else f"{text[:half]}…{text[1 - half :]}"
