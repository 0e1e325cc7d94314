"""curves.html: one file, with its data, that draws each curve when it is looked at."""

import base64
from collections import defaultdict
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa

from skerry.models.core.arrays import Floats
from skerry.models.curves.batch import DISCOUNTED, FLAGS
from skerry.models.curves.formulas import PARAMETERS, predict
from skerry.models.curves.untreated import DEPARTED
from skerry.models.plates.wells import WELLS, WIDTH, plate_format, well_number
from skerry.models.screens.plates import Plate
from skerry.models.screens.well_log import ROLES
from skerry.pages.assembly import assemble, compact, rounded
from skerry.pages.names import shortened
from skerry.screening.rows import numbers
from skerry.screening.summary import ScreenSummary
from skerry.screening.worker import WEIGHTS, as_curves

LINE_POINTS = 90  # evenly spaced in log dose, from the lowest positive dose to the highest
LONGEST_ID = 60  # letters, that a row of the list has room for
MOST_PLATES, MOST_WELLS = 20_000, 200_000
_SCRIPTS = ("data.js", "plot.js", "heat_map.js", "detail.js", "views.js", "page.js")
_LEVELS = 2**16 - 1


class Page:
    """Collects the curves to show. Fitted lines are sampled here, so the script has no models."""

    def __init__(self) -> None:
        self._rows: list[pa.Table] = []
        self._plots: list[str] = []  # as JSON, which is far smaller than its objects
        self._dose_lists: dict[str, int] = {}  # most screens have only a few

    def add(
        self, rows: pa.Table, points: pa.Table, fits: pa.Table, repeats: pa.Table | None
    ) -> None:
        self._rows.append(rows)
        ids, each = rows["curve"].to_pylist(), defaultdict(list)
        texts = ("curve", "repeat", "ec50_text", "ic50_text") if repeats else ()
        for name, *own in zip(
            *(repeats[name].to_pylist() for name in texts if repeats), strict=True
        ):
            each[name].append(own)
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
            if ids[index] in each:
                plot["repeats"] = each[ids[index]]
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

    def render(self, summary: ScreenSummary, plates: list[Plate], wells: pa.Table | None) -> bytes:
        rows, options, labels = self.rows(), summary.recipe.options, summary.recipe.labels
        ids = rows["curve"].to_pylist()
        maps = _maps(wells, ids) if wells else {}
        listed = _plates(plates, maps)
        short = shortened([*ids, *(plate["name"] for plate in listed)], LONGEST_ID)
        about = {
            "name": summary.recipe.name,
            "curves": summary.curves,
            "active": summary.active,
            "facts": list(summary.facts().items()),
            "flags": FLAGS,
            "ic50": summary.ic50_title(),
            "unit": labels.dose_unit,
            "response": labels.response,
            "raw": labels.raw,
            "compare": options.compare,
            "share": ", ".join(options.share),
            "fdr": options.fdr,
            "short": {name: label for name, label in short.items() if label != name},
            "noMap": f"The page has heat maps of the first {MOST_WELLS:,} wells."
            if wells
            else "A heat map needs a plate map, or a column of wells.",
        }
        columns = [
            compact([name, rounded(numbers(rows, name), 6)])
            if pa.types.is_floating(rows[name].type)
            else compact([name, rows[name].to_pylist()])
            for name in rows.column_names
        ]
        lists = (f"[{','.join(each)}]" for each in (columns, self._dose_lists, self._plots))
        data = f"[{compact(about)},{','.join(lists)},{compact([listed, list(maps.items())])}]"
        return assemble(__package__, _SCRIPTS, data)


def _plates(judged: list[Plate], maps: dict[str, list[object]]) -> list[dict[str, Any]]:
    """Return an entry for each plate's controls, and for each other plate that has a heat map."""
    listed: list[dict[str, Any]] = [plate.model_dump() for plate in judged[:MOST_PLATES]]
    known = {plate["plate"] for plate in listed}
    listed += [{"plate": name, "group": ""} for name in maps if name not in known]
    for plate in listed:
        plate["name"] = "|".join(filter(None, (plate["plate"], plate["group"]))) or "the plate"
    return listed


def _maps(wells: pa.Table, ids: list[str]) -> dict[str, list[object]]:
    """Return each plate's shape, and its wells' places, readings, roles, curves and doses."""
    places, maps, start = {name: index for index, name in enumerate(ids)}, {}, 0
    names = wells["plate"].slice(0, MOST_WELLS + WELLS).to_pylist()
    for name, same in groupby(names):
        if start >= MOST_WELLS:
            break
        own = wells.slice(start, len(list(same)))
        start += len(own)
        place = np.array([well_number(well) or 0 for well in own["well"].to_pylist()])
        height, width = plate_format(place)
        maps[name] = [
            *(height, width, (place // WIDTH * width + place % WIDTH).tolist()),
            rounded(numbers(own, "reading"), 6),
            [ROLES.index(role) if role in ROLES else 0 for role in own["role"].to_pylist()],
            [places.get(curve, -1) for curve in own["curve"].to_pylist()],
            rounded(numbers(own, "dose"), 4),
        ]
    return maps


def _lines(rows: pa.Table) -> Floats:
    """Return each fit at dose zero and then along its doses, or NaN where there is none."""
    lowest, highest = np.log(numbers(rows, "min_dose")), np.log(numbers(rows, "max_dose") + 1e-300)
    doses = np.pad(np.exp(np.linspace(lowest, highest, LINE_POINTS, axis=1)), [(0, 0), (1, 0)])
    models = np.array(rows["model"].to_pylist())
    lines = np.full(doses.shape, np.nan)
    pooled = {"ec50": "ec50_pooled"} if "ec50_pooled" in rows.column_names else {}
    for model, names in PARAMETERS.items():
        own = models == model
        parameters = {name: numbers(rows, pooled.get(name, name))[own, None] for name in names}
        lines[own] = predict(model, parameters, doses[own])
    return lines
