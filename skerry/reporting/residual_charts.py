"""Charts of what the fit leaves unexplained. Censored values have no residual, and are left out."""

import numpy as np

from skerry.analysis.subject import Subject
from skerry.console.wording import count
from skerry.models.core.arrays import Floats, Ints
from skerry.reporting.charts import BLUE, COLOURS, INK, Axis, Chart, ChartGrid, Mark, guide

MOST_POINTS = 3_000


def residual_sheet(subject: Subject) -> ChartGrid:
    from scipy.special import ndtri

    from skerry.analysis.goodness import normal_scores

    data, rows = subject.data, _sample(subject)
    present = np.unique(data.observable)
    colours = dict(zip(present, COLOURS, strict=False)) if 1 < len(present) <= len(COLOURS) else {}
    legend = tuple((subject.observables[o], colour) for o, colour in colours.items())
    has_sd = data.sd_given or subject.likelihood
    y = Axis("(measured \N{MINUS SIGN} fitted) / sd" if has_sd else "scaled residual")

    def against(title: str, label: str, x: Floats, ratio: float) -> Chart:
        kept = rows[np.isfinite(x[rows])]
        groups = [(kept[data.observable[kept] == o], c) for o, c in colours.items()]
        marks = [Mark("points", c, x[r], subject.residuals[r]) for r, c in groups or [(kept, BLUE)]]
        level = guide([x[kept].min(), x[kept].max()], [0, 0])
        return Chart(title, Axis.spanning(label, x[kept], ratio), y, [level, *marks], legend=legend)

    if not len(rows):
        return ChartGrid("Every value is censored, so there are no residuals", [])
    charts = [against("By fitted value", "fitted", subject.predicted, 100)]
    variable, along = subject.objective.variable
    if len(np.unique(along[rows][np.isfinite(along[rows])])) > 1:
        charts.append(
            against(f"By {variable}", variable, along, np.inf if variable == "point" else 300)
        )
    scores = np.sort(normal_scores(subject)[subject.observed])
    expected = ndtri((np.arange(len(scores)) + 0.5) / len(scores))
    # Evenly along the axis, so that the tails are whole.
    kept = np.unique(expected.searchsorted(np.linspace(expected[0], expected[-1], MOST_POINTS)))
    ends = expected[[0, -1]]
    line = guide(ends, ends * (1.0 if has_sd else np.sqrt(np.mean(scores**2))))
    marks = [line, Mark("points", INK, expected[kept], scores[kept])]
    charts.append(Chart("Against the noise model", Axis("normal quantile"), y, marks))
    title, total = "Residuals", int(subject.observed.sum())
    if len(rows) < total:
        title += f": a random {len(rows):,} of {total:,}; the quantiles are of all"
    return ChartGrid(title, [*charts, parity_chart(subject)])


def parity_chart(subject: Subject) -> Chart:
    rows, total = _sample(subject), int(subject.observed.sum())
    measured, fitted = subject.data.value[rows], subject.predicted[rows]
    both = np.r_[measured, fitted]
    ends = [both.min(), both.max()] if len(rows) else []
    log = len(rows) > 0 and bool(ends[1] > 100 * ends[0] > 0)
    marks = [guide(ends, ends), Mark("points", INK, fitted, measured)]
    censored = len(subject.observed) - total
    title = f"{len(rows):,} of {total:,} points"
    if len(rows) == total:
        title = "All " * (not censored) + count(total, "point")
    subtitle = f"without {count(censored, 'censored value')}" * bool(censored)
    return Chart(title, Axis("fitted", log), Axis("measured", log), marks, subtitle)


def _sample(subject: Subject) -> Ints:
    rows = np.flatnonzero(subject.observed)
    if len(rows) <= MOST_POINTS:
        return rows
    # Evenly spaced rows could all fall at one time.
    return np.sort(np.random.default_rng(0).choice(rows, MOST_POINTS, replace=False))
