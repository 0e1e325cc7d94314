"""Measured against fitted, for data from more experiments than an axis can name."""

from collections.abc import Sequence

import numpy as np

from skerry.analysis.subject import Subject, displaced
from skerry.models.core.arrays import Floats, Ints
from skerry.reporting.charts import BLUE, GREY, Axis, Chart, Kind, Mark, guide
from skerry.reporting.panels import Panel, groups_of

MOST_NAMED = 12  # experiments along an axis
_MOST_BARS = 60  # points of a chart that still shows their sds
_LIMITS: dict[int, Kind] = {-1: "below", 1: "above"}


def is_crowded(panel: Panel) -> bool:
    return len(panel.x.names) > MOST_NAMED


def observable_chart(subject: Subject, panel: Panel) -> Chart:
    """One observable, with a point for each experiment."""
    data, rows = subject.data, panel.rows
    measured, fitted = data.value[rows], subject.predicted[rows]
    marks = _marks(subject, rows, fitted, measured, data.experiment)
    if (data.sd_given or subject.likelihood) and len(rows) <= _MOST_BARS:
        sd, exact = subject.sd[rows], subject.observed[rows]
        ends = [displaced(measured, side * sd, subject.log_base[rows])[exact] for side in (-1, 1)]
        marks.insert(1, Mark("bars", GREY, fitted[exact], ends[0], ends[1]))
    log = bool(subject.log_base[rows[0]])
    worst = _furthest(subject, rows, data.experiment, subject.experiments)
    subtitle = f"{panel.subtitle}, {len(panel.x.names):,} experiments\n{worst}"
    title = subject.observables[panel.observable]
    return Chart(title, Axis("fitted", log), Axis("measured", log), marks, subtitle)


def experiment_charts(subject: Subject, panels: Sequence[Panel]) -> list[tuple[Chart, Ints]]:
    """Return a chart for each experiment, with its measurements, if the panels that name
    experiments have many of them, or are many.

    Observables differ far more among themselves than between experiments, so any fit would look
    good on their own scales. Each is shown as its distance, in sds, from its median experiment.
    """
    data, across = subject.data, [panel for panel in panels if len(panel.x.names) > 2]
    if len(across) <= MOST_NAMED and not any(map(is_crowded, across)):
        return []
    measured = np.zeros(len(data.value))
    for rows in (panel.rows for panel in across):
        value, base = data.value[rows], subject.log_base[rows[0]]
        value = np.log(value) / base if base else value
        measured[rows] = (value - np.median(value)) / subject.sd[rows]
    fitted, every = measured - subject.residuals, np.concatenate([each.rows for each in across])
    axes = Axis("fitted change, in sds"), Axis("measured change")
    charts = []
    for rows in (every[places] for places in groups_of(data.experiment[every])):
        marks = _marks(subject, rows, fitted[rows], measured[rows], data.observable)
        worst = _furthest(subject, rows, data.observable, subject.observables)
        name = subject.experiments[data.experiment[rows[0]]]
        charts.append((Chart(name, *axes, marks, worst), rows))
    return charts


def _marks(subject: Subject, rows: Ints, x: Floats, y: Floats, key: Ints) -> list[Mark]:
    exact, ends = subject.observed[rows], [min(x.min(), y.min()), max(x.max(), y.max())]
    numbers = key[rows][exact].astype(np.float64)
    marks = [guide(ends, ends), Mark("named", BLUE, x[exact], y[exact], numbers)]
    for side, kind in _LIMITS.items():
        if subject.likelihood and (these := subject.likelihood.censored[rows] == side).any():
            marks.append(Mark(kind, BLUE, x[these], y[these]))
    return marks


def _furthest(subject: Subject, rows: Ints, key: Ints, names: Sequence[str]) -> str:
    misses = np.where(subject.observed[rows], np.abs(subject.residuals[rows]), 0.0)
    return f"furthest: {names[key[rows[misses.argmax()]]]}" * bool(misses.any())
