"""Pictures of the fit against the data, and of convergence.

A small fit would spend most of its time here, so the layout is fixed in inches and there are few
axes, ticks and artists. Nothing is typeset as mathematics: names are shown as they were typed.
"""

import io
import math
import warnings
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from skerry.models.arrays import Floats, Ints
from skerry.models.errors import SimulationError
from skerry.models.problem import Problem
from skerry.result import Result
from skerry.wording import count, printable

_COLOURS = matplotlib.color_sequences["tab10"]
_DPI = 100
_MOST_PANELS = 12
_MOST_VERTICES = 200_000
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
}


def draw(problem: Problem, result: Result) -> dict[str, bytes]:
    """Return each picture's file name and PNG."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figures = {"fit.png": fit_figure(problem, result)}
        figures["convergence.png"] = convergence_figure(result)
        return {name: _png(figure) for name, figure in figures.items()}


def fit_figure(problem: Problem, result: Result) -> Figure:
    """A panel per observable and a colour per experiment.

    Where they are too many, those shown run from the worst fit to the best. A last panel then
    holds every measurement, as it does when some are steady states.
    """
    study, data = problem.study, problem.study.measurements
    simulated = result.fitted["simulated"].to_numpy()
    misfit = result.fitted["residual"].to_numpy() ** 2
    timed = np.isfinite(data.time)
    experiments = _sample(data.experiment[timed], misfit[timed], len(_COLOURS))
    shown = timed & np.isin(data.experiment, experiments)
    observables = _sample(data.observable[shown], misfit[shown], _MOST_PANELS - 1)
    shown &= np.isin(data.observable, observables)

    figure, panels = _grid(len(observables) + (not shown.all()), legend_entries=len(experiments))
    courses = _courses(problem, result, [study.observables[o].name for o in observables])
    for axes, index in zip(panels, observables, strict=False):
        observable, mine = study.observables[index], shown & (data.observable == index)
        log = observable.transform != "linear"
        for colour, e in zip(_COLOURS, experiments, strict=False):
            if not (rows := mine & (data.experiment == e)).any():
                continue
            key = study.experiments[e].name, observable.name
            times, values = courses.get(key, (np.empty(0), np.empty(0)))
            times, values = np.append(times, data.time[rows]), np.append(values, simulated[rows])
            order = np.argsort(times, kind="stable")
            axes.plot(times[order], values[order], color=colour, lw=1.2)
            axes.plot(data.time[rows], data.value[rows], "o", color=colour, ms=3, mew=0, alpha=0.8)
        axes.set_title(_label(observable.name), fontsize=10)
        sampled = np.unique(data.time[mine])
        log_time = len(sampled) > 4 and np.median(sampled) < sampled[-1] / 12
        if log_time:
            axes.set_xlim(sampled[sampled > 0][0] / 1.5, sampled[-1] * 1.5)
        _finish(axes, "time", "", log_x=bool(log_time), log_y=log)
    if not shown.all():
        _parity(panels[-1], data.value, simulated)

    title = f"Fit (lines) and data (points), cost {result.cost:.6g}"
    for noun, some, every in (
        ("observables", observables, data.observable[timed]),
        ("experiments", experiments, data.experiment[timed]),
    ):
        if len(some) < (total := len(np.unique(every))):
            title += f"\n{len(some)} of {total:,} {noun}, from the worst fit to the best"
    _head(figure, title.replace("\n", ". ", 1))
    if len(experiments):
        figure.legend(
            [Line2D([], [], color=colour, lw=3) for colour in _COLOURS[: len(experiments)]],
            [_label(study.experiments[e].name, 20) for e in experiments],
            loc="lower center",
            ncols=4,
            frameon=False,
        )
    return figure


def convergence_figure(result: Result) -> Figure:
    """The best cost of each island, and of all, by epoch."""
    figure, (axes,) = _grid(1)
    _head(figure, f"Convergence: {count(result.evaluations, 'evaluation')}, seed {result.seed}")
    epochs, row = np.unique(result.history["epoch"].to_numpy(), return_inverse=True)
    islands, column = np.unique(result.history["island"].to_numpy(), return_inverse=True)
    costs = np.full((len(epochs), len(islands)), np.inf)
    costs[row, column] = result.history["best_cost"].to_numpy()
    keep = _spaced(len(epochs), _MOST_VERTICES // max(1, len(islands)))
    epochs, costs = epochs[keep], costs[keep]
    lines = [np.column_stack([epochs, island]) for island in costs.T]
    alpha = max(0.05, 0.8 / math.sqrt(max(1, len(islands) / 4)))
    axes.add_collection(LineCollection(lines, color=_COLOURS[0], lw=0.8, alpha=alpha))
    best = costs.min(axis=1, initial=np.inf)
    (overall,) = axes.plot(epochs, best, color="black", marker="." if len(epochs) < 50 else "")
    finite = costs[np.isfinite(costs)]
    log = finite.size > 0 and finite.min() > 0 and finite.max() > 10 * finite.min()
    _finish(axes, "epoch", "best cost", log_x=False, log_y=bool(log))
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
    axes.legend(
        [overall, Line2D([], [], color=_COLOURS[0], lw=0.8)],
        ["overall", f"each island ({len(islands):,})"],
        loc="upper right",
    )
    return figure


def _sample(groups: Ints, misfit: Floats, most: int) -> Ints:
    """Return all the groups, or `most` evenly spaced from the worst mean misfit to the best."""
    present, index = np.unique(groups, return_inverse=True)
    if len(present) <= most:
        return present
    worst_first = np.argsort(-np.bincount(index, misfit) / np.bincount(index), kind="stable")
    return np.take(present, worst_first[_spaced(len(present), most)])


def _spaced(total: int, most: int) -> Ints:
    return np.linspace(0, total - 1, min(total, most)).round().astype(np.int64)


def _courses(
    problem: Problem, result: Result, names: Sequence[str]
) -> dict[tuple[str, str], tuple[Floats, Floats]]:
    """Smooth curves by experiment and observable. Without them, lines join the fitted points."""
    try:
        table = problem.simulate(result.x)
    except SimulationError:
        return {}
    table = table.filter(pc.is_in(table["observable"], pa.array(names, pa.string())))
    rows: dict[tuple[str, str], list[int]] = {}
    keys = zip(table["experiment"].to_pylist(), table["observable"].to_pylist(), strict=True)
    for row, key in enumerate(keys):
        rows.setdefault(key, []).append(row)
    times, values = table["time"].to_numpy(), table["value"].to_numpy()
    return {key: (times[some], values[some]) for key, some in rows.items()}


def _parity(axes: Axes, measured: Floats, simulated: Floats) -> None:
    low, high = min(measured.min(), simulated.min()), max(measured.max(), simulated.max())
    axes.plot(measured, simulated, ".", color="0.25", ms=2 if len(measured) > 500 else 5, mew=0)
    axes.plot([low, high], [low, high], color=_COLOURS[3], lw=0.8)
    axes.set_title(f"fit against all {count(len(measured), 'measurement')}", fontsize=10)
    log = bool(low > 0 and high > 100 * low)
    _finish(axes, "measured", "", log_x=log, log_y=log)


def _grid(panels: int, legend_entries: int = 0) -> tuple[Figure, list[Axes]]:
    columns = math.ceil(math.sqrt(panels))
    rows = math.ceil(panels / columns)
    wide, high = max(3.3, 8 / columns), max(2.5, 4.4 / rows)  # of a cell, in inches
    foot = 0.1 + 0.22 * math.ceil(legend_entries / 4)
    width, height = columns * wide, rows * high + foot + 0.45
    figure = FigureCanvasAgg(Figure((width, height), dpi=_DPI)).figure
    cells = (divmod(panel, columns) for panel in range(panels))
    corners = [(c * wide + 0.8, (rows - 1 - r) * high + foot + 0.5) for r, c in cells]
    extent = (wide - 1) / width, (high - 0.85) / height
    return figure, [figure.add_axes((x / width, y / height, *extent)) for x, y in corners]


def _head(figure: Figure, title: str) -> None:
    figure.text(0.5, 1 - 0.12 / figure.get_figheight(), title, ha="center", va="top", size=10)


def _finish(axes: Axes, x_label: str, y_label: str, *, log_x: bool, log_y: bool) -> None:
    if log_x:
        axes.set_xscale("log")
    if log_y:
        axes.set_yscale("log")
    _ticks(axes.xaxis, log_x)
    _ticks(axes.yaxis, log_y)
    across, up = axes.bbox.width / _DPI, axes.bbox.height / _DPI
    axes.set_xlabel(x_label)
    axes.set_ylabel(y_label)
    axes.xaxis.set_label_coords(0.5, -0.26 / up)
    axes.yaxis.set_label_coords(-0.6 / across, 0.5)


def _ticks(axis: Axis, log: bool) -> None:
    low, high = axis.get_view_interval()
    if log and high > 10 * low:
        axis.set_major_locator(LogLocator(subs=(1, 3) if high < 300 * low else (1,), numticks=7))
    else:
        axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(lambda value, _: f"{value:.7g}")


def _label(name: str, most: int = 32) -> str:
    text = printable(name).replace("\n", " ")
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def _png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=_DPI, pil_kwargs={"compress_level": 3})
    return buffer.getvalue()
