"""The report's sections on the data, the fit and the residuals."""

from collections.abc import Sequence

import numpy as np

from skerry.analysis.goodness import Goodness
from skerry.analysis.subject import Subject
from skerry.console.wording import count
from skerry.models.core.arrays import Floats, Ints
from skerry.reporting.fit_charts import MOST_POINTS, FitCharts
from skerry.reporting.page import ReportPage
from skerry.reporting.residual_charts import residual_sheet
from skerry.reporting.steady_charts import MOST_NAMED, experiment_charts, is_crowded
from skerry.runs.findings import Appraisal, Findings, GroupFit

MOST_CURVES, MOST_MEASUREMENTS = 10_000, 200_000  # that are drawn


def fit_sections(page: ReportPage, subject: Subject, appraisal: Appraisal | None) -> None:
    goodness = Goodness.behind(subject, appraisal)
    found = appraisal if isinstance(appraisal, Findings) else None
    page.section("Fit")
    fit = FitCharts(subject, found.bands if found else ())
    curves = _curves(page, fit, found, found.curves if found else goodness.by_curve())
    experiments = _experiments(page, fit)
    page.section("Residuals")
    sheet, censored = residual_sheet(subject), int((~subject.observed).sum())
    page.text(
        f"{sheet.title}." * (sheet.title != "Residuals"),
        "A sound fit scatters them evenly about zero, and puts them on the dashed diagonals.",
        f"Every rms, χ² and count below leaves out {count(censored, 'censored value')}."
        * bool(censored),
    )
    page.charts(sheet.charts)
    page.text(
        "Below, rms and mean are of the residuals. A trend above about 3 says that neighbouring",
        "residuals are too alike to be noise. A name leads to its charts.",
        "The noise is estimated from the residuals, which makes every rms alike. So rows are "
        "ranked by how far they are off, as a percentage of the observable's typical size."
        * fit.misfit.is_relative,
    )
    by_experiment = found.experiments if found else goodness.by_experiment()
    _misfits(page, fit, "Experiment", by_experiment, [*experiments, curves])
    by_observable = found.observables if found else goodness.by_observable()
    _misfits(page, fit, "Observable", by_observable, [curves])
    if found and (left := found.left_out):
        page.table(
            "Each experiment, predicted by a refit to the others",
            {
                "Experiment": list(left),
                "Measurements": [each.measurements for each in left.values()],
                "rms when fitted": [each.fitted_rms for each in left.values()],
                "rms when predicted": [each.predicted_rms for each in left.values()],
                "Note": [
                    "the refit or the prediction failed"
                    if each.predicted_rms is None
                    else f"only it determines: {', '.join(each.borrowed)}" * bool(each.borrowed)
                    for each in left.values()
                ],
            },
        )


def _curves(
    page: ReportPage, fit: FitCharts, found: Findings | None, curves: Sequence[GroupFit]
) -> int:
    """Return the number of the gallery."""
    subject, rows = fit.subject, [panel.rows for panel in fit.panels]
    misfits = np.array([fit.misfit.of(each) for each in rows])
    kept = _worst(misfits, np.minimum([len(each) for each in rows], MOST_POINTS))
    is_poor = np.array([each.poor for each in curves])[subject.curve]
    poor = [bool(is_poor[rows[place]].any()) for place in kept]
    bars = (
        "Bars are one sd, as the fit estimates it."
        if subject.noise_is_fitted
        else "Bars are one sd."
    )
    page.text(
        "Lines are the fit and points are the data.",
        bars * bool(subject.data.sd_given or subject.likelihood),
        "A triangle is a limit, and points to where the value lies." * (not subject.observed.all()),
        *_bands(found, len(curves)),
        "Steady states and lone time points are compared across experiments."
        * any(panel.experiment is None for panel in fit.panels),
        f"With over {MOST_NAMED} experiments, a chart shows measured against fitted values. "
        "Point at a dot to see its experiment." * any(map(is_crowded, fit.panels)),
        f"These are the {len(kept):,} worst fitted of {len(rows):,} curves; fitted.parquet has all."
        * (len(kept) < len(rows)),
        f"A curve shows at most {MOST_POINTS:,} of its points, evenly spaced."
        * (max(map(len, rows)) > MOST_POINTS),
    )
    return page.charts(
        fit.apart([fit.panels[place] for place in kept]),
        notes=[
            fit.misfit.text(rows[p]) + ", poor" * bad for p, bad in zip(kept, poor, strict=True)
        ],
        keywords=[
            " ".join(subject.experiments[e] for e in set(subject.data.experiment[rows[p]].tolist()))
            * (not is_crowded(fit.panels[p]))
            for p in kept
        ],
        filters={"Poorly fitted": poor},
        orders={"Worst fit first": (-misfits[kept]).tolist()},
        point_names=subject.experiments,
    )


