"""curves.html: one file, with its data, that draws each curve when it is looked at."""

import base64
from typing import Any

import numpy as np
import pyarrow as pa

from skerry.models.core.arrays import Floats
from skerry.models.curves.batch import DISCOUNTED, FLAGS
from skerry.models.curves.formulas import PARAMETERS, predict
from skerry.models.curves.untreated import DEPARTED
from skerry.pages.assembly import assemble, compact, rounded
from skerry.screening.rows import numbers
from skerry.screening.summary import ScreenSummary
from skerry.screening.worker import WEIGHTS, as_curves

LINE_POINTS = 90  # evenly spaced in log dose, from the lowest positive dose to the highest
_LEVELS = 2**16 - 1


class Page:
    """Collects the curves to show. Fitted lines are sampled here, so the script has no models."""

    def __init__(self) -> None:
        self._rows: list[pa.Table] = []
        self._plots: list[str] = []  # as JSON, which is far smaller than its objects
        self._dose_lists: dict[str, int] = {}  # most screens have only a few

    def add(self, rows: pa.Table, points: pa.Table, fits: pa.Table) -> None:
        self._rows.append(rows)
        curves, lines = as_curves(points), _lines(rows)
        present = np.isfinite(curves.dose) & np.isfinite(curves.response)
        anchored = numbers(rows, "p_untreated") <= DEPARTED
        weights = fits[WEIGHTS].to_pylist() if WEIGHTS in fits.column_names else None
        for index, line in enumerate(lines):
            span = slice(*curves.offsets[index : index + 2])
            kept = present[span]
            doses = compact(rounded(curves.dose[span][kept], 6))
            plot: dict[str, Any] = {
                "x": self._dose_lists.setdefault(doses, len(self._dose_lists)),
                "y": rounded(curves.response[span][kept], 6),
            }
            if anchored[index]:
                plot["isAnchored"] = True
            if curves.sd is not None:
                plot["sd"] = rounded(curves.sd[span][kept], 4)
            if weights:
                plot["out"] = np.flatnonzero(np.array(weights[index])[kept] < DISCOUNTED).tolist()
            if np.isfinite(line).all():
                low, high = line.min(), line.max()
                levels = np.rint((line - low) / (high - low or 1) * _LEVELS).astype("<u2")
                plot["fit"] = [
                    *rounded(np.array([low, high]), 7),
                    base64.b64encode(levels).decode(),
                ]
            self._plots.append(compact(plot))

    def rows(self) -> pa.Table:
        return pa.concat_tables(self._rows)

    def render(self, summary: ScreenSummary) -> bytes:
        rows = self.rows()
        about = {
            "name": summary.recipe.name,
            "curves": summary.curves,
            "active": summary.active,
            "facts": list(summary.facts().items()),
            "flags": FLAGS,
            "ic50": summary.ic50_title(),
        }
        columns = [
            compact([name, rounded(numbers(rows, name), 6)])
            if pa.types.is_floating(rows[name].type)
            else compact([name, rows[name].to_pylist()])
            for name in rows.column_names
        ]
        lists = (f"[{','.join(each)}]" for each in (columns, self._dose_lists, self._plots))
        data = f"[{compact(about)},{','.join(lists)}]"
        return assemble(__package__, ("plot.js", "page.js"), data)


def _lines(rows: pa.Table) -> Floats:
    """Return each fit at dose zero and then along its doses, or NaN where there is none."""
    lowest, highest = np.log(numbers(rows, "min_dose")), np.log(numbers(rows, "max_dose") + 1e-300)
    doses = np.pad(np.exp(np.linspace(lowest, highest, LINE_POINTS, axis=1)), [(0, 0), (1, 0)])
    models = np.array(rows["model"].to_pylist())
    lines = np.full(doses.shape, np.nan)
    for model, names in PARAMETERS.items():
        own = models == model
        parameters = {name: numbers(rows, name)[own, None] for name in names}
        lines[own] = predict(model, parameters, doses[own])
    return lines
