"""Normalises raw readings to the controls on their own plate."""

import numpy as np

from skerry.models.arrays import Bools, Floats, Ints
from skerry.models.errors import InputError
from skerry.models.screens.readings import POSITIVE, VEHICLE, Reader
from skerry.models.wording import listed, quoted


class Controls:
    """Gives fold over the vehicle or, with a positive control, percent of the vehicle.

    Where controls and curves have values of an id column in common, as of the gene or the cell
    line, a curve uses only the controls that have its own value.
    """

    def __init__(self, reader: Reader, wells: np.ndarray, is_curve: Bools) -> None:
        self._reader = reader
        self._keys = keys = list(reader.curves)
        controls = [keys[code] for code in np.unique(wells["curve"][wells["role"] == VEHICLE])]
        curves = [keys[code] for code in np.flatnonzero(is_curve)]
        if not controls:
            raise InputError(
                f"{reader.source}: no reading is of the control {listed(reader.layout.control)}. "
                "Check its spelling, or give the column that names it with --control-column."
            )
        self._shared = [
            part
            for part in range(len(keys[0]))
            if {key[part] for key in curves} & {key[part] for key in controls} - {""}
        ]
        groups: dict[tuple[str, ...], int] = {}
        self._groups = np.array(
            [groups.setdefault(tuple(key[p] for p in self._shared), len(groups)) for key in keys]
        )
        wells = wells[~np.isnan(wells["response"])]
        wells = wells[np.argsort(wells["response"])]  # so that sums do not depend on row order
        self._means = {}
        for role in (VEHICLE, POSITIVE):
            own = wells[wells["role"] == role]
            places, index = np.unique(self._place(own), return_inverse=True)
            means = np.bincount(index, own["response"]) / np.bincount(index)
            self._means[role] = places, means

    def describe(self) -> str:
        reader, layout = self._reader, self._reader.layout
        text = f"fold over {listed(layout.control)}"
        if layout.positive_control:
            text = f"{listed(layout.control)} is 100 and {listed(layout.positive_control)} is 0"
        by = [*reader.names(reader.columns.plates), *(reader.id_names[p] for p in self._shared)]
        return f"{text}, for each {listed(dict.fromkeys(by))}" if by else f"{text}, as one plate"

    def normalise(self, readings: np.ndarray) -> None:
        """Change the responses and their sds in place."""
        top = self._mean(readings, VEHICLE)
        in_percent = bool(self._reader.layout.positive_control)
        bottom = self._mean(readings, POSITIVE) if in_percent else np.zeros_like(top)
        if (empty := top == bottom).any():
            raise self._error(readings[empty][0], "the controls leave nothing to divide by")
        unit = (top - bottom) / (100 if in_percent else 1)
        readings["response"] = (readings["response"] - bottom) / unit
        readings["sd"] /= np.abs(unit)

    def _place(self, readings: np.ndarray) -> Ints:
        first = readings["plate"].astype(np.int64) * len(self._groups)
        return np.asarray(first + self._groups[readings["curve"]])

    def _mean(self, readings: np.ndarray, role: int) -> Floats:
        places, means = self._means[role]
        wanted = self._place(readings)
        index = np.searchsorted(places, wanted)
        if (absent := np.append(places, -1)[index] != wanted).any():
            layout = self._reader.layout
            names = listed(layout.control if role == VEHICLE else layout.positive_control)
            raise self._error(readings[absent][0], f"there is no reading of the control {names}")
        return np.asarray(means[index])

    def _error(self, reading: np.void, cause: str) -> InputError:
        plate = "|".join(list(self._reader.plates)[reading["plate"]])
        shared = [self._reader.id_names[part] for part in self._shared]
        note = f" Controls are matched on {listed(shared)} too." if shared else ""
        return InputError(
            f"{self._reader.source}: for curve {quoted('|'.join(self._keys[reading['curve']]))}"
            f"{f' on plate {quoted(plate)}' if plate else ''}, {cause}. Correct the controls, or "
            f"remove the rows that have none.{note}"
        )
