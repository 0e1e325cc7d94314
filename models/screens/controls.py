"""Normalises raw readings to the controls on their own plate."""

import numpy as np

from skerry.models.core.arrays import Bools, Floats, Ints
from skerry.models.core.errors import InputError
from skerry.models.core.wording import listed, quoted
from skerry.models.screens.plates import Plate, Wells, failures, z_prime
from skerry.models.screens.readings import POSITIVE, VEHICLE, Reader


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
        self._group_names = ["|".join(group) for group in groups]
        wells = wells[~np.isnan(wells["response"])]
        self._places, plate = np.unique(self._place(wells), return_inverse=True)
        order = np.lexsort([wells["response"], plate])  # so that sums do not depend on row order
        every = Wells(plate[order], wells["response"][order], len(self._places))
        self._all = [every.only(wells["role"][order] == role) for role in (VEHICLE, POSITIVE)]
        vehicle, positive = self._all
        with np.errstate(all="ignore"):
            wild = vehicle.wild(np.nan_to_num(positive.median()), pairs=True)
            vehicle = vehicle.only(~wild)
            positive = positive.only(~positive.wild(vehicle.median(), pairs=True))
            self._kept = vehicle, positive
            self._means = {VEHICLE: vehicle.mean(), POSITIVE: positive.mean()}
            self._failed = failures(vehicle, positive)
        pairs = zip(self._all, self._kept, strict=True)
        self._left_out: Ints = np.sum([every.count() - kept.count() for every, kept in pairs], 0)

    def plates(self) -> list[Plate]:
        """Return a row for each plate and group, unless each curve is its own group."""
        if self._reader.columns.control_by_dose and len(self._group_names) == len(self._keys) > 1:
            return []
        plate, group = np.divmod(self._places, len(self._groups))
        status = np.where(self._left_out > 0, "wells_left_out", "ok")
        with np.errstate(all="ignore"):
            columns = {
                "plate": np.array(["|".join(key) for key in self._reader.plates], object)[plate],
                "group": np.array(self._group_names, object)[group],
                "status": np.where(self._failed, "failed", status),
                "z_prime": z_prime(*self._all),
                "wells_left_out": self._left_out,
                "z_prime_kept": z_prime(*self._kept),
            }
            for name, wells in zip(("control", "positive"), self._all, strict=True):
                columns |= {f"{name}_n": wells.count(), f"{name}_mean": wells.mean()}
                columns[f"{name}_sd"] = wells.sd()
        for name, values in columns.items():
            if values.dtype == np.float64:
                columns[name] = np.where(np.isfinite(values), values.astype(object), np.array(None))
        rows = zip(*(values.tolist() for values in columns.values()), strict=True)
        return [Plate(**dict(zip(columns, row, strict=True))) for row in rows]

    @property
    def has_faults(self) -> bool:
        return bool(self._failed.any() or self._left_out.any())

    def faults(self, readings: np.ndarray) -> tuple[Bools, Bools]:
        """Find the readings on plates that failed, and on those that lost a control well."""
        index = np.searchsorted(self._places, self._place(readings))
        return self._failed[index], self._left_out[index] > 0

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

    def halfway_errors(self, readings: np.ndarray) -> Floats:
        """Return, for each of these curves, the error that its controls give a half response."""
        variances = [np.nan_to_num(wells.sd() ** 2 / wells.count()) for wells in self._kept]
        in_percent = bool(self._reader.layout.positive_control)
        window = self._means[VEHICLE] - (self._means[POSITIVE] if in_percent else 0)
        variance = np.nan_to_num(sum(variances) * ((50 if in_percent else 0.5) / window) ** 2)
        curve = np.unique(readings["curve"], return_inverse=True)[1]
        place = np.searchsorted(self._places, self._place(readings))
        pairs, count = np.unique(curve * len(self._places) + place, return_counts=True)
        owner, place = np.divmod(pairs, len(self._places))
        return np.sqrt(np.bincount(owner, count**2 * variance[place])) / np.bincount(curve)

    def _place(self, readings: np.ndarray) -> Ints:
        first = readings["plate"].astype(np.int64) * len(self._groups)
        return np.asarray(first + self._groups[readings["curve"]])

    def _mean(self, readings: np.ndarray, role: int) -> Floats:
        places, means = np.append(self._places, -1), np.append(self._means[role], np.nan)
        wanted = self._place(readings)
        index = np.searchsorted(self._places, wanted)
        if (absent := (places[index] != wanted) | np.isnan(means[index])).any():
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
