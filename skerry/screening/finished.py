"""Reads a finished screen back from its folder, whichever version wrote it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from skerry.cluster.storage.store import RunStore
from skerry.models.core.arrays import Bools, Floats, Ints
from skerry.models.core.errors import InputError
from skerry.models.core.wording import quoted, suggestion
from skerry.models.curves.formulas import PARAMETERS, predict
from skerry.models.curves.untreated import DEPARTED
from skerry.models.tables.buffers import take
from skerry.models.tables.headers import fold
from skerry.screening.inputs import POINTS, ScreenRecipe, open_points
from skerry.screening.results import TABLE
from skerry.screening.summary import SUMMARY
from skerry.screening.worker import as_curves

_RANKED = ("active", "q_value", "p_value", "ec50", "reference", "ratio_p_value")


@dataclass(frozen=True)
class FittedCurve:
    row: dict[str, Any]  # of curves.parquet
    dose: Floats
    response: Floats
    sd: Floats | None
    repeat: Floats | None

    @property
    def left_out(self) -> Bools:
        """The points that the robust loss discounted, and a zero dose that was not fitted."""
        listed = (self.row.get("discounted") or "").split("; ")
        points = zip(self.dose.tolist(), self.response.tolist(), strict=True)
        discounted = np.array([f"dose {x:g}: {y:g}" in listed for x, y in points], np.bool_)
        return np.asarray(discounted | (self.dose == 0) & ("vehicle_offset" in self.row["flags"]))

    @property
    def starts_at_zero(self) -> bool:
        """Whether the fit passes through a zero dose, or the level of the controls."""
        p_untreated = self.row.get("p_untreated")
        is_anchored = p_untreated is not None and p_untreated <= DEPARTED
        return is_anchored or bool((~self.left_out & (self.dose == 0)).any())

    def fitted(self, dose: Floats) -> Floats:
        if not (model := self.row["model"]):
            return np.full(len(dose), np.nan)
        row = self.row | {"ec50": self.row.get("ec50_pooled", self.row["ec50"])}
        values = {name: np.nan if row[name] is None else row[name] for name in PARAMETERS[model]}
        return predict(model, values, dose)


class FinishedScreen:
    """`index` has the ids of every curve and what ranks them. Other columns are read on demand."""

    def __init__(self, store: RunStore) -> None:
        self.store, self.recipe = store, ScreenRecipe.read(store)
        if not store.exists(SUMMARY):
            raise InputError(
                f"{store.location} is a screen that has not finished. Wait for it, or continue it "
                "with `skerry resume`."
            )
        try:
            with store.reader(TABLE) as file:
                names = (table := pq.ParquetFile(file)).schema_arrow.names
                self.ids: list[str] = names[: names.index("status")]
                self.index = table.read([*self.ids, *(name for name in _RANKED if name in names)])
        except (OSError, pa.ArrowException):
            raise InputError(
                f"{store.location}: {TABLE} is missing or damaged. Restore it from a copy."
            ) from None

    def find(self, wanted: Sequence[str]) -> list[int]:
        """Return the rows that each name means: an id, one part of an id, or a pattern of ids."""
        columns = [self.index[name].to_pylist() for name in self.ids]
        found: list[int] = []
        for name in map(str, wanted):
            pattern = re.compile(re.escape(fold(name)).replace(r"\*", ".*").replace(r"\?", "."))
            rows = [row for row, own in enumerate(columns[0]) if own == name]
            rows = rows or [
                row for row, own in enumerate(zip(*columns, strict=True)) if name in own
            ]
            for texts in columns if not rows else ():
                rows += [row for row, own in enumerate(texts) if pattern.fullmatch(fold(own))]
            if not rows:
                raise InputError(
                    f"{self.store.location} has no curve {quoted(name)}."
                    + suggestion(name, columns[0])
                )
            found += rows
        return list(dict.fromkeys(found))

    def curves(self, rows: Sequence[int]) -> list[FittedCurve]:
        chosen = np.array(rows, np.int64)
        with self.store.reader(TABLE) as file:
            fits = _taken(pq.ParquetFile(file), chosen)
        with self.store.reader(POINTS) as file:
            name = f"{self.store.location}: {POINTS}"
            points = _taken(open_points(file, self.recipe, name), chosen)
        found = []
        for row, own in zip(fits, map(as_curves, points), strict=True):
            kept = np.isfinite(own.dose) & np.isfinite(own.response)
            sd, repeat = (None if each is None else each[kept] for each in (own.sd, own.repeat))
            found.append(
                FittedCurve(row.to_pylist()[0], own.dose[kept], own.response[kept], sd, repeat)
            )
        return found


def _taken(file: pq.ParquetFile, rows: Ints) -> list[pa.Table]:
    """Return each of some rows as a table, reading one row group at a time."""
    sizes = [file.metadata.row_group(number).num_rows for number in range(file.num_row_groups)]
    starts, found = np.cumsum([0, *sizes]), dict[int, pa.Table]()
    groups = np.searchsorted(starts, rows, "right") - 1
    for number in np.unique(groups).tolist():
        table, own = file.read_row_group(number, use_threads=False), rows[groups == number]
        columns = [take(cells.combine_chunks(), own - starts[number]) for cells in table.columns]
        table = pa.Table.from_arrays(columns, table.column_names)
        found |= {row: table.slice(place, 1) for place, row in enumerate(own.tolist())}
    return [found[row] for row in rows.tolist()]
