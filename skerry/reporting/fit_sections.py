"""The report's sections on the data, the fit and the residuals."""

from collections.abc import Sequence

import numpy as np

from skerry.analysis.goodness import Goodness
from skerry.analysis.subject import Subject
from skerry.console.wording import count
from skerry.reporting.fit_charts import MOST_POINTS, FitCharts
from skerry.reporting.page import ReportPage
from skerry.reporting.residual_charts import residual_sheet
from skerry.runs.findings import Appraisal, Findings, GroupFit

MOST_CURVES, MOST_MEASUREMENTS = 10_000, 200_000  # that are drawn


def fit_sections(page: ReportPage, subject: Subject, appraisal: Appraisal | None) -> None:
    goodness = Goodness.behind(subject, appraisal)
    found = appraisal if isinstance(appraisal, Findings) else None
    page.section("Fit")
    _curves(page, subject, found, found.curves if found else goodness.by_curve())
    page.section("Residuals")
    sheet = residual_sheet(subject)
    page.text(
        f"{sheet.title}." * (sheet.title != "Residuals"),
        "A sound fit scatters them evenly about zero, and puts them on the dashed diagonals.",
        "Censored values have none." * (not subject.observed.all()),
    )
    page.charts(sheet.charts)
    page.text(
        "Below, rms and mean are of the residuals. A trend above about 3 says that neighbouring",
        "residuals are too alike to be noise.",
    )
    _misfits(page, "Experiment", found.experiments if found else goodness.by_experiment())
    _misfits(page, "Observable", found.observables if found else goodness.by_observable())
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
    page: ReportPage, subject: Subject, found: Findings | None, curves: Sequence[GroupFit]
) -> None:
    fit = FitCharts(subject, found.bands if found else ())
    rows = [panel.rows for panel in fit.panels]
    rms = np.array([fit.rms(each) for each in rows])
    worst = np.argsort(-rms, kind="stable")[:MOST_CURVES]
    sizes = np.minimum([len(rows[place]) for place in worst], MOST_POINTS)
    kept = np.sort(worst[np.cumsum(sizes) <= MOST_MEASUREMENTS])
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
        f"These are the {len(kept):,} worst fitted of {len(rows):,} curves; fitted.parquet has all."
        * (len(kept) < len(rows)),
        f"A curve shows at most {MOST_POINTS:,} of its points, evenly spaced."
        * (max(map(len, rows)) > MOST_POINTS),
    )
    page.charts(
        fit.apart([fit.panels[place] for place in kept]),
        notes=[
            f"rms {rms[p]:.{2 if rms[p] < 10 else 3}g}" + ", poor" * bad
            for p, bad in zip(kept, poor, strict=True)
        ],
        keywords=[
            " ".join(subject.experiments[e] for e in set(subject.data.experiment[rows[p]].tolist()))
            for p in kept
        ],
        filters={"Poorly fitted": poor},
        orders={"Worst fit first": (-rms[kept]).tolist()},
    )


def _bands(found: Findings | None, curves: int) -> list[str]:
    if not (found and found.bands):
        return ["For prediction bands, run `skerry analyze`." * (not found)]
    return [
        "With 95% confidence, the darker band holds the true curve and the paler one a new",
        "measurement. There is none where the data cannot predict the curve.",
        f"Only the first {count(len(found.bands), 'curve')} have bands."
        * (len(found.bands) < curves),
    ]


def _misfits(page: ReportPage, noun: str, misfits: Sequence[GroupFit]) -> None:
    misfits = sorted(misfits, key=lambda each: -each.rms)
    columns = {
        noun: [each.experiment or each.observable or "" for each in misfits],
        "Measurements": [each.measurements for each in misfits],
        "χ²": [each.chi2 for each in misfits],
        "rms": [each.rms for each in misfits],
        "Mean": [each.mean for each in misfits],
        "Trend": [each.trend for each in misfits],
        "p": [each.p_value for each in misfits],
        "Note": ["poor" * each.poor for each in misfits],
    }
    page.table(f"By {noun.lower()}, the worst first", columns)  # type: ignore[arg-type]
