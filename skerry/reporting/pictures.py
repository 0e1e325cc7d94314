"""Draws charts with matplotlib, which needs neither pyplot nor a display for it.

A small fit would spend most of its time here, so the layout is fixed in inches and there are few
axes, ticks and artists. Nothing is typeset as mathematics: names are shown as they were typed.
"""

import io
import math
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import XAxis, YAxis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FixedLocator, LogLocator, MaxNLocator, NullFormatter, NullLocator

from skerry.console.wording import printable
from skerry.pages.names import shortened
from skerry.reporting.charts import COLOURS, INK, Axis, Chart, ChartGrid, Legend, Mark

_DPI = 100
_NAME = 32  # letters, at most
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
    "svg.fonttype": "none",  # so that labels can be edited as text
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
    "crosses": {"ls": "", "marker": "x", "ms": 4.5},
    "named": {**_DOT, "marker": "o", "ms": 3.5},
    "frame": {"ls": ""},
    "levels": {"ls": "", "marker": "_", "ms": 12, "mew": 1.5},
}
_SYMBOLS = dict(zip(COLOURS, "os^vDPX<>*", strict=True))  # which tell curves apart in grey too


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
    charts = _with_short_names(sheet.charts, sheet.size[0] if sheet.size else 0)
    kinds = {mark.kind for chart in charts for mark in chart.marks}
    # A legend goes below the figure, unless there are several or it has notes.
    legends = {chart.legend for chart in charts if chart.legend and not chart.notes}
    legend = _short(sheet.legend) or (next(iter(legends)) if len(legends) == 1 else ())
    rows_named = max((len(chart.y.names) for chart in charts), default=0)
    least = 0.45 if sheet.shares_labels or "wells" in kinds else 0.8
    left = max([least, *(0.3 + _LETTER * len(name) for c in charts for name in c.y.names)])
    beside = [len(text) for chart in charts for text in _noted(chart)]
    right = 0.2 + (0.45 + 0.88 * _LETTER * max(beside) if beside else 0.9 * ("wells" in kinds))
    below = 0.75 * left if "cells" in kinds else 0.3 if sheet.shares_labels else 0.5
    above = 0.35 + 0.15 * max((len(chart.subtitle.splitlines()) for chart in charts), default=0)
    columns = min(math.ceil(math.sqrt(len(charts))), 2 if rows_named else 6) or 1
    columns = 3 if len(charts) == 3 and not rows_named else columns
    columns = min(sheet.columns, len(charts)) or columns
    rows = math.ceil(len(charts) / columns) or 1
    # Of the axes, in inches.
    wide, high = max(2.3, 8 / columns - 1), max(1.65, 4.4 / max(rows, columns) - 0.85)
    if rows_named:
        high = max(3.0 if "cells" in kinds else 1.2, _ROW * rows_named)
        wide = high + 0.8 if "cells" in kinds else wide
    wide, high = sheet.size or (wide, high)
    margin = 0.3 * sheet.shares_labels
    width = margin + columns * (left + wide + right)
    longest = max((len(label) for label, _ in legend), default=0)
    across = max(1, int(width // (0.65 + _LETTER * longest)))
    foot = 0.05 + margin + 0.22 * math.ceil(len(legend) / across)
    height = rows * (below + high + above) + foot + 0.05 + 0.18 * len(sheet.title.splitlines())
    with matplotlib.rc_context(_STYLE | ({"font.size": 7.5} if sheet.shares_labels else {})):
        figure = Picture((width, height), dpi=_DPI)
        FigureCanvasAgg(figure)
        figure.text(0.5, 1 - 0.1 / height, sheet.title, ha="center", va="top", size=10)
        for place, chart in enumerate(charts):
            row, column = divmod(place, columns)
            x = margin + column * (left + wide + right) + left
            y = (rows - 1 - row) * (below + high + above) + foot + below
            axes = figure.add_axes((x / width, y / height, wide / width, high / height))
            _chart(axes, chart, wide, high)
            if sheet.shares_labels:
                axes.set(xlabel="", ylabel="")
            if chart.notes:
                keys = [Line2D([], [], c=c, marker=_SYMBOLS[c], ms=4) for _, c in chart.legend]
                where: Any = {"loc": "upper left", "bbox_to_anchor": (1, 1), "borderaxespad": 0.3}
                axes.legend(keys, _noted(chart), fontsize=8, frameon=False, **where)
            elif chart.legend and chart.legend != legend:
                axes.legend(*_keys(chart.legend), fontsize=7, handlelength=1, framealpha=0.6)
        if sheet.shares_labels:
            figure.supxlabel(_label(charts[0].x.label), y=0.1 / height, size=9)
            figure.supylabel(_label(charts[0].y.label), x=0.1 / width, size=9)
        if legend:
            figure.legend(*_keys(legend), loc="lower center", ncols=across, frameon=False)
    return figure


def _with_short_names(charts: Sequence[Chart], wide: float) -> list[Chart]:
    """`wide` is the width of their axes in inches, or 0 if the grid decides it."""
    letters = int((wide or (2.3 if len(charts) > 1 else 7)) / _LETTER) + 4
    titles = shortened((_plain(chart.title) for chart in charts), letters)
    lines = (_plain(line) for chart in charts for line in chart.subtitle.splitlines())
    subtitles = shortened(lines, letters + 4)
    rows = shortened((_plain(name) for chart in charts for name in chart.y.names), _NAME)
    return [
        replace(
            chart,
            title=titles[_plain(chart.title)],
            subtitle="\n".join(subtitles[_plain(line)] for line in chart.subtitle.splitlines()),
            y=replace(chart.y, names=tuple(rows[_plain(name)] for name in chart.y.names)),
            legend=_short(chart.legend),
        )
        for chart in charts
    ]


def _short(legend: Legend) -> Legend:
    labels = shortened((_plain(label) for label, _ in legend), _NAME)
    return tuple((labels[_plain(label)], colour) for label, colour in legend)


def _noted(chart: Chart) -> list[str]:
    pairs = zip(chart.legend, chart.notes, strict=False)
    return [f"{label}: {note}" if note else label for (label, _), note in pairs]


def _chart(axes: Axes, chart: Chart, wide: float, high: float) -> None:
    for scale, choose in ((chart.x, axes.set_xscale), (chart.y, axes.set_yscale)):
        if scale.least:
            choose("symlog", linthresh=scale.least, linscale=0.5)
        elif scale.log:
            choose("log")
    is_plate = any(mark.kind == "wells" for mark in chart.marks)
    for mark in chart.marks:
        if mark.kind == "wells":
            _wells(axes, mark, chart)
        else:
            _mark(axes, mark)
    axes.autoscale_view()
    lines = filter(None, (chart.title, chart.subtitle))
    size = matplotlib.rcParams["font.size"] + (not chart.subtitle)
    axes.set_title("\n".join(lines), fontsize=size)
    axes.set_xlabel(_label(chart.x.label, max(_NAME, int(wide / _LETTER))))
    axes.set_ylabel(_label(chart.y.label, 40) * (not is_plate))
    axes.xaxis.set_label_coords(0.5, -0.26 / high)
    axes.yaxis.set_label_coords(-(0.5 if chart.x.of_doses else 0.6) / wide, 0.5)
    if names := chart.y.names:
        step = math.ceil(0.13 * len(names) / high) if is_plate else 1
        axes.set_yticks(range(0, len(names), step), names[::step])
        axes.set_ylim(len(names) - 0.5, -0.5)
    else:
        _ticks(axes.yaxis, chart.y, 7)
    if chart.x.of_doses:
        _dose_ticks(axes, chart.x, wide)
    elif not (names := chart.x.names):
        _ticks(axes.xaxis, chart.x, 5)
    elif chart.y.names and not is_plate:
        labels = list(shortened(map(_plain, names), _NAME).values())
        axes.set_xticks(range(len(names)), labels, rotation=45, ha="right", rotation_mode="anchor")
    else:
        room = wide / len(names) / _LETTER  # letters
        step = math.ceil((min(8, max(map(len, names))) + 0.7) / room)
        shown = [_plain(name) for name in names[::step]]
        short = shortened(shown, int(step * room) - 1)
        axes.set_xticks(range(0, len(names), step), [short[name] for name in shown])
    if chart.x.names:
        axes.set_xlim(-0.5, len(chart.x.names) - 0.5)


def _wells(axes: Axes, mark: Mark, chart: Chart) -> None:
    """A well with no reading stays blank."""
    cells = np.full((len(chart.y.names), len(chart.x.names)), np.nan)
    cells[mark.y.astype(np.int64), mark.x.astype(np.int64)] = mark.z
    rows, columns = (np.arange(size + 1) - 0.5 for size in cells.shape)
    mesh = axes.pcolormesh(columns, rows, cells, cmap="viridis", ec="white", lw=6 / len(rows))
    bar = axes.figure.colorbar(mesh, cax=axes.inset_axes((1.03, 0, 0.03, 1)))
    bar.set_label(_label(chart.y.label, 40))
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)


def _dose_ticks(axes: Axes, scale: Axis, wide: float) -> None:
    low, high = axes.get_xlim()
    if scale.least:
        low, high = scale.least, max(high, 3 * scale.least)
        axes.set_xlim(-0.4 * low, high)
        across: Any = {"transform": axes.get_xaxis_transform(), "clip_on": False, "zorder": 5}
        axes.add_artist(
            Line2D([0.55 * low, 0.7 * low], [0, 0], c=axes.get_facecolor(), lw=2, **across)
        )
        slash: Any = {"marker": [(-0.5, -1), (0.5, 1)], "ms": 6, "ls": "", "mew": 0.8}
        axes.add_artist(Line2D([0.5 * low, 0.75 * low], [0, 0], c=_colour(INK), **slash, **across))
    powers = range(math.floor(math.log10(low)), math.floor(math.log10(high)) + 1)
    minor = [float(f"{n}e{power}") for power in powers for n in range(1, 10)]
    minor = [tick for tick in minor if low <= tick <= high]
    leading = "1" if high > 100 * low else "13" if high > 10 * low else "125"
    major = [tick for tick in minor if f"{tick:e}"[0] in leading]
    if len(major) < 2:
        major = [x for x in MaxNLocator(4).tick_values(low, high) if low <= x <= high]
    needs = 0.8 * _LETTER * (2 + max(len(_number(tick, 0)) for tick in major))
    step = math.ceil(needs * (len(major) + bool(scale.least)) / wide)
    shown = [tick for tick in major[::-step] if not scale.least or tick > 2 * low or wide > 3]
    axes.xaxis.set_major_locator(FixedLocator([0.0] * bool(scale.least) + shown))
    axes.xaxis.set_minor_locator(FixedLocator(minor if len(powers) < 2.5 * wide else major))
    axes.xaxis.set_major_formatter(_number)
    axes.xaxis.set_minor_formatter(NullFormatter())


def _mark(axes: Axes, mark: Mark) -> None:
    colour, x, y = _colour(mark.colour), mark.x, mark.y
    if mark.kind == "means":
        style: Any = {"marker": _SYMBOLS[mark.colour], "ms": 4, "capsize": 2, "elinewidth": 0.8}
        axes.errorbar(x, y, mark.z, color=colour, ls="", mew=0.8, **style)
    elif mark.kind == "outlines":
        square = 0.44 * np.array([(-1, -1), (-1, 1), (1, 1), (1, -1)])
        shapes = list(np.c_[x, y][:, None] + square)
        axes.add_collection(PolyCollection(shapes, fc="none", ec=colour, lw=1), autolim=False)
    elif mark.z is not None and mark.kind == "cells":
        side = math.isqrt(len(mark.z))
        edges = np.arange(side + 1) - 0.5
        cells = axes.pcolormesh(edges, edges, mark.z.reshape(side, -1), cmap="RdBu_r", clim=(-1, 1))
        axes.figure.colorbar(cells, ax=axes, fraction=0.12, ticks=[-1, -0.5, 0, 0.5, 1])
    elif mark.z is not None and mark.kind in ("band", "halo"):
        known = np.flatnonzero(np.isfinite(y) & np.isfinite(mark.z))
        runs = np.split(known, np.flatnonzero(np.diff(known) > 1) + 1) if len(known) else []
        shapes = [np.c_[np.r_[x[r], x[r][::-1]], np.r_[y[r], mark.z[r][::-1]]] for r in runs]
        alpha = 0.25 if mark.kind == "band" else 0.1
        axes.add_collection(PolyCollection(shapes, fc=colour, lw=0, alpha=alpha), autolim=False)
        if mark.framed and shapes:
            axes.update_datalim(np.concatenate(shapes))
    else:
        if mark.z is not None and mark.kind == "bars":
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
    return lines, [label for label, _ in legend]


def _colour(colour: str) -> str:
    return matplotlib.rcParams["text.color"] if colour == INK else colour


def _plain(name: str) -> str:
    return printable(name).replace("\n", " ")


def _label(name: str, most: int = _NAME) -> str:
    return shortened([text := _plain(name)], most)[text]