def _experiments(page: ReportPage, fit: FitCharts) -> list[int]:
    """Add a gallery by experiment if the one above is by observable, and return its number."""
    if not (every := experiment_charts(fit.subject, fit.panels)):
        return []
    misfits = np.array([fit.misfit.of(rows) for _, rows in every])
    kept = _worst(misfits, np.array([len(rows) for _, rows in every]))
    kept = kept[np.argsort(-misfits[kept], kind="stable")]
    page.section("Experiments")
    page.text(
        "Each point is an observable's change from its median over the experiments, in sds.",
        "Points along the dashed line are changes that the model explains, and an upright cloud",
        "is a change that it misses. The worst fits come first.",
        f"These are the worst {len(kept):,} of {len(every):,}." * (len(kept) < len(every)),
    )
    notes, names = [fit.misfit.text(every[p][1]) for p in kept], fit.subject.observables
    return [page.charts([every[p][0] for p in kept], notes=notes, point_names=names)]


def _worst(misfits: Floats, sizes: Ints) -> Ints:
    """Return the places of as many charts as the page has room for."""
    worst = np.argsort(-misfits, kind="stable")[:MOST_CURVES]
    return np.sort(worst[np.cumsum(sizes[worst]) <= MOST_MEASUREMENTS])


def _bands(found: Findings | None, curves: int) -> list[str]:
    if not (found and found.bands):
        return ["For prediction bands, run `skerry analyze`." * (not found)]
    return [
        "With 95% confidence, the darker band holds the true curve and the paler one a new",
        "measurement. There is none where the data cannot predict the curve.",
        f"Only the first {count(len(found.bands), 'curve')} have bands."
        * (len(found.bands) < curves),
    ]


def _misfits(
    page: ReportPage, fit: FitCharts, noun: str, misfits: Sequence[GroupFit], galleries: list[int]
) -> None:
    subject, is_relative = fit.subject, fit.misfit.is_relative
    key, names = subject.data.observable, subject.observables
    if noun == "Experiment":
        key, names = subject.data.experiment, subject.experiments
    percent = dict(zip(names, fit.misfit.percent_by(key).tolist(), strict=False))
    censored = dict(zip(names, np.bincount(key, ~subject.observed).tolist(), strict=False))
    named = [(each.experiment or each.observable or "", each) for each in misfits]
    named.sort(key=lambda pair: -(percent.get(pair[0], 0) if is_relative else pair[1].rms))
    misfits = [each for _, each in named]
    columns = {
        noun: [name for name, _ in named],
        "Measurements": [each.measurements for each in misfits],
        "Also censored": [censored.get(name) or None for name, _ in named],
        "Off by, %": [percent.get(name) if is_relative else None for name, _ in named],
        "χ²": [each.chi2 for each in misfits],
        "rms": [each.rms for each in misfits],
        "Mean": [each.mean for each in misfits],
        "Trend": [each.trend for each in misfits],
        "p": [each.p_value for each in misfits],
        "Note": ["poor" * each.poor for each in misfits],
    }
    page.table(f"By {noun.lower()}, the worst first", columns, galleries=galleries)  # type: ignore[arg-type]
