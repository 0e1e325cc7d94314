"""Keeps the raw reading of each well, for heat maps, where a table says which well it was."""

import numpy as np
import pyarrow as pa

from skerry.models.plates.wells import WELLS, plate_columns, well_columns, well_name, wells_in
from skerry.models.screens.cells import Key, keys_of, numbered
from skerry.models.tables.buffers import take, text_column
from skerry.models.tables.table import Table

MOST_PLATES = 1000
ROLES = ("sample", "control", "positive")  # in the order of their numbers

_WELL = np.dtype(
    [("place", "i4"), ("curve", "i4"), ("role", "i1"), ("unit", "i1")]
    + [(name, "f8") for name in ("dose", "response")]
)


class WellLog:
    """Holds the wells of the first plates. It gives up if one is read twice, as at two times."""

    def __init__(self, first: Table, plates: list[int]) -> None:
        self._places = well_columns(first.headers)
        self._naming = plates or plate_columns(first)[:1]
        self._plates: dict[Key, int] = {}
        self._parts: list[np.ndarray] = []

    def add(self, table: Table, readings: np.ndarray) -> None:
        """`readings` has a row for each of the table's, and a column for each of its responses."""
        if not self._places or readings.shape[1] > 1:
            return
        keys, rows = keys_of(table, self._naming)
        plate, well = numbered(keys, self._plates)[rows], wells_in(table, self._places)
        kept = (well >= 0) & (plate < MOST_PLATES)
        part = np.zeros(int(kept.sum()), _WELL)
        part["place"] = (plate * WELLS + well)[kept]
        for name in (_WELL.names or ())[1:]:
            part[name] = readings[name][kept, 0]
        self._parts.append(part)
        if sum(map(len, self._parts)) > MOST_PLATES * WELLS:
            self._places, self._parts = [], []

    def wells(self) -> np.ndarray:
        """Return the wells by plate, row and column, or none."""
        wells = np.concatenate([np.zeros(0, _WELL), *self._parts])
        wells = wells[np.argsort(wells["place"], kind="stable")]
        return wells[: 0 if (np.diff(wells["place"]) == 0).any() else None]

    def names(self, wells: np.ndarray, curves: list[Key]) -> dict[str, pa.Array]:
        """Return the columns of text for some of the `wells`."""
        plate, well = np.divmod(wells["place"], WELLS)
        used, back = np.unique(wells["curve"], return_inverse=True)
        return {
            "plate": take(text_column(["|".join(key) for key in self._plates]), plate),
            "well": take(text_column([well_name(each) for each in range(WELLS)]), well),
            "role": take(text_column(ROLES), wells["role"]),
            "curve": take(text_column(["|".join(curves[code]) for code in used]), back),
        }
