"""Pictures of the fit against the data, and of convergence.

A small fit would spend most of its time here, so the layout is fixed in inches and there are few
axes, ticks and artists. Nothing is typeset as mathematics: names are shown as they were typed.
"""

import io
import math
import warnings
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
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
from skerry.models.errors import InputError, SimulationError
from skerry.models.problem import Problem
from skerry.models.study import Study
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

    Steady states get panels of their own, across experiments. Where there are too many, those
    shown run from the worst fit to the best, and a last panel holds every measurement.
    """
    study, data = problem.study, problem.study.measurements
    simulated = result.fitted["simulated"].to_numpy()
    misfit = result.fitted["residual"].to_numpy() ** 2
    timed = np.isfinite(data.time)
    experiments = _sample(data.experiment[timed], misfit[timed], len(_COLOURS))
    shown = timed & np.isin(data.experiment, experiments)
    observables = _sample(data.observable[shown], misfit[shown], _MOST_PANELS - 1)
    shown &= np.isin(data.observable, observables)

    steady = _sample(data.observable[~timed], misfit[~timed], _MOST_PANELS - 1 - len(observables))
    partial = not (shown | (~timed & np.isin(data.observable, steady))).all()

    figure, panels = _grid(len(observables) + len(steady) + partial, len(experiments))
    sampled = np.unique(data.time[shown & (data.time > 0)])
    log_time = len(sampled) > 4 and bool(np.median(sampled) < sampled[-1] / 12)
    grids = [None, np.geomspace(sampled[0] / 8, sampled[-1], 60)] if log_time else [None]
    courses = _courses(problem, result, [study.observables[o].name for o in observables], grids)
    for axes, index in zip(panels, observables, strict=False):
        observable, mine = study.observables[index], shown & (data.observable == index)
        log = observable.transform != "linear"
        for colour, e in zip(_COLOURS, experiments, strict=False):
            if not (rows := mine & (data.experiment == e)).any():
                continue
            course = courses[study.experiments[e].name, observable.name]
            line = np.array(sorted([*course, *zip(data.time[rows], simulated[rows], strict=True)]))
            end = data.time[timed & (data.experiment == e)].max()
            axes.plot(*line[line[:, 0] <= end].T, color=colour, lw=1.2)
            axes.plot(data.time[rows], data.value[rows], "o", color=colour, ms=3, mew=0, alpha=0.8)
        axes.set_title(_label(observable.name), fontsize=10)
        if log_time:
            _log_from_zero(axes, sampled[0], sampled[-1])
        _finish(axes, "time", "", log_y=log)
    for axes, index in zip(panels[len(observables) :], steady, strict=False):
        _steady_states(axes, problem.study, index, simulated)
    if partial:
        _parity(panels[-1], data.value, simulated)

    parts = []
    for noun, some, every in (
        ("observables", observables, data.observable[timed]),
        ("experiments", experiments, data.experiment[timed]),
    ):
        if len(some) < (total := len(np.unique(every))):
            parts.append(f"{len(some)} of {total:,} {noun}")
    sample = f"\n{' and '.join(parts)}, from the worst fit to the best" if parts else ""
    _head(figure, f"Fit (lines) and data (points), cost {result.cost:.6g}{sample}")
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
    epochs, row = np.unique(result.history["epoch"].to_numpy() + 1, return_inverse=True)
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
    _finish(axes, "epochs", "best cost", log_y=bool(log))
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
    problem: Problem, result: Result, names: Sequence[str], grids: Sequence[Floats | None]
) -> dict[tuple[str, str], list[tuple[float, float]]]:
    """Points (time, value) by experiment and observable. Lines join these and the fitted ones."""
    points = defaultdict(list)
    for times in grids:
        with suppress(SimulationError, InputError):  # it fails between the data, or is too large
            table = problem.simulate(result.x, times)
            rows = table.filter(pc.is_in(table["observable"], pa.array(names, pa.string())))
            columns = rows.select(["experiment", "observable", "time", "value"]).to_pydict()
            for experiment, observable, time, value in zip(*columns.values(), strict=True):
                points[experiment, observable].append((time, value))
    return points


def _steady_states(axes: Axes, study: Study, index: int, simulated: Floats) -> None:
    """Draw against the one input that tells the experiments apart, or else against their names."""
    data, observable = study.measurements, study.observables[index]
    rows = np.isinf(data.time) & (data.observable == index)
    present, first, place = np.unique(data.experiment[rows], return_index=True, return_inverse=True)
    experiments = [study.experiments[e] for e in present]
    levels = {name: [e.values.get(name) for e in experiments] for name in study.inputs}
    varied = [name for name, values in levels.items() if len(set(values)) > 1]
    doses = {v for v in levels[varied[0]] if isinstance(v, float)} if len(varied) == 1 else set()
    by_dose = len(doses) == len(experiments)
    x = np.array(levels[varied[0]] if by_dose else range(len(experiments)), dtype=np.float64)
    order = np.argsort(x)
    style: Any = {"lw": 1.2} if by_dose else {"ls": "", "marker": "_", "ms": 14}
    axes.plot(x[order], simulated[rows][first][order], color="0.25", **style)
    axes.plot(x[place], data.value[rows], "o", color="0.25", ms=3, mew=0, alpha=0.8)
    axes.set_title(f"{_label(observable.name, 20)} at steady state", fontsize=10)
    if by_dose and x.max() > 30 * (least := x[x > 0].min()):
        _log_from_zero(axes, least, x.max())
    label = _label(varied[0]) if by_dose else "experiment"
    _finish(axes, label, "", log_y=observable.transform != "linear")
    if not by_dose:
        named = _spaced(len(x), int(axes.bbox.width / _DPI / 0.6))
        axes.set_xticks(named, [_label(experiments[e].name, 8) for e in named])
        axes.set_xlim(-0.5, len(x) - 0.5)


def _log_from_zero(axes: Axes, least: float, most: float) -> None:
    """Make the x axis linear below the least positive value, so that 0 stays in view."""
    axes.set_xscale("symlog", linthresh=least, linscale=0.5)
    axes.set_xlim(-least / 4, most * 1.3)


def _parity(axes: Axes, measured: Floats, simulated: Floats) -> None:
    low, high = min(measured.min(), simulated.min()), max(measured.max(), simulated.max())
    axes.plot(measured, simulated, ".", color="0.25", ms=2 if len(measured) > 500 else 5, mew=0)
    axes.plot([low, high], [low, high], color=_COLOURS[3], lw=0.8)
    axes.set_title(f"all {count(len(measured), 'point')}", fontsize=10)
    log = bool(low > 0 and high > 100 * low)
    if log:
        axes.set_xscale("log")
    _finish(axes, "measured", "fitted", log_y=log)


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


def _finish(axes: Axes, x_label: str, y_label: str, *, log_y: bool) -> None:
    if log_y:
        axes.set_yscale("log")
    _ticks(axes.xaxis, 5)
    _ticks(axes.yaxis, 7)
    across, up = axes.bbox.width / _DPI, axes.bbox.height / _DPI
    axes.set_xlabel(x_label)
    axes.set_ylabel(y_label)
    axes.xaxis.set_label_coords(0.5, -0.26 / up)
    axes.yaxis.set_label_coords(-0.6 / across, 0.5)


def _ticks(axis: Axis, most: int) -> None:
    low, high = axis.get_view_interval()
    if axis.get_scale() == "symlog":
        decades = np.arange(math.ceil(math.log10(-4 * low) - 1e-9), math.log10(high))
        axis.set_ticks([0, *10.0 ** decades[::-1][:: 1 + len(decades) // (most + 1)]])
    elif axis.get_scale() == "log" and high > 10 * low:
        axis.set_major_locator(LogLocator(subs=(1, 3) if high < 300 * low else (1,), numticks=most))
    else:
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(lambda value, _: f"{value:.7g}")


def _label(name: str, most: int = 32) -> str:
    text = printable(name).replace("\n", " ")
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def _png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=_DPI, pil_kwargs={"compress_level": 3})
    return buffer.getvalue()
