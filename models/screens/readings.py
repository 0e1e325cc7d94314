"""Turns the rows of a screen's table, in any layout, into one list of readings."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from skerry.models.core.arrays import Bools, Floats, Ints
from skerry.models.core.errors import InputError
from skerry.models.core.wording import listed, quoted
from skerry.models.screens import cells
from skerry.models.screens.cells import Key, keys_of, numbered
from skerry.models.screens.columns import find_columns
from skerry.models.screens.conditions import Conditions
from skerry.models.screens.doses import NO_DRUG, zero_dose
from skerry.models.screens.heading import Heading
from skerry.models.screens.layout import ScreenLayout
from skerry.models.screens.units import any_unit_in, conversion, unit_in
from skerry.models.screens.well_log import WellLog
from skerry.models.tables.buffers import take
from skerry.models.tables.headers import fold
from skerry.models.tables.table import Table

SAMPLE, VEHICLE, POSITIVE = 0, 1, 2
_NUMBERS = ("dose", "response", "sd")
READING = np.dtype(
    [("curve", "i4"), ("plate", "i4"), ("repeat", "i4"), ("role", "i1"), ("unit", "i1")]
    + [(name, "f8") for name in _NUMBERS]
)
_MOST_UNITS = 100
_TOTALS = ("total", "totals", "grand total", "sum", "mean", "average")
_BASES = {"log10": 10.0, "log2": 2.0, "ln": np.e}


class Reader:
    """Numbers curves, plates, repeats and units in the order in which they first appear."""

    def __init__(self, first: Table, layout: ScreenLayout, more_ids: Sequence[int] = ()) -> None:
        self.layout = layout
        self.source = first.source
        self._heading = heading = Heading.of(first, layout)
        self.headers, self._rows_of_heading = heading.headers, heading.rows
        first = heading.over(first.part(heading.rows))
        self.columns = columns = find_columns(first, layout, more_ids)
        self.conditions = Conditions(columns.watched)
        self.well_log = WellLog(first, list(columns.plates))
        self.curves: dict[Key, int] = {}
        self.plates: dict[Key, int] = {}
        self.repeats: dict[Key, int] = {}
        self.excluded = 0  # readings
        self._units: dict[Key, int] = {("",): 0}
        self._units_used: set[int] = set()
        self._has_units_in_cells = False
        self._header_units = [
            unit_in(heading.units[column]) or unit_in(self.headers[column])
            for column in columns.doses
        ]
        labels = {*columns.ids, *columns.plates, *columns.repeats, *columns.watched, *columns.units}
        # The last text of each column that is written only on the first row of a block.
        self.running = {column: "" for column in sorted(labels) if cells.runs_on(first, column)}

    def names(self, columns: Iterable[int]) -> list[str]:
        return [self.headers[column] for column in columns]

    @property
    def id_names(self) -> list[str]:
        """What each part of a curve's key is."""
        return [*self.names(self.columns.ids), *["column"] * self.layout.wide]

    def doubts(self) -> list[str]:
        """Point out ids that may be slips. They stay as typed, since they may also be meant."""
        found = []
        for kind, known in (("ids", self.curves), ("plates", self.plates)):
            names = ("|".join(fold(part).rstrip(".") for part in key) for key in known)
            marks = np.fromiter(map(hash, names), np.int64, len(known))
            order = np.argsort(marks, kind="stable")
            if len(twins := np.flatnonzero(np.diff(marks[order]) == 0)):
                keys, first = list(known), twins[order[twins].argmin()]
                one, other = (quoted("|".join(keys[i])) for i in order[first : first + 2])
                found.append(f"{kind} that look alike, such as {one} and {other}, were kept apart")
        if (last := "".join(next(reversed(self.curves)))).lower() in _TOTALS:
            found.append(f"the last id, {quoted(last)}, may be a row of totals and not a curve")
        return found

    def read(self, table: Table) -> np.ndarray:
        """Return an array of `READING`, in which NaN stands for what is missing."""
        columns = self.columns
        table = self._without_notes(self._heading.over(table.part(self._rows_of_heading)))
        table, self._rows_of_heading = self._filled_down(table), 0
        readings = np.zeros((len(table), len(columns.responses)), READING)
        self._read_numbers(table, readings)
        keys, rows = keys_of(table, columns.ids)
        if self.layout.wide:
            names = columns.names
            keys = [(*key, name) for key in keys for name in names]
            index = rows[:, None] * len(names) + np.arange(len(names))
        else:
            index = rows[:, None]
        readings["curve"] = numbered(keys, self.curves)[index]
        if self.layout.control:
            plates, on_plate = keys_of(table, columns.plates)
            readings["plate"] = numbered(plates, self.plates)[on_plate, None]
            readings["role"] = self._roles(table, readings["dose"], keys, index)
        if columns.repeats:
            repeats, in_repeat = keys_of(table, columns.repeats)
            readings["repeat"] = numbered(repeats, self.repeats)[in_repeat, None]
        samples = readings["role"] == SAMPLE
        if columns.ids and not self.layout.wide:
            unnamed = samples & np.array([not any(key) for key in keys], bool)[index]
            if unnamed.any():
                raise table.error(
                    _first(unnamed)[0],
                    "the row has no id. Write the curve's id in each of its rows.",
                    columns.ids[0],
                )
        self._check_values(table, readings, samples)
        dosed = samples & (readings["dose"] > 0)
        self._units_used.update(np.flatnonzero(np.bincount(readings["unit"][dosed])).tolist())
        if columns.watched:
            found = readings[dosed]
            self.conditions.add(table, np.nonzero(dosed)[0], found["curve"], found["dose"])
        self.well_log.add(table, readings)
        return readings.ravel()

    def dose_powers(self) -> tuple[Ints, str]:
        """Return the power of ten that converts each unit, and the unit if there was a choice."""
        units = [unit for (unit,) in self._units]
        used = {units[number] for number in self._units_used}
        usual = set(self._header_units)
        wanted = usual.pop() if len(usual) == 1 < len(used) else ""
        powers, target = conversion(self.source, used - {""}, wanted)
        unclear = "" in used and (target or (self._has_units_in_cells and len(used) > 1))
        if unclear or (target and zero_dose(self.layout) != "0"):
            raise InputError(
                f"{self.source}: the doses have the units {listed(sorted(used - {''}))}, and some "
                f"{'have none' if unclear else 'are logarithms'}. Give every dose in one unit."
            )
        return np.array([powers.get(unit, 0) for unit in units], np.int64), target

    def dose_unit(self) -> str:
        """Return the unit that the table gives all its doses, after any conversion."""
        units = [unit for (unit,) in self._units]
        used = {units[number] for number in self._units_used} - {""}
        unit = self.dose_powers()[1] or self.columns.dose_unit or min(used, default="")
        return unit or self._unit_of(self.columns.doses)

    def response_unit(self) -> str:
        return self._unit_of(self.columns.responses)

    def _unit_of(self, columns: Sequence[int]) -> str:
        units = {
            self._heading.units[c].strip("()[]") or any_unit_in(self.headers[c]) for c in columns
        }
        return units.pop() if len(units) == 1 else ""

    def _filled_down(self, table: Table) -> Table:
        """Controls that another column names have no id, and are given none."""
        controls = np.zeros(len(table), np.bool_)
        if self.running and self.columns.control is not None:
            controls = self._roles(table, np.zeros(0), [], np.zeros(0, np.int64))[:, 0] != SAMPLE
        for column, last in self.running.items():
            skipped = controls & (column in self.columns.ids[:1])
            table, self.running[column] = cells.filled_down(table, column, last, skipped)
        return table

    def _without_notes(self, table: Table) -> Table:
        """Drop the rows with no id, dose or response, such as an instrument's closing line."""
        kept = np.zeros(len(table), np.bool_)
        for column in (*self.columns.ids, *self.columns.doses, *self.columns.responses):
            kept |= cells.filled(table, column)
            if kept.all():
                return table
        rows = np.flatnonzero(kept)
        columns = [take(each, rows) for each in table.columns]
        return replace(table, columns=columns, positions=table.positions[rows])

    def _read_numbers(self, table: Table, readings: np.ndarray) -> None:
        columns = self.columns
        wanted = [*columns.responses, *columns.doses, *columns.sds]
        if self.layout.missing:
            table = cells.replaced(table, wanted, self.layout.missing, None)
        table = cells.replaced(table, columns.doses, NO_DRUG, zero_dose(self.layout))
        table, excluded = cells.without_marks(table, columns.responses)
        table = cells.without_marks(table, list({*columns.sds, *columns.doses}))[0]
        table, self.excluded = self._read_units(table, readings), self.excluded + excluded
        numbers = dict(zip(wanted, cells.numbers(table, wanted), strict=True))

        def block(chosen: Sequence[int]) -> Floats:
            return np.stack([numbers[column] for column in chosen], axis=1)

        doses = block(columns.doses) if columns.fixed_doses is None else columns.fixed_doses
        if base := _BASES.get(self.layout.dose_scale or ""):
            with np.errstate(over="ignore"):
                doses = base**doses
        responses = block(columns.responses)
        readings["dose"] = doses + 0.0  # which turns -0 into 0
        readings["response"] = np.where(np.isfinite(responses), responses, np.nan)
        readings["sd"] = block(columns.sds) if columns.sds else 1.0

    def _read_units(self, table: Table, readings: np.ndarray) -> Table:
        """A dose's unit is in its cell, or else in a column of units, or else in its header."""
        columns = self.columns
        texts, beside = [""], np.zeros(len(table), np.int64)
        if columns.units:
            texts, beside = table.labels(columns.units[0])
        for column, usual in dict(zip(columns.doses, self._header_units, strict=True)).items():
            table, own, rows = cells.without_units(table, column)
            self._has_units_in_cells |= own != [""]
            if len(own) + len(texts) + len(self._units) > _MOST_UNITS:
                conversion(table.source, {*own, *texts} - {""})
            units: list[Key] = [(first or second or usual,) for first in own for second in texts]
            places = np.resize(columns.doses, len(columns.responses)) == column
            readings["unit"][:, places] = numbered(units, self._units)[
                rows * len(texts) + beside, None
            ]
        return table

    def _roles(self, table: Table, doses: Floats, keys: list[Key], index: Ints) -> Ints:
        named = {VEHICLE: self.layout.control, POSITIVE: self.layout.positive_control}
        if self.columns.control_by_dose:
            try:
                found = [np.isin(doses, [float(name) for name in named[role]]) for role in named]
            except ValueError:
                raise InputError(
                    f"{table.source}: --control-column names the doses, so a control is a number, "
                    "as in --control 0."
                ) from None
            return np.select(found, list(named), SAMPLE)
        if self.columns.control is not None:
            keys, rows = keys_of(table, [self.columns.control])
            index = rows[:, None]
        roles = {fold(name): role for role, names in named.items() for name in names}
        of_key = [max((roles.get(fold(part), SAMPLE) for part in key), default=0) for key in keys]
        return np.array(of_key, np.int64)[index]

    def _check_values(self, table: Table, readings: np.ndarray, samples: Bools) -> None:
        columns, doses, sds = self.columns, readings["dose"], readings["sd"]
        if (wrong := samples & ((doses < 0) | np.isinf(doses))).any():
            row, place = _first(wrong)
            cause = (
                f"the dose {doses[row, place]:g} is negative. If the doses are logarithms, add "
                "--dose-scale log10 (or log2 or ln)."
                if doses[row, place] < 0
                else "the dose is infinite. Correct it, and check --dose-scale."
            )
            if not columns.doses:
                name = quoted(self.headers[columns.responses[place]])
                raise InputError(f"{table.source}, column {name}: {cause}")
            raise table.error(row, cause, columns.doses[place % len(columns.doses)])
        if (wrong := samples & ((sds < 0) | np.isinf(sds))).any():
            row, place = _first(wrong)
            raise table.error(
                row,
                f"an sd cannot be {sds[row, place]:g}. Correct it, or empty the cell.",
                columns.sds[place % len(columns.sds)],
            )


def _first(found: Bools) -> tuple[int, int]:
    return divmod(int(found.argmax()), int(found.shape[1]))
