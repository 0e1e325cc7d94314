"""Charts as plain data. matplotlib and the report's script draw the same ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from skerry.models.core.arrays import Floats, Ints

# Tableau's ten, which read on white and on black.
COLOURS = (
    "#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd",
    "#8c564b", "#e377c2", "#7f7f7f", "#bcbd22", "#17becf",
)  # fmt: skip
BLUE, ORANGE, GREY = *COLOURS[:2], COLOURS[7]
INK = "ink"  # the colour of the text

Legend = tuple[tuple[str, str], ...]  # of label and colour
Kind = Literal[
    "line", "faint", "dashed",  # broken at NaN
    "points", "below", "above", "levels",  # dots, the limits of censored values, and short dashes
    "bars", "band", "halo",  # from y to z; a halo is a paler band
    "named",  # dots, of which z numbers the experiments or the observables
    "means",  # with error bars of z either way, and the symbol that goes with the colour
    "crosses", "frame",  # points that were left out; places that the axes reach, but do not show
    "wells", "outlines",  # of a plate, with readings z; squares round some of them
    "cells",  # of a matrix, with values z from -1 to 1
]  # fmt: skip


@dataclass(frozen=True, eq=False)
class Mark:
    kind: Kind
    colour: str
    x: Floats
    y: Floats
    z: Floats | None = None
    framed: bool = True  # whether the axes must reach all of it


@dataclass(frozen=True)
class Axis:
    label: str = ""
    log: bool = False
    least: float = 0.0  # if positive, a log scale is linear below it, so that 0 stays in view
    names: tuple[str, ...] = ()  # of the places 0, 1, 2..., which run downwards on a y axis
    whole: bool = False  # whether only whole numbers are ticks
    of_doses: bool = False  # a log scale with every tick, on which 0 stands before a break

    @classmethod
    def spanning(cls, label: str, values: Floats, ratio: float) -> "Axis":
        """Go logarithmic if no value is negative, and the positive ones are this far apart."""
        values = values[np.isfinite(values)]
        positive = values[values > 0]
        if not len(positive) or values.min() < 0 or positive.max() <= ratio * positive.min():
            return cls(label)
        return cls(label, True, float(positive.min()) if values.min() == 0 else 0.0)


@dataclass(frozen=True, eq=False)
class Chart:
    title: str
    x: Axis
    y: Axis
    marks: Sequence[Mark]
    subtitle: str = ""  # of one line or more
    legend: Legend = ()
    notes: Sequence[str] = ()  # one for each entry of the legend, which then stands beside it


@dataclass(frozen=True, eq=False)
class ChartGrid:
    """The charts of one figure."""

    title: str
    charts: Sequence[Chart]
    legend: Legend = ()
    columns: int = 0  # at most; by default the grid is about square
    size: tuple[float, float] | None = None  # of each chart's axes, in inches
    shares_labels: bool = False  # whether only the outer charts name their axes


def frame(x: ArrayLike, y: ArrayLike) -> Mark:
    """Places that the axes must reach."""
    return Mark("frame", GREY, np.asarray(x, np.float64), np.asarray(y, np.float64))


def guide(x: ArrayLike, y: ArrayLike, colour: str = GREY) -> Mark:
    """A dashed line, broken at NaN."""
    return Mark("dashed", colour, np.asarray(x, np.float64), np.asarray(y, np.float64))


def spaced(total: int, most: int) -> Ints:
    """Return up to `most` evenly spaced indices, with the first and the last."""
    return np.linspace(0, total - 1, min(total, most)).round().astype(np.int64)
