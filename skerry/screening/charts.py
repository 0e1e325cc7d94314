"""The charts of a screen: curves, overlays, fold shifts and plates."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from skerry.models.core.arrays import Floats
from skerry.models.plates.wells import ROW_NAMES, WIDTH, plate_format, well_number
from skerry.models.screens.plates import Plate
from skerry.reporting.charts import BLUE, COLOURS, GREY, INK, Axis, Chart, Mark, frame, guide
from skerry.screening.finished import FittedCurve
from skerry.screening.inputs import Labels
from skerry.screening.rows import interval_text, numbers

NORMALISED = ("%", "fold")  # the units of such responses
_LINE_POINTS = 200
_CONTROLS = {"control": ("vehicle", INK), "positive": ("positive control", COLOURS[3])}


def curve_chart(curve: FittedCurve, labels: Labels, is_small: bool = False) -> Chart:
    """Every point and the fit, with a guide to the potency."""
    row, left_out = curve.row, curve.left_out
    axis = _dose_axis([curve], labels)
    marks = [_line(curve, axis, BLUE)]
    if curve.sd is not None:
        ends = curve.response - curve.sd, curve.response + curve.sd
        marks.append(Mark("bars", INK, curve.dose, *ends))
    marks.append(Mark("points", INK, curve.dose[~left_out], curve.response[~left_out]))
    if left_out.any():
        marks.append(Mark("crosses", COLOURS[3], curve.dose[left_out], curve.response[left_out]))
    name = _potency_name([curve])
    if row[f"{name}_text"][:1].isdigit() and not is_small:
        dose = row[name]
        height = row.get("ic50_level") if name == "ic50" else None
        height = curve.fitted(np.array([dose]))[0] if height is None else height
        far = height - 1e3 * (np.ptp(curve.response) + abs(height))  # so that it meets both axes
        lines = guide([row["min_dose"] / 1.5, dose, dose], [height, height, far])
        marks.insert(0, replace(lines, framed=False))
    subtitle = _potency(row, name, labels, not is_small)
    return _from_zero(Chart(row["curve"], axis, Axis(labels.response), marks, subtitle), labels)


def overlay_chart(
    curves: Sequence[FittedCurve], labels: Labels, title: str = "", names: Sequence[str] = ()
) -> Chart:
    """Each curve's fit, and its mean at each dose. `names` replace the ids and potencies."""
    axis, name = _dose_axis(curves, labels), _potency_name(curves)
    colours = COLOURS[: len(curves)]
    pairs = list(zip(curves, colours, strict=True))
    marks = [_line(curve, axis, colour) for curve, colour in pairs]
    marks += [Mark("means", colour, *means_by_dose(curve)) for curve, colour in pairs]
    names = names or [curve.row["curve"] for curve in curves]
    notes = [_potency(curve.row, name, labels, False) for curve in curves]
    legend = tuple(zip(names, colours, strict=True))
    chart = Chart(title, axis, Axis(labels.response), marks, legend=legend, notes=notes)
    return _from_zero(chart, labels)


def reaching(chart: Chart, *heights: float) -> Chart:
    """Return the chart with these responses on its axis."""
    doses = np.concatenate([mark.x[mark.x > 0] for mark in chart.marks if mark.framed])
    places = frame([doses.max(initial=0) or 1] * len(heights), heights)
    return replace(chart, marks=[*chart.marks, places])


def _from_zero(chart: Chart, labels: Labels) -> Chart:
    """A small change must not fill the axis of a percentage."""
    return reaching(chart, 0.0) if labels.response_unit in NORMALISED else chart


def means_by_dose(curve: FittedCurve) -> tuple[Floats, Floats, Floats]:
    """Return the doses, the means and their standard errors, which are NaN for a lone value.

    Each independent repeat counts once, by its own mean. A lone value has any sd that it was given.
    """
    kept = ~curve.left_out
    dose, response = curve.dose[kept], curve.response[kept]
    if curve.repeat is not None and len(set(curve.repeat[kept])) > 1:
        pairs, back = np.unique([dose, curve.repeat[kept]], axis=1, return_inverse=True)
        dose, response = pairs[0], np.bincount(back.ravel(), response) / np.bincount(back.ravel())
    doses, back = np.unique(dose, return_inverse=True)
    count = np.bincount(back)
    mean = np.bincount(back, response) / count
    with np.errstate(all="ignore"):
        error = np.sqrt(np.bincount(back, (response - mean[back]) ** 2) / (count - 1) / count)
    if curve.sd is not None and len(doses) == kept.sum():
        error = np.bincount(back, curve.sd[kept])
    return doses, mean, error


def bars_meaning(curves: Sequence[FittedCurve]) -> str:
    """Say what the points and bars of an overlay are."""
    if all(np.isnan(means_by_dose(curve)[2]).all() for curve in curves):
        return ""
    if all(each.sd is not None and len(set(each.dose)) == len(each.dose) for each in curves):
        return "Values ± SD"
    if (counts := {curve.row.get("n_repeats") or 1 for curve in curves}) != {1}:
        return f"Mean ± SEM of {' to '.join(map(str, sorted({min(counts), max(counts)})))} repeats"
    return "Mean ± SEM"


def shift_chart(rows: Sequence[dict[str, Any]], reference: str) -> Chart:
    """A row for each pair. An open end is dashed, and the ratio is then left out."""
    ratio, low, high = (
        np.array([row[name] for row in rows], float)
        for name in ("ratio", "ratio_low", "ratio_high")
    )
    known = np.concatenate([low[low > 0], high[high < np.inf], [1.0]])
    least, most, place = known.min() / 1.5, known.max() * 1.5, np.arange(len(rows), dtype=float)
    is_open = (low == 0) | (high == np.inf)

    def spans(kept: Any) -> tuple[Floats, Floats]:
        ends = np.maximum(low, least)[kept], np.minimum(high, most)[kept], np.nan * place[kept]
        return np.ravel(ends, "F"), np.repeat(place[kept], 3)

    marks = [
        guide([1, 1], [-0.5, len(rows) - 0.5]),
        Mark("line", BLUE, *spans(~is_open)),
        Mark("dashed", BLUE, *spans(is_open)),
        Mark("points", INK, ratio[~is_open], place[~is_open]),
    ]
    across = Axis("ratio of EC50s, with its 95% interval", log=True, of_doses=True)
    names = Axis(names=tuple(row["curve"] for row in rows))
    return Chart(f"Fold shift from {reference}", across, names, marks)


def plate_chart(name: str, wells: pa.Table, judged: Sequence[Plate], labels: Labels) -> Chart:
    """The raw readings of one plate, with its controls outlined."""
    places = np.array([well_number(well) or 0 for well in wells["well"].to_pylist()])
    height, width = plate_format(places)
    row, column = (each.astype(float) for each in np.divmod(places, WIDTH))
    marks, legend = [Mark("wells", GREY, column, row, numbers(wells, "reading"))], []
    for role, (label, colour) in _CONTROLS.items():
        if (own := np.array(wells["role"].to_pylist()) == role).any():
            marks.append(Mark("outlines", colour, column[own], row[own]))
            legend.append((label, colour))
    notes = [
        f"{plate.group}{': ' * bool(plate.group)}Z\u2032 {plate.z_prime:.2f}"
        for plate in judged[:3]
        if plate.z_prime is not None
    ]
    notes += ["controls failed"] * any(plate.status == "failed" for plate in judged)
    across = Axis(names=tuple(str(number + 1) for number in range(width)))
    up = Axis(labels.raw, names=ROW_NAMES[:height])
    return Chart(name, across, up, marks, ", ".join(notes), tuple(legend))


def _dose_axis(curves: Sequence[FittedCurve], labels: Labels) -> Axis:
    doses = np.concatenate([curve.dose for curve in curves])
    has_zero = (doses == 0).any() or any(curve.starts_at_zero for curve in curves)
    least = doses[doses > 0].min() if (doses > 0).any() else 1.0
    return Axis(labels.in_dose_unit("dose"), True, least / 1.5 * has_zero, of_doses=True)


def _line(curve: FittedCurve, axis: Axis, colour: str) -> Mark:
    """A zero dose has no place on a log scale, so the line there is a short piece apart."""
    row, dose = curve.row, np.zeros(0)
    if row["model"]:
        dose = np.geomspace(row["min_dose"], row["max_dose"], _LINE_POINTS)
    response = curve.fitted(dose)
    if len(dose) and curve.starts_at_zero:
        dose = np.append([-axis.least / 5, axis.least / 5, math.nan], dose)
        response = np.append(curve.fitted(np.zeros(3)), response)
    return Mark("line", colour, dose, response)


def _potency_name(curves: Sequence[FittedCurve]) -> str:
    """Show IC50s if some curve has one, and else EC50s."""
    texts = [(each.row["ic50_text"][:1], each.row["ec50_text"][:1]) for each in curves]
    has_ic50 = any(ic50.isdigit() or ic50 == "<" for ic50, _ in texts)
    return "ic50" if has_ic50 or not any(ec50 for _, ec50 in texts) else "ec50"


def _potency(row: dict[str, Any], name: str, labels: Labels, with_interval: bool) -> str:
    text, interval = row[f"{name}_text"], interval_text(row, name) * with_interval
    if not text or text == "poor fit":
        return text or {"flat": "no response", "": "not fitted"}.get(row["model"], "")
    text = f"{float(f'{row[name]:.3g}'):g}" if text[0].isdigit() else text
    text = f"{name.upper()} {text} {labels.dose_unit}".strip()
    return f"{text} (95%: {interval})" if interval else text
